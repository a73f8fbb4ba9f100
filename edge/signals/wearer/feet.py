"""Two foot sensors, in any unit, as the load on the feet, support, actions and intervals."""

import bisect
import math
import statistics
from collections.abc import Mapping

import msgspec

from edge.core.messages import Command
from edge.signals.base import Findings, Signal, Window
from edge.signals.wearer.cells import cell_count
from edge.signals.wearer.foot import Contact, Foot, is_stride

SIDES = ("left", "right")
NODES = {
    "Load": ("none", "faint", "light", "partial", "full", "lost"),
    "Support": ("both", "left", "right", "none"),
    "Action": ("none", "left_up", "left_down", "right_up", "right_down", "both_up", "both_down"),
    "Interval": ("hurried", "short", "normal", "long", "timed_out"),
}

_AT_ONCE_S = 0.15
_SUDDEN_CELLS = cell_count(0.3)
_POSSIBLE_LOADS = (-2.5, 5.0)
_TRUSTED_AFTER_LESSONS = 15
_STUCK_AFTER_STEPS = 8
_UNLEARNED_AFTER_STEPS = 20
_ONE_LEGGED_S = 2.5
_STRIDES_KEPT = 31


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


class Feet(Signal[FeetState], frozen=True, tag="feet"):
    load_edges: tuple[float, float, float, float] = (0.09, 0.18, 0.55, 0.75)
    """Between the states of `Load`. Both feet are added up, and 1 is the peak of a step."""
    running_stride_s: float = 0.8
    long_s: float = 1.5
    timeout_s: float = 5.0

    def __post_init__(self) -> None:
        if list(self.load_edges) != sorted(self.load_edges):
            raise ValueError("load_edges must be in ascending order.")

    def channels(self) -> tuple[str, ...]:
        return SIDES

    def nodes(self) -> Mapping[str, tuple[str, ...]]:
        return NODES

    def new_state(self) -> FeetState:
        return FeetState()

    def obey(self, state: FeetState, command: Command) -> bool:
        if command.command == "relearn":
            state.feet, state.strides_s, state.graded = (Foot(), Foot()), [], False
        return command.command == "relearn"

    def read(self, state: FeetState, window: Window, findings: Findings) -> None:
        loads: dict[str, list[float]] = {}
        contacts: list[tuple[Contact, str]] = []
        for side, foot in zip(SIDES, state.feet, strict=True):
            if seen := _follow(state, side, foot, window, findings):
                loads[side] = seen
                contacts += [(contact, side) for contact in foot.contacts(seen, window.start_s)]
        contacts.sort()
        for side in _stuck(state, contacts, window, findings):
            loads.pop(side, None)
        if loads:
            findings.evidence["Load"] = self._load(state, loads, window)
            findings.evidence["Interval"] = self._interval(state, contacts, window)
            findings.evidence["Action"] = _action(contacts)
        else:
            state.totals = []
        if len(loads) == 2:
            left, right = state.feet
            findings.evidence["Support"] = NODES["Support"][2 * (not left.down) + (not right.down)]
        if state.strides_s:
            findings.status["stride_s"] = round(statistics.median(state.strides_s), 3)

    def _load(self, state: FeetState, loads: dict[str, list[float]], window: Window) -> str:
        first, second = [*loads.values(), *loads.values()][:2]  # A lone foot stands in for the other.
        totals = [max(a, 0.0) + max(b, 0.0) for a, b in zip(first, second, strict=False)]
        stepping_s = self.long_s
        if len(loads) == 1:
            stepping_s += _ONE_LEGGED_S
            # For a while, the foot that cannot be seen may be carrying a wearer who was not seated.
            foot = state.feet["right" in loads]
            was_upright = max(state.totals + totals) > self.load_edges[3]
            was_walking = is_stride(window.end_s - foot.landed_s)
            if (was_upright or was_walking) and window.end_s - foot.lifted_s < _ONE_LEGGED_S:
                totals = [1.0 if total < self.load_edges[1] else total for total in totals]
        recent = state.totals + totals
        state.totals = recent[-_SUDDEN_CELLS:]
        state.graded = state.graded or any(map(_is_graded, loads.values()))
        # Switches look the same when a standing wearer falls as when a seated one lifts both feet.
        was_stepping = window.start_s - state.acted_s < stepping_s
        if (state.graded or was_stepping) and self._is_lost(recent, len(totals)):
            return "lost"
        load = NODES["Load"][bisect.bisect(self.load_edges, statistics.median_low(totals))]
        return "partial" if load == "full" and not state.graded else load

    def _is_lost(self, totals: list[float], new: int) -> bool:
        """Whether the feet went from bearing the wearer to empty faster than anyone sits down."""
        _, faint, _, full = self.load_edges
        empty = len(totals)
        while empty and totals[empty - 1] < faint:
            empty -= 1
        emptied_now = len(totals) - new <= empty < len(totals)
        return emptied_now and max(totals[max(0, empty - _SUDDEN_CELLS) : empty], default=0.0) > full

    def _interval(self, state: FeetState, contacts: list[tuple[Contact, str]], window: Window) -> str:
        hurried = False
        for contact, _ in contacts:
            state.acted_s = contact.t
            if len(state.strides_s) >= 5:
                hurried |= contact.stride_s < 0.7 * statistics.median(state.strides_s[-5:])
            if is_stride(contact.stride_s):
                state.strides_s = [*state.strides_s, contact.stride_s][-_STRIDES_KEPT:]
            if contact.down:
                state.pace = "short" if contact.stride_s < self.running_stride_s else "normal"
        idle_s = window.end_s - state.acted_s
        if idle_s > self.long_s:
            return "timed_out" if idle_s > self.timeout_s else "long"
        return "hurried" if hurried else state.pace


