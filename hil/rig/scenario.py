"""What a scenario file may say. Times are seconds from the scenario's start."""

import math
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
from msgspec import Meta

from edge.core.messages import MAX_SHELVE_S, Command, EventKind, Priority
from edge.recordings.capture import Format, Layout, LinkKind
from edge.recordings.timestamps import DateOrder
from firmware_bridge.settings import Seconds
from hil.avr.firmware import FileName, Firmware
from hil.loop import LoopFault, Process
from hil.plant import PumpFault, ValveFault
from hil.readings import Drawing, Level, Rate
from hil.sensor_faults import SensorFaultKind
from hil.wearer import Activity, Direction

MAX_DURATION_S = 366 * 86_400
MAX_SEED = 2**32 - 1

Moment: TypeAlias = Annotated[float, Meta(ge=0, le=MAX_DURATION_S)]
Duration: TypeAlias = Annotated[float, Meta(ge=0.1, le=MAX_DURATION_S)]
Percent: TypeAlias = Annotated[float, Meta(ge=0, le=100)]


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class WearerStep(Table, frozen=True):
    do: Activity
    for_s: Duration
    direction: Direction | None = None

    def __post_init__(self) -> None:
        if self.direction and self.do not in ("fall", "collapse", "lie", "floor"):
            raise ValueError('direction applies only to "fall", "collapse", "lie" and "floor".')


class WearerTable(Table, frozen=True):
    timeline: Annotated[tuple[WearerStep, ...], Meta(min_length=1, max_length=10_000)]
    battery_percent: Percent | None = None


class ValveStep(Table, frozen=True):
    """Changes what it names. All else goes on as before."""

    for_s: Moment = 0.0
    valve: Annotated[int, Meta(ge=1, le=3)] | None = None
    command: Percent | tuple[Percent, ...] | None = None
    cycle_s: Duration | None = None
    wander: bool = False
    fault: ValveFault | None = None
    replace: bool = False

    def __post_init__(self) -> None:
        if (self.command is not None) + (self.cycle_s is not None) + self.wander > 1:
            raise ValueError("give only one of command, cycle_s and wander.")
        if self.fault and self.replace:
            raise ValueError("put fault and replace in separate steps.")


class ValvesTable(Table, frozen=True):
    timeline: Annotated[tuple[ValveStep, ...], Meta(min_length=1, max_length=10_000)]
    count: Literal[1, 3] = 1
    travel_s: Duration = 3.0

    def __post_init__(self) -> None:
        for number, step in enumerate(self.timeline, 1):
            if isinstance(step.command, tuple) and (step.valve or len(step.command) != self.count):
                raise ValueError(f"step {number}: a list of commands has {self.count} entries, and no valve.")
            if (step.valve or 1) > self.count:
                raise ValueError(f"step {number} names valve {step.valve}. Set count = 3.")
            if self.count > 1 and step.valve is None and (step.fault or step.replace):
                raise ValueError(f"step {number} must say which valve, such as valve = 2.")


class PumpStep(Table, frozen=True):
    for_s: Moment = 0.0
    mode: Annotated[int, Meta(ge=0, le=9)] | None = None
    fault: PumpFault | None = None
    repair: bool = False


class PumpTable(Table, frozen=True):
    timeline: Annotated[tuple[PumpStep, ...], Meta(min_length=1, max_length=10_000)]


class LoopStep(Table, frozen=True):
    for_s: Moment = 0.0
    fault: LoopFault | None = None
    repair: bool = False


class LoopTable(Table, frozen=True):
    timeline: Annotated[tuple[LoopStep, ...], Meta(min_length=1, max_length=10_000)]
    process: Process = "flow"
    log_s: Annotated[float, Meta(ge=1, le=60)] = 1.0
    band_percent: Annotated[float, Meta(gt=0, le=50)] | None = None


