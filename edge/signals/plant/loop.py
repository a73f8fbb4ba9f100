"""A control loop without position feedback: its mode and wear, and now and then the stiction tests."""

import math
from collections.abc import Mapping
from typing import Annotated, ClassVar

import msgspec
import numpy as np

from edge.core.arrays import FloatArray
from edge.core.messages import Command
from edge.signals.base import Signal
from edge.signals.plant.limits import Limits, WearLimits
from edge.signals.plant.loop_analysis import FEATURES, analyse
from edge.signals.plant.loop_history import History, Reading
from edge.signals.plant.loop_mode import MODES, ModeSettings, ModeState
from edge.signals.plant.wear import Wear
from edge.signals.run import Feature, Run

Seconds = Annotated[float, msgspec.Meta(gt=0, le=86_400)]

_HELD = ("output_swing", "pv_swing")
_TESTS_PER_WINDOW = 8
_MIN_SAMPLES_PER_CYCLE = 5
_FROZEN = {
    "pv": "the readings of the process value have stopped changing",
    "command": "the controller's output has stopped changing, though the loop is in automatic",
}
_UNWATCHED = {
    "saturated": "the output is at its limit: the valve has seized, or cannot give what the loop needs",
    "undersampled": "the loop moves faster than it is logged, so its valve cannot be judged",
    "manual": "the controller's output does not change: the loop is in manual, or its readings are frozen",
    "collecting": "the loop never runs in automatic and without a gap for long enough to judge its valve",
}
_RECOVERY = 4
"""A time in which the valve is judged makes up for this many times as long without."""


class LoopState(msgspec.Struct):
    history: History = msgspec.field(default_factory=History)
    mode: ModeState = msgspec.field(default_factory=ModeState)
    due_s: float = -math.inf
    latest: dict[str, float] = {}
    """What the tests last found."""
    replaced: bool = False
    wear: Wear = msgspec.field(default_factory=Wear)
    band: float | None = None
    """The latest that the tests gave. It means something only while the valve sticks."""
    unwatched_s: float = 0.0
    unwatched_by: str = "collecting"


