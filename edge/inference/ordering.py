"""The order in which to sum variables out, which decides how large the tables on the way become."""

import heapq
import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, TypeAlias

from edge.inference.factors import Scope, Variables

MAX_AXES = 30
"""Older versions of numpy allow 32."""
_CHEAP_ENTRIES = 10**5
_ENTRIES_PER_SCORE = 1000

_Graph: TypeAlias = dict[int, set[int]]
_Score: TypeAlias = Callable[[int, _Graph, Variables], int]


class _Order(NamedTuple):
    entries: float
    variables: list[int]
    too_large: Scope = ()
    """The table at which it gave up."""


def elimination_order(
    scopes: Sequence[Scope], kept: Collection[int], variables: Variables, max_entries: float = math.inf
) -> list[int]:
    """The better of two greedy orders. The second is slower to find, so small problems go without it.

    Raises `TooLarge` if both come to a table of more than `max_entries`.
    """
    order = _greedy(scopes, kept, variables, _table_size, max_entries)
    if order.entries > _CHEAP_ENTRIES + _ENTRIES_PER_SCORE * len(scopes):
        order = min(order, _greedy(scopes, kept, variables, _new_links, max_entries))
    if order.too_large:
        variables.refuse(order.too_large)
    return order.variables


def _table_size(variable: int, graph: _Graph, variables: Variables) -> int:
    return variables.size(graph[variable])


def _new_links(variable: int, graph: _Graph, variables: Variables) -> int:
    """Weighted by their nodes' states, and each counted twice."""
    size, neighbours = variables.sizes.__getitem__, graph[variable]
    return sum([size(a) * (sum(map(size, neighbours - graph[a])) - size(a)) for a in neighbours])


def _greedy(
    scopes: Sequence[Scope], kept: Collection[int], variables: Variables, score: _Score, max_entries: float
) -> _Order:
    graph: _Graph = {}
    for scope in scopes:
        for variable in scope:
            graph.setdefault(variable, set()).update(scope)
    for variable, neighbours in graph.items():
        neighbours.remove(variable)

    def rate(variable: int) -> float:
        return math.inf if len(graph[variable]) > MAX_AXES else score(variable, graph, variables)

    scores = {variable: rate(variable) for variable in graph if variable not in kept}
    heap = sorted((value, variable) for variable, value in scores.items())
    entries = 0
    order: list[int] = []
    while heap:
        value, variable = heapq.heappop(heap)
        if scores.get(variable) != value:
            continue
        if (size := variables.size(graph[variable])) > max_entries:
            return _Order(math.inf, [], tuple(graph[variable]))
        if value == math.inf:
            return _Order(math.inf, [*order, variable, *(other for other in scores if other != variable)])
        del scores[variable]
        order.append(variable)
        neighbours = graph.pop(variable)
        entries += size * variables.sizes[variable]
        for other in neighbours:
            graph[other] |= neighbours
            graph[other] -= {other, variable}
        for other in neighbours & scores.keys():
            scores[other] = rate(other)
            heapq.heappush(heap, (scores[other], other))
    return _Order(entries, order)
