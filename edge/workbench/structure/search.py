"""Searches for the graph with the shortest description."""

import functools
import graphlib
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

from edge.workbench.structure.lengths import Arc, Graph, Lengths

MAX_EXHAUSTIVE_COLUMNS = 10
_CANDIDATES = 12
_TIE = 1e-6


class Ranked(NamedTuple):
    length: float
    graph: Graph
    found_by: str


def ranked_graphs(lengths: Lengths) -> list[Ranked]:
    """The ordered search's graphs, shortest first, after any still shorter one that a check finds."""
    graphs = ordered_search(lengths)
    ranked = [Ranked(lengths.of_graph(graph), graph, "ordered search") for graph in graphs]
    if len(lengths.sizes) <= MAX_EXHAUSTIVE_COLUMNS:
        best, found_by = exhaustive_search(lengths), "exhaustive search"
    else:
        best, found_by = (
            min((refined(graph, lengths) for graph in graphs[:3]), key=lengths.of_graph),
            "refinement",
        )
    if lengths.of_graph(best) < ranked[0].length - _TIE:
        ranked.insert(0, Ranked(lengths.of_graph(best), best, found_by))
    return ranked


def ordered_search(lengths: Lengths) -> list[Graph]:
    """Gorishny's search: settle each pair of variables once, in the order of their mutual information."""
    pairs = [
        (a, b)
        for a, b in combinations(range(len(lengths.sizes)), 2)
        if lengths.allows(a, b) or lengths.allows(b, a)
    ]
    pairs.sort(key=lambda pair: -round(lengths.mutual_information(*pair), 12))
    kept = [lengths.empty_graph()]
    for pair in pairs[:2]:
        kept = [extended for graph in kept for extended in _three_ways(graph, pair, lengths)]
    kept = sorted(kept, key=_rounded(lengths))[: lengths.present]
    for pair in pairs[2:]:
        kept = [min(_three_ways(graph, pair, lengths), key=_rounded(lengths)) for graph in kept]
    return sorted(kept, key=_rounded(lengths))


def exhaustive_search(lengths: Lengths) -> Graph:
    """The shortest of all graphs. Each has a last node, so the best over a set builds on its subsets."""
    past = frozenset(range(lengths.present, len(lengths.sizes)))
    best_parents = [_best_parents(child, lengths) for child in range(lengths.present)]
    best = {frozenset[int](): (0.0, lengths.empty_graph())}
    for subset in list(_subsets(range(lengths.present)))[1:]:
        options = []
        for last in sorted(subset):
            length, graph = best[subset - {last}]
            parents = best_parents[last][subset - {last} | past]
            options.append((length + lengths.of_family(last, parents), _with(graph, last, parents)))
        best[subset] = min(options, key=lambda option: round(option[0], 6))
    return best[frozenset(range(lengths.present))][1]


def refined(graph: Graph, lengths: Lengths) -> Graph:
    """Move one node at a time to its best place in a causal order, for as long as that shortens the graph.

    Unlike changes of single arcs, this gets out of a graph in which a whole chain points the wrong way.
    """
    present = range(lengths.present)
    past = frozenset(range(lengths.present, len(graph)))
    likely = [_likely_parents(child, graph, lengths) for child in present]
    parents_among = functools.cache(functools.partial(greedy_parents, lengths=lengths))

    def parents(child: int, earlier: frozenset[int]) -> frozenset[int]:
        return parents_among(child, likely[child] & (earlier | past))

    def length(child: int, earlier: frozenset[int]) -> float:
        return lengths.of_family(child, parents(child, earlier))

    order = [v for v in graphlib.TopologicalSorter(dict(enumerate(graph))).static_order() if v in present]
    moved = True
    while moved:
        moved = False
        for node in present:
            place = order.index(node)
            order.remove(node)
            earlier, shift = frozenset[int](), 0.0
            totals = [length(node, earlier)]
            for other in order:
                shift += length(other, earlier) - length(other, earlier | {node})
                earlier |= {other}
                totals.append(shift + length(node, earlier))
            if min(totals) < totals[place] - _TIE:
                place, moved = totals.index(min(totals)), True
            order.insert(place, node)
    return (*(parents(v, frozenset(order[: order.index(v)])) for v in present), *graph[lengths.present :])


