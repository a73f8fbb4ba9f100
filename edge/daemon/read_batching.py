"""How long a stream may go unread, so that it is read in batches. It reads no clock.

Waking for every row of a 100 Hz stream costs more than filtering it, and only the row that closes a slice
can decide an alarm. So pauses are short near that row, and long only while its time can be predicted.
"""

import math

SHORT_PAUSE_S = 0.025
LONG_PAUSE_S = 0.25
GUARD_S = 0.015
"""There is no pause from this long before a slice should close, until twice as long after."""
PUNCTUAL_S = 0.05
PUNCTUAL_SLICES = 6
TRICKLE_BYTES = 1024
MAX_BYTES_PER_S = 12_000
"""All that 115,200 baud carries. Over a long pause it fills three quarters of the port's buffer."""


class ReadBatching:
    def __init__(self, slice_s: float) -> None:
        self._slice_s = slice_s
        self._due_s = -math.inf
        self._bytes = 0
        self._punctual = 0

    def slice_closed(self, monotonic_s: float) -> None:
        is_slow = self._bytes <= MAX_BYTES_PER_S * self._slice_s
        is_punctual = abs(monotonic_s - self._due_s) <= PUNCTUAL_S
        self._punctual = self._punctual + 1 if is_slow and is_punctual else 0
        self._due_s, self._bytes = monotonic_s + self._slice_s, 0

    def after_reading(self, size: int, has_device_time: bool, monotonic_s: float) -> float:
        """The time to pause until, or 0 for no pause. Rows that are timed by arrival cannot wait long."""
        self._bytes += size
        guard_s = self._due_s - GUARD_S
        if not 0 < size < TRICKLE_BYTES or guard_s <= monotonic_s < guard_s + 3 * GUARD_S:
            return 0.0
        until_s = monotonic_s + SHORT_PAUSE_S
        if monotonic_s >= guard_s:
            return until_s
        if has_device_time and self._punctual >= PUNCTUAL_SLICES:
            until_s = max(until_s, min(monotonic_s + LONG_PAUSE_S, guard_s - PUNCTUAL_S))
        return min(until_s, guard_s)
