"""Whether a loop cycles, and the classic tests of a cycle's shape. All take evenly spaced values.

A valve that sticks and slips moves as a square wave. A flow then follows it, and a level or the controller's
output integrates it into a triangle. Tight tuning and outside disturbances give sine waves.
"""

import math
from typing import NamedTuple

import numpy as np

from edge.core.arrays import FloatArray, IntArray

_SHORTEST_WINDOW = 24
_SEARCH_POINTS = 128
_MIN_CYCLES, _MAX_CYCLES = 3.3, 16
_DYING_SHARE = 0.4
"""A cycle has stopped once its amplitude is below this share of the window's."""
_PHASES = np.linspace(0, 1, 65)


class Cycle(NamedTuple):
    regularity: float = 0.0
    """The mean height of the autocorrelation's first four extremes: 1 for any periodic wave."""
    period: float = 0.0
    """In samples."""


def block_means(values: FloatArray, size: int) -> FloatArray:
    """Along the last axis, ending with the newest."""
    count = values.shape[-1] // size
    means: FloatArray = values[..., -count * size :].reshape(*values.shape[:-1], count, size).mean(axis=-1)
    return means


def detrended(values: FloatArray) -> FloatArray:
    time, centred = np.arange(len(values)) - (len(values) - 1) / 2, values - values.mean()
    rest: FloatArray = centred - time * (time @ centred) / (time @ time)
    return rest


def find_cycle(error: FloatArray) -> Cycle:
    """The most regular cycle in any window that ends now (Thornhill and others 2003)."""
    best, length = Cycle(), _SHORTEST_WINDOW
    while _SHORTEST_WINDOW <= len(error) > length / 2:
        size = math.ceil(min(length, len(error)) / _SEARCH_POINTS)
        cycle = _cycle(detrended(block_means(error[-length:], size)))
        best = max(best, Cycle(cycle.regularity, cycle.period * size))
        length *= 2
    return best


def _cycle(x: FloatArray) -> Cycle:
    lags = np.correlate(x, x, "full")[len(x) - 1 :] / np.arange(len(x), 0, -1)
    crossings = np.flatnonzero(np.diff(lags > 0))[:5]
    if len(crossings) < 5:
        return Cycle()
    exact = crossings + lags[crossings] / (lags[crossings] - lags[crossings + 1])
    period = float(exact[4] - exact[0]) / 2
    if (
        not _MIN_CYCLES <= len(x) / period <= _MAX_CYCLES
        or x[-round(period) :].std() < _DYING_SHARE * x.std()
    ):
        return Cycle()
    extremes = np.maximum.reduceat(abs(lags[: crossings[-1] + 1]), crossings[:-1] + 1) / lags[0]
    # Chance alone gives extremes of about this height.
    return Cycle(float(extremes.clip(max=1).mean()) - 1 / math.sqrt(len(x)), period)


def correlation_phase(output: FloatArray, pv: FloatArray, period: float) -> float:
    """Horch (1999): 1 if the cross-correlation is even, and 0 if it is odd, as stiction makes a flow's."""
    reach = math.ceil(period / 4)
    near = abs(np.correlate(output, pv, "full")[len(pv) - 1 - reach : len(pv) + reach])
    return float(near[reach] / near.max()) if near.any() else math.nan


def _lagged_square(lag: float) -> FloatArray:
    """One half-cycle, from zero to zero, of a square wave behind a first-order lag."""
    peak = math.tanh(1 / (2 * lag))
    switch = 1 - lag * math.log1p(peak)
    rising, falling = -np.expm1(-_PHASES / lag), (1 + peak) * np.exp((switch - _PHASES).clip(max=0) / lag) - 1
    return np.where(switch > _PHASES, rising, falling)


_SINE = np.sin(np.pi * _PHASES)
SQUARES = np.array([_lagged_square(lag) for lag in (0.02, 0.06, 0.15, 0.3)])
TRIANGLES = np.array([np.interp(_PHASES, [0, peak, 1], [0, 1, 0]) for peak in (0.3, 0.5, 0.65, 0.8, 0.92)])


class HalfCycles:
    """A wave, cut where it crosses its middle."""

    def __init__(self, wave: FloatArray) -> None:
        low, high = np.sort(wave)[[len(wave) // 10, -1 - len(wave) // 10]]
        wave = wave - (low + high) / 2
        clear = np.flatnonzero(abs(wave) > (high - low) / 5)
        turns = np.flatnonzero(np.diff(wave[clear] > 0))
        # Noise may cross several times between two clear values, so the samples on each side are counted.
        before, after, above = clear[turns], clear[turns + 1], np.cumsum(wave > 0)
        on_top = above[after] - above[before]
        last: IntArray = np.where(wave[before] > 0, before + on_top, after - on_top)
        sizes = abs(wave[last]), abs(wave[last + 1])
        crossings = last + sizes[0] / (sizes[0] + sizes[1] + 1e-300)
        self.count = max(len(last) - 1, 0)
        self.period = 2 * float(crossings[-1] - crossings[0]) / self.count if self.count else math.nan
        if self.count:
            inside = np.arange(last[0] + 1, last[-1] + 1)
            self._starts, self._wave = last[:-1] - last[0], wave[inside]
            number = np.arange(self.count).repeat(np.diff(last))
            self._phase = (inside - crossings[number]) / np.diff(crossings)[number]

    def against_sine(self, shapes: FloatArray) -> float:
        """He and others (2007): above 0.5 if one of the shapes fits better than a sine does."""
        if self.count < 2:
            return math.nan
        fitted = np.vstack([_SINE, shapes])[:, (self._phase * (len(_PHASES) - 1)).round().astype(int)]
        products = np.add.reduceat(fitted * self._wave, self._starts, axis=1)
        squares = np.add.reduceat(fitted * fitted, self._starts, axis=1) + 1e-12
        errors = self._wave @ self._wave * (1 + 1e-9) - (products**2 / squares).sum(axis=1)
        return float(errors[0] / (errors[0] + errors[1:].min()))

    def area_ratio(self) -> float:
        """Singhal and Salsbury (2005): the area before each peak over that after it: 1 for a sine."""
        if self.count < 2:
            return math.nan
        halves = np.split(abs(self._wave), self._starts[1:])
        before = sum(half[: half.argmax()].sum() + half.max() / 2 for half in halves)
        return float(before / (abs(self._wave).sum() - before))
