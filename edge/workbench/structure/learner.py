"""From cases to a network: search for a graph, then fit its tables.

A search needs complete cases. So missing cells are drawn from the network found so far, and the search is run
again on the result (structural EM, with sampling). The last graph's tables are then fitted by exact EM.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.core.errors import InputError
from edge.model.checks import checked, spell, table_shape
from edge.model.graph import carried, decisions_as_inputs
from edge.model.network import Network, Node, Parent
from edge.workbench.structure import pgmpy_search
from edge.workbench.structure.cases import MISSING, Cases, Variable
from edge.workbench.structure.lengths import Graph, Lengths
from edge.workbench.structure.search import (
    MAX_EXHAUSTIVE_COLUMNS,
    Ranked,
    arcs_of,
    ranked_graphs,
    reversible_arcs,
)
from edge.workbench.structure.tables import counted_tables, maximised, redrawn

METHODS = ("mdl", *pgmpy_search.METHODS)
PSEUDOCOUNT = 0.5

_MAX_SEARCHES = 8
_SWEEPS_PER_SEARCH = 15
_RESTARTS = 4
_SWEEPS_PER_RESTART = 60


@dataclass(frozen=True)
class RankedGraph:
    length: float
    links: list[tuple[str, str]]
    found_by: str


@dataclass(frozen=True)
class LearnedArc:
    parent: str
    child: str
    saves: float
    """How much longer the description would be without it."""
    reversible: bool
    """Whether the data cannot tell which way it points."""


@dataclass(frozen=True)
class LearnedNetwork:
    network: Network
    graphs: Sequence[RankedGraph] = ()
    links: Sequence[LearnedArc] = ()
    """Of the first graph, which is the network's."""
    proved_shortest: bool = False
    log_likelihoods: Sequence[float] = ()
    """One for each round of EM, if that was needed."""


def learn(
    cases: Cases,
    method: str = "mdl",
    temporal: bool = False,
    hidden: Mapping[str, int] | None = None,
    root: str | None = None,
    pseudocount: float = PSEUDOCOUNT,
    seed: int = 0,
) -> LearnedNetwork:
    """`hidden` gives the number of states of each unobserved cause. `root` is a classifier's class."""
    causes = [Variable(name, tuple(f"s{n}" for n in range(size))) for name, size in (hidden or {}).items()]
    observed, cases = cases, cases.with_hidden(causes)
    if method in pgmpy_search.CLASSIFIERS and root is None:
        raise InputError(f"{method} predicts one variable from the others. Name it with --class.")
    root_column = 0 if root is None else cases.column(root)
    if not temporal:
        cases = replace(cases, starts=np.ones_like(cases.starts))
    elif (~cases.starts).sum() < 2:
        raise InputError(f"{cases.source}: too few cases follow one another to learn links in time.")
    count = len(cases.variables)
    members = [Parent(name, previous) for previous in (False, True)[: 1 + temporal] for name in cases.names]
    cause_columns = range(count - len(causes), count)
    missing = cases.codes == MISSING
    rng = np.random.default_rng(seed)

    # Until the first search, each hidden cause is a parent of every observed node, and of its next self.
    graph: Graph = tuple(
        frozenset([count + column] * temporal if column in cause_columns else cause_columns)
        for column in range(count)
    )
    network, completed = _network(graph, members, cases), cases
    if causes:
        network, completed = _best_start(network, cases, rng)
    elif missing.any():
        completed = _filled_at_random(cases, rng)
        network = counted_tables(network, completed, PSEUDOCOUNT)
    for _ in range(_MAX_SEARCHES if missing.any() else 1):
        if missing.any():
            network, completed = _sampled_em(network, completed, cases, _SWEEPS_PER_SEARCH, rng)
        lengths = _lengths(completed, temporal, cause_columns)
        ranked = _search(method, lengths, root_column)
        settled = abs(lengths.of_graph(graph) - ranked[0].length) < 1e-6
        graph = ranked[0].graph
        network = counted_tables(
            _network(graph, members, cases), completed, PSEUDOCOUNT if missing.any() else pseudocount
        )
        if settled:
            break
    network, log_likelihoods = maximised(network, cases, pseudocount) if missing.any() else (network, [])

    if causes:
        plain = learn(observed, temporal=temporal, seed=seed).network
        observed = replace(observed, starts=cases.starts)
        if (excess := _observed_length(network, cases) - _observed_length(plain, observed)) > 0:
            note = f"The data give no sign of a hidden cause: without one, the length is {excess:.1f} less."
            network = replace(network, notes=(note,))
    names = list(map(spell, members))
    graphs = [
        RankedGraph(r.length, [(names[p], names[c]) for p, c in arcs_of(r.graph)], r.found_by) for r in ranked
    ]
    proved = method == "mdl" and len(members) <= MAX_EXHAUSTIVE_COLUMNS and not missing.any()
    return LearnedNetwork(checked(network), graphs, _links(graph, lengths, names), proved, log_likelihoods)