def _follow(state: FeetState, side: str, foot: Foot, window: Window, findings: Findings) -> list[float]:
    """A foot's loads in this slice: none while it is silent, uncalibrated or far outside its span."""
    if side not in window.readings:
        return []
    cells = foot.resampler.cells(*window.readings[side], window.start_s, window.end_s)
    foot.learn(cells, window.end_s, other=state.feet[side == "left"])
    if foot.span is None:
        findings.status["protection"] = "calibrating"  # Unless another sensor protects the wearer already.
        return []
    loads = foot.loads(cells)
    if _POSSIBLE_LOADS[0] < min(loads) and max(loads) < _POSSIBLE_LOADS[1]:
        state.impossible_s.pop(side, None)
        return loads
    if foot.lessons < _TRUSTED_AFTER_LESSONS:
        foot.span, foot.lessons = None, 0  # What it learned from was swaying, not stepping.
    elif window.end_s - state.impossible_s.setdefault(side, window.start_s) >= 5:
        findings.report("sensor_fault", f"the {side} foot sensor reads far outside its range")
    return []


def _stuck(
    state: FeetState, contacts: list[tuple[Contact, str]], window: Window, findings: Findings
) -> list[str]:
    """The feet that stay the same while the other foot or the waist shows steps."""
    waist_steps = 0.0
    if findings.evidence.get("Motion") in ("stepping", "vigorous"):
        waist_steps = window.end_s - window.start_s if findings.evidence.get("Posture") == "upright" else 0.0
    stuck = []
    for side, foot in zip(SIDES, state.feet, strict=True):
        steps = sum(is_stride(contact.stride_s) for contact, other in contacts if other != side)
        if steps:
            state.shoes_off = False
        elif waist_steps and not foot.missed_steps and foot.span:
            # Sensors that both go empty in mid-walk have failed. Shoes come off at rest.
            rested = window.start_s - state.acted_s > 3
            state.shoes_off = rested and all(f.load < 0.35 for f in state.feet)
        if side in window.readings:
            foot.missed_steps += max(steps, waist_steps if foot.span and not contacts else 0.0)
        if side in window.live and foot.missed_steps >= (
            _STUCK_AFTER_STEPS if foot.span else _UNLEARNED_AFTER_STEPS
        ):
            stuck.append(side)
            if not state.shoes_off:
                findings.report("sensor_fault", f"the {side} foot sensor does not follow the wearer's steps")
    return stuck


def _action(contacts: list[tuple[Contact, str]]) -> str:
    """The slice's last."""
    if not contacts:
        return "none"
    last, side = contacts[-1]
    if any(o != side and c.down == last.down and last.t - c.t < _AT_ONCE_S for c, o in contacts):
        side = "both"
    return f"{side}_{'down' if last.down else 'up'}"


def _is_graded(loads: list[float]) -> bool:
    """A switch is between its two levels only in the cell in which it changes, and perhaps the next."""
    return sum(0.1 < load < 0.9 for load in loads) > 4
