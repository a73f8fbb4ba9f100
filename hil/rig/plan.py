"""A scenario that has been read and checked as a whole, and is ready to run."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from edge.alarms.system import system_alarms
from edge.config.site import config_from_document
from edge.core import progress
from edge.core.documents import convert, read_toml
from edge.core.errors import InputError, suggest
from edge.profiles.loading import SHIPPED, profile_path
from edge.profiles.profile import Profile
from hil.rig.scenario import MAX_DURATION_S, DeviceTable, Scenario
from hil.rig.world import MAX_ROWS, World, world_of

SHIPPED_FOLDER = Path(__file__).parents[1] / "scenarios"
MONITOR = "subject"
STEP_S = 0.1
_RIGS_OWN_KEYS = ("name", "profile", "source", "units")


@dataclass(frozen=True)
class Plan:
    name: str
    scenario: Scenario
    """With absolute paths, so that a copy runs anywhere."""
    world: World
    devices: tuple[DeviceTable, ...]
    """With their channels filled in."""
    profile: Profile

    def steps(self) -> Iterator[tuple[float, float]]:
        """The start and end of each step in which a rig moves time on."""
        count = math.ceil(self.world.duration_s / STEP_S)
        for index in progress.task(f"{self.name}, steps", range(count), count):
            yield round(index * STEP_S, 6), round((index + 1) * STEP_S, 6)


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
    for table in ("device", "sensor_fault", "link_fault", "broker_outage", "command", "expect"):
        if isinstance(document.get(table), dict):
            raise InputError(f"{path}: write [[{table}]] with double brackets: there may be several.")
    scenario = convert({**document, **({} if seed is None else {"seed": seed})}, Scenario, str(path))
    folder = path.absolute().parent
    try:
        if scenario.profile not in SHIPPED:
            scenario = replace(scenario, profile=str(profile_path(scenario.profile, folder)))
        if scenario.recording is not None:
            scenario = replace(scenario, recording=str(folder / scenario.recording))
        world = world_of(scenario)
        devices = tuple(replace(d, channels=d.channels or world.channels) for d in scenario.devices)
        _check_devices(scenario, world, devices)
        _check_times(scenario, world)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    # Naming the columns lets the config's checks tell whether they suit the profile.
    sources = [{"name": d.name, "port": d.name, "format": "csv", "columns": d.channels} for d in devices]
    monitor = monitor_table(scenario, MONITOR, [device.name for device in devices])
    config = config_from_document({"site": "rig", "source": sources, "monitor": [monitor]}, path)
    profile = config.monitors[0].profile
    alarms = [*profile.alarms, *system_alarms(())]
    for table, entries in (("expect", scenario.expectations), ("command", scenario.commands)):
        for entry in entries:
            _require(entry.alarm, alarms, f"{path}: {table}: alarm")
    return Plan(path.stem, scenario, world, devices, profile)


def monitor_table(scenario: Scenario, name: str, sources: Collection[str]) -> dict[str, Any]:
    return scenario.monitor | {"name": name, "profile": scenario.profile, "source": list(sources)}


def source_table(device: DeviceTable, port: Path) -> dict[str, Any]:
    table: dict[str, Any] = {"name": device.name, "port": str(port), "format": device.format}
    # A header is sent only once, and a link fault may take it.
    return table | ({"columns": ["t", *device.channels]} if device.format == "csv" else {})


def _check_devices(scenario: Scenario, world: World, devices: tuple[DeviceTable, ...]) -> None:
    names = [device.name for device in devices]
    sent = [channel for device in devices for channel in device.channels]
    for what, counts in (("name", Counter(names)), ("channel", Counter(sent))):
        if twins := [name for name, count in counts.items() if count > 1]:
            raise InputError(f'device: the {what} "{twins[0]}" is used twice. Give each device its own.')
    for channel in sent:
        _require(channel, world.channels, "device: channel")
    for sensor in scenario.sensor_faults:
        _require(sensor.channel, sent, "sensor_fault: channel")
    for fault in scenario.link_faults:
        _require(fault.device, names, "link_fault: device")
    if scenario.recording and any(device.rate_hz for device in devices):
        raise InputError("device: a recording is sent at its own rate. Remove rate_hz.")
    if taken := [key for key in _RIGS_OWN_KEYS if key in scenario.monitor]:
        raise InputError(f'monitor: the rig sets "{taken[0]}" itself. Remove it.')
    if sum(device.rate_hz or world.rate_hz for device in devices) * world.duration_s > MAX_ROWS:
        raise InputError(f"would send more than {MAX_ROWS:,} rows. Shorten it, or lower a device's rate_hz.")


def _check_times(scenario: Scenario, world: World) -> None:
    if not 1 <= world.duration_s <= MAX_DURATION_S:
        raise InputError(f"lasts {world.duration_s:g} s, and must last from 1 to {MAX_DURATION_S:,} s.")
    starts_s = {
        "sensor_fault": [fault.at_s for fault in scenario.sensor_faults],
        "link_fault": [fault.at_s for fault in scenario.link_faults],
        "broker_outage": [outage.at_s for outage in scenario.broker_outages],
        "command": [command.at_s for command in scenario.commands],
        "expect": [expectation.between_s[0] for expectation in scenario.expectations],
    }
    for table, times in starts_s.items():
        if (last_s := max(times, default=0)) >= world.duration_s:
            raise InputError(f"{table}: {last_s:g} s is not before the end, at {world.duration_s:g} s.")
    for at_s in starts_s["command"]:
        if any(outage.covers(at_s) for outage in scenario.broker_outages):
            raise InputError(f"command: at {at_s:g} s the broker is out, so it would be lost. Send it later.")


def _require(name: str | None, known: Collection[str], what: str) -> None:
    if name is not None and name not in known:
        raise InputError(f'{what} "{name}" does not exist here. {suggest(name, known)}')
