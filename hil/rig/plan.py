"""A scenario that has been read and checked as a whole, and is ready to run."""

import dataclasses
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from msgspec.structs import replace

from edge.config.monitors import LoadedProfiles
from edge.config.site import Config, config_from_document
from edge.config.template import slow_timeout_s
from edge.core.documents import convert, convert_each, read_toml
from edge.core.errors import InputError, suggest
from edge.profiles.loading import SHIPPED, profile_path
from edge.profiles.profile import Profile
from edge.recordings.capture import Capture, Layout, read_capture
from edge.recordings.columns import Columns
from edge.recordings.reader import read_recording
from edge.recordings.replay import read_for
from firmware_bridge.settings import MAX_SECONDS
from firmware_bridge.sources import DEFAULT_TIMEOUT_S
from firmware_bridge.transports.choice import BURSTY_TIMEOUT_S
from hil.avr.board import Board
from hil.avr.firmware import REFERENCE, Firmware, Input, load_firmware
from hil.readings import Drawing
from hil.rig.checks import check_devices, check_names, check_times
from hil.rig.scenario import CaptureTable, DeviceTable, RecordingTable, Scenario
from hil.rig.steps import step_end_s
from hil.rig.world import World, captured_world, recorded_world, world_of

SHIPPED_FOLDER = Path(__file__).parents[1] / "scenarios"
MONITOR = "subject"
_RIGS_OWN_KEYS = ("name", "profile", "source", "units")
_ARRAYS = (
    "device",
    "sensor_fault",
    "link_fault",
    "broker_outage",
    "command",
    "expect",
    "press",
    "notify",
    "crash",
)
_UNUSED_LOCATIONS: dict[str, tuple[str, str]] = {
    "serial": ("port", "{0}"),
    "socket": ("port", "socket://unused.invalid:{0}"),
    "rfc2217": ("port", "rfc2217://unused.invalid:{0}"),
    "ble": ("port", "ble://00:00:00:00:00:{0:02}"),
    "topic": ("topic", "{0}"),
    "command": ("command", "unused"),
}

Sources: TypeAlias = list[dict[str, Any]]


@dataclass(frozen=True)
class Plan:
    name: str
    scenario: Scenario
    """With absolute paths, so that a copy runs anywhere."""
    world: World
    devices: tuple[DeviceTable, ...]
    """With their channels, format, link and timeout filled in."""
    config: Config
    """A site with these devices, at addresses that are never opened."""
    recorded: World | None
    firmware: Firmware | None
    capture: Capture | None

    @property
    def profile(self) -> Profile:
        return self.config.monitors[0].profile

    @property
    def end_s(self) -> float:
        """Of the last step."""
        return step_end_s(math.nextafter(self.world.duration_s, 0))

    def steps(self) -> Iterator[tuple[float, float]]:
        start_s, last_s = 0.0, self.end_s
        while start_s < last_s:
            yield start_s, (start_s := step_end_s(start_s))

    def with_seed(self, seed: int) -> "Plan":
        scenario = replace(self.scenario, seed=seed)
        return dataclasses.replace(self, scenario=scenario, world=world_of(scenario, self.recorded))

    def on_firmware(self, program: str) -> "Plan":
        """Each device is a board, with that firmware's own clock, rate and format."""
        devices = tuple(
            replace(table, channels=device.channels, rate_hz=None, format=None, clock_start_s=0.0)
            for table, device in zip(self.scenario.devices, self.devices, strict=True)
        )
        return _planned(replace(self.scenario, firmware=program, devices=devices), self.config.path)

    def source_table(self, device: DeviceTable, location: Mapping[str, object]) -> dict[str, Any]:
        return _source_table(device, _layout(self.firmware, self.capture), location)


def shipped_scenarios() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED_FOLDER.glob("*.toml"))}


