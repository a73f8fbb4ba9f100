"""Beliefs over time as arrays, ready to be drawn."""

import math
from array import array
from collections import defaultdict
from typing import TypeAlias

import numpy as np

from edge.core.arrays import FloatArray
from edge.core.messages import Beliefs
from edge.profiles.status import StatusTable, blind_phrase
from edge.workbench.history.held_rows import held_rows
from edge.workbench.history.periods import Logged

Curves: TypeAlias = dict[str, dict[str, FloatArray]]
"""By node and state."""


class Track:
    """Beliefs over time, packed. Nodes and states may come and go, as the model is edited."""

    def __init__(self) -> None:
        self.x = array("d")
        self._values: defaultdict[tuple[str, str], array[float]] = defaultdict(lambda: array("f"))

    def add(self, x: float, beliefs: Beliefs) -> None:
        for node, belief in beliefs.items():
            for state, probability in belief.items():
                self._padded((node, state)).append(probability)
        self.x.append(x)

    def curves(self) -> Curves:
        curves: Curves = {}
        for node, state in self._values:
            curves.setdefault(node, {})[state] = np.array(self._padded((node, state)), dtype=np.float64)
        return curves

    def _padded(self, key: tuple[str, str]) -> "array[float]":
        values = self._values[key]
        values.extend([math.nan] * (len(self.x) - len(values)))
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
