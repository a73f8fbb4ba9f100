"""A channel that is drawn by hand: levels, ramps and waves, with noise."""

import math
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from edge.core.arrays import FloatArray

MAX_STEPS = 1_000_000
_ROUNDING_S = 1e-6

Level = Annotated[float, Meta(ge=-1e20, le=1e20)]
Spread = Annotated[float, Meta(ge=0, le=1e20)]
Span = Annotated[float, Meta(ge=0.001, le=1e9)]
Rate = Annotated[float, Meta(ge=0.0001, le=1000)]


class Step(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Starts at the level where the one before ended, unless `value` or `step_by` moves it."""

    for_s: Span
    value: Level | None = None
    step_by: Level | None = None
    ramp_to: Level | None = None
    sine: Level | None = None
    square: Level | None = None
    """Amplitudes around the level."""
    period_s: Span | None = None
    noise: Spread | None = None

    def __post_init__(self) -> None:
        if self.value is not None and self.step_by is not None:
            raise ValueError("give value or step_by, not both.")
        if (self.sine is None and self.square is None) != (self.period_s is None):
            raise ValueError("a wave needs both its amplitude and its period, as in sine = 2, period_s = 60.")


class Drawing(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    timeline: Annotated[tuple[Step, ...], Meta(min_length=1, max_length=10_000)]
    hz: Rate | None = None
    noise: Spread = 0.0
    repeat: Annotated[int, Meta(ge=1)] = 1

    def __post_init__(self) -> None:
        if self.timeline[0].value is None:
            raise ValueError("the first step needs a value to start from.")
        if len(self.timeline) * self.repeat > MAX_STEPS:
            raise ValueError(f"with its repeats, the timeline passes the limit of {MAX_STEPS:,} steps.")

    @property
    def duration_s(self) -> float:
        return math.fsum(step.for_s for step in self.timeline) * self.repeat


class DrawnChannel:
    """After its timeline it holds the last level. `noise` scales the drawing's own."""

    def __init__(self, drawing: Drawing, rng: np.random.Generator, noise: float = 1.0) -> None:
        self._rng, level, steps = rng, 0.0, []
        for step in drawing.timeline:
            start = level + (step.step_by or 0) if step.value is None else step.value
            level = start if step.ramp_to is None else step.ramp_to
            spread = noise * (drawing.noise if step.noise is None else step.noise)
            wave = (step.sine or 0, step.square or 0, step.period_s or 1)
            steps.append((step.for_s, start, (level - start) / step.for_s, *wave, spread))
        table = np.array(
            [*steps * drawing.repeat, (0, level, 0, 0, 0, 1, noise * drawing.noise)], dtype=float
        )
        self._starts_s, self._steps = np.cumsum([0, *table[:-1, 0]]), table[:, 1:]

    def at(self, t: FloatArray) -> FloatArray:
        index = self._starts_s.searchsorted(t + _ROUNDING_S, side="right") - 1
        start, slope, sine, square, period_s, spread = self._steps[index].T
        elapsed_s = t - self._starts_s[index]
        is_high = (elapsed_s + _ROUNDING_S) / period_s % 1 < 0.5
        waves = sine * np.sin(math.tau * elapsed_s / period_s) + np.where(is_high, square, -square)
        values: FloatArray = start + slope * elapsed_s + waves + spread * self._rng.standard_normal(len(t))
        return values
