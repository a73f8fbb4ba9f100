"""A profile's tables and observations, learned together with its own numbers as the prior.

Where labels name every hidden state the expected counts are plain counts, and one round settles it.
A probability of 0 gets no counts and no prior, so impossible cases and deterministic nodes stay as they are.
Edges, curves and classifiers are learned in the first round only, or they would learn from themselves.
"""

import itertools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import msgspec
import numpy as np

from edge.core.arrays import BoolArray, FloatArray
from edge.core.errors import InputError
from edge.evaluation.labels import labels_of
from edge.evaluation.parallel import Mapper
from edge.inference.filter import ImpossibleEvidence
from edge.inference.smoothing import Counts, Smoother
from edge.model.graph import independent_parts, with_ancestors
from edge.model.network import Network, Node
from edge.observations.base import Observation
from edge.observations.bins import Bins
from edge.observations.classifier import Classifier
from edge.observations.density import Density
from edge.observations.observer import Observer
from edge.profiles.profile import Profile
from edge.workbench.parameters.cases import Case
from edge.workbench.parameters.classifier import train_classifier
from edge.workbench.parameters.densities import learn_density
from edge.workbench.parameters.documents import with_learned
from edge.workbench.parameters.edges import learn_edges
from edge.workbench.parameters.em import expectation_maximisation
from edge.workbench.parameters.targets import Targets
from edge.workbench.parameters.wearer import guarded, risk_ratios

MAX_ROUNDS = 30
CONVERGED_CHANGE = 0.005
"""In any probability. The likelihood would hide the rare events that matter among the many dull slices."""
_CASES_PER_GROUP = 32


@dataclass(frozen=True)
class Fit:
    profile: Profile
    slices: int
    rounds: int


class _Estimate(NamedTuple):
    network: Network
    learned: Mapping[str, dict[str, Any]]
    """By observation, the keys of its table."""
    posteriors: Mapping[str, FloatArray]
    """Those that the observations were learned from."""


class _Expected(NamedTuple):
    counts: list[Counts]
    posteriors: dict[str, FloatArray]
    """By node, all slices by states."""

    @property
    def log_likelihood(self) -> float:
        return sum(counts.log_likelihood for counts in self.counts)


def fit_profile(
    profile: Profile, cases: Sequence[Case], targets: Targets, mapper: Mapper, doing: str = "Fitting"
) -> Fit:
    """The cases must have been read for the same observations."""
    steps = _Steps(profile, cases, targets, mapper, doing)
    start = _Estimate(profile.network, {}, {})
    last, history = expectation_maximisation(start, steps.expect, steps.maximise, _has_converged, MAX_ROUNDS)
    tables = {name: last.network.nodes[name].table for name in targets.nodes}
    slices = sum(len(case.evidence) for case in cases)
    return Fit(with_learned(profile, tables, last.learned), slices, len(history))


