"""A network's links, and the pieces that they cut it into."""

from collections.abc import Iterable, Mapping

import numpy as np

from edge.model.network import Network, Node


def carried(nodes: Mapping[str, Node]) -> list[str]:
    """The nodes that link one slice to the next, in the model's order."""
    linking = {parent.name for node in nodes.values() for parent in node.parents if parent.previous}
    return [name for name in nodes if name in linking]


def reachable(links: Mapping[str, Iterable[str]], start: Iterable[str]) -> set[str]:
    found = set(start)
    waiting = list(found)
    while waiting:
        for name in links[waiting.pop()]:
            if name not in found:
                found.add(name)
                waiting.append(name)
    return found


def with_ancestors(nodes: Mapping[str, Node], names: Iterable[str]) -> dict[str, Node]:
    parents = {name: [parent.name for parent in node.parents] for name, node in nodes.items()}
    kept = reachable(parents, names)
    return {name: node for name, node in nodes.items() if name in kept}


def _neighbours(nodes: Mapping[str, Node]) -> dict[str, list[str]]:
    neighbours: dict[str, list[str]] = {name: [] for name in nodes}
    for name, node in nodes.items():
        for parent in node.parents:
            neighbours[name].append(parent.name)
            neighbours[parent.name].append(name)
    return neighbours


def nearest_first(nodes: Mapping[str, Node], start: str) -> list[str]:
    """The nodes that links in either direction lead to."""
    neighbours, order, found = _neighbours(nodes), [start], {start}
    for name in order:
        order += dict.fromkeys(other for other in neighbours[name] if other not in found)
        found.update(neighbours[name])
    return order


def independent_parts(nodes: Mapping[str, Node]) -> list[dict[str, Node]]:
    """Groups of nodes with no link between them, in any slice."""
    neighbours = _neighbours(nodes)
    first_of: dict[str, str] = {}
    parts: dict[str, dict[str, Node]] = {}
    for name, node in nodes.items():
        if name not in first_of:
            first_of |= dict.fromkeys(reachable(neighbours, [name]), name)
        parts.setdefault(first_of[name], {})[name] = node
    return list(parts.values())


def decisions_as_inputs(network: Network) -> Network:
    """The chance part of an influence diagram, with every choice equally likely until it is observed."""
    nodes = dict(network.nodes)
    for name, decision in network.decisions.items():
        nodes[name] = Node(name, decision.states, (), np.full(len(decision.states), 1 / len(decision.states)))
    return Network(nodes, source=network.source)
