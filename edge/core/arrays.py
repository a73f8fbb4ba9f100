"""Array types, and a median."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

FloatArray: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
IntArray: TypeAlias = np.ndarray[Any, np.dtype[np.intp]]
BoolArray: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]


def median(values: Iterable[float]) -> float:
    """Those of numpy and of `statistics` each import a megabyte, which the daemon cannot spare."""
    ranked = sorted(values)
    return float(ranked[len(ranked) // 2] + ranked[(len(ranked) - 1) // 2]) / 2
