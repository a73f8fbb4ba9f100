"""Two foot sensors, in any unit, as the load on the feet, support, actions, intervals and unloadings."""

import bisect
import math
from collections.abc import Mapping

import msgspec
import numpy as np

from edge.core.arrays import FloatArray, median
from edge.core.messages import Command
from edge.signals.base import Signal
from edge.signals.run import Feature, Run, Window
from edge.signals.wearer import unloading
from edge.signals.wearer.cells import cell_count
from edge.signals.wearer.feet_state import FeetState
from edge.signals.wearer.foot import SIDES, Contact, Contacts, Foot
from edge.signals.wearer.foot_calibration import Calibration
from edge.signals.wearer.foot_cells import slice_cells
from edge.signals.wearer.foot_faults import FootFaults
from edge.signals.wearer.unloading import Unloading

LOADS = ("none", "faint", "light", "partial", "full", "lost")
_SUPPORTS = ("both", "left", "right", "none")
_ACTIONS = ("none", "left_up", "left_down", "right_up", "right_down", "both_up", "both_down")
_INTERVALS = ("hurried", "short", "normal", "long", "timed_out")
_FEATURES = {
    "calibrating": Feature(about="whether a foot has yet to be calibrated"),
    "sufficient": Feature(about="whether the feet can tell a fall from sitting down, as one switch cannot"),
    "total": Feature(about="the load on both feet"),
    "change": Feature(about="the change in that load since the slice before"),
    "load": Feature(about="the feet's load", states=LOADS),
    "support": Feature(about="the feet's support", states=_SUPPORTS),
    "action": Feature(about="the feet's action", states=_ACTIONS),
    "interval": Feature(about="the feet's interval", states=_INTERVALS),
    "steps": Feature(about="the steps taken"),
    "unloaded": Feature(about="whether an unloading is described", states=("no", "yes")),
} | unloading.FEATURES

_STRIDES_KEPT = 31
_PACE_STRIDES = 5


class _SliceFeatures(msgspec.Struct, gc=False):
    calibrating: float = math.nan
    sufficient: float = math.nan
    total: float = math.nan
    change: float = math.nan
    load: float = math.nan
    support: float = math.nan
    action: float = math.nan
    interval: float = math.nan
    steps: float = math.nan
    unloaded: float = math.nan


