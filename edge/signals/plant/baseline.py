"""Deviation from what was learned as healthy, for plant whose valves report nothing.

A baseline is learned once and then kept, so neither a fault nor a slow drift is ever absorbed.
"""

import math
import statistics
from collections.abc import Mapping
from itertools import accumulate
from typing import Annotated, ClassVar

import msgspec

from edge.core.messages import Command
from edge.signals.base import Measured, SliceSignal
from edge.signals.plant.strokes import slice_median
from edge.signals.run import Feature, Window

LEVELS = ("far_low", "low", "usual", "borderline", "high", "far_high")
MAX_MODES = 64
RECOVERY_SLICES = 600
MIN_MARGIN = 1e-9
"""For a channel that never left zero: a smoothed deviation never quite dies away."""


class Watched(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    min_share: Annotated[float, msgspec.Meta(ge=0, le=10)]
    """A change of less than this share of the baseline is no deviation, however steady the channel was."""


class Baseline(msgspec.Struct):
    calibration: list[float] = msgspec.field(default_factory=list, name="lesson")
    mean: float | None = None
    margin: float = 0.0
    noise: float = 0.0
    deviation: float = 0.0
    recent_peak: float = msgspec.field(default=0.0, name="upset")


class BaselineState(msgspec.Struct):
    modes: dict[int, dict[str, Baseline]] = {}
    mode: int = 0
    settled_s: float = -math.inf
    relearning: bool = False


class Deviation(SliceSignal[BaselineState], frozen=True, tag="deviation"):
    reads_alarms: ClassVar[bool] = True

    watch: dict[str, Watched]
    alarm: str
    """Nothing is learned while it holds."""
    learn_slices: Annotated[int, msgspec.Meta(ge=30, le=86_400)] = 400
    smooth_slices: Annotated[float, msgspec.Meta(ge=1, le=3600)] = 8.0
    sigmas: Annotated[float, msgspec.Meta(gt=0, le=100)] = 3.0
    settle_s: Annotated[float, msgspec.Meta(ge=0, le=86_400)] = 20.0
    """After a change of mode."""

    def channels(self) -> tuple[str, ...]:
        return (*self.watch, "mode")

    def features(self) -> Mapping[str, Feature]:
        levels = {channel: Feature(about=f"the level of {channel}", states=LEVELS) for channel in self.watch}
        return levels | {"relearned": Feature(about="whether it was just relearned", states=("no", "yes"))}

    def alarms(self) -> tuple[str, ...]:
        return (self.alarm,)

    def state_settings(self) -> object:
        return self.watch, self.learn_slices, self.smooth_slices, self.sigmas

    def new_state(self) -> BaselineState:
        return BaselineState()

    def obey(self, state: BaselineState, command: Command) -> bool:
        if command.command == "relearn":
            state.modes, state.relearning = {}, True
        return command.command == "relearn"

    def measure_slice(self, state: BaselineState, window: Window) -> Measured:
        found: Measured = {}
        faulty = self.alarm in window.active and not state.relearning
        # While the plant is out of service nothing is live and evidence is dropped, so this finding waits.
        if state.relearning and window.live:
            found["relearned"], state.relearning = "yes", False
        baselines = self._baselines_of_mode(state, window)
        if baselines is None:
            return found
        for channel, watched in self.watch.items():
            if (value := slice_median(window, channel)) is None:
                continue
            baseline = baselines.get(channel) or baselines.setdefault(channel, Baseline())
            if baseline.mean is not None:
                found[channel] = self._level(baseline, value - baseline.mean)
            elif not faulty:
                self._learn(baseline, value, watched)

        progress = [
            len(b.calibration) for name, b in baselines.items() if b.mean is None and name in window.live
        ]
        if any(baseline.mean is not None for baseline in baselines.values()) and not progress:
            window.status["baseline"] = "ready"
        else:
            window.status["baseline"] = "waiting_for_relearn" if faulty else "learning"
            window.status["learned_share"] = min(progress, default=0) / self.learn_slices
        return found

    def _baselines_of_mode(self, state: BaselineState, window: Window) -> dict[str, Baseline] | None:
        if (reading := slice_median(window, "mode")) is not None and round(reading) != state.mode:
            if state.modes.get(state.mode):
                state.settled_s = window.end_s + self.settle_s
            state.mode = round(reading)
            for baseline in state.modes.get(state.mode, {}).values():
                baseline.deviation = 0.0
        if "mode" not in window.fitted:
            state.mode = 0
        elif "mode" not in window.live:
            window.status["baseline"] = "mode_unknown"
            return None
        if window.end_s < state.settled_s:
            window.status["baseline"] = "changing_mode"
            return None
        if state.mode not in state.modes and len(state.modes) >= MAX_MODES:
            window.report("sensor_fault", f"the mode input has shown more than {MAX_MODES} modes")
            window.status["baseline"] = "mode_unknown"
            return None
        return state.modes.setdefault(state.mode, {})

    def _learn(self, baseline: Baseline, value: float, watched: Watched) -> None:
        baseline.calibration.append(value)
        if len(baseline.calibration) < self.learn_slices:
            return
        # A few outliers must not widen the margin for good.
        ranked, trimmed = sorted(baseline.calibration), len(baseline.calibration) // 50
        values = [min(ranked[-1 - trimmed], max(ranked[trimmed], value)) for value in baseline.calibration]
        mean = statistics.fmean(values)
        smoothed = accumulate(values, lambda old, new: old + (new - old) / self.smooth_slices, initial=mean)
        smoothed_sd = math.dist(list(smoothed), [mean] * (len(values) + 1)) / math.sqrt(len(values))
        baseline.noise = math.dist(values, [mean] * len(values)) / math.sqrt(len(values))
        # A short calibration can be calmer by luck than white noise is, so that sets a floor.
        floor = 1.2 * self.sigmas * baseline.noise / math.sqrt(2 * self.smooth_slices - 1)
        baseline.margin = max(
            math.hypot(self.sigmas * smoothed_sd, watched.min_share * mean), floor, MIN_MARGIN
        )
        baseline.mean, baseline.calibration = mean, []

    def _level(self, baseline: Baseline, deviation: float) -> str:
        # Capped, so that a spike or a gross fault is forgotten soon after it ends.
        cap = 4 * baseline.margin + 2 * baseline.noise
        baseline.deviation += (min(cap, max(-cap, deviation)) - baseline.deviation) / self.smooth_slices
        size = abs(baseline.deviation)
        # Plant is slow to come all the way back from an upset. A fault that lasts stays at twice this margin.
        baseline.recent_peak = max(size, baseline.recent_peak * (1 - 1 / RECOVERY_SLICES))
        margin = min(max(baseline.margin, baseline.recent_peak / 2), 2 * baseline.margin)
        if size <= margin:
            return "usual" if size <= 0.75 * margin else "borderline"
        side = "high" if baseline.deviation > 0 else "low"
        return "far_" + side if size > 1.5 * margin else side
