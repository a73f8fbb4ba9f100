"""The recording or capture that a scenario names."""

from pathlib import Path

from msgspec.structs import replace

from edge.core.errors import InputError
from edge.profiles.profile import Profile
from edge.recordings.capture import Capture, read_capture
from edge.recordings.columns import Columns
from edge.recordings.reader import read_recording
from edge.recordings.replay import read_for
from hil.rig.scenario import CaptureTable, RecordingTable, Scenario
from hil.rig.world import World, recorded_world


def maps_columns(scenario: Scenario) -> bool:
    return bool(scenario.monitor.keys() & {"channels", "column_pattern"})


def read_recorded(table: RecordingTable, path: Path, scenario: Scenario, profile: Profile) -> World:
    """As `replay` reads it, unless the scenario itself deals in the file's columns."""
    columns = Columns(table.map, table.scale, table.offset, table.rate, table.dates)
    named = {channel for device in scenario.devices for channel in device.channels}
    try:
        if maps_columns(scenario) or named - profile.channels.keys():
            return recorded_world(read_recording(path, None, columns), path)
        return recorded_world(read_for(profile, path, columns), path)
    except InputError as error:
        if " --" not in str(error):
            raise
        example = '{ file = "a.csv", map = { t = "ms" }, scale = { t = 0.001 }, rate = 50 }'
        raise InputError(f"{error} In a scenario, options are keys, as in recording = {example}.") from None


def read_captured(table: CaptureTable, path: Path) -> Capture:
    capture = read_capture(path)
    source = replace(capture.source, **table.source_keys()) if table.format else capture.source
    if source.format is None:
        raise InputError(
            f"capture: the format of {path.name} was not recognised when it was made. "
            f'Give it, as in capture = {{ file = "{path.name}", format = "csv" }}.'
        )
    return Capture(source, capture.entries)
