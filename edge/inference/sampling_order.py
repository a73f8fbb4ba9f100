"""The order in which a particle filter fills in the nodes of a slice."""

import graphlib
import heapq
from collections.abc import Collection, Mapping, Sequence


def sampling_order(
    parents: Mapping[str, Sequence[str]], observed: Collection[str], branching: Collection[str]
) -> list[str]:
    """Parents first, and each finding as early as possible, since resampling cannot see later ones."""
    downwards = list(graphlib.TopologicalSorter(parents).static_order())
    position = {name: number for number, name in enumerate(parents)}
    depth: dict[str, int] = {}
    for name in downwards:
        depth[name] = 1 + max((depth[parent] for parent in parents[name]), default=0)
    # A node goes with the nearest finding below it.
    last = (len(parents) + 1, 0)
    rank = {name: (depth[name], position[name]) if name in observed else last for name in parents}
    for name in reversed(downwards):
        for parent in parents[name]:
            rank[parent] = min(rank[parent], rank[name])

    sorter = graphlib.TopologicalSorter(parents)
    sorter.prepare()
    ready: list[tuple[bool, tuple[int, int], int, str]] = []
    order = []
    while sorter.is_active():
        for name in sorter.get_ready():
            heapq.heappush(ready, (name in branching, rank[name], position[name], name))
        order.append(heapq.heappop(ready)[-1])
        sorter.done(order[-1])
    return order
