"""What follows when a recorded walk is cut. Only sitting down is real: no data set has a fall's foot force.

Each ending takes the loads that the walk would have gone on with, and gives those that replace them.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from edge.core.arrays import FloatArray
from training.feet.data import RATE_HZ, SitDown, rows

ENDING_S = 12.0
Ending: TypeAlias = Callable[[FloatArray, Sequence[SitDown], np.random.Generator], FloatArray]

_T = np.arange(rows(ENDING_S)) / RATE_HZ


def drawn(first: FloatArray, keys: Mapping[float, object]) -> FloatArray:
    """Straight lines from `first` through `{seconds: loads}`."""
    levels = np.array([first, *keys.values()])
    return np.column_stack([np.interp(_T, [0, *keys], column) for column in levels.T])


def _joined(walk: FloatArray, loads: FloatArray) -> FloatArray:
    share = (_T / 0.15).clip(max=1)[:, None]
    joined: FloatArray = (1 - share) * walk + share * loads[: len(_T)]
    return joined


def real_sit_down(walk: FloatArray, sits: Sequence[SitDown], rng: np.random.Generator) -> FloatArray:
    return _joined(walk, rng.permutation(sits[int(rng.integers(len(sits)))].lengthened(ENDING_S), axis=1))


def varied_sit_down(walk: FloatArray, sits: Sequence[SitDown], rng: np.random.Generator) -> FloatArray:
    """A real one, as another person would do it on other insoles."""
    sit = sits[int(rng.integers(len(sits)))]
    loads, start = (
        rng.permutation(sit.lengthened(2 * ENDING_S), axis=1),
        rng.uniform(0, sit.seated - rows(0.8)),
    )
    seated = np.interp(np.arange(len(loads)), [sit.seated - rows(0.1), sit.seated + rows(0.3)], [0, 1])
    loads = loads.clip(min=0) * (1 + seated * (rng.uniform(0.15, 1.6) - 1))[:, None]
    if rng.random() < 0.25:  # Standing for a while first.
        at = sit.seated - rows(0.8) + loads[sit.seated - rows(0.8) : sit.seated].min(axis=1).argmax()
        loads = np.insert(loads, [at] * rows(rng.uniform(0.3, 4)), loads[at], axis=0)
    at = start + np.arange(len(_T)) * np.exp(rng.uniform(-0.5, 0.3))
    loads = np.column_stack([np.interp(at, np.arange(len(loads)), column) for column in loads.T])
    loads = (loads * rng.uniform(0.7, 1.3, 2)) ** rng.uniform(0.7, 1.15)
    if rng.random() < 0.25:  # The feet go up.
        lifted_s = np.flatnonzero(loads.sum(axis=1) > 0.5).max(initial=0) / RATE_HZ + rng.uniform(0.8, 4)
        loads *= np.interp(_T, [lifted_s, lifted_s + rng.uniform(0.1, 1)], [1, 0])[:, None]
    return _joined(walk, loads + rng.uniform(-0.025, 0.005, 2))


def dropping_onto_a_seat(walk: FloatArray, _: Sequence[SitDown], rng: np.random.Generator) -> FloatArray:
    """Straight from walking, with a fair load left. The feet may leave the floor first, or later."""
    down_s, seated = rng.uniform(0.05, 0.6), rng.uniform(0.06, 0.2, 2)
    back_s = down_s + rng.uniform(0.1, 1.5)
    rocking = {down_s: (0, 0), back_s: (0, 0), back_s + 0.2: seated}
    lifting = {down_s: seated, back_s + 1.2: seated, back_s + 1.2 + rng.uniform(0.1, 1): (0, 0)}
    return drawn(walk[0], (rocking, lifting, {down_s: seated})[rng.integers(3)])


def shoes_off_standing(walk: FloatArray, _: Sequence[SitDown], rng: np.random.Generator) -> FloatArray:
    first_s, both, one = (
        rng.uniform(1, 3),
        rng.uniform(0.4, 0.6, 2),
        rng.permutation([0, rng.uniform(0.8, 1)]),
    )
    second_s = first_s + rng.uniform(1.5, 4)
    keys = {0.3: both, first_s: both, first_s + 0.1: one, second_s: one}
    return drawn(walk[0], keys | {second_s + rng.uniform(0.1, 0.5): (0, 0)})


def fidgeting(walk: FloatArray, sits: Sequence[SitDown], rng: np.random.Generator) -> FloatArray:
    """Seated, each foot presses and lifts at random, until both are lifted."""
    loads = real_sit_down(walk, sits, rng)
    for foot in loads.T:
        changes_s = 3.5 + np.cumsum(rng.uniform(0.5, 2.5, 12))
        levels = np.r_[0, rng.uniform(0, 0.35, 12)][changes_s.searchsorted(_T)] * (_T < 8)
        foot += np.convolve(levels, np.ones(15) / 15, "same")
    return loads * np.interp(_T, [8, 8.1], [1, 0])[:, None]


def fall_in_mid_stride(walk: FloatArray, _: Sequence[SitDown], rng: np.random.Generator) -> FloatArray:
    """The load stops where it is, or goes on stepping, and fades. A foot may knock on the floor."""
    down_s = np.exp(rng.uniform(np.log(0.05), np.log(0.7)))
    share = (1 - _T / down_s).clip(min=0) if rng.random() < 0.75 else np.exp(-3.5 * _T / down_s)
    loads = (walk if rng.random() < 0.3 else walk[:1]) * share[:, None]
    left = rng.uniform(-0.02, 0.035 if rng.random() < 0.2 else 0.01, 2)
    if rng.random() < 0.2:
        knock = np.exp(-(((_T - down_s - rng.uniform(0.2, 2)) / 0.05) ** 2))
        loads[:, rng.integers(2)] += rng.uniform(0.05, 0.3) * knock
    fallen: FloatArray = loads + (1 - share[:, None]) * left
    return fallen


def fall_from_standing(walk: FloatArray, _: Sequence[SitDown], rng: np.random.Generator) -> FloatArray:
    left, stood_s = rng.uniform(0.3, 0.7), rng.uniform(1, 4)
    standing, empty = np.array([left, 1 - left]) * rng.uniform(0.85, 1.25), rng.uniform(-0.015, 0.005, 2)
    return drawn(walk[0], {0.3: standing, stood_s: standing, stood_s + rng.uniform(0.05, 0.3): empty})


def fall_from_both_feet(walk: FloatArray, _: Sequence[SitDown], rng: np.random.Generator) -> FloatArray:
    """The other foot comes down, but the legs give way."""
    left, caught_s = rng.uniform(0.2, 0.8), rng.uniform(0.05, 0.25)
    both, empty = np.array([left, 1 - left]) * rng.uniform(0.85, 1.3), rng.uniform(-0.01, 0.005, 2)
    gives_s = caught_s + rng.uniform(0.05, 0.45)
    return drawn(walk[0], {caught_s: both, gives_s: both, gives_s + rng.uniform(0.1, 0.4): empty})
