"""Two slices drawn as one static network, with a past and a present copy of each temporal node.

Once linked, the present copy alone remains. It starts from the past copy's table, and links from the past
copy come from the slice before.
"""

import re
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from edge.core.arrays import FloatArray
from edge.core.errors import InputError, suggest
from edge.model.checks import checked, spell, table_shape
from edge.model.graph import carried, decisions_as_inputs, with_ancestors
from edge.model.network import Decision, Network, Node, Parent, Utility

_TIME_WORDS = {
    **dict.fromkeys(["past", "prev", "previous", "prior", "last", "old", "before", "ant", "anterior"], -1),
    **dict.fromkeys(["now", "present", "current", "curr", "cur", "actual", "t"], 0),
    **dict.fromkeys(["next", "new", "after"], 1),
}


def linked(network: Network, links: Mapping[str, str]) -> Network:
    """`links` maps each past copy to its present one. A chain, `A0=A1` with `A1=A2`, carries two slices."""
    _check_links(network, links)
    past_of = {present: past for past, present in links.items()}
    nodes = {}
    for name, drawn in network.nodes.items():
        if name in links and name not in past_of:
            continue
        if name in links:  # The middle of a chain remembers the slice before.
            node = replace(drawn, parents=(Parent(links[name], True),), table=np.eye(len(drawn.states)))
        else:
            parents = tuple(Parent(links[p.name], True) if p.name in links else p for p in drawn.parents)
            node = replace(drawn, parents=parents)
        if name in past_of:
            node = _starting_from(network.nodes[past_of[name]], node, links, network)
        elif past_axes := [axis for axis, parent in enumerate(drawn.parents) if parent.name in links]:
            node = replace(node, initial=_without_past(drawn, past_axes, network))
        nodes[name] = node
    notes = network.notes
    if shared := sorted({p.name for past in links for p in network.nodes[past].parents} - links.keys()):
        notes += (
            f"Parents of past copies that are not linked start afresh in each slice: {', '.join(shared)}.",
        )
    return checked(replace(network, nodes=nodes, notes=notes))


def unlinked(network: Network) -> tuple[Network, dict[str, str]]:
    """A temporal network as two slices of a static one, and the links that make it temporal again."""
    waiting = carried(network.nodes) + [
        name for name, node in network.nodes.items() if node.initial is not None
    ]
    taken = {*network.nodes, *network.decisions, *network.utilities}
    past_of: dict[str, str] = {}
    for name in waiting:
        if name in network.decisions:
            raise InputError(f'{network.source}: slice 0 depends on the decision "{name}". Save it as .toml.')
        if name not in past_of:
            past_of[name] = f"{name}_prev"
            while past_of[name] in taken:
                past_of[name] += "_"
            taken.add(past_of[name])
            waiting += [parent.name for parent in network.nodes[name].parents if not parent.previous]
    nodes = {}
    for name, past in past_of.items():
        node = network.nodes[name]
        parents = tuple(Parent(past_of[parent.name]) for parent in node.parents if not parent.previous)
        table = node.table if node.initial is None else node.initial
        nodes[past] = replace(node, name=past, parents=parents, table=table, initial=None)
    for name, node in network.nodes.items():
        parents = tuple(Parent(past_of[p.name]) if p.previous else p for p in node.parents)
        nodes[name] = replace(node, parents=parents, initial=None)
    return replace(network, nodes=nodes), {past: name for name, past in past_of.items()}


def suggested_links(network: Network) -> dict[str, str]:
    """Nodes with the same states whose names differ by a mark of time, if the arcs bear that out."""
    if network.decisions or any(node.initial is not None for node in network.nodes.values()):
        return {}
    copies: dict[tuple[str, tuple[str, ...]], list[tuple[int, str]]] = defaultdict(list)
    for name, node in network.nodes.items():
        stem, time = _stem_and_time(name)
        copies[stem, node.states].append((time, name))
    arcs = {(parent.name, name) for name, node in network.nodes.items() for parent in node.parents}
    links: dict[str, str] = {}
    for group in copies.values():
        if len(group) <= 3 and len({time for time, _ in group}) == len(group):
            names = [name for _, name in sorted(group)]
            # In `X_t_1` the number may count backwards.
            backwards = any((later, earlier) in arcs for earlier, later in pairwise(names))
            links |= dict(pairwise(names[::-1] if backwards else names))
    while broken := {child for parent, child in arcs if child in links and parent not in links}:
        links = {past: present for past, present in links.items() if past not in broken}
    return links if arcs & links.items() else {}


