"""True cases that a classifier recognises, against which personalising measures what it would lose."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge.core.arrays import FloatArray
from edge.core.errors import InputError
from edge.profiles.loading import profile_path


class Reference(NamedTuple):
    features: tuple[str, ...]
    rows: FloatArray
    """Cases by features."""
    margins: FloatArray
    """By how much each case's log odds passed the alarm's threshold."""

    def write(self, path: Path) -> None:
        table = np.column_stack([self.rows, self.margins]).astype(np.float16)
        np.savez_compressed(path, features=self.features, table=table)


def read_reference(name: str, folder: Path) -> Reference:
    """From the profile's folder or, for a copy of a shipped profile, from beside that."""
    path = folder / name if (folder / name).exists() else profile_path("fall").parent / name
    try:
        with np.load(path) as arrays:
            table, features = arrays["table"].astype(float), tuple(arrays["features"].tolist())
    except Exception as error:  # numpy raises many kinds for a file that is not its own.
        raise InputError(f"{folder / name}: cannot be read as a classifier's reference cases.") from error
    return Reference(features, table[:, :-1], table[:, -1])
