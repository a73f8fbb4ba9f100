"""A recording's time in seconds: from a column of numbers or timestamps, or from its rate."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from edge.core.arrays import FloatArray
from edge.core.errors import InputError
from edge.recordings.blocks import CellColumns
from edge.recordings.cells import NumberStyle, fold
from edge.recordings.columns import TIME, Column, Columns, locate
from edge.recordings.heads import Head
from edge.recordings.sheets import SheetRow
from edge.recordings.timestamps import Timestamps, is_timestamp
from firmware_bridge.timing.time_of_day import CLOCK
from firmware_bridge.timing.units import TICKS_PER_S, unix_time_unit

MAX_TIME_S = 1e11
"""Far above Unix time in seconds, and far below it in milliseconds."""


class RateTimes:
    column = None
    is_text = False
    assumed_scale = None

    def __init__(self, rate_hz: float) -> None:
        self._rate_hz = rate_hz
        self._rows = 0

    def read(self, cells: CellColumns, style: NumberStyle) -> FloatArray:
        start, self._rows = self._rows, self._rows + len(cells.lines)
        return np.arange(start, self._rows) / self._rate_hz


class ColumnTimes:
    """Timestamps, and Unix times whose unit had to be told from their size, count from the first row."""

    def __init__(self, column: Column, header: Sequence[str], first: Sequence[str], columns: Columns) -> None:
        self.column = column
        cell = first[column.position] if first else ""
        self.is_text = not NumberStyle(frozenset()).is_number(cell) and is_timestamp(cell)
        self.assumed_scale = None if self.is_text or column.has_known_unit else 1.0
        """Where neither the file nor the user gave the unit."""
        self._timestamps = Timestamps(columns.date_order)
        self._date_position = _date_position(header, first) if CLOCK.match(cell) else None
        self._origin = 0.0
        if self.assumed_scale and cell.isdigit() and (unit := unix_time_unit(float(cell))) not in (None, "s"):
            self.assumed_scale, self._origin = 1 / TICKS_PER_S[unit], float(cell)
        self._latest_s = -math.inf

    def read(self, cells: CellColumns, style: NumberStyle) -> FloatArray:
        position, layout = self.column.position, cells.layout
        if self.is_text:
            t = self._with_dates(cells).parsed(position, self._timestamps.seconds)
        else:
            # Dividing by 1000 gives the very number that the text in seconds would; times 0.001 does not.
            t = (cells.numbers(position, style) - self._origin) / (
                1 / (self.assumed_scale or self.column.scale)
            )
            t = (t.round(6) if self._origin else t) + self.column.offset
        for row in np.flatnonzero(~np.isfinite(t))[:1].tolist():
            reason = "is no time. Give the row its time, or remove it"
            raise layout.refusal(cells.lines[row], position, cells.text(row, position), reason)
        for row in np.flatnonzero(t < np.concatenate([[self._latest_s], t[:-1]]))[:1].tolist():
            raise InputError(
                f"{layout.path}: line {cells.lines[row]}: time runs backwards, "
                f'to "{cells.text(row, position)}". '
                "Sort the rows by time or, if the clock was reset or changed here, split the file."
            )
        if (extreme_s := max(-t[0], t[-1])) > MAX_TIME_S:
            step = float(np.median(np.diff(t))) if len(t) > 1 else 0.0
            raise InputError(
                f"{layout.path}: a time of {extreme_s:.0f} cannot be in seconds. {scale_advice(step, 1.0)}"
            )
        self._latest_s = t[-1]
        return t

    def _with_dates(self, cells: CellColumns) -> CellColumns:
        if self._date_position is None:
            return cells
        texts = list(cells.cells)
        pairs = zip(texts[self._date_position], texts[self.column.position], strict=True)
        texts[self.column.position] = [f"{date} {clock}" for date, clock in pairs]
        return replace(cells, cells=texts)


def find_times(
    head: Head, columns: Columns, rows: Sequence[SheetRow], unit_row: Sequence[str]
) -> RateTimes | ColumnTimes:
    layout = head.layout
    if columns.rate_hz:
        return RateTimes(columns.rate_hz)
    if not head.has_header and TIME not in columns.names and (title := _leading_time(layout.header, rows)):
        columns = replace(columns, names={**columns.names, TIME: title})
    if column := locate(layout, TIME, columns, "s", unit_row):
        return ColumnTimes(column, layout.header, rows[0].cells if rows else (), columns)
    if head.rate_hz:
        return RateTimes(head.rate_hz)
    raise InputError(
        f'{layout.path}: line {layout.header_line or 1}: there is no time column "t" among {layout.titles}. '
        "Use --map t=COLUMN, or give the rows per second, as in --rate 100."
    )


def scale_advice(step: float, longest_step_s: float, scale: float = 1.0) -> str:
    """For times that, multiplied by `scale`, are `step` apart."""
    units = {"milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9}
    fitting = (name for name, factor in units.items() if step / scale * factor <= longest_step_s)
    name = next(fitting, "nanoseconds")
    return f"If time is in {name}, use --scale t={np.format_float_positional(units[name])}."


def _date_position(header: Sequence[str], first: Sequence[str]) -> int | None:
    titled = (n for n, title in enumerate(header) if fold(title).endswith("date") or title == "column1")
    return next((n for n in titled if ":" not in first[n] and is_timestamp(first[n])), None)


def _leading_time(header: Sequence[str], rows: Sequence[SheetRow]) -> str | None:
    """Without a header: timestamps, or a first column that rises and does not just count the rows."""
    own = [n for n, title in enumerate(header) if title.startswith("column")]
    if len(rows) < 2:
        return None
    for position in own[:2]:
        if ":" in (cell := rows[0].cells[position]) and is_timestamp(cell):
            return header[position]
    style = NumberStyle.shown_by((row.cells[own[0]] for row in rows), ";")
    try:
        steps = {
            after - before for before, after in pairwise(style.number(row.cells[own[0]]) for row in rows)
        }
    except ValueError:
        return None
    return header[own[0]] if all(step > 0 for step in steps) and steps != {1} else None
