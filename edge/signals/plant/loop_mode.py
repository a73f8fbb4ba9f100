"""Whether a controller is controlling: it may be in manual, or its output at a limit."""

import math
from typing import Annotated

import msgspec

from edge.signals.plant.loop_history import Reading

MODES = ("auto", "saturated", "manual")

_NotNegative = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
_SATURATED_SHARE = 0.8
_OVERRANGE = 0.07
"""Some controllers drive their output this share of its range past the limits."""


class ModeSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    limits: tuple[float, float] = (0.0, 100.0)
    limit_margin: _NotNegative = 0.5
    saturation_s: Annotated[float, msgspec.Meta(gt=0, le=1e9)] = 180.0
    """The time constant over which the output must have been mostly at one limit."""
    held_s: _NotNegative = 600.0
    """An output that has not changed for this long is not being controlled."""
    frozen_s: _NotNegative = 3600.0
    frozen_travel: _NotNegative = 10.0
    """A process value that stays exactly the same for so long and so much travel is frozen."""

    def __post_init__(self) -> None:
        if not -math.inf < self.limits[0] < self.limits[1] < math.inf:
            raise ValueError("limits is the output's lowest value and then its highest.")


class ModeState(msgspec.Struct):
    mode: str = "auto"
    last: Reading = Reading(-math.inf, math.nan, math.nan, math.nan, math.nan)
    at_limit: float = 0.0
    """The recent share of time at the upper limit, less that at the lower."""
    output_moved_s: float = 0.0
    error_crossed_s: float = 0.0
    pv_moved: Reading = Reading(0.0, math.nan, math.nan, math.nan, math.nan)

    @property
    def heard_s(self) -> float:
        return self.last.t

    def update(self, now: Reading, settings: ModeSettings) -> str:
        last, self.last = self.last, now
        (low, high), margin = settings.limits, settings.limit_margin
        beyond = _OVERRANGE * (high - low)
        side = (high - margin <= now.output <= high + beyond) - (low - beyond <= now.output <= low + margin)
        if last.t > -math.inf:
            self.at_limit += (side - self.at_limit) * -math.expm1((last.t - now.t) / settings.saturation_s)
        if now.output != last.output:
            self.output_moved_s = now.t
        if not (now.sp - now.pv) * (last.sp - last.pv) > 0:
            self.error_crossed_s = now.t
        if now.pv != last.pv:
            self.pv_moved = now
        is_held = now.t - self.output_moved_s >= settings.held_s
        # An output that stands still against a lasting error has met a limit of the controller's own.
        is_clamped = is_held and now.auto >= 0.5 and now.t - self.error_crossed_s >= settings.held_s
        if now.auto < 0.5:
            self.mode = "manual"
        elif abs(self.at_limit) >= _SATURATED_SHARE or is_clamped:
            self.mode = "saturated"
        else:
            self.mode = "manual" if is_held and math.isnan(now.auto) else "auto"
        return self.mode

    def unanswered_travel(self, settings: ModeSettings) -> float:
        """The output's travel since the process value last changed, if that shows it to be frozen. Else 0."""
        travel = abs(self.last.output - self.pv_moved.output)
        is_frozen = self.last.t - self.pv_moved.t >= settings.frozen_s and travel >= settings.frozen_travel
        return travel if is_frozen else 0.0
