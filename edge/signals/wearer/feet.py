"""Two foot sensors, in any unit, as the load on the feet, support, actions and intervals."""

import bisect
import math
import statistics
from collections.abc import Mapping

import msgspec

from edge.core.messages import Command
from edge.signals.base import Measured, SliceSignal
from edge.signals.run import Feature, Window
from edge.signals.wearer.cells import cell_count
from edge.signals.wearer.foot import Contact, Contacts, Foot
from edge.signals.wearer.foot_calibration import Calibration

SIDES = ("left", "right")
STATES = {
    "load": ("none", "faint", "light", "partial", "full", "lost"),
    "support": ("both", "left", "right", "none"),
    "action": ("none", "left_up", "left_down", "right_up", "right_down", "both_up", "both_down"),
    "interval": ("hurried", "short", "normal", "long", "timed_out"),
}
FEATURES = {name: Feature(about=f"the feet's {name}", states=states) for name, states in STATES.items()} | {
    "calibrating": Feature(about="whether a foot has yet to be calibrated")
}

_STRIDES_KEPT = 31
_PACE_STRIDES = 5


class FootFaults(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Settings. Loads are shares of the span."""

    possible_loads: tuple[float, float] = (-2.5, 5.0)
    impossible_s: float = 5.0
    stuck_steps: float = 8.0
    uncalibrated_steps: float = 20.0
    """How many steps other sensors must see, with this one unchanged, before it is called stuck."""
    shoes_off_rest_s: float = 3.0
    shoes_off_below: float = 0.35
    """Shoes are off if both were at rest for this long, and this light, when the waist began to step."""


class FeetState(msgspec.Struct):
    feet: tuple[Foot, Foot] = msgspec.field(default_factory=lambda: (Foot(), Foot()))
    strides_s: list[float] = []
    acted_s: float = -math.inf
    pace: str = "normal"
    totals: list[float] = []
    """The load on both feet together, in the last few cells."""
    graded: bool = False
    """Whether the sensors measure force. Switches cannot tell sitting from standing."""
    shoes_off: bool = False
    """Whether both feet were at rest and bore no weight when the waist began to step without them."""
    impossible_s: dict[str, float] = {}
    """Since when each side has read far outside its span."""


class Feet(SliceSignal[FeetState], frozen=True, tag="feet"):
    load_edges: tuple[float, float, float, float] = (0.09, 0.18, 0.55, 0.75)
    """Between the states of `Load`. Both feet are added up, and 1 is the peak of a step."""
    running_stride_s: float = 0.8
    long_s: float = 1.5
    timeout_s: float = 5.0
    waist: str | None = None
    """The waist signal, whose steps show up a stuck foot."""
    sudden_s: float = 0.3
    """Weight that leaves the feet within this time is `lost`."""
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

    def __post_init__(self) -> None:
        if list(self.load_edges) != sorted(self.load_edges):
            raise ValueError("load_edges must be in ascending order.")

    def channels(self) -> tuple[str, ...]:
        return SIDES

    def inputs(self) -> tuple[str, ...]:
        return (f"{self.waist}.motion",) if self.waist else ()

    def features(self) -> Mapping[str, Feature]:
        return FEATURES

    def new_state(self) -> FeetState:
        return FeetState()

    def obey(self, state: FeetState, command: Command) -> bool:
        if command.command == "relearn":
            state.feet, state.strides_s, state.graded = (Foot(), Foot()), [], False
        return command.command == "relearn"

    def measure_slice(self, state: FeetState, window: Window) -> Measured:
        found: Measured = {}
        loads: dict[str, list[float]] = {}
        contacts: list[tuple[Contact, str]] = []
        for side, foot in zip(SIDES, state.feet, strict=True):
            if seen := self._loads(state, side, foot, window, found):
                loads[side] = seen
                contacts += [
                    (contact, side) for contact in foot.contacts(seen, window.start_s, self.contacts)
                ]
        contacts.sort()
        for side in self._stuck(state, contacts, window):
            loads.pop(side, None)
        if loads:
            found["load"] = self._load(state, loads, window)
            found["interval"] = self._interval(state, contacts, window)
            found["action"] = self._action(contacts)
        else:
            state.totals = []
        if len(loads) == 2:
            left, right = state.feet
            found["support"] = STATES["support"][2 * (not left.down) + (not right.down)]
        if state.strides_s:
            window.status["stride_s"] = round(statistics.median(state.strides_s), 3)
        return found

    def _load(self, state: FeetState, loads: dict[str, list[float]], window: Window) -> str:
        first, second = [*loads.values(), *loads.values()][:2]  # A lone foot stands in for the other.
        totals = [max(a, 0.0) + max(b, 0.0) for a, b in zip(first, second, strict=False)]
        stepping_s = self.long_s
        if len(loads) == 1:
            stepping_s += self.one_legged_s
            # For a while, the foot that cannot be seen may be carrying a wearer who was not seated.
            foot = state.feet["right" in loads]
            was_upright = max(state.totals + totals) > self.load_edges[3]
            was_walking = self.calibration.is_stride(window.end_s - foot.landed_s)
            if (was_upright or was_walking) and window.end_s - foot.lifted_s < self.one_legged_s:
                totals = [1.0 if total < self.load_edges[1] else total for total in totals]
        recent = state.totals + totals
        state.totals = recent[-cell_count(self.sudden_s) :]
        state.graded = state.graded or any(map(self._is_graded, loads.values()))
        # Switches look the same when a standing wearer falls as when a seated one lifts both feet.
        was_stepping = window.start_s - state.acted_s < stepping_s
        if (state.graded or was_stepping) and self._is_lost(recent, len(totals)):
            return "lost"
        load = STATES["load"][bisect.bisect(self.load_edges, statistics.median_low(totals))]
        return "partial" if load == "full" and not state.graded else load

    def _is_lost(self, totals: list[float], new: int) -> bool:
        """Whether the feet went from bearing the wearer to empty faster than anyone sits down."""
        _, faint, _, full = self.load_edges
        empty = len(totals)
        while empty and totals[empty - 1] < faint:
            empty -= 1
        emptied_now = len(totals) - new <= empty < len(totals)
        return (
            emptied_now and max(totals[max(0, empty - cell_count(self.sudden_s)) : empty], default=0.0) > full
        )

    def _interval(self, state: FeetState, contacts: list[tuple[Contact, str]], window: Window) -> str:
        hurried = False
        for contact, _ in contacts:
            state.acted_s = contact.t
            if len(state.strides_s) >= _PACE_STRIDES:
                hurried |= contact.stride_s < self.hurried_share * statistics.median(
                    state.strides_s[-_PACE_STRIDES:]
                )
            if self.calibration.is_stride(contact.stride_s):
                state.strides_s = [*state.strides_s, contact.stride_s][-_STRIDES_KEPT:]
            if contact.down:
                state.pace = "short" if contact.stride_s < self.running_stride_s else "normal"
        idle_s = window.end_s - state.acted_s
        if idle_s > self.long_s:
            return "timed_out" if idle_s > self.timeout_s else "long"
        return "hurried" if hurried else state.pace

    def _loads(self, state: FeetState, side: str, foot: Foot, window: Window, found: Measured) -> list[float]:
        """A foot's loads in this slice: none while it is silent, uncalibrated or far outside its span."""
        if side not in window.readings:
            return []
        cells = foot.resampler.cells(*window.readings[side], window.start_s, window.end_s)
        foot.calibrate(cells, window.end_s, state.feet[side == "left"], self.calibration)
        if foot.span is None:
            found["calibrating"] = True
            return []
        loads = foot.loads(cells)
        if self.faults.possible_loads[0] < min(loads) and max(loads) < self.faults.possible_loads[1]:
            state.impossible_s.pop(side, None)
            return loads
        if foot.confirmations < self.calibration.trusted_after:
            foot.span, foot.confirmations = None, 0  # What it learned from was swaying, not stepping.
        elif window.end_s - state.impossible_s.setdefault(side, window.start_s) >= self.faults.impossible_s:
            window.report("sensor_fault", f"the {side} foot sensor reads far outside its range")
        return []

    def _stuck(self, state: FeetState, contacts: list[tuple[Contact, str]], window: Window) -> list[str]:
        """The feet that stay the same while the other foot or the waist shows steps."""
        waist_steps = 0.0
        if window.case(f"{self.waist}.motion") in ("stepping", "vigorous"):
            waist_steps = (
                window.end_s - window.start_s if window.case(f"{self.waist}.posture") == "upright" else 0.0
            )
        stuck = []
        for side, foot in zip(SIDES, state.feet, strict=True):
            steps = sum(
                self.calibration.is_stride(contact.stride_s) for contact, other in contacts if other != side
            )
            if steps:
                state.shoes_off = False
            elif waist_steps and not foot.missed_steps and foot.span:
                # Sensors that both go empty in mid-walk have failed. Shoes come off at rest.
                rested = window.start_s - state.acted_s > self.faults.shoes_off_rest_s
                state.shoes_off = rested and all(f.load < self.faults.shoes_off_below for f in state.feet)
            if side in window.readings:
                foot.missed_steps += max(steps, waist_steps if foot.span and not contacts else 0.0)
            if side in window.live and foot.missed_steps >= (
                self.faults.stuck_steps if foot.span else self.faults.uncalibrated_steps
            ):
                stuck.append(side)
                if not state.shoes_off:
                    window.report(
                        "sensor_fault", f"the {side} foot sensor does not follow the wearer's steps"
                    )
        return stuck

    def _action(self, contacts: list[tuple[Contact, str]]) -> str:
        """The slice's last."""
        if not contacts:
            return "none"
        last, side = contacts[-1]
        if any(
            o != side and c.down == last.down and last.t - c.t < self.contacts.at_once_s for c, o in contacts
        ):
            side = "both"
        return f"{side}_{'down' if last.down else 'up'}"

    def _is_graded(self, loads: list[float]) -> bool:
        """A switch is between its two levels only in the cell in which it changes, and perhaps the next."""
        low, high = self.graded_loads
        return sum(low < load < high for load in loads) >= cell_count(self.graded_s)
