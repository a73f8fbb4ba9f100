"""What one valve's position, switches and flow show together."""

import msgspec

from edge.signals.plant.flow import FlowState
from edge.signals.plant.limits import Limits
from edge.signals.plant.position import PositionState
from edge.signals.plant.saved import Saved
from edge.signals.plant.strokes import HELD_MOTIONS, Motion, Reading, SampleHold, StrokeTime
from edge.signals.plant.switches import NO_CONTACTS, Contacts, CrossCheck, SwitchState

FLOW_STATES = ("answers", "unchanged", "flowing", "tight", "passing", "never_tight", "none", "steady")
"""The last two are for flow as the only feedback, when it cannot show where the valve is held."""


class Sensors(Saved):
    position: PositionState = msgspec.field(default_factory=PositionState)
    switches: SwitchState = msgspec.field(default_factory=SwitchState)
    flow: FlowState = msgspec.field(default_factory=FlowState)
    closed_check: CrossCheck = msgspec.field(default_factory=CrossCheck)
    open_check: CrossCheck = msgspec.field(default_factory=CrossCheck)
    position_hold: SampleHold = msgspec.field(default_factory=SampleHold)
    switch_hold: SampleHold = msgspec.field(default_factory=SampleHold)
    flow_hold: SampleHold = msgspec.field(default_factory=SampleHold)
    stem: Motion | None = None
    """The latest finding of position or switches."""
    flow_conflict: bool = False
    flow_answers: bool = False
    """Stands until the flow stops answering, or the other feedback moves."""

    def stroke_times(self) -> dict[str, StrokeTime]:
        by_position, by_switches = self.position.step_times, self.switches.stroke_times
        return {
            "position closing": by_position[0],
            "position opening": by_position[1],
            "switches closing": by_switches[0],
            "switches opening": by_switches[1],
            "flow closing": self.flow.seat.closing_time,
        }

    def has_timed_stroke(self) -> bool:
        (a, b), (c, d) = self.position.step_times, self.switches.stroke_times
        return bool(a.latest or b.latest or c.latest or d.latest or self.flow.seat.closing_time.latest)

    def stem_motion(
        self,
        position: Reading | None,
        switch: Reading | None,
        contacts: Contacts,
        placed: bool,
        limits: Limits,
    ) -> Motion | None:
        """Position takes priority while it is live (`placed`). The switches keep learning, to take over."""
        motion, has_contacts = None, contacts != NO_CONTACTS
        if switch is not None and has_contacts:
            motion = self.switches.update(switch, contacts, limits)
        if position is not None:
            motion = self.position.update(position, limits)
            if has_contacts and self._switches_conflict(contacts, position, limits):
                motion = "switch_conflict"
        elif switch is None or placed:
            return None
        self.stem = motion
        return motion

    def flow_alone(self, reading: Reading, limits: Limits) -> tuple[Motion | None, str | None]:
        flow = self.flow
        flow.update(reading, limits, seen_closed=False)
        if not flow.held:
            return flow.motion, self._named(flow.passage)
        if flow.motion is None:
            return None, "steady"
        return flow.motion, "none" if flow.motion == "held_closed" else None

    def flow_beside_stem(
        self, reading: Reading, placed: bool, limits: Limits
    ) -> tuple[Motion | None, str | None]:
        """A motion only where switches cannot see it. No flow past an open valve may be a stopped pump."""
        flow = self.flow
        flow.update(
            reading,
            limits,
            self.position.place == "closed" if placed else bool(self.switches.contacts.closed),
        )
        at_seat, stem_held = self.stem == "rests_closed", self.stem in HELD_MOTIONS
        stuck_at_full = at_seat and flow.passage == "passing" and flow.motion == "held_open"
        self.flow_conflict = stuck_at_full or (self.flow_conflict and flow.waited_s > 0)
        if flow.held or self.stem in ("moving", "on_time"):
            self.flow_answers = False
        if stem_held:
            if flow.held:
                return None, "unchanged"
            if self._flow_follows(placed, limits):
                return None, "answers"
        motion: Motion | None = None
        if not placed and not stem_held and self.switches.wanted in ("partway", None):
            if flow.held and flow.meter.level > flow.meter.none_below:
                motion = "held_partway"
            elif flow.motion == "moving":
                motion = "moving"
        if flow.passage == "passing" and (self.flow_conflict or not at_seat):
            return motion, None
        return motion, self._named(flow.passage)

    def _named(self, passage: str | None) -> str | None:
        """A leak from the start cannot be told from a meter's offset, so the words have to name both."""
        return "never_tight" if passage == "passing" and not self.flow.been_tight else passage

    def _flow_follows(self, placed: bool, limits: Limits) -> bool:
        """Whether the flow has followed the command since the other feedback stopped."""
        response = self.flow.response
        if placed and response.model and response.model.explains and self.position.response.flat.score:
            return (
                response.following > limits.response.following
                and response.flat.score < limits.response.max_evidence
            )
        moved_s = (self.position if placed else self.switches).moved_s
        if self.flow.answered_s > moved_s + limits.flow.lag_s + self.flow_hold.step_s:
            self.flow_answers = True
        return self.flow_answers

    def _switches_conflict(self, contacts: Contacts, position: Reading, limits: Limits) -> bool:
        level, command = self.position.level, position.command
        closed = self.closed_check.conflicts(contacts.closed, level, command, position, limits)
        return (
            self.open_check.conflicts(contacts.open, 100 - level, 100 - command, position, limits) or closed
        )
