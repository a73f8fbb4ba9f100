"""The exact filter for two-slice networks.

It carries the joint belief over the nodes that link one slice to the next, separately for each independent
part. All planning happens when it is made. A step either succeeds in every part or changes nothing.
"""

import copy
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
import numpy as np

from edge.core.errors import InputError
from edge.core.messages import Beliefs
from edge.inference.dense import dense_step
from edge.inference.evidence import ImpossibleEvidence
from edge.inference.factors import TooLarge
from edge.inference.part import Part, Posterior
from edge.inference.prediction import Predictor
from edge.inference.stage import Stage
from edge.inference.weights import NOTHING_CARRIED, Weights
from edge.model.graph import decisions_as_inputs
from edge.model.network import Evidence, Network

__all__ = ["Cost", "Filter", "FilterState", "ImpossibleEvidence"]

_STEPS_WORTH_A_MATRIX = 16


class FilterState(msgspec.Struct, frozen=True):
    """What went into the latest slice. Computing it again restores the belief of every node, bit for bit."""

    slice: int
    before: list[Weights]
    evidence: dict[str, str | list[float]]


@dataclass(frozen=True)
class Cost:
    joint_states: int
    """Summed over the independent parts."""
    bytes: int
    multiply_adds: int
    """Per step."""


class Filter:
    """Starts at slice 0, on which `evidence` bears. Decisions count as inputs with even odds.

    Odds beyond the range of floats are kept exactly, in logarithms, which makes a step several times slower.
    With `floor` they are cut to 1e-100 instead. That suits a monitor: its pace is steady, and a state that
    was contradicted for a month does not need a month to come back.
    """

    def __init__(self, network: Network, evidence: Evidence | None = None, *, floor: bool = False) -> None:
        self.network, self._floor = network, floor
        chance = decisions_as_inputs(network)
        self._later = Stage(chance, first=False)
        self._first = Stage(chance, first=True)
        self._dense = dense_step(self._later)
        self._places = self._dense.places if self._dense else {}
        self._predictors: dict[Part, Predictor | None] = {}
        self.slice = 0
        self._enter(0, [NOTHING_CARRIED] * len(self._first.parts), evidence or {})

    def step(self, evidence: Evidence) -> None:
        """Move on one slice. Raises `ImpossibleEvidence`, and keeps its belief, if the model rules it out."""
        before = [weights.floored() for weights in self._after] if self._floor else self._after
        self._enter(self.slice + 1, before, evidence)

    def skip(self, slices: int) -> None:
        """Move on without evidence."""
        if slices < 0:
            raise InputError(f"{self.network.source}: the filter cannot go back {-slices} slices.")
        if slices:
            pairs = zip(self._later.parts, self._after, strict=True)
            self._enter(self.slice + slices, [self._predict(*pair, slices - 1) for pair in pairs], {})

    def belief(self, node: str) -> dict[str, float]:
        if (sums := self._sums) and (places := self._places.get(node)):
            # For so few numbers, plain loops are faster than numpy or a comprehension.
            total, belief = 0.0, {}
            for _, place in places:
                total += sums[place]
            for state, place in places:
                belief[state] = sums[place] / total
            return belief
        return (self._later if self.slice else self._first).belief(node, self._posteriors or self._work_out())

    def beliefs(self, nodes: Iterable[str] | None = None) -> Beliefs:
        return {node: self.belief(node) for node in (self.network.nodes if nodes is None else nodes)}

    def fork(self) -> "Filter":
        """An independent filter at the same slice, which shares this one's plans."""
        return copy.copy(self)

    def save(self) -> FilterState:
        stage = self._later if self.slice else self._first
        findings = stage.findings(self._posteriors or self._work_out())
        return FilterState(self.slice, self._before, findings)

    def restore(self, state: FilterState) -> None:
        sizes = [(part.joint_states if state.slice else 1,) for part in self._later.parts]
        if sizes != [weights.values.shape for weights in state.before] or not all(
            map(_is_belief, state.before)
        ):
            raise InputError(f"{self.network.source}: the saved belief does not fit this model.")
        self._enter(state.slice, state.before, state.evidence)

    @property
    def cost(self) -> Cost:
        parts = self._later.parts
        return Cost(
            joint_states=sum(part.joint_states for part in parts if part.variables.before) or 1,
            bytes=sum(part.bytes for part in parts),
            multiply_adds=sum(join.multiply_adds for part in parts for join in part.plan.forward),
        )

    def _enter(self, number: int, before: list[Weights], evidence: Evidence) -> None:
        if number and self._dense and (result := self._dense.advance(before, evidence)):
            self._after, self._sums = result
            self._evidence = {**evidence}
            self._posteriors: list[Posterior] | None = None
        else:
            self._posteriors = (self._later if number else self._first).advance(number, before, evidence)
            self._after, self._sums = [posterior.weights for posterior in self._posteriors], []
        self.slice, self._before = number, before

    def _work_out(self) -> list[Posterior]:
        """The dense step gives only the carried nodes. For any other, the slice is done again in full."""
        self._posteriors = self._later.advance(self.slice, self._before, self._evidence)
        return self._posteriors

    def _predict(self, part: Part, weights: Weights, slices: int) -> Weights:
        if slices > _STEPS_WORTH_A_MATRIX:
            if part not in self._predictors:
                try:
                    self._predictors[part] = Predictor(part.variables)
                except TooLarge:
                    self._predictors[part] = None
            if predictor := self._predictors[part]:
                return predictor.predict(weights, slices)
        return part.predict(weights, slices)


def _is_belief(weights: Weights) -> bool:
    values, zero = weights.values, weights.arithmetic.zero
    return bool(values.min() >= zero and zero < values.max() < np.inf)
