"""Makes a file of findings an ordinary source, whose channels are a model's nodes."""

import math
from collections.abc import Sequence

import msgspec

from edge.core.errors import InputError
from edge.profiles.channels import IN_SERVICE
from edge.profiles.loading import profile_from_document
from edge.profiles.profile import Profile
from firmware_bridge.settings import FindingsSettings, SourceSettings


def taking_findings(profile: Profile) -> Profile:
    """The profile with a channel per node in place of its signals."""
    nodes = profile.network.nodes
    observations = {
        name: {"kind": "state", "feature": name, "values": list(range(len(node.states)))}
        for name, node in nodes.items()
    }
    channels = {name: {"stale_s": math.inf} for name in (*nodes, IN_SERVICE)}
    return profile_from_document(
        profile.document | {"signals": {}, "observations": observations, "channels": channels, "needs": []},
        profile.path,
    )


def with_model(source: SourceSettings, profiles: Sequence[Profile], where: str) -> FindingsSettings:
    """`profiles` are those of the source's monitors."""
    if len({profile.network_fingerprint for profile in profiles}) > 1:
        raise InputError(f'{where}: the monitors of drb source "{source.name}" must share one model.')
    states = {name: node.states for name, node in profiles[0].network.nodes.items()}
    return FindingsSettings(**msgspec.structs.asdict(source), states=states, slice_s=profiles[0].slice_s)
