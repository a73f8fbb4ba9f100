"""Command against feedback for one valve, with whichever sensors it has."""

from collections.abc import Mapping
from typing import ClassVar

import msgspec

from edge.core.messages import Command
from edge.signals.base import Measured, SliceSignal
from edge.signals.plant.command import MAY_HAVE_CHANGED
from edge.signals.plant.feedback import FLOW_STATES, Sensors
from edge.signals.plant.limits import Limits
from edge.signals.plant.meter import BELOW_LIVE_ZERO
from edge.signals.plant.strokes import HELD_MOTIONS, MOTIONS, Motion, Reading
from edge.signals.plant.switches import NO_CONTACTS, Contacts
from edge.signals.plant.valve_state import Names, ValveState, has_stem, names_of
from edge.signals.run import Feature, Window

FEATURES = {
    "motion": Feature(about="the valve's movement", states=MOTIONS),
    "motion_by_flow": Feature(about="the valve's movement, where only the flow shows it", states=MOTIONS),
    "flow": Feature(about="the flow", states=FLOW_STATES),
    "replaced": Feature(about="whether the valve was just replaced", states=("no", "yes")),
}
MAX_ONES = 5
_AGAINST_THE_COMMAND = HELD_MOTIONS | {"late", "passing", "never_tight", "steady"}
POLLED: dict[str, object] = {"slowest_poll_s": 60.0}
ON_CHANGE = POLLED | {"on_change": True}


