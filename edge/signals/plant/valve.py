"""Command against feedback for one valve, with whichever sensors it has."""

from collections.abc import Mapping

import msgspec

from edge.core.messages import Command
from edge.signals.base import Measured, SliceSignal
from edge.signals.plant.flow import FlowState
from edge.signals.plant.limits import Limits
from edge.signals.plant.position import PositionState
from edge.signals.plant.saved import Saved
from edge.signals.plant.strokes import HELD, MOTIONS, Motion, Reading, SampleHold, slice_median
from edge.signals.plant.switches import Contacts, CrossCheck, SwitchState
from edge.signals.run import Feature, Window

FLOW_STATES = ("answers", "unchanged", "flowing", "tight", "passing", "never_tight")
FEATURES = {
    "motion": Feature(about="the valve's movement", states=MOTIONS),
    "flow": Feature(about="the flow", states=FLOW_STATES),
    "replaced": Feature(about="whether the valve was just replaced", states=("no", "yes")),
}
MAX_ONES = 5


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


class ValveState(Saved):
    sensors: Sensors = msgspec.field(default_factory=Sensors)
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

    def state_settings(self) -> object:
        return self.number  # What it learns are measurements, which hold under any limits.

    def new_state(self) -> ValveState:
        return ValveState()

    def obey(self, state: ValveState, command: Command) -> bool:
        if command.part is None:
            # Taking every valve of a group for new would hide the faults of the others.
            meant = self.number is None or command.command == "relearn"
        else:
            meant = str(command.part).removeprefix("valve") in (self.suffix, self.suffix or "1")
        if meant:
            state.sensors = Sensors()
            state.replaced = state.replaced or command.command == "replaced"
        return meant

    def measure_slice(self, state: ValveState, window: Window) -> Measured:
        suffix = self.suffix
        found = self._notice_replacement(state, window)
        command, sensors = self._command(state, window), state.sensors
        motion = self._stem_motion(state, window, command)
        if self.number is None:
            motion = self._add_flow(sensors, window, command, motion, found)
        if motion is not None:
            found["motion"] = motion
        stroke_times = (
            *sensors.position.step_times,
            *sensors.switches.stroke_times,
            sensors.flow.seat.closing_time,
        )
        if travel_s := max(stroke_time.seconds for stroke_time in stroke_times):
            window.status[f"stroke{suffix}_s"] = travel_s
        return found

    def _command(self, state: ValveState, window: Window) -> float | None:
        """A coil that is on reads 1. Taken as 1 %, it would make a sound valve look stuck open."""
        command = slice_median(window, "command" + self.suffix)
        state.in_percent = state.in_percent or command not in (None, 0, 1)
        if state.in_percent:
            return command
        state.ones += command == 1
        if state.ones >= MAX_ONES:
            reason = f"command{self.suffix} reads only 0 and 1, but must be in percent: scale it by 100"
            window.report("sensor_fault", reason)
        return None if command == 1 else command

    def _add_flow(
        self, sensors: Sensors, window: Window, command: float | None, stem: Motion | None, found: Measured
    ) -> Motion | None:
        """Enter what the flow shows, and give the finding on motion that then stands."""
        has_feedback, flow = has_stem(window, ""), sensors.flow
        if reading := sensors.flow_hold.sample(
            slice_median(window, "flow"), command, window.end_s, self.limits
        ):
            placed = "position" in window.live
            closed = sensors.position.place == "closed" if placed else bool(sensors.switches.contacts.closed)
            flow.update(reading, self.limits, seen_closed=has_feedback and closed)
            alone = None if flow.held else flow.passage
            if finding := _flow_beside_stem(sensors, window, self.limits) if has_feedback else alone:
                # A leak from the start cannot be told from a live zero, so the words have to name both.
                ambiguous = finding == "passing" and not flow.been_tight
                found["flow"] = "never_tight" if ambiguous else finding
            if not has_feedback:
                return flow.motion
            throttled = not placed and sensors.switches.wanted in ("partway", None)
            if throttled and sensors.stem not in HELD.values():  # Switches cannot see it move there.
                if flow.motion in ("held_partway", "held_open"):
                    return "held_partway"
                if flow.motion == "moving":
                    return "moving"
        return "flow_conflict" if stem and sensors.flow_conflict and "flow" in window.live else stem

    def _notice_replacement(self, state: ValveState, window: Window) -> Measured:
        pulses = window.values("replaced" + self.suffix)
        if len(pulses):
            # Only a rising edge counts: an input left high must not hide faults for ever.
            if pulses.max() >= 0.5 and not state.replaced_input:
                state.sensors, state.replaced = Sensors(), True
            state.replaced_input = bool(pulses[-1] >= 0.5)
        # While the valve is out of service nothing is live and evidence is dropped, so this waits.
        if state.replaced and window.live:
            state.replaced = False
            return {"replaced": "yes"}
        return {}

    def _stem_motion(self, state: ValveState, window: Window, command: float | None) -> Motion | None:
        """Position takes priority over the switches. They keep learning, and take over if it dies."""
        suffix, sensors = self.suffix, state.sensors
        closed, opened = slice_median(window, "closed" + suffix), slice_median(window, "open" + suffix)
        contacts = state.contacts = Contacts(
            _contact(closed, state.contacts.closed, "closed" + suffix in window.live),
            _contact(opened, state.contacts.open, "open" + suffix in window.live),
        )
        switch = sensors.switch_hold.sample(
            opened if closed is None else closed, command, window.end_s, self.limits
        )
        position = sensors.position_hold.sample(
            slice_median(window, "position" + suffix), command, window.end_s, self.limits
        )
        motion = None
        if switch is not None and contacts != (None, None):
            motion = sensors.switches.update(switch, contacts, self.limits)
        if position is not None:
            motion = sensors.position.update(position, self.limits)
            if _switches_conflict(sensors, contacts, position, self.limits):
                motion = "switch_conflict"
        elif switch is None or "position" + suffix in window.live:
            return None
        sensors.stem = motion
        return motion


