"""The top of a recording: its header, if it has one, and what a logger or a terminal has added."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, takewhile
from pathlib import Path

from edge.recordings.cells import NumberStyle, is_missing
from edge.recordings.columns import RECEIVED
from edge.recordings.files import read_blocks
from edge.recordings.sheets import DELIMITERS, HEAD_LINES, SheetLayout, find_layout, split_line
from edge.recordings.timestamps import is_timestamp
from firmware_bridge.codecs.pairs import pairs_in

_TERMINAL_PREFIX = re.compile(
    r"^\[?((?:[\d-]{10}[ T])?\d\d:\d\d:\d\d(?:\.\d+)?)(?:\] ?| -?> ?)(.*)", re.MULTILINE
)
_SPACES_BETWEEN_CELLS = re.compile(r"(?<=[^\s#]) +(?![\s(\[]|\d+:\d\d|$)", re.MULTILINE)
_RATE = re.compile(
    r"(?<![\d.])(\d+(?:\.\d+)?) ?Hz\b|sampl\w+ (?:rate|frequency)\W+(?:Hz\W+)?(\d+(?:\.\d+)?)", re.I
)
_ENOUGH_LINES = 12
_ANY_STYLE = NumberStyle(frozenset())


@dataclass(frozen=True)
class Head:
    layout: SheetLayout
    has_header: bool
    """Without one, the columns are named column1, column2 and so on."""
    rate_hz: float | None
    """If the lines above the rows state one, and only one."""
    blocks: Iterator[str]
    """The whole file as a table, line for line."""


def read_head(path: Path, is_expected: Callable[[str], bool]) -> Head:
    blocks = read_blocks(path)
    first = next(blocks, "")
    top = first.split("\n", HEAD_LINES)[:HEAD_LINES]
    if is_prefixed := bool(last := _last_lines(top)) and all(map(_TERMINAL_PREFIX.match, last)):
        top = [_TERMINAL_PREFIX.sub(r"\2", line) for line in top]
    if all(line[:1] in "0123456789-" for line in top[1:]) and all(top[1:_ENOUGH_LINES]):
        top = top[:_ENOUGH_LINES]  # Judging every line would take longer than reading a short recording.
    last = _last_lines(top)
    to_cells: Callable[[str], str] = str
    has_header = True
    if last and all(map(pairs_in, last)):
        names = tuple(dict.fromkeys(name for line in last for name in pairs_in(line)))
        layout, to_cells = SheetLayout(path, ",", names, 0), partial(_pairs_as_cells, names)
    else:
        if last and all(_has_only_spaces_between_numbers(line) for line in last):
            to_cells = partial(_SPACES_BETWEEN_CELLS.sub, "\t")
            top = list(map(to_cells, top))
        layout = find_layout(path, top, is_expected)
        if not any(map(is_expected, layout.header)) and (numbered := _numbered_layout(path, top)):
            layout, has_header = numbered, False
    if is_prefixed:
        to_cells = partial(_prefix_as_cell, to_cells, layout.delimiter)
        layout = replace(layout, header=(RECEIVED, *layout.header))
    rates = {float(hz or rate) for hz, rate in _RATE.findall("\n".join(top[: layout.header_line]))} - {0}
    return Head(
        layout, has_header, rates.pop() if len(rates) == 1 else None, map(to_cells, chain([first], blocks))
    )


def _last_lines(top: Sequence[str]) -> list[str]:
    """They show what the rows are like. The very last may be cut off."""
    lines = [line for line in top if line.strip()]
    return lines[max(len(lines) // 2, len(lines) - 9) : -1]


def _is_row(cells: Sequence[str]) -> bool:
    data = [cell for cell in cells if _ANY_STYLE.is_number(cell) or is_timestamp(cell)]
    return len(data) >= 2 and 2 * len(data) > sum(not is_missing(cell) for cell in cells)


def _has_only_spaces_between_numbers(line: str) -> bool:
    return not set(line) & set(DELIMITERS) and _is_row(line.split())


def _numbered_layout(path: Path, top: Sequence[str]) -> SheetLayout | None:
    """If no line above the rows is wide enough to name their columns."""
    for delimiter in reversed(DELIMITERS):
        last = [split_line(line, delimiter) for line in _last_lines(top)]
        if last and all(map(_is_row, last)):
            width = max(map(len, last))
            rows = (split_line(line, delimiter) for line in top)
            above = list(takewhile(lambda cells: len(cells) < len(last[0]) or not _is_row(cells), rows))  # noqa: B023
            if not any(sum(map(bool, cells)) >= sum(map(bool, last[0])) for cells in above):
                return SheetLayout(path, delimiter, tuple(f"column{n + 1}" for n in range(width)), len(above))
    return None


def _pairs_as_cells(names: Sequence[str], block: str) -> str:
    rows = map(pairs_in, block.split("\n"))
    return "\n".join(
        ",".join(str(row.get(name, "")) for name in names) if row.keys() & names else "" for row in rows
    )


def _prefix_as_cell(to_cells: Callable[[str], str], delimiter: str, block: str) -> str:
    def row(line: re.Match[str]) -> str:
        cells = to_cells(line[2])
        return f"{line[1]}{delimiter}{cells}" if cells.strip() else ""

    return _TERMINAL_PREFIX.sub(row, block)
