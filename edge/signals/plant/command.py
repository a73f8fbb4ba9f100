"""A valve's command, whether it is polled or sent only on change."""

import msgspec

from edge.signals.plant.limits import Limits

MAY_HAVE_CHANGED = (
    "the readings disagree with the last {} that was heard before a gap: "
    "either it has changed unheard, or a valve has failed. Send it again"
)


class CommandState(msgspec.Struct, gc=False):
    value: float | None = None
    read_s: float = 0.0
    polled: bool = False
    """Then only a fresh reading is known to be true."""
    doubted_s: float | None = None
    """The end of a gap, such as a restart, in which a change may have been missed."""
    lost: bool = False
    """Whether the feedback has contradicted it since."""

    def current(self, reading: float | None, live: bool, t: float, limits: Limits) -> float | None:
        """The command in this slice, if that is known."""
        if reading is not None:
            if reading == self.value and t - self.read_s <= limits.timing.repeat_s:
                self.polled = True
            self.value, self.read_s, self.doubted_s, self.lost = reading, t, None, False
            return reading
        if not live:
            self.value = None
        elif t - self.read_s > 2 * limits.timing.repeat_s:
            self.polled = False  # The channel's own settings allow it to be silent for this long.
        return None if self.polled else self.value

    def doubt(self, t: float) -> None:
        if self.value is not None and not self.polled and self.read_s < t:
            self.doubted_s = t

    def lose(self) -> None:
        self.value, self.doubted_s, self.lost = None, None, True