class DeviceTable(Table, frozen=True):
    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}\Z")] = "device"
    channels: tuple[str, ...] = ()
    rate_hz: Rate | None = None
    format: Format | None = None
    link: LinkKind | None = None
    timeout_s: Seconds | None = None
    clock_start_s: Annotated[float, Meta(ge=0, le=4_294_967)] = 0.0
    clock_step_s: Seconds | None = None
    drift_ppm: Annotated[float, Meta(ge=-10_000, le=10_000)] = 0.0

    @property
    def clock_rate(self) -> float:
        return 1 + self.drift_ppm / 1e6


class Interval(Table, frozen=True, kw_only=True):
    at_s: Moment
    for_s: Duration | None = None
    """None lasts to the end."""

    @property
    def end_s(self) -> float:
        return self.at_s + (self.for_s or math.inf)

    def covers(self, at_s: float) -> bool:
        return self.at_s <= at_s < self.end_s


class FailingSensor(Interval, frozen=True):
    channel: str
    kind: SensorFaultKind
    limit: Annotated[float, Meta(gt=0)] | None = None

    def __post_init__(self) -> None:
        if (self.kind == "clipped") != (self.limit is not None):
            raise ValueError('the kind "clipped" needs a limit, and the other kinds take none.')


class LinkFault(Interval, frozen=True):
    kind: Literal["drop", "corrupt", "delay", "burst", "unplug", "reset"]
    device: str | None = None
    """None is every device."""
    share: Annotated[float, Meta(gt=0, le=1)] | None = None
    delay_s: Duration | None = None

    def __post_init__(self) -> None:
        if self.share is not None and self.kind not in ("drop", "corrupt"):
            raise ValueError('share applies only to the kinds "drop" and "corrupt".')
        if (self.kind in ("delay", "burst")) != (self.delay_s is not None):
            raise ValueError('a "delay" or "burst" needs delay_s, and the other kinds take none.')

    @property
    def end_s(self) -> float:
        boot_s = 1.0
        return self.at_s + (self.for_s or (boot_s if self.kind == "reset" else math.inf))


class TimedCommand(Command, frozen=True, kw_only=True):
    at_s: Moment

    @property
    def message(self) -> Command:
        return msgspec.convert(self, Command, from_attributes=True)


class Crash(Table, frozen=True):
    """The daemon is killed, and started again."""

    at_s: Moment
    for_s: Duration = 1.0


class Press(Table, frozen=True):
    button: str
    at_s: Moment
    for_s: Duration = 0.5


class NotifyStep(Table, frozen=True):
    """A config's `[[notify]]` table without its address, which the rig supplies."""

    name: Annotated[str, Meta(min_length=1, max_length=100)]
    after_s: Annotated[float, Meta(ge=0, le=MAX_SHELVE_S)] = 0.0
    events: tuple[EventKind, ...] | None = None
    alarms: tuple[str, ...] = ()
    min_priority: Priority = "low"
    down: Interval | None = None
    """When its channel refuses every message."""

    def table(self, command: list[str]) -> dict[str, Any]:
        keys = msgspec.to_builtins(msgspec.structs.replace(self, down=None))
        return {**keys, "after_s": self.after_s, "command": command}


class Expectation(Table, frozen=True):
    """An alarm's event, a message about one, or words of the monitor's status."""

    between_s: tuple[Moment, Moment]
    alarm: str | tuple[str, ...] = ()
    """Of several, any will do."""
    event: EventKind = "raised"
    because: str | tuple[str, ...] = ()
    notify: str | None = None
    status: dict[str, str | tuple[float, float]] = {}
    """A word, or the range of a measure."""
    throughout: bool = False
    stays: bool = False
    optional: bool = False

    def __post_init__(self) -> None:
        if self.between_s[0] > self.between_s[1]:
            raise ValueError("between_s is [earliest, latest].")
        if bool(self.alarm) == bool(self.status):
            raise ValueError('give an alarm, or else a status such as status.protection = "protected".')
        if self.status and (self.because or self.notify or self.event != "raised"):
            raise ValueError("because, notify and event apply only to an alarm.")
        if self.throughout and not self.status:
            raise ValueError("throughout applies only to a status. For an alarm, use stays.")
        if self.stays and self.event != "raised":
            raise ValueError('stays applies only to the event "raised".')

    @property
    def phrases(self) -> tuple[str, ...]:
        return _listed(self.because)

    @property
    def alarms(self) -> tuple[str, ...]:
        return _listed(self.alarm)

    @property
    def what(self) -> str:
        if self.status:
            return " and ".join(
                f'{key} "{value}"' if isinstance(value, str) else f"{key} from {value[0]:g} to {value[1]:g}"
                for key, value in self.status.items()
            )
        return f"{self.notify} told of " * bool(self.notify) + f"{' or '.join(self.alarms)} {self.event}"

    def __str__(self) -> str:
        reason = " because of " + " and ".join(f'"{words}"' for words in self.phrases) if self.phrases else ""
        first_s, last_s = (f"{at_s:.10g}" for at_s in self.between_s)
        when = f"throughout {first_s} to {last_s}" if self.throughout else f"between {first_s} and {last_s}"
        return f"{self.what} {when} s{reason}"


