"""A first profile around an imported model. It holds the nodes itself, so a plain install can run it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any

import tomli_w

from edge.core.documents import read_toml
from edge.core.errors import InputError
from edge.inference.filter import Filter, ImpossibleEvidence
from edge.model.formats import load_model, toml
from edge.model.graph import carried, decisions_as_inputs
from edge.model.linking import link_options, suggested_links
from edge.model.network import Network, Node
from edge.profiles.channels import IN_SERVICE

_NORMAL_STATES = {
    "ok",
    "okay",
    "normal",
    "good",
    "healthy",
    "working",
    "fine",
    "no",
    "false",
    "absent",
    "none",
}
_THRESHOLDS = {"raise_above": 0.8, "clear_below": 0.2}


@dataclass(frozen=True)
class Skeleton:
    text: str
    channels: tuple[str, ...]
    notes: tuple[str, ...]


def profile_skeleton(model: Path, links: Mapping[str, str] = MappingProxyType({})) -> Skeleton:
    imported = load_model(model, links)
    network = decisions_as_inputs(imported)
    slice_s = read_toml(model).get("slice_s", 1.0) if model.suffix.lower() == ".toml" else 1.0
    prior = Filter(network)
    observed = _observed(imported, network)
    watched, states = _watched(network, observed, prior)
    channels = _channel_names([name for name in observed if name != watched.name] or observed)
    alarm = re.sub(r"\W+", "_", watched.name.lower()).strip("_")[:50] + "_alarm"
    condition = f"{watched.name} is {' or '.join(states)}"

    heading = {"about": f"Imported from {model.name}", "slice_s": slice_s, "publish": [watched.name]}
    alarm_table = {"about": condition, "node": watched.name, "states": states, **_THRESHOLDS}
    observations = {name: _observation(channel, network.nodes[name]) for name, channel in channels.items()}
    sections: list[tuple[str, dict[str, Any]]] = [
        ("Set slice_s to the seconds that one step of the model stands for.", heading),
        (
            "A guess at what to watch. Check the node, the states and both thresholds.",
            {"alarms": {alarm: alarm_table}},
        ),
        (
            "A channel and an observation for each measured node. Add or remove them to suit your sensors.\n"
            '# "bins" cuts a number at the edges of its node. "state" reads one of the node\'s values or,\n'
            "# if it has none, the state's position from 0.",
            {"channels": {channel: {} for channel in channels.values()}, "observations": observations},
        ),
        ("How an alarm words its reasons.", {"words": _words(prior, watched, states, list(channels))}),
    ]
    text = "".join(f"# {comment}\n{tomli_w.dumps(tables)}\n" for comment, tables in sections)

    notes = [
        *imported.notes,
        f'The alarm "{alarm}" ({condition}) and slice_s = {slice_s} are guesses: check them.',
    ]
    if imported.decisions or imported.utilities:
        notes.append("A monitor only watches: decisions became measured inputs, and utilities are left out.")
    if not carried(network.nodes):
        hint = (
            f" To link its slices, add {link_options(guess)}" if (guess := suggested_links(network)) else ""
        )
        notes.append(f"The model has no links in time, so each slice is judged alone.{hint}")
    return Skeleton(text + toml.write(network), tuple(channels.values()), tuple(notes))


def _observed(imported: Network, network: Network) -> list[str]:
    """Nodes without children, and inputs: decisions, and roots cut into bins. Failing those, all."""
    parents = {p.name for name, node in network.nodes.items() for p in node.parents if p.name != name}
    ends = [
        name
        for name, node in network.nodes.items()
        if name not in parents or name in imported.decisions or (node.edges and not node.parents)
    ]
    return ends or list(network.nodes)


def _watched(network: Network, observed: list[str], prior: Filter) -> tuple[Node, list[str]]:
    """Best is a hidden, temporal node with a state that sounds normal. The alarm is on its other states."""
    temporal = carried(network.nodes)
    beliefs = prior.beliefs()

    def normal(node: Node) -> list[str]:
        return [state for state in node.states if state.lower() in _NORMAL_STATES]

    def rank(node: Node) -> tuple[bool | float, ...]:
        abnormal = 1 - sum(beliefs[node.name][state] for state in normal(node))
        return node.name in observed, node.name not in temporal, abnormal > 0.5, bool(node.parents)

    candidates = [node for node in network.nodes.values() if len(node.states) > 1]
    if not candidates:
        raise InputError(f"{network.source}: no node has two states, so there is nothing to watch.")
    node = min(candidates, key=rank)
    others = [state for state in node.states if state not in normal(node)]
    if 0 < len(others) < len(node.states):
        return node, others
    return node, [min(reversed(node.states), key=beliefs[node.name].__getitem__)]


def _channel_names(nodes: list[str]) -> dict[str, str]:
    taken = {"t", IN_SERVICE}
    channels = {}
    for node in nodes:
        channel = node
        while channel.casefold() in taken:
            channel += "_reading"
        taken.add(channel.casefold())
        channels[node] = channel
    return channels


def _observation(channel: str, node: Node) -> dict[str, str]:
    return {"kind": "bins" if node.edges else "state", "feature": channel}


def _words(prior: Filter, watched: Node, states: list[str], observed: list[str]) -> dict[str, dict[str, str]]:
    """A phrase for each reading that speaks for the alarm."""
    usual, alarming = prior.fork(), prior.fork()
    usual.step({})
    try:
        alarming.step({watched.name: [float(state in states) for state in watched.states]})
    except ImpossibleEvidence:
        return {}
    words = {
        node: {
            state: f"{node} is {state}"
            for state, p in belief.items()
            if p > usual.belief(node)[state] + 1e-12
        }
        for node, belief in alarming.beliefs(observed).items()
    }
    return {node: phrases for node, phrases in words.items() if phrases}
