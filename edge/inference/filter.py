"""The filter for two-slice networks: exact, or with particles if they are asked for.

The exact one carries the joint belief over the nodes that link one slice to the next, separately for each
independent part. A step either succeeds in every part or changes nothing.
"""

import copy
from collections.abc import Iterable
from typing import Any, Protocol

from edge.core.errors import InputError
from edge.core.messages import Beliefs
from edge.inference.evidence import ImpossibleEvidence
from edge.inference.stage import Stage
from edge.inference.state import Cost, FilterState
from edge.inference.weights import NOTHING_CARRIED
from edge.model.graph import decisions_as_inputs
from edge.model.network import Evidence, Network

__all__ = ["Cost", "Filter", "FilterState", "ImpossibleEvidence"]

LEAST_SAMPLE_SIZE = 50
"""With fewer effective particles, a belief may be off by 0.15."""


class _AnyStage(Protocol):
    """The plan for slice 0 or for later slices. Its posteriors never change, so filters can share them."""

    @property
    def cost(self) -> Cost: ...
    @property
    def longest_skip(self) -> float: ...
    def for_slice(self, evidence: Evidence, /) -> "_AnyStage": ...
    def advance(self, number: int, before: Any, evidence: Evidence, /) -> Any: ...
    def predict(self, posterior: Any, slices: int, /) -> Any: ...
    def beliefs(self, names: Iterable[str], posterior: Any, /) -> Beliefs: ...
    def effective_sample_size(self, posterior: Any, /) -> float | None: ...
    def save(self, number: int, posterior: Any, /) -> FilterState: ...
    def before(self, state: FilterState, /) -> Any: ...


class Filter:
    """Starts at slice 0, on which `evidence` bears. Decisions count as inputs with even odds.

    Odds beyond the range of floats are kept exactly, in logarithms, which makes a step several times slower.
    With `floor` they are cut to 1e-100 instead. That suits a monitor: its pace is steady, and a state that
    was contradicted for a month does not need a month to come back. Particles always have that floor.
    """

    __slots__ = ("_first", "_later", "_posterior", "_stage", "network", "particles", "slice")

    def __init__(
        self,
        network: Network,
        evidence: Evidence | None = None,
        *,
        floor: bool = False,
        particles: int | None = None,
        seed: int = 0,
    ) -> None:
        self.network, self.particles, self.slice = network, particles, 0
        chance = decisions_as_inputs(network)
        self._first: _AnyStage
        self._later: _AnyStage
        self._posterior: Any
        if particles is None:
            self._later, self._first = Stage(chance, False, floor, lazy=True), Stage(chance, True)
            self._enter(0, [NOTHING_CARRIED] * len(self._first.parts), evidence or {})
            return
        # numpy's generators take memory that an exact monitor should not pay for.
        from edge.inference.particles import ParticleStage, nothing_carried

        if not 0 <= seed < 2**63:
            raise InputError(f"{network.source}: the seed must be between 0 and 2^63, not {seed}.")
        self._later, self._first = (ParticleStage(chance, first, particles) for first in (False, True))
        self._enter(0, nothing_carried(seed), evidence or {})

    def step(self, evidence: Evidence) -> None:
        """Move on one slice. Raises `ImpossibleEvidence`, and keeps its belief, if the model rules it out."""
        stage = self._later.for_slice(evidence)
        self._posterior = stage.advance(self.slice + 1, self._posterior, evidence)
        self._stage = stage
        self.slice += 1

    def skip(self, slices: int) -> None:
        """Move on without evidence."""
        if slices < 0:
            raise InputError(f"{self.network.source}: the filter cannot go back {-slices} slices.")
        if slices:
            self._enter(self.slice + slices, self._later.predict(self._posterior, slices - 1), {})

    def belief(self, node: str) -> dict[str, float]:
        return self._stage.beliefs((node,), self._posterior)[node]

    def beliefs(self, nodes: Iterable[str] | None = None) -> Beliefs:
        return self._stage.beliefs(self.network.nodes if nodes is None else nodes, self._posterior)

    @property
    def effective_sample_size(self) -> float | None:
        """How many independent draws would be as precise, up to the number of particles. None if exact."""
        return self._stage.effective_sample_size(self._posterior)

    @property
    def lost_track(self) -> bool:
        size = self.effective_sample_size
        return size is not None and size < min(LEAST_SAMPLE_SIZE, self.particles or 0)

    @property
    def longest_skip(self) -> float:
        """In slices. Particles that skip further have lost track."""
        return self._later.longest_skip

    def fork(self) -> "Filter":
        """An independent filter at the same slice, which shares this one's plans."""
        return copy.copy(self)

    def save(self) -> FilterState:
        return self._stage.save(self.slice, self._posterior)

    def restore(self, state: FilterState) -> None:
        if (before := (self._later if state.slice else self._first).before(state)) is None:
            raise InputError(f"{self.network.source}: the saved belief does not fit this model.")
        self._enter(state.slice, before, state.evidence)

    @property
    def cost(self) -> Cost:
        return self._later.cost

    def _enter(self, number: int, before: Any, evidence: Evidence) -> None:
        stage = self._later.for_slice(evidence) if number else self._first
        self._posterior = stage.advance(number, before, evidence)
        self.slice, self._stage = number, stage
