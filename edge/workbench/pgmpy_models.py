"""Networks to and from pgmpy's objects."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from edge.core.errors import InputError, require_extra
from edge.model.checks import checked
from edge.model.linking import linked, unlinked
from edge.model.network import Network, Node, Parent

_SOURCE = "pgmpy model"
_DETAILS = ("edges", "values", "title")


def to_pgmpy(network: Network) -> Any:
    """A `DiscreteBayesianNetwork`. A temporal network becomes two slices, with `_prev` copies for slice 0.

    What pgmpy has no place for travels in each node's attributes, where `from_pgmpy` finds it again.
    """
    require_extra("workbench", "pgmpy")
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    for name in (*network.decisions, *network.utilities):
        raise InputError(f'{network.source}: pgmpy has no decisions or utilities, such as "{name}".')
    static, links = unlinked(network)
    model = DiscreteBayesianNetwork()
    model.add_nodes_from(static.nodes)
    for name, node in static.nodes.items():
        parents = [parent.name for parent in node.parents]
        model.nodes[name].update({key: getattr(node, key) for key in _DETAILS}, past_of=links.get(name))
        model.add_edges_from([(parent, name) for parent in parents])
        model.add_cpds(
            TabularCPD(
                name,
                len(node.states),
                node.table.reshape(-1, len(node.states)).T,
                evidence=parents or None,
                evidence_card=node.table.shape[:-1] or None,
                state_names={member: list(static.nodes[member].states) for member in (name, *parents)},
            )
        )
    return model


def from_pgmpy(model: Any) -> Network:
    """From a `DiscreteBayesianNetwork` or a `DynamicBayesianNetwork`. Names and states become text."""
    cpds = {cpd.variable: cpd for cpd in model.cpds}
    for variable in model.nodes:
        if variable not in cpds or not hasattr(cpds[variable], "state_names"):
            raise InputError(f'{_SOURCE}: node "{variable}" has no TabularCPD.')
    temporal = hasattr(model, "get_inter_edges")

    def name_of(variable: Any) -> str:
        return (
            str(variable) if not temporal else f"{variable[0]}" if variable[1] else f"{variable[0]} (slice 0)"
        )

    nodes = {name_of(variable): _node(variable, cpds, name_of) for variable in cpds}
    if temporal:
        links = {name_of(v): name_of((v[0], 1)) for v in cpds if not v[1]}
    else:
        links = {str(v): details["past_of"] for v, details in model.nodes.items() if details.get("past_of")}
        for variable, details in model.nodes.items():
            nodes[str(variable)] = replace(
                nodes[str(variable)], **{k: details[k] for k in _DETAILS if k in details}
            )
    network = checked(Network(nodes, source=_SOURCE))
    return linked(network, links) if links else network


def _node(variable: Any, cpds: Mapping[Any, Any], name_of: Callable[[Any], str]) -> Node:
    cpd = cpds[variable]
    parents = cpd.variables[1:]
    table = np.moveaxis(np.asarray(cpd.values, dtype=float), 0, -1)
    for axis, parent in enumerate(parents):
        own, listed = cpds[parent].state_names[parent], cpd.state_names[parent]
        if sorted(map(str, own)) == sorted(map(str, listed)):
            table = table.take([list(map(str, listed)).index(str(state)) for state in own], axis)
        elif listed != list(range(len(own))):
            raise InputError(f'{_SOURCE}: node "{variable}" knows other states of "{parent}" than it has.')
    sums = table.sum(axis=-1, keepdims=True)
    table = table / np.where(abs(sums - 1) <= 0.01, sums, 1)  # pgmpy's own tolerance
    states = tuple(map(str, cpd.state_names[variable]))
    return Node(name_of(variable), states, tuple(Parent(name_of(parent)) for parent in parents), table)
