"""Array types, and a median."""

from array import array
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

FloatArray: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
IntArray: TypeAlias = np.ndarray[Any, np.dtype[np.intp]]
BoolArray: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]

if TYPE_CHECKING:
    Floats: TypeAlias = array[float]
    """A list of numbers in single precision, for a state that thousands of monitors hold."""
else:
    Floats = array


def no_floats() -> Floats:
    return array("f")


def median(values: Iterable[float]) -> float:
    """Those of numpy and of `statistics` are slower, and each imports a megabyte."""
    ranked = np.sort(values) if isinstance(values, np.ndarray) else sorted(values)
    return float(ranked[len(ranked) // 2] + ranked[(len(ranked) - 1) // 2]) / 2
