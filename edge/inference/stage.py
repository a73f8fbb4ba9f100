"""The plan for one kind of slice, slice 0 or any later one, over all the parts of a network."""

from collections.abc import Mapping, Sequence

import numpy as np

from edge.inference.evidence import impossible, likelihood
from edge.inference.factors import MAX_BYTES, Variables
from edge.inference.part import Part, PartEvidence, Posterior
from edge.inference.weights import Weights
from edge.model.findings import find_node
from edge.model.graph import independent_parts
from edge.model.network import Evidence, Network

_MAX_LOOKUP_ENTRIES = 2**17
_LOOKUP_ENTRIES_IN_ALL = 2**23


class Stage:
    def __init__(self, network: Network, first: bool) -> None:
        self.nodes, self.source = network.nodes, network.source
        # Slice 0 is computed once, so there is nothing to gain from preparing it.
        room = 0 if first else min(_MAX_LOOKUP_ENTRIES, _LOOKUP_ENTRIES_IN_ALL // len(self.nodes))
        self.parts: list[Part] = []
        self.no_rows: list[int] = []
        """The row of each lookup when nothing is observed."""
        self.codes: dict[str, Mapping[object, tuple[int, int]]] = {}
        """For each state of a node: its lookup, and how many rows on that state leads."""
        self._part_of: dict[str, int] = {}
        spare_bytes = MAX_BYTES
        for number, nodes in enumerate(independent_parts(self.nodes)):
            self.parts.append(part := Part(Variables(nodes, self.source), first, room, len(self.no_rows)))
            if (spare_bytes := spare_bytes - part.bytes) < 0:
                largest = max(self.parts, key=lambda part: part.bytes).variables
                largest.refuse(largest.carried_out or largest.now.values())
            self._part_of |= dict.fromkeys(nodes, number)
            self.no_rows += [0] * len(part.lookups)
            for index, lookup in enumerate(part.lookups, part.first_lookup):
                for name, stride in lookup.strides.items():
                    codes = enumerate(nodes[name].states, 1)
                    self.codes[name] = {state: (index, code * stride) for code, state in codes}

    def observe(self, evidence: Evidence) -> list[PartEvidence]:
        codes, rows, uncoded = self.codes, self.no_rows.copy(), []
        for name, finding in evidence.items():
            try:
                lookup, offset = codes[name][finding]
                rows[lookup] += offset
            except (KeyError, TypeError):
                uncoded.append(name)
        by_part = [part.observed(rows) for part in self.parts]
        for name in uncoded:
            values = likelihood(find_node(name, self.nodes, self.source), evidence[name], self.source)
            observed = by_part[self._part_of[name]]
            observed.likelihoods[name] = np.array(values)
            observed.shrink *= min(filter(None, values), default=1.0)
        return by_part

    def advance(self, slice_number: int, before: Sequence[Weights], evidence: Evidence) -> list[Posterior]:
        posteriors = []
        for number, observed in enumerate(self.observe(evidence)):
            posterior = self.parts[number].advance(before[number], observed)
            if posterior is None:
                raise impossible(self.source, slice_number, evidence, self.parts[number].variables.nodes)
            posteriors.append(posterior)
        return posteriors

    def findings(self, posteriors: Sequence[Posterior]) -> dict[str, str | list[float]]:
        """The evidence that led to `posteriors`."""
        found: dict[str, str | list[float]] = {}
        for part, posterior in zip(self.parts, posteriors, strict=True):
            found |= {name: values.tolist() for name, values in posterior.observed.likelihoods.items()}
            for lookup, row in zip(part.lookups, posterior.observed.rows, strict=True):
                for name, stride in lookup.strides.items():
                    code, row = divmod(row, stride)
                    if code:
                        found[name] = self.nodes[name].states[code - 1]
        return found

    def belief(self, name: str, posteriors: Sequence[Posterior]) -> dict[str, float]:
        states = (self.nodes.get(name) or find_node(name, self.nodes, self.source)).states
        number = self._part_of[name]
        probabilities = self.parts[number].belief(name, posteriors[number])
        return {state: probabilities[index] for index, state in enumerate(states)}