class _Steps:
    def __init__(
        self, profile: Profile, cases: Sequence[Case], targets: Targets, mapper: Mapper, doing: str
    ) -> None:
        self._profile, self._targets, self._mapper = profile, targets, mapper
        self._titles = (f"{doing}, round {number}" for number in itertools.count(1))
        self._observations = {name: profile.observations[name] for name in targets.observations}
        self._features = {
            name: np.concatenate([c.features[name] for c in cases]) for name in cases[0].features
        }
        # One that these recordings never use, as for a sensor that they lack, keeps its numbers.
        self._observations = {
            name: one
            for name, one in self._observations.items()
            if one.blank(profile.network.nodes[one.node]) or self._is_used(one)
        }
        # An independent part of the network with nothing to learn would only take time.
        learned = {*targets.nodes, *(one.node for one in self._observations.values())}
        nodes = {
            name
            for part in independent_parts(profile.network.nodes)
            if learned & part.keys()
            for name in part
        }
        self._cases = [case.on_nodes(nodes) for case in cases]
        self._prior_slices = labels_of(profile).prior_slices
        self._ratios = risk_ratios(profile, cases) if targets.wearer else None

    def expect(self, estimate: _Estimate) -> _Expected:
        network, cases = estimate.network, self._cases
        observations = {n: _updated(o, estimate.learned.get(n, {})) for n, o in self._observations.items()}
        observer = Observer(observations, network, self._profile.features, {}, network.source)
        smoothed = {name for one in observations.values() for name in _causes(one, network.nodes[one.node])}
        size = math.ceil(len(cases) / max(8, len(cases) // _CASES_PER_GROUP))
        groups = [cases[start : start + size] for start in range(0, len(cases), size)]
        expect = partial(_expect, cache(partial(_smoother, network)), self._targets.nodes, smoothed)
        parts = self._mapper(
            lambda group: expect([case.observed_by(observer, self._profile) for case in group]),
            groups,
            next(self._titles),
        )
        posteriors = {name: np.concatenate([part.posteriors[name] for part in parts]) for name in smoothed}
        return _Expected([counts for part in parts for counts in part.counts], posteriors)

    def maximise(self, estimate: _Estimate, expected: _Expected) -> _Estimate:
        prior, learned = self._profile.network, dict(estimate.learned)
        for name, observation in self._observations.items():
            if name not in learned or isinstance(observation, Density):
                try:
                    learned[name] = self._observation(observation, expected.posteriors, learned.get(name, {}))
                except InputError as error:
                    raise InputError(f'{prior.source}: observation "{name}": {error}') from None
        fitted = {name: self._node(prior.nodes[name], expected.counts) for name in self._targets.nodes}
        return _Estimate(replace(prior, nodes={**prior.nodes, **fitted}), learned, expected.posteriors)

    def _is_used(self, observation: Observation) -> bool:
        values = self._features[observation.inputs()[0]][self._counted(observation)]
        return not np.isnan(values).all()

    def _counted(self, observation: Observation) -> BoolArray | slice:
        return self._features[observation.when] >= 0.5 if observation.when else slice(None)

    def _node(self, node: Node, counts: Sequence[Counts]) -> Node:
        is_blank = node.name in self._profile.blank_nodes
        cells = node.table * (len(node.states) if is_blank else self._prior_slices)
        cells = cells + sum(part.tables.get(node.name, 0.0) for part in counts)
        table = cells / cells.sum(axis=-1, keepdims=True)
        return replace(
            node, table=guarded(node, table, self._ratios) if self._ratios and not is_blank else table
        )

    def _observation(
        self, observation: Observation, posteriors: Mapping[str, FloatArray], earlier: Mapping[str, Any]
    ) -> dict[str, Any]:
        node = self._profile.network.nodes[observation.node]
        weights = np.ones((len(self._features[observation.inputs()[0]]), 1))
        for name in _causes(observation, node):
            weights = (weights[:, :, None] * posteriors[name][:, None]).reshape(len(weights), -1)
        counted = self._counted(observation)
        features = {name: self._features[name][counted] for name in observation.inputs()}
        weights = weights[counted]
        if isinstance(observation, Bins):
            return {"edges": learn_edges(observation, node, features[observation.feature], weights)}
        if isinstance(observation, Classifier):
            rows = np.array([features[name] for name in observation.features]).T
            return train_classifier(observation, rows, weights, node.states)
        assert isinstance(observation, Density)
        return learn_density(observation, features, weights, node.states, self._prior_slices, earlier)


def _causes(observation: Observation, node: Node) -> list[str]:
    """The nodes whose states the observation is to tell apart."""
    return [node.name] if observation.soft else [p.name for p in node.parents if not p.previous]


def _updated(observation: Observation, keys: Mapping[str, Any]) -> Observation:
    return msgspec.convert(msgspec.to_builtins(observation) | keys, type(observation))


def _has_converged(before: _Estimate, after: _Estimate, _: Sequence[float]) -> bool:
    changes = [node.table - before.network.nodes[name].table for name, node in after.network.nodes.items()]
    changes += [rows - before.posteriors[name] for name, rows in after.posteriors.items() if before.learned]
    return before.learned.keys() == after.learned.keys() and all(
        abs(change).max() < CONVERGED_CHANGE for change in changes
    )


def _smoother(network: Network, observed: frozenset[str]) -> Smoother:
    """Nodes that no evidence bears on are left out: counting them would only echo their present tables."""
    return Smoother(replace(network, nodes=with_ancestors(network.nodes, observed)), floor=True)


def _expect(
    smoother_for: Callable[[frozenset[str]], Smoother],
    nodes: Sequence[str],
    smoothed: Collection[str],
    cases: Sequence[Case],
) -> _Expected:
    observed = {name for case in cases for evidence in case.evidence for name in evidence} | {*smoothed}
    if not observed:
        return _Expected([], {})
    smoother = smoother_for(frozenset(observed))
    counted = [name for name in nodes if name in smoother.network.nodes]
    sequences = [[{}, *case.evidence] for case in cases]
    try:
        counts = [smoother.counts(sequences, counted, to_learn=True)] if counted else []
        beliefs = smoother.beliefs(sequences, smoothed) if smoothed else {}
    except ImpossibleEvidence as error:
        for case in cases if len(cases) > 1 else ():
            _expect(smoother_for, nodes, smoothed, [case])  # Raises, with the name of the recording at fault.
        raise InputError(
            f"{cases[0].trial.path}: under the profile, its labels and readings cannot both be true "
            f"({error}). Correct the labels, or allow for them in the tables."
        ) from None
    firsts = np.cumsum([0, *map(len, sequences[:-1])])
    return _Expected(counts, {name: np.delete(rows, firsts, axis=0) for name, rows in beliefs.items()})
