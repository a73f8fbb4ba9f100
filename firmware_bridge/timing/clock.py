"""Gives rows their place on a timeline that never runs backwards.

A device's time is accepted at once when it moves on by about its usual step. Any other row is held
until the next two agree with it or the host's clock explains it, and is dropped if they contradict
it. So one damaged timestamp costs one row, while gaps, wraps and resets cost none.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from firmware_bridge.codecs.rows import Row, RowBlock
from firmware_bridge.samples import Samples
from firmware_bridge.timing.arrival import ArrivalTimes
from firmware_bridge.timing.time_of_day import DAY_S

ROWS_TO_CONFIRM = 3
WRAP_PERIODS_S = (2**32 / 1e3, 2**32 / 1e6, DAY_S)
"""Those of `millis()`, `micros()` and a time of day."""
MAX_GAP_S = 3590.0
"""A leap this far beyond the host's time is a clock being set, as to summer time. Less is a gap."""
MAX_DEVICE_S = 1e13
MAX_STANDSTILL_S = 2.0
FIRST_ROW_WAIT_S = 0.25
LINK_JITTER_S = 0.02
USUAL_STEP_RATIO = 1.6
ROWS_BEFORE_NEXT_RUN = 16


class _Unconfirmed(NamedTuple):
    device_s: float
    monotonic_s: float
    row: Row


