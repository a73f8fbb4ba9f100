"""Static networks as Netica, BIF and XMLBIF text.

Each writer takes the links of a network drawn as two slices, and marks the past copies so that they are
linked again on reading. It returns the text, and notes on whatever the format made it change or leave out.
"""

import graphlib
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product
from xml.sax.saxutils import escape

from edge.core.arrays import FloatArray
from edge.core.errors import InputError
from edge.core.text import one_line
from edge.model.network import Decision, Network, Node, Utility

_NETICA_NAME = re.compile(r"[A-Za-z]\w{0,29}", re.ASCII)
_BIF_KEYWORDS = "network|variable|probability|property|type|discrete|default|table"
_BIF_NAME = re.compile(rf"(?!(?:{_BIF_KEYWORDS})$)[A-Za-z_]\w*", re.ASCII)
_BIF_STATE = re.compile(rf"(?!(?:{_BIF_KEYWORDS}|\d+[eE]\d+)$)\w+", re.ASCII)
_XML_TEXT = re.compile(r"(?!\s)[^\x00-\x1f\ud800-\udfff\ufffe\uffff]*(?<!\s)")


def netica(network: Network, links: Mapping[str, str]) -> tuple[str, list[str]]:
    notes: list[str] = []
    names = _respelled([item.name for item in _items(network)], _NETICA_NAME, "Nodes", notes)
    lines = ["// ~->[DNET-1]->~", "", "bnet Model {", "visual V1 {defdispform = BELIEFBARS;};"]
    lines += [f"comment = {_netica_string(network.about)};"] if network.about else []
    centres = _netica_centres(network)
    # Netica wants a parent defined before its children.
    for item in sorted(_items(network), key=lambda item: centres[item.name][::-1]):
        fields = {"kind": {Node: "NATURE", Decision: "DECISION", Utility: "UTILITY"}[type(item)]}
        continuous = isinstance(item, Utility) or (isinstance(item, Node) and item.edges)
        fields["discrete"] = "FALSE" if continuous else "TRUE"
        if isinstance(item, Node) and (levels := item.edges or item.values):
            fields["levels"] = f"({', '.join(repr(float(x)).replace('inf', 'INFINITY') for x in levels)})"
            if item.edges and item.values:
                notes.append(
                    f"Netica's levels hold the bin edges of {item.name}, so its values are left out."
                )
        if not isinstance(item, Utility):
            fields |= _netica_states(item.states)
        fields["parents"] = f"({', '.join(names[parent] for parent in _parents(item))})"
        if not isinstance(item, Decision):
            rows = ",\n\t\t ".join(_rows(item.table, ", ") if item.table.ndim else [repr(float(item.table))])
            fields["chance"] = "CHANCE" if isinstance(item, Node) else "DETERMIN"
            fields["probs" if isinstance(item, Node) else "functable"] = f"\n\t\t({rows})"
        if title := item.title or (item.name if names[item.name] != item.name else ""):
            fields["title"] = _netica_string(title)
        if isinstance(item, Node) and item.about:
            fields["comment"] = _netica_string(item.about)
        lines += ["", f"node {names[item.name]} {{", *(f"\t{key} = {text};" for key, text in fields.items())]
        if item.name in links:
            lines.append(f'\tuser U1 {{past_of = "{names[links[item.name]]}";}};')
        lines += [f"\tvisual V1 {{center = {centres[item.name]};}};", "\t};"]
    return "\n".join([*lines, "};", ""]), notes


def bif(network: Network, links: Mapping[str, str]) -> tuple[str, list[str]]:
    for name in (*network.decisions, *network.utilities):
        raise InputError(
            f'{network.source}: BIF has no decisions or utilities, such as "{name}". Use .xmlbif.'
        )
    notes = _left_out(network, "BIF", "edges", "values", "title")
    names = _respelled(network.nodes, _BIF_NAME, "Nodes", notes)
    states = {}
    lines = ["network Model {", "}"]
    for name, node in network.nodes.items():
        states[name] = list(_respelled(node.states, _BIF_STATE, f"States of {name}", notes).values())
        lines.append(f"variable {names[name]} {{")
        lines.append(f"  type discrete [ {len(node.states)} ] {{ {', '.join(states[name])} }};")
        lines += [f"  property past_of {names[links[name]]};", "}"] if name in links else ["}"]
    for name, node in network.nodes.items():
        given = f" | {', '.join(names[parent] for parent in _parents(node))}" if node.parents else ""
        lines.append(f"probability ( {names[name]}{given} ) {{")
        cases = product(*(states[parent] for parent in _parents(node)))
        for case, row in zip(cases, _rows(node.table, ", "), strict=True):
            lines.append(f"  ({', '.join(case)}) {row};" if case else f"  table {row};")
        lines.append("}")
    return "\n".join([*lines, ""]), notes


