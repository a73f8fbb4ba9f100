"""Observations that name a state: the bin that a number is in, or the state that it stands for."""

import itertools
import math
from collections.abc import Mapping
from typing import ClassVar

import msgspec

from edge.core.errors import suggest
from edge.model.bins import bin_index
from edge.model.network import Finding, Node
from edge.observations.base import Observation, Weigh
from edge.signals.run import Feature, Run


class Bins(Observation, frozen=True, kw_only=True, tag="bins"):
    learned_keys: ClassVar[tuple[str, ...]] = ("edges",)

    feature: str
    edges: tuple[float, ...] | None = None
    """The cuts between the states, or those and the two outer limits. By default the node's own."""
    clipped: str | None = None
    """A feature that is 0.5 or more when the true value may lie in any higher bin."""

    def inputs(self) -> tuple[str, ...]:
        return (self.feature,) if self.clipped is None else (self.feature, self.clipped)

    def blank(self, node: Node) -> str | None:
        return "edges" if self.edges is None and node.edges is None else None

    def bind(self, node: Node, features: Mapping[str, Feature]) -> Weigh:
        edges, states, label = self._limits(node), node.states, features[self.feature].about or self.feature
        ascending = edges[0] < edges[-1]

        def weigh(run: Run) -> list[Finding | None]:
            found: list[Finding | None] = [None] * len(run)
            for index, value in enumerate(run.value(self.feature).tolist()):
                if math.isnan(value):
                    continue
                if (at := bin_index(edges, value)) is None:
                    run.report(
                        index, "sensor_fault", f"{label} is outside the range of {node.name}", [self.feature]
                    )
                elif self.clipped and run.value(self.clipped)[index] >= 0.5:
                    found[index] = [float(i >= at if ascending else i <= at) for i in range(len(states))]
                else:
                    found[index] = states[at]
            return found

        return weigh

    def _limits(self, node: Node) -> tuple[float, ...]:
        edges, count = (node.edges or ()) if self.edges is None else self.edges, len(node.states)
        if len(edges) not in (count - 1, count + 1):
            raise ValueError(f"{count} states need {count - 1} edges, or {count + 1} with the outer limits.")
        pairs = list(itertools.pairwise(edges))
        if not (all(a <= b for a, b in pairs) or all(a >= b for a, b in pairs)):
            raise ValueError("edges must be in ascending or descending order.")
        if len(edges) > count:
            return edges
        first = math.inf if edges and edges[0] > edges[-1] else -math.inf
        return (first, *edges, -first)


class NamedState(Observation, frozen=True, kw_only=True, tag="state"):
    feature: str
    values: tuple[float, ...] | None = None
    """The number that stands for each state. By default the node's own, or 0, 1, 2 and so on."""
    any_of: dict[str, tuple[str, ...]] = msgspec.field(default_factory=dict)
    """For a feature with states: those that are no state of the node, each with the states that it allows."""

    def inputs(self) -> tuple[str, ...]:
        return (self.feature,)

    def bind(self, node: Node, features: Mapping[str, Feature]) -> Weigh:
        feature = features[self.feature]
        meanings = self._by_name(node, feature) if feature.states else self._by_value(node)
        label = feature.about or self.feature

        def nearest(run: Run, index: int, value: float) -> Finding | None:
            for known, meaning in meanings.items():
                if math.isclose(value, known, rel_tol=1e-6, abs_tol=1e-9):
                    return meaning
            reason = f"{label} reads a value that is no state of {node.name}"
            run.report(index, "sensor_fault", reason, [self.feature])
            return None

        def weigh(run: Run) -> list[Finding | None]:
            found: list[Finding | None] = []
            for value in run.value(self.feature, "last").tolist():
                if value != value:  # NaN.
                    found.append(None)
                else:
                    found.append(meanings.get(value) or nearest(run, len(found), value))
            return found

        return weigh

    def _by_value(self, node: Node) -> dict[float, Finding]:
        values = self.values or node.values or range(len(node.states))
        if len(values) != len(node.states):
            raise ValueError(f"{len(node.states)} states need {len(node.states)} values.")
        return dict(reversed(list(zip(values, node.states, strict=True))))

    def _by_name(self, node: Node, feature: Feature) -> dict[float, Finding]:
        meanings: dict[float, Finding] = {}
        for number, case in enumerate(feature.states):
            allowed = self.any_of.get(case, (case,))
            for state in allowed:
                if state not in node.states:
                    raise ValueError(
                        f'"{self.feature}" can be "{state}", which is no state of node "{node.name}". '
                        + suggest(state, node.states)
                    )
            meanings[number] = allowed[0] if len(allowed) == 1 else [float(s in allowed) for s in node.states]
        return meanings
