"""What a scenario file may say. Times are seconds from the scenario's start."""

import math
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
from msgspec import Meta

from edge.core.messages import Command, EventKind
from firmware_bridge.settings import StreamFormat
from hil.plant import PumpFault, ValveFault
from hil.sensor_faults import SensorFaultKind
from hil.wearer import Activity, Direction

MAX_DURATION_S = 86_400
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


class DeviceTable(Table, frozen=True):
    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}\Z")] = "device"
    channels: tuple[str, ...] = ()
    rate_hz: Annotated[float, Meta(ge=0.1, le=1000)] | None = None
    format: StreamFormat = "frames"
    clock_start_s: Annotated[float, Meta(ge=0, le=4_294_967)] = 0.0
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
    kind: Literal["drop", "corrupt", "delay", "unplug", "reset"]
    device: str | None = None
    """None is every device."""
    share: Annotated[float, Meta(gt=0, le=1)] | None = None
    delay_s: Duration | None = None

    def __post_init__(self) -> None:
        if self.share is not None and self.kind not in ("drop", "corrupt"):
            raise ValueError('share applies only to the kinds "drop" and "corrupt".')
        if (self.kind == "delay") != (self.delay_s is not None):
            raise ValueError('the kind "delay" needs delay_s, and the other kinds take none.')

    @property
    def end_s(self) -> float:
        boot_s = 1.0
        return self.at_s + (self.for_s or (boot_s if self.kind == "reset" else math.inf))


class TimedCommand(Command, frozen=True, kw_only=True):
    at_s: Moment

    @property
    def message(self) -> Command:
        return msgspec.convert(self, Command, from_attributes=True)


class Expectation(Table, frozen=True):
    alarm: str
    between_s: tuple[Moment, Moment]
    event: EventKind = "raised"
    because: str = ""
    stays: bool = False
    optional: bool = False

    def __post_init__(self) -> None:
        if self.between_s[0] > self.between_s[1]:
            raise ValueError("between_s is [earliest, latest].")
        if self.stays and self.event != "raised":
            raise ValueError('stays applies only to the event "raised".')

    def __str__(self) -> str:
        reason = f' because of "{self.because}"' if self.because else ""
        return f"{self.alarm} {self.event} between {self.between_s[0]:g} and {self.between_s[1]:g} s{reason}"


class Scenario(Table, frozen=True):
    profile: str
    about: str = ""
    seed: Annotated[int, Meta(ge=0, le=MAX_SEED)] = 1
    noise: Annotated[float, Meta(ge=0, le=1000)] = 1.0
    monitor: dict[str, Any] = {}
    wearer: WearerTable | None = None
    valves: ValvesTable | None = None
    pump: PumpTable | None = None
    recording: str | None = None
    devices: Annotated[tuple[DeviceTable, ...], Meta(min_length=1, max_length=16)] = msgspec.field(
        default=(DeviceTable(),), name="device"
    )
    sensor_faults: tuple[FailingSensor, ...] = msgspec.field(default=(), name="sensor_fault")
    link_faults: tuple[LinkFault, ...] = msgspec.field(default=(), name="link_fault")
    broker_outages: tuple[Interval, ...] = msgspec.field(default=(), name="broker_outage")
    commands: tuple[TimedCommand, ...] = msgspec.field(default=(), name="command")
    expectations: tuple[Expectation, ...] = msgspec.field(default=(), name="expect")

    def __post_init__(self) -> None:
        if sum(part is not None for part in (self.wearer, self.valves, self.pump, self.recording)) != 1:
            raise ValueError("a scenario has exactly one of [wearer], [valves], [pump] and recording.")
