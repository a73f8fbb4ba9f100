"""All the observations of a profile: from a run's features to evidence, and the words for it."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from edge.core.errors import InputError
from edge.inference.evidence import likelihood
from edge.model.network import Evidence, Finding, Network
from edge.observations.base import Observation
from edge.signals.run import Feature, Run

Observed: TypeAlias = dict[str, Finding]
"""One slice's findings, by observation. Several may bear on one node."""

_MAX_SHARED = 1024
_NOTHING_QUOTED: dict[str, float] = {}
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


class Observer:
    def __init__(
        self,
        observations: Mapping[str, Observation],
        network: Network,
        features: Mapping[str, Feature],
        words: Mapping[str, Mapping[str, str]],
        where: str,
    ) -> None:
        """`features` includes the channels, and `words` is by node. Blank observations give no evidence."""
        self._network, self._features = network, features
        self.nodes = {name: observation.node for name, observation in observations.items()}
        self._named_otherwise = {name for name, node in self.nodes.items() if name != node}
        self._weighers = []
        self._shared: dict[tuple[Finding | None, ...], Observed] = {}
        self._words: dict[str, Mapping[str, str]] = {}
        for name, observation in observations.items():
            node = network.nodes[observation.node]
            if observation.blank(node):
                continue
            try:
                self._weighers.append((name, observation.bind(node, features), observation.when))
            except ValueError as error:
                raise InputError(f'{where}: observation "{name}": {error}') from None
            phrases = words.get(node.name, {})
            if observation.soft:
                seen = observation.subject(features)
                meanings = {state: phrases.get(state, f"{node.name} is {state}") for state in node.states}
                phrases = {state: f"{seen}, a sign that {meaning}" for state, meaning in meanings.items()}
            self._words[name] = {**phrases, **observation.words}
        texts = (text for phrases in (*self._words.values(), *words.values()) for text in phrases.values())
        self.quotes = sorted({name for text in texts for name in _PLACEHOLDER.findall(text)} & {*features})

    def observe(self, run: Run) -> list[Observed]:
        """Slices with the same findings share them, also between monitors, so nobody may change one."""
        columns: list[Sequence[Finding | None]] = []
        for _, weigh, when in self._weighers:
            findings = weigh(run)
            if when is not None:
                allowed = (run.value(when) >= 0.5).tolist()
                findings = [finding if ok else None for finding, ok in zip(findings, allowed, strict=True)]
            columns.append(findings)
        return list(map(self._observed, zip(*columns, strict=True) if columns else [()] * len(run)))

    def _observed(self, findings: tuple[Finding | None, ...]) -> Observed:
        try:
            return self._shared[findings]
        except KeyError:
            is_shared = len(self._shared) < _MAX_SHARED
        except TypeError:  # Likelihoods seldom repeat.
            is_shared = False
        observed = {w[0]: one for w, one in zip(self._weighers, findings, strict=True) if one is not None}
        if is_shared:
            self._shared[findings] = observed
        return observed

    def quoted(self, run: Run) -> list[dict[str, float]]:
        """For each slice, the features that the words quote."""
        if not self.quotes:
            return [_NOTHING_QUOTED] * len(run)
        values: list[dict[str, float]] = [{} for _ in range(len(run))]
        for name in self.quotes:
            for one, value in zip(values, run.value(name).tolist(), strict=True):
                if not math.isnan(value):
                    one[name] = value
        return values

    def evidence(self, observed: Observed) -> Evidence:
        """By node. Findings on one node are taken as independent, given its state."""
        if self._named_otherwise.isdisjoint(observed):
            return observed
        evidence: dict[str, Finding] = {}
        for name, finding in observed.items():
            if (node := self.nodes[name]) in evidence:
                both = (likelihood(self._network.nodes[node], f, "") for f in (evidence[node], finding))
                finding = [a * b for a, b in zip(*both, strict=True)]
            evidence[node] = finding
        return evidence

    def favoured(self, observation: str, finding: Finding) -> str:
        """The state that a finding speaks for most."""
        if isinstance(finding, str):
            return finding
        node = self._network.nodes[self.nodes[observation]]
        values = likelihood(node, finding, "")
        return node.states[values.index(max(values))]

    def phrase(self, observation: str, state: str) -> str | None:
        return self._words[observation].get(state)

    def filled(self, phrase: str, values: Mapping[str, float]) -> str:
        """With each `{feature}` as its value and unit. Other braces are text."""

        def quote(match: re.Match[str]) -> str:
            if (feature := self._features.get(match[1])) is None:
                return match[0]
            if (value := values.get(match[1])) is None:
                return "unknown"
            if feature.states:
                return feature.states[int(value)]
            return f"{value:{'.0f' if 100 <= abs(value) < 1e9 else '.3g'}} {feature.unit}".strip()

        return _PLACEHOLDER.sub(quote, phrase)