def link_options(links: Mapping[str, str]) -> str:
    """As typed on a command line."""
    return " ".join(f"--link {shlex.quote(f'{past}={present}')}" for past, present in links.items())


def _stem_and_time(name: str) -> tuple[str, int]:
    words = [word.lower() for word in re.findall(r"\d{1,9}|[A-Z]+(?![a-z])|[^\W\d_][^\WA-Z\d_]*", name)]
    time = 0
    if len(words) > 1 and words[-1].isdecimal():
        time = int(words.pop())
        if len(words) > 1 and words[-1] in ("minus", "m", "tm"):
            time = -time
            words.pop()
    for end in (-1, 0):
        if len(words) > 1 and words[end] in _TIME_WORDS:
            time += _TIME_WORDS[words.pop(end)]
    return "".join(words), time


def _check_links(network: Network, links: Mapping[str, str]) -> None:
    for past, present in links.items():
        where = f"{network.source}: link {past}={present}"
        for name in (past, present):
            if name not in network.nodes:
                raise InputError(f'{where}: "{name}" is not a chance node. {suggest(name, network.nodes)}')
            if network.nodes[name].initial is not None:
                raise InputError(f'{where}: "{name}" already has a link from the slice before.')
        before, now = network.nodes[past], network.nodes[present]
        if before.states != now.states:
            raise InputError(
                f"{where}: their states must match, in order, but are ({', '.join(before.states)}) and "
                f"({', '.join(now.states)})."
            )
        if list(links.values()).count(present) > 1:
            raise InputError(f'{where}: "{present}" is given more than one past copy.')
        last = present
        for _ in links:
            last = links.get(last, last)
        if last in links:
            raise InputError(f"{where}: the links go round in a circle.")
        if Parent(present) in before.parents:
            raise InputError(f"{where}: the arc between them runs the other way. Write {present}={past}.")
    for name, node in network.nodes.items():
        for parent in node.parents:
            if parent.name in links and (parent.previous or node.initial is not None):
                raise InputError(
                    f'{network.source}: "{name}" is temporal, so "{parent.name}" cannot be linked.'
                )
            if name in links and parent.name not in links and _follows(parent.name, links, network):
                raise InputError(
                    f'{network.source}: "{parent.name}" leads to the past copy "{name}" from another linked '
                    "node, so it belongs to the past too. Link it to its present copy."
                )
    others: list[Decision | Utility] = [*network.decisions.values(), *network.utilities.values()]
    for other in others:
        if past_parents := links.keys() & other.parents:
            raise InputError(
                f'{network.source}: "{other.name}" cannot depend on the past "{min(past_parents)}".'
            )


def _follows(name: str, links: Mapping[str, str], network: Network) -> bool:
    """Whether the node is a present copy, or descends from any copy."""
    lineage = with_ancestors(decisions_as_inputs(network).nodes, [name])
    return not {*links, *links.values()}.isdisjoint(lineage)


def _starting_from(past: Node, node: Node, links: Mapping[str, str], network: Network) -> Node:
    """The two tables may have different parents. Each gets idle axes for those of the other."""
    first_parents = tuple(Parent(links.get(parent.name, parent.name)) for parent in past.parents)
    if first_parents == node.parents and np.array_equal(past.table, node.table):
        return node
    parents = tuple(dict.fromkeys(node.parents + first_parents))
    states = {p: (network.nodes.get(p.name) or network.decisions[p.name]).states for p in parents}
    where = f'{network.source}: node "{node.name}"'

    def widened(table: FloatArray, own: Sequence[Parent], wanted: Sequence[Parent]) -> FloatArray:
        shape = table_shape({spell(parent): states[parent] for parent in wanted}, where, len(node.states))
        ordered = table.transpose([*(own.index(parent) for parent in wanted if parent in own), len(own)])
        idle = [axis for axis, parent in enumerate(wanted) if parent not in own]
        return np.broadcast_to(np.expand_dims(ordered, idle), shape)

    initial = widened(past.table, first_parents, [parent for parent in parents if not parent.previous])
    return replace(node, parents=parents, table=widened(node.table, node.parents, parents), initial=initial)


def _without_past(node: Node, past_axes: list[int], network: Network) -> FloatArray:
    """In slice 0 each past parent counts with its average row. No later slice depends on the result."""
    table = node.table
    for axis in reversed(past_axes):
        past = network.nodes[node.parents[axis].name]
        table = np.tensordot(past.table.reshape(-1, len(past.states)).mean(axis=0), table, (0, axis))
    return table
