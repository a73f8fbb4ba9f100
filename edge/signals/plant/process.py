"""Deviation from what was learned as healthy, on any channels and in each operating mode."""

import math
from collections.abc import Mapping
from typing import Annotated, ClassVar

import msgspec

from edge.core.arrays import FloatArray
from edge.core.messages import Command
from edge.signals.base import Measured
from edge.signals.plant.baseline import Baseline, BaselineSettings, Watched
from edge.signals.run import Feature, Run, Window

LEVELS = ("far_low", "low", "usual", "borderline", "high", "far_high")
MAX_MODES = 64
_FIRST_READING_S = 180.0
_POLLING = {"stale_s": 20.0, "slowest_poll_s": 60.0}


class ProcessState(msgspec.Struct):
    modes: dict[int, dict[str, Baseline]] = {}
    mode: int = 0
    settled_s: float = -math.inf
    relearning: bool = False
    missed_since_s: dict[str, float] = {}


class Deviation(BaselineSettings[ProcessState], frozen=True, kw_only=True, tag="deviation"):
    reads_alarms: ClassVar[bool] = True

    watch: Annotated[dict[str, Watched], msgspec.Meta(min_length=1)]
    alarm: str
    """Nothing is learned while it holds."""
    settle_s: Annotated[float, msgspec.Meta(ge=0, le=86_400)] = 20.0
    """After a change of mode."""

    def __post_init__(self) -> None:
        for channel in self.watch.keys() & {"mode", *self._summary_features()}:
            raise ValueError(f'a watched channel cannot be named "{channel}". Choose another name.')

    def channels(self) -> tuple[str, ...]:
        return (*self.watch, "mode")

    def own_channels(self) -> tuple[str, ...]:
        return tuple(self.watch)

    def channel_settings(self) -> Mapping[str, Mapping[str, object]]:
        return dict.fromkeys(self.watch, _POLLING) | {"mode": _POLLING | {"on_change": True}}

    def features(self) -> Mapping[str, Feature]:
        levels = {channel: Feature(about=f"the level of {channel}", states=LEVELS) for channel in self.watch}
        return levels | self._summary_features()

    def _summary_features(self) -> dict[str, Feature]:
        names = tuple(watched.about or name.replace("_", " ") for name, watched in self.watch.items())
        return {
            "relearned": Feature(about="whether it was just relearned", states=("no", "yes")),
            "worst": Feature(about="the level of the channel that deviates most", states=LEVELS),
            "worst_channel": Feature(about="the channel that deviates most", states=names),
            "second": Feature(about="the level of the next, if it deviates too", states=("low", "high")),
            "second_channel": Feature(about="the next channel that deviates", states=names),
            "drift_size": Feature(about="the largest drift, against its limit"),
            "drift_channel": Feature(about="the channel that has drifted most", states=names),
            "drift_from": Feature(about="its learned mean"),
            "drift_to": Feature(about="its present baseline"),
        }

    def alarms(self) -> tuple[str, ...]:
        return (self.alarm,)

    def state_settings(self) -> object:
        """A new channel or margin must not make it learn a present fault as healthy."""
        return ()

    def new_state(self) -> ProcessState:
        return ProcessState()

    def obey(self, state: ProcessState, command: Command) -> bool:
        if command.command == "relearn":
            state.modes, state.relearning = {}, True
        return command.command == "relearn"

    def measure(self, state: ProcessState, run: Run) -> Mapping[str, FloatArray]:
        for baselines in state.modes.values():
            for channel in list(baselines):
                if channel in self.watch:
                    baselines[channel].set_margin(self.watch[channel], self)
                else:
                    del baselines[channel]
        return super().measure(state, run)

    def measure_slice(self, state: ProcessState, window: Window) -> Measured:
        found: Measured = {}
        faulty = self.alarm in window.active and not state.relearning
        # While the plant is out of service nothing is live and evidence is dropped, so this finding waits.
        if state.relearning and window.live:
            found["relearned"], state.relearning = "yes", False
        baselines = self._baselines_of_mode(state, window)
        if baselines is None:
            return found
        medians, sizes, drifts, progress, is_news = window.medians, [], [], [], False
        for number, (channel, watched) in enumerate(self.watch.items()):
            if (value := medians.get(channel)) is not None and channel not in baselines:
                baselines[channel] = Baseline()
            if (baseline := baselines.get(channel)) is None:
                continue
            if value is not None and baseline.mean is not None:
                baseline.follow(value - baseline.mean, window.end_s, self)
                found[channel], is_news = baseline.level(self), True
            elif value is not None and not faulty:
                baseline.learn(value, watched, self)
            is_live = channel in window.live
            if baseline.mean is None:
                progress += [len(baseline.calibration)] * is_live
                continue
            drifts.append((baseline.drift_size(watched, self), number, baseline))
            if is_live and baseline.is_frozen(self):
                reason = f"the readings of {watched.about or channel} have stopped changing"
                window.report("sensor_fault", reason, [channel])
            # A channel that falls silent while it deviates keeps the alarm up.
            if is_live or (faulty and abs(baseline.size) > 1):
                sizes.append((abs(baseline.size), number, baseline))
        self._report_unheard(state, window)
        if is_news:
            found |= self._summary(sorted(sizes, reverse=True), max(drifts))
        if drifts and not progress:
            window.status["baseline"] = "ready"
        else:
            window.status["baseline"] = "waiting_for_relearn" if faulty else "learning"
            window.status["learned_share"] = min(progress, default=0) / self.learn_slices
        return found

    def _summary(
        self, sizes: list[tuple[float, int, Baseline]], drift: tuple[float, int, Baseline]
    ) -> Measured:
        (_, number, worst), (drift_size, drift_number, drifted) = sizes[0], drift
        found: Measured = {
            "worst": worst.level(self),
            "worst_channel": number,
            "drift_size": drift_size,
            "drift_channel": drift_number,
            "drift_from": drifted.mean or 0.0,
            "drift_to": (drifted.mean or 0.0) + drifted.drift,
        }
        if len(sizes) > 1 and sizes[1][0] > 1:
            found["second"], found["second_channel"] = "high" if sizes[1][2].size > 0 else "low", sizes[1][1]
        return found

    def _report_unheard(self, state: ProcessState, window: Window) -> None:
        for channel, watched in self.watch.items():
            if watched.optional or channel in window.fitted or not window.in_service:
                continue
            if window.end_s - state.missed_since_s.setdefault(channel, window.end_s) > _FIRST_READING_S:
                window.report("sensor_fault", f'there has never been a reading of "{channel}"', [channel])

    def _baselines_of_mode(self, state: ProcessState, window: Window) -> dict[str, Baseline] | None:
        if (reading := window.medians.get("mode")) is not None and round(reading) != state.mode:
            if state.modes.get(state.mode):
                state.settled_s = window.end_s + self.settle_s
            state.mode = round(reading)
            for baseline in state.modes.get(state.mode, {}).values():
                baseline.deviation, baseline.size, baseline.excursion_s = 0.0, 0.0, None
        if "mode" not in window.fitted:
            state.mode = 0
        elif "mode" not in window.live:
            window.status["baseline"] = "mode_unknown"
            return None
        if window.end_s < state.settled_s:
            window.status["baseline"] = "changing_mode"
            return None
        if state.mode not in state.modes and len(state.modes) >= MAX_MODES:
            window.report("sensor_fault", f"the mode input has shown more than {MAX_MODES} modes", ["mode"])
            window.status["baseline"] = "mode_unknown"
            return None
        return state.modes.setdefault(state.mode, {})
