"""A network as an SVG picture: chance nodes are rounded, decisions square and utilities pointed."""

import unicodedata
from dataclasses import dataclass
from html import escape
from itertools import pairwise

from edge.core.text import printable
from edge.model.checks import spell
from edge.model.network import Network
from edge.workbench.drawing.layout import Arc, Box, GraphLayout, Point, layered

_MAX_NAME_LETTERS = 32
_MAX_CAPTION_LETTERS = 36
_BOX_HEIGHT = 46
_STYLE = """
text { font-family: "DejaVu Sans", Verdana, sans-serif; text-anchor: middle; fill: #1c2430 }
.name { font-size: 13px; font-weight: bold }
.caption { font-size: 10px; fill: #4a5563 }
rect, polygon { stroke: #4a5563; stroke-width: 1.2 }
.chance rect { fill: #fdf3d7 }
.decision rect { fill: #dce8fb }
.utility polygon { fill: #fadada }
.past rect { fill: #f3f4f6; stroke-dasharray: 4 3 }
.arc { fill: none; stroke: #4a5563; stroke-width: 1.2; marker-end: url(#head) }
.arc.past { stroke: #2563a8; stroke-dasharray: 6 3 }
.arc.decision { stroke-dasharray: 2 3 }
"""


@dataclass(frozen=True)
class _Shape:
    kind: str
    name: str
    caption: str
    title: str

    def size(self) -> tuple[float, float]:
        text = max(9.2 * _letters(self.name), 6.0 * _letters(self.caption))
        return text + (48 if self.kind == "utility" else 28), _BOX_HEIGHT


def svg(network: Network) -> str:
    """A link from the slice before starts at a dashed copy of its node."""
    shapes, arcs = _graph(network)
    layout = layered({key: shape.size() for key, shape in shapes.items()}, arcs)
    return "\n".join(
        [
            _opening(layout),
            *(_arc(layout.routes[arc], shapes[arc[0]], shapes[arc[1]]) for arc in arcs),
            *(_node(shape, layout.boxes[key]) for key, shape in shapes.items()),
            "</svg>\n",
        ]
    )


def _graph(network: Network) -> tuple[dict[str, _Shape], list[Arc]]:
    shapes: dict[str, _Shape] = {}
    arcs: list[Arc] = []

    def add(key: str, kind: str, name: str, caption: str, title: str) -> None:
        tooltip = "\n".join(filter(None, (name, title, caption)))
        shapes[key] = _Shape(
            kind, _cut(name, _MAX_NAME_LETTERS), _cut(caption, _MAX_CAPTION_LETTERS), tooltip
        )

    for name, node in network.nodes.items():
        add(name, "chance", name, ", ".join(node.states), node.title)
        for parent in node.parents:
            arcs.append((spell(parent), name))
            if parent.previous:
                add(spell(parent), "past", parent.name, "slice before", "")
    for name, decision in network.decisions.items():
        add(name, "decision", name, ", ".join(decision.states), decision.title)
        arcs += [(parent, name) for parent in decision.parents]
    for name, utility in network.utilities.items():
        add(name, "utility", name, f"{utility.table.min():g} to {utility.table.max():g}", utility.title)
        arcs += [(parent, name) for parent in utility.parents]
    return shapes, arcs


def _opening(layout: GraphLayout) -> str:
    width, height = f"{layout.width:.0f}", f"{layout.height:.0f}"
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" style="background: white">\n<style>{_STYLE}</style>\n'
        '<marker id="head" viewBox="0 0 10 10" refX="1" refY="5" markerWidth="7" markerHeight="7" '
        'orient="90"><path d="M0 0L10 5L0 10z" fill="#4a5563"/></marker>'
    )


def _arc(route: tuple[Point, ...], parent: _Shape, child: _Shape) -> str:
    *points, (end_x, end_y) = route
    path = "M{:.1f} {:.1f}".format(*points[0])
    for (x0, y0), (x1, y1) in pairwise([*points, (end_x, end_y - 8)]):  # The last 8 are the arrow's head.
        middle = (y0 + y1) / 2
        path += f"C{x0:.1f} {middle:.1f} {x1:.1f} {middle:.1f} {x1:.1f} {y1:.1f}"
    kind = " past" if parent.kind == "past" else " decision" if child.kind == "decision" else ""
    return f'<path class="arc{kind}" d="{path}"/>'


def _node(shape: _Shape, box: Box) -> str:
    w, h = round(box.width / 2), round(box.height / 2)
    if shape.kind == "utility":
        outline = f'<polygon points="{-w},0 {16 - w},{-h} {w - 16},{-h} {w},0 {w - 16},{h} {16 - w},{h}"/>'
    else:
        radius = 0 if shape.kind == "decision" else 16
        outline = f'<rect x="{-w}" y="{-h}" width="{2 * w}" height="{2 * h}" rx="{radius}"/>'
    return (
        f'<g class="{shape.kind}" transform="translate({box.x:.1f} {box.y:.1f})">'
        f'<title>{_text(shape.title)}</title>{outline}<text class="name" y="-2">{_text(shape.name)}</text>'
        f'<text class="caption" y="13">{_text(shape.caption)}</text></g>'
    )


def _text(text: str) -> str:
    return escape(printable(text))


def _cut(text: str, letters: int) -> str:
    return text if len(text) <= letters else text[: letters - 1] + "…"


def _letters(text: str) -> float:
    """Its width in average letters."""
    return sum(1.7 if unicodedata.east_asian_width(c) == "W" else 1.15 if c.isupper() else 1 for c in text)
