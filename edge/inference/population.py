"""Weighted particles while a slice is filled in, one node at a time.

Each particle branches into every state of the next node. The evidence weighs these candidates, and only then
are they resampled, as by Fearnhead and Clifford: heavy ones all stay as they are, and light ones are drawn.
A candidate in a rare state is drawn more often than its weight asks, and then counts for that much less.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from edge.core.arrays import FloatArray

States: TypeAlias = np.ndarray[Any, np.dtype[np.integer[Any]]]

_RARE_SHARE = 0.5
"""For each draw that goes by weight, so many are spread evenly over the rare states of all nodes."""
_RARE_BELOW = 0.1
_RESCALE_BELOW = 1e-10
_LEAST_MASS = 1e-200


class NoCandidateLeft(Exception):
    """The evidence rules them all out."""


def rarities(probabilities: FloatArray) -> FloatArray:
    """Factors that bring each rare state up to about the weight of all others."""
    return np.maximum(1 / np.maximum(probabilities, _LEAST_MASS) - 1 / _RARE_BELOW, 0)


def sums_by(groups: States, values: FloatArray, count: int = 0) -> FloatArray:
    return np.asarray(np.bincount(groups, values, count), np.float64)


@dataclass
class Population:
    limit: int
    random: np.random.Generator
    states: States
    """Particles by variables."""
    weights: FloatArray
    """Branches by particles."""
    variances: FloatArray
    """Of each particle's weight, over its square: 0 if it is exact, near 1 if its draw was unlikely."""
    rarity: FloatArray
    """Of each particle: 1, plus the `rarities` of its states."""
    complete: bool
    """Whether no possible state has been dropped."""
    certain: dict[int, int] = field(default_factory=dict)
    fresh: dict[int, States] = field(default_factory=dict)
    """The candidates' states for the variables since the last resampling, in shapes that broadcast."""

    def fork(self, random: np.random.Generator) -> "Population":
        return replace(self, random=random, fresh=dict(self.fresh))

    def state(self, variable: int) -> States | int:
        if variable in self.certain:
            return self.certain[variable]
        return self.fresh[variable] if variable in self.fresh else self.states[:, variable]

    def look_up(self, table: np.ndarray[Any, Any], variables: tuple[int, ...]) -> np.ndarray[Any, Any]:
        """`table` has an axis for each variable, after any others."""
        states = [self.state(variable) for variable in variables]
        table = table[..., *(state if isinstance(state, int) else slice(None) for state in states)]
        if not (varying := [state for state in states if not isinstance(state, int)]):
            return table[..., None]
        # One flat index is several times faster than one for each axis.
        leading, index = table.shape[: -len(varying)], varying[0].astype(np.intp)
        for size, state in zip(table.shape[len(leading) + 1 :], varying[1:], strict=True):
            index = index * size + state
        return table.reshape(*leading, -1).take(index, axis=-1)

    def branch(self, probabilities: FloatArray, states: Mapping[int, States]) -> None:
        """After resampling. `probabilities` is branches by particles. `states` has a number per branch."""
        self.fresh = {variable: own[:, None] for variable, own in states.items()}
        self.weigh(probabilities)

    def merge(self, forgotten: Sequence[int] = ()) -> None:
        """Particles that differ in no other variables become one. Call it straight after branching."""
        states = np.zeros((len(self.states), self.states.shape[1] + 1), self.states.dtype)  # Never empty.
        states[:, :-1] = self.states
        states[:, list(forgotten)] = 0
        _, firsts, groups = np.unique(states.view(f"V{states.strides[0]}").ravel(), True, True)
        totals = sums_by(groups, masses := self.weights.sum(axis=0))
        shares = masses / np.maximum(totals, _LEAST_MASS).take(groups)
        self.variances = sums_by(groups, self.variances * shares * shares)
        self.weights = np.array([sums_by(groups, branch) for branch in self.weights])
        self.rarity = sums_by(groups, self.rarity * shares)
        self.states = states[firsts, :-1]

    def weigh(self, likelihoods: FloatArray) -> None:
        if likelihoods.size == 1 and likelihoods.item():
            return
        weights = self.weights * likelihoods
        if not (peak := weights.max()):
            raise NoCandidateLeft
        self.weights = weights if peak > _RESCALE_BELOW else weights / peak

    def resample(self) -> None:
        """Leaves one branch, of no more particles than the limit."""
        weights, branches = self.weights, len(self.weights)
        masses = weights.sum(axis=1)
        total = masses.sum()
        rarity = self.rarity + rarities(masses / total)[:, None]
        # By particle, so that the draws are stratified by ancestor.
        chosen: States
        if np.count_nonzero(weights) <= self.limit:
            chosen, chances = np.flatnonzero(weights.T), None
        else:
            factors = rarity * (_RARE_SHARE * total / np.vdot(weights, rarity))
            factors += 1
            np.multiply(weights, factors, out=(priorities := np.empty(weights.shape[::-1])).T)
            chosen, chances = self._draw(priorities.ravel())
        parent = chosen // branches
        branch = chosen - parent * branches
        flat = branch * weights.shape[1] + parent
        self.weights, self.rarity = weights.take(flat)[None], rarity.take(flat)
        self.variances, self.states = self.variances.take(parent), self.states.take(parent, axis=0)
        if chances is not None:
            self.weights /= chances
            self.variances = 1 - chances * (1 - self.variances)
            self.complete = False
        for variable, states in self.fresh.items():
            index = flat if states.size == weights.size else parent if states.shape[-1] > 1 else branch
            self.states[:, variable] = states.take(index) if states.size > 1 else states.item()
        self.fresh = {}

    def _draw(self, priorities: FloatArray) -> tuple[States, FloatArray]:
        """The candidates that stay, in order, and the chance that each had."""
        # A chance is priority over threshold, but at most 1, and the chances sum to the limit.
        ranked = np.partition(priorities, spare := len(priorities) - self.limit)
        ranked[spare:].sort()
        thresholds = (ranked[:spare].sum() + ranked[spare:].cumsum()) / (
            counts := np.arange(1.0, self.limit + 1)
        )
        chances = np.minimum(priorities, threshold := thresholds.min()) / threshold
        is_heavy = chances == 1
        ends = (chances - is_heavy).cumsum()
        draws = self.limit - np.count_nonzero(is_heavy)
        points = (counts[:draws] - self.random.random(draws)) * (ends[-1] / max(draws, 1))
        drawn = ends.searchsorted(np.minimum(points, ends[-1]))
        chosen = np.concatenate([np.flatnonzero(is_heavy), drawn])
        return chosen, chances.take(chosen)
