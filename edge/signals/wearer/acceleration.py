"""Three axes at any rate, as one vector for each cell, with short gaps filled in.

Cells are whole multiples of a power of two. Their running sums are therefore exact, and no mean over a
window depends on where a run began.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge.core.arrays import FloatArray, IntArray
from edge.signals.run import Series
from edge.signals.wearer.cells import CELL_S, cell_count

X, Y, Z, SIZE, VIBRATION, READINGS, IS_CLIPPED, JUMP, AGE = range(COLUMNS := 9)
"""The columns of a cell. VIBRATION is the standard deviation of its readings, JUMP is the change across
a gap, and AGE counts cells since the last long gap."""

_STEPS_PER_G = 1024
_LARGEST_G = 100.0
_INFINITE_G = 1e29
_ROUNDING_S = 2e-6
_SAMPLING_CELLS = 3
"""A hole no longer than this is only a low rate."""


class Limits(NamedTuple):
    impossible_g: float
    lowest_range_g: float


def cells_read(
    axes: Sequence[Series], start_s: FloatArray, per_slice: int, largest_g: list[float], limits: Limits
) -> tuple[IntArray, FloatArray]:
    """The numbers, within the run, of the cells that have readings; and those cells.

    `largest_g` is the largest reading of each axis so far, and is kept up to date.
    """
    count = len(start_s) * per_slice
    table = np.zeros((count, COLUMNS))
    for axis, (t, values, bounds) in enumerate(axes):
        if not axis or t is not axes[axis - 1].t:
            slices = np.repeat(np.arange(len(start_s)), np.diff(bounds))
            within = ((t - start_s[slices] + _ROUNDING_S) / CELL_S).astype(np.intp)
            cells = slices * per_slice + np.minimum(within, per_slice - 1)
        kept, sizes_g = cells, np.abs(values)
        if sizes_g.max(initial=0.0) > limits.lowest_range_g:
            values, largest_g[axis] = _without_infinities(values, largest_g[axis], limits)
            repeats = (values[1:] == values[:-1]) & (slices[1:] == slices[:-1])
            table[cells[1:][repeats & (sizes_g[1:] > limits.lowest_range_g)], IS_CLIPPED] = 1
            table[cells[sizes_g >= _INFINITE_G], IS_CLIPPED] = 1
            # A few wild readings are glitches. Many are a wrong unit, which has to be seen to be reported.
            wild = np.abs(values) > limits.impossible_g
            possible = ~wild | (np.bincount(slices, wild - 0.5) >= 0)[slices]
            kept, values = cells[possible], values[possible].clip(-_LARGEST_G, _LARGEST_G)
        readings = table[:, READINGS] = np.bincount(kept, minlength=count)
        with np.errstate(invalid="ignore"):
            means = table[:, axis] = np.bincount(kept, values, count) / readings
        table[:, VIBRATION] += np.bincount(kept, (values - means[kept]) ** 2, count) / np.maximum(readings, 1)
    table[:, VIBRATION] **= 0.5
    missing = np.isnan(table[:, :SIZE])
    partly = missing.sum(axis=1) % SIZE > 0
    if partly.any():  # Axes may come in rows of their own.
        partly[::per_slice] = False
        table[partly] = np.where(np.isnan(table), np.roll(table, 1, axis=0), table)[partly]
    numbers = np.flatnonzero(~np.isnan(table.sum(axis=1)))
    return numbers, _rounded(table[numbers])


def _without_infinities(values: FloatArray, largest_g: float, limits: Limits) -> tuple[FloatArray, float]:
    """A reading out of range is taken for the largest that the axis has given."""
    sizes_g = np.abs(values)
    ranges_g = np.maximum.accumulate(np.where(sizes_g > limits.impossible_g, 0.0, sizes_g))
    ranges_g = np.maximum(ranges_g, max(largest_g, limits.lowest_range_g))
    return np.where(sizes_g >= _INFINITE_G, np.copysign(ranges_g, values), values), ranges_g.item(-1)


def extended(
    history: FloatArray, steps: IntArray, read: FloatArray, longest_gap_s: float
) -> tuple[FloatArray, IntArray]:
    """The history with new cells, each `steps` after the one before; and the row of each new cell.

    Across a short gap, gravity turns evenly. A long gap is closed up, and no window reaches across it.
    """
    is_long = steps > cell_count(longest_gap_s) + 1
    is_long[0] |= not len(history)
    steps = np.where(is_long, 1, steps)
    places = steps.cumsum() - 1
    new = np.zeros((places[-1] + 1, COLUMNS))
    new[places] = read
    if len(new) > len(places):
        known = np.vstack([history[-1:, :SIZE] if len(history) else new[:1, :SIZE], new[places, :SIZE]])
        _fill(new, known, places, steps)
    new[:, SIZE] = _rounded(lengths(new[:, :SIZE]))
    rows = np.arange(len(new))
    first = np.full(len(new), -1 - history[-1, AGE] if len(history) else 0.0)
    first[places[is_long]] = places[is_long]
    new[:, AGE] = rows - np.maximum.accumulate(first)
    return np.concatenate([history, new]), len(history) + places


def _fill(new: FloatArray, known: FloatArray, places: IntArray, steps: IntArray) -> None:
    holes = np.flatnonzero(np.bincount(places) == 0)
    after = places.searchsorted(holes)
    share = ((places[after] - holes) / steps[after])[:, None]
    filled = share * known[after] + (1 - share) * known[after + 1]
    # A line between two readings of a fall would pass for weightlessness, or for a long impact.
    in_gap = steps[after] > _SAMPLING_CELLS
    filled[in_gap] /= np.maximum(lengths(filled[in_gap]), 1 / _STEPS_PER_G)[:, None]
    new[holes, :SIZE] = _rounded(filled)
    gaps = np.flatnonzero(steps > _SAMPLING_CELLS)
    new[places[gaps] - steps[gaps] // 2, JUMP] = lengths(known[gaps + 1] - known[gaps])


def _rounded(g: FloatArray) -> FloatArray:
    return np.rint(g * _STEPS_PER_G) / _STEPS_PER_G


def lengths(vectors: FloatArray) -> FloatArray:
    sizes: FloatArray = np.sqrt(dots(vectors, vectors))
    return sizes


def dots(a: FloatArray, b: FloatArray) -> FloatArray:
    products = a * b
    sums: FloatArray = products[..., 0] + products[..., 1] + products[..., 2]
    return sums


def directions(vectors: FloatArray) -> FloatArray:
    units: FloatArray = vectors / np.maximum(lengths(vectors), 1e-9)[..., None]
    return units


def degrees(a: FloatArray, b: FloatArray) -> FloatArray:
    """Between directions."""
    angles: FloatArray = np.degrees(np.arccos(np.minimum(np.maximum(dots(a, b), -1.0), 1.0)))
    return angles


class Means(NamedTuple):
    gravity: FloatArray
    size_g: FloatArray
    unrest_g: FloatArray
    """The standard deviation of the vector."""
    bounce_g: FloatArray
    """The standard deviation of its length."""
    vibration_g: FloatArray


class Track:
    """Cells, for means over any windows at once."""

    def __init__(self, cells: FloatArray) -> None:
        self.cells = cells
        self._sums = np.zeros((len(cells) + 1, VIBRATION + 3))
        self._sums[1:, :-2] = cells[:, : VIBRATION + 1]
        self._sums[1:, -2] = dots(cells[:, :SIZE], cells[:, :SIZE])
        self._sums[1:, -1] = cells[:, SIZE] ** 2  # Differs from the above by the rounding of the length.
        np.cumsum(self._sums, axis=0, out=self._sums)

    def first_rows(self, ends: IntArray) -> IntArray:
        """For windows that end before these rows: the first row since the last long gap."""
        firsts: IntArray = np.maximum(ends - 1 - self.cells[ends - 1, AGE].astype(np.intp), 0)
        return firsts

    def gravity(self, starts: IntArray, ends: IntArray) -> FloatArray:
        sums = self._sums[:, :SIZE]
        means: FloatArray = (sums[ends] - sums[starts]) / (ends - starts)[..., None]
        return means

    def means(self, starts: IntArray, ends: IntArray) -> Means:
        means = (self._sums[ends] - self._sums[starts]) / (ends - starts)[..., None]
        gravity, size_g, square = means[..., :SIZE], means[..., SIZE], means[..., -1]
        unrest_g = np.sqrt(np.abs(means[..., -2] - dots(gravity, gravity)))
        return Means(gravity, size_g, unrest_g, np.sqrt(np.abs(square - size_g**2)), means[..., VIBRATION])
