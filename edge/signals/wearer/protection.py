"""Which sensors can be trusted, whether a fall would be noticed now, and the alarm for long inactivity."""

import math
from collections.abc import Mapping
from typing import ClassVar

import msgspec
import numpy as np

from edge.signals.base import Measured, SliceSignal
from edge.signals.run import Feature, Window
from edge.signals.wearer.feet import SIDES
from edge.signals.wearer.waist import AXES

_HEARD = ("nothing", "feet", "waist", "both")
_FEATURES = {
    "heard": Feature(about="which sensors give evidence", states=_HEARD),
    "waist_trusted": Feature(about="whether the accelerometer moves with the wearer"),
}


class ProtectionState(msgspec.Struct):
    feet_s: float = -math.inf
    waist_s: float = -math.inf
    """When each last gave evidence."""
    inactive_s: float = 0.0
    empty_shoes_s: float = 0.0
    still_waist_s: float = 0.0
    ignored_steps_s: float = 0.0
    frozen_waist_s: float = 0.0


class Protection(SliceSignal[ProtectionState], frozen=True, tag="protection"):
    reads_alarms: ClassVar[bool] = True

    waist: str | None = None
    feet: str | None = None
    """The names of those signals."""
    inactivity_s: float = 12 * 3600.0
    shoes_off_s: float = 120.0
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

    def new_state(self) -> ProtectionState:
        return ProtectionState()

    def measure_slice(self, state: ProtectionState, window: Window) -> Measured:
        motion, load = window.case(f"{self.waist}.motion"), window.case(f"{self.feet}.load")
        acts = window.case(f"{self.feet}.action") not in (None, "none")
        self._time_stillness(state, window, motion, load, acts)
        has_waist = motion is not None and self._trusts_waist(state, window, motion, load, acts)
        if load:
            state.feet_s = window.end_s
        if has_waist:
            state.waist_s = window.end_s
        window.status["protection"] = self._protection(state, window, bool(load or has_waist))
        if not load and not has_waist:
            return {}
        return {"heard": _HEARD[bool(load) + 2 * has_waist], "waist_trusted": has_waist}

    def _time_stillness(
        self, state: ProtectionState, window: Window, motion: str | None, load: str | None, acts: bool
    ) -> None:
        """Only while a sensor is heard: silence is not stillness."""
        slice_s = window.end_s - window.start_s
        if load:
            state.empty_shoes_s = state.empty_shoes_s + slice_s if load == "none" else 0.0
        if motion:
            state.still_waist_s = state.still_waist_s + slice_s if motion == "still" else 0.0
        if acts or motion in ("stepping", "vigorous"):
            state.inactive_s = 0.0
        elif not window.live.isdisjoint((*SIDES, *AXES)):
            state.inactive_s += slice_s
        if state.inactive_s >= self.inactivity_s:
            reason = f"no step or brisk movement for {self.inactivity_s / 3600:g} h"
            window.report(self.inactivity_alarm, reason)

    def _protection(self, state: ProtectionState, window: Window, is_heard: bool) -> str:
        if window.number(f"{self.feet}.calibrating") and not is_heard:
            return "calibrating"
        has_feet = window.end_s - state.feet_s < self.no_signal_s
        has_waist = window.end_s - state.waist_s < self.no_signal_s
        if not has_feet and not has_waist:
            return "no_signal"
        shoes_worn = has_feet and state.empty_shoes_s < self.shoes_off_s
        waist_worn = has_waist and state.still_waist_s < self.waist_off_s
        return "protected" if shoes_worn or waist_worn or window.active else "not_worn"

    def _trusts_waist(
        self, state: ProtectionState, window: Window, motion: str, load: str | None, acts: bool
    ) -> bool:
        """A waist that keeps still while the feet walk says nothing about the wearer.

        It is a fault at once only if it has no noise either. A trip to the bathroom without the belt is none.
        """
        if motion != "still":
            state.ignored_steps_s = 0.0
        elif acts and load in ("partial", "full"):
            state.ignored_steps_s += window.end_s - window.start_s
        elif window.case(f"{self.feet}.interval") == "long" and state.ignored_steps_s < self.waist_ignored_s:
            state.ignored_steps_s = 0.0
        if state.ignored_steps_s < self.waist_ignored_s:
            state.frozen_waist_s = 0.0
            return True
        if state.frozen_waist_s < self.waist_frozen_s:
            varies = any(np.ptp(window.values(axis)) for axis in AXES)
            state.frozen_waist_s = 0.0 if varies else state.frozen_waist_s + window.end_s - window.start_s
        if state.frozen_waist_s >= self.waist_frozen_s or state.ignored_steps_s >= self.waist_faulty_s:
            window.report("sensor_fault", "the accelerometer keeps still in walking: it is stuck or not worn")
        return False
