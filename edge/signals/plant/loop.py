"""A control loop without position feedback: its mode in every slice, and the stiction tests now and then."""

import math
from collections.abc import Mapping
from typing import Annotated

import msgspec
import numpy as np

from edge.core.arrays import FloatArray
from edge.core.messages import Command
from edge.signals.base import Signal
from edge.signals.plant.loop_analysis import FEATURES, analyse
from edge.signals.plant.loop_history import History
from edge.signals.plant.loop_mode import MODES, ModeSettings, ModeState
from edge.signals.run import Feature, Run

Seconds = Annotated[float, msgspec.Meta(gt=0, le=86_400)]

_HELD = ("output_swing", "pv_swing")
_TESTS_PER_WINDOW = 8
_MIN_SAMPLES_PER_CYCLE = 5


class LoopState(msgspec.Struct):
    history: History = msgspec.field(default_factory=History)
    mode: ModeState = msgspec.field(default_factory=ModeState)
    due_s: float = -math.inf
    latest: dict[str, float] = {}
    """What the tests last found."""
    replaced: bool = False


class ControlLoop(Signal[LoopState], frozen=True, tag="loop"):
    mode: ModeSettings = ModeSettings()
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

    def state_settings(self) -> object:
        return ()

    def new_state(self) -> LoopState:
        return LoopState()

    def obey(self, state: LoopState, command: Command) -> bool:
        if command.part is None:
            state.history.since_s, state.latest = math.inf, {}
            state.replaced |= command.command == "replaced"
        return command.part is None

    def measure(self, state: LoopState, run: Run) -> Mapping[str, FloatArray]:
        names = [*FEATURES, "mode", "replaced"]
        columns = dict(zip(names, np.full((len(names), len(run)), np.nan), strict=True))
        for index, reading in enumerate(state.history.extend(run)):
            if not run.availability[index].live >= {"command", "pv"}:
                continue
            if reading:
                t = reading.t
                if t - state.mode.heard_s > self.max_gap_s:
                    state.mode = ModeState()
                    state.history.since_s = math.inf
                mode = state.mode.update(reading, self.mode)
                if mode != "auto" or state.history.since_s > t:
                    state.history.since_s, state.latest, state.due_s = t, {}, t
                elif t >= state.due_s:
                    for name, value in self._test(state, t).items():
                        columns[name][index] = value
            columns["mode"][index] = MODES.index(state.mode.mode)
            for name in _HELD:
                columns[name][index] = state.latest.get(name, 0.0)
            if state.replaced:
                columns["replaced"][index], state.replaced = 1, False
            self._describe(state, run, index)
        state.history.trim()
        return columns

    def _test(self, state: LoopState, t: float) -> dict[str, float]:
        if not (traces := state.history.traces(t)):
            return {}
        state.latest = analyse(traces, self.min_regularity, self.window_s)
        shortest_s, longest_s = self.every_s
        state.due_s = t + min(max(state.latest["window_s"] / _TESTS_PER_WINDOW, shortest_s), longest_s)
        return state.latest

    def _describe(self, state: LoopState, run: Run, index: int) -> None:
        latest, status = state.latest, run.status[index]
        if travel := state.mode.unanswered_travel(self.mode):
            reason = f"the process value has not changed at all while the output moved {travel:.0f} %"
            run.report(index, "sensor_fault", reason, ["pv"])
        if state.mode.mode != "auto" or not latest:
            status["diagnosis"] = "collecting" if state.mode.mode == "auto" else state.mode.mode
            return
        is_fast = latest["samples"] < _MIN_SAMPLES_PER_CYCLE
        is_undersampled = is_fast and latest["output_swing"] > self.undersampled_swing
        status["diagnosis"] = "undersampled" if is_undersampled else "running"
        if latest["cycling"]:
            status["period_s"] = round(latest["period_s"], 1)