class ValveFeedback(SliceSignal[ValveState], frozen=True, tag="valve"):
    reads_alarms: ClassVar[bool] = True

    number: int | None = None
    """Ends the names of its channels. A numbered valve has no flow meter of its own."""
    alarm: str = ""
    """The one that says that this valve is faulty."""
    categories: dict[str, str] = msgspec.field(
        default_factory=lambda: {"slow": "maintenance_required", "leaking": "out_of_specification"}
    )
    """The NE 107 category for each state of that alarm which is not a `failure`."""
    limits: Limits = Limits()

    def channels(self) -> tuple[str, ...]:
        names = names_of(self.number)
        own = names.command, names.position, names.open, names.closed, names.replaced
        return (*own, "flow") if self.number is None else own

    def channel_settings(self) -> Mapping[str, Mapping[str, object]]:
        names = names_of(self.number)
        polled = {channel: POLLED for channel in self.channels() if channel != names.replaced}
        return polled | {names.command: ON_CHANGE}

    def features(self) -> Mapping[str, Feature]:
        return FEATURES

    def alarms(self) -> tuple[str, ...]:
        return (self.alarm,) if self.alarm else ()

    def state_settings(self) -> object:
        return self.number, self.limits.flow.zero  # The rest of what it learns holds under any limits.

    def new_state(self) -> ValveState:
        return ValveState()

    def obey(self, state: ValveState, command: Command) -> bool:
        if command.part is None:
            # Taking every valve of a group for new would hide the faults of the others.
            meant = self.number is None or command.command == "relearn"
        else:
            part = str(command.part).removeprefix("valve")
            meant = part in ("", "1") if self.number is None else part == str(self.number)
        if meant:
            state.forget(replaced=command.command == "replaced")
        return meant

    def measure_slice(self, state: ValveState, window: Window) -> Measured:
        names, values, live, limits = names_of(self.number), window.medians, window.live, self.limits
        found: Measured = {}
        if names.replaced in values or state.replaced:
            _notice_replacement(state, window, names, found)
        t, sensors = window.end_s, state.sensors
        command = state.command.current(values.get(names.command), names.command in live, t, limits)
        if not state.in_percent:
            command = _unless_unscaled(state, window, names, command)
        placed = names.position in live
        switched = names.closed in live or names.open in live
        position = sensors.position_hold.sample(values.get(names.position), command, t, limits)
        if switched:
            switch = self._read_switches(state, window, names, command)
        else:
            switch, state.contacts = None, NO_CONTACTS
        motion = sensors.stem_motion(position, switch, state.contacts, placed, limits)
        if motion:
            found["motion"] = motion
        if metered := "flow" in live and self.number is None:
            flow = sensors.flow_hold.sample(values.get("flow"), command, t, limits)
            motion = self._add_flow(sensors, window, flow, motion, placed, placed or switched, found)
        if placed or switched or metered:
            if state.watched_s < window.start_s and self.alarm not in window.active:
                state.command.doubt(t)
            state.watched_s = t
        if state.command.doubted_s is not None or state.command.lost:
            self._check_command(state, window, names, found)
        if window.run.wants_status:
            self._publish(state, window, position, command, motion)
        return found

    def _publish(
        self,
        state: ValveState,
        window: Window,
        position: Reading | None,
        command: float | None,
        motion: Motion | None,
    ) -> None:
        """Bring the wear record up to date, and enter it in the status."""
        names, limits = names_of(self.number), self.limits
        placed, has_flow = names.position in window.live, "flow" in window.live
        if position:
            state.record_position(position, limits)
        elif command is not None and not placed and motion not in HELD_MOTIONS:
            fault = window.active.get(self.alarm)
            if fault is None or fault in self.categories:  # A failed valve may not be moving at all.
                state.wear.count_travel(command, limits)
        if state.sensors.has_timed_stroke() or state.stroke_s is None:
            state.record_strokes(limits)
        seen = state.command.value is not None and (has_flow or has_stem(window, names))
        window.status[names.category] = self._category(state, window, seen)
        window.status[names.cannot_see] = state.unseen(placed, has_flow, self.number is not None, limits)
        state.publish_wear(window.status, names)

    def _add_flow(
        self,
        sensors: Sensors,
        window: Window,
        reading: Reading | None,
        motion: Motion | None,
        placed: bool,
        stem: bool,
        found: Measured,
    ) -> Motion | None:
        """Enter what the flow shows, and give the finding on motion that then stands."""
        if reading:
            if stem:
                by_flow, finding = sensors.flow_beside_stem(reading, placed, self.limits)
            else:
                by_flow, finding = sensors.flow_alone(reading, self.limits)
            if by_flow:
                found.pop("motion", None)
                found["motion_by_flow"] = motion = by_flow
            if finding:
                found["flow"] = finding
        if sensors.flow.meter.broken:
            window.report("sensor_fault", BELOW_LIVE_ZERO, ["flow"])
        elif motion and stem and sensors.flow_conflict:
            found.pop("motion_by_flow", None)
            found["motion"] = motion = "flow_conflict"
        return motion

    def _check_command(self, state: ValveState, window: Window, names: Names, found: Measured) -> None:
        """A command that changed unheard must not make the valve look stuck."""
        command = state.command
        if command.doubted_s is not None:
            if against := [name for name, finding in found.items() if finding in _AGAINST_THE_COMMAND]:
                command.lose()
                for name in against:
                    del found[name]
            elif window.end_s - command.doubted_s > 2 * self.limits.max_travel_s:
                command.doubted_s = None
        if command.lost:
            window.report("sensor_fault", MAY_HAVE_CHANGED.format(names.command), [names.command])

    def _read_switches(
        self, state: ValveState, window: Window, names: Names, command: float | None
    ) -> Reading | None:
        closed, opened = window.medians.get(names.closed), window.medians.get(names.open)
        state.contacts = Contacts(
            _contact(closed, state.contacts.closed, names.closed in window.live),
            _contact(opened, state.contacts.open, names.open in window.live),
        )
        either = opened if closed is None else closed
        return state.sensors.switch_hold.sample(either, command, window.end_s, self.limits)

    def _category(self, state: ValveState, window: Window, seen: bool) -> str:
        """By NAMUR NE 107."""
        if not window.in_service:
            return "function_check"
        if fault := window.active.get(self.alarm):
            return self.categories.get(fault, "failure")
        return state.wear.category(self.limits) if seen else "unknown"


def _unless_unscaled(state: ValveState, window: Window, names: Names, command: float | None) -> float | None:
    """A coil that is on reads 1. Taken as 1 %, it would make a sound valve look stuck open."""
    state.in_percent = command not in (None, 0, 1)
    state.ones += command == 1
    if state.ones >= MAX_ONES and not state.in_percent:
        reason = f"{names.command} reads only 0 and 1, but must be in percent: scale it by 100"
        window.report("sensor_fault", reason, [names.command])
    return None if command == 1 else command


def _contact(value: float | None, before: bool | None, live: bool) -> bool | None:
    if value is not None:
        return value >= 0.5
    return before if live else None


def _notice_replacement(state: ValveState, window: Window, names: Names, found: Measured) -> None:
    pulses = window.values(names.replaced)
    if len(pulses):
        # Only a rising edge counts: an input left high must not hide faults for ever.
        if pulses.max() >= 0.5 and not state.replaced_input:
            state.forget(replaced=True)
        state.replaced_input = bool(pulses[-1] >= 0.5)
    # While the valve is out of service nothing is live and evidence is dropped, so this waits.
    if state.replaced and window.live:
        state.replaced, found["replaced"] = False, "yes"
