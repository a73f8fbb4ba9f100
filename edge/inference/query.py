"""One-off questions to a static network, or to slice 0 of a two-slice one."""

import functools
import graphlib
import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.core.arrays import FloatArray
from edge.core.messages import Beliefs
from edge.inference.arithmetic import LOGS, log
from edge.inference.contraction import contract
from edge.inference.evidence import ImpossibleEvidence, impossible
from edge.inference.factors import Factor, TooLarge, Variables
from edge.inference.path import most_likely_path
from edge.inference.smoothing import Smoother
from edge.model.findings import find_node
from edge.model.graph import decisions_as_inputs, with_ancestors
from edge.model.network import Evidence, Network, Node


@dataclass(frozen=True)
class Explanation:
    states: dict[str, str]
    probability: float
    """Given the findings."""


def beliefs(network: Network, findings: Evidence, nodes: Sequence[str] = ()) -> Beliefs:
    """Of the chosen nodes, or else of all."""
    nodes = nodes or list(network.nodes)
    bearing = _bearing_on(network, [*nodes, *findings], findings)
    covering = _covering_families(bearing, nodes)
    try:
        families = Smoother(bearing).counts([[findings]], {child for child, _ in covering.values()}).tables
    except ImpossibleEvidence:
        # With their links cut, the findings that contradict each other may lie in different parts.
        raise impossible(network.source, 0, findings, bearing.nodes) from None
    except TooLarge:
        # Fewer nodes have fewer ancestors. The one with the most goes first, so that a refusal comes early.
        ancestors = _ancestor_counts(bearing)
        first, *rest = sorted(nodes, key=lambda name: -ancestors[name])
        if len(with_ancestors(bearing.nodes, [first, *findings])) == len(bearing.nodes):
            raise
        found: Beliefs = {}
        for some in filter(None, ([first], rest[: len(rest) // 2], rest[len(rest) // 2 :])):
            found |= beliefs(bearing, findings, some)
        return {name: found[name] for name in nodes}
    return {
        name: _belief(bearing.nodes[name], families[covering[name][0]], covering[name][1]) for name in nodes
    }


def most_probable_explanation(network: Network, findings: Evidence) -> Explanation:
    network = _slice_zero(network)
    log_evidence = Smoother(network).counts([[findings]], ()).log_likelihood
    path = most_likely_path(network, [findings])
    return Explanation(path.states[0], min(math.exp(path.log_probability - log_evidence), 1.0))


def joint(network: Network, nodes: Sequence[str]) -> FloatArray:
    """The prior over some nodes together, with an axis for each."""
    variables = Variables(_bearing_on(network, nodes, {}).nodes, network.source)
    factors = [Factor(scope, log(table)) for scope, table in variables.families(first=True)]
    table = LOGS.proportions(contract(factors, tuple(variables.now[name] for name in nodes), variables, LOGS))
    return table / float(table.sum())


def _covering_families(network: Network, names: Sequence[str]) -> dict[str, tuple[str, int]]:
    """For each node, a node whose table has an axis for it, and that axis. One table serves several."""
    covering: dict[str, tuple[str, int]] = {}
    parents = {parent.name for name in names for parent in network.nodes[name].parents}
    for name in sorted(names, key=lambda name: (name in parents, -len(network.nodes[name].parents))):
        if name not in covering:
            for axis, member in enumerate([*(parent.name for parent in network.nodes[name].parents), name]):
                covering.setdefault(member, (name, axis))
    return covering


def _belief(node: Node, family: FloatArray, axis: int) -> dict[str, float]:
    others = tuple([other for other in range(family.ndim) if other != axis])
    sums = np.add.reduce(family, others).tolist()
    total = sum(sums)
    return {state: share / total for state, share in zip(node.states, sums, strict=True)}


def _ancestor_counts(network: Network) -> dict[str, int]:
    parents = {name: [parent.name for parent in node.parents] for name, node in network.nodes.items()}
    bits: dict[str, int] = {}
    for number, name in enumerate(graphlib.TopologicalSorter(parents).static_order()):
        bits[name] = functools.reduce(operator.or_, map(bits.__getitem__, parents[name]), 1 << number)
    return {name: own.bit_count() for name, own in bits.items()}


def _bearing_on(network: Network, names: Sequence[str], findings: Evidence) -> Network:
    """Nodes with nothing of interest below them sum to 1, so leaving them out changes only the cost."""
    nodes = _slice_zero(network).nodes
    for name in names:
        find_node(name, nodes, network.source)
    known = {
        name: nodes[name].states.index(finding)
        for name, finding in findings.items()
        if isinstance(finding, str) and finding in nodes[name].states
    }
    bearing = {name: _given(node, known) for name, node in with_ancestors(nodes, names).items()}
    return Network(bearing, source=network.source)


def _given(node: Node, known: Mapping[str, int]) -> Node:
    """Without links from parents whose state is known, which would only tie tables together."""
    if known.keys().isdisjoint([parent.name for parent in node.parents]):
        return node
    rows = tuple(known.get(parent.name, slice(None)) for parent in node.parents)
    return replace(
        node, parents=tuple(p for p in node.parents if p.name not in known), table=node.table[rows]
    )


def _slice_zero(network: Network) -> Network:
    nodes = dict(decisions_as_inputs(network).nodes)
    for name, node in nodes.items():
        if node.initial is not None:
            parents = tuple(parent for parent in node.parents if not parent.previous)
            nodes[name] = replace(node, parents=parents, table=node.initial, initial=None)
    return Network(nodes, source=network.source)
