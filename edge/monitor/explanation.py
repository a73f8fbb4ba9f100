"""Why an alarm is likely: the recent slices are filtered again without each finding in turn."""

import bisect
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from edge.inference.filter import Filter, FilterState
from edge.model.graph import nearest_first
from edge.observations.observer import Observed
from edge.profiles.profile import Profile

MAX_SLICES = 240
MAX_CANDIDATES = 16
MAX_SLICES_WITH_PARTICLES, MAX_CANDIDATES_WITH_PARTICLES = 16, 4
"""Their steps take milliseconds, and the alarm waits for its reasons."""
MAX_REASONS = 4
MIN_ODDS_RATIO = 1.5
_STRETCHES = 2


class Stretch(msgspec.Struct, omit_defaults=True, gc=False):
    before: FilterState
    observed: list[dict[str, Any]] = []
    quoted: list[dict[str, float]] = []


class EvidenceHistory:
    """The latest findings, and the belief before them. It is forgotten a stretch at a time."""

    def __init__(self, slices: int, particles: bool) -> None:
        most = MAX_SLICES_WITH_PARTICLES if particles else MAX_SLICES
        self._stretch_slices = math.ceil(min(slices, most) / _STRETCHES)
        self.stretches: list[Stretch] = []

    def begin_slice(self, belief: Filter) -> Stretch:
        """The stretch to which the findings of the coming step are to be added."""
        if not self.stretches or len(self.stretches[-1].observed) >= self._stretch_slices:
            self.stretches = [*self.stretches[-_STRETCHES:], Stretch(belief.save())]
        return self.stretches[-1]


def explain(
    history: EvidenceHistory, present: Filter, profile: Profile, node: str, states: Sequence[str]
) -> tuple[str, ...]:
    """The findings that raised the odds of `states` most, strongest first, after the likeliest state."""
    observer = profile.observer
    belief = present.belief(node)
    slices = [observed for stretch in history.stretches for observed in stretch.observed]
    quoted = [values for stretch in history.stretches for values in stretch.quoted]
    seen = [{name: observer.favoured(name, finding) for name, finding in one.items()} for one in slices]
    newest_first = dict.fromkeys(pair for named in reversed(seen) for pair in named.items())
    worded = [pair for pair in newest_first if observer.phrase(*pair) is not None]

    candidates = worded or list(newest_first)
    if present.particles:
        nearness = {name: number for number, name in enumerate(nearest_first(profile.network.nodes, node))}
        candidates.sort(key=lambda pair: nearness.get(observer.nodes[pair[0]], math.inf))
        del candidates[0 if present.lost_track else MAX_CANDIDATES_WITH_PARTICLES :]

    # They differ in length after a restart with another `explain_s`.
    starts = [0, *itertools.accumulate(len(stretch.observed) for stretch in history.stretches)]
    weights, phrases = {}, {}
    newest: dict[str, str] = {}  # Findings with the same words make one reason, with the latest figures.
    for name, state in candidates[:MAX_CANDIDATES]:
        where = [index for index, named in enumerate(seen) if named.get(name) == state]
        stretch = bisect.bisect(starts, where[0]) - 1
        without = present.fork()
        without.restore(history.stretches[stretch].before)
        for one, named in zip(slices[starts[stretch] :], seen[starts[stretch] :], strict=True):
            without.step(observer.evidence(_left_out(one, name) if named.get(name) == state else one))
        odds = _log_odds(belief, states) - _log_odds(without.belief(node), states)
        phrase = observer.phrase(name, state) or f"{observer.nodes[name]} is {state}"
        filled = newest.setdefault(phrase, observer.filled(phrase, _latest(quoted, where[-1])))
        weights[name, state], phrases[name, state] = odds, filled

    ranked = sorted(weights, key=lambda pair: -weights[pair])
    strong = [pair for pair in ranked if weights[pair] >= math.log(MIN_ODDS_RATIO)]
    chosen = strong[:MAX_REASONS] or [pair for pair in ranked[:1] if weights[pair] > 1e-9]
    # "Far below" leaves no need for "below".
    words = {pair: set(phrases[pair].split()) for pair in chosen}
    reasons = [phrases[a] for a in chosen if not any(a[0] == b[0] and words[a] < words[b] for b in chosen)]
    if len(states) > 1 or not chosen:
        state = max(states, key=belief.__getitem__)
        phrase = profile.words.get(node, {}).get(state, f"{node} is {state}")
        for name, favoured in {name: state for named in seen for name, state in named.items()}.items():
            if weights.get((name, favoured), 0.0) > 0:
                phrase = profile.observations[name].opens.get(favoured, "{}").replace("{}", phrase)
        reasons.insert(0, observer.filled(phrase, _latest(quoted, len(quoted))))
    return tuple(dict.fromkeys(reasons))


def _latest(quoted: Sequence[Mapping[str, float]], until: int) -> dict[str, float]:
    return {name: value for values in quoted[: until + 1] for name, value in values.items()}


def _left_out(observed: Observed, observation: str) -> Observed:
    return {name: finding for name, finding in observed.items() if name != observation}


def _log_odds(belief: Mapping[str, float], states: Sequence[str]) -> float:
    # Summing the other states keeps the digits that 1 - p would lose.
    inside = sum(belief[state] for state in states)
    outside = sum(p for state, p in belief.items() if state not in states)
    return math.log(max(inside, 1e-300)) - math.log(max(outside, 1e-300))
