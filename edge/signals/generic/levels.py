"""A channel's level, its trend, and its last value."""

import math
from collections.abc import Mapping
from typing import Annotated, ClassVar

import msgspec
import numpy as np

from edge.core.arrays import FloatArray
from edge.signals.base import SOLE, State
from edge.signals.generic.sole import SoleFeature
from edge.signals.run import Run, Summary

TimeConstant = Annotated[float, msgspec.Meta(ge=0, le=1e7)]


class Smoothed(msgspec.Struct):
    """An exponential average by time, so that neither the sample rate nor a gap changes its meaning."""

    value: float | None = None
    t: float = 0.0

    def update(self, reading: float, t: float, time_constant_s: float) -> float:
        kept = math.exp((self.t - t) / time_constant_s) if time_constant_s and self.value is not None else 0.0
        self.value, self.t = kept * (self.value or 0.0) + (1 - kept) * reading, t
        return self.value


class OneChannel(SoleFeature[State], frozen=True, kw_only=True):
    channel: str

    def channels(self) -> tuple[str, ...]:
        return (self.channel,)


class Level(OneChannel[Smoothed], frozen=True, kw_only=True, tag="level"):
    summary: Summary = "mean"
    smooth_s: TimeConstant = 0.0

    def new_state(self) -> Smoothed:
        return Smoothed()

    def measure(self, state: Smoothed, run: Run) -> Mapping[str, FloatArray]:
        levels = run.summary(self.channel, self.summary)
        if self.smooth_s:
            for index, (level, end_s) in enumerate(zip(levels.tolist(), run.end_s.tolist(), strict=True)):
                if not math.isnan(level):
                    levels[index] = state.update(level, end_s, self.smooth_s)
        return {SOLE: levels}


class Trend(OneChannel[Smoothed], frozen=True, kw_only=True, tag="trend"):
    """The slope of the smoothed level, per second."""

    smooth_s: TimeConstant = 5.0

    def new_state(self) -> Smoothed:
        return Smoothed()

    def measure(self, state: Smoothed, run: Run) -> Mapping[str, FloatArray]:
        slopes = np.full(len(run), np.nan)
        means = run.summary(self.channel).tolist()
        for index, (mean, end_s) in enumerate(zip(means, run.end_s.tolist(), strict=True)):
            if not math.isnan(mean):
                before, before_s = state.value, state.t
                level = state.update(mean, end_s, self.smooth_s)
                if before is not None:
                    slopes[index] = (level - before) / (end_s - before_s)
        return {SOLE: slopes}


class Held(msgspec.Struct):
    value: float = math.nan


class Hold(OneChannel[Held], frozen=True, kw_only=True, tag="hold"):
    """The last reading of a channel that is sent only on change. A wholly silent slice has none."""

    holds: ClassVar[bool] = True

    def channel_settings(self) -> Mapping[str, Mapping[str, object]]:
        return {self.channel: {"stale_s": math.inf}}

    def new_state(self) -> Held:
        return Held()

    def measure(self, state: Held, run: Run) -> Mapping[str, FloatArray]:
        last = np.concatenate([[state.value], run.summary(self.channel, "last")])
        held = last[np.maximum.accumulate(np.where(np.isnan(last), 0, np.arange(len(last))))][1:]
        state.value = float(held[-1])
        heard = sum((np.diff(series.bounds) for series in run.readings.values()), np.zeros(len(run))) > 0
        valid = heard & [self.channel in one.live for one in run.availability]
        return {SOLE: np.where(valid, held, np.nan)}
