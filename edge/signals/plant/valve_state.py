"""All that is remembered of one valve, and the status that is published from it."""

import functools

import msgspec

from edge.signals.plant.command import CommandState
from edge.signals.plant.feedback import Sensors
from edge.signals.plant.limits import Limits
from edge.signals.plant.saved import Saved
from edge.signals.plant.strokes import Reading
from edge.signals.plant.switches import NO_CONTACTS, Contacts
from edge.signals.plant.wear import Wear
from edge.signals.run import Window


class Names(msgspec.Struct, frozen=True):
    """Of one valve's channels and status. Its number, if it has one, takes the place of the braces."""

    command: str = "command{}"
    position: str = "position{}"
    open: str = "open{}"
    closed: str = "closed{}"
    replaced: str = "replaced{}"
    cannot_see: str = "cannot_see{}"
    travel: str = "travel{}_percent"
    reversals: str = "reversals{}"
    cycles: str = "cycles{}"
    deviation: str = "deviation{}_percent"
    dead_band: str = "dead_band{}_percent"
    stroke: str = "stroke{}_s"
    stroke_change: str = "stroke_change{}_percent"
    category: str = "ne107"


@functools.cache
def names_of(number: int | None) -> Names:
    names = Names(
        *(name.format("" if number is None else number) for name in msgspec.structs.astuple(Names()))
    )
    return names if number is None else msgspec.structs.replace(names, category=f"ne107_{number}")


def has_stem(window: Window, names: Names) -> bool:
    """Whether a valve's position or a limit switch of it is being read."""
    live = window.live
    return names.position in live or names.open in live or names.closed in live


class ValveState(Saved):
    sensors: Sensors = msgspec.field(default_factory=Sensors)
    wear: Wear = msgspec.field(default_factory=Wear)
    command: CommandState = msgspec.field(default_factory=CommandState)
    watched_s: float = 0.0
    """The end of the latest slice in which feedback was live."""
    contacts: Contacts = NO_CONTACTS
    stroke_s: float | None = None
    """The longest of the learned stroke times. None until it has been looked up."""
    in_percent: bool = False
    """Whether the command has ever been anything but 0 or 1."""
    ones: int = 0
    replaced_input: bool = False
    replaced: bool = False

    def forget(self, replaced: bool) -> None:
        self.sensors, self.stroke_s = Sensors(), None
        if replaced:
            self.wear, self.replaced = Wear(), True

    def record_position(self, reading: Reading, limits: Limits) -> None:
        position, wear = self.sensors.position, self.wear
        # Only what may be noise is smoothed, or quick movements would be lost.
        change = reading.value - wear.position
        is_noise = abs(change) < limits.position.move_percent and not reading.resumed
        wear.position += limits.smoothing * change if is_noise else change
        wear.count_travel(wear.position, limits)
        if position.stroke is None:
            wear.deviation.add(abs(position.error), limits.wear.memory_readings)
            wear.compare(position.response.command_mean, position.response.mean, reading.step_s, limits)

    def record_strokes(self, limits: Limits) -> None:
        stroke_times = self.sensors.stroke_times()
        self.stroke_s = max(one.seconds for one in stroke_times.values())
        for kind, one in stroke_times.items():
            if one.latest:
                self.wear.add_stroke(kind, one.latest, limits)
                one.latest = None

    def publish_wear(self, status: dict[str, str | float], names: Names) -> None:
        wear = self.wear
        status[names.travel] = wear.travel_percent
        status[names.reversals] = wear.reversals
        status[names.cycles] = wear.cycles
        if wear.deviation.count:
            status[names.deviation] = wear.deviation.value
        if wear.dead_band_percent is not None:
            status[names.dead_band] = wear.dead_band_percent
        if self.stroke_s:
            status[names.stroke] = self.stroke_s
        if wear.stroke_change_percent is not None:
            status[names.stroke_change] = wear.stroke_change_percent

    def unseen(self, placed: bool, has_flow: bool, shares_flow: bool, limits: Limits) -> str:
        """The faults that would pass unnoticed now. `placed`: the position is being read."""
        flow, unseen = self.sensors.flow, []
        if not has_flow or (
            not shares_flow and (not flow.meter.full or flow.action.reverse or flow.missing or flow.held)
        ):
            unseen.append("leaking")
        if not (self.stroke_s or limits.travel_s or (placed and self.sensors.position.ramp_times[1].seconds)):
            unseen.append("slow")
        throttled = not placed and limits.end_percent < (self.command.value or 0.0) < 100 - limits.end_percent
        if throttled and not (
            has_flow and flow.response.could_show_freeze(limits.response) and not flow.is_shut_off(limits)
        ):
            unseen.append("stuck_partway")
        return ", ".join(unseen) or "nothing"
