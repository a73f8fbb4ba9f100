"""A valve's command, whether it is polled or sent only on change."""

import msgspec

from edge.signals.plant.limits import Limits


class CommandState(msgspec.Struct, gc=False):
    value: float | None = None
    read_s: float = 0.0
    polled: bool = False
    """Then only a fresh reading is known to be true."""

    def current(self, reading: float | None, live: bool, t: float, limits: Limits) -> float | None:
        """The command in this slice, if that is known."""
        if reading is not None:
            if reading == self.value and t - self.read_s <= limits.timing.repeat_s:
                self.polled = True
            self.value, self.read_s = reading, t
            return reading
        if not live:
            self.value = None
        elif t - self.read_s > 2 * limits.timing.repeat_s:
            self.polled = False  # The channel's own settings allow it to be silent for this long.
        return None if self.polled else self.value
