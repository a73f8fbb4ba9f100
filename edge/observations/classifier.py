"""Boosted trees over several features, as a likelihood.

A classifier's probability for a state, divided by that state's share in training, is a likelihood up to a
constant. The filter supplies the prior itself.
"""

from collections.abc import Callable, Mapping
from typing import Annotated, ClassVar

import msgspec
import numpy as np

from edge.core.arrays import FloatArray
from edge.core.errors import suggest
from edge.model.network import Finding, Node
from edge.observations.base import Observation, Weigh, likelihoods
from edge.observations.trees import MAX_DEPTH, Trees
from edge.signals.run import Feature, Run

_QUOTED_FEATURES = 3


class Classifier(Observation, frozen=True, kw_only=True, tag="classifier"):
    soft: ClassVar[bool] = True
    learned_keys: ClassVar[tuple[str, ...]] = ("shares", "trees")

    features: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    weight: Annotated[float, msgspec.Meta(gt=0, le=1)] = 1.0
    """The power to which the likelihood is raised: 1/n if only every n-th slice is news."""
    rounds: Annotated[int, msgspec.Meta(ge=1, le=2000)] = 100
    depth: Annotated[int, msgspec.Meta(ge=1, le=MAX_DEPTH)] = 3
    """How many trees a fit grows for each state, and how deep."""
    reference: str | None = None
    """A file of true cases. With it, `fit --wearer` may add trees that stop false alarms."""
    shares: dict[str, Annotated[float, msgspec.Meta(gt=0, le=1)]] = msgspec.field(default_factory=dict)
    """Of the training data."""
    trees: dict[str, str] = msgspec.field(default_factory=dict)
    """By state. Their sum is the state's log odds against a state that has a share and no trees."""

    def inputs(self) -> tuple[str, ...]:
        return self.features

    def blank(self, node: Node) -> str | None:
        return None if self.shares else "trees"

    def bind(self, node: Node, features: Mapping[str, Feature]) -> Weigh:
        log_likelihoods = self.log_likelihoods(node.states)

        def weigh(run: Run) -> list[Finding | None]:
            found: list[Finding | None] = [None] * len(run)
            wanted = np.arange(len(run)) if self.when is None else np.flatnonzero(run.value(self.when) >= 0.5)
            if len(wanted):
                rows = np.array([run.value(name) for name in self.features]).T[wanted]
                for index, finding in zip(wanted.tolist(), likelihoods(log_likelihoods(rows)), strict=True):
                    found[index] = finding
            return found

        return weigh

    def log_likelihoods(self, states: tuple[str, ...]) -> Callable[[FloatArray], FloatArray]:
        """From rows by features to rows by states. A row without any feature gives NaN."""
        for state in self.shares:
            if state not in states:
                raise ValueError(f'shares: "{state}" is no state of the node. {suggest(state, states)}')
        trees, shares = self._parsed(), np.array(list(self.shares.values()))
        columns = [states.index(state) for state in self.shares]

        def evaluate(rows: FloatArray) -> FloatArray:
            scores = np.array([trees[s](rows) if s in trees else np.zeros(len(rows)) for s in self.shares]).T
            # A state that training never saw is taken to look like the training data as a whole.
            logs = np.zeros((len(rows), len(states)))
            logs[:, columns] = scores - np.logaddexp.reduce(scores, axis=1, keepdims=True) - np.log(shares)
            logs[np.isnan(rows).all(axis=1)] = np.nan
            return self.weight * logs

        return evaluate

    def subject(self, features: Mapping[str, Feature]) -> str:
        """The features that the trees rely on most."""
        counts = sum((trees.root_counts() for trees in self._parsed().values()), np.zeros(len(self.features)))
        leading = [at for at in np.argsort(-counts, kind="stable")[:_QUOTED_FEATURES] if counts[at]] or [0]
        names = (self.features[at] for at in leading)
        return " and ".join(f"{features[name].about or name} is {{{name}}}" for name in names)

    def _parsed(self) -> dict[str, Trees]:
        parsed = {}
        for state, text in self.trees.items():
            if state not in self.shares or not text.strip():
                raise ValueError(f'trees: "{state}" needs a share, and at least one tree.')
            try:
                parsed[state] = Trees(text, len(self.features))
            except ValueError as error:
                raise ValueError(f'trees of "{state}": {error}') from None
        return parsed
