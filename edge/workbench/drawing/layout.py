"""A layered layout of a directed acyclic graph, from the top down. It knows boxes and arcs, not networks."""

import graphlib
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple, TypeAlias

import numpy as np

Arc: TypeAlias = tuple[str, str]
Point: TypeAlias = tuple[float, float]
_Vertex: TypeAlias = str | tuple[str, int]
"""A node, or a dummy vertex where a node's long arcs cross a layer, as one bundle."""
_Neighbours: TypeAlias = Mapping[_Vertex, list[_Vertex]]

MARGIN = 24.0
_GAP_ACROSS = 16.0
_GAP_BESIDE_ARC = 8.0
_MIN_LAYER_WIDTH = 1300.0
_ASPECT = 2.5
"""Of the boxes alone. The gaps between layers bring it near that of a screen."""
_SWEEPS = 12
_MAX_ROUTED_VERTICES = 20_000


class Box(NamedTuple):
    x: float
    y: float
    """Of its centre."""
    width: float
    height: float


@dataclass(frozen=True)
class GraphLayout:
    boxes: Mapping[str, Box]
    routes: Mapping[Arc, tuple[Point, ...]]
    """From the bottom of the parent to the top of the child, passing between the boxes on the way."""
    width: float
    height: float


def layered(
    sizes: Mapping[str, tuple[float, float]], arcs: Sequence[Arc], gap_down: float = 56.0
) -> GraphLayout:
    """`sizes` holds each node's width and height."""
    depth = _wrapped(_depths(sizes, arcs), sizes, arcs)
    layers: list[list[_Vertex]] = [[] for _ in range(max(depth.values()) + 1)]
    for name in sizes:
        layers[depth[name]].append(name)
    routed = sum(depth[child] - depth[parent] for parent, child in arcs) <= _MAX_ROUTED_VERTICES
    above: dict[_Vertex, list[_Vertex]] = defaultdict(list)
    below: dict[_Vertex, list[_Vertex]] = defaultdict(list)
    crossed = {arc: range(depth[arc[0]] + 1, depth[arc[1]]) if routed else range(0) for arc in arcs}
    for arc in arcs:
        vertices: list[_Vertex] = [arc[0], *((arc[0], layer) for layer in crossed[arc]), arc[1]]
        for upper, lower in pairwise(vertices):
            if not isinstance(lower, str):
                if lower in above:
                    continue
                layers[lower[1]].append(lower)
            below[upper].append(lower)
            above[lower].append(upper)
    layers = _fewest_crossings(layers, above, below)
    x = _across(layers, above, below, {name: width for name, (width, _) in sizes.items()})
    heights = [
        max((sizes[vertex][1] for vertex in layer if isinstance(vertex, str)), default=0) for layer in layers
    ]
    tops = [MARGIN + sum(heights[:layer]) + layer * gap_down for layer in range(len(layers))]
    boxes = {name: Box(x[name], tops[depth[name]] + heights[depth[name]] / 2, *sizes[name]) for name in sizes}

    def port(name: str, towards: _Vertex, others: list[_Vertex], side: int) -> Point:
        """Arcs meet a box side by side, in the order of where they lead."""
        box, rank = boxes[name], sum(x[other] < x[towards] for other in others)
        step = min(12, 0.5 * box.width / len(others))
        return box.x + step * (rank - (len(others) - 1) / 2), box.y + side * box.height / 2

    routes = {}
    for arc in arcs:
        parent, child = arc
        vertices = [parent, *((parent, layer) for layer in crossed[arc]), child]
        between = [(x[parent, n], y) for n in crossed[arc] for y in (tops[n], tops[n] + heights[n])]
        routes[arc] = (
            port(parent, vertices[1], below[parent], 1),
            *between,
            port(child, vertices[-2], above[child], -1),
        )
    right = max(x[vertex] + (sizes[vertex][0] / 2 if isinstance(vertex, str) else 0) for vertex in x)
    return GraphLayout(boxes, routes, right + MARGIN, tops[-1] + heights[-1] + MARGIN)


