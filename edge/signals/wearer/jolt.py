"""Finds jolts in a track, and says when to look at each: soon after it, and again as the seconds pass."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge.core.arrays import BoolArray, FloatArray, IntArray
from edge.signals.wearer.acceleration import AGE, JUMP, SIZE, Track, lengths
from edge.signals.wearer.cells import cell_count

APART_S = 1.0
"""A jolt is the strongest within this time either side, and needs as much history."""
_APART = cell_count(APART_S)
_NEAR = np.arange(-_APART, _APART)
_BEFORE_AND_NEAR = np.arange(-cell_count(6.0), _APART)
_BASELINE = cell_count(0.5)


class Looks(NamedTuple):
    slices: IntArray
    jolts: IntArray
    """Rows of the track."""
    numbers: IntArray
    """0 for the first look at a jolt."""
    strengths_g: FloatArray


_NONE = np.empty(0, np.intp)
_NO_LOOKS = Looks(_NONE, _NONE, _NONE, np.empty(0))


def _strengths_g(track: Track, first: int) -> FloatArray:
    """How far each cell from `first` on is from the mean of those just before it.

    A gap counts as the change across it.
    """
    cells, rows = track.cells[first:], np.arange(first, len(track.cells))
    starts = np.maximum(rows - np.minimum(cells[:, AGE], _BASELINE).astype(np.intp), 0)
    baseline = track.gravity(starts, np.maximum(rows, starts + 1))
    strengths = np.zeros(len(track.cells))
    strengths[first:] = np.maximum(lengths(cells[:, :SIZE] - baseline), cells[:, JUMP])
    return strengths


def looks_due(track: Track, bounds: IntArray, jolt_g: float, after_s: Sequence[float]) -> Looks:
    """Slice `i` adds the rows `bounds[i]:bounds[i + 1]`. Of looks due together, the strongest jolt's wins."""
    ages = [cell_count(seconds) for seconds in after_s]
    low, high = max(bounds.item(0) - ages[-1], _APART), bounds.item(-1) - ages[0] + 1
    if high <= low:
        return _NO_LOOKS
    recent = track.cells[low - _APART :, :SIZE]
    if math.hypot(*(recent.max(axis=0) - recent.min(axis=0)).tolist()) < jolt_g:
        return _NO_LOOKS
    strengths = _strengths_g(track, low - _APART)
    rows = low + np.flatnonzero((strengths[low:high] >= jolt_g) & (track.cells[low:high, AGE] >= _APART))
    near = strengths[np.minimum(rows[:, None] + _NEAR, len(strengths) - 1)]
    rows = rows[near.argmax(axis=1) == _APART]
    rows = rows[np.argsort(-strengths[rows], kind="stable")]
    slices = bounds.searchsorted(rows[:, None] + ages) - 1
    which, numbers = np.nonzero((slices >= 0) & (slices < len(bounds) - 1))
    if not len(which):
        return _NO_LOOKS
    slices, jolts = slices[which, numbers], rows[which]
    due = np.flatnonzero(track.first_rows(bounds[slices + 1]) <= jolts)
    due = due[np.argsort(slices[due], kind="stable")]
    due = due[slices[due] > np.concatenate([[-1], slices[due]])[:-1]]
    return Looks(slices[due], jolts[due], numbers[due], strengths[jolts[due]])


def in_lone_gap(track: Track, jolts: IntArray) -> BoolArray:
    """Whether readings were lost at each jolt, and not in the seconds before it, as on a poor link."""
    is_gap = track.cells[(jolts[:, None] + _BEFORE_AND_NEAR).clip(0, len(track.cells) - 1), JUMP] > 0
    lone: BoolArray = is_gap[:, -len(_NEAR) :].any(axis=1) & ~is_gap[:, : -len(_NEAR)].any(axis=1)
    return lone


def strongest(track: Track, ends: IntArray, within_s: float) -> IntArray:
    """The row of the strongest cell shortly before each end."""
    rows = np.maximum(ends[:, None] + np.arange(-cell_count(within_s), 0), track.first_rows(ends)[:, None])
    jolts: IntArray = rows[np.arange(len(ends)), _strengths_g(track, rows.min())[rows].argmax(axis=1)]
    return jolts
