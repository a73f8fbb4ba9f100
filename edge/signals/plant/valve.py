"""Command against feedback for one valve, with whichever sensors it has."""

from collections.abc import Mapping

import msgspec

from edge.core.messages import Command
from edge.signals.base import Measured, SliceSignal
from edge.signals.plant.flow import FlowJudge
from edge.signals.plant.position import PositionJudge
from edge.signals.plant.strokes import HELD, MOTIONS, Limits, Mailbox, Motion, Reading, middle
from edge.signals.plant.switches import Contacts, CrossCheck, SwitchJudge
from edge.signals.run import Feature, Window

FLOW_STATES = ("answers", "unchanged", "flowing", "tight", "passing", "never_tight")
FEATURES = {
    "motion": Feature(about="the valve's movement", states=MOTIONS),
    "flow": Feature(about="the flow", states=FLOW_STATES),
    "replaced": Feature(about="whether the valve was just replaced", states=("no", "yes")),
}
FLOW_LAG_S = 4.0
MAX_ONES = 5


class Judges(msgspec.Struct):
    position: PositionJudge = msgspec.field(default_factory=PositionJudge)
    switches: SwitchJudge = msgspec.field(default_factory=SwitchJudge)
    flow: FlowJudge = msgspec.field(default_factory=FlowJudge)
    closed_check: CrossCheck = msgspec.field(default_factory=CrossCheck)
    open_check: CrossCheck = msgspec.field(default_factory=CrossCheck)
    position_mail: Mailbox = msgspec.field(default_factory=Mailbox)
    switch_mail: Mailbox = msgspec.field(default_factory=Mailbox)
    flow_mail: Mailbox = msgspec.field(default_factory=Mailbox)
    stem: Motion | None = None
    """The latest verdict of position or switches."""
    flow_conflict: bool = False
    flow_answers: bool = False
    """Stands until the flow stops answering, or the other feedback moves."""


class ValveState(msgspec.Struct):
    judges: Judges = msgspec.field(default_factory=Judges)
    contacts: Contacts = Contacts(None, None)
    in_percent: bool = False
    """Whether the command has ever been anything but 0 or 1."""
    ones: int = 0
    replaced_input: bool = False
    replaced: bool = False


