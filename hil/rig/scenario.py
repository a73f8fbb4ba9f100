"""What a scenario file may say. Times are seconds from the scenario's start."""

import math
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from edge.core.messages import MAX_SHELVE_S, Command, EventKind, Priority
from edge.recordings.capture import Format, Layout, LinkKind
from edge.recordings.timestamps import DateOrder
from firmware_bridge.settings import Seconds
from hil.avr.firmware import FileName, Firmware
from hil.readings import Drawing, Level, Rate
from hil.rig.expectation import Expectation
from hil.rig.tables import Duration, Moment, Table
from hil.rig.timelines import LoopTable, PumpTable, ValvesTable, WearerTable
from hil.sensor_faults import SensorFaultKind

MAX_SEED = 2**32 - 1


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


class RecordingTable(Table, frozen=True):
    """With the options of `edgemon replay`."""

    file: FileName
    map: dict[str, str] = msgspec.field(default_factory=dict)
    scale: dict[str, Level] = msgspec.field(default_factory=dict)
    offset: dict[str, Level] = msgspec.field(default_factory=dict)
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
    monitor: dict[str, Any] = msgspec.field(default_factory=dict)
    wearer: WearerTable | None = None
    valves: ValvesTable | None = None
    pump: PumpTable | None = None
    loop: LoopTable | None = None
    recording: FileName | RecordingTable | None = None
    capture: FileName | CaptureTable | None = None
    readings: dict[str, Drawing] = msgspec.field(default_factory=dict)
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