def has_stem(window: Window, suffix: str) -> bool:
    """Whether a valve's position or a limit switch of it is being read."""
    return not window.live.isdisjoint(("position" + suffix, "open" + suffix, "closed" + suffix))


def _contact(value: float | None, before: bool | None, live: bool) -> bool | None:
    if value is not None:
        return value >= 0.5
    return before if live else None


def _switches_conflict(sensors: Sensors, contacts: Contacts, position: Reading, limits: Limits) -> bool:
    level, command = sensors.position.level, position.command
    closed = sensors.closed_check.conflicts(contacts.closed, level, command, position, limits)
    return sensors.open_check.conflicts(contacts.open, 100 - level, 100 - command, position, limits) or closed


def _flow_beside_stem(sensors: Sensors, window: Window, limits: Limits) -> str | None:
    """What flow adds to position or switches. No flow past an open valve may be a stopped pump."""
    flow = sensors.flow
    at_seat = sensors.stem == "rests_closed"
    stuck_at_full = at_seat and flow.passage == "passing" and flow.motion == "held_open"
    sensors.flow_conflict = stuck_at_full or (sensors.flow_conflict and flow.waited_s > 0)
    if flow.held or sensors.stem in ("moving", "on_time"):
        sensors.flow_answers = False
    if sensors.stem in HELD.values():
        if flow.held:
            return "unchanged"
        sensors.flow_answers = sensors.flow_answers or _flow_follows(sensors, window, limits)
        if sensors.flow_answers:
            return "answers"
    if flow.passage == "passing" and (sensors.flow_conflict or not at_seat):
        return None
    return flow.passage


def _flow_follows(sensors: Sensors, window: Window, limits: Limits) -> bool:
    """Whether the flow has followed the command since the other feedback stopped."""
    flow, placed = sensors.flow, "position" in window.live
    if placed and sensors.position.frozen and flow.following is not None:
        # Both are measured over the same readings, or the last swing before a freeze would count.
        return flow.following and not flow.activity.shows_only_noise(limits)
    moved_s = (sensors.position if placed else sensors.switches).moved_s
    return flow.answered_s > moved_s + limits.flow.lag_s + sensors.flow_hold.step_s
