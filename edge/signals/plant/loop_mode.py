"""Whether a controller is controlling: it may be in manual, its output at a limit, or a reading frozen."""

import math
from typing import Annotated

import msgspec

from edge.signals.plant.loop_history import Reading

MODES = ("auto", "saturated", "manual")

_NotNegative = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
_SATURATED_SHARE = 0.8
_OVERRANGE = 0.07
"""Some controllers drive their output this share of its range past the limits."""
_NOISE_READINGS = 20
_NOISY_CHANGES, _NOISY_TURNS = 0.9, 0.2
"""A noisy value changes in nearly all readings, unlike a coarse one, and often turns, unlike a line."""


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
    frozen_readings: Annotated[float, msgspec.Meta(ge=2)] = 60.0
    """So is one that had noise, and then repeats itself in so many slices."""
    frozen_crossings: Annotated[float, msgspec.Meta(ge=2)] = 10.0
    """An output that used to move whenever the error changed sign, and ignores so many, is frozen."""

    def __post_init__(self) -> None:
        if not -math.inf < self.limits[0] < self.limits[1] < math.inf:
            raise ValueError("limits is the output's lowest value and then its highest.")


class Noise(msgspec.Struct):
    """Whether a value had noise until it last changed."""

    changes: float = 0.0
    turns: float = 0.0
    change: float = 0.0
    repeats: int = 0

    def add(self, change: float) -> None:
        if change == 0:
            self.repeats += 1
        elif not math.isnan(change):
            kept = (1 - 1 / _NOISE_READINGS) ** (self.repeats + 1)
            self.changes = kept * self.changes + 1 / _NOISE_READINGS
            self.turns = kept * self.turns + (change * self.change < 0) / _NOISE_READINGS
            self.change, self.repeats = change, 0

    def has_stopped(self, readings: float) -> bool:
        return self.repeats >= readings and self.changes > _NOISY_CHANGES and self.turns > _NOISY_TURNS


class ModeState(msgspec.Struct):
    mode: str = "auto"
    last: Reading = Reading(-math.inf, math.nan, math.nan, math.nan, math.nan)
    at_limit: float = 0.0
    """The recent share of time at the upper limit, less that at the lower."""
    output_moved_s: float = 0.0
    error_crossed_s: float = 0.0
    pv_moved: Reading = Reading(0.0, math.nan, math.nan, math.nan, math.nan)
    pv_noise: Noise = msgspec.field(default_factory=Noise)
    answered: int = 0
    """The error's changes of sign, in a row, at which the output moved. A gap controller has none."""
    ignored: int = 0
    """Those since then, in automatic and within the limits."""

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
        if has_moved := now.output != last.output:
            self.output_moved_s, self.answered, self.ignored = now.t, 0 if self.ignored else self.answered, 0
        if not (product := (now.sp - now.pv) * (last.sp - last.pv)) > 0:
            self.error_crossed_s = now.t
        if now.auto < 0.5:
            self.answered = 0
        elif product < 0 and now.auto >= 0.5 and not side:
            self.answered, self.ignored = self.answered + has_moved, self.ignored + (not has_moved)
        self.pv_noise.add(now.pv - last.pv)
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

    def frozen_channel(self, settings: ModeSettings) -> str | None:
        """A meter may well read exactly 0, as most cut off a low flow."""
        if self.pv_noise.has_stopped(settings.frozen_readings) and self.last.pv != 0:
            return "pv"
        is_held = self.last.t - self.output_moved_s >= settings.held_s
        return (
            "command" if is_held and min(self.answered, self.ignored) >= settings.frozen_crossings else None
        )

    def unanswered_travel(self, settings: ModeSettings) -> float:
        """The output's travel since the process value last changed, if that shows it to be frozen. Else 0."""
        travel = abs(self.last.output - self.pv_moved.output)
        is_frozen = self.last.t - self.pv_moved.t >= settings.frozen_s and travel >= settings.frozen_travel
        return travel if is_frozen else 0.0
