"""A profile's `[labels]` table: what labelled recordings say about its alarms and nodes."""

from collections.abc import Collection, Iterable
from typing import Annotated, Any, TypeAlias

import msgspec

from edge.core.documents import convert
from edge.core.errors import InputError, suggest
from edge.profiles.profile import Profile

Possible: TypeAlias = dict[str, tuple[str, ...]]
"""The states of each node that remain possible."""


class Constraints(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    throughout: Possible = {}
    first: Possible = {}
    last: Possible = {}
    before: Possible = {}
    during: Possible = {}


class Labels(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    alarms: tuple[str, ...] = ()
    fit: tuple[str, ...] = ()
    wearer: tuple[str, ...] = ()
    observations: tuple[str, ...] | None = None
    prior_slices: Annotated[float, msgspec.Meta(gt=0, le=1e12)] = 20.0
    index: dict[str, Constraints] = {}
    prior: dict[str, dict[str, Any]] = {}
    prior_observations: dict[str, dict[str, Any]] = {}


def labels_of(profile: Profile) -> Labels:
    where = f'profile "{profile.name}": labels'
    labels = convert(profile.document.get("labels", {}), Labels, where)
    nodes = profile.network.nodes
    require_known(labels.alarms, profile.alarms, f"{where}: alarm")
    require_known([*labels.fit, *labels.wearer, *labels.prior], nodes, f"{where}: node")
    observations = [*(labels.observations or ()), *labels.prior_observations]
    require_known(observations, profile.observations, f"{where}: observation")
    for constraints in labels.index.values():
        for possible in msgspec.structs.astuple(constraints):
            require_known(possible, nodes, f"{where}: node")
            for node, states in possible.items():
                require_known(states, nodes[node].states, f'{where}: "{node}" state')
    return labels


def scored_alarms(profile: Profile) -> tuple[str, ...]:
    """Those that the labels `fall` and `fault` are about."""
    return labels_of(profile).alarms or tuple(name for name, spec in profile.alarms.items() if spec.node)


def require_known(names: Iterable[str], known: Collection[str], what: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(f'{what} "{name}" is not defined. {suggest(name, known)}')
