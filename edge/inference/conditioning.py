"""Cutset conditioning on one input, such as which sensors are heard.

An input that several carried nodes depend on multiplies the size of every table between them. In a slice in
which it is certain, a network with only that state's rows gives the same results for a share of the work.
"""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from edge.model.graph import carried, independent_parts
from edge.model.network import Evidence, Node

_LEAST_JOINT_STATES = 32
_MAX_STATES = 8


class Conditioning:
    """A network's independent parts, for slices after the first. A state of None stands for any."""

    def __init__(self, nodes: Mapping[str, Node]) -> None:
        self._parts = independent_parts(nodes)
        self.input = _worthwhile_input(nodes)

    def state_in(self, evidence: Evidence) -> str | None:
        if self.input is None or not isinstance(state := evidence.get(self.input.name), str):
            return None
        return state if state in self.input.states else None

    def rows(self, node: Node, state: str | None) -> tuple[int | slice, ...]:
        """Those of the node's table that apply."""
        if self.input is None or state is None:
            return ()
        chosen = self.input.states.index(state)
        return tuple(chosen if parent.name == self.input.name else slice(None) for parent in node.parents)

    def parts(self, state: str | None) -> list[dict[str, Node]]:
        """The input stays in its part, without children, so that its prior still counts."""
        if self.input is None or state is None:
            return self._parts
        name = self.input.name

        def conditioned(node: Node) -> Node:
            parents = tuple(parent for parent in node.parents if parent.name != name)
            return replace(node, parents=parents, table=node.table[self.rows(node, state)])

        return [{own: conditioned(node) for own, node in nodes.items()} for nodes in self._parts]


def without_idle_parents(node: Node) -> Node:
    """Without the parents in its own slice on which its table, as it is conditioned, does not depend."""
    for axis, parent in reversed(list(enumerate(node.parents))):
        if not parent.previous and (node.table == node.table.take([0], axis)).all():
            parents = node.parents[:axis] + node.parents[axis + 1 :]
            node = replace(node, parents=parents, table=np.asarray(node.table.take(0, axis)))
    return node


def _worthwhile_input(nodes: Mapping[str, Node]) -> Node | None:
    names = set(carried(nodes))
    if math.prod(len(nodes[name].states) for name in names) < _LEAST_JOINT_STATES:
        return None
    children = Counter(
        parent.name for node in nodes.values() if node.name in names for parent in node.parents
    )
    inputs = (nodes[name] for name, count in children.most_common() if count > 1 and name not in names)
    return next((node for node in inputs if not node.parents and len(node.states) <= _MAX_STATES), None)
