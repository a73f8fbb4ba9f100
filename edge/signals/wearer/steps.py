"""A running count of the wearer's steps: from the feet or, while they give none, from the waist."""

import math
from collections.abc import Mapping

import msgspec
import numpy as np

from edge.core.arrays import FloatArray
from edge.signals.base import Signal
from edge.signals.run import Feature, Run
from edge.signals.wearer.cells import CELL_S
from edge.signals.wearer.foot_cells import slice_cells
from edge.signals.wearer.waist import AXES


class StepsState(msgspec.Struct, gc=False):
    count: int = 0
    level_g: float = 1.0
    smooth_g: float = 1.0
    """The size of the acceleration, smoothed over seconds and over a fraction of a step."""
    high: bool = False
    bounced_s: float = -math.inf
    bounces: int = 0
    """In the present bout."""


class Steps(Signal[StepsState], frozen=True, tag="steps"):
    waist: str | None = None
    feet: str | None = None
    """The names of those signals."""
    bounce_g: float = 0.03
    smoothing_s: float = 0.12
    level_s: float = 2.0
    steps_s: tuple[float, float] = (0.28, 1.6)
    """The shortest and the longest step."""
    least_bout: int = 4
    """Fewer bounces in a row are sitting down or a turn."""

    def channels(self) -> tuple[str, ...]:
        return AXES if self.waist else ()

    def inputs(self) -> tuple[str, ...]:
        return tuple(f"{name}.{key}" for name, key in ((self.waist, "motion"), (self.feet, "steps")) if name)

    def features(self) -> Mapping[str, Feature]:
        return {}

    def state_settings(self) -> object:
        return None

    def new_state(self) -> StepsState:
        return StepsState()

    def measure(self, state: StepsState, run: Run) -> Mapping[str, FloatArray]:
        if not run.wants_status:
            return {}
        by_feet = run.value(f"{self.feet}.steps").tolist()
        motions, postures = run.cases(f"{self.waist}.motion"), run.cases(f"{self.waist}.posture")
        sizes_g: list[list[float]] = []
        for index, (steps, status) in enumerate(zip(by_feet, run.status, strict=True)):
            if not math.isnan(steps):
                state.count += int(steps)
            elif postures[index] == "upright" and motions[index] != "still":
                sizes_g = sizes_g or _sizes_g(run)
                self._count_bounces(state, sizes_g[index], run.edges_s[index])
            status["steps"] = state.count
        return {}

    def _count_bounces(self, state: StepsState, sizes_g: list[float], start_s: float) -> None:
        if math.isnan(sizes_g[0]):
            return
        quick, slow = (CELL_S / max(seconds, CELL_S) for seconds in (self.smoothing_s, self.level_s))
        smooth_g, level_g = state.smooth_g, state.level_g
        for index, size_g in enumerate(sizes_g):
            smooth_g += quick * (size_g - smooth_g)
            level_g += slow * (size_g - level_g)
            if smooth_g < level_g - self.bounce_g:
                state.high = False
            elif smooth_g > level_g + self.bounce_g and not state.high:
                state.high = True
                self._bounce(state, start_s + index * CELL_S)
        state.smooth_g, state.level_g = smooth_g, level_g

    def _bounce(self, state: StepsState, t: float) -> None:
        if (since_s := t - state.bounced_s) >= self.steps_s[0]:
            state.bounced_s, state.bounces = t, state.bounces + 1 if since_s <= self.steps_s[1] else 1
            state.count += (
                self.least_bout if state.bounces == self.least_bout else state.bounces > self.least_bout
            )


def _sizes_g(run: Run) -> list[list[float]]:
    x, y, z = slice_cells(run, AXES)
    sizes_g: list[list[float]] = np.sqrt(x * x + y * y + z * z).tolist()
    return sizes_g
