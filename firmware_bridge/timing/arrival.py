"""Tells when rows that carry no time were measured, from when they arrive.

A device samples evenly, but a radio or a network delivers in bursts. So rows keep the spacing that the last
seconds showed, and arrival only steers it. After a pause they wait a moment: if the rest of a backlog
follows, it fills the pause, and if not, the pause was a gap.
"""

import math

from firmware_bridge.codecs.rows import Row

ASSUMED_SPACING_S = 0.01
MAX_JITTER_S = 0.25
MAX_BURST_S = 6.0
BACKLOG_WAIT_S = 0.25
MAX_BACKLOG_WAIT_S = 1.0
STEERING_S = 1.0
MEMORY_S = 10.0
SETTLING_S = 3.0


class ArrivalTimes:
    def __init__(self) -> None:
        self.waiting: list[Row] = []
        self._waiting_since_s = self._arrived_s = self._released_s = self._measured_s = math.nan
        self._span_s = self._rows = 0.0

    def spread(self, rows: list[Row], monotonic_s: float) -> list[tuple[float, Row]]:
        """The rows that need not wait, each with the monotonic time at which it was measured."""
        if rows:
            if not self.waiting:
                self._waiting_since_s = monotonic_s
            self.waiting += rows
            self._arrived_s = monotonic_s
        if not self.waiting or self._awaits_backlog(monotonic_s):
            return []
        rows, self.waiting = self.waiting, []
        self._measured_s, spacing_s = self._last_and_spacing(len(rows))
        self._released_s = self._arrived_s
        return [(self._measured_s + spacing_s * n, row) for n, row in enumerate(rows, 1 - len(rows))]

    @property
    def _step_s(self) -> float:
        return self._span_s / self._rows if self._rows else 0.0

    def _awaits_backlog(self, monotonic_s: float) -> bool:
        filled_s = len(self.waiting) * self._step_s
        return (
            0 < self._step_s < MAX_JITTER_S
            and self._arrived_s - self._measured_s - filled_s > MAX_JITTER_S
            and monotonic_s - self._waiting_since_s
            < min(max(BACKLOG_WAIT_S, filled_s / 2), MAX_BACKLOG_WAIT_S)
        )

    def _last_and_spacing(self, count: int) -> tuple[float, float]:
        arrived_s = self._arrived_s
        if math.isnan(self._measured_s):
            return arrived_s, ASSUMED_SPACING_S
        self._learn(arrived_s - self._released_s, count)
        span_s = count * self._step_s
        lead_s = (self._measured_s + span_s - arrived_s) * max(0.0, 1 - span_s / STEERING_S)
        last_s = max(self._measured_s, arrived_s + min(max(lead_s, -MAX_JITTER_S), MAX_JITTER_S))
        if last_s - self._measured_s > 2 * span_s:
            return max(last_s, arrived_s), self._step_s
        return last_s, (last_s - self._measured_s) / count

    def _learn(self, elapsed_s: float, count: int) -> None:
        if self._step_s and (self._span_s > SETTLING_S or elapsed_s > MAX_BURST_S):
            elapsed_s = min(elapsed_s, 4 * count * self._step_s)  # A gap says little of the rate.
        kept = min(1.0, MEMORY_S / (self._span_s or 1.0))
        self._span_s, self._rows = self._span_s * kept + elapsed_s, self._rows * kept + count
