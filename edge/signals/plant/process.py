"""Deviation from what was learned as healthy, on any channels and in each operating mode."""

import bisect
import math
from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar

import msgspec
import numpy as np

from edge.core.arrays import FloatArray
from edge.core.messages import Command
from edge.signals.plant.baseline import Baseline, BaselineSettings, Watched
from edge.signals.run import Feature, Run

LEVELS = ("far_low", "low", "usual", "borderline", "high", "far_high")
MAX_MODES = 64
_LEVEL_OF = np.array([[2, 3, 1, 0, np.nan], [2, 3, 4, 5, np.nan]])
"""A place in `LEVELS`, by whether a deviation is upwards and by how many of the edges it is beyond."""
_FIRST_READING_S = 180.0
_POLLING = {"stale_s": 20.0, "slowest_poll_s": 60.0}


class ProcessState(msgspec.Struct):
    modes: dict[int, dict[str, Baseline]] = {}
    mode: int = 0
    settled_s: float = -math.inf
    relearning: bool = False
    missed_since_s: dict[str, float] = {}


class _Channels:
    """Watched channels by slices, with NaN where there is nothing to say."""

    def __init__(self, channels: int, slices: int) -> None:
        table = np.full((5, channels, slices), np.nan)
        self.readings, self.sizes, self.drifts, self.means, self.drift_limits = table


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
        channels, relearned = _Channels(len(self.watch), len(run)), np.full(len(run), np.nan)
        readings = {name: run.summary(name, "median").tolist() for name in self.channels()}
        for stretch, has_mode in self._stretches(state, run, readings["mode"]):
            faulty = self.alarm in run.active and not state.relearning
            # Out of service, nothing is live and evidence is dropped, so this finding waits.
            if state.relearning and run.availability[stretch.start].live:
                relearned[stretch.start], state.relearning = 1, False
            if has_mode:
                self._follow(state.modes.setdefault(state.mode, {}), run, stretch, readings, faulty, channels)
                self._report_unheard(state, run, stretch)
        return {"relearned": relearned} | self._summary(channels)

    def _stretches(self, state: ProcessState, run: Run, modes: list[float]) -> Iterator[tuple[range, bool]]:
        """Slices with one mode and the same live channels, and whether that mode has baselines."""
        start = 0
        while start < len(run):
            available, stop = run.availability[start], start + 1
            if not math.isnan(reading := modes[start]) and round(reading) != state.mode:
                self._change_mode(state, round(reading), run.edges_s[stop])
            if "mode" not in available.fitted:
                state.mode = 0
            is_settling = run.edges_s[stop] < state.settled_s
            last = bisect.bisect_left(run.edges_s, state.settled_s) - 1 if is_settling else len(run)
            while stop < last and run.availability[stop] == available and not state.relearning:
                if modes[stop] == modes[stop] and round(modes[stop]) != state.mode:
                    break
                stop += 1
            is_silent = "mode" in available.fitted and "mode" not in available.live
            is_one_too_many = state.mode not in state.modes and len(state.modes) >= MAX_MODES
            is_blind = is_silent or is_settling or is_one_too_many
            for index in range(start, stop) if is_blind else ():
                is_changing = is_settling and not is_silent
                run.status[index]["baseline"] = "changing_mode" if is_changing else "mode_unknown"
                if not is_silent and not is_settling:
                    reason = f"the mode input has shown more than {MAX_MODES} modes"
                    run.report(index, "sensor_fault", reason, ["mode"])
            yield range(start, stop), not is_blind
            start = stop

    def _change_mode(self, state: ProcessState, mode: int, t: float) -> None:
        if state.modes.get(state.mode):
            state.settled_s = t + self.settle_s
        state.mode = mode
        for baseline in state.modes.get(mode, {}).values():
            baseline.deviation, baseline.size, baseline.excursion_s = 0.0, 0.0, None

    def _follow(
        self,
        baselines: dict[str, Baseline],
        run: Run,
        stretch: range,
        readings: Mapping[str, list[float]],
        faulty: bool,
        channels: _Channels,
    ) -> None:
        live, stop = run.availability[stretch.start].live, stretch.stop
        progress: dict[int, int] = {}
        learned_from = stop
        for number, (channel, watched) in enumerate(self.watch.items()):
            values, start, baseline = readings[channel], stretch.start, baselines.get(channel)
            if baseline is None and channel not in live:
                continue
            while start < stop and (baseline is None or baseline.mean is None):
                if not math.isnan(values[start]):
                    baseline = baselines[channel] = baseline or Baseline()
                    if not faulty:
                        baseline.learn(values[start], watched, self)
                    if baseline.mean is not None:
                        values[start] = math.nan  # It has been used.
                        break
                if baseline and channel in live:
                    progress[start] = min(progress.get(start, self.learn_slices), len(baseline.calibration))
                start += 1
            if baseline is None or baseline.mean is None:
                continue
            learned_from, values, at = (
                min(learned_from, start),
                values[start:stop],
                (number, slice(start, stop)),
            )
            sizes, drifts, frozen = baseline.follow(values, run.edges_s[start + 1 : stop + 1], self)
            channels.readings[at], channels.drifts[at] = values, drifts
            channels.means[at], channels.drift_limits[at] = baseline.mean, baseline.drift_limit(watched, self)
            # A channel that falls silent while it deviates keeps the alarm up.
            if channel in live or (faulty and abs(baseline.size) > 1):
                channels.sizes[at] = sizes
            for index in frozen if channel in live else ():
                reason = f"the readings of {watched.about or channel} have stopped changing"
                run.report(start + index, "sensor_fault", reason, [channel])
        for index in stretch:
            if index >= learned_from and index not in progress:
                run.status[index]["baseline"] = "ready"
            else:
                run.status[index]["baseline"] = "waiting_for_relearn" if faulty else "learning"
                run.status[index]["learned_share"] = progress.get(index, 0) / self.learn_slices

    def _summary(self, channels: _Channels) -> dict[str, FloatArray]:
        """Each channel's level where it has a reading, and the rest wherever any has one."""
        sizes, is_old = channels.sizes, np.isnan(channels.readings)
        distances, slices = abs(sizes), np.arange(sizes.shape[1])
        beyond = np.array([self.usual_margins, 1, self.far_margins, math.inf]).searchsorted(distances)
        levels = _LEVEL_OF[(sizes > 0).astype(int), beyond]
        ranked = np.fmax(distances, -1).argsort(axis=0, kind="stable")
        drift_sizes = np.fmax(abs(channels.drifts) / channels.drift_limits, -1)
        drifted = drift_sizes.argsort(axis=0, kind="stable")[-1], slices
        found = {
            "worst": levels[ranked[-1], slices],
            "worst_channel": ranked[-1],
            "drift_size": drift_sizes[drifted],
            "drift_channel": drifted[0],
            "drift_from": channels.means[drifted],
            "drift_to": (channels.means + channels.drifts)[drifted],
        }
        if len(ranked) > 1 and (deviates := abs(second := sizes[ranked[-2], slices]) > 1).any():
            found["second"], found["second_channel"] = np.where(deviates, [second > 0, ranked[-2]], np.nan)
        summary = np.where(is_old.all(axis=0), np.nan, list(found.values()))
        levels[is_old] = np.nan
        return dict(zip(self.watch, levels, strict=True)) | dict(zip(found, summary, strict=True))

    def _report_unheard(self, state: ProcessState, run: Run, stretch: range) -> None:
        available = run.availability[stretch.start]
        for channel, watched in self.watch.items():
            if watched.optional or channel in available.fitted or not available.in_service:
                continue
            since_s = state.missed_since_s.setdefault(channel, run.edges_s[stretch.start + 1])
            for index in stretch:
                if run.edges_s[index + 1] - since_s > _FIRST_READING_S:
                    reason = f'there has never been a reading of "{channel}"'
                    run.report(index, "sensor_fault", reason, [channel])
