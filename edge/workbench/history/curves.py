"""Beliefs over time as arrays, ready to be drawn."""

import dataclasses
import math
from array import array
from collections import defaultdict
from datetime import datetime, timedelta
from typing import TypeAlias

import numpy as np

from edge.alarms.system import SYSTEM
from edge.core.arrays import FloatArray
from edge.core.messages import Beliefs
from edge.storage.records import BELIEF_HEARTBEAT_S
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


def unix_s(label: str) -> float:
    return datetime.fromisoformat(label).timestamp()


def logged_curves(period: Logged, slice_s: float, last_s: float = 0) -> tuple[FloatArray, Curves]:
    """Steps over Unix time, for one monitor. The last runs on to `last_s`.

    A belief is logged when it changes, so it holds until the next. NaN marks where the daemon was not there.
    """
    hold_s = 1.5 * BELIEF_HEARTBEAT_S + slice_s
    lead_in = period.since and period.since - timedelta(seconds=hold_s)
    track = Track()
    for row in dataclasses.replace(period, since=lead_in).beliefs():
        track.add(unix_s(row.time), row.beliefs)
    journal = period.reader.journal(SYSTEM, lead_in, period.until)
    breaks = np.sort([*(unix_s(note.time) for note in journal if note.kind in ("start", "stop")), math.inf])

    starts = np.array(track.x)
    nexts = np.append(starts, max([last_s, *starts[-1:]]))[1:]
    ends = np.minimum(nexts, np.minimum(starts + hold_s, breaks[breaks.searchsorted(starts, "right")]))
    ends = np.maximum(ends, starts)  # The wall clock may have been set back.
    since_s = period.since.timestamp() if period.since else -math.inf
    shown, joins = ends >= since_s, np.where(ends == nexts, 1.0, math.nan)
    return np.column_stack([starts, ends, ends])[shown].ravel().clip(min=since_s), {
        node: {state: np.column_stack([p, p, p * joins])[shown].ravel() for state, p in states.items()}
        for node, states in track.curves().items()
    }
