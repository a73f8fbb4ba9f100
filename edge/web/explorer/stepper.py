"""A filter that is stepped by hand. The findings of the present slice can change until it is left.

It begins in slice 1, as a file of evidence does, unless it is sent back to slice 0.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from msgspec.structs import replace

from edge.core.arrays import FloatArray
from edge.inference.filter import Filter
from edge.model.graph import decisions_as_inputs
from edge.model.network import Network

MAX_SLICES_KEPT = 200_000
MAX_VALUES_KEPT = 8_000_000


class Stepper:
    """A change that the model calls impossible raises ImpossibleEvidence, and changes nothing."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.nodes = decisions_as_inputs(network).nodes
        self._start = Filter(network)
        ends = np.cumsum([len(node.states) for node in self.nodes.values()]).tolist()
        self._spans = dict(zip(self.nodes, map(slice, [0, *ends], ends), strict=False))
        self._rows: deque[FloatArray] = deque(maxlen=min(MAX_SLICES_KEPT, MAX_VALUES_KEPT // ends[-1]))
        self.reset()

    @property
    def slice(self) -> int:
        return self._now.slice

    def reset(self, to_slice: Literal[0, 1] = 1) -> None:
        self._now: Filter = self._start.fork()
        self.findings: dict[str, str] = {}
        self._rows.clear()
        self._rows.append(self._row())
        if to_slice:
            self.advance({})

    def advance(self, findings: Mapping[str, str]) -> None:
        self._now.step(findings)
        self.findings = dict(findings)
        self._rows.append(self._row())

    def revise(self, findings: Mapping[str, str]) -> None:
        self._now.restore(replace(self._now.save(), evidence=dict(findings)))
        self.findings = dict(findings)
        self._rows[-1] = self._row()

    def belief(self, node: str) -> list[float]:
        return [*self._rows[-1][self._spans[node]].tolist()]

    def trajectory(self, nodes: Sequence[str]) -> tuple[FloatArray, dict[str, dict[str, FloatArray]]]:
        """The slices that are kept, and each state's probability in them."""
        table = np.array(self._rows)
        slices = np.arange(self.slice + 1.0 - len(table), self.slice + 1)
        return slices, {
            name: dict(zip(self.nodes[name].states, table[:, self._spans[name]].T, strict=True))
            for name in nodes
        }

    def _row(self) -> FloatArray:
        return np.array([p for name in self.nodes for p in self._now.belief(name).values()])
