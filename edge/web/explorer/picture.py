"""Where the nodes and arcs of a network go on the page, in CSS pixels, and how its nodes can be linked."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from edge.model.graph import carried, decisions_as_inputs
from edge.model.linking import suggested_links
from edge.model.network import Network
from edge.workbench.drawing.layout import Box, GraphLayout, Point, layered

# The style sheet gives a node's heading and rows these heights.
_HEADING_HEIGHT, _ROW_HEIGHT, _FRAME_HEIGHT = 38, 26, 8
_BAR_WIDTH, _LETTER_WIDTH, _LETTERS = 140, 7.5, (8, 24)
_PAST_SIZE = (150, 42)


class Shape(msgspec.Struct, frozen=True):
    name: str
    title: str
    states: tuple[str, ...]
    parents: list[str]
    is_decision: bool
    box: Box


class Linking(msgspec.Struct, frozen=True):
    nodes: list[tuple[str, tuple[str, ...]]]
    """As drawn, with their states."""
    chosen: list[tuple[str, str]]
    suggested: list[tuple[str, str]]


class Picture(msgspec.Struct, frozen=True):
    name: str
    is_temporal: bool
    notes: list[str]
    width: float
    height: float
    nodes: list[Shape]
    """In reading order, which the keyboard follows."""
    pasts: list[tuple[str, Box]]
    arcs: list[tuple[bool, tuple[Point, ...]]]
    """Whether each comes from the slice before, and its route."""
    linking: Linking | None
    """None for a model that has temporal links of its own."""


def picture(network: Network, drawn: Network, links: Mapping[str, str]) -> Picture:
    nodes, pasts = decisions_as_inputs(network).nodes, carried(network.nodes)
    sizes: dict[str, tuple[float, float]] = {_key(name, True): _PAST_SIZE for name in pasts}
    for name, node in nodes.items():
        letters = min(max(_LETTERS[0], len(name) - 6, *map(len, node.states)), _LETTERS[1])
        width = _BAR_WIDTH + _LETTER_WIDTH * letters
        sizes[_key(name)] = (width, _HEADING_HEIGHT + _ROW_HEIGHT * len(node.states) + _FRAME_HEIGHT)
    arcs = {(_key(*p), _key(name)): p.previous for name, node in nodes.items() for p in node.parents}
    layout = layered(sizes, list(arcs))
    shapes = [
        Shape(
            name,
            node.title,
            node.states,
            [f"{p.name} in the slice before" if p.previous else p.name for p in node.parents],
            name in network.decisions,
            layout.boxes[_key(name)],
        )
        for name, node in nodes.items()
    ]
    return Picture(
        Path(network.source).name,
        bool(pasts),
        _notes(network),
        layout.width,
        layout.height,
        sorted(shapes, key=lambda shape: (shape.box.y, shape.box.x)),
        [(name, layout.boxes[_key(name, True)]) for name in pasts],
        list(zip(arcs.values(), _clear_routes(layout), strict=True)),
        None if carried(drawn.nodes) else _linking(drawn, links),
    )


def _key(name: str, previous: bool = False) -> str:
    return f"{previous:d}{name}"


def _clear_routes(layout: GraphLayout) -> list[tuple[Point, ...]]:
    """An arc bends only between layers, so that it does not pass behind a taller neighbour."""
    reach: dict[float, float] = {}
    for box in layout.boxes.values():
        reach[box.y] = max(reach.get(box.y, 0.0), box.height / 2)
    routes = []
    for (parent, child), (start, *between, end) in layout.routes.items():
        upper, lower = layout.boxes[parent].y, layout.boxes[child].y
        leaving, arriving = (start[0], upper + reach[upper]), (end[0], lower - reach[lower])
        routes.append(tuple(dict.fromkeys([start, leaving, *between, arriving, end])))
    return routes


def _notes(network: Network) -> list[str]:
    if not network.decisions and not network.utilities:
        return list(network.notes)
    return [
        *network.notes,
        "A decision counts as even odds until you set it. For utilities, use “edgemon model decide”.",
    ]


def _linking(drawn: Network, links: Mapping[str, str]) -> Linking:
    nodes = [(name, node.states) for name, node in drawn.nodes.items()]
    return Linking(nodes, list(links.items()), list(suggested_links(drawn).items()))