def xmlbif(network: Network, links: Mapping[str, str]) -> tuple[str, list[str]]:
    notes = _left_out(network, "XMLBIF", "edges", "values")
    names = _respelled([item.name for item in _items(network)], _XML_TEXT, "Nodes", notes)

    def element(tag: str, text: str) -> str:
        return f"  <{tag}>{escape(text)}</{tag}>"

    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<BIF VERSION="0.3">',
        "<NETWORK>",
        "<NAME>Model</NAME>",
    ]
    for item in _items(network):
        kind = {Node: "nature", Decision: "decision", Utility: "utility"}[type(item)]
        states = ("0",) if isinstance(item, Utility) else item.states
        outcomes = _respelled(states, _XML_TEXT, f"States of {item.name}", notes).values()
        lines += [f'<VARIABLE TYPE="{kind}">', element("NAME", names[item.name])]
        lines += [element("OUTCOME", outcome) for outcome in outcomes]
        if item.title:
            lines.append(element("PROPERTY", f"description = {one_line(item.title)}"))
        if item.name in links:
            lines.append(element("PROPERTY", f"past_of = {names[links[item.name]]}"))
        lines.append("</VARIABLE>")
    for item in _items(network):
        lines += ["<DEFINITION>", element("FOR", names[item.name])]
        lines += [element("GIVEN", names[parent]) for parent in _parents(item)]
        if not isinstance(item, Decision):
            lines.append(element("TABLE", "\n    ".join(_rows(item.table, " "))))
        lines.append("</DEFINITION>")
    return "\n".join([*lines, "</NETWORK>", "</BIF>", ""]), notes


def _items(network: Network) -> list[Node | Decision | Utility]:
    return [*network.nodes.values(), *network.decisions.values(), *network.utilities.values()]


def _parents(item: Node | Decision | Utility) -> list[str]:
    return [parent if isinstance(parent, str) else parent.name for parent in item.parents]


def _rows(table: FloatArray, separator: str) -> Iterator[str]:
    for row in table.reshape(-1, table.shape[-1] if table.ndim else 1).tolist():
        yield separator.join(map(repr, row))


def _left_out(network: Network, format_name: str, *attributes: str) -> list[str]:
    words = {"edges": "bin edges", "values": "state values", "title": "titles"}
    holders = {
        key: [name for name, node in network.nodes.items() if getattr(node, key)] for key in attributes
    }
    return [
        f"{format_name} has no {words[key]}, so these lose theirs: {', '.join(names)}."
        for key, names in holders.items()
        if names
    ]


def _respelled(names: Collection[str], legal: re.Pattern[str], what: str, notes: list[str]) -> dict[str, str]:
    """A distinct legal name for each. Legal ones stay as they are."""
    taken = {name for name in names if legal.fullmatch(name)}
    spelled = {}
    for name in names:
        spelled[name] = name
        if not legal.fullmatch(name):
            plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
            stem = re.sub(r"\W+", "_", plain).strip("_")[:24]
            stem = stem if stem and legal.fullmatch(stem) else f"x{stem}"
            candidates = (f"{stem}_{number}" if number > 1 else stem for number in range(1, len(names) + 2))
            spelled[name] = next(candidate for candidate in candidates if candidate not in taken)
            taken.add(spelled[name])
    if changes := [f'"{name}" to {new}' for name, new in spelled.items() if new != name]:
        notes.append(f"{what} are renamed to suit the format: {', '.join(changes)}.")
    return spelled


def _netica_centres(network: Network) -> dict[str, tuple[int, int]]:
    """A row of nodes for each generation, so that they do not open in one heap."""
    generations = graphlib.TopologicalSorter({item.name: _parents(item) for item in _items(network)})
    generations.prepare()
    centres: dict[str, tuple[int, int]] = {}
    y = 72
    while row := generations.get_ready():
        centres |= {name: (120 + 210 * column, y) for column, name in enumerate(row)}
        generations.done(*row)
        y += 144
    return centres


def _netica_states(states: Sequence[str]) -> dict[str, str]:
    """Netica's state names are identifiers, but states may go by their titles alone."""
    if all(_NETICA_NAME.fullmatch(state) for state in states):
        return {"states": f"({', '.join(states)})"}
    return {"numstates": str(len(states)), "statetitles": f"({', '.join(map(_netica_string, states))})"}


def _netica_string(text: str) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}
    return f'"{"".join(escapes.get(character, character) for character in text)}"'
