"""Where the nodes and arcs of a network go on the page, in CSS pixels, and how its nodes can be linked."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from unicodedata import east_asian_width

import msgspec

from edge.model.graph import carried, decisions_as_inputs
from edge.model.linking import suggested_links
from edge.model.network import Network, Node
from edge.workbench.drawing.layout import Box, GraphLayout, Point, layered

# The style sheet gives a node's parts these sizes.
_HEADING_HEIGHT, _TITLE_LINE_HEIGHT, _ROW_HEIGHT, _FRAME_HEIGHT = 24, 15, 20, 4
_PADDING, _PERCENT_WIDTH = 16, 56
_TEXT_WIDTHS = (50, 260)
_MAX_ROWS = 16
"""More states than this stand in columns."""
_PAST_HEIGHT, _GAP_DOWN = 36, 30


class Shape(msgspec.Struct, frozen=True):
    name: str
    title: str
    about: str
    states: tuple[str, ...]
    parents: list[str]
    is_decision: bool
    columns: int
    box: Box


class Linking(msgspec.Struct, frozen=True):
    nodes: list[tuple[str, tuple[str, ...]]]
    """As drawn, with their states."""
    chosen: list[tuple[str, str]]
    suggested: list[tuple[str, str]]


class Picture(msgspec.Struct, frozen=True):
    name: str
    about: str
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
    sizes = {_key(name): _size(node) for name, node in nodes.items()}
    sizes |= {
        _key(name, True): (max(1.05 * _text_width(name), 80) + _PADDING, _PAST_HEIGHT) for name in pasts
    }
    arcs = {(_key(*p), _key(name)): p.previous for name, node in nodes.items() for p in node.parents}
    layout = layered(sizes, list(arcs), _GAP_DOWN)
    shapes = [
        Shape(
            name,
            _title(node),
            node.about,
            node.states,
            [f"{p.name} in the slice before" if p.previous else p.name for p in node.parents],
            name in network.decisions,
            _columns(node),
            layout.boxes[_key(name)],
        )
        for name, node in nodes.items()
    ]
    return Picture(
        Path(network.source).name,
        network.about,
        bool(pasts),
        _notes(network) + [_link_note(past, present, drawn) for past, present in links.items()],
        layout.width,
        layout.height,
        sorted(shapes, key=lambda shape: (shape.box.y, shape.box.x)),
        [(name, layout.boxes[_key(name, True)]) for name in pasts],
        list(zip(arcs.values(), _clear_routes(layout), strict=True)),
        None if carried(drawn.nodes) else _linking(drawn, links),
    )


def _key(name: str, previous: bool = False) -> str:
    return f"{previous:d}{name}"


def _text_width(text: str) -> float:
    """At 13 px, and on the wide side. Text that needs more room wraps, and its box grows."""
    return sum(
        13.0 if east_asian_width(c) in "WF" or c in "MWm" else 9.5 if c.isupper() else 7.0 for c in text
    )


def _title(node: Node) -> str:
    """Many files repeat the name as the title."""
    title, name = (re.sub(r"[\W_]", "", text).casefold() for text in (node.title, node.name))
    return "" if title == name else node.title


def _columns(node: Node) -> int:
    return math.ceil(len(node.states) / _MAX_ROWS)


def _size(node: Node) -> tuple[float, float]:
    columns, title = _columns(node), _title(node)
    widths = [_text_width(state) for state in node.states]
    name_width = min(max(_TEXT_WIDTHS[0], *widths), _TEXT_WIDTHS[1])
    width = max(
        columns * (name_width + _PERCENT_WIDTH + _PADDING),
        1.05 * _text_width(node.name) + _PADDING + _ROW_HEIGHT * bool(node.about),
        min(_text_width(title) / 2, _TEXT_WIDTHS[1]),
    )
    title_lines = math.ceil(_text_width(title) / (width - _PADDING))
    rows = sum(math.ceil(max(widths[n : n + columns]) / name_width) for n in range(0, len(widths), columns))
    return width, _HEADING_HEIGHT + _TITLE_LINE_HEIGHT * title_lines + _ROW_HEIGHT * rows + _FRAME_HEIGHT


def _link_note(past: str, present: str, drawn: Network) -> str:
    if any(parent.name == past for node in drawn.nodes.values() for parent in node.parents):
        return f"{past} is drawn as {present} in the slice before."
    return f"{past} is not drawn: it is linked to {present}, and no node depends on it."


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
