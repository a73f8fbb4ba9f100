"""An accelerometer on the trunk: posture and motion in every slice, and a description of each jolt.

A jolt is described several times, as more of what followed is seen. When the readings stop, the strongest
jolt of their last seconds is described once more.
"""

import math
from collections.abc import Mapping
from typing import Annotated, ClassVar

import msgspec
import numpy as np

from edge.core.arrays import BoolArray, FloatArray, IntArray
from edge.core.gravity import looks_like_m_s2
from edge.core.messages import Command
from edge.signals.base import Signal
from edge.signals.run import Feature, Run
from edge.signals.wearer import acceleration, jolt, jolt_features, posture
from edge.signals.wearer.acceleration import SIZE, Limits, Track, lengths
from edge.signals.wearer.cells import CELL_S, cell_count

AXES = ("ax", "ay", "az")
LOOKS = ("none", "first", "second", "later", "lying")
"""Every look is "lying" if the wearer has been down for long."""
FEATURES = {
    "heard": Feature(about="whether the readings of this slice are usable"),
    "posture": Feature(about="the posture", states=("upright", "down")),
    "motion": Feature(about="the movement", states=("still", "slight", "stepping", "vigorous")),
    "lean_degrees": Feature("°", "the lean from upright"),
    "since_blow_s": Feature("s", "the time since a hard blow, up to a day"),
    "look": Feature(about="which look at a jolt this is", states=LOOKS),
    "stirs": Feature(about="whether a new bout of jolts begins, with no alarm active", states=("no", "yes")),
    "in_gap": Feature(about="whether this is the first look at a jolt that a gap hid in part"),
    "force": Feature(about="the impact", states=("soft", "firm", "hard", "very hard")),
    "tilt": Feature(about="the turn", states=("a little", "half over", "right over")),
} | jolt_features.FEATURES

_WORDED = {"force": ("impact_g", (1.7, 2.4, 3.2)), "tilt": ("turn_degrees", (35, 65))}
_CHANNEL_SETTINGS = {"together": "accelerometer", "frozen_s": 50.0, "min_hz": 8.0, "clips": True}
_PEAK = list(jolt_features.FEATURES).index("peak_g")
_UNHEARD = (math.nan, math.nan, math.nan, math.nan, 0.0, 0.0)
_NO_JOLTS = np.empty((0, len(jolt_features.FEATURES)))
_STILL, _STEPPING = 0, 2
_RECENT = np.array([cell_count(seconds) for seconds in (0.5, 1.0, 2.0)])
_USUAL = np.arange(-cell_count(4.0), -cell_count(1.75))
"""The cells that a blow must stand out from."""
_Positive = Annotated[float, msgspec.Meta(gt=0, le=1e9)]
_LookSeconds = Annotated[float, msgspec.Meta(ge=jolt.APART_S, le=60)]


class WaistState(posture.PostureState, gc=False):
    history: FloatArray = msgspec.field(default_factory=lambda: np.empty((0, acceleration.COLUMNS)))
    last_cell_s: float = -math.inf
    largest_g: list[float] = msgspec.field(default_factory=lambda: [0.0] * len(AXES))
    heard_s: float = -math.inf
    """The end of the last slice that gave evidence."""
    last_look: list[float] = msgspec.field(default_factory=list)
    stirred_s: float = -math.inf
    hard_blow_s: float = -math.inf
    gravity_s: float = -math.inf
    doubted_s: float = -math.inf
    implausible_s: float = 0.0
    frozen_s: dict[str, float] = msgspec.field(default_factory=dict)
    """For each axis that has ever varied, the time walked since it last did."""


