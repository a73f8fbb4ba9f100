"""Findings as people type them."""

import math
from collections.abc import Collection, Mapping, Sequence

from edge.core.errors import InputError, suggest
from edge.model.bins import bin_index
from edge.model.network import Finding, Node


def known_name(text: str, names: Collection[str]) -> str | None:
    """The name as typed, or else the only one that differs in case alone."""
    if text in names:
        return text
    alike = [name for name in names if name.casefold() == text.casefold()]
    return alike[0] if len(alike) == 1 else None


def find_node(name: str, nodes: Mapping[str, Node], where: str) -> Node:
    if name not in nodes:
        raise InputError(f'{where}: there is no node "{name}". {suggest(str(name), nodes)}')
    return nodes[name]


def node_named(text: str, nodes: Mapping[str, Node], where: str) -> Node:
    """As typed, so in any case."""
    return find_node(known_name(text, nodes) or text, nodes, where)


def state_of_number(node: Node, number: float) -> str | None:
    """By the node's values, its bins (which include their lower edge), or a name such as "2"."""
    if node.values and number in node.values:
        return node.states[node.values.index(number)]
    if node.edges:
        index = bin_index(node.edges, number)
        return None if index is None else node.states[index]
    return next((state for state in node.states if _number(state) == number), None)


def no_such_state(node: Node, text: str, where: str) -> InputError:
    bins = f" Its bins run from {min(node.edges):g} to {max(node.edges):g}." if node.edges else ""
    return InputError(
        f'{where}: node "{node.name}" has no state "{text}". {suggest(text, node.states)}{bins}'
    )


def parse_findings(texts: Sequence[str], nodes: Mapping[str, Node], where: str) -> dict[str, Finding]:
    """`Node=state`, `Node=number`, `Node=this,that`, `Node=0.8,0.2` or `Node=this:0.8,that:0.2`."""
    findings: dict[str, Finding] = {}
    for text in texts:
        node, value = split_assignment(text, nodes, where)
        if node.name in findings:
            raise InputError(f'{where}: there are two findings on "{node.name}". Give one.')
        findings[node.name] = _finding(node, value, where)
    return findings


def split_assignment(text: str, nodes: Mapping[str, Node], where: str) -> tuple[Node, str]:
    # Names may hold "=" themselves, as the state ">=5" does.
    splits = [(text[:at].strip(), text[at + 1 :].strip()) for at, mark in enumerate(text) if mark == "="]
    if not splits:
        raise InputError(f'{where}: write the finding "{text}" as NODE=STATE.')
    name, value = next((split for split in splits if known_name(split[0], nodes)), splits[0])
    return node_named(name, nodes, where), value


def _finding(node: Node, text: str, where: str) -> Finding:
    if state := known_name(text, node.states) or state_of_number(node, _number(text)):
        return state
    items = [item.strip() for item in text.strip("[]").split(",")]
    if len(items) == len(node.states) > 1 and not any(math.isnan(_number(item)) for item in items):
        return [_number(item) for item in items]
    weights = {}
    for item in items:
        name, weight = (item, "1") if known_name(item, node.states) else item.rpartition(":")[::2]
        if not (state := known_name(name.strip(), node.states)):
            if len(items) > 1 and not math.isnan(_number(item)):
                raise InputError(
                    f'{where}: "{node.name}" needs a likelihood for each of {", ".join(node.states)}.'
                )
            raise no_such_state(node, name or item, where)
        weights[state] = _number(weight)
    return weights


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
