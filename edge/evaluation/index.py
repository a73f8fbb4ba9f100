"""An index: a table of recordings, with what really happened in each."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from edge.core.errors import InputError, suggest
from edge.recordings.sheets import Sheet, SheetRow, fold, is_missing, read_sheet

LABELS = ("normal", "fall", "fault")
_COLUMNS = ("file", "label", "subject", "activity", "fault_start", "fault_end", "healthy_until")


@dataclass(frozen=True)
class Trial:
    file: str
    """As the index spells it."""
    path: Path
    subject: str
    label: str
    activity: str
    fault_start_s: float | None = None
    fault_end_s: float = math.inf
    healthy_until_s: float | None = None
    """From here to the fault, or to the end, nobody knows."""

    @property
    def is_normal(self) -> bool:
        return self.label == "normal"

    def check_span(self, start_s: float, end_s: float) -> None:
        """A fault outside its recording is on another clock, and would be scored as a miss."""
        if self.fault_start_s is not None and (self.fault_start_s > end_s or self.fault_end_s < start_s):
            raise InputError(
                f"{self.path}: runs from {start_s:.12g} to {end_s:.12g} s, so its fault, from "
                f"{self.fault_start_s:.12g} s, is outside it. Give its start and end in those seconds."
            )


def read_index(path: Path) -> list[Trial]:
    sheet = read_sheet(path, _COLUMNS)
    if not sheet.rows:
        raise InputError(f"{path}: lists no recordings. Add a row for each, with its file and label.")
    return [_trial(sheet, row) for row in sheet.rows]


def read_indexes(paths: Iterable[Path]) -> list[Trial]:
    trials: dict[Path, Trial] = {}
    for path in paths:
        for trial in read_index(path):
            if trials.setdefault(trial.path.resolve(), trial) is not trial:
                raise InputError(
                    f'{path}: "{trial.file}" is listed twice, and would count twice. Remove one.'
                )
    return list(trials.values())


def _trial(sheet: Sheet, row: SheetRow) -> Trial:
    def text(name: str) -> str:
        column = sheet.find(name)
        return "" if column is None or is_missing(row.cells[column]) else row.cells[column]

    def seconds(name: str) -> float | None:
        return sheet.number(row, sheet.require(name)) if text(name) else None

    file, label = row.cells[sheet.require("file")], row.cells[sheet.require("label")]
    path = sheet.path.parent / file.replace("\\", "/")
    if fold(label) not in LABELS:
        raise InputError(f'{sheet.where(row)}: "{label}" is not a label. {suggest(label, LABELS)}')
    if not path.is_file():
        raise InputError(
            f'{sheet.where(row)}: there is no file "{file}". Paths start at the index\'s folder.'
        )
    start_s, end_s, label = seconds("fault_start"), seconds("fault_end"), fold(label)
    if label == "normal" and start_s is not None:
        raise InputError(
            f"{sheet.where(row)}: a normal recording has no fault_start. Correct one or the other."
        )
    if end_s is not None and (start_s is None or end_s < start_s):
        raise InputError(f"{sheet.where(row)}: fault_end needs a fault_start that is no later.")
    if (until_s := seconds("healthy_until")) is not None and start_s is not None and until_s > start_s:
        raise InputError(f"{sheet.where(row)}: healthy_until is later than fault_start. Correct one of them.")
    subject, activity = text("subject") or file, text("activity") or label
    return Trial(file, path, subject, label, activity, start_s, math.inf if end_s is None else end_s, until_s)
