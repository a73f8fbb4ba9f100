"""The most likely path: the joint maximum over everything that is not observed, in every slice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edge.core.arrays import FloatArray
from edge.inference.arithmetic import BEST, log
from edge.inference.contraction import Contraction
from edge.inference.evidence import check_names, impossible, likelihood_rows
from edge.inference.factors import Variables, check_history_fits
from edge.inference.operations import Slots
from edge.model.graph import decisions_as_inputs, independent_parts
from edge.model.network import Evidence, Network, Node


@dataclass(frozen=True)
class Path:
    states: list[dict[str, str]]
    """Every node's state, from slice 0."""
    log_probability: float
    """Of these states together with the evidence."""


def most_likely_path(network: Network, slices: Sequence[Evidence]) -> Path:
    """`slices` starts at slice 0. Of several equally likely paths, one is returned."""
    nodes = decisions_as_inputs(network).nodes
    check_names(slices, nodes, network.source)
    check_history_fits(len(slices), sum(len(node.states) + 8 for node in nodes.values()), network.source)
    states = [dict.fromkeys(nodes, "") for _ in slices]
    parts = independent_parts(nodes)
    return Path(states, sum(_fill_in(part, slices, states, network.source) for part in parts))


def _fill_in(
    nodes: Mapping[str, Node], slices: Sequence[Evidence], path: list[dict[str, str]], source: str
) -> float:
    variables = Variables(nodes, source)
    check_history_fits(len(slices), variables.size(variables.carried_out) + 16, source)
    likelihoods = [log(likelihood_rows(node, slices, source)) for node in nodes.values()]
    plans = [_plan(variables, first) for first in (True, False)[: len(slices)]]

    def maximise(number: int, before: FloatArray) -> tuple[Contraction, Slots, FloatArray]:
        plan, tables = plans[min(number, 1)]
        slots = plan.slots([before, *tables, *(rows[number] for rows in likelihoods)])
        return plan, slots, plan.run(slots, BEST)

    history, log_probability = [np.zeros(1)], 0.0
    for number, evidence in enumerate(slices):
        _, _, scores = maximise(number, history[-1])
        if (best := float(scores.max())) == -np.inf:
            raise impossible(source, number, evidence, nodes)
        history.append(scores - best)
        log_probability += best

    ending = [
        int(i) for i in np.unravel_index(history.pop().argmax(), variables.shape(variables.carried_out))
    ]
    for number in reversed(range(len(slices))):
        # Working a slice out again takes far less memory than keeping all its tables.
        plan, slots, _ = maximise(number, history.pop())
        states = dict(zip(variables.carried_out, ending, strict=True))
        plan.trace_back(slots, states)
        path[number] |= {name: nodes[name].states[states[now]] for name, now in variables.now.items()}
        ending = [states[variable] for variable in variables.carried_in if number]
    return log_probability


def _plan(variables: Variables, first: bool) -> tuple[Contraction, list[FloatArray]]:
    families = variables.families(first)
    scopes = [() if first else variables.carried_in, *(family.scope for family in families)]
    scopes += [(variable,) for variable in variables.now.values()]
    return Contraction(scopes, variables.carried_out, variables), [log(family.table) for family in families]
