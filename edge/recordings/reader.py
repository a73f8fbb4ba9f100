"""A recording as chunks of samples, in flat memory.

Blocks of plain numbers go through numpy's parser. Any other block is read cell by cell, which gives the same
values for what both accept, and alone words the errors.
"""

import logging
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from edge.core.arrays import FloatArray
from edge.core.errors import InputError, suggest
from edge.recordings.cells import NumberStyle, Timestamps, fold, is_missing
from edge.recordings.columns import TIME, TIME_TITLES, Column, Columns, locate, spellings
from edge.recordings.files import read_blocks
from edge.recordings.sheets import SheetRow, find_layout
from firmware_bridge.samples import Samples

log = logging.getLogger(__name__)

MAX_TIME_S = 1e11
"""Far above Unix time in seconds, and far below it in milliseconds."""
_SAMPLED_ROWS = 40
_TIMESTAMP = re.compile(r"\d[-:/T]\d")


def read_recording(
    path: Path, channels: Sequence[str] | None = None, columns: Columns | None = None
) -> Iterator[Samples]:
    """Those of `channels` that the file has, or else every column of numbers."""
    return iter(Recording(path, channels, columns or Columns()))


class Recording:
    """One pass over a file, whose header is read at once.

    `units` are those that channels are needed in. A channel in `states` holds names, read as their index.
    """

    def __init__(
        self,
        path: Path,
        channels: Sequence[str] | None,
        columns: Columns,
        units: Mapping[str, str] = {},
        states: Mapping[str, Sequence[str]] = {},
    ) -> None:
        self._blocks = read_blocks(path)
        lines = next(self._blocks, "").split("\n")
        names = {fold(name) for name in (*TIME_TITLES, *(channels or ()), *columns.names.values())}
        self.layout = find_layout(path, lines, lambda title: bool(spellings(title) & names))
        self._first_line = self.layout.header_line + 1
        self._require_time(columns, ())
        head = list(islice(self._top_rows(lines), _SAMPLED_ROWS))
        unit_row = (
            head.pop(0) if len(head) > 1 and _is_unit_row(head[0]) else SheetRow(self.layout.header_line, ())
        )
        self._first_line = unit_row.line + 1
        self._blocks = chain(["\n".join(lines[unit_row.line :])], self._blocks)

        time = self._require_time(columns, unit_row.cells)
        if channels is None:
            channels = self._numeric_titles(head, time.position)
        found = (locate(self.layout, name, columns, units.get(name, ""), unit_row.cells) for name in channels)
        self._columns = [time, *filter(None, found)]
        self.channels = tuple(column.channel for column in self._columns[1:])

        self._style = self._find_style(self._top_rows(lines))
        self._has_timestamps = bool(head) and bool(_TIMESTAMP.search(head[0].cells[time.position]))
        self.knows_time_unit = self._has_timestamps or time.has_known_unit
        numbers = [self._style.in_column(row.cells[c.position] for row in head).number for c in self._columns]
        self._parsers: list[Callable[[str], float]] = [
            Timestamps().seconds if self._has_timestamps else partial(_seconds, numbers[0]),
            *(
                partial(_state_index, states[channel]) if channel in states else number
                for channel, number in zip(self.channels, numbers[1:], strict=True)
            ),
        ]
        self._all_numbers = not self._has_timestamps and states.keys().isdisjoint(self.channels)

    def __iter__(self) -> Iterator[Samples]:
        line, latest_s = self._first_line, -math.inf
        for block in self._blocks:
            table = self._read_plain(block)
            if table is None or not (np.diff(table[:, 0], prepend=latest_s) >= 0).all():
                table = self._read_cells(block, line, latest_s)
            line += block.count("\n")
            if len(table):
                latest_s = table[-1, 0]
                yield self._samples(table)
        if latest_s == -math.inf:
            raise InputError(f"{self.layout.path}: has no rows beneath its header.")

    def _require_time(self, columns: Columns, unit_row: Sequence[str]) -> Column:
        time = locate(self.layout, TIME, columns, "s", unit_row)
        if time is None:
            raise InputError(
                f'{self.layout.path}: line {self.layout.header_line}: there is no time column "t" among '
                f"{self.titles}. Add a header that names it, or use --map t=COLUMN."
            )
        return time

    @property
    def titles(self) -> str:
        return ", ".join(f'"{title[:40]}"' for title in self.layout.header[:20])

    def _top_rows(self, lines: list[str]) -> Iterator[SheetRow]:
        return self.layout.split((f"{line}\n" for line in lines[self._first_line - 1 :]), self._first_line)

    def _find_style(self, rows: Iterator[SheetRow]) -> NumberStyle:
        """Read on until a number shows its decimal mark."""
        while batch := list(islice(rows, _SAMPLED_ROWS)):
            cells = (row.cells[column.position] for row in batch for column in self._columns)
            if (style := NumberStyle.shown_by(cells, self.layout.delimiter)).decimal_marks:
                return style
        return NumberStyle(frozenset())

    def _numeric_titles(self, head: list[SheetRow], time_position: int) -> list[str]:
        style = NumberStyle(frozenset())
        return [
            title
            for position, title in enumerate(self.layout.header)
            if title
            and position != time_position
            and all(is_missing(row.cells[position]) or style.is_number(row.cells[position]) for row in head)
        ]

    def _read_plain(self, block: str) -> FloatArray | None:
        delimiter, width = self.layout.delimiter, len(self.layout.header)
        if '"' in block and block.count('"') == 2 * width * block.count("\n"):
            block = block.replace('"', "")
        if not self._all_numbers or not block.endswith("\n"):
            return None
        if block.isspace() or '"' in block or "#" in block:
            return None
        if "," in self._style.decimal_marks:
            if "." in block or delimiter == ",":
                return None
            block = block.replace(",", ".")
        if " " in block or "N" in block:  # Looking for one character is many times faster than for two.
            block = block.replace(f"{delimiter} ", delimiter).replace(f"{delimiter}NA", f"{delimiter}nan")
        gap, filled = delimiter * 2, f"{delimiter}nan{delimiter}"
        block = block.replace(gap, filled).replace(gap, filled).replace(f"{delimiter}\n", f"{delimiter}nan\n")
        positions = [column.position for column in self._columns]
        try:
            table = np.loadtxt(
                block.split("\n"), delimiter=delimiter, usecols=positions, comments=None, ndmin=2
            )
        except ValueError:
            return None
        is_rectangular = block.count(delimiter) == len(table) * (width - 1)
        return table if is_rectangular and np.isfinite(table[:, 0]).all() else None

    def _read_cells(self, block: str, first_line: int, latest_s: float) -> FloatArray:
        *lines, unended = block.split("\n")
        rows = self.layout.split((f"{line}\n" for line in [*lines, unended]), first_line)
        table = []
        for row in rows:
            if row.line == first_line + len(lines) and self._is_cut_off(unended):
                log.warning("%s is cut off, and was left out.", self.layout.where(row))
                break
            table.append(self._read_row(row, latest_s))
            latest_s = table[-1][0]
        return np.array(table, dtype=np.float64).reshape(-1, len(self._columns))

    def _is_cut_off(self, line: str) -> bool:
        """A recorder that loses power leaves part of a line. A whole one that lacks its end is kept."""
        is_short = line.count(self.layout.delimiter) < len(self.layout.header) - 1
        return is_short or bool(re.search(r"(-|\d[eE]\+?)$", line))

    def _read_row(self, row: SheetRow, latest_s: float) -> list[float]:
        values = [
            self.layout.parse(row, column.position, parser)
            for column, parser in zip(self._columns, self._parsers, strict=True)
        ]
        if values[0] < latest_s:
            time = row.cells[self._columns[0].position]
            raise InputError(
                f'{self.layout.where(row)}: time runs backwards, to "{time}". '
                "Sort the rows by time or, if the clock was reset or changed here, split the file."
            )
        return values

    def _samples(self, table: FloatArray) -> Samples:
        for index, column in enumerate(self._columns):
            if (column.scale, column.offset) != (1, 0) and (index or not self._has_timestamps):
                # Dividing by 1000 gives the very number that the text in seconds would; times 0.001 does not.
                table[:, index] = table[:, index] / (1 / column.scale) + column.offset
        t = np.ascontiguousarray(table[:, 0])
        if (extreme_s := max(-t[0], t[-1])) > MAX_TIME_S:
            raise InputError(
                f"{self.layout.path}: a time of {extreme_s:.0f} cannot be in seconds. "
                "For milliseconds, use --scale t=0.001."
            )
        return Samples(t, self.channels, table[:, 1:])


def _is_unit_row(row: SheetRow) -> bool:
    """Loggers often write `s, g, g, g` beneath the names."""
    return not any(cell[:1].isdigit() or cell[1:2].isdigit() for cell in row.cells)


def _seconds(number: Callable[[str], float], cell: str) -> float:
    if not math.isfinite(seconds := number(cell)):
        raise ValueError("is no time. Give the row its time, or remove it")
    return seconds


def _state_index(states: Sequence[str], cell: str) -> float:
    for index, state in enumerate(states):
        if fold(state) == fold(cell):
            return index
    if is_missing(cell):
        return math.nan
    raise ValueError(f"is not a state of this node. {suggest(cell, states).removesuffix('.')}")