def _listed(words: str | tuple[str, ...]) -> tuple[str, ...]:
    return tuple(filter(None, (words,) if isinstance(words, str) else words))


class RecordingTable(Table, frozen=True):
    """With the options of `edgemon replay`."""

    file: FileName
    map: dict[str, str] = {}
    scale: dict[str, Level] = {}
    offset: dict[str, Level] = {}
    rate: Annotated[float, Meta(ge=1e-6, le=1e6)] | None = None
    dates: DateOrder | None = None

    def __post_init__(self) -> None:
        if 0 in self.scale.values() or self.scale.get("t", 1) < 0:
            raise ValueError("scale: a factor cannot be 0, and that of t must be positive.")


class CaptureTable(Layout, frozen=True, kw_only=True):
    """With a `format`, its keys replace those that the capture holds."""

    file: FileName

    def __post_init__(self) -> None:
        if self.format is None and self.source_keys() != Layout().source_keys():
            raise ValueError("to change how its bytes are read, give the format too.")


class Scenario(Table, frozen=True):
    profile: str
    about: str = ""
    seed: Annotated[int, Meta(ge=0, le=MAX_SEED)] = 1
    noise: Annotated[float, Meta(ge=0, le=1000)] = 1.0
    monitor: dict[str, Any] = {}
    wearer: WearerTable | None = None
    valves: ValvesTable | None = None
    pump: PumpTable | None = None
    loop: LoopTable | None = None
    recording: FileName | RecordingTable | None = None
    capture: FileName | CaptureTable | None = None
    readings: dict[str, Drawing] = {}
    presses: tuple[Press, ...] = msgspec.field(default=(), name="press")
    firmware: FileName | Firmware | None = None
    devices: Annotated[tuple[DeviceTable, ...], Meta(min_length=1, max_length=16)] = msgspec.field(
        default=(DeviceTable(),), name="device"
    )
    sensor_faults: tuple[FailingSensor, ...] = msgspec.field(default=(), name="sensor_fault")
    link_faults: tuple[LinkFault, ...] = msgspec.field(default=(), name="link_fault")
    broker_outages: tuple[Interval, ...] = msgspec.field(default=(), name="broker_outage")
    crashes: tuple[Crash, ...] = msgspec.field(default=(), name="crash")
    notify: Annotated[tuple[NotifyStep, ...], Meta(max_length=32)] = ()
    commands: tuple[TimedCommand, ...] = msgspec.field(default=(), name="command")
    expectations: tuple[Expectation, ...] = msgspec.field(default=(), name="expect")

    def __post_init__(self) -> None:
        parts = (self.wearer, self.valves, self.pump, self.loop, self.recording, self.capture)
        if (count := sum(part is not None for part in parts)) > 1 or not (count or self.readings):
            raise ValueError(
                "a scenario has exactly one of [wearer], [valves], [pump], [loop], recording and capture, "
                "or else only [readings.CHANNEL] tables."
            )
        if self.capture is not None and (
            self.readings or self.presses or self.firmware or self.sensor_faults or len(self.devices) > 1
        ):
            raise ValueError(
                "a capture is the bytes of one device, so it takes no readings, press, firmware, "
                "sensor_fault or second device."
            )
