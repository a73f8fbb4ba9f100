"""The best action under the present belief, from a decision model that an alarm names."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from edge.alarms.spec import AdviceSpec
from edge.core.errors import InputError
from edge.inference.filter import Filter
from edge.model.findings import find_node
from edge.model.formats import load_model
from edge.model.network import Network

Advise: TypeAlias = Callable[[Filter], str]


def load_advice(spec: AdviceSpec, monitored: Network, folder: Path, where: str) -> Advise:
    from edge.inference.decisions import Adviser  # Most monitors give no advice.

    model = load_model(folder / spec.model)
    for theirs, ours in spec.nodes.items():
        states = find_node(ours, monitored.nodes, where).states
        if set(find_node(theirs, model.nodes, model.source).states) != set(states):
            wanted = f'the states of "{ours}": {", ".join(states)}'
            raise InputError(f'{where}: node "{theirs}" of {spec.model} must have {wanted}.')
    adviser = Adviser(model, spec.decision, spec.nodes)
    return lambda now: adviser.advise({theirs: now.belief(ours) for theirs, ours in spec.nodes.items()}).best
