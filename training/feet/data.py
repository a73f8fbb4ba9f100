"""The public recordings of foot force, as loads: 0 is a foot in the air and 1 the peak of a step."""

import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge.core.arrays import FloatArray
from edge.evaluation.parallel import Mapper
from edge.recordings.reader import read_recording
from edge.signals.wearer.foot import SIDES
from firmware_bridge.samples import Samples

RATE_HZ = 100
_STEP_PEAK = 1.1
"""In body weights."""
_SEATED_BELOW = 0.35


def rows(seconds: float) -> int:
    return round(seconds * RATE_HZ)


class SitDown(NamedTuple):
    loads: FloatArray
    """From the last steps until just before the wearer rises."""
    seated: int
    """The first row on the seat."""
    end: int
    """The row of the recording that follows."""

    def lengthened(self, seconds: float) -> FloatArray:
        """The settled part is played backwards and forwards for so much longer."""
        settled = self.seated + rows(0.7)
        tail = np.pad(self.loads[settled:], ((0, rows(seconds)), (0, 0)), mode="reflect")
        return np.vstack([self.loads[:settled], tail])


class Session(NamedTuple):
    name: str
    subject: str
    recorded: Samples
    loads: FloatArray
    """At `RATE_HZ`."""
    sit_down: SitDown | None
    stride_s: float | None
    """As the authors timed it."""


def sessions(folder: Path, mapper: Mapper) -> list[Session]:
    """`folder` is gaitndd or plantar."""
    with (folder / "index.csv").open() as index:
        return mapper(
            lambda row: read_session(folder, row), list(csv.DictReader(index)), f"Reading {folder.name}"
        )


def read_session(folder: Path, row: dict[str, str]) -> Session:
    chunks = list(read_recording(folder / row["file"]))
    t = np.concatenate([chunk.t for chunk in chunks])
    values = np.vstack([chunk.values[:, list(map(chunk.channels.index, SIDES))] for chunk in chunks])
    even = np.column_stack([np.interp(np.arange(0, t[-1], 1 / RATE_HZ), t, column) for column in values.T])
    name, recorded = row["file"].partition(".")[0], Samples(t, SIDES, values)
    if "sit_start" in row:
        loads = even / (_STEP_PEAK * np.median(even.sum(axis=1)))
        sit_down = _sit_down(loads, rows(float(row["sit_start"])), rows(float(row["sit_end"])))
        return Session(name, row["subject"], recorded, loads, sit_down, None)
    low, high = np.nanpercentile(even[: rows(120)], [5, 95], axis=0)
    return Session(
        name, row["subject"], recorded, (even - low) / (high - low), None, float(row["median_stride_s"])
    )


def _sit_down(loads: FloatArray, start: int, stop: int) -> SitDown:
    """The authors' span includes the last steps and the rising. The seat is its longest light stretch."""
    total = loads[start:stop].sum(axis=1)
    smooth = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(total, 10, "edge"), 21), axis=1)
    stretches = np.flatnonzero(np.diff(smooth < _SEATED_BELOW, prepend=False, append=False)).reshape(-1, 2)
    seated, rising = start + stretches[np.diff(stretches).argmax()]
    first, end = min(start, seated - rows(1.5)), rising - rows(0.5)
    return SitDown(loads[first:end], seated - first, end)
