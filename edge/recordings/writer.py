"""Samples to a recording that reads back exactly."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Self, TextIO

import numpy as np

from edge.core.errors import InputError
from edge.recordings.cells import safe_cell
from edge.recordings.columns import TIME
from edge.recordings.files import open_binary
from firmware_bridge.samples import Samples


def create_text(path: Path, overwrite: bool = False) -> TextIO:
    try:
        return io.TextIOWrapper(open_binary(path, "wb" if overwrite else "xb"), encoding="utf-8")
    except FileExistsError:
        raise InputError(f"{path}: exists already. Choose another name, or remove it first.") from None


class RecordingWriter:
    def __init__(self, path: Path, channels: Sequence[str], overwrite: bool = False) -> None:
        self._positions = {channel: position for position, channel in enumerate(channels, 1)}
        self._file = create_text(path, overwrite)
        csv.writer(self._file, lineterminator="\n").writerow([TIME, *map(safe_cell, channels)])

    def write(self, samples: Samples) -> None:
        """`samples` may hold any of the writer's channels, in any order."""
        table = np.full((len(samples), 1 + len(self._positions)), np.nan)
        table[:, 0] = samples.t
        table[:, [self._positions[channel] for channel in samples.channels]] = samples.values
        text = "".join(",".join(map(repr, row)) + "\n" for row in table.tolist())
        self._file.write(text.replace("nan", "").replace(".0,", ",").replace(".0\n", "\n"))

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
