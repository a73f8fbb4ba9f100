"""Learned numbers in a profile's document, beside those that they started from."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np

from edge.core.arrays import FloatArray
from edge.evaluation.labels import labels_of
from edge.model.formats.toml import node_to_table
from edge.model.network import Network, Node
from edge.profiles.loading import TABLE_KEYS, profile_from_document
from edge.profiles.profile import Profile

_DIGITS = 4


def unfitted(profile: Profile) -> Profile:
    """With the numbers that it had before any fitting, or the blanks."""
    document, labels = _self_contained(profile), labels_of(profile)
    for name, prior in labels.prior.items():
        document["nodes"][name] = _without(document["nodes"][name], TABLE_KEYS) | prior
    for name, prior in labels.prior_observations.items():
        keys = profile.observations[name].learned_keys
        document["observations"][name] = _without(document["observations"][name], keys) | prior
    return profile_from_document(document, profile.path, profile.packages, allow_blanks=True)


def with_learned(
    profile: Profile, tables: Mapping[str, FloatArray], observations: Mapping[str, Mapping[str, Any]]
) -> Profile:
    document = _self_contained(profile)

    def store(section: str, name: str, keys: Collection[str], learned: Mapping[str, Any], prior: str) -> None:
        written = document[section][name]
        priors = document.setdefault("labels", {}).setdefault(prior, {})
        priors.setdefault(name, {key: written[key] for key in keys if key in written})
        document[section][name] = {**_without(written, keys), **learned}

    for name, table in tables.items():
        node = profile.network.nodes[name]
        if name in profile.blank_nodes or not np.allclose(table, node.table, rtol=10**-_DIGITS, atol=1e-15):
            store("nodes", name, TABLE_KEYS, {"rows": list(_rows(profile.network, node, table, {}))}, "prior")
    for name, learned in observations.items():
        store("observations", name, profile.observations[name].learned_keys, learned, "prior_observations")
    return profile_from_document(document, profile.path, profile.packages)


def moved_to(profile: Profile, folder: Path) -> dict[str, Any]:
    """The document for a file in `folder`, from where it must still find its decision models."""
    document = deepcopy(profile.document)
    for alarm in document.get("alarms", {}).values():
        if advice := alarm.get("advice"):
            advice["model"] = os.path.relpath(profile.path.parent / advice["model"], folder)
    return document


def _self_contained(profile: Profile) -> dict[str, Any]:
    document = deepcopy(profile.document)
    if document.pop("model", None):
        document.pop("links", None)
        document["nodes"] = {name: node_to_table(node) for name, node in profile.network.nodes.items()}
    return document


def _without(written: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in written.items() if key not in keys}


def _rows(
    network: Network, node: Node, table: FloatArray, when: Mapping[str, str | list[str]]
) -> Iterator[dict[str, Any]]:
    """A row per parent case, except that the states of a parent that make no difference share one."""
    if table.ndim == 1:
        yield ({"when": dict(when)} if when else {}) | {"p": _distribution(node.states, table)}
        return
    parent = node.parents[len(node.parents) + 1 - table.ndim]
    states = network.nodes[parent.name].states
    alike: dict[bytes, list[str]] = {}
    for state, part in zip(states, table, strict=True):
        alike.setdefault(part.tobytes(), []).append(state)
    for group in alike.values():
        condition = {parent.name + "@prev" * parent.previous: group if len(group) > 1 else group[0]}
        narrowed = {**when, **condition} if len(alike) > 1 else when
        yield from _rows(network, node, table[states.index(group[0])], narrowed)


def _distribution(states: Sequence[str], row: FloatArray) -> dict[str, float | str]:
    """The likeliest state takes the rest, so that rounding keeps both the sum and the small values."""
    rounded: dict[str, float | str] = {s: float(f"{p:.{_DIGITS}g}") for s, p in zip(states, row, strict=True)}
    rounded[states[int(row.argmax())]] = "rest"
    usual, count = Counter(rounded.values()).most_common(1)[0]
    if count < 3 or not row.all():
        return {state: p for state, p in rounded.items() if p}
    return {state: p for state, p in rounded.items() if p != usual} | {"*": usual}
