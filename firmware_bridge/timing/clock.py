"""Gives rows their place on a timeline that never runs backwards.

A device's time is accepted at once when it moves on by about its usual step. Any other row is held
until the next two agree with it or the host's clock explains it, and is dropped if they contradict
it. So one damaged timestamp costs one row, while gaps, wraps and resets cost none.
"""

import math
from collections import Counter
from typing import NamedTuple

from firmware_bridge.codecs.rows import Row

ROWS_TO_CONFIRM = 3
WRAP_PERIODS_S = (2**32 / 1e3, 2**32 / 1e6)
"""Those of `millis()` and `micros()`."""
MAX_GAP_S = 3600.0
"""A leap this far beyond the host's time is a clock being set. A shorter one is a gap in a recording."""
MAX_DEVICE_S = 1e13
MAX_STANDSTILL_S = 2.0
FIRST_ROW_WAIT_S = 0.25
LINK_JITTER_S = 0.02
ASSUMED_SPACING_S = 0.01


class _Unconfirmed(NamedTuple):
    device_s: float
    monotonic_s: float
    row: Row


class Clock:
    def __init__(self, counters: Counter[str]) -> None:
        self._counters = counters
        self._placed: list[tuple[float, Row]] = []
        self._held: list[_Unconfirmed] = []
        self._t = -math.inf
        self._monotonic_s = math.nan  # When the timeline last moved on.
        self._device_s = math.nan
        self._offset_s = 0.0
        self._step_s = 0.0

    @property
    def holding(self) -> bool:
        """Whether the mere passing of host time may release a row."""
        return bool(self._held)

    @property
    def has_device_time(self) -> bool:
        """Whether the latest row was placed by its own time, and not by its arrival."""
        return not math.isnan(self._device_s)

    @property
    def usual_step_s(self) -> float:
        return self._step_s

    def place(self, rows: list[Row], monotonic_s: float) -> list[tuple[float, Row]]:
        """The rows that are now certain, each with its `t`. Those given arrived together."""
        if untimed := [row for row in rows if row.device_s is None]:
            self._spread(untimed, monotonic_s)
        for row in rows:
            if row.device_s is not None:
                self._offer(row.device_s, monotonic_s, row)
        while self._held and self._host_time_explains(self._held[0], monotonic_s):
            self._confirm_oldest()
        placed, self._placed = self._placed, []
        return placed

    def _spread(self, rows: list[Row], monotonic_s: float) -> None:
        """Rows that come together were measured since the last arrival, but not throughout a silence."""
        if self._t == -math.inf:
            spacing_s = ASSUMED_SPACING_S
            start = -spacing_s
        else:
            elapsed_s = monotonic_s - self._monotonic_s
            self._learn_step(elapsed_s / len(rows))
            spacing_s = min(elapsed_s / len(rows), 2 * self._step_s)
            start = self._t + max(0.0, elapsed_s - spacing_s * len(rows))
        self._placed += [(start + spacing_s * count, row) for count, row in enumerate(rows, 1)]
        self._t, self._monotonic_s, self._device_s = self._placed[-1][0], monotonic_s, math.nan
        self._drop_held(len(self._held))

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
        return 0 <= device_s - self._device_s <= 1.6 * self._step_s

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
            self._t = max(self._t, device_s + self._offset_s)
        elif monotonic_s - self._monotonic_s > max(MAX_STANDSTILL_S, 2 * self._step_s):
            # Passing these on would keep the source looking alive while no slice ever closed.
            self._counters["bad_times"] += 1
            return
        self._placed.append((self._t, row))

    def _learn_step(self, step_s: float) -> None:
        if step_s > 0:
            usual_s = self._step_s or step_s
            self._step_s = usual_s + (min(step_s, 4 * usual_s) - usual_s) / 8
