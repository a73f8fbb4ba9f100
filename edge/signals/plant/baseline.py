"""One channel's healthy level: learned once, then followed slowly so that drift is told from a fault.

What is followed is kept as `drift` from the learned mean, so nothing is absorbed unseen.
"""

import math
import statistics
from itertools import accumulate, pairwise
from typing import Annotated, Any

import msgspec

from edge.signals.base import SliceSignal, State

MIN_MARGIN = 1e-9
"""For a channel that never left zero: a smoothed deviation never quite dies away."""
_NOISY_TURNS = 0.1

_Share = Annotated[float, msgspec.Meta(ge=0, le=10)]
_Margins = Annotated[float, msgspec.Meta(gt=0, le=1000)]
_Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class Watched(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    min_share: _Share = 0.02
    """A change of less than this share of the baseline is no deviation, however steady the channel was."""
    drift_share: _Share = 0.08
    """The least drift that is large, as a share of the learned mean."""
    about: str = ""
    optional: bool = False
    """The plant need not have it."""


class BaselineSettings(SliceSignal[State], frozen=True, kw_only=True):
    """The keys of a `deviation` signal that apply to each channel."""

    learn_slices: Annotated[int, msgspec.Meta(ge=30, le=86_400)] = 400
    smooth_slices: Annotated[float, msgspec.Meta(ge=1, le=3600)] = 8.0
    sigmas: Annotated[float, msgspec.Meta(gt=0, le=100)] = 3.0
    usual_margins: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.75
    far_margins: Annotated[float, msgspec.Meta(ge=1, le=4)] = 1.5
    recovery_slices: Annotated[float, msgspec.Meta(ge=1, le=1e9)] = 600.0
    track_s: Annotated[float, msgspec.Meta(ge=1)] = math.inf
    """The time constant with which the baseline follows a drift."""
    drift_margins: _Margins = 3.0
    transient_s: _Seconds = 0.0
    """An excursion that ends within this time is a transient. The next one like it is given as long."""
    transient_margins: _Margins = 3.5
    transient_memory_s: _Seconds = 21_600.0
    frozen_slices: Annotated[float, msgspec.Meta(ge=2)] = 600.0
    """So many equal readings are a hung sensor, on a channel that had noise."""


class Baseline(msgspec.Struct):
    calibration: list[float] = msgspec.field(default_factory=list, name="lesson")
    mean: float | None = None
    margin: float = 0.0
    noise: float = 0.0
    smoothed_sd: float | None = None
    """Release 0.1.0 did not keep it, so the margins that it learned stay as they are."""
    drift: float = 0.0
    deviation: float = 0.0
    """Smoothed, from the mean plus the drift."""
    size: float = 0.0
    """The deviation in margins."""
    recent_peak: float = msgspec.field(default=0.0, name="upset")
    heard_s: float = math.inf
    has_noise: bool = False
    reading: float = math.nan
    repeats: int = 0
    excursion_s: float | None = None
    """When the deviation passed the margin, until it is usual again."""
    excursion_peak: float = 0.0
    transient_peak: float = 0.0
    transient_end_s: float = -math.inf

    def learn(self, value: float, watched: Watched, settings: BaselineSettings[Any]) -> None:
        self.calibration.append(value)
        if (count := len(self.calibration)) < settings.learn_slices:
            return
        # A few outliers must not widen the margin for good.
        ranked, trimmed = sorted(self.calibration), count // 50
        values = [min(ranked[-1 - trimmed], max(ranked[trimmed], value)) for value in self.calibration]
        self.mean = mean = statistics.fmean(values)
        smoothed = accumulate(
            values, lambda old, new: old + (new - old) / settings.smooth_slices, initial=mean
        )
        self.smoothed_sd = math.dist(list(smoothed), [mean] * (count + 1)) / math.sqrt(count)
        self.noise = math.dist(values, [mean] * count) / math.sqrt(count)
        self.drift = statistics.fmean(values[-count // 4 :]) - mean if settings.track_s < math.inf else 0.0
        # A historian's straight lines hardly ever turn, and may well go flat.
        steps = [after - before for before, after in pairwise(values) if after != before]
        self.has_noise = sum(a * b < 0 for a, b in pairwise(steps)) > _NOISY_TURNS * count
        self.calibration = []
        self.set_margin(watched, settings)

    def set_margin(self, watched: Watched, settings: BaselineSettings[Any]) -> None:
        if self.mean is not None and self.smoothed_sd is not None:
            # A short calibration can be calmer by luck than white noise is, so that sets a floor.
            floor = 1.2 * settings.sigmas * self.noise / math.sqrt(2 * settings.smooth_slices - 1)
            learned = math.hypot(settings.sigmas * self.smoothed_sd, watched.min_share * self.mean)
            self.margin = max(learned, floor, MIN_MARGIN)

    def follow(self, offset: float, t: float, settings: BaselineSettings[Any]) -> None:
        """Takes a reading less the mean, and sets `size`."""
        base = self.margin
        self.reading, self.repeats = offset, self.repeats + 1 if offset == self.reading else 0
        # Capped, so that a spike or a gross fault is forgotten soon after it ends.
        cap, step = 4 * base + 2 * self.noise, offset - self.drift
        step = cap if step > cap else -cap if step < -cap else step
        self.deviation += (step - self.deviation) / settings.smooth_slices
        distance = abs(self.deviation)
        # Plant is slow to come all the way back from an upset. A fault that lasts stays at twice this margin.
        faded = self.recent_peak * (1 - 1 / settings.recovery_slices)
        self.recent_peak = peak = distance if distance > faded else faded
        margin = base if peak < 2 * base else min(peak / 2, 2 * base)
        self.size = self.deviation / margin
        if self.excursion_s is None and distance <= margin:
            if t > self.heard_s:
                # After a gap, one reading moves the baseline no more than a smoothed one could.
                self.drift += self.deviation * min(
                    (t - self.heard_s) / settings.track_s, 1 / settings.smooth_slices
                )
        else:
            self._follow_excursion(distance, margin, t, settings)
        self.heard_s = t

    def _follow_excursion(
        self, distance: float, margin: float, t: float, settings: BaselineSettings[Any]
    ) -> None:
        if self.excursion_s is None:
            self.excursion_s, self.excursion_peak = t, 0.0
            if t - self.transient_end_s > settings.transient_memory_s:
                self.transient_peak = 0.0
        self.excursion_peak = max(self.excursion_peak, distance)
        is_brief = t - self.excursion_s < settings.transient_s
        known = min(settings.far_margins * self.transient_peak, settings.transient_margins * self.margin)
        if distance <= settings.usual_margins * margin:
            if is_brief:
                self.transient_peak, self.transient_end_s = max(self.transient_peak, self.excursion_peak), t
            self.excursion_s = None
        elif is_brief and self.excursion_peak <= known:
            self.size = min(1.0, max(-1.0, self.size))

    def is_frozen(self, settings: BaselineSettings[Any]) -> bool:
        """A flat reading outside the margin, such as no flow, is a deviation."""
        return self.repeats >= settings.frozen_slices and self.has_noise and self.excursion_s is None

    def drift_size(self, watched: Watched, settings: BaselineSettings[Any]) -> float:
        """1 is where it becomes large."""
        limit = max(watched.drift_share * abs(self.mean or 0.0), settings.drift_margins * self.margin)
        return abs(self.drift) / limit

    def level(self, settings: BaselineSettings[Any]) -> str:
        size = abs(self.size)
        if size <= 1:
            return "usual" if size <= settings.usual_margins else "borderline"
        side = "high" if self.size > 0 else "low"
        return "far_" + side if size > settings.far_margins else side
