"""Array types."""

from typing import Any, TypeAlias

import numpy as np

FloatArray: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
IntArray: TypeAlias = np.ndarray[Any, np.dtype[np.intp]]
BoolArray: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]
