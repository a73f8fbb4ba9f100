"""The exact filter for two-slice networks.

It carries the joint belief over the nodes that link one slice to the next, separately for each independent
part. All planning happens when it is made. A step either succeeds in every part or changes nothing.
"""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from edge.core.errors import InputError
from edge.core.messages import Beliefs
from edge.inference.evidence import ImpossibleEvidence
from edge.inference.operations import Slots
from edge.inference.stage import Stage
from edge.inference.weights import NOTHING_CARRIED, Weights
from edge.model.graph import decisions_as_inputs
from edge.model.network import Evidence, Network

__all__ = ["Cost", "Filter", "FilterState", "ImpossibleEvidence"]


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
        self.network, self.slice = network, 0
        chance = decisions_as_inputs(network)
        self._later, self._first = Stage(chance, False, floor), Stage(chance, True)
        self._posterior: Slots
        self._enter(0, [NOTHING_CARRIED] * len(self._first.parts), evidence or {})

    def step(self, evidence: Evidence) -> None:
        """Move on one slice. Raises `ImpossibleEvidence`, and keeps its belief, if the model rules it out."""
        self._posterior = self._later.advance(self.slice + 1, self._posterior, evidence)
        self._stage = self._later
        self.slice += 1

    def skip(self, slices: int) -> None:
        """Move on without evidence."""
        if slices < 0:
            raise InputError(f"{self.network.source}: the filter cannot go back {-slices} slices.")
        if slices:
            self._enter(self.slice + slices, self._later.predict(self._posterior, slices - 1), {})

    def belief(self, node: str) -> dict[str, float]:
        return self._stage.belief(node, self._posterior)

    def beliefs(self, nodes: Iterable[str] | None = None) -> Beliefs:
        beliefs = {}
        for node in self.network.nodes if nodes is None else nodes:
            beliefs[node] = self._stage.belief(node, self._posterior)
        return beliefs

    def fork(self) -> "Filter":
        """An independent filter at the same slice, which shares this one's plans."""
        return copy.copy(self)

    def save(self) -> FilterState:
        return FilterState(
            self.slice, self._stage.before(self._posterior), self._stage.findings(self._posterior)
        )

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
            multiply_adds=sum(join.multiply_adds for part in parts for join in part.plan.joins),
        )

    def _enter(self, number: int, before: Sequence[Weights], evidence: Evidence) -> None:
        stage = self._later if number else self._first
        self._posterior = stage.advance(number, before, evidence)
        self.slice, self._stage = number, stage


def _is_belief(weights: Weights) -> bool:
    values, zero = weights.values, weights.arithmetic.zero
    return bool(values.min() >= zero and zero < values.max() < np.inf)
