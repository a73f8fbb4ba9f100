"""Which sensors can be trusted, whether a fall would be noticed now, and the alarm for long inactivity."""

import math
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import msgspec
import numpy as np

from edge.core.arrays import FloatArray
from edge.signals.base import Signal
from edge.signals.run import Feature, Run
from edge.signals.wearer.foot import SIDES
from edge.signals.wearer.waist import AXES

_FEATURES = {
    "heard": Feature(about="which sensors give evidence", states=("nothing", "feet", "waist", "both")),
    "waist_trusted": Feature(about="whether the accelerometer moves with the wearer"),
}
_SENSORS = frozenset(SIDES + AXES)


class _Seen(NamedTuple):
    """What the other signals found in one slice."""

    motion: str | None
    load: str | None
    action: str | None
    interval: str | None
    total: float
    calibrating: float
    sufficient: float


class ProtectionState(msgspec.Struct):
    feet_s: float = -math.inf
    waist_s: float = -math.inf
    """When each last gave evidence that could show a fall."""
    inactive_s: float = 0.0
    empty_shoes_s: float = 0.0
    steady_shoes_s: float = 0.0
    steady_load: float = 0.0
    still_waist_s: float = 0.0
    ignored_steps_s: float = 0.0
    frozen_waist_s: float = 0.0


class Protection(Signal[ProtectionState], frozen=True, tag="protection"):
    reads_alarms: ClassVar[bool] = True

    waist: str | None = None
    feet: str | None = None
    """The names of those signals."""
    inactivity_s: float = 12 * 3600.0
    shoes_off_s: float = 120.0
    shoes_steady_s: float = 1800.0
    shoes_moved: float = 0.02
    """Shoes that have drifted never read empty. They are off when the load changes no more than this."""
    waist_off_s: float = 3600.0
    no_signal_s: float = 3.0
    waist_ignored_s: float = 3.0
    waist_faulty_s: float = 600.0
    """How long the feet step while the waist keeps still, before it is ignored and before it is a fault."""
    waist_frozen_s: float = 5.0
    """An ignored waist is a fault sooner, after readings without any noise for this long."""
    inactivity_alarm: str = "inactivity"

    def inputs(self) -> tuple[str, ...]:
        return tuple(
            f"{signal}.{key}" for signal, key in ((self.waist, "motion"), (self.feet, "load")) if signal
        )

    def features(self) -> Mapping[str, Feature]:
        return _FEATURES

    def health_alarms(self) -> tuple[str, ...]:
        return (self.inactivity_alarm,)

    def state_settings(self) -> object:
        return None

    def new_state(self) -> ProtectionState:
        return ProtectionState()

    def measure(self, state: ProtectionState, run: Run) -> Mapping[str, FloatArray]:
        cases = (f"{self.waist}.motion", *(f"{self.feet}.{key}" for key in ("load", "action", "interval")))
        numbers = (run.value(f"{self.feet}.{key}").tolist() for key in ("total", "calibrating", "sufficient"))
        rows = []
        for index, seen in enumerate(map(_Seen, *map(run.cases, cases), *numbers)):
            self._time_stillness(state, seen, run, index)
            has_feet = seen.load is not None
            has_waist = seen.motion is not None and self._trusts_waist(state, seen, run, index)
            run.status[index]["protection"] = self._protection(state, seen, has_waist, run, index)
            rows.append((has_feet + 2 * has_waist, has_waist) if has_feet or has_waist else (math.nan,) * 2)
        return dict(zip(_FEATURES, np.array(rows, float).T, strict=True))

    def _time_stillness(self, state: ProtectionState, seen: _Seen, run: Run, index: int) -> None:
        """Only while a sensor is heard: silence is not stillness."""
        if seen.load:
            state.empty_shoes_s = state.empty_shoes_s + run.slice_s if seen.load == "none" else 0.0
            state.steady_shoes_s += run.slice_s
            if abs(seen.total - state.steady_load) > self.shoes_moved or seen.action != "none":
                state.steady_load, state.steady_shoes_s = seen.total, 0.0
        if seen.motion:
            state.still_waist_s = state.still_waist_s + run.slice_s if seen.motion == "still" else 0.0
        if seen.action not in (None, "none") or seen.motion in ("stepping", "vigorous"):
            state.inactive_s = 0.0
        elif not _SENSORS.isdisjoint(run.availability[index].live):
            state.inactive_s += run.slice_s
        if state.inactive_s >= self.inactivity_s:
            reason = f"no step or brisk movement for {self.inactivity_s / 3600:g} h"
            run.report(index, self.inactivity_alarm, reason)

    def _protection(self, state: ProtectionState, seen: _Seen, has_waist: bool, run: Run, index: int) -> str:
        """A sensor that is too slow, or has a stuck axis, still gives evidence but cannot be relied on."""
        end_s, faulty = run.edges_s[index + 1], run.availability[index].faulty
        if seen.sufficient == 1 and faulty.isdisjoint(SIDES):
            state.feet_s = end_s
        if has_waist and faulty.isdisjoint(AXES) and run.blamed.get(index, faulty).isdisjoint(AXES):
            state.waist_s = end_s
        if seen.calibrating == 1 and faulty.isdisjoint(SIDES) and end_s not in (state.feet_s, state.waist_s):
            return "calibrating"
        feet_heard, waist_heard = (end_s - s < self.no_signal_s for s in (state.feet_s, state.waist_s))
        if not feet_heard and not waist_heard:
            return "no_signal"
        shoes_worn = state.empty_shoes_s < self.shoes_off_s and state.steady_shoes_s < self.shoes_steady_s
        waist_worn = state.still_waist_s < self.waist_off_s
        is_worn = (feet_heard and shoes_worn) or (waist_heard and waist_worn) or run.active
        return "protected" if is_worn else "not_worn"

    def _trusts_waist(self, state: ProtectionState, seen: _Seen, run: Run, index: int) -> bool:
        """A waist that keeps still while the feet walk says nothing about the wearer.

        It is a fault at once only if it has no noise either. A trip to the bathroom without the belt is none.
        """
        if seen.motion != "still":
            state.ignored_steps_s = 0.0
        elif seen.action != "none" and seen.load in ("partial", "full"):
            state.ignored_steps_s += run.slice_s
        elif seen.interval == "long" and state.ignored_steps_s < self.waist_ignored_s:
            state.ignored_steps_s = 0.0
        if state.ignored_steps_s < self.waist_ignored_s:
            state.frozen_waist_s = 0.0
            return True
        if state.frozen_waist_s < self.waist_frozen_s:
            readings = (run.series(axis).of_slices(index, index + 1).values for axis in AXES)
            varies = any(len(values) and np.ptp(values) for values in readings)
            state.frozen_waist_s = 0.0 if varies else state.frozen_waist_s + run.slice_s
        if state.frozen_waist_s >= self.waist_frozen_s or state.ignored_steps_s >= self.waist_faulty_s:
            reason = "the accelerometer keeps still in walking: it is stuck or not worn"
            run.report(index, "sensor_fault", reason, AXES)
        return False