class Feet(Signal[FeetState], frozen=True, tag="feet"):
    load_edges: tuple[float, float, float, float] = (0.09, 0.18, 0.55, 0.75)
    """Between the states of `Load`. Both feet are added up, and 1 is the peak of a step."""
    running_stride_s: float = 0.8
    long_s: float = 1.5
    timeout_s: float = 5.0
    waist: str | None = None
    """The waist signal, whose steps show up a stuck foot."""
    sudden_s: float = 0.3
    lost_below: float | None = None
    """A full load that falls below this within `sudden_s` is `lost`. By default the second of the edges."""
    one_legged_s: float = 2.5
    """How long a foot that cannot be seen may carry the wearer alone."""
    hurried_share: float = 0.7
    """A stride under this share of the recent ones is hurried."""
    graded_loads: tuple[float, float] = (0.1, 0.9)
    graded_s: float = 0.25
    """A sensor that spends this much of a slice between those loads measures force, and is no switch."""
    contacts: Contacts = Contacts()
    calibration: Calibration = Calibration()
    faults: FootFaults = FootFaults()
    unloading: Unloading = Unloading()

    def __post_init__(self) -> None:
        if list(self.load_edges) != sorted(self.load_edges):
            raise ValueError("load_edges must be in ascending order.")

    def channels(self) -> tuple[str, ...]:
        return SIDES

    def channel_settings(self) -> Mapping[str, Mapping[str, object]]:
        needs = {"together": "foot sensors", "frozen_s": 540, "flat_when_idle": True, "min_hz": 8}
        return dict.fromkeys(SIDES, needs)

    def inputs(self) -> tuple[str, ...]:
        return (f"{self.waist}.motion",) if self.waist else ()

    def features(self) -> Mapping[str, Feature]:
        return _FEATURES

    def state_settings(self) -> object:
        return None  # Calibration is in the sensor's own unit, so no setting spoils it.

    def new_state(self) -> FeetState:
        return FeetState()

    def obey(self, state: FeetState, command: Command) -> bool:
        if command.command == "relearn":
            state.feet, state.strides_s, state.graded = (Foot(), Foot()), [], False
        return command.command == "relearn"

    def measure(self, state: FeetState, run: Run) -> Mapping[str, FloatArray]:
        if run.availability[-1].fitted.isdisjoint(SIDES):
            return {}
        left, right = (cells.tolist() for cells in slice_cells(run, SIDES))
        described: dict[str, FloatArray] = {}
        rows = [
            self._measure_slice(state, Window(run, index), cells, described)
            for index, cells in enumerate(zip(left, right, strict=True))
        ]
        columns = np.array(list(map(msgspec.structs.astuple, rows)), float).T
        return dict(zip(_SliceFeatures.__struct_fields__, columns, strict=True)) | described

    def _measure_slice(
        self,
        state: FeetState,
        window: Window,
        cells: tuple[list[float], ...],
        described: dict[str, FloatArray],
    ) -> _SliceFeatures:
        calibrating, loads, contacts, feet = math.nan, {}, [], state.feet
        for number, side in enumerate(SIDES):
            foot, own = feet[number], cells[number]
            if math.isnan(own[0]):
                continue
            foot.calibrate(own, window.end_s, feet[1 - number], self.calibration)
            loads[side] = seen = self.faults.checked_loads(state, side, foot, own, window, self.calibration)
            contacts += foot.contacts(side, seen, window.start_s, self.contacts)
            calibrating = 1.0 if foot.span is None else calibrating
        contacts.sort()
        for side in self.faults.stuck(state, loads, contacts, window, self.waist, self.calibration):
            loads[side] = []
        left, right = loads.get("left", []), loads.get("right", [])
        if not left and not right:
            state.totals, state.total = [], math.nan
            return _SliceFeatures(calibrating)
        alone = not (left and right)
        # A lone foot stands in for the other.
        pairs = zip(left or right, right or left)  # noqa: B905
        totals = [(a if a > 0.0 else 0.0) + (b if b > 0.0 else 0.0) for a, b in pairs]
        total = sorted(totals)[(len(totals) - 1) // 2]
        change, state.total = total - state.total, total
        state.graded = state.graded or self._is_graded(left) or self._is_graded(right)
        found = self.unloading.follow(state.unloading, left, right, total, window.end_s)
        for name, value in found.items() if found else ():
            described.setdefault(name, np.full(len(window.run), np.nan))[window.index] = value
        features = _SliceFeatures(
            calibrating,
            state.graded or not alone,
            total,
            change,
            LOADS.index(self._load(state, totals, total, feet[not left] if alone else None, window)),
            math.nan if alone else 2 * (not feet[0].down) + (not feet[1].down),
            _ACTIONS.index(self._action(contacts)),
            _INTERVALS.index(self._interval(state, contacts, window)),
            self._steps(state, contacts) * (1 + alone),
            found is not None,
        )
        if state.strides_s and window.run.wants_status:
            window.status["stride_s"] = round(median(state.strides_s), 3)
        return features

    def _load(
        self, state: FeetState, totals: list[float], total: float, lone: Foot | None, window: Window
    ) -> str:
        """`total` is the median of `totals`."""
        stepping_s, (_, faint, _, full) = self.long_s, self.load_edges
        if lone is not None:
            stepping_s += self.one_legged_s
            # For a while, the foot that cannot be seen may be carrying a wearer who was not seated.
            was_upright = max(state.totals + totals) > full
            was_walking = self.calibration.is_stride(window.end_s - lone.landed_s)
            if (was_upright or was_walking) and window.end_s - lone.lifted_s < self.one_legged_s:
                totals = [1.0 if one < faint else one for one in totals]
                total = sorted(totals)[(len(totals) - 1) // 2]
        recent, sudden = state.totals + totals, cell_count(self.sudden_s) or 1
        state.totals = recent[-sudden:]
        empty, lost_below = len(recent), faint if self.lost_below is None else self.lost_below
        while empty and recent[empty - 1] < lost_below:
            empty -= 1
        emptied_now = len(recent) - len(totals) <= empty < len(recent)
        # Switches look the same when a standing wearer falls as when a seated one lifts both feet.
        can_tell = state.graded or window.start_s - state.acted_s < stepping_s
        if emptied_now and can_tell and max(recent[max(0, empty - sudden) : empty], default=0.0) > full:
            return "lost"
        load = LOADS[bisect.bisect(self.load_edges, total)]
        return "partial" if load == "full" and not state.graded else load

    def _interval(self, state: FeetState, contacts: list[Contact], window: Window) -> str:
        hurried, strides_s = False, state.strides_s
        for t, _, down, stride_s in contacts:
            state.acted_s = t
            if not down:
                continue
            if len(strides_s) >= _PACE_STRIDES:
                hurried |= stride_s < self.hurried_share * median(strides_s[-_PACE_STRIDES:])
            if self.calibration.is_stride(stride_s):
                strides_s.append(stride_s)
                del strides_s[:-_STRIDES_KEPT]
            state.pace = "short" if stride_s < self.running_stride_s else "normal"
        idle_s = window.end_s - state.acted_s
        if idle_s > self.long_s:
            return "timed_out" if idle_s > self.timeout_s else "long"
        return "hurried" if hurried else state.pace

    def _steps(self, state: FeetState, contacts: list[Contact]) -> int:
        """Landings that follow another. One on its own is a shift of weight, and two at once are a jump."""
        steps = 0
        for t, side, down, _ in contacts:
            if down and t == state.feet[side == "right"].landed_s:
                steps += self.contacts.at_once_s < t - state.landed_s < self.calibration.strides_s[1]
                state.landed_s = t
        return steps

    def _action(self, contacts: list[Contact]) -> str:
        """The slice's last."""
        if not contacts:
            return "none"
        last_s, side, down, _ = contacts[-1]
        for other in contacts:
            if other.side != side and other.down == down and last_s - other.t < self.contacts.at_once_s:
                return "both_down" if down else "both_up"
        return f"{side}_{'down' if down else 'up'}"

    def _is_graded(self, loads: list[float]) -> bool:
        """A switch is between its two levels only in the cell in which it changes, and perhaps the next."""
        low, high = self.graded_loads
        return sum(low < load < high for load in loads) >= cell_count(self.graded_s)
