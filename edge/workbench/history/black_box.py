"""An alarm's black box as a folder of files that `edgemon replay` takes, on this computer or another."""

import copy
import math
import shutil
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from edge.core.errors import InputError
from edge.core.messages import Event
from edge.profiles.loading import load_profile
from edge.profiles.profile import Profile
from edge.recordings.columns import TIME, Columns
from edge.recordings.replay import read_for, replay
from edge.recordings.unit_checks import gravity_channels
from edge.recordings.writer import RecordingWriter
from edge.storage.records import BlackBox
from edge.workbench.history.periods import Logged
from edge.workbench.history.tables import write_json_lines

LAST = "last"
ONSETS = ("raised", "suppressed")


@dataclass(frozen=True)
class Unpacked:
    replay_command: list[str]
    raised: Event | None
    """The same alarm at the same `t`, if the replay raises it."""
    problem: str | None = None
    """Why it could not be replayed."""


def find_box(period: Logged, occurrence: str) -> BlackBox:
    """`occurrence` may be the start of one, or "last" for the newest in the period."""
    kept = set(period.reader.black_box_occurrences())
    onsets = (e.occurrence for e in period.events() if e.event in ONSETS and e.occurrence in kept)
    raised = list(dict.fromkeys(onsets))
    found = raised[-1:] if occurrence == LAST else [o for o in raised if o.startswith(occurrence)]
    if len(found) > 1:
        raise InputError(f'--black-box "{occurrence}": {len(found)} occurrences start so. Give more of it.')
    if not found or (box := period.reader.black_box(found[0])) is None:
        raise InputError(
            f'--black-box "{occurrence}": there is none. `edgemon export` lists the occurrences. '
            "Tests and the alarms of `system` have no box, and old boxes are pruned."
        )
    return box


def unpack(box: BlackBox, period: Logged, folder: Path) -> Unpacked:
    """Write a new folder, and replay what was written."""
    try:
        folder.mkdir(parents=True)
    except FileExistsError:
        raise InputError(f"{folder}: exists already. Choose another name, or remove it first.") from None
    try:
        return _write_and_replay(box, period, folder)
    except BaseException:
        shutil.rmtree(folder)
        raise


def _write_and_replay(box: BlackBox, period: Logged, folder: Path) -> Unpacked:
    samples_path, state_path = folder / "samples.csv", folder / "state.bin"
    profile_path = folder / Path(f"{box.monitor}.toml").name  # A replay's monitor takes the profile's name.
    _write_profile(box, profile_path)
    profile, problem = None, None
    try:
        profile = load_profile(profile_path, packages=period.packages)
    except InputError as error:  # The readings are worth having even so.
        problem = str(error)
    state_path.write_bytes(box.state)
    with RecordingWriter(
        samples_path, _columns_for(box, profile) if profile else box.samples.channels
    ) as writer:
        writer.write(box.samples)
    with (folder / "events.jsonl").open("w", encoding="utf-8") as file:
        events = period.reader.events(box.monitor)
        write_json_lines((event for event in events if event.occurrence == box.occurrence), file)

    command = ["edgemon", "replay", _argument(profile_path), _argument(samples_path)]
    command += ["--state", _argument(state_path)]
    command += [word for package in period.packages for word in ("--signal-package", package)]
    if profile is None:
        return Unpacked(command, None, problem)
    columns = Columns()
    try:
        list(read_for(profile, samples_path, columns))
    except InputError:  # Replay doubts the units of a broken sensor, but the daemon took them as they are.
        columns = Columns(scales=dict.fromkeys([TIME, *gravity_channels(profile)], 1.0))
        command += ["--scale", f"{','.join(columns.scales)}=1"]
    raises = (
        event
        for output in replay(profile, samples_path, columns, box.state)
        for event in output.events
        if event.alarm == box.alarm
        and event.event in ONSETS
        and math.isclose(event.t, box.t, abs_tol=1e-5, rel_tol=0)
    )
    return Unpacked(command, next(raises, None))


def _write_profile(box: BlackBox, path: Path) -> None:
    """The profile as it ran, with copies of the model files that it names."""
    document = copy.deepcopy(box.profile)
    advice = [alarm["advice"] for alarm in document.get("alarms", {}).values() if "advice" in alarm]
    for number, table in enumerate((t for t in (document, *advice) if "model" in t), 1):
        original = Path(box.profile_path).parent / table["model"]
        table["model"] = f"models/{number}-{original.name}"
        (path.parent / "models").mkdir(exist_ok=True)
        shutil.copyfile(original, path.parent / table["model"])
    path.write_text(tomli_w.dumps(document), encoding="utf-8")


def _columns_for(box: BlackBox, profile: Profile) -> list[str]:
    """A channel that was silent throughout still needs its column."""
    channels = list(box.samples.channels)
    if profile.missing_channels(channels):
        channels += profile.needs[0]
    if set(axes := gravity_channels(profile)) & set(channels):
        channels += axes
    return list(dict.fromkeys(channels))


def _argument(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)
