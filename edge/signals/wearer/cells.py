"""Readings at any rate, with jitter and gaps, as means over cells of a twentieth of a second.

Every feature of the wearer is taken from cells, so none depends on the sample rate.
"""

import functools
import itertools

import msgspec
import numpy as np

from edge.core.arrays import FloatArray

CELL_S = 0.05
_BRIDGED_S = 0.5
_HELD_S = 0.1


def cell_count(seconds: float) -> int:
    return round(seconds / CELL_S)


def nearest_readings(t: FloatArray, values: FloatArray, start_s: float, count: int) -> list[float]:
    """For cells that hold one reading or so, whose peaks would be blunted by drawing lines between them."""
    middles_s = start_s + (np.arange(count) + 0.5) * CELL_S
    nearest: list[float] = values[((t[1:] + t[:-1]) / 2).searchsorted(middles_s)].tolist()
    return nearest


@functools.lru_cache(16)
def _edges_s(count: int) -> FloatArray:
    return np.arange(count + 1.0) * CELL_S


class Resampler(msgspec.Struct):
    last_s: float = -np.inf
    last: float = 0.0

    def cells(self, t: FloatArray, values: FloatArray, start_s: float, end_s: float) -> list[float]:
        """The slice's cells from its start, as far as the readings reach."""
        before = (self.last_s, self.last) if t.item(0) - self.last_s <= _BRIDGED_S else (start_s, values[0])
        self.last_s, self.last = t.item(-1), values.item(-1)
        count = max(1, cell_count(min(end_s, self.last_s + _HELD_S) - start_s))
        times, levels, area = np.empty(size := len(t) + 2), np.empty(size), np.zeros(size)
        times[0], times[1:-1], times[-1] = before[0], t, end_s + CELL_S
        levels[0], levels[1:-1], levels[-1] = before[1], values, self.last
        times -= start_s
        np.add.accumulate((levels[1:] + levels[:-1]) * (times[1:] - times[:-1]), out=area[1:])
        at_edges = np.interp(_edges_s(count), times, area).tolist()
        return [(end - start) * (0.5 / CELL_S) for start, end in itertools.pairwise(at_edges)]
