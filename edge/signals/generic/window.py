"""Statistics over the latest slices, each of which gives one number."""

from collections.abc import Callable, Mapping
from typing import Annotated, Literal

import msgspec
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge.core.arrays import FloatArray
from edge.signals.base import SOLE
from edge.signals.generic.sole import SoleFeature
from edge.signals.run import Run

MAX_SLICES = 10_000
_BLOCK_CELLS = 200_000
_ROUNDING_S = 1e-6


class Recent(msgspec.Struct):
    rows: FloatArray
    """The slices before this run: their ends, and then each input."""


class WindowStatistic(SoleFeature[Recent], frozen=True, kw_only=True, tag="window"):
    of: str
    statistic: Literal["mean", "spread", "slope", "range", "reversals", "correlation"]
    window_s: Annotated[float, msgspec.Meta(gt=0, le=1e9)]
    other: str | None = None
    """The second input of a correlation."""
    deadband: Annotated[float, msgspec.Meta(ge=0)] = 0.0
    """A reversal must go back by more than this."""
    min_count: Annotated[int, msgspec.Meta(ge=1)] = 3

    def __post_init__(self) -> None:
        if (self.statistic == "correlation") != (self.other is not None):
            raise ValueError('"other" and statistic = "correlation" go together.')

    def check_slice(self, slice_s: float) -> None:
        if not self.min_count <= self._slices(slice_s) <= MAX_SLICES:
            raise ValueError(
                f"window_s must span {self.min_count} to {MAX_SLICES} slices, which last {slice_s:g} s each."
            )

    def inputs(self) -> tuple[str, ...]:
        return (self.of,) if self.other is None else (self.of, self.other)

    def new_state(self) -> Recent:
        return Recent(np.empty((1 + len(self.inputs()), 0)))

    def measure(self, state: Recent, run: Run) -> Mapping[str, FloatArray]:
        width, count = self._slices(run.slice_s), len(run)
        new = np.array([run.end_s, *map(run.value, self.inputs())])
        new[1:, np.isnan(new[1:]).any(axis=0)] = np.nan
        padding = np.full((len(new), width - 1 - state.rows.shape[1]), np.nan)
        rows = np.concatenate([padding, state.rows, new], axis=1)
        state.rows = rows[:, count:].copy()
        windows = sliding_window_view(rows, width, axis=1)
        step = max(1, _BLOCK_CELLS // width)
        with np.errstate(all="ignore"):
            result = np.concatenate([self._of(windows[:, i : i + step]) for i in range(0, count, step)])
        # Old readings are no evidence about a slice that has none.
        return {SOLE: np.where(np.isfinite(result) & ~np.isnan(new[1]), result, np.nan)}

    def _slices(self, slice_s: float) -> int:
        return round(self.window_s / slice_s)

    def _of(self, windows: FloatArray) -> FloatArray:
        age_s = windows[0, :, -1:] - windows[0]
        present = ~np.isnan(windows[1]) & (age_s < self.window_s - _ROUNDING_S)
        counts = present.sum(axis=1)
        values = np.where(present, windows[1], np.nan)

        def mean(cells: FloatArray) -> FloatArray:
            means: FloatArray = np.ascontiguousarray(np.where(present, cells, 0.0)).sum(axis=1) / counts
            return means

        def covariance(a: FloatArray, b: FloatArray) -> FloatArray:
            # The newest cell goes first, so that a constant has a variance of exactly 0.
            a, b = a - a[:, -1:], b - b[:, -1:]
            return mean((a - mean(a)[:, None]) * (b - mean(b)[:, None]))

        other = windows[-1]
        statistics: Mapping[str, Callable[[], FloatArray]] = {
            "mean": lambda: mean(values),
            "spread": lambda: np.sqrt(covariance(values, values)),
            "slope": lambda: -covariance(age_s, values) / covariance(age_s, age_s),
            "range": lambda: np.fmax.reduce(values, axis=1) - np.fmin.reduce(values, axis=1),
            "reversals": lambda: np.array([_reversals(row, self.deadband) for row in values.tolist()], float),
            "correlation": lambda: (
                covariance(values, other) / np.sqrt(covariance(values, values) * covariance(other, other))
            ),
        }
        return np.where(counts >= self.min_count, statistics[self.statistic](), np.nan)


def _reversals(values: list[float], deadband: float) -> int:
    turns, direction, low, high = 0, 0, np.inf, -np.inf
    for value in values:  # NaN fails every comparison, and so is passed over.
        low, high = value if value < low else low, value if value > high else high
        moved = 1 if direction <= 0 and value - low > deadband else 0
        moved = -1 if direction >= 0 and high - value > deadband else moved
        if moved:
            turns, direction, low, high = turns + bool(direction), moved, value, value
    return turns