class Clock:
    def __init__(self, counters: Counter[str]) -> None:
        self._counters = counters
        self._placed: list[tuple[float, Row]] = []
        self._chunks: list[Samples] = []
        self._arrivals: ArrivalTimes | None = None
        self._arrival_offset_s = 0.0
        self._held: list[_Unconfirmed] = []
        self._t = -math.inf
        self._monotonic_s = math.nan  # When the timeline last moved on.
        self._device_s = math.nan
        self._offset_s = 0.0
        self._step_s = 0.0

    @property
    def holding(self) -> bool:
        """Whether the mere passing of host time may release a row."""
        return bool(self._held or (self._arrivals and self._arrivals.waiting))

    @property
    def has_device_time(self) -> bool:
        """Whether the latest row was placed by its own time, and not by its arrival."""
        return not math.isnan(self._device_s)

    @property
    def usual_step_s(self) -> float:
        return self._step_s

    def place(self, arrived: Sequence[Row | RowBlock], monotonic_s: float) -> list[Samples]:
        """The rows that are now certain."""
        untimed = [
            row for row in arrived if isinstance(row, Row) and row.device_s is None and not row.is_extra
        ]
        if untimed or self._arrivals:
            self._spread(untimed, monotonic_s)
        for item in arrived:
            if isinstance(item, RowBlock):
                self._offer_block(item, monotonic_s)
            elif item.device_s is not None:
                self._offer(item.device_s, monotonic_s, item)
            elif item.is_extra:
                self._place_extra(item, monotonic_s)
        while self._held and self._host_time_explains(self._held[0], monotonic_s):
            self._confirm_oldest()
        self._gather()
        chunks, self._chunks = self._chunks, []
        return (
            chunks
            if len(chunks) < 2
            else [_joined(list(run)) for _, run in groupby(chunks, lambda c: c.channels)]
        )

    def _gather(self) -> None:
        for _, run in groupby(self._placed, lambda pair: id(pair[1].channels)):
            t, rows = zip(*run, strict=True)
            self._chunks.append(
                Samples(np.array(t), rows[0].channels, np.array([row.values for row in rows]))
            )
        self._placed = []

    def _spread(self, rows: list[Row], monotonic_s: float) -> None:
        if self._arrivals is None:
            self._arrivals, self._arrival_offset_s = ArrivalTimes(), self._t - self._monotonic_s
        for measured_s, row in self._arrivals.spread(rows, monotonic_s):
            if math.isnan(self._arrival_offset_s):
                self._arrival_offset_s = -measured_s
            self._t = max(self._t, measured_s + self._arrival_offset_s)
            self._placed.append((self._t, row))
            self._monotonic_s, self._device_s = monotonic_s, math.nan
        if rows:
            self._drop_held(len(self._held))

    def _place_extra(self, row: Row, monotonic_s: float) -> None:
        """Beside the latest row, unless the timed rows have stopped."""
        if self.has_device_time and monotonic_s - self._monotonic_s <= MAX_STANDSTILL_S:
            self._placed.append((self._t, row))
        else:
            self._spread([row], monotonic_s)

    def _offer_block(self, block: RowBlock, monotonic_s: float) -> None:
        """Runs of usual steps are accepted whole."""
        while len(block.device_s):
            steps_s = np.diff(block.device_s, prepend=self._device_s)
            is_usual = (steps_s > 0) & (steps_s <= USUAL_STEP_RATIO * self._step_s)
            if count := 0 if self._held else int(np.append(is_usual, False).argmin()):
                self._gather()
                t = np.maximum(self._t, block.device_s[:count] + self._offset_s)
                self._chunks.append(Samples(t, block.channels, block.values[:count]))
                self._learn_step(float(steps_s[:count].mean()))
                self._t, self._device_s, self._monotonic_s = (
                    float(t[-1]),
                    float(block.device_s[count - 1]),
                    monotonic_s,
                )
            for row in block.part(slice(count, count + ROWS_BEFORE_NEXT_RUN)).rows():
                self._offer(row.device_s or 0.0, monotonic_s, row)
            block = block.part(slice(count + ROWS_BEFORE_NEXT_RUN, None))

    def _offer(self, device_s: float, monotonic_s: float, row: Row) -> None:
        if not abs(device_s) < MAX_DEVICE_S:
            self._counters["bad_times"] += 1
            return
        if self._held:
            if self._held[0].device_s < self._device_s <= device_s:
                self._drop_held(len(self._held))
            self._drop_held(sum(held.device_s > device_s for held in self._held))
        if not self._held and self._is_usual(device_s):
            self._accept(device_s, monotonic_s, row)
            return
        self._held.append(_Unconfirmed(device_s, monotonic_s, row))
        if len(self._held) == ROWS_TO_CONFIRM:
            first, second, third = (held.device_s for held in self._held)
            if not first >= self._device_s and second - first > max(1.0, 10 * (third - second)):
                # The first line after opening or a reset has lost the front of its time.
                del self._held[0]
                self._counters["bad_times"] += 1
            else:
                self._step_s = self._step_s or min(second - first, third - second)
                self._confirm_oldest()

    def _drop_held(self, count: int) -> None:
        del self._held[len(self._held) - count :]
        self._counters["bad_times"] += count

    def _is_usual(self, device_s: float) -> bool:
        return 0 <= device_s - self._device_s <= USUAL_STEP_RATIO * self._step_s

    def _host_time_explains(self, held: _Unconfirmed, monotonic_s: float) -> bool:
        if math.isnan(self._device_s):
            return monotonic_s - held.monotonic_s >= FIRST_ROW_WAIT_S
        # A row let go long after it came would make a dead source look alive.
        elapsed_s = min(monotonic_s, held.monotonic_s + MAX_STANDSTILL_S) - self._monotonic_s
        return 0 <= held.device_s - self._device_s <= elapsed_s + LINK_JITTER_S

    def _confirm_oldest(self) -> None:
        device_s, monotonic_s, row = self._held.pop(0)
        elapsed_s = max(0.0, monotonic_s - self._monotonic_s)
        step_s = device_s - self._device_s
        if self._t > -math.inf and not 0 <= step_s <= elapsed_s + MAX_GAP_S:
            wraps = [p for p in WRAP_PERIODS_S if 0 <= step_s + p <= elapsed_s + 10 * self._step_s]
            self._counters["clock_wraps" if wraps else "clock_resets"] += 1
            bridge_s = step_s + wraps[0] if wraps else max(elapsed_s, self._step_s)
            self._offset_s = self._t + bridge_s - device_s
            self._device_s = math.nan
        self._accept(device_s, monotonic_s, row)
        while self._held and self._is_usual(self._held[0].device_s):
            self._accept(*self._held.pop(0))

    def _accept(self, device_s: float, monotonic_s: float, row: Row) -> None:
        if device_s != self._device_s:
            self._learn_step(device_s - self._device_s)
            self._device_s, self._monotonic_s = device_s, monotonic_s
            self._t, self._arrivals = max(self._t, device_s + self._offset_s), None
        elif monotonic_s - self._monotonic_s > max(MAX_STANDSTILL_S, 2 * self._step_s):
            # Passing these on would keep the source looking alive while no slice ever closed.
            self._counters["bad_times"] += 1
            return
        self._placed.append((self._t, row))

    def _learn_step(self, step_s: float) -> None:
        if step_s > 0:
            usual_s = self._step_s or step_s
            self._step_s = usual_s + (min(step_s, 4 * usual_s) - usual_s) / 8


def _joined(chunks: list[Samples]) -> Samples:
    t, values = np.concatenate([c.t for c in chunks]), np.concatenate([c.values for c in chunks])
    return Samples(t, chunks[0].channels, values)
