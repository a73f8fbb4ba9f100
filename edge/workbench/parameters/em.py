"""Expectation-maximisation, with the profile's tables as a Dirichlet prior.

Where labels name every hidden state the expected counts are plain counts, and one round settles it.
A probability of 0 gets no counts and no prior, so impossible cases and deterministic nodes stay as they are.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from edge.core.arrays import FloatArray
from edge.core.errors import InputError
from edge.evaluation.labels import labels_of
from edge.evaluation.parallel import Mapper
from edge.inference.filter import ImpossibleEvidence
from edge.inference.smoothing import Counts, expected_counts
from edge.model.graph import with_ancestors
from edge.model.network import Network
from edge.profiles.profile import Profile
from edge.workbench.parameters.cases import Case
from edge.workbench.parameters.wearer import guarded, risk_ratios

MAX_ROUNDS = 30
SETTLED_CHANGE = 0.005
"""In any probability. The likelihood would hide the rare events that matter among the many dull slices."""
_CASES_PER_PLAN = 16


@dataclass(frozen=True)
class Fit:
    tables: Mapping[str, FloatArray]
    slices: int
    rounds: int
    gain: float
    """In the log likelihood of the recordings, up to the last round."""


def nodes_to_fit(profile: Profile, wearer: bool = False) -> Sequence[str]:
    labels = labels_of(profile)
    return (labels.wearer if wearer else ()) or labels.fit or profile.observed_nodes


def fit_tables(
    profile: Profile,
    cases: Sequence[Case],
    nodes: Sequence[str],
    mapper: Mapper,
    wearer: bool = False,
    doing: str = "Fitting",
) -> Fit:
    prior, weight = profile.network, labels_of(profile).prior_slices
    ratios = risk_ratios(profile, cases) if wearer else None
    size = math.ceil(len(cases) / max(8, len(cases) // _CASES_PER_PLAN))
    groups = [cases[start : start + size] for start in range(0, len(cases), size)]
    network, log_likelihoods = prior, []
    for number in range(1, MAX_ROUNDS + 1):
        results = mapper(partial(_expect, network, nodes), groups, f"{doing}, round {number}")
        log_likelihoods.append(sum(result.log_likelihood for result in results))
        fitted = {}
        for name in nodes:
            node = prior.nodes[name]
            counts = weight * node.table + sum(result.tables.get(name, 0.0) for result in results)
            table = counts / counts.sum(axis=-1, keepdims=True)
            fitted[name] = replace(node, table=guarded(node, table, ratios) if ratios else table)
        change = max((abs(fitted[name].table - network.nodes[name].table).max() for name in nodes), default=0)
        network = replace(prior, nodes={**prior.nodes, **fitted})
        if change < SETTLED_CHANGE:
            break
    tables = {name: network.nodes[name].table for name in nodes}
    slices = sum(len(case.evidence) for case in cases)
    return Fit(tables, slices, len(log_likelihoods), log_likelihoods[-1] - log_likelihoods[0])


def _expect(network: Network, nodes: Sequence[str], cases: Sequence[Case]) -> Counts:
    """Nodes that no evidence bears on are left out: counting them would only echo their present tables."""
    observed = {name for case in cases for evidence in case.evidence for name in evidence}
    relevant = replace(network, nodes=with_ancestors(network.nodes, observed))
    counted = [name for name in nodes if name in relevant.nodes]
    if not observed:
        return Counts({}, {}, 0.0)
    try:
        return expected_counts(relevant, ([{}, *case.evidence] for case in cases), counted)
    except ImpossibleEvidence as error:
        for case in cases if len(cases) > 1 else ():
            _expect(network, nodes, [case])  # Raises, with the name of the recording at fault.
        raise InputError(
            f"{cases[0].trial.path}: under the profile, its labels and readings cannot both be true "
            f"({error}). Correct the labels, or allow for them in the tables."
        ) from None
