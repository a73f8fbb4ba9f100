"""Why an alarm is likely: the recent slices are filtered again without each finding in turn."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import msgspec

from edge.inference.filter import Filter, FilterState
from edge.model.network import Evidence, Finding, Network

Words: TypeAlias = Mapping[str, Mapping[str, str]]

MAX_SLICES = 240
MAX_CANDIDATES = 16
MAX_REASONS = 4
MIN_ODDS_RATIO = 1.5
_STRETCHES = 4


class Stretch(msgspec.Struct):
    before: FilterState
    evidence: list[dict[str, Any]]


class EvidenceHistory:
    """The latest evidence, and the belief before it. It is forgotten a stretch at a time."""

    def __init__(self, slices: int) -> None:
        self._stretch_slices = math.ceil(min(slices, MAX_SLICES) / _STRETCHES)
        self.stretches: list[Stretch] = []

    def begin_slice(self, belief: Filter) -> list[dict[str, Any]]:
        """The list to which the evidence of the coming step is to be added."""
        if not self.stretches or len(self.stretches[-1].evidence) >= self._stretch_slices:
            self.stretches = [*self.stretches[-_STRETCHES:], Stretch(belief.save(), [])]
        return self.stretches[-1].evidence


def explain(
    trail: EvidenceHistory, present: Filter, network: Network, node: str, states: Sequence[str], words: Words
) -> tuple[str, ...]:
    """The findings that raised the odds of `states` most, strongest first, after the likeliest state."""
    belief = present.belief(node)
    history = [evidence for stretch in trail.stretches for evidence in stretch.evidence]
    seen = [{name: _state(network, name, finding) for name, finding in e.items()} for e in history]
    newest_first = dict.fromkeys(pair for named in reversed(seen) for pair in named.items())
    worded = [(name, state) for name, state in newest_first if state in words.get(name, ())]
    candidates = (worded or list(newest_first))[:MAX_CANDIDATES]

    weights = {}
    for name, state in candidates:
        first = next(index for index, named in enumerate(seen) if named.get(name) == state)
        stretch, into = divmod(first, len(trail.stretches[0].evidence))
        without = present.fork()
        without.restore(trail.stretches[stretch].before)
        for evidence, named in zip(history[first - into :], seen[first - into :], strict=True):
            without.step(_left_out(evidence, name) if named.get(name) == state else evidence)
        weights[name, state] = _log_odds(belief, states) - _log_odds(without.belief(node), states)

    ranked = sorted(weights, key=lambda pair: -weights[pair])
    strong = [pair for pair in ranked if weights[pair] >= math.log(MIN_ODDS_RATIO)]
    chosen = strong[:MAX_REASONS] or [pair for pair in ranked[:1] if weights[pair] > 1e-9]
    if len(states) > 1 or not chosen:
        chosen.insert(0, (node, max(states, key=belief.__getitem__)))
    return tuple(
        dict.fromkeys(words.get(name, {}).get(state, f"{name} is {state}") for name, state in chosen)
    )


def _state(network: Network, node: str, finding: Finding) -> str:
    if isinstance(finding, str):
        return finding
    if isinstance(finding, Mapping):
        return max(finding, key=finding.__getitem__)
    return network.nodes[node].states[max(range(len(finding)), key=finding.__getitem__)]


def _left_out(evidence: Evidence, node: str) -> Evidence:
    return {name: finding for name, finding in evidence.items() if name != node}


def _log_odds(belief: Mapping[str, float], states: Sequence[str]) -> float:
    # Summing the other states keeps the digits that 1 - p would lose.
    inside = sum(belief[state] for state in states)
    outside = sum(p for state, p in belief.items() if state not in states)
    return math.log(max(inside, 1e-300)) - math.log(max(outside, 1e-300))