def load_plan(name_or_path: str | Path, seed: int | None = None) -> Plan:
    path, shipped = Path(name_or_path), shipped_scenarios()
    if not path.suffix and not path.is_file():
        if str(name_or_path) not in shipped:
            hint = suggest(str(name_or_path), shipped)
            raise InputError(f'"{name_or_path}" is neither a shipped scenario nor a file. {hint}')
        path = shipped[str(name_or_path)]
    return plan_from_document(read_toml(path), path, seed)


def plan_from_document(document: Mapping[str, Any], path: Path, seed: int | None = None) -> Plan:
    """`path` names the scenario, and other paths in it are relative to its folder."""
    try:
        return _planned(_scenario({**document, **({} if seed is None else {"seed": seed})}), path)
    except InputError as error:
        # The rig's config has no file, and its monitor no name that the user knows.
        message = str(error).removeprefix(f"{path}: ").replace(f'monitor "{MONITOR}": ', "")
        raise InputError(f"{path}: {message}") from None


def monitor_table(scenario: Scenario, name: str, sources: Collection[str]) -> dict[str, Any]:
    return scenario.monitor | {"name": name, "profile": scenario.profile, "source": list(sources)}


def _scenario(document: Mapping[str, Any]) -> Scenario:
    for table in _ARRAYS:
        if isinstance(document.get(table), dict):
            raise InputError(f"write [[{table}]] with double brackets: there may be several.")
    if not isinstance(readings := document.get("readings", {}), dict) or "timeline" in readings:
        raise InputError("give each channel a table with its name, such as [readings.celsius].")
    firmware = document.get("firmware")
    inputs = firmware.get("inputs") if isinstance(firmware, dict) else None
    convert_each(readings, Drawing, "readings")
    convert_each(inputs, Input, "firmware.inputs")
    return convert(document, Scenario, "")


def _planned(scenario: Scenario, path: Path) -> Plan:
    folder = path.absolute().parent
    if taken := [key for key in _RIGS_OWN_KEYS if key in scenario.monitor]:
        raise InputError(f'monitor: the rig sets "{taken[0]}" itself. Remove it.')
    if scenario.profile not in SHIPPED:
        scenario = replace(scenario, profile=str(profile_path(scenario.profile, folder)))
    names = dict.fromkeys(device.name for device in scenario.devices)
    config_of = partial(_config, scenario, path, {})
    profile = config_of([{"name": name, "port": name} for name in names]).monitors[0].profile
    recorded, capture, firmware = None, None, None
    if (recording := scenario.recording) is not None:
        recording = RecordingTable(recording) if isinstance(recording, str) else recording
        scenario = replace(scenario, recording=replace(recording, file=str(folder / recording.file)))
        recorded = _recorded(recording, folder / recording.file, scenario, profile)
    if (table := scenario.capture) is not None:
        table = CaptureTable(file=table) if isinstance(table, str) else table
        scenario = replace(scenario, capture=replace(table, file=str(folder / table.file)))
        recorded = captured_world(capture := _capture(table, folder / table.file))
    if scenario.firmware is not None:
        firmware = load_firmware(scenario.firmware, folder)
        Board(firmware, ()).close()  # Only simavr knows its parts and their pins.
        scenario = scenario if scenario.firmware in REFERENCE else replace(scenario, firmware=firmware)

    world = world_of(scenario, recorded)
    devices = tuple(_device(d, world, profile, firmware, capture) for d in scenario.devices)
    check_devices(scenario, world, devices, firmware, profile)
    check_times(scenario, world, devices, profile)
    check_names(scenario, profile)
    layout, sources = _layout(firmware, capture), []
    for number, device in enumerate(devices, 1):
        key, address = _UNUSED_LOCATIONS[device.link or ""]
        location = {key: [address] if key == "command" else address.format(number)}
        sources.append(_source_table(device, layout, location))
    if not layout:
        _check_channels(scenario, devices, profile, config_of)
    return Plan(path.stem, scenario, world, devices, config_of(sources), recorded, firmware, capture)


