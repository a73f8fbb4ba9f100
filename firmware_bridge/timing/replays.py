"""Drops rows that a broker or a publisher sends a second time.

On a wire, time that steps back means a reset. Among messages it more often means old ones, and a fall in
them must not be raised again, nor a dead sensor look alive.
"""

import math
from collections import Counter, deque

from firmware_bridge.codecs.rows import Row

MAX_REPLAY_S = 30.0
"""Earlier times that keep moving forward for this long come from a clock that was set back."""
TIMES_KEPT = 3
"""Rows are compared with the least of these, so that a wrong time far ahead does not hold them up."""
MAX_LATEST_ROWS = 256
MAX_FIRST_ROWS = 8192
START_UP_SLACK_S = 2.0


class ReplayFilter:
    def __init__(self, counters: Counter[str]) -> None:
        self._counters = counters
        self._latest_times_s: deque[float] = deque(maxlen=TIMES_KEPT)
        self._latest_rows: dict[int, None] = {}
        self._first_rows: set[int] = set()
        self._behind_s = self._fresh_monotonic_s = self._behind_since_s = math.inf

    def fresh(self, rows: list[Row], monotonic_s: float) -> list[Row]:
        kept = [row for row in rows if row.device_s is None or self._is_fresh(row.device_s, row, monotonic_s)]
        self._counters["replayed_rows"] += len(rows) - len(kept)
        return kept

    def _is_fresh(self, device_s: float, row: Row, monotonic_s: float) -> bool:
        if not math.isfinite(device_s):
            return True  # The clock counts it.
        fingerprint = hash(repr((device_s, row.values)))
        if device_s < min(self._latest_times_s, default=-math.inf):
            if not self._has_restarted(device_s, fingerprint, monotonic_s):
                return False
            self._latest_times_s.clear()
            self._latest_rows.clear()
        elif fingerprint in self._latest_rows:
            return False
        self._latest_times_s.append(device_s)
        self._latest_rows[fingerprint] = None
        if len(self._latest_rows) > MAX_LATEST_ROWS:
            del self._latest_rows[next(iter(self._latest_rows))]
        if device_s < MAX_REPLAY_S and len(self._first_rows) < MAX_FIRST_ROWS:
            self._first_rows.add(fingerprint)
        self._fresh_monotonic_s, self._behind_s = monotonic_s, math.inf
        return True

    def _has_restarted(self, device_s: float, fingerprint: int, monotonic_s: float) -> bool:
        if device_s <= self._behind_s:
            self._behind_since_s = monotonic_s
        self._behind_s = device_s
        # A device cannot have been up for longer than it was silent.
        was_reset = device_s <= monotonic_s - self._fresh_monotonic_s + START_UP_SLACK_S
        if (
            was_reset and fingerprint not in self._first_rows
        ) or monotonic_s - self._behind_since_s >= MAX_REPLAY_S:
            self._first_rows.clear()
            return True
        return False