class Waist(Signal[WaistState], frozen=True, tag="waist"):
    reads_alarms: ClassVar[bool] = True

    fallen_state: str = "fallen"
    """While an alarm on this state is active, upright is harder to calibrate."""
    down_degrees: float = 42.0
    upright_degrees: float = 32.0
    still_g: float = 0.033
    stepping_g: float = 0.07
    vigorous_g: float = 0.6
    calibration_walk_s: float = 4.0
    fallen_calibration_walk_s: float = 20.0
    steady_walk_degrees: float = 20.0
    crawl_degrees: float = 55.0
    longest_crawl_s: float = 300.0
    """After a fall, movement this far from upright is crawling until it has lasted this long."""
    lying_s: float = 40.0
    jolt_change_g: _Positive = 0.4
    jolt_peak_g: float = 0.0
    """The least sudden change of acceleration, and the least peak, that make a jolt."""
    jolt_turn_degrees: float = 15.0
    hard_jolt_g: float = 1.2
    resting_g: float = 0.1
    """A jolt is looked at if the body turned, or if it was hard and the wearer is now at rest."""
    look_after_s: Annotated[tuple[_LookSeconds, ...], msgspec.Meta(min_length=1)] = (1.25, 2.25, 4.0, 7.0)
    bout_s: float = 10.0
    last_look_s: _LookSeconds = 10.0
    longest_gap_s: _LookSeconds = 1.5
    blow_g: float = 1.8
    blow_ratio: float = 1.3
    """The least peak, and the least multiple of the peaks before it, that is published."""
    hard_blow_g: float = 2.5
    gravity_g: tuple[float, float] = (0.7, 1.35)
    moving_g: tuple[float, float] = (0.5, 3.5)
    """The mean size that is plausible at rest, and in movement."""
    gravity_within_s: float = 5.0
    implausible_s: _Positive = 2.0
    stuck_axis_s: float = 10.0
    impossible_g: float = 50.0
    lowest_range_g: float = 1.9
    """Repeated readings of at least this size are taken for clipping."""

    def __post_init__(self) -> None:
        if list(self.look_after_s) != sorted(self.look_after_s):
            raise ValueError("look_after_s must be in ascending order.")

    def channels(self) -> tuple[str, ...]:
        return AXES

    def channel_settings(self) -> Mapping[str, Mapping[str, object]]:
        return dict.fromkeys(AXES, _CHANNEL_SETTINGS)

    def features(self) -> Mapping[str, Feature]:
        return FEATURES

    def state_settings(self) -> object:
        return None

    def new_state(self) -> WaistState:
        return WaistState()

    def obey(self, state: WaistState, command: Command) -> bool:
        if command.command == "relearn":
            state.has_walked, state.landed = False, None
        return command.command == "relearn"

    def measure(self, state: WaistState, run: Run) -> Mapping[str, FloatArray]:
        if AXES[0] not in run.readings and run.edges_s[0] - state.heard_s > self.last_look_s:
            return {}
        track, bounds = self.track(state, run)
        heard_s = state.heard_s
        found, clean_s, lying_s = self._postures(state, run, track, bounds)
        heard = ~np.isnan(found["motion"])
        none = 0 * found["motion"]
        found |= {"heard": none + 1, "look": none, "impact_g": none}
        slices, jolts, numbers, described = self._look(track, bounds, clean_s)
        if not len(slices) and heard.all():
            return found
        table, look = np.full((len(run), len(jolt_features.FEATURES)), np.nan), none.copy()
        table[slices], look[slices] = described, LOOKS.index("first") + numbers.clip(max=2)
        found["in_gap"] = none.copy()
        found["in_gap"][slices] = jolt.in_lone_gap(track, jolts) & (numbers == 0)
        self._look_back(state, run, track, bounds, heard, heard_s, table)
        found |= zip(jolt_features.FEATURES, table.T, strict=True)
        for name, (feature, edges) in _WORDED.items():
            found[name] = np.searchsorted(edges, found[feature]) + 0 * found[feature]
        return found | {
            "stirs": self._bouts(state, run, look),
            "look": np.where((look > 0) & (lying_s >= self.lying_s), LOOKS.index("lying"), look),
            "impact_g": np.where(look == 0, 0.0, found["impact_g"]),
        }

    def track(self, state: WaistState, run: Run) -> tuple[Track, IntArray]:
        """Slice `i` adds the rows `bounds[i]:bounds[i + 1]` to the history."""
        per_slice, cells = max(1, cell_count(run.slice_s)), state.history
        cell_s, limits = run.slice_s / per_slice, Limits(self.impossible_g, self.lowest_range_g)
        axes = [run.series(axis) for axis in AXES]
        numbers, read = acceleration.cells_read(axes, run.start_s, per_slice, state.largest_g, limits)
        ends = np.array([len(cells)])
        if len(numbers):
            last = min(round(max((state.last_cell_s - run.edges_s[0]) / cell_s, -1e9)), -1)
            steps = numbers - np.concatenate([[last], numbers[:-1]])
            cells, rows = acceleration.extended(cells, steps, read, self.longest_gap_s)
            ends = np.concatenate([ends, rows + 1])
            kept_s = jolt_features.LOOK_BACK_S + max(self.last_look_s, self.look_after_s[-1]) + run.slice_s
            state.history = cells[-cell_count(kept_s) :].copy()
            state.last_cell_s = run.edges_s[0] + numbers.item(-1) * cell_s
        return Track(cells), ends[numbers.searchsorted(np.arange(len(run) + 1) * per_slice)]

    def _postures(
        self, state: WaistState, run: Run, track: Track, bounds: IntArray
    ) -> tuple[dict[str, FloatArray], FloatArray, FloatArray]:
        """Also gives, for each slice, how long the readings have been plausible and the wearer lying."""
        slices = np.flatnonzero(bounds[1:] > bounds[:-1])
        ends = bounds[slices + 1]
        firsts, lasts = track.first_rows(ends)[:, None], ends[:, None]
        recent = track.means(np.maximum(lasts - _RECENT, firsts), lasts)
        motions = 1 + np.searchsorted((self.stepping_g, self.vigorous_g), recent.bounce_g[:, 1], "right")
        motions[recent.unrest_g[:, 1] < self.still_g] = _STILL
        new = track.cells[np.maximum(lasts - np.arange(1, _RECENT[0] + 1), bounds[slices, None])]
        peaks_g = new[..., SIZE].max(axis=1)
        usual_g = track.cells[np.maximum(lasts + _USUAL, firsts), SIZE].max(axis=1)
        # The strides of a run are as hard as many falls, so a blow must stand out from what went before.
        blows_g = peaks_g * (peaks_g >= np.maximum(self.blow_g, self.blow_ratio * usual_g))
        varies = (new[:, 1:, :SIZE] != new[:, :1, :SIZE]).any(axis=1)
        columns = (slices, motions, recent.gravity, recent.size_g, lengths(recent.gravity), blows_g, varies)

        fallen, rows = self.fallen_state in run.active.values(), [_UNHEARD] * len(run)
        for index, motion, gravity, sizes_g, lengths_g, blow_g, varied in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            end_s = run.edges_s[index + 1]
            if not self._reads_g(state, run, index, motion, sizes_g, lengths_g[1]):
                state.doubted_s = end_s
                continue
            state.heard_s = end_s
            posture.calibrate(self, state, tuple(gravity[1]), run.slice_s * (motion >= _STEPPING), fallen)
            self._check_axes(state, run, index, varied)
            if blow_g:
                run.status[index]["blow_g"] = round(blow_g, 1)
                if blow_g >= self.hard_blow_g:
                    state.hard_blow_s = end_s
                if not state.has_walked and not fallen:  # The first guess may have been taken in bed.
                    state.upright = _gravity_before(track, bounds[index + 1 : index + 2])
            lean = posture.follow(self, state, tuple(gravity[0]), run.slice_s, fallen)
            is_gravity = self.moving_g[0] < lengths_g[0] < self.gravity_g[1] + self.jolt_change_g
            plausible_s = end_s - state.doubted_s if is_gravity else 0.0
            since_blow_s = min(end_s - state.hard_blow_s, 86_400.0)
            rows[index] = (motion, state.down, lean, since_blow_s, plausible_s, state.lying_s)
        *found, clean_s, lying_s = np.array(rows, float).T
        return (
            dict(zip(("motion", "posture", "lean_degrees", "since_blow_s"), found, strict=True)),
            clean_s,
            lying_s,
        )

    def _reads_g(
        self, state: WaistState, run: Run, index: int, motion: int, sizes_g: list[float], gravity_g: float
    ) -> bool:
        """Whatever a person does, acceleration averages about 1 g, and at rest it is just that."""
        size_g, (low, high) = (
            (sizes_g[1], self.gravity_g) if motion == _STILL else (sizes_g[2], self.moving_g)
        )
        # In rolling over the mean vector can vanish for a moment. Without gravity it always does.
        if gravity_g > self.gravity_g[0]:
            state.gravity_s = run.edges_s[index]
        has_gravity = run.edges_s[index] - state.gravity_s <= self.gravity_within_s
        if has_gravity and low < size_g < high:
            if state.implausible_s:
                state.implausible_s = max(0.0, min(state.implausible_s, self.implausible_s) - run.slice_s)
            return True
        state.implausible_s += run.slice_s
        if state.implausible_s >= self.implausible_s:
            if size_g <= low or not has_gravity:
                cause = "does not show gravity: it is dead, scaled wrongly or has gravity filtered out"
            elif looks_like_m_s2(size_g):
                cause = "seems to read m/s², not g: scale ax, ay and az by 0.102"
            else:
                cause = (
                    "does not read g: an axis has failed, or ax, ay and az are raw counts that need scaling"
                )
            run.report(index, "sensor_fault", f"the accelerometer {cause}", AXES)
        return False

    def _check_axes(self, state: WaistState, run: Run, index: int, varied: list[bool]) -> None:
        for axis, varies in zip(AXES, varied, strict=True):
            if varies:
                state.frozen_s[axis] = 0.0
            elif axis in state.frozen_s:
                state.frozen_s[axis] += run.slice_s if state.walking_s else 0.0
                if state.frozen_s[axis] >= self.stuck_axis_s:
                    run.report(index, "sensor_fault", f"the accelerometer's {axis} is stuck", [axis])

    def _look(
        self, track: Track, bounds: IntArray, clean_s: FloatArray
    ) -> tuple[IntArray, IntArray, IntArray, FloatArray]:
        """The slices in which a jolt is looked at, its row, the number of each look, and its features."""
        slices, jolts, numbers, strengths_g = jolt.looks_due(
            track, bounds, self.jolt_change_g, self.look_after_s
        )
        if len(slices):
            ends = bounds[slices + 1]
            turn_degrees, unrest_g = jolt_features.outcome(track, jolts, ends)
            is_hard = (strengths_g >= self.hard_jolt_g) & (unrest_g < self.resting_g)
            # A sensor that dies or recovers makes a jolt of its own.
            is_clean = clean_s[slices] > (ends - jolts) * CELL_S + jolt.APART_S
            wanted = np.flatnonzero(is_clean & (is_hard | (turn_degrees >= self.jolt_turn_degrees)))
            if len(wanted):
                described = jolt_features.describe(track, jolts[wanted], ends[wanted])
                high = described[:, _PEAK] >= self.jolt_peak_g
                return slices[wanted[high]], jolts[wanted[high]], numbers[wanted[high]], described[high]
        return slices[:0], jolts[:0], numbers[:0], _NO_JOLTS

    def _bouts(self, state: WaistState, run: Run, look: FloatArray) -> FloatArray:
        begins = np.full(len(look), np.nan)
        if self.fallen_state not in run.active.values():
            for index in np.flatnonzero(look == LOOKS.index("first")).tolist():
                if run.edges_s[index] - state.stirred_s >= self.bout_s:
                    begins[index], state.stirred_s = 1.0, run.edges_s[index]
        return begins

    def _look_back(
        self,
        state: WaistState,
        run: Run,
        track: Track,
        bounds: IntArray,
        heard: BoolArray,
        heard_s: float,
        table: FloatArray,
    ) -> None:
        """For the first seconds of a silence, `table` gets the strongest jolt before it."""
        for index, is_heard in enumerate(heard.tolist()):
            if is_heard:
                heard_s = run.edges_s[index + 1]
            elif run.edges_s[index] - heard_s < self.last_look_s:
                if run.edges_s[index] == heard_s and bounds[index]:
                    ends = bounds[index : index + 1]
                    jolts = jolt.strongest(track, ends, self.last_look_s)
                    state.last_look = jolt_features.describe(track, jolts, ends)[0].tolist()
                if len(state.last_look) == table.shape[1]:
                    table[index] = state.last_look


def _gravity_before(track: Track, ends: IntArray) -> posture.Vector:
    """Before the movement that has just ended in a blow."""
    firsts = np.maximum(track.first_rows(ends), ends - cell_count(jolt_features.LOOK_BACK_S))
    stops = np.minimum(np.maximum(ends - cell_count(2.25), firsts + _RECENT[0] // 2), ends)
    x, y, z = track.gravity(firsts, stops)[0].tolist()
    return x, y, z
