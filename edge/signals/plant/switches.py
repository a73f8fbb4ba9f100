"""Limit switches against the command, or against a position transmitter where there is one."""

import math
from typing import NamedTuple

import msgspec

from edge.signals.plant.limits import Limits
from edge.signals.plant.saved import Saved
from edge.signals.plant.strokes import (
    HELD,
    RESTS,
    Motion,
    Place,
    Reading,
    StrokeTime,
    StrokeTimer,
    both_directions,
    exceeds,
)


class Contacts(NamedTuple):
    """None for a switch that is not there, or is silent."""

    closed: bool | None
    open: bool | None

    def places(self) -> tuple[Place, ...]:
        """Where the valve may be, the best guess first."""
        if self.closed or self.open:
            return ("closed",) if self.closed else ("open",)
        if self.closed is None:
            return ("closed", "partway")
        return ("open", "partway") if self.open is None else ("partway",)


NO_CONTACTS = Contacts(None, None)


def _wanted(command: float, limits: Limits) -> Place | None:
    if command <= limits.end_percent:
        return "closed"
    if command >= 100 - limits.end_percent:
        return "open"
    release = limits.switches.release_percent
    return "partway" if release <= command <= 100 - release else None


class SwitchState(Saved):
    contacts: Contacts = NO_CONTACTS
    moved_s: float = -math.inf
    waited_s: float = 0.0
    """Time spent in the wrong place since a switch last changed, over however many commands."""
    wanted: Place | None = None
    satisfied: bool = False
    stroke: StrokeTimer | None = None
    """Only strokes from end to end are timed."""
    stroke_times: tuple[StrokeTime, StrokeTime] = msgspec.field(default_factory=both_directions)

    def update(self, reading: Reading, contacts: Contacts, limits: Limits) -> Motion | None:
        changed, self.contacts = contacts != self.contacts, contacts
        if changed or reading.resumed:
            self.moved_s, self.waited_s = reading.t, 0.0
        if reading.resumed:
            self.wanted, self.stroke = None, None
        if contacts.closed and contacts.open:
            self.waited_s += reading.step_s
            return "switch_conflict" if exceeds(self.waited_s, limits.switches.conflict_s, reading) else None

        wanted, places = _wanted(reading.command, limits), contacts.places()
        if wanted != self.wanted:
            end_to_end = self.satisfied and {wanted, self.wanted} == {"closed", "open"}
            self.stroke = StrokeTimer(reading.t, reading.step_s) if end_to_end else None
        self.wanted, self.satisfied = wanted, wanted in places
        if wanted is None:
            return None
        if self.satisfied:
            stroke, self.stroke = self.stroke, None
            if stroke is not None:
                return stroke.finish(reading, self.stroke_times[wanted == "open"], limits)
            if changed and not reading.resumed:
                return "moving"
            return RESTS[wanted] if wanted == places[0] else None

        self.waited_s += reading.step_s
        stroke_time = self.stroke_times[wanted == "open" or "closed" in places]
        late = self.stroke is not None and self.stroke.overdue(reading, stroke_time.allowed_s(limits))
        if contacts.closed or contacts.open:
            timeout_s = stroke_time.timeout_s(limits, limits.switches.start_share)
            return HELD[places[0]] if exceeds(self.waited_s, timeout_s, reading) else None
        stopped_s = stroke_time.allowed_s(limits) * (
            limits.switches.stopped_factor if stroke_time.usual_s(limits) else 1
        )
        if exceeds(self.waited_s, stopped_s, reading):
            return HELD[places[0]]
        return "late" if late or exceeds(self.waited_s, stroke_time.allowed_s(limits), reading) else None


class CrossCheck(Saved):
    """Whether one switch contradicts the position. That stands until the switch is seen to work."""

    made: bool | None = None
    wrong_s: float = 0.0

    def conflicts(
        self, made: bool | None, away: float, asked_away: float, reading: Reading, limits: Limits
    ) -> bool:
        """`away` is the position's distance from this switch's end, and `asked_away` the command's."""
        seated = away <= limits.end_percent and asked_away <= limits.end_percent / 2
        if made is None or made != self.made or reading.resumed:
            self.made, self.wrong_s = made, 0.0
        elif away > limits.switches.release_percent if made else seated:
            self.wrong_s += reading.step_s
        elif not self.wrong_s:
            return False
        elif not exceeds(self.wrong_s, limits.switches.conflict_s, reading):
            self.wrong_s = 0.0
        return exceeds(self.wrong_s, limits.switches.conflict_s, reading)
