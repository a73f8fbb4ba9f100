"""The black boxes that people have marked real or false, as an index for `evaluate` and `fit`."""

import csv
import shutil
from pathlib import Path

from edge.core.errors import InputError
from edge.core.messages import Event
from edge.evaluation.labels import labels_of, scored_alarms
from edge.profiles.loading import profile_from_document
from edge.recordings.cells import safe_cell
from edge.recordings.writer import create_text
from edge.storage.records import BlackBox
from edge.workbench.history.black_box import ONSETS, unpack
from edge.workbench.history.periods import Logged

_COLUMNS = ("file", "label", "subject", "activity", "time", "by", "note")


def export_marked(period: Logged, folder: Path) -> tuple[int, list[str]]:
    """Write a new folder. Returns the number of boxes, and notes on what was left out."""
    verdicts = period.reader.verdicts(period.monitor)
    occurrences = dict.fromkeys(e.occurrence for e in period.events() if e.event in ONSETS)
    if not (marked := [verdicts[occurrence] for occurrence in occurrences if occurrence in verdicts]):
        raise InputError("no alarm of this period has been marked. `edgemon mark` or the page does that.")
    if folder.exists():
        raise InputError(f"{folder}: exists already. Choose another name, or remove it first.")
    folder.mkdir(parents=True)
    try:
        return _write(marked, period, folder)
    except BaseException:
        shutil.rmtree(folder)
        raise


def _write(marked: list[Event], period: Logged, folder: Path) -> tuple[int, list[str]]:
    rows: list[list[str]] = []
    notes, profiles = [], set()
    for verdict in marked:
        what = f"{verdict.alarm} of {verdict.monitor} ({verdict.occurrence[:8]})"
        if (box := period.reader.black_box(verdict.occurrence)) is None:
            notes.append(f"{what} has no black box.")
        elif (label := _label_if_real(box, period)) is None:
            notes.append(f"{what} is left out: the profile's labels are not about that alarm.")
        else:
            profiles.add(box.profile_path)
            name = f"{len(rows) + 1}-{Path(box.occurrence[:8]).name}"
            unpack(box, period, folder / name)
            about = (box.monitor, f"{verdict.verdict} alarm", box.time, verdict.by or "", verdict.note or "")
            label = label if verdict.verdict == "real" else "normal"
            rows.append([f"{name}/samples.csv", label, *map(safe_cell, about)])
    if len(profiles) > 1:
        raise InputError(
            "the marked alarms are of several profiles, and an index is for one. Give --monitor."
        )
    if not rows:
        raise InputError(f"there is nothing to write: {notes[0]}")
    with create_text(folder / "index.csv") as file:
        csv.writer(file, lineterminator="\n").writerows([_COLUMNS, *rows])
    return len(rows), notes


def _label_if_real(box: BlackBox, period: Logged) -> str | None:
    profile = profile_from_document(box.profile, Path(box.profile_path), packages=period.packages)
    if box.alarm not in scored_alarms(profile):
        return None
    return next((label for label in labels_of(profile).index if label != "normal"), "fault")
