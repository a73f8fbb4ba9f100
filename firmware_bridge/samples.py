"""The one form in which readings travel, whatever they came from."""

from typing import Any, TypeAlias

import msgspec
import numpy as np

FloatArray: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]


class Samples(msgspec.Struct, frozen=True, eq=False, gc=False):
    """Rows of readings. The arrays are shared between consumers, so nobody writes to them."""

    t: FloatArray
    """Seconds, one per row: finite and never decreasing, also from one chunk to the next."""
    channels: tuple[str, ...]
    values: FloatArray
    """Rows by channels. NaN is a missing reading."""

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, rows: slice) -> "Samples":
        return Samples(self.t[rows], self.channels, self.values[rows])
