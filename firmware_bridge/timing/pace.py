"""Notices a device time in the wrong unit, by comparing its pace with the host's clock.

Too slow a time would never close a slice, while the source looked alive. Too fast a one would keep the
daemon filtering empty slices. A recording sent at full speed is neither: its rows lie close together.
"""

WRONG_UNIT_RATIO = 100.0
"""Units differ by a factor of 1,000, and no working clock is off by this much."""
MAX_LAG_S = 5.0
MAX_LEAD_S = 3600.0


class PaceCheck:
    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._before: tuple[float, float] | None = None
        self._lag_s = self._lead_s = 0.0

    def problem(self, first_t: float, last_t: float, usual_step_s: float, monotonic_s: float) -> str | None:
        """Why the rows that have just arrived cannot be used."""
        before_t, before_s = self._before or (first_t, monotonic_s)
        self._before = (last_t, monotonic_s)
        moved_s, elapsed_s = last_t - before_t, monotonic_s - before_s
        # A pause in the rows is silence, not a slow clock.
        self._lag_s = min(
            max(0.0, self._lag_s + min(elapsed_s, 1.0) - WRONG_UNIT_RATIO * moved_s), 2 * MAX_LAG_S
        )
        sparse = usual_step_s > self._timeout_s
        self._lead_s = max(0.0, self._lead_s + moved_s - WRONG_UNIT_RATIO * elapsed_s) if sparse else 0.0
        if self._lag_s > MAX_LAG_S:
            return 'its time "t" runs far slower than real time. Check t_unit.'
        if self._lead_s > MAX_LEAD_S:
            return (
                'its time "t" runs far faster than real time, in steps of more than timeout_s. Check t_unit.'
            )
        return None
