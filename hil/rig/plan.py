"""A scenario that has been read and checked as a whole, and is ready to run."""

import dataclasses
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from msgspec.structs import replace

from edge.config.monitors import LoadedProfiles
from edge.config.site import Config, config_from_document
from edge.core.documents import convert, convert_each, read_toml
from edge.core.errors import InputError, suggest
from edge.profiles.loading import SHIPPED, profile_path
from edge.profiles.profile import Profile
from edge.recordings.capture import Capture
from hil.avr.board import Board
from hil.avr.firmware import REFERENCE, Firmware, Input, load_firmware
from hil.readings import Drawing
from hil.rig.checks import check_devices, check_names, check_times
from hil.rig.devices import completed, layout_of, source_table, unused_location
from hil.rig.files import maps_columns, read_captured, read_recorded
from hil.rig.scenario import CaptureTable, DeviceTable, RecordingTable, Scenario
from hil.rig.steps import step_end_s
from hil.rig.world import World, captured_world, world_of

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
    is_plotted: bool = True
    """Otherwise a run need not keep its readings and beliefs."""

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
        return _planned(
            replace(self.scenario, firmware=program, devices=devices), self.config.path, self.profile.packages
        )

    def source_table(self, device: DeviceTable, location: Mapping[str, object]) -> dict[str, Any]:
        return source_table(device, layout_of(self.firmware, self.capture), location)


def shipped_scenarios() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED_FOLDER.glob("*.toml"))}


def load_plan(name_or_path: str | Path, seed: int | None = None, packages: Sequence[str] = ()) -> Plan:
    path, shipped = Path(name_or_path), shipped_scenarios()
    if not path.suffix and not path.is_file():
        if str(name_or_path) not in shipped:
            hint = suggest(str(name_or_path), shipped)
            raise InputError(f'"{name_or_path}" is neither a shipped scenario nor a file. {hint}')
        path = shipped[str(name_or_path)]
    return plan_from_document(read_toml(path), path, seed, packages)


def plan_from_document(
    document: Mapping[str, Any], path: Path, seed: int | None = None, packages: Sequence[str] = ()
) -> Plan:
    """`path` names the scenario, and other paths in it are relative to its folder.

    `packages` are those from which its profile may import signals.
    """
    try:
        return _planned(_scenario({**document, **({} if seed is None else {"seed": seed})}), path, packages)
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


def _planned(scenario: Scenario, path: Path, packages: Sequence[str]) -> Plan:
    folder = path.absolute().parent
    if taken := [key for key in _RIGS_OWN_KEYS if key in scenario.monitor]:
        raise InputError(f'monitor: the rig sets "{taken[0]}" itself. Remove it.')
    if scenario.profile not in SHIPPED:
        scenario = replace(scenario, profile=str(profile_path(scenario.profile, folder)))
    names = dict.fromkeys(device.name for device in scenario.devices)
    config_of = partial(_config, scenario, path, packages, {})
    profile = config_of([{"name": name, "port": name} for name in names]).monitors[0].profile
    recorded, capture, firmware = None, None, None
    if (recording := scenario.recording) is not None:
        recording = RecordingTable(recording) if isinstance(recording, str) else recording
        scenario = replace(scenario, recording=replace(recording, file=str(folder / recording.file)))
        recorded = read_recorded(recording, folder / recording.file, scenario, profile)
    if (table := scenario.capture) is not None:
        table = CaptureTable(file=table) if isinstance(table, str) else table
        scenario = replace(scenario, capture=replace(table, file=str(folder / table.file)))
        recorded = captured_world(capture := read_captured(table, folder / table.file))
    if scenario.firmware is not None:
        firmware = load_firmware(scenario.firmware, folder)
        Board(firmware, ()).close()  # Only simavr knows its parts and their pins.
        scenario = scenario if scenario.firmware in REFERENCE else replace(scenario, firmware=firmware)

    world = world_of(scenario, recorded)
    devices = tuple(completed(d, world, profile, firmware, capture) for d in scenario.devices)
    check_devices(scenario, world, devices, firmware, profile)
    check_times(scenario, world, devices, profile)
    check_names(scenario, profile)
    layout = layout_of(firmware, capture)
    sources = [source_table(d, layout, unused_location(d, number)) for number, d in enumerate(devices, 1)]
    if not layout:
        _check_channels(scenario, devices, profile, config_of)
    return Plan(path.stem, scenario, world, devices, config_of(sources), recorded, firmware, capture)


def _config(
    scenario: Scenario, path: Path, packages: Sequence[str], loaded: LoadedProfiles, sources: Sources
) -> Config:
    monitor = monitor_table(scenario, MONITOR, [source["name"] for source in sources])
    notify = [step.table(["unused"]) for step in scenario.notify]
    document = {"site": "rig", "source": sources, "monitor": [monitor], "notify": notify}
    return config_from_document(document | {"signal_packages": packages}, path, loaded)


def _check_channels(
    scenario: Scenario,
    devices: tuple[DeviceTable, ...],
    profile: Profile,
    config_of: Callable[[Sources], Config],
) -> None:
    if maps_columns(scenario):  # Naming the columns lets the config's checks follow the mapping.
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
