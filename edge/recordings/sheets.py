"""CSV tables as people save them: any usual delimiter, title rows, blank rows and loosely typed headers."""

import csv
import io
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from edge.core.documents import read_text
from edge.core.errors import InputError, suggest
from edge.recordings.cells import NumberStyle, fold, is_missing, plain_cell, safe_cell

__all__ = ["Sheet", "SheetLayout", "SheetRow", "find_layout", "fold", "is_missing", "read_sheet", "safe_cell"]

DELIMITERS = ",;\t|"
MAX_COLUMNS = 20_000
HEAD_LINES = 200
"""How far down the header is looked for."""


class SheetRow(NamedTuple):
    line: int
    cells: tuple[str, ...]


@dataclass(frozen=True)
class SheetLayout:
    """What the top of a file says about the rest."""

    path: Path
    delimiter: str
    header: tuple[str, ...]
    header_line: int

    def find(self, name: str) -> int | None:
        """The column of that exact name, or else the one that a person would take for it."""
        exact = [column for column, title in enumerate(self.header) if title == name]
        return self.only(
            name, exact or [c for c, title in enumerate(self.header) if fold(title) == fold(name)]
        )

    def require(self, name: str) -> int:
        column = self.find(name)
        if column is None:
            raise InputError(
                f'{self.path}: line {self.header_line}: there is no column "{name}". '
                + suggest(name, filter(None, self.header))
            )
        return column

    def only(self, name: str, columns: Sequence[int]) -> int | None:
        if len(columns) > 1:
            first, second = (f'{column + 1} ("{self.header[column]}")' for column in columns[:2])
            raise InputError(
                f"{self.path}: line {self.header_line}: columns {first} and {second} both stand for "
                f'"{name}". Rename or remove one.'
            )
        return columns[0] if columns else None

    @property
    def titles(self) -> str:
        return ", ".join(f'"{title[:40]}"' for title in self.header[:20])

    def where(self, row: SheetRow) -> str:
        return f"{self.path}: line {row.line}"

    def parse(self, row: SheetRow, column: int, parser: Callable[[str], float]) -> float:
        try:
            return parser(row.cells[column])
        except ValueError as error:
            raise self.refusal(row.line, column, row.cells[column], error) from None

    def refusal(self, line: int, column: int, cell: str, reason: object) -> InputError:
        return InputError(
            f'{self.path}: line {line}, column "{self.header[column]}": "{cell[:60]}" {reason}.'
        )

    def split(self, lines: Iterable[str], first_line: int, keep_blank: bool = False) -> Iterator[SheetRow]:
        """Rows as wide as the header, without comments and repeats of the header."""
        width = len(self.header)
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
        line = first_line
        try:
            for raw in reader:
                cells = tuple(map(plain_cell, raw))
                row = SheetRow(line, cells[:width] + ("",) * (width - len(cells)))
                if first_line + reader.line_num > line + 1 and any(map(self._holds_rows, raw)):
                    raise csv.Error
                line = first_line + reader.line_num
                if _is_comment(cells) or row.cells == self.header or not (keep_blank or any(cells)):
                    continue
                if any(cells[width:]):
                    raise InputError(
                        f"{self.where(row)} has {len(cells)} cells, but the header has {width}. "
                        f'Name every column, and put quotes round a cell that holds "{self.delimiter}".'
                    )
                yield row
        except csv.Error:
            raise InputError(
                f"{self.path}: line {line}: a cell does not end. Close or remove its quotation mark."
            ) from None

    def _holds_rows(self, cell: str) -> bool:
        """A stray quotation mark swallows the rows after it, whereas a note of several lines is only text."""
        return any(line.count(self.delimiter) >= len(self.header) - 1 for line in cell.split("\n")[1:])


@dataclass(frozen=True)
class Sheet(SheetLayout):
    rows: tuple[SheetRow, ...]
    style: NumberStyle

    def number(self, row: SheetRow, column: int) -> float:
        """NaN if the cell is empty."""
        return self.parse(row, column, self.style.number)


def read_sheet(path: Path, expected: Collection[str] = (), keep_blank: bool = False) -> Sheet:
    """Read a whole table. The `expected` column names tell its header from the titles above."""
    lines = io.StringIO(read_text(path).rstrip("\n")).readlines()
    names = {fold(name) for name in expected}
    layout = find_layout(path, lines, lambda title: fold(title) in names)
    rows = tuple(layout.split(lines[layout.header_line :], layout.header_line + 1, keep_blank))
    style = NumberStyle.shown_by((cell for row in rows[:1000] for cell in row.cells), layout.delimiter)
    return Sheet(path, layout.delimiter, layout.header, layout.header_line, rows, style)


def find_layout(path: Path, lines: Iterable[str], is_expected: Callable[[str], bool]) -> SheetLayout:
    """Take the delimiter and line that show the most expected names, and then the fullest table."""
    head = list(islice(lines, HEAD_LINES))
    if any("\0" in line for line in head):
        raise InputError(f"{path}: is not UTF-8 text. Save it as CSV, in UTF-8.")
    if any(line.count(delimiter) >= MAX_COLUMNS for line in head for delimiter in DELIMITERS):
        raise InputError(
            f"{path}: has more than the limit of {MAX_COLUMNS:,} columns. Are its line ends lost?"
        )
    candidates = []
    for delimiter in DELIMITERS:
        if delimiter != "," and not any(delimiter in line for line in head):
            continue
        rows = [SheetRow(number, split_line(line, delimiter)) for number, line in enumerate(head, 1)]
        rows = [row for row in rows if any(row.cells)]
        widths = sorted(_filled_width(row.cells) for row in rows if not _is_comment(row.cells))
        usual_width = widths[len(widths) // 2] if widths else 0
        fullest = (row for row in rows if _could_head(row.cells, usual_width))
        first_full = next(fullest, None)
        for row in rows:
            header = (row.cells[0].removeprefix("#").strip(), *row.cells[1:])
            known = sum(is_expected(title) for title in set(header) if title.strip("0123456789+-.,"))
            if known or row is first_full or row is rows[0]:
                fits = usual_width <= len(header)
                rank = (known, fits, row is first_full, min(usual_width, len(header)), -row.line)
                candidates.append((rank, SheetLayout(path, delimiter, header, row.line)))
    if not candidates:
        raise InputError(f"{path}: is empty. It needs a header that names the columns, and rows beneath.")
    return max(candidates, key=lambda candidate: candidate[0])[1]


def split_line(line: str, delimiter: str) -> tuple[str, ...]:
    try:
        return tuple(map(plain_cell, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))))
    except csv.Error:
        return (line[:60],)


def _filled_width(cells: Sequence[str]) -> int:
    return next((width for width in range(len(cells), 0, -1) if cells[width - 1]), 0)


def _could_head(cells: Sequence[str], usual_width: int) -> bool:
    return not _is_comment(cells) and _filled_width(cells) >= usual_width


def _is_comment(cells: Sequence[str]) -> bool:
    return bool(cells) and (cells[0].startswith("# ") or (cells[0].startswith("#") and not any(cells[1:])))
