"""The ways in which a contraction can be carried out: in plain numbers, in logarithms, or for a maximum."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edge.core.arrays import FloatArray

SMALLEST_SAFE = 1e-280
"""Numbers above this have all their digits, with room to spare for a sum of lost terms."""
_FEW_TERMS = 1500
_TERMS_AT_ONCE = 2**20


@dataclass(frozen=True, slots=True, eq=False)
class Arithmetic:
    zero: float
    lift: Callable[[FloatArray], FloatArray]
    """From plain numbers."""
    proportions: Callable[[FloatArray], FloatArray]
    """To plain numbers, up to a common factor."""
    multiply: Callable[[FloatArray, FloatArray], FloatArray]
    matmul: Callable[[FloatArray, FloatArray], FloatArray]
    """As numpy's, so either operand may be a vector or a stack of matrices."""
    dot: Callable[[FloatArray, FloatArray], FloatArray]
    """The same without stacks, which in plain numbers has half the overhead."""


def log(values: FloatArray) -> FloatArray:
    with np.errstate(divide="ignore"):
        return np.log(values)


def _unchanged(values: FloatArray) -> FloatArray:
    return values


def _proportions(logs: FloatArray) -> FloatArray:
    return np.exp(logs - float(logs.max(initial=-1e300)))


def _with_vectors(
    matmul: Callable[[FloatArray, FloatArray], FloatArray], left: FloatArray, right: FloatArray
) -> FloatArray:
    if right.ndim == 1:
        return matmul(left, right[:, None])[..., 0]
    if left.ndim == 1:
        if right.ndim == 2:
            return matmul(left[None], right)[0, :]
        return matmul(np.broadcast_to(left, (*right.shape[:-2], 1, len(left))), right)[..., 0, :]
    return matmul(left, right)


def _log_matmul(left: FloatArray, right: FloatArray) -> FloatArray:
    """Exact over any range. Entries that a product of scaled rows would lose are summed term by term."""
    if left.size * right.shape[-1] <= _FEW_TERMS:
        return np.asarray(np.logaddexp.reduce(left[..., None] + right[..., None, :, :], axis=-2))
    left_peak = left.max(axis=-1, keepdims=True, initial=-1e300)
    right_peak = right.max(axis=-2, keepdims=True, initial=-1e300)
    scaled = np.exp(left - left_peak) @ np.exp(right - right_peak)
    result: FloatArray = log(scaled) + left_peak + right_peak
    doubtful = scaled < SMALLEST_SAFE
    if doubtful.any():
        doubtful &= np.isfinite(left).astype(np.float32) @ np.isfinite(right).astype(np.float32) > 0
        places, columns = np.argwhere(doubtful), right.swapaxes(-1, -2)
        count = max(1, _TERMS_AT_ONCE // left.shape[-1])
        for start in range(0, len(places), count):
            *stack, row, column = places[start : start + count].T
            terms = left[*stack, row] + columns[*stack, column]
            result[*stack, row, column] = np.logaddexp.reduce(terms, axis=-1)
    return result


def _max_matmul(left: FloatArray, right: FloatArray) -> FloatArray:
    count = max(1, _TERMS_AT_ONCE * left.shape[-1] // (left.size * right.shape[-1]))
    best = None
    for start in range(0, left.shape[-1], count):
        terms = left[..., start : start + count, None] + right[..., None, start : start + count, :]
        peaks: FloatArray = np.maximum.reduce(terms, axis=-2)
        best = peaks if best is None else np.maximum(best, peaks, out=best)
    assert best is not None
    return best


_LOG_MATMUL = functools.partial(_with_vectors, _log_matmul)
_MAX_MATMUL = functools.partial(_with_vectors, _max_matmul)

PLAIN = Arithmetic(0.0, _unchanged, _unchanged, np.multiply, np.matmul, np.ndarray.dot)
LOGS = Arithmetic(-np.inf, log, _proportions, np.add, _LOG_MATMUL, _LOG_MATMUL)
BEST = Arithmetic(-np.inf, log, _proportions, np.add, _MAX_MATMUL, _MAX_MATMUL)
