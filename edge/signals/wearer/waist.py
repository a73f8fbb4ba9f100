"""An accelerometer at the waist, as posture and motion in every slice and a description of each jolt.

A jolt is described once, when enough has followed to see how it ended. Short gaps are closed up.
"""

import math
from collections.abc import Mapping
from typing import ClassVar

import msgspec
import numpy as np

from edge.core.gravity import looks_like_m_s2
from edge.core.messages import Command
from edge.signals.base import Measured, SliceSignal
from edge.signals.run import Feature, Window
from edge.signals.wearer import jolt
from edge.signals.wearer.cells import CELL_S, Resampler, cell_count, nearest_readings
from edge.signals.wearer.jolt import Vector, degrees_between

AXES = ("ax", "ay", "az")
FEATURES = {
    "posture": Feature(about="the posture", states=("upright", "down")),
    "motion": Feature(about="the movement", states=("still", "slight", "stepping", "vigorous")),
    "lean_degrees": Feature("°", "the lean from upright"),
    "blow_g": Feature("g", "a peak that stands out from those before"),
    "impact_g": Feature("g", "the impact"),
    "clipped": Feature(about="whether the sensor clipped in the jolt"),
    "drop_m_s": Feature("m/s", "the speed of the drop"),
    "turn_degrees": Feature("°", "the turn of the body"),
    "shift_g": Feature("g", "the change of posture before the jolt"),
    "unrest_g": Feature("g", "the movement after the jolt"),
}

_SECOND = cell_count(1.0)
_AHEAD = cell_count(jolt.LOOK_AHEAD_S)
_HISTORY = cell_count(jolt.LOOK_BACK_S + jolt.LOOK_AHEAD_S + 0.5)


class WaistState(msgspec.Struct):
    resamplers: list[Resampler] = msgspec.field(default_factory=lambda: [Resampler() for _ in AXES])
    cells: list[Vector] = []
    sizes_g: list[float] = []
    heard_s: float = -math.inf
    clipped_s: float = -math.inf
    upright: Vector | None = None
    """Gravity in walking. Until the first walk it is a guess."""
    has_walked: bool = False
    walking_s: float = 0.0
    walking_gravity: Vector = (0.0, 0.0, 0.0)
    down: bool = False
    implausible_s: float = 0.0
    frozen_s: dict[str, float] = {}
    """For each axis that has ever varied, the time walked since it last did."""


