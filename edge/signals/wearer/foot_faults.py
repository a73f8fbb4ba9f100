"""Foot sensors that read impossible loads, or that stay the same while the wearer steps."""

from collections.abc import Container

import msgspec

from edge.signals.run import Window
from edge.signals.wearer.feet_state import FeetState
from edge.signals.wearer.foot import SIDES, Contact, Foot
from edge.signals.wearer.foot_calibration import Calibration


class FootFaults(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Settings. Loads are shares of the span."""

    possible_loads: tuple[float, float] = (-2.5, 5.0)
    impossible_s: float = 5.0
    moved: float = 0.1
    """A change of load that a stuck sensor's noise does not reach."""
    stuck_steps: float = 8.0
    uncalibrated_steps: float = 20.0
    """How many steps other sensors must see, with this one unchanged, before it is called stuck."""
    shoes_off_rest_s: float = 3.0
    shoes_off_below: float = 0.35
    """Shoes are off if both were at rest for this long, and this light, when the waist began to step."""

    def checked_loads(
        self,
        state: FeetState,
        side: str,
        foot: Foot,
        cells: list[float],
        window: Window,
        calibration: Calibration,
    ) -> list[float]:
        """0 is empty and 1 is loaded. There are none without a span, or far outside it."""
        if foot.span is None:
            return []
        empty, size = foot.span.empty, foot.span.size
        loads = [(cell - empty) / size for cell in cells]
        ranked = sorted(loads)  # Quicker than min and max.
        least, most = ranked[0], ranked[-1]
        if self.possible_loads[0] < least and most < self.possible_loads[1]:
            state.impossible_s.pop(side, None)
            if most - foot.resting_load > self.moved or foot.resting_load - least > self.moved:
                foot.resting_load, foot.missed_steps = loads[-1], 0.0
            return loads
        if foot.confirmations < calibration.trusted_after:
            foot.span, foot.confirmations = None, 0  # It was calibrated on swaying, not stepping.
        elif window.end_s - state.impossible_s.setdefault(side, window.start_s) >= self.impossible_s:
            window.report("sensor_fault", f"the {side} foot sensor reads far outside its range", [side])
        return []

    def stuck(
        self,
        state: FeetState,
        heard: Container[str],
        contacts: list[Contact],
        window: Window,
        waist: str | None,
        calibration: Calibration,
    ) -> list[str]:
        """The feet that stay the same while the other foot or the waist shows steps. Hops are no steps."""
        steps = [c.side for c in contacts if c.down and calibration.is_step(c.stride_s)]
        waist_steps = 0.0
        if steps:
            state.shoes_off = False
        elif not contacts and waist and _walks(waist, window):
            waist_steps = window.end_s - window.start_s
        stuck = []
        for number, side in enumerate(SIDES):
            foot = state.feet[number]
            if waist_steps and foot.span and not foot.missed_steps:
                # Sensors that both go empty in mid-walk have failed. Shoes come off at rest.
                rested = window.start_s - state.acted_s > self.shoes_off_rest_s
                state.shoes_off = rested and all(f.load < self.shoes_off_below for f in state.feet)
            if side in heard:
                foot.missed_steps += len(steps) - steps.count(side) + (waist_steps if foot.span else 0.0)
            limit = self.stuck_steps if foot.span else self.uncalibrated_steps
            if foot.missed_steps >= limit and side in window.live:
                stuck.append(side)
                if not state.shoes_off:
                    reason = f"the {side} foot sensor does not follow the wearer's steps"
                    window.report("sensor_fault", reason, [side])
        return stuck


def _walks(waist: str, window: Window) -> bool:
    is_moving = window.case(f"{waist}.motion") in ("stepping", "vigorous")
    return is_moving and window.case(f"{waist}.posture") == "upright"
