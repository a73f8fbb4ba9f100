"""A recording as chunks of samples, in flat memory."""

import logging
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from edge.core.errors import InputError, suggest
from edge.recordings.blocks import CellColumns, cut_numbers, cut_text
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
            Timestamps().seconds if self._has_timestamps else numbers[0],
            *(
                partial(_state_index, states[channel]) if channel in states else number
                for channel, number in zip(self.channels, numbers[1:], strict=True)
            ),
        ]
        self._all_numbers = not self._has_timestamps and states.keys().isdisjoint(self.channels)

    def __iter__(self) -> Iterator[Samples]:
        line, latest_s = self._first_line, -math.inf
        for block in self._blocks:
            if (cells := self._cut(block, line)).lines:
                samples = self._samples(cells, latest_s)
                latest_s = samples.t[-1]
                yield samples
            line += block.count("\n")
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

    def _cut(self, block: str, first_line: int) -> CellColumns:
        if self._all_numbers and (cells := cut_numbers(self.layout, block, first_line, self._style)):
            return cells
        *lines, unended = block.split("\n")
        rows = list(self.layout.split((f"{line}\n" for line in [*lines, unended]), first_line))
        if rows and rows[-1].line == first_line + len(lines) and self._is_cut_off(unended):
            log.warning("%s is cut off, and was left out.", self.layout.where(rows.pop()))
        return cut_text(self.layout, rows)

    def _is_cut_off(self, line: str) -> bool:
        """A recorder that loses power leaves part of a line. A whole one that lacks its end is kept."""
        is_short = line.count(self.layout.delimiter) < len(self.layout.header) - 1
        return is_short or bool(re.search(r"(-|\d[eE]\+?)$", line))

    def _samples(self, cells: CellColumns, latest_s: float) -> Samples:
        time = self._columns[0]
        t = cells.values(time.position, self._parsers[0])
        for row in np.flatnonzero(~np.isfinite(t))[:1].tolist():
            text = cells.text(row, time.position).replace("nan", "")
            reason = "is no time. Give the row its time, or remove it"
            raise self.layout.refusal(cells.lines[row], time.position, text, reason)
        if not self._has_timestamps:
            # Dividing by 1000 gives the very number that the text in seconds would; times 0.001 does not.
            t = t / (1 / time.scale) + time.offset
        for row in np.flatnonzero(np.diff(t, prepend=latest_s) < 0)[:1].tolist():
            raise InputError(
                f"{self.layout.path}: line {cells.lines[row]}: time runs backwards, "
                f'to "{cells.text(row, time.position)}". '
                "Sort the rows by time or, if the clock was reset or changed here, split the file."
            )
        values = np.empty((len(t), len(self.channels)))
        for index, (column, parser) in enumerate(zip(self._columns[1:], self._parsers[1:], strict=True)):
            readings = cells.values(column.position, parser)
            values[:, index] = readings if column.is_identity else column.scaled(readings)
        if (extreme_s := max(-t[0], t[-1])) > MAX_TIME_S:
            raise InputError(
                f"{self.layout.path}: a time of {extreme_s:.0f} cannot be in seconds. "
                "For milliseconds, use --scale t=0.001."
            )
        return Samples(t, self.channels, values)


def _is_unit_row(row: SheetRow) -> bool:
    """Loggers often write `s, g, g, g` beneath the names."""
    return not any(cell[:1].isdigit() or cell[1:2].isdigit() for cell in row.cells)


def _state_index(states: Sequence[str], cell: str) -> float:
    for index, state in enumerate(states):
        if fold(state) == fold(cell):
            return index
    if is_missing(cell):
        return math.nan
    raise ValueError(f"is not a state of this node. {suggest(cell, states).removesuffix('.')}")
