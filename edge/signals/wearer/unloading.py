"""The weight leaving both feet for good, as in sitting down or falling. Each unloading is described once.

People sit down from both feet, which then empty together and keep a little load. A fall in mid-stride has no
such double support, and leaves none. Loads are shares of a foot's span, and totals are of both feet.
"""

import math

import msgspec
import numpy as np

from edge.core.arrays import BoolArray, FloatArray, IntArray, median
from edge.signals.run import Feature
from edge.signals.wearer.cells import CELL_S, cell_count

FEATURES = {
    "alone": Feature(about="whether only one foot was seen before the unloading"),
    "graded": Feature(about="the share of readings between empty and loaded, which switches lack"),
    "landings": Feature(about="the landings before the unloading"),
    "double_s": Feature("s", "the last double support"),
    "extra_double_s": Feature("s", "how much longer that was than those before"),
    "extra_double": Feature(about="how much more of the last second than of those before was double support"),
    "single_s": Feature("s", "the time on one foot at the end"),
    "balance": Feature(about="the lighter foot's share as the unloading began"),
    "bearing": Feature(about="the load before the unloading"),
    "unloading_s": Feature("s", "the time that the unloading took"),
    "early_load": Feature(about="the load just after the unloading"),
    "rest_load": Feature(about="the load that stayed"),
    "fading": Feature(about="how much the load went on falling"),
}


class UnloadingState(msgspec.Struct, gc=False):
    left: list[float] = []
    right: list[float] = []
    """The latest cells, with NaN for a foot that was not seen."""
    heard_s: float = -math.inf
    upright: bool = False
    unloaded_cells: int = 0
    """Since the end of the first slice with the feet unloaded, counted from 1."""


class Unloading(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Settings. A classifier of the features must be trained again when they change."""

    unloaded_below: float = 0.25
    upright_above: float = 0.45
    upright_s: float = 1.2
    """The wearer must have been upright for this much of `before_s`, and not only pressed a foot down."""
    touching: float = 0.12
    chatter_s: float = 0.15
    swing_below: float = 0.2
    began_at: float = 0.75
    """The share of the load before at which the unloading is taken to begin."""
    before_s: float = 4.0
    after_s: float = 3.5
    alone_after_s: float = 7.0
    """With one foot seen, the other may be carrying the wearer for a while."""
    bridged_s: float = 1.0
    """A gap up to this long is closed up. What happened in a longer one cannot be told."""

    def __post_init__(self) -> None:
        if not (min(self.before_s, self.after_s) >= 1 and self.after_s <= self.alone_after_s <= 60):
            raise ValueError("before_s and after_s must be 1 or more, and alone_after_s from after_s to 60.")

    def follow(
        self, state: UnloadingState, left: list[float], right: list[float], total: float, end_s: float
    ) -> dict[str, float] | None:
        """Takes a slice's loads, of which one list may be empty, and their median total."""
        count, alone = len(left or right), not (left and right)
        if end_s - state.heard_s > self.bridged_s + (count + 0.5) * CELL_S:
            state.left, state.right, state.upright, state.unloaded_cells = [], [], False, 0
        state.heard_s = end_s
        for kept, loads in ((state.left, left), (state.right, right)):
            kept += loads or [math.nan] * count
            del kept[: -int((self.before_s + self.alone_after_s) / CELL_S) - 2 * count]
        if total > self.upright_above:
            state.upright, state.unloaded_cells = True, 0
        elif state.unloaded_cells:
            state.unloaded_cells += count
        elif state.upright and total < self.unloaded_below:
            state.upright, state.unloaded_cells = False, 1
        if state.unloaded_cells + count < (self.alone_after_s if alone else self.after_s) / CELL_S:
            return None
        end, state.unloaded_cells = len(state.left) - state.unloaded_cells + 1, 0
        return self._described(np.array([state.left, state.right]), end)

    def _described(self, loads: FloatArray, end: int) -> dict[str, float] | None:
        """The feet were unloaded by about cell `end`."""
        unseen = np.isnan(loads[0] + loads[1])
        loads = np.where(np.isnan(loads), loads[::-1], loads)  # A lone foot stands in for the other.
        loads -= self._swing_levels(
            loads[:, max(0, end - cell_count(self.before_s)) : max(0, end - cell_count(1.0))]
        )
        total = loads.sum(axis=0)
        # A knock of one or two cells, such as a heel's, bears no weight.
        bearing = _bouts(total[: end + cell_count(0.5)] >= self.unloaded_below)
        stops = bearing[bearing[:, 1] - bearing[:, 0] > 2, 1]
        at = stops[-1] if len(stops) else 0
        first = max(0, at - cell_count(self.before_s))
        before, after, feet = total[first:at], total[at:], loads[:, first:at]
        upright, alone = before[before > self.upright_above], unseen[first:at].sum() > len(before) / 2
        if len(upright) * CELL_S * (1 + alone) < self.upright_s:
            return None
        usual = median(upright[-cell_count(1.5) :])
        began = np.flatnonzero(before >= self.began_at * usual)[-1] + 1
        lighter, touching = feet.min(axis=0), np.array([self._touching(foot) for foot in feet])
        double = touching[0] & touching[1]
        doubles, second = _bouts(double), cell_count(1.0)
        *earlier_s, double_s = (np.diff(doubles).ravel() * CELL_S).tolist() or [0.0]
        landings = np.flatnonzero((touching[:, 1:] & ~touching[:, :-1]).any(axis=0))
        single_from = max([0, *doubles[-1:, 1], *landings[-1:]])
        onset = slice(max(0, began - cell_count(0.25)), began)
        early_load = float(after[cell_count(0.15) : cell_count(0.65)].mean())
        rest_load = median(after[len(after) // 3 :])
        described = {
            "alone": alone,
            "graded": (abs(feet - 0.5) < 0.5 - self.touching).mean(),
            "landings": len(landings),
            "double_s": double_s,
            "extra_double_s": double_s - max(earlier_s[-3:], default=math.nan),
            "extra_double": double[-second:].mean() - double[: max(1, len(double) - second)].mean(),
            "single_s": (len(before) - single_from) * CELL_S,
            "balance": lighter[onset].sum() / max(before[onset].sum(), usual),
            "bearing": usual,
            "unloading_s": (len(before) - began) * CELL_S,
            "early_load": early_load,
            "rest_load": rest_load,
            "fading": early_load - rest_load,
        }
        return {name: round(float(value), 4) for name, value in described.items()}

    def _touching(self, loads: FloatArray) -> BoolArray:
        """Switches chatter as the weight rolls from heel to toe."""
        touching = loads > self.touching
        for start, stop in _bouts(~touching).tolist():
            touching[start:stop] = (
                start > 0 and stop < len(loads) and stop - start <= cell_count(self.chatter_s)
            )
        return touching

    def _swing_levels(self, loads: FloatArray) -> FloatArray:
        """The calibration is a few per cent off at times, which is all that a seated wearer leaves."""
        if not loads.size:
            return np.zeros((2, 1))
        shares = np.linspace(0, 1, loads.shape[1])
        lowest = np.array([np.interp([0.05], shares, foot) for foot in np.sort(loads)])
        return np.where(lowest < self.swing_below, lowest, 0.0)


def _bouts(marked: BoolArray) -> IntArray:
    """The start and stop of each unbroken stretch."""
    return np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