class ValveFeedback(SliceSignal[ValveState], frozen=True, tag="valve"):
    number: int | None = None
    """Ends the names of its channels and nodes. A numbered valve has no flow meter of its own."""
    limits: Limits = Limits()

    @property
    def suffix(self) -> str:
        return "" if self.number is None else str(self.number)

    def channels(self) -> tuple[str, ...]:
        own = tuple(name + self.suffix for name in ("command", "position", "open", "closed", "replaced"))
        return (*own, "flow") if self.number is None else own

    def features(self) -> Mapping[str, Feature]:
        return FEATURES

    def new_state(self) -> ValveState:
        return ValveState()

    def obey(self, state: ValveState, command: Command) -> bool:
        if command.part is None:
            # Taking every valve of a group for new would hide the faults of the others.
            meant = self.number is None or command.command == "relearn"
        else:
            meant = str(command.part).removeprefix("valve") in (self.suffix, self.suffix or "1")
        if meant:
            state.judges = Judges()
            state.replaced = state.replaced or command.command == "replaced"
        return meant

    def measure_slice(self, state: ValveState, window: Window) -> Measured:
        suffix = self.suffix
        found = self._notice_replacement(state, window)
        command, judges = self._command(state, window), state.judges
        motion = self._judge_stem(state, window, command)
        if self.number is None:
            motion = self._add_flow(judges, window, command, motion, found)
        if motion is not None:
            found["motion"] = motion
        paces = (*judges.position.step_paces, *judges.switches.paces, judges.flow.seat.pace)
        if travel_s := max(pace.seconds for pace in paces):
            window.status[f"stroke{suffix}_s"] = travel_s
        return found

    def _command(self, state: ValveState, window: Window) -> float | None:
        """A coil that is on reads 1. Taken as 1 %, it would make a sound valve look stuck open."""
        command = middle(window, "command" + self.suffix)
        state.in_percent = state.in_percent or command not in (None, 0, 1)
        if state.in_percent:
            return command
        state.ones += command == 1
        if state.ones >= MAX_ONES:
            reason = f"command{self.suffix} reads only 0 and 1, but must be in percent: scale it by 100"
            window.report("sensor_fault", reason)
        return None if command == 1 else command

    def _add_flow(
        self, judges: Judges, window: Window, command: float | None, stem: Motion | None, found: Measured
    ) -> Motion | None:
        """Enter what the flow shows, and give the verdict on motion that then stands."""
        witnessed, flow = has_stem(window, ""), judges.flow
        if reading := judges.flow_mail.exchange(middle(window, "flow"), command, window.end_s):
            placed = "position" in window.live
            closed = judges.position.place == "closed" if placed else bool(judges.switches.contacts.closed)
            flow.judge(reading, self.limits, seen_closed=witnessed and closed)
            alone = None if flow.held else flow.passage
            if finding := _weigh_flow(judges, window) if witnessed else alone:
                # A leak from the start cannot be told from a live zero, so the words have to name both.
                doubtful = finding == "passing" and not flow.been_tight
                found["flow"] = "never_tight" if doubtful else finding
            if not witnessed:
                return flow.motion
            throttled = not placed and judges.switches.wanted in ("partway", None)
            if throttled and judges.stem not in HELD.values():  # Switches cannot see it move there.
                if flow.motion in ("held_partway", "held_open"):
                    return "held_partway"
                if flow.motion == "moving":
                    return "moving"
        return "flow_conflict" if stem and judges.flow_conflict and "flow" in window.live else stem

    def _notice_replacement(self, state: ValveState, window: Window) -> Measured:
        pulses = window.values("replaced" + self.suffix)
        if len(pulses):
            # Only a rising edge counts: an input left high must not vouch for the valve for ever.
            if pulses.max() >= 0.5 and not state.replaced_input:
                state.judges, state.replaced = Judges(), True
            state.replaced_input = bool(pulses[-1] >= 0.5)
        # While the valve is out of service nothing is live and evidence is dropped, so the news waits.
        if state.replaced and window.live:
            state.replaced = False
            return {"replaced": "yes"}
        return {}

    def _judge_stem(self, state: ValveState, window: Window, command: float | None) -> Motion | None:
        """Position is the finer witness. Switches keep learning beside it, and take over if it dies."""
        suffix, judges = self.suffix, state.judges
        closed, opened = middle(window, "closed" + suffix), middle(window, "open" + suffix)
        contacts = state.contacts = Contacts(
            _contact(closed, state.contacts.closed, "closed" + suffix in window.live),
            _contact(opened, state.contacts.open, "open" + suffix in window.live),
        )
        switch = judges.switch_mail.exchange(opened if closed is None else closed, command, window.end_s)
        position = judges.position_mail.exchange(middle(window, "position" + suffix), command, window.end_s)
        motion = None
        if switch is not None and contacts != (None, None):
            motion = judges.switches.judge(switch, contacts, self.limits)
        if position is not None:
            motion = judges.position.judge(position, self.limits)
            if _switches_conflict(judges, contacts, position):
                motion = "switch_conflict"
        elif switch is None or "position" + suffix in window.live:
            return None
        judges.stem = motion
        return motion


def has_stem(window: Window, suffix: str) -> bool:
    """Whether a valve's position or a limit switch of it is being read."""
    return not window.live.isdisjoint(("position" + suffix, "open" + suffix, "closed" + suffix))


def _contact(value: float | None, before: bool | None, live: bool) -> bool | None:
    if value is not None:
        return value >= 0.5
    return before if live else None


def _switches_conflict(judges: Judges, contacts: Contacts, position: Reading) -> bool:
    level, command = judges.position.level, position.command
    closed = judges.closed_check.conflicts(contacts.closed, level, command, position)
    return judges.open_check.conflicts(contacts.open, 100 - level, 100 - command, position) or closed


def _weigh_flow(judges: Judges, window: Window) -> str | None:
    """What flow adds to position or switches. No flow past an open valve may be a stopped pump."""
    flow = judges.flow
    at_seat = judges.stem == "rests_closed"
    stuck_at_full = at_seat and flow.passage == "passing" and flow.motion == "held_open"
    judges.flow_conflict = stuck_at_full or (judges.flow_conflict and flow.waited_s > 0)
    if flow.held or judges.stem in ("moving", "on_time"):
        judges.flow_answers = False
    if judges.stem in HELD.values():
        if flow.held:
            return "unchanged"
        judges.flow_answers = judges.flow_answers or _flow_goes_on(judges, window)
        if judges.flow_answers:
            return "answers"
    if flow.passage == "passing" and (judges.flow_conflict or not at_seat):
        return None
    return flow.passage


def _flow_goes_on(judges: Judges, window: Window) -> bool:
    """Whether the flow has followed the command since the other feedback stopped."""
    flow, placed = judges.flow, "position" in window.live
    if placed and judges.position.frozen and flow.lively is not None:
        # Both are judged over the same readings, or the last swing before a freeze would count.
        return flow.lively and not flow.activity.shows_only_noise()
    moved_s = (judges.position if placed else judges.switches).moved_s
    return flow.answered_s > moved_s + FLOW_LAG_S + judges.flow_mail.step_s
