"""A recording as chunks of samples, in flat memory."""

import io
import logging
import math
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from edge.core.errors import InputError, suggest
from edge.recordings.axes import Naming, axis_groups
from edge.recordings.blocks import CellColumns, cut_numbers, cut_text
from edge.recordings.cells import NumberStyle, fold, is_missing
from edge.recordings.columns import (
    LOGGER_TIME_TITLES,
    TIME_TITLES,
    Column,
    Columns,
    locate,
    spellings,
    split_unit,
)
from edge.recordings.heads import read_head
from edge.recordings.sheets import SheetRow
from edge.recordings.times import find_times
from firmware_bridge.samples import Samples

log = logging.getLogger(__name__)

_SAMPLED_ROWS = 40
_AXIS_TITLE = re.compile(r"(acc\w*|a|gf)?[xyz](axis)?")


def read_recording(
    path: Path, channels: Sequence[str] | None = None, columns: Columns | None = None
) -> Iterator[Samples]:
    """Those of `channels` that the file has, or else every column of numbers."""
    return iter(Recording(path, channels, columns or Columns()))


class Recording:
    """One pass over a file, whose header is read at once.

    `units` are those that channels are needed in. A channel in `states` holds names, read as their index.
    `axes` are the channels of an accelerometer, which loggers name in many ways. With `others`, every other
    column of numbers follows the channels, under its own title.
    """

    def __init__(
        self,
        path: Path,
        channels: Sequence[str] | None,
        columns: Columns,
        units: Mapping[str, str] = {},
        states: Mapping[str, Sequence[str]] = {},
        axes: Sequence[str] = (),
        others: bool = False,
    ) -> None:
        names = set(
            map(fold, (*TIME_TITLES, *LOGGER_TIME_TITLES, *(channels or ()), *columns.names.values()))
        )
        head = read_head(
            path,
            lambda title: bool(spellings(title) & names or _AXIS_TITLE.fullmatch(fold(split_unit(title)[0]))),
        )
        self.layout = head.layout
        self.has_guessed_axes = False
        self._first_line, self._top = head.layout.header_line + 1, next(head.blocks)
        if head.has_header:
            find_times(head, columns, (), ())  # Lacking a time is a plainer cause than a bad row.
        rows = list(islice(later_rows := self._top_rows(), _SAMPLED_ROWS))
        unit_row: Sequence[str] = ()
        if len(rows) > 1 and _is_unit_row(rows[0]):
            self._first_line, unit_row = rows[0].line + 1, rows.pop(0).cells
        self._blocks = chain([self._top_text()], head.blocks)

        self.times = find_times(head, columns, rows, unit_row)
        time = [self.times.column] if self.times.column else []
        wanted = self._numeric_titles(rows, time) if channels is None else channels

        def located(columns: Columns) -> list[Column]:
            found = (locate(self.layout, name, columns, units.get(name, ""), unit_row) for name in wanted)
            return list(filter(None, found))

        self._columns = located(columns)
        if axes and columns.names.keys().isdisjoint(axes):
            titles = self._named_axes(axes) if head.has_header else self._axes_after(time, rows)
            if titles:
                self._columns = located(
                    replace(columns, names={**columns.names, **dict(zip(axes, titles, strict=True))})
                )
        if others:
            taken = {column.channel for column in self._columns}
            spare = (t for t in self._numeric_titles(rows, [*time, *self._columns]) if t not in taken)
            self._columns += filter(None, (locate(self.layout, t, Columns(), "", unit_row) for t in spare))
        self.channels = tuple(column.channel for column in self._columns)

        self._states = states
        self._style = self._find_style([*time, *self._columns], chain(rows, later_rows))
        self._styles = {
            column.position: self._style.in_column(row.cells[column.position] for row in rows)
            for column in (*time, *self._columns)
        }
        self._all_numbers = not self.times.is_text and states.keys().isdisjoint(self.channels)

    def __iter__(self) -> Iterator[Samples]:
        line, has_rows = self._first_line, False
        for block in self._blocks:
            if (cells := self._cut(block, line)).lines:
                has_rows = True
                yield self._samples(cells)
            line += block.count("\n")
        if not has_rows:
            raise InputError(f"{self.layout.path}: has no rows beneath its header.")

    def _top_text(self) -> str:
        return "".join(self._top.split("\n", self._first_line - 1)[self._first_line - 1 :])

    def _top_rows(self) -> Iterator[SheetRow]:
        return self.layout.split(io.StringIO(self._top_text()), self._first_line)

    def _named_axes(self, axes: Sequence[str]) -> Sequence[str]:
        """Columns named like the channels give way only to those that are said to include gravity."""
        found = {column.channel for column in self._columns}
        groups = axis_groups(self.layout.header)
        weakest = (
            Naming.WITH_GRAVITY
            if found & set(axes)
            else Naming.ACCELERATION
            if found
            else Naming.WITHOUT_GRAVITY
        )
        best = [group for group in groups if group.naming == groups[0].naming <= weakest]
        if not best:
            return ()
        where = f"{self.layout.path}: line {self.layout.header_line}"
        if best[0].naming == Naming.WITHOUT_GRAVITY:
            raise InputError(
                f'{where}: "{best[0].titles[0]}" is acceleration with gravity removed, which cannot show '
                "how the sensor lies. Export the acceleration that includes gravity."
            )
        if len(best) > 1:
            options = " ".join(
                f"--map {shlex.quote(f'{a}={t}')}" for a, t in zip(axes, best[0].titles, strict=True)
            )
            raise InputError(
                f'{where}: both "{best[0].titles[0]}" and "{best[1].titles[0]}" may be "{axes[0]}". '
                f"Choose, as in {options}"
            )
        self.has_guessed_axes = best[0].naming == Naming.UNCLEAR
        return best[0].titles

    def _axes_after(self, time: Sequence[Column], rows: Sequence[SheetRow]) -> Sequence[str]:
        """Without a header, the first three columns of numbers. The caller checks that they show gravity."""
        titles = self._numeric_titles(rows, time)[:3]
        self.has_guessed_axes = not self._columns and len(titles) == 3
        return titles if self.has_guessed_axes else ()

    def _find_style(self, columns: Sequence[Column], rows: Iterator[SheetRow]) -> NumberStyle:
        """Read on until a number shows its decimal mark."""
        while batch := list(islice(rows, _SAMPLED_ROWS)):
            cells = (row.cells[column.position] for row in batch for column in columns)
            if (style := NumberStyle.shown_by(cells, self.layout.delimiter)).decimal_marks:
                return style
        return NumberStyle(frozenset())

    def _numeric_titles(self, rows: Sequence[SheetRow], taken: Sequence[Column]) -> list[str]:
        style = NumberStyle(frozenset())
        return [
            title
            for position, title in enumerate(self.layout.header)
            if title
            and all(position != column.position for column in taken)
            and all(is_missing(row.cells[position]) or style.is_number(row.cells[position]) for row in rows)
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

    def _samples(self, cells: CellColumns) -> Samples:
        t = self.times.read(
            cells, self._styles[self.times.column.position] if self.times.column else self._style
        )
        values = np.empty((len(t), len(self.channels)))
        for index, column in enumerate(self._columns):
            if column.channel in self._states:
                readings = cells.parsed(column.position, partial(_state_index, self._states[column.channel]))
            else:
                readings = cells.numbers(column.position, self._styles[column.position])
            values[:, index] = readings if column.is_identity else column.scaled(readings)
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
