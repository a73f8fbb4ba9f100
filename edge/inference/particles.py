"""The particle filter's plan for one kind of slice, for networks whose joint belief is too large to carry.

It carries at most a fixed number of distinct joint states. While the possible ones are no more, it is exact.
"""

import copy
import functools
import math
from collections.abc import Iterable, Set
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from msgspec.structs import replace

from edge.core.arrays import FloatArray
from edge.core.errors import InputError
from edge.core.messages import Beliefs
from edge.inference.evidence import impossible, likelihood
from edge.inference.factors import MAX_BYTES, TooLarge, Variables
from edge.inference.population import NoCandidateLeft, Population, States, rarities, sums_by
from edge.inference.prediction import TransitionPowers
from edge.inference.sampling_order import sampling_order
from edge.inference.state import Cost, FilterState, Particles
from edge.inference.weights import FLOOR
from edge.model.findings import find_node
from edge.model.graph import reachable, with_ancestors
from edge.model.network import Evidence, Finding, Network

MAX_STEPS_TO_SKIP = 500
"""Where transitions are too entangled for matrices."""
_BYTES_PER_CANDIDATE = 80
_FADING = 0.8
"""What a slice leaves of the variance from earlier draws, as transitions bring dropped states back."""
_ANY_TRANSITION = 1e-9
_ORDERS_KEPT = 32

_Order: TypeAlias = list[tuple[str, list[int]]]
"""Nodes, each with the variables of the slice before that can then be forgotten."""


@dataclass(frozen=True)
class SampledSlice:
    before: Particles
    number: int
    findings: dict[str, str | list[float]]
    population: Population
    sampled: frozenset[str]
    after: Particles


def nothing_carried(seed: int) -> Particles:
    return Particles(seed, b"", np.ones(1), np.zeros(1), True)


