"""Finds jolts in a track, and says when to look at each: soon after it, and again as the seconds pass."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge.core.arrays import FloatArray, IntArray
from edge.signals.wearer.acceleration import AGE, JUMP, SIZE, Track, lengths
from edge.signals.wearer.cells import cell_count

APART_S = 1.0
"""A jolt is the strongest within this time either side, and needs as much history."""
_APART = cell_count(APART_S)
_BASELINE = cell_count(0.5)


class Looks(NamedTuple):
    slices: IntArray
    jolts: IntArray
    """Rows of the track."""
    numbers: IntArray
    """0 for the first look at a jolt."""


def strengths_g(track: Track) -> FloatArray:
    """How far each cell is from the mean of those just before it. A gap counts as the change across it."""
    cells, rows = track.cells, np.arange(len(track.cells))
    starts = np.maximum(rows - np.minimum(cells[:, AGE], _BASELINE).astype(np.intp), 0)
    baseline = track.gravity(starts, np.maximum(rows, starts + 1))
    return np.maximum(lengths(cells[:, :SIZE] - baseline), cells[:, JUMP])


def looks_due(
    track: Track, strengths: FloatArray, bounds: IntArray, jolt_g: float, after_s: Sequence[float]
) -> Looks:
    """Slice `i` adds the rows `bounds[i]:bounds[i + 1]`. Of looks due together, the strongest jolt's wins."""
    ages = np.array([cell_count(seconds) for seconds in after_s])
    low, high = max(bounds[0] - ages[-1], _APART), max(bounds[-1] - ages[0] + 1, 0)
    rows = low + np.flatnonzero((strengths[low:high] >= jolt_g) & (track.cells[low:high, AGE] >= _APART))
    if not len(rows):
        return Looks(rows, rows, rows)
    near = strengths[np.minimum(rows[:, None] + np.arange(-_APART, _APART), len(strengths) - 1)]
    rows = rows[near.argmax(axis=1) == _APART]
    rows = rows[np.argsort(-strengths[rows], kind="stable")]
    jolts, numbers = np.repeat(rows, len(ages)), np.tile(np.arange(len(ages)), len(rows))
    slices = bounds.searchsorted(jolts + ages[numbers]) - 1
    due = np.flatnonzero((slices >= 0) & (slices < len(bounds) - 1))
    due = due[track.first_rows(bounds[slices[due] + 1]) <= jolts[due]]
    due = due[np.argsort(slices[due], kind="stable")]
    due = due[np.diff(slices[due], prepend=-1) > 0]
    return Looks(slices[due], jolts[due], numbers[due])


def strongest(track: Track, strengths: FloatArray, ends: IntArray, within_s: float) -> IntArray:
    """The row of the strongest cell shortly before each end."""
    rows = np.maximum(ends[:, None] + np.arange(-cell_count(within_s), 0), track.first_rows(ends)[:, None])
    jolts: IntArray = rows[np.arange(len(ends)), strengths[rows].argmax(axis=1)]
    return jolts