def refit(
    structure: Network, cases: Cases, pseudocount: float = PSEUDOCOUNT, seed: int = 0
) -> LearnedNetwork:
    """New tables for a model's own graph. Its nodes that the cases lack are hidden."""
    network = decisions_as_inputs(structure)
    known = variables_of(structure)
    unseen = [variable for variable in known if variable.name not in cases.names]
    cases = cases.in_terms_of(known).with_hidden(unseen)
    if not carried(network.nodes):
        cases = replace(cases, starts=np.ones_like(cases.starts))
    log_likelihoods: list[float] = []
    if (cases.codes == MISSING).any():
        # The model's tables say which hidden state is which. The noise frees EM from zeros and even rows.
        noise = _with_random_tables(network, np.random.default_rng(seed)).nodes
        nodes = {
            name: replace(
                node,
                table=0.9 * node.table + 0.1 * noise[name].table,
                initial=None if node.initial is None else 0.9 * node.initial + 0.1 / len(node.states),
            )
            for name, node in network.nodes.items()
        }
        network, log_likelihoods = maximised(replace(network, nodes=nodes), cases, pseudocount)
    else:
        network = counted_tables(network, cases, pseudocount)
    notes = (f"Not in the data, so hidden: {', '.join(v.name for v in unseen)}.",) if unseen else ()
    fitted = replace(structure, nodes={name: network.nodes[name] for name in structure.nodes}, notes=notes)
    return LearnedNetwork(checked(fitted), log_likelihoods=log_likelihoods)


def variables_of(network: Network) -> list[Variable]:
    nodes = decisions_as_inputs(network).nodes.values()
    return [Variable(node.name, node.states, node.edges, node.values) for node in nodes]


def _search(method: str, lengths: Lengths, root: int) -> list[Ranked]:
    if method == "mdl":
        return ranked_graphs(lengths)
    graph = pgmpy_search.pgmpy_graph(method, lengths, root)
    return [Ranked(lengths.of_graph(graph), graph, method)]


def _links(graph: Graph, lengths: Lengths, names: Sequence[str]) -> list[LearnedArc]:
    loose = reversible_arcs(graph, lengths.present)
    links = []
    for parent, child in arcs_of(graph):
        saves = lengths.of_family(child, graph[child] - {parent}) - lengths.of_family(child, graph[child])
        links.append(LearnedArc(names[parent], names[child], saves, (parent, child) in loose))
    return sorted(links, key=lambda link: -link.saves)


def _observed_length(network: Network, cases: Cases) -> float:
    """The description length of the cells that are known, with the others summed out."""
    parameters = sum(node.table[..., 1:].size for node in network.nodes.values())
    [log_likelihood] = maximised(network, cases, PSEUDOCOUNT, rounds=1)[1]
    return parameters / 2 * math.log(len(cases.codes)) - log_likelihood


def _lengths(cases: Cases, temporal: bool, causes: Sequence[int]) -> Lengths:
    sizes = [len(variable.states) for variable in cases.variables]
    if not temporal:
        return Lengths(cases.codes, sizes, len(sizes), causes)
    later = np.flatnonzero(~cases.starts)
    return Lengths(np.hstack((cases.codes[later], cases.codes[later - 1])), sizes * 2, len(sizes), causes)


def _network(graph: Graph, members: Sequence[Parent], cases: Cases) -> Network:
    """With tables of the right shapes, still to be filled."""
    states = {variable.name: variable.states for variable in cases.variables}
    nodes = {}
    for variable, columns in zip(cases.variables, graph, strict=False):
        name, parents = variable.name, tuple(members[column] for column in sorted(columns))
        axes = {spell(parent): states[parent.name] for parent in parents}
        table = np.ones(table_shape(axes, f'{cases.source}: node "{name}"', len(variable.states)))
        past = tuple(axis for axis, parent in enumerate(parents) if parent.previous)
        initial = table.mean(axis=past) / len(variable.states) if past else None
        nodes[name] = Node(name, variable.states, parents, table, initial, variable.edges, variable.values)
    return Network(nodes, source=cases.source)


def _with_random_tables(network: Network, rng: np.random.Generator) -> Network:
    nodes = {
        name: replace(node, table=rng.dirichlet(np.full(len(node.states), 2.0), node.table.shape[:-1]))
        for name, node in network.nodes.items()
    }
    return replace(network, nodes=nodes)


def _filled_at_random(cases: Cases, rng: np.random.Generator) -> Cases:
    sizes = [len(variable.states) for variable in cases.variables]
    guesses = rng.integers(sizes, size=cases.codes.shape, dtype=np.int16)
    return replace(cases, codes=np.where(cases.codes == MISSING, guesses, cases.codes))


def _sampled_em(
    network: Network, completed: Cases, cases: Cases, sweeps: int, rng: np.random.Generator
) -> tuple[Network, Cases]:
    for _ in range(sweeps):
        completed = redrawn(network, completed, cases.codes == MISSING, rng)
        network = counted_tables(network, completed, PSEUDOCOUNT)
    return network, completed


def _best_start(network: Network, cases: Cases, rng: np.random.Generator) -> tuple[Network, Cases]:
    """EM finds a local maximum, so hidden nodes get several random starts."""
    starts = (
        _sampled_em(
            _with_random_tables(network, rng), _filled_at_random(cases, rng), cases, _SWEEPS_PER_RESTART, rng
        )
        for _ in range(_RESTARTS)
    )
    return min(starts, key=lambda start: _observed_length(start[0], cases))