class Waist(SliceSignal[WaistState], frozen=True, tag="waist"):
    reads_alarms: ClassVar[bool] = True

    down_degrees: float = 42.0
    upright_degrees: float = 32.0
    jolt_g: float = 1.35
    """The least peak that is described."""
    blow_g: float = 1.8
    blow_ratio: float = 1.3
    """The least peak, and the least multiple of the peaks before it, that is reported at once."""
    still_g: float = 0.03
    stepping_g: float = 0.07
    vigorous_g: float = 0.6
    calibration_walk_s: float = 4.0
    fallen_calibration_walk_s: float = 20.0
    """How long a walk must last to calibrate upright, without and with an active alarm."""
    crawl_degrees: float = 55.0
    longest_crawl_s: float = 300.0
    """Under an active alarm, movement this far from upright is crawling until it has lasted this long."""
    steady_walk_degrees: float = 20.0
    forget_after_s: float = 10.0
    stuck_axis_s: float = 10.0
    impossible_g: float = 50.0
    lowest_range_g: float = 1.9
    """Repeated readings of at least this size are taken for clipping."""

    def channels(self) -> tuple[str, ...]:
        return AXES

    def features(self) -> Mapping[str, Feature]:
        return FEATURES

    def new_state(self) -> WaistState:
        return WaistState()

    def obey(self, state: WaistState, command: Command) -> bool:
        if command.command == "relearn":
            state.has_walked = False
        return command.command == "relearn"

    def measure_slice(self, state: WaistState, window: Window) -> Measured:
        cells = _new_cells(self, state, window)
        if not cells:
            return {}
        if window.start_s - state.heard_s > self.forget_after_s:
            state.cells, state.sizes_g = [], []
        state.heard_s = window.end_s
        state.cells = (state.cells + cells)[-_HISTORY:]
        state.sizes_g = (state.sizes_g + [math.hypot(*cell) for cell in cells])[-_HISTORY:]
        gravity = jolt.mean(state.cells[-_SECOND:])
        motion = _motion(self, state, gravity)
        if not _reads_g(state, motion, window):
            return {}
        fallen = bool(window.active)
        _calibrate_upright(self, state, gravity, motion, fallen, window)
        _check_axes(self, state, cells, window)
        found = _jolt_features(self, state, len(cells)) | {"motion": motion}
        if blow_g := _blow_g(self, state.sizes_g, len(cells)):
            found["blow_g"], window.status["blow_g"] = blow_g, round(blow_g, 1)
            if not state.has_walked and not fallen:  # The first guess may have been taken in bed.
                state.upright = jolt.gravity_before(state.cells, len(state.cells) - len(cells))
        lean = (
            degrees_between(state.upright, jolt.mean(state.cells[-_SECOND // 2 :])) if state.upright else 90
        )
        state.down = lean > (self.upright_degrees if state.down else self.down_degrees)
        return found | {"lean_degrees": lean, "posture": "down" if state.down else "upright"}


def _jolt_features(waist: Waist, state: WaistState, new: int) -> Measured:
    peak = _completed_peak(waist, state.sizes_g, new)
    if peak is None or not (seen := jolt.measure(state.cells, peak)):
        return {"impact_g": 0.0}
    return seen._asdict() | {"clipped": state.heard_s - state.clipped_s <= jolt.LOOK_AHEAD_S + 1}


def _new_cells(waist: Waist, state: WaistState, window: Window) -> list[Vector]:
    axes = []
    for axis, resampler in zip(AXES, state.resamplers, strict=True):
        if axis not in window.readings:
            return []
        t, values = window.readings[axis]
        sizes_g = np.abs(values)
        largest_g = sizes_g[sizes_g.argmax()]
        if largest_g > waist.impossible_g:
            # A few wild readings are glitches. Many are a wrong unit, which has to be seen to be reported.
            possible = sizes_g <= waist.impossible_g
            if np.count_nonzero(possible) > len(t) / 2:
                t, values = t[possible], values[possible]
        elif largest_g > waist.lowest_range_g and np.count_nonzero(sizes_g == largest_g) > 2:
            state.clipped_s = window.end_s
        cells = resampler.cells(t, values, window.start_s, window.end_s)
        is_sparse = t[-1] - t[0] > (len(t) - 1) * 0.75 * CELL_S
        axes.append(nearest_readings(t, values, window.start_s, len(cells)) if is_sparse else cells)
    return list(zip(*axes, strict=False))


def _motion(waist: Waist, state: WaistState, gravity: Vector) -> str:
    if jolt.spread(state.cells[-_SECOND:], gravity) < waist.still_g:
        return "still"
    sizes_g = state.sizes_g[-_SECOND:]
    bounce_g = math.dist(sizes_g, [sum(sizes_g) / len(sizes_g)] * len(sizes_g)) / math.sqrt(len(sizes_g))
    return (
        "slight" if bounce_g < waist.stepping_g else "stepping" if bounce_g < waist.vigorous_g else "vigorous"
    )


def _reads_g(state: WaistState, motion: str, window: Window) -> bool:
    """Whatever a person does, acceleration averages about 1 g, and at rest it is just that."""
    sizes_g = state.sizes_g[-_SECOND:] if motion == "still" else state.sizes_g[-2 * _SECOND :]
    size = sum(sizes_g) / len(sizes_g)
    if 0.7 < size < 1.35 if motion == "still" else 0.5 < size < 3.5:
        state.implausible_s = max(0.0, min(state.implausible_s, 2.0) - (window.end_s - window.start_s))
        return True
    state.cells, state.sizes_g = [], []
    state.implausible_s += window.end_s - window.start_s
    if state.implausible_s >= 2:
        if size < 0.7:
            cause = "does not show gravity: it is dead, scaled wrongly or has gravity filtered out"
        elif looks_like_m_s2(size):
            cause = "seems to read m/s², not g: scale ax, ay and az by 0.102"
        else:
            cause = "does not read g: an axis has failed, or ax, ay and az are raw counts that need scaling"
        window.report("sensor_fault", f"the accelerometer {cause}")
    return False


def _calibrate_upright(
    waist: Waist, state: WaistState, gravity: Vector, motion: str, fallen: bool, window: Window
) -> None:
    if (
        motion in ("stepping", "vigorous")
        and degrees_between(gravity, state.walking_gravity) < waist.steady_walk_degrees
    ):
        state.walking_s += window.end_s - window.start_s
        state.walking_gravity = jolt.mean([gravity, *[state.walking_gravity] * 3])
    else:
        state.walking_s, state.walking_gravity = 0.0, gravity
    if state.walking_s >= (_fallen_calibration_s(waist, state) if fallen else waist.calibration_walk_s):
        state.upright, state.has_walked = state.walking_gravity, True
    elif state.upright is None and not fallen:  # A monitor may start afresh under an active alarm.
        state.upright = gravity


def _fallen_calibration_s(waist: Waist, state: WaistState) -> float:
    """A fall can turn the sensor, but crawling or a seizure must not pass for walking."""
    known = state.upright if state.has_walked else None
    is_flat = known is not None and degrees_between(known, state.walking_gravity) > waist.crawl_degrees
    return waist.longest_crawl_s if is_flat else waist.fallen_calibration_walk_s


def _check_axes(waist: Waist, state: WaistState, cells: list[Vector], window: Window) -> None:
    for axis, values in zip(AXES, zip(*cells, strict=True), strict=True):
        if max(values) - min(values) > 1e-6:
            state.frozen_s[axis] = 0.0
        elif axis in state.frozen_s:
            state.frozen_s[axis] += window.end_s - window.start_s if state.walking_s else 0.0
            if state.frozen_s[axis] >= waist.stuck_axis_s:
                window.report("sensor_fault", f"the accelerometer's {axis} is stuck")


def _blow_g(waist: Waist, sizes_g: list[float], new: int) -> float | None:
    """The strides of a run are as hard as many falls, so a blow must stand out from what went before."""
    peak_g = max(sizes_g[-new:])
    usual_g = max(sizes_g[-4 * _SECOND : -_AHEAD], default=0.0)
    return peak_g if peak_g >= max(waist.blow_g, waist.blow_ratio * usual_g) else None


def _completed_peak(waist: Waist, sizes_g: list[float], new: int) -> int | None:
    """The cell that has just become old enough to be judged, if it is the highest within a second."""
    stop = len(sizes_g) - _AHEAD + 1
    if stop <= 0:
        return None
    start = max(0, stop - new)
    peak_g = max(sizes_g[start:stop])
    peak = sizes_g.index(peak_g, start)
    if peak_g < waist.jolt_g or peak_g < max(sizes_g[max(0, peak - _SECOND) : peak + _SECOND + 1]):
        return None
    return peak