class ParticleStage:
    def __init__(self, network: Network, first: bool, count: int) -> None:
        self.nodes, self.source, self._first, self._count = network.nodes, network.source, first, count
        self._variables = variables = Variables(self.nodes, self.source, max_bytes=math.inf)
        self._families = dict(zip(self.nodes, variables.families(first), strict=True))
        self._parents = {
            n: [p.name for p in node.parents if not p.previous] for n, node in self.nodes.items()
        }
        self._outcomes = {
            name: table.argmax(axis=-1)
            for name, (_, table) in self._families.items()
            if _is_deterministic(table)
        }
        self._type = np.dtype("u1" if max(variables.sizes) <= 256 else "<u2")
        row_bytes = _BYTES_PER_CANDIDATE * max(variables.sizes) + 8 * len(variables.sizes)
        most = MAX_BYTES // row_bytes
        if not 1 <= count <= most:
            raise InputError(f"{self.source}: give between 1 and {most:,} particles, not {count:,}.")
        self.cost = Cost(count, count * row_bytes, count * sum(variables.shape(variables.now.values())))
        # A node that nothing random leads to never gets back a state that was dropped.
        fixed = [
            past
            for name, past in variables.before.items()
            if name in self._outcomes and with_ancestors(self.nodes, [name]).keys() <= self._outcomes.keys()
        ]
        self._fading = _FADING if variables.size(fixed) <= count else 1.0
        self._orders: dict[tuple[frozenset[str], frozenset[str]], tuple[_Order, frozenset[str]]] = {}

    def for_slice(self, evidence: Evidence) -> "ParticleStage":
        return self

    def advance(self, number: int, previous: SampledSlice | Particles, evidence: Evidence) -> SampledSlice:
        before = previous if isinstance(previous, Particles) else previous.after
        findings = {name: self._checked(name, finding) for name, finding in evidence.items()}
        order, sampled = self._order(findings)
        # If no particle fits, the true state may have been dropped. Any transition is then allowed, once.
        for lost in (False, True)[: 1 if before.complete else 2]:
            population = self._population(self._lost(before) if lost else before, number)
            try:
                for name, done_with in order:
                    self._fill_in(population, name, findings.get(name), name in sampled, lost)
                    if done_with:
                        population.merge(done_with)
            except NoCandidateLeft:
                continue
            population.resample()
            return SampledSlice(
                before, number, findings, population, sampled, self._carried(population, before)
            )
        raise impossible(self.source, number, evidence, self.nodes)

    def beliefs(self, names: Iterable[str], posterior: SampledSlice) -> Beliefs:
        return {name: self._belief(name, posterior) for name in names}

    def _belief(self, name: str, posterior: SampledSlice) -> dict[str, float]:
        node, population = find_node(name, self.nodes, self.source), posterior.population
        if name not in posterior.sampled:
            population = population.fork(np.random.default_rng([posterior.before.seed, posterior.number, 1]))
            missing = reachable(self._parents, [name]) - posterior.sampled
            parents = {n: [p for p in self._parents[n] if p in missing] for n in sorted(missing)}
            for other in sampling_order(parents, (), ()):
                scope, table = self._families[other]
                # Its likelihood is already in the weights.
                table = table * np.asarray(posterior.findings.get(other, 1.0))
                self._branch(population, scope, table / np.maximum(table.sum(-1, keepdims=True), math.ulp(0)))
        states = np.empty(population.weights.shape, np.intp)
        states[:] = population.state(self._variables.now[name])
        sums = sums_by(states.ravel(), population.weights.ravel(), len(node.states))
        return dict(zip(node.states, (sums / sums.sum()).tolist(), strict=True))

    def effective_sample_size(self, posterior: SampledSlice) -> float:
        after = posterior.after
        variance = float(after.variances @ after.weights**2)
        return max(1 / variance, 1.0) if variance * self._count > 1 else float(self._count)

    def predict(self, posterior: SampledSlice, slices: int) -> Particles:
        """The particles after that many slices without evidence."""
        if not slices or not self.transitions:
            for _ in range(min(slices, MAX_STEPS_TO_SKIP)):
                posterior = self.advance(posterior.number + 1, posterior, {})
            return self._lost(posterior.after) if slices > MAX_STEPS_TO_SKIP else posterior.after
        population, variables = self._population(posterior.after, posterior.number + 1), self._variables
        for names, power in zip(self.transitions.groups, self.transitions.powers(slices), strict=True):
            shape = variables.shape(past := tuple(variables.before[name] for name in names))
            cases = np.indices(shape).reshape(len(shape), len(power))
            states = {variables.now[name]: own for name, own in zip(names, cases, strict=True)}
            population.resample()
            population.branch(population.look_up(np.exp(power.T).reshape(-1, *shape), past), states)
        population.resample()
        return self._carried(population, posterior.after)

    @functools.cached_property
    def transitions(self) -> TransitionPowers | None:
        try:
            return TransitionPowers(self._variables, MAX_BYTES // (_BYTES_PER_CANDIDATE * self._count))
        except TooLarge:
            return None

    @property
    def longest_skip(self) -> float:
        return math.inf if self.transitions else MAX_STEPS_TO_SKIP

    def save(self, number: int, posterior: SampledSlice) -> FilterState:
        return FilterState(number, [], posterior.findings, posterior.before)

    def before(self, state: FilterState) -> Particles | None:
        """None if the state is not one of this network's."""
        if (saved := state.particles) is None or saved.seed < 0:
            return None
        sizes = () if self._first else self._variables.shape(self._variables.carried_in)
        count = saved.weights.size
        fits = (
            saved.weights.shape == saved.variances.shape == (count,)
            and len(saved.states) == count * len(sizes) * self._type.itemsize
            and 0 < saved.weights.min(initial=1) <= saved.weights.max(initial=0) <= 1
            and (self._states(saved) < sizes).all()
        )
        return saved if fits else None

    def _checked(self, name: str, finding: Finding) -> str | list[float]:
        node = find_node(name, self.nodes, self.source)
        is_state = isinstance(finding, str) and finding in node.states
        return str(finding) if is_state else likelihood(node, finding, self.source)

    def _order(self, findings: Evidence) -> tuple[_Order, frozenset[str]]:
        """The nodes that bear on the evidence or the next slice, and those of them that need a state."""
        certain = frozenset(name for name, finding in findings.items() if isinstance(finding, str))
        if (key := (certain, frozenset(findings))) not in self._orders:
            if len(self._orders) == _ORDERS_KEPT:
                self._orders.clear()
            needed = reachable(self._parents, [*findings, *self._variables.before])
            parents = {name: own for name, own in self._parents.items() if name in needed}
            sampled = certain.union(self._variables.before, *parents.values())
            branching = sampled - certain - self._outcomes.keys()
            order = self._with_forgetting(sampling_order(parents, findings, branching), sampled, branching)
            self._orders[key] = order, sampled
        return self._orders[key]

    def _with_forgetting(self, names: list[str], sampled: Set[str], branching: Set[str]) -> _Order:
        """Merging within a slice takes time, and pays only where it can keep the filter exact."""
        past = self._variables.carried_in
        if self._variables.size(past) > self._count:
            past = ()
        # The belief of a node without a state will need its parents later.
        users = [*names, *(name for name in self.nodes if name not in sampled)]
        last_use = {v: name for name in users for v in self._families[name].scope if v in past}
        order: _Order = []
        waiting: list[int] = []
        for name in names:
            waiting += [v for v, user in last_use.items() if user == name and name in sampled]
            order.append((name, waiting if name in branching else []))
            waiting = [] if name in branching else waiting
        return order

    def _fill_in(
        self, population: Population, name: str, finding: str | list[float] | None, sampled: bool, lost: bool
    ) -> None:
        scope, table = self._families[name]
        if lost := lost and name in self._variables.before:
            table = table + _ANY_TRANSITION
        if isinstance(finding, str):
            population.certain[scope[-1]] = self.nodes[name].states.index(finding)
            population.weigh(population.look_up(table, scope))
        elif not sampled:
            population.weigh(population.look_up(table @ np.asarray(finding), scope[:-1]))
        elif name in self._outcomes and not lost:
            population.fresh[scope[-1]] = population.look_up(self._outcomes[name], scope[:-1])
            if finding is not None:
                population.weigh(population.look_up(np.asarray(finding), scope[-1:]))
        else:
            self._branch(population, scope, table if finding is None else table * finding)

    def _branch(self, population: Population, scope: tuple[int, ...], table: FloatArray) -> None:
        population.resample()
        probabilities = population.look_up(table.transpose(-1, *range(table.ndim - 1)), scope[:-1])
        population.branch(probabilities, {scope[-1]: np.arange(table.shape[-1])})

    def _states(self, particles: Particles) -> States:
        return np.frombuffer(particles.states, self._type).reshape(len(particles.weights), -1)

    def _lost(self, particles: Particles) -> Particles:
        """With an effective sample size of at most 1."""
        return replace(
            particles, variances=np.full(len(particles.weights), float(self._count)), complete=False
        )

    def _population(self, before: Particles, number: int) -> Population:
        past = self._states(before)
        states = np.zeros((len(past), len(self._variables.sizes)), self._type)
        states[:, : past.shape[1]] = past
        rarity = np.ones(len(past))
        for column in past.T.astype(np.intp):
            rarity += rarities(sums_by(column, before.weights)).take(column)
        random = np.random.default_rng([before.seed, number])
        variances = before.variances * self._fading
        return Population(
            self._count, random, states, before.weights[None], variances, rarity, before.complete
        )

    def _carried(self, population: Population, before: Particles) -> Particles:
        """Particles that agree on the carried nodes become one."""
        columns = list(self._variables.carried_out)
        states = population.states[:, columns]
        for column, variable in enumerate(columns):
            if variable in population.certain:
                states[:, column] = population.certain[variable]
        merged = copy.copy(population)
        merged.states = states
        merged.merge()
        weights = np.maximum(merged.weights[0] / merged.weights.sum(), FLOOR)
        return Particles(before.seed, merged.states.tobytes(), weights, merged.variances, merged.complete)


def _is_deterministic(table: FloatArray) -> bool:
    return bool(np.count_nonzero(table) * table.shape[-1] == table.size)