class ControlLoop(Signal[LoopState], frozen=True, tag="loop"):
    reads_alarms: ClassVar[bool] = True

    alarm: str
    """While it holds, the valve needs maintenance."""
    unwatched_alarm: str = "loop_unwatched"
    unwatched_s: Annotated[float, msgspec.Meta(gt=0)] = 7200.0
    """That alarm is reported once the valve could not be judged for this long."""
    mode: ModeSettings = ModeSettings()
    wear: WearLimits = WearLimits()
    window_s: Seconds = 7200.0
    """The most that the tests look back on while the loop does not cycle."""
    every_s: tuple[Seconds, Seconds] = (120.0, 600.0)
    """The shortest and longest time between tests."""
    min_regularity: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.35
    max_gap_s: Seconds = 300.0
    """After a longer silence the history starts afresh."""
    undersampled_swing: Annotated[float, msgspec.Meta(ge=0)] = 4.0
    """A swing of the output that is too large for noise, and so must be seen in several readings."""

    def channels(self) -> tuple[str, ...]:
        return "command", "pv", "sp", "auto"

    def features(self) -> Mapping[str, Feature]:
        return FEATURES | {
            "mode": Feature(about="the controller's mode", states=MODES),
            "replaced": Feature(about="whether the valve was just replaced", states=("no", "yes")),
        }

    def alarms(self) -> tuple[str, ...]:
        return (self.alarm,)

    def health_alarms(self) -> tuple[str, ...]:
        return (self.unwatched_alarm,)

    def state_settings(self) -> object:
        return ()

    def new_state(self) -> LoopState:
        return LoopState()

    def obey(self, state: LoopState, command: Command) -> bool:
        if command.part is None:
            state.history.since_s, state.latest = math.inf, {}
            if command.command == "replaced":
                state.replaced, state.wear, state.band = True, Wear(), None
        return command.part is None

    def measure(self, state: LoopState, run: Run) -> Mapping[str, FloatArray]:
        names, limits = [*FEATURES, "mode", "replaced"], Limits(wear=self.wear)
        columns = dict(zip(names, np.full((len(names), len(run)), np.nan), strict=True))
        outputs, bounds = (array.tolist() for array in run.series("command")[1:])
        for index, reading in enumerate(state.history.extend(run)):
            diagnosis = None
            if run.availability[index].live >= {"command", "pv"}:
                for name, value in self._measure_slice(state, reading).items():
                    columns[name][index] = value
                diagnosis = run.status[index]["diagnosis"] = self._diagnose(state, run, index)
                self._report_unwatched(state, run, index, diagnosis)
            if run.wants_status:
                for output in outputs[bounds[index] : bounds[index + 1]]:
                    state.wear.count_travel(output, limits)
                self._publish(state, run, index, diagnosis, limits)
        state.history.trim()
        return columns

    def _measure_slice(self, state: LoopState, reading: Reading | None) -> dict[str, float]:
        found: dict[str, float] = {}
        if reading:
            t = reading.t
            if t - state.mode.heard_s > self.max_gap_s:
                state.mode = ModeState()
                state.history.since_s = math.inf
            mode = state.mode.update(reading, self.mode)
            if mode != "auto" or state.history.since_s > t or state.mode.frozen_channel(self.mode):
                state.history.since_s, state.latest, state.due_s = t, {}, t
            elif t >= state.due_s:
                found |= self._test(state, t)
        found["mode"] = MODES.index(state.mode.mode)
        for name in _HELD:
            found[name] = state.latest.get(name, 0.0)
        if state.replaced:
            found["replaced"], state.replaced = 1, False
        return found

    def _test(self, state: LoopState, t: float) -> dict[str, float]:
        if not (traces := state.history.traces(t)):
            return {}
        state.latest = analyse(traces, self.min_regularity, self.window_s)
        state.band = state.latest.get("band", state.band)
        shortest_s, longest_s = self.every_s
        state.due_s = t + min(max(state.latest["window_s"] / _TESTS_PER_WINDOW, shortest_s), longest_s)
        return state.latest

    def _diagnose(self, state: LoopState, run: Run, index: int) -> str:
        latest = state.latest
        if channel := state.mode.frozen_channel(self.mode):
            run.report(index, "sensor_fault", _FROZEN[channel], [channel])
            return "frozen"
        if travel := state.mode.unanswered_travel(self.mode):
            reason = f"the process value has not changed at all while the output moved {travel:.0f} %"
            run.report(index, "sensor_fault", f"{reason}: its sensor hangs, or the valve is stuck", ["pv"])
            return "no_response"
        if state.mode.mode != "auto" or not latest:
            return "collecting" if state.mode.mode == "auto" else state.mode.mode
        is_fast = latest["samples"] < _MIN_SAMPLES_PER_CYCLE
        return "undersampled" if is_fast and latest["output_swing"] > self.undersampled_swing else "running"

    def _report_unwatched(self, state: LoopState, run: Run, index: int, diagnosis: str) -> None:
        """Frozen readings are a sensor fault already, and manual mode by `auto` is someone's choice."""
        if diagnosis == "running" or state.mode.last.auto < 0.5:
            state.unwatched_s = max(0.0, state.unwatched_s - _RECOVERY * run.slice_s)
            state.unwatched_by = "collecting"
        elif diagnosis in _UNWATCHED:
            state.unwatched_s = min(state.unwatched_s + run.slice_s, self.unwatched_s)
            if diagnosis != "collecting":
                state.unwatched_by = diagnosis
            if state.unwatched_s == self.unwatched_s:
                run.report(index, self.unwatched_alarm, _UNWATCHED[state.unwatched_by])

    def _publish(self, state: LoopState, run: Run, index: int, diagnosis: str | None, limits: Limits) -> None:
        status, wear, sticks = run.status[index], state.wear, self.alarm in run.active
        if diagnosis and state.latest.get("cycling"):
            status["period_s"] = round(state.latest["period_s"], 1)
        status.update(travel_percent=wear.travel_percent, reversals=wear.reversals, cycles=wear.cycles)
        if sticks and state.band is not None:
            status["dead_band_percent"] = state.band
        # By NAMUR NE 107, the gravest first.
        if not run.availability[index].in_service:
            status["ne107"] = "function_check"
        elif diagnosis == "no_response":
            status["ne107"] = "failure"
        elif diagnosis == "saturated":
            status["ne107"] = "out_of_specification"
        elif sticks or wear.category(limits) != "good":
            status["ne107"] = "maintenance_required"
        else:
            status["ne107"] = "good" if diagnosis == "running" else "unknown"