def _depths(names: Mapping[str, object], arcs: Sequence[Arc]) -> dict[str, int]:
    """Each node below all its parents; then nodes sink towards their children if that shortens arcs."""
    parents: dict[str, list[str]] = {name: [] for name in names}
    children: dict[str, list[str]] = {name: [] for name in names}
    for parent, child in arcs:
        parents[child].append(parent)
        children[parent].append(child)
    order = list(graphlib.TopologicalSorter(parents).static_order())
    depth: dict[str, int] = {}
    for name in order:
        depth[name] = max((depth[parent] + 1 for parent in parents[name]), default=0)
    for name in reversed(order):
        if len(children[name]) > len(parents[name]):
            depth[name] = min(depth[child] for child in children[name]) - 1
    return depth


def _wrapped(
    depth: Mapping[str, int], sizes: Mapping[str, tuple[float, float]], arcs: Sequence[Arc]
) -> dict[str, int]:
    """Nodes that would make a layer too wide go to the next with room. Leaves are placed last, by height."""
    area = sum(width * height for width, height in sizes.values())
    room = max(_MIN_LAYER_WIDTH, math.sqrt(_ASPECT * area))
    parents: dict[str, list[str]] = defaultdict(list)
    for parent, child in arcs:
        parents[child].append(parent)
    inner = {parent for parent, _ in arcs}
    wrapped: dict[str, int] = {}
    used: dict[int, float] = defaultdict(float)
    for name in sorted(sizes, key=lambda name: (name not in inner, depth[name], -sizes[name][1])):
        layer = max([depth[name], *(wrapped[parent] + 1 for parent in parents[name])])
        while used[layer] and used[layer] + sizes[name][0] > room:
            layer += 1
        wrapped[name] = layer
        used[layer] += sizes[name][0] + _GAP_ACROSS
    return wrapped


def _fewest_crossings(
    layers: list[list[_Vertex]], above: _Neighbours, below: _Neighbours
) -> list[list[_Vertex]]:
    """Sort each layer by where its neighbours are, down and up in turn, and keep the fewest crossings."""
    place = {vertex: float(index) for layer in layers for index, vertex in enumerate(layer)}

    def crossings() -> int:
        count = 0
        for layer in layers:
            ends = np.array(
                [end for vertex in layer for end in sorted(place[other] for other in below[vertex])]
            )
            count += sum(int((ends[:index] > end).sum()) for index, end in enumerate(ends))
        return count

    best, fewest = [list(layer) for layer in layers], crossings()
    for sweep in range(_SWEEPS):
        neighbours = below if sweep % 2 else above
        for layer in layers[::-1] if sweep % 2 else layers:
            layer.sort(key=lambda vertex: fmean(place[other] for other in neighbours[vertex] or [vertex]))
            place |= {vertex: float(index) for index, vertex in enumerate(layer)}
        if (count := crossings()) < fewest:
            best, fewest = [list(layer) for layer in layers], count
    return best


def _across(
    layers: list[list[_Vertex]], above: _Neighbours, below: _Neighbours, widths: Mapping[str, float]
) -> dict[_Vertex, float]:
    """Each vertex as near the middle of its neighbours as the order and the gaps allow."""

    def reach(vertex: _Vertex) -> float:
        return (widths[vertex] + _GAP_ACROSS if isinstance(vertex, str) else _GAP_BESIDE_ARC) / 2

    x = {vertex: 0.0 for layer in layers for vertex in layer}
    for sweep in range(2 * _SWEEPS):
        for layer in layers[::-1] if sweep % 2 else layers:
            reaches = np.array([reach(vertex) for vertex in layer])
            packed = 2 * np.cumsum(reaches) - reaches
            wanted = [
                fmean(x[other] for other in above[vertex] + below[vertex] or [vertex]) for vertex in layer
            ]
            x |= zip(layer, (_nearest_ascending((wanted - packed).tolist()) + packed).tolist(), strict=True)
    left = min(x[vertex] - (widths[vertex] / 2 if isinstance(vertex, str) else 0) for vertex in x)
    return {vertex: place - left + MARGIN for vertex, place in x.items()}


def _nearest_ascending(values: list[float]) -> list[float]:
    """Isotonic regression, by pooling neighbours that are out of order."""
    pools: list[tuple[float, int]] = []
    for value in values:
        total, count = value, 1
        while pools and pools[-1][0] / pools[-1][1] > total / count:
            pooled_total, pooled_count = pools.pop()
            total, count = total + pooled_total, count + pooled_count
        pools.append((total, count))
    return [total / count for total, count in pools for _ in range(count)]
