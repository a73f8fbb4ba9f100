"""Which of a profile's tables and observations a fit learns."""

from collections.abc import Sequence
from typing import NamedTuple

from edge.core.errors import InputError
from edge.evaluation.labels import labels_of
from edge.observations.density import Density
from edge.profiles.profile import Profile


class Targets(NamedTuple):
    nodes: tuple[str, ...]
    observations: tuple[str, ...] = ()
    wearer: bool = False
    """Whether the tables must keep the signs of an alarm."""


def targets_of(
    profile: Profile, wearer: bool = False, nodes: Sequence[str] = (), observations: Sequence[str] = ()
) -> Targets:
    """Those named, or else the usual ones; and in any case what the profile leaves blank."""
    labels, network = labels_of(profile), profile.network
    if not nodes and not observations:
        nodes = (labels.wearer if wearer else ()) or labels.fit or profile.measured_nodes
        # New trees would replace all that a classifier knows, whereas a density keeps its numbers as a prior.
        densities = [name for name, one in profile.observations.items() if isinstance(one, Density)]
        observations = () if wearer else densities if labels.observations is None else labels.observations
    for name in observations:
        if not profile.observations[name].learned_keys:
            raise InputError(f'observation "{name}" has no numbers of its own. Fit its node instead.')
    blank = [name for name, one in profile.observations.items() if one.blank(network.nodes[one.node])]
    observations = tuple(dict.fromkeys([*observations, *blank]))
    # New edges change what the rows of a table mean.
    binned = [one.node for name in observations if not (one := profile.observations[name]).soft]
    return Targets(tuple(dict.fromkeys([*nodes, *profile.blank_nodes, *binned])), observations, wearer)
