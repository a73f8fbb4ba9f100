"""The public recordings of an accelerometer on the trunk, parsed once."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge.core.arrays import FloatArray
from edge.evaluation.index import Trial, read_index
from edge.evaluation.parallel import Mapper
from edge.recordings.reader import read_recording
from firmware_bridge.samples import Samples

AXES = ("ax", "ay", "az")
ACTED = ("sisfall", "sfu", "fallalld_waist", "fallalld_neck", "kfall")
LIVING = ("harth", "har70", "dsads")


class Recording(NamedTuple):
    data_set: str
    trial: Trial
    t: FloatArray
    g: FloatArray
    """Rows by axes."""

    @property
    def is_fall(self) -> bool:
        return not self.trial.is_normal

    @property
    def person(self) -> str:
        """The two halves of FallAllD have the same people."""
        return f"{self.data_set.partition('_')[0]}/{self.trial.subject}"

    @property
    def samples(self) -> Samples:
        return Samples(self.t, AXES, self.g)


def recordings(data: Path, cache: Path | None, mapper: Mapper) -> Iterator[Recording]:
    """`cache` keeps each set as arrays. Empty it if the data change."""
    for name in ACTED + LIVING:
        trials, saved = read_index(data / name / "index.csv"), cache and cache / f"{name}.npz"
        if saved and saved.exists():
            with np.load(saved) as arrays:
                tables = np.split(arrays["rows"], arrays["ends"][:-1])
        else:
            tables = mapper(_table, trials, f"Reading {name}")
            if saved:
                saved.parent.mkdir(parents=True, exist_ok=True)
                np.savez(saved, rows=np.concatenate(tables), ends=np.cumsum(list(map(len, tables))))
        for trial, table in zip(trials, tables, strict=True):
            yield Recording(name, trial, table[:, 0], table[:, 1:])


def _table(trial: Trial) -> FloatArray:
    chunks = read_recording(trial.path)
    return np.vstack([np.column_stack([c.t, c.values[:, list(map(c.channels.index, AXES))]]) for c in chunks])