def greedy_parents(
    child: int, candidates: frozenset[int], lengths: Lengths, given: frozenset[int] = frozenset()
) -> frozenset[int]:
    """Add or drop the one candidate that helps most, until none does."""
    while True:
        options = (given ^ {candidate} for candidate in sorted(candidates))
        best = min(options, key=lambda option: lengths.of_family(child, option), default=given)
        if lengths.of_family(child, best) > lengths.of_family(child, given) - _TIE:
            return given
        given = best


def _likely_parents(child: int, graph: Graph, lengths: Lengths) -> frozenset[int]:
    """Those that tell most about it, its neighbours in the graph, and its children's other parents."""
    allowed = [v for v in range(len(graph)) if lengths.allows(v, child)]
    telling = sorted(allowed, key=lambda v: -lengths.mutual_information(v, child))[:_CANDIDATES]
    near = [parents | {v} for v, parents in enumerate(graph) if v == child or child in parents]
    return frozenset(telling).union(*near).intersection(allowed)


def arcs_of(graph: Graph) -> list[Arc]:
    return [(parent, child) for child, parents in enumerate(graph) for parent in sorted(parents)]


def with_arc(graph: Graph, parent: int, child: int) -> Graph | None:
    """None if it would close a cycle."""
    ancestors = newest = {parent}
    while newest := {above for variable in newest for above in graph[variable]} - ancestors:
        ancestors = ancestors | newest
    return None if child in ancestors else _with(graph, child, graph[child] | {parent})


def reversible_arcs(graph: Graph, present: int) -> set[Arc]:
    """Arcs that point the other way in some graph that fits any data equally well (by Meek's rules)."""

    def apart(a: int, b: int) -> bool:
        return a != b and a not in graph[b] and b not in graph[a]

    loose = {
        (p, c) for p, c in arcs_of(graph) if p < present and not any(apart(p, other) for other in graph[c])
    }

    def is_forced(parent: int, child: int) -> bool:
        fixed = [other for other in graph[child] if (other, child) not in loose]
        beside = [other for other in fixed if (parent, other) in loose or (other, parent) in loose]
        return (
            any((other, parent) not in loose and apart(other, child) for other in graph[parent])
            or any(parent in graph[other] and (parent, other) not in loose for other in fixed)
            or any(apart(a, b) for a, b in combinations(beside, 2))
        )

    while forced := {arc for arc in loose if is_forced(*arc)}:
        loose -= forced
    return loose


def _rounded(lengths: Lengths) -> Callable[[Graph], float]:
    """Equivalent graphs differ in the last digits only, and those must not decide between them."""
    return lambda graph: round(lengths.of_graph(graph), 6)


def _three_ways(graph: Graph, pair: Arc, lengths: Lengths) -> Iterator[Graph]:
    yield graph
    for arc in (pair, pair[::-1]):
        if lengths.allows(*arc) and (extended := with_arc(graph, *arc)):
            yield extended


def _best_parents(child: int, lengths: Lengths) -> dict[frozenset[int], frozenset[int]]:
    """For each set of candidates, its best subset."""
    best: dict[frozenset[int], frozenset[int]] = {}
    for candidates in _subsets(v for v in range(len(lengths.sizes)) if v != child):
        options = [best[candidates - {v}] for v in sorted(candidates)]
        shortest = min((lengths.of_family(child, option) for option in options), default=float("inf"))
        if (
            all(lengths.allows(v, child) for v in candidates)
            and lengths.penalty(child, candidates) < shortest
        ):
            options.append(candidates)
        best[candidates] = min(options, key=lambda option: round(lengths.of_family(child, option), 6))
    return best


def _subsets(variables: Iterable[int]) -> Iterator[frozenset[int]]:
    """Smaller ones first."""
    members = list(variables)
    return (frozenset(chosen) for size in range(len(members) + 1) for chosen in combinations(members, size))


def _with(graph: Graph, child: int, parents: frozenset[int]) -> Graph:
    return (*graph[:child], parents, *graph[child + 1 :])
