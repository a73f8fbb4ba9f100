"""Beliefs over time as arrays, ready to be drawn."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from edge.core.arrays import FloatArray
from edge.core.messages import Beliefs
from edge.profiles.status import StatusTable, blind_phrase
from edge.workbench.history.held_rows import held_rows
from edge.workbench.history.periods import Logged

Curves: TypeAlias = dict[str, dict[str, FloatArray]]
"""By node and state."""

MAX_ROWS = 20_000
_STRIPS = 1000
"""One for each pixel across a plot."""


def decimated_rows(x: FloatArray, curves: Iterable[FloatArray], strips: int) -> list[int]:
    """Of each strip of `x`: the ends, and each curve's lowest, highest and first gap."""
    if len(x) <= 2 * strips:
        return list(range(len(x)))
    strip = np.minimum(np.floor((x - x.min()) / ((np.ptp(x) or 1) / strips)), strips - 1)
    starts = np.flatnonzero(np.diff(strip, prepend=-1))
    lengths, rows = np.diff(starts, append=len(x)), np.arange(len(x))
    kept = np.zeros(len(x) + 1, dtype=bool)
    kept[starts] = kept[starts + lengths - 1] = True
    for y in curves:
        lowest, highest = (extreme.reduceat(y, starts).repeat(lengths) for extreme in (np.fmin, np.fmax))
        for found in (y == lowest, y == highest, np.isnan(y)):
            kept[np.minimum.reduceat(np.where(found, rows, len(x)), starts)] = True
    numbers: list[int] = np.flatnonzero(kept[:-1]).tolist()
    return numbers


class Track:
    """Beliefs over time, packed, and decimated if they are many. Nodes and states may come and go."""

    def __init__(self) -> None:
        self.x = array("d")
        self._room = MAX_ROWS
        self._values: defaultdict[tuple[str, str], array[float]] = defaultdict(lambda: array("f"))

    def add(self, x: float, beliefs: Beliefs) -> None:
        count = len(self.x)
        for node, belief in beliefs.items():
            for state, probability in belief.items():
                values = self._values[node, state]
                (values if len(values) == count else self._padded((node, state))).append(probability)
        self.x.append(x)
        if len(self.x) > self._room:
            self._decimate()

    def curves(self) -> Curves:
        curves: Curves = {}
        for node, state in self._values:
            curves.setdefault(node, {})[state] = np.array(self._padded((node, state)), dtype=np.float64)
        return curves

    def _decimate(self) -> None:
        columns = {key: np.array(self._padded(key)) for key in self._values}
        rows = decimated_rows(x := np.array(self.x), columns.values(), _STRIPS)
        self.x = array("d", x[rows].tobytes())
        self._values.update({key: array("f", column[rows].tobytes()) for key, column in columns.items()})
        self._room = len(rows) + MAX_ROWS

    def _padded(self, key: tuple[str, str]) -> "array[float]":
        values = self._values[key]
        if missing := len(self.x) - len(values):
            values.extend([math.nan] * missing)
        return values


def logged_curves(
    period: Logged, slice_s: float, status: StatusTable, last_s: float = 0
) -> tuple[FloatArray, Curves]:
    """Steps over Unix time, for one monitor. NaN marks where it was blind, or the daemon was not there."""
    track, drawn_s = Track(), None
    for row, start_s, end_s in held_rows(period, {period.monitor or "": slice_s}, last_s):
        if drawn_s is not None and drawn_s != start_s:
            track.add(drawn_s, {})
        beliefs = {} if blind_phrase(status, row.status) else row.beliefs
        track.add(start_s, beliefs)
        track.add(drawn_s := end_s, beliefs)
    return np.array(track.x), track.curves()
