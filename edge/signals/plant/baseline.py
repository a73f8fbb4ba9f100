"""One channel's healthy level: learned once, then followed slowly so that drift is told from a fault.

What is followed is kept as `drift` from the learned mean, so nothing is absorbed unseen.
"""

import math
import statistics
from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise
from typing import Annotated, Any, NamedTuple

import msgspec

from edge.signals.base import Signal, State

MIN_MARGIN = 1e-9
"""For a channel that never left zero: a smoothed deviation never quite dies away."""
_NOISY_TURNS = 0.1
_FROZEN_RUNS = 10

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


class BaselineSettings(Signal[State], frozen=True, kw_only=True):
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
    passing_s: _Seconds = 0.0
    """A channel that moves steadily by a margin in this time has not recovered, even at its baseline."""
    frozen_slices: Annotated[float, msgspec.Meta(ge=2)] = 600.0
    """So many equal readings are a hung sensor, on a channel that had noise."""
    frozen_s: _Seconds = 600.0
    """So are fewer that last this long, if they are ten times as many as ever came while learning."""


class Followed(NamedTuple):
    """A baseline after each of several slices."""

    sizes: list[float]
    drifts: list[float]
    frozen: list[int]
    """The slices in which the sensor seems to hang."""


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
    changed_s: float = math.inf
    longest_run: float = math.inf
    """Of equal readings, while learning."""
    excursion_s: float | None = None
    """When the deviation passed the margin, until it is usual again."""
    excursion_peak: float = 0.0
    steady_moves: int = 0
    """In an excursion: how many readings running have risen, or less than 0, fallen."""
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
        self.longest_run = max(2, *(len(list(run)) for _, run in groupby(self.calibration)))
        self.calibration = []
        self.set_margin(watched, settings)

    def set_margin(self, watched: Watched, settings: BaselineSettings[Any]) -> None:
        if self.mean is not None and self.smoothed_sd is not None:
            # A short calibration can be calmer by luck than white noise is, so that sets a floor.
            floor = 1.2 * settings.sigmas * self.noise / math.sqrt(2 * settings.smooth_slices - 1)
            learned = math.hypot(settings.sigmas * self.smoothed_sd, watched.min_share * self.mean)
            self.margin = max(learned, floor, MIN_MARGIN)

    def follow(
        self, values: Sequence[float], times: Sequence[float], settings: BaselineSettings[Any]
    ) -> Followed:
        """Takes a reading or NaN for each slice. Most of a replay's time goes here, hence the locals."""
        assert self.mean is not None
        mean, base, widest = self.mean, self.margin, 2 * self.margin
        smoothing, track_s, frozen_slices = settings.smooth_slices, settings.track_s, settings.frozen_slices
        # Capped, so that a spike or a gross fault is forgotten soon after it ends.
        cap, kept, most = 4 * base + 2 * self.noise, 1 - 1 / settings.recovery_slices, 1 / smoothing
        deviation, drift, size, peak = self.deviation, self.drift, self.size, self.recent_peak
        reading, repeats, heard_s = self.reading, self.repeats, self.heard_s
        changed_s, suspect = self.changed_s, min(frozen_slices, _FROZEN_RUNS * self.longest_run)
        sizes, drifts, frozen = followed = Followed([], [], [])
        for value, t in zip(values, times, strict=True):
            if value == value:  # Not NaN.
                offset = value - mean
                if offset == reading:
                    repeats += 1
                else:
                    repeats, changed_s = 0, t
                step = offset - drift
                deviation += ((cap if step > cap else -cap if step < -cap else step) - deviation) / smoothing
                distance = abs(deviation)
                # Plant is slow to come all the way back from an upset. A lasting fault stays at two margins.
                peak *= kept
                if distance > peak:
                    peak = distance
                margin = base if peak < widest else min(peak / 2, widest)
                size = deviation / margin
                if distance > margin or self.excursion_s is not None:
                    is_passing = self._is_passing(offset - reading, t - heard_s, settings)
                    size = self._follow_excursion(size, distance, is_passing, t, settings)
                elif t > heard_s:
                    # After a gap, one reading moves the baseline no more than a smoothed one could.
                    share = (t - heard_s) / track_s
                    drift += deviation * (share if share < most else most)
                reading, heard_s = offset, t
            # A flat reading outside the margin, such as no flow, is a deviation.
            if (
                repeats >= suspect
                and (repeats >= frozen_slices or heard_s - changed_s >= settings.frozen_s)
                and self.has_noise
                and self.excursion_s is None
            ):
                frozen.append(len(sizes))
            sizes.append(size)
            drifts.append(drift)
        self.deviation, self.drift, self.size, self.recent_peak = deviation, drift, size, peak
        self.reading, self.repeats, self.heard_s, self.changed_s = reading, repeats, heard_s, changed_s
        return followed

    def _is_passing(self, change: float, step_s: float, settings: BaselineSettings[Any]) -> bool:
        """Noise hardly ever moves one way for as many readings as are smoothed."""
        if not abs(change) * settings.passing_s > self.margin * abs(step_s):
            self.steady_moves = 0
        elif change > 0:
            self.steady_moves = self.steady_moves + 1 if self.steady_moves > 0 else 1
        else:
            self.steady_moves = self.steady_moves - 1 if self.steady_moves < 0 else -1
        return abs(self.steady_moves) >= settings.smooth_slices

    def _follow_excursion(
        self, size: float, distance: float, is_passing: bool, t: float, settings: BaselineSettings[Any]
    ) -> float:
        """Returns the size that counts. One of 1 speaks neither for a fault nor against it."""
        if self.excursion_s is None:
            self.excursion_s, self.excursion_peak = t, 0.0
            if t - self.transient_end_s > settings.transient_memory_s:
                self.transient_peak = 0.0
        if distance > self.excursion_peak:
            self.excursion_peak = distance
        is_brief = t - self.excursion_s < settings.transient_s
        if abs(size) <= settings.usual_margins:
            if is_passing:
                return math.copysign(1.0, size)
            if is_brief:
                self.transient_peak, self.transient_end_s = max(self.transient_peak, self.excursion_peak), t
            self.excursion_s = None
        elif is_brief and self.excursion_peak <= min(
            settings.far_margins * self.transient_peak, settings.transient_margins * self.margin
        ):
            return min(1.0, max(-1.0, size))
        return size

    def drift_limit(self, watched: Watched, settings: BaselineSettings[Any]) -> float:
        """Where a drift becomes large."""
        return max(watched.drift_share * abs(self.mean or 0.0), settings.drift_margins * self.margin)
