"""Keeps a fit to one person's normal days from teaching the model that the signs of an alarm are normal."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from edge.core.arrays import FloatArray
from edge.inference.filter import Filter, ImpossibleEvidence
from edge.model.network import Evidence, Node
from edge.profiles.profile import Profile
from edge.workbench.parameters.cases import Case

RiskRatios: TypeAlias = Mapping[str, FloatArray]
"""For each state of each node, the most that knowing it multiplies the probability of any alarm state."""

_SETTLING_SLICES = 60
_LOOKING_AHEAD_SLICES = 4
_REASSURING_BELOW = 0.95
_WARNING_ABOVE = 1.001


def risk_ratios(profile: Profile, cases: Sequence[Case]) -> RiskRatios:
    inputs = _usual_inputs(profile, cases)
    settled = profile.prior.fork()
    for _ in range(_SETTLING_SLICES):
        settled.step(inputs)
    usual = _risks(profile, settled, inputs, {}).clip(min=1e-300)
    return {
        name: np.array([(_risks(profile, settled, inputs, {name: s}) / usual).max() for s in node.states])
        for name, node in profile.network.nodes.items()
    }


def guarded(node: Node, table: FloatArray, ratios: RiskRatios) -> FloatArray:
    """The fitted `table`, with probability moved only among the states that speak against every alarm.

    Any other state keeps its weight as evidence. What follows from a warning sign does not change at all.
    """
    is_free = ratios[node.name] < _REASSURING_BELOW
    total = (table * is_free).sum(axis=-1, keepdims=True)
    allowed = (node.table * is_free).sum(axis=-1, keepdims=True)
    result: FloatArray = np.where(is_free, table * allowed / np.where(total > 0, total, 1.0), node.table)
    for axis, parent in enumerate(node.parents):
        is_warning = ratios[parent.name] > _WARNING_ABOVE
        result.swapaxes(0, axis)[is_warning] = node.table.swapaxes(0, axis)[is_warning]
    return result


def _usual_inputs(profile: Profile, cases: Sequence[Case]) -> Evidence:
    """Observed nodes without parents, such as which sensors are worn, set the scene for all the others."""
    inputs = {}
    for name in profile.observed_nodes:
        if not profile.network.nodes[name].parents:
            findings = (evidence.get(name) for case in cases for evidence in case.evidence)
            for state, _ in Counter(f for f in findings if isinstance(f, str)).most_common(1):
                inputs[name] = state
    return inputs


def _risks(profile: Profile, start: Filter, inputs: Evidence, evidence: Evidence) -> FloatArray:
    """Each alarm state's probability in the slice of `evidence`, and in the next few."""
    alarming = [(spec.node, state) for spec in profile.alarms.values() if spec.node for state in spec.states]
    belief, risks = start.fork(), [0.0]
    try:
        for step in [{**inputs, **evidence}, *[inputs] * _LOOKING_AHEAD_SLICES]:
            belief.step(step)
            risks += [belief.belief(node)[state] for node, state in alarming]
    except ImpossibleEvidence:
        return np.zeros(1)
    return np.array(risks)