def _config(scenario: Scenario, path: Path, loaded: LoadedProfiles, sources: Sources) -> Config:
    monitor = monitor_table(scenario, MONITOR, [source["name"] for source in sources])
    notify = [step.table(["unused"]) for step in scenario.notify]
    document = {"site": "rig", "source": sources, "monitor": [monitor], "notify": notify}
    return config_from_document(document, path, loaded)


def _maps_columns(scenario: Scenario) -> bool:
    return bool(scenario.monitor.keys() & {"channels", "column_pattern"})


def _check_channels(
    scenario: Scenario,
    devices: tuple[DeviceTable, ...],
    profile: Profile,
    config_of: Callable[[Sources], Config],
) -> None:
    if _maps_columns(scenario):  # Naming the columns lets the config's checks follow the mapping.
        sources = [{"name": d.name, "port": d.name, "format": "csv", "columns": d.channels} for d in devices]
        config_of(sources)
        return
    for name in scenario.readings:
        if name not in profile.channels:
            hint = suggest(name, profile.channels)
            raise InputError(f'readings: profile "{profile.name}" has no channel "{name}". {hint}')
    sent = [channel for device in devices for channel in device.channels]
    if lacking := profile.missing_channels(
        c for c in profile.channels if c.casefold() in map(str.casefold, sent)
    ):
        raise InputError(f"{lacking}, but the scenario sends {', '.join(sent)}.")


def _recorded(table: RecordingTable, path: Path, scenario: Scenario, profile: Profile) -> World:
    """As `replay` reads it, unless the scenario itself deals in the file's columns."""
    columns = Columns(table.map, table.scale, table.offset, table.rate, table.dates)
    named = {channel for device in scenario.devices for channel in device.channels}
    try:
        if _maps_columns(scenario) or named - profile.channels.keys():
            return recorded_world(read_recording(path, None, columns), path)
        return recorded_world(read_for(profile, path, columns), path)
    except InputError as error:
        if " --" not in str(error):
            raise
        example = '{ file = "a.csv", map = { t = "ms" }, scale = { t = 0.001 }, rate = 50 }'
        raise InputError(f"{error} In a scenario, options are keys, as in recording = {example}.") from None


def _capture(table: CaptureTable, path: Path) -> Capture:
    capture = read_capture(path)
    source = replace(capture.source, **table.source_keys()) if table.format else capture.source
    if source.format is None:
        raise InputError(
            f"capture: the format of {path.name} was not recognised when it was made. "
            f'Give it, as in capture = {{ file = "{path.name}", format = "csv" }}.'
        )
    return Capture(source, capture.entries)


def _layout(firmware: Firmware | None, capture: Capture | None) -> Layout | None:
    """How to read bytes that the rig does not encode itself."""
    return capture.source if capture else firmware


def _device(
    table: DeviceTable, world: World, profile: Profile, firmware: Firmware | None, capture: Capture | None
) -> DeviceTable:
    layout = _layout(firmware, capture)
    wired = tuple(name for name in world.channels if not firmware or name in firmware.inputs)
    channels, link = table.channels or wired, table.link or (capture.source.link if capture else "serial")
    timeout_s = DEFAULT_TIMEOUT_S if link == "serial" else BURSTY_TIMEOUT_S
    if layout:
        timeout_s = max(timeout_s, slow_timeout_s(profile) or 0, (capture and capture.source.timeout_s) or 0)
    elif (interval_s := 1 / (table.rate_hz or world.rate_of(channels))) > 0.51 * timeout_s:
        timeout_s = min(3 * interval_s, MAX_SECONDS)
    wire_format = layout.format if layout else table.format or "frames"
    return replace(
        table, channels=channels, format=wire_format, link=link, timeout_s=table.timeout_s or timeout_s
    )


def _source_table(
    device: DeviceTable, layout: Layout | None, location: Mapping[str, object]
) -> dict[str, Any]:
    # A header is sent only once, and a link fault may take it.
    columns = ("t", *device.channels) if device.format == "csv" else ()
    keys = (layout or Layout(format=device.format, columns=columns)).source_keys()
    return {"name": device.name, **location, "timeout_s": device.timeout_s, **keys}
