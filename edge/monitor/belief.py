"""One monitor's belief, and what is read from it: alarm probabilities, their grounds, and forecasts."""

from collections.abc import Sequence, Set

import msgspec

from edge.alarms.alarm import Grounds
from edge.inference.filter import FilterState, ImpossibleEvidence
from edge.model.network import Evidence
from edge.monitor.explanation import EvidenceHistory, Stretch, explain
from edge.observations.observer import Observed
from edge.profiles.profile import Profile

MAX_SLICES_TO_ALARM_STATE = 20
"""A model may need several steps to get there from its initial state."""


class BeliefState(msgspec.Struct):
    belief: FilterState
    history: list[Stretch]


class Belief:
    def __init__(self, profile: Profile, published: Sequence[str] | None, wants_reasons: bool) -> None:
        """`published` includes the nodes that alarms are on. None stands for just those."""
        self._profile, self._wants_reasons = profile, wants_reasons
        self._filter = profile.prior.fork()
        self._alarms = profile.alarm_states
        self._published = published or tuple({node: None for node, _ in self._alarms.values()})
        explain_s = max((profile.alarms[name].explain_s for name in self._alarms), default=0.0)
        self._history = EvidenceHistory(1 + int(explain_s / profile.slice_s), bool(profile.prior.particles))
        self._publish()

    def step(self, observed: Observed, quoted: dict[str, float]) -> Evidence:
        """Raises `ImpossibleEvidence`, and then has not moved."""
        observer, tracker = self._profile.observer, self._filter
        evidence, stretch = observer.evidence(observed), self._history.begin_slice(tracker)
        tracker.step(evidence)
        stretch.observed.append(observed)
        if observer.quotes:
            stretch.quoted.append(quoted)
        self._publish()
        return evidence

    def skip(self, slices: int) -> None:
        if slices:
            self._filter.skip(slices)
            self._history.stretches = []
            self._publish()

    def assume(self, alarms: Set[str]) -> None:
        """Take it as seen that these alarms' conditions hold."""
        nodes = self._profile.network.nodes
        evidence = {
            node: [float(state in states) for state in nodes[node].states]
            for name, (node, states) in self._alarms.items()
            if name in alarms
        }
        for _ in range(MAX_SLICES_TO_ALARM_STATE if evidence else 0):
            try:
                self._filter.step(evidence)
                break
            except ImpossibleEvidence:
                self._filter.step({})
        self._publish()

    def probabilities(self) -> dict[str, float]:
        found = {}
        for name, (node, states) in self._alarms.items():
            found[name] = _chance(self.beliefs[node], states)
        return found

    def sampling(self) -> tuple[float, list[str]]:
        """With particles: the effective sample size, and the reason if it is too small to trust."""
        size = round(self._filter.effective_sample_size or 0.0, 1)
        reason = f"the particles count as only {size:g}, so beliefs may be wrong. Give the profile more"
        return size, [reason] if self._filter.lost_track else []

    def of(self, node: str) -> dict[str, float]:
        return self.beliefs.get(node) or self._filter.belief(node)

    def grounds(self, alarm: str, again: bool = False) -> Grounds:
        if not self._wants_reasons:
            return Grounds(())
        profile, spec = self._profile, self._profile.alarms[alarm]
        node, states = (spec.again.node, spec.again.states) if again and spec.again else self._alarms[alarm]
        because = explain(self._history, self._filter, profile, node, states)
        if self._filter.particles:
            del self._history.stretches[:-1]  # Or a flood of alarms would hold up the daemon.
        return Grounds(because, profile.advice[alarm](self._filter) if alarm in profile.advice else None)

    def forecasts(self) -> dict[str, float]:
        specs = self._profile.forecasts
        ahead = {spec.horizon_s: self._filter.fork() for spec in specs.values()}
        for horizon_s, future in ahead.items():
            future.skip(round(horizon_s / self._profile.slice_s))
        return {name: _chance(ahead[s.horizon_s].belief(s.node), s.states) for name, s in specs.items()}

    def save(self) -> BeliefState:
        return BeliefState(self._filter.save(), self._history.stretches)

    def restore(self, state: BeliefState) -> None:
        self._filter.restore(state.belief)
        names = {name for stretch in state.history for observed in stretch.observed for name in observed}
        self._history.stretches = state.history if names <= self._profile.observations.keys() else []
        self._publish()

    def _publish(self) -> None:
        self.beliefs = self._filter.beliefs(self._published)


def _chance(belief: dict[str, float], states: Sequence[str]) -> float:
    chance = 0.0
    for state in states:
        chance += belief[state]
    return chance if chance < 1 else 1.0
