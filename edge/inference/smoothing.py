"""Beliefs in hindsight, and the expected counts that EM learns tables from.

The filter's own plan passes a message forwards and one backwards. Between those two, slices are independent
of each other, so many are then worked out at once with time as one more axis.

A sequence of evidence starts at slice 0.
"""

import functools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge.core.arrays import FloatArray
from edge.inference.arithmetic import LOGS, PLAIN, Arithmetic, log
from edge.inference.contraction import Contraction, Slots, run
from edge.inference.evidence import check_names, impossible, likelihood_rows
from edge.inference.factors import Variables, check_history_fits
from edge.inference.stage import Stage
from edge.inference.weights import NOTHING_CARRIED, Weights
from edge.model.graph import carried, decisions_as_inputs
from edge.model.network import Evidence, Network, Node

_BATCH_ENTRIES = 2**19
_MAX_BATCH_SLICES = 2048
_SAFE_TOTAL = 1e-150
"""Beside a total above this, whatever plain numbers lose to underflow does not count."""


@dataclass(frozen=True)
class Counts:
    tables: dict[str, FloatArray]
    """How often each entry of each node's table is expected to have been used."""
    initials: dict[str, FloatArray]
    """The same for slice 0, of the nodes that have a table of their own for it."""
    log_likelihood: float
    """Of all the evidence, with each likelihood finding scaled to a peak of 1."""


class _Slice(NamedTuple):
    number: int
    evidence: Evidence
    before: Sequence[Weights]
    """Per part, the filter's belief after the slice before."""
    after: Sequence[Weights]
    """Per part, the likelihood of all later evidence."""


class _Wanted(NamedTuple):
    nodes: Collection[str]
    families: bool
    """Each node's family summed over the slices, or else its own states in each slice."""
    where_observed: Collection[str] = ()
    """Leaves that count only in the slices in which they are observed."""


class _Batch(NamedTuple):
    numbers: list[int]
    tables: dict[str, FloatArray]
    log_likelihood: float


def smooth(network: Network, slices: Sequence[Evidence]) -> dict[str, FloatArray]:
    """Each node's belief given all the evidence, as slices by states."""
    states = sum(len(node.states) for node in network.nodes.values())
    check_history_fits(len(slices), states or 1, network.source)
    beliefs = {name: np.empty((len(slices), len(node.states))) for name, node in network.nodes.items()}
    for batch in _Smoother(network, _Wanted(network.nodes, families=False)).posteriors([slices]):
        for name, rows in batch.tables.items():
            beliefs[name][batch.numbers] = rows / rows.sum(axis=1, keepdims=True)
    return beliefs


def expected_counts(
    network: Network, sequences: Iterable[Sequence[Evidence]], nodes: Collection[str] | None = None
) -> Counts:
    """A case of a static network is a sequence of one slice.

    With `nodes`, only those are counted, and the leaves among them only where they are observed: elsewhere
    a leaf's counts merely repeat its table, and slow EM down.
    """
    parents = {parent.name for node in network.nodes.values() for parent in node.parents}
    chosen = {name: network.nodes[name] for name in (network.nodes if nodes is None else nodes)}
    tables = {name: np.zeros(node.table.shape) for name, node in chosen.items()}
    initials = {
        name: np.zeros(node.initial.shape) for name, node in chosen.items() if node.initial is not None
    }
    log_likelihood = 0.0
    for batch in _Smoother(network, _Wanted(chosen, True, set(nodes or ()) - parents)).posteriors(sequences):
        log_likelihood += batch.log_likelihood
        for name, counts in batch.tables.items():
            (initials if batch.numbers[0] == 0 and name in initials else tables)[name] += counts
    return Counts(tables, initials, log_likelihood)


class _Smoother:
    def __init__(self, network: Network, wanted: _Wanted) -> None:
        network = decisions_as_inputs(network)
        self._network, self._wanted = network, wanted
        self._later, self._first = Stage(network, first=False), Stage(network, first=True)
        self._is_static = not carried(network.nodes)
        self._parts = range(len(self._later.parts))
        self._plan = functools.cache(self._new_plan)
        entries = max(self._plan(part, False, 1).entries for part in self._parts)
        self._batch_slices = min(max(_BATCH_ENTRIES // entries, 1), _MAX_BATCH_SLICES)

    def posteriors(self, sequences: Iterable[Sequence[Evidence]]) -> Iterator[_Batch]:
        firsts: list[_Slice] = []
        others: list[_Slice] = []
        for sequence in sequences:
            for one in self._messages(sequence):
                batch = others if one.number else firsts
                batch.append(one)
                if len(batch) == self._batch_slices:
                    yield from self._work_out(batch)
                    batch.clear()
        for batch in filter(None, (firsts, others)):
            yield from self._work_out(batch)

    def _new_plan(self, part: int, first: bool, slices: int) -> "_BatchPlan":
        nodes = self._later.parts[part].variables.nodes
        return _BatchPlan(Variables(nodes, self._network.source), self._wanted, first, slices)

    def _work_out(self, batch: list[_Slice]) -> Iterator[_Batch]:
        check_names((one.evidence for one in batch), self._network.nodes, self._network.source)
        for part in self._parts:
            yield self._plan(part, batch[0].number == 0, len(batch)).posteriors(batch, part)

    def _messages(self, slices: Sequence[Evidence]) -> Iterator[_Slice]:
        parts = self._later.parts
        nothing = [NOTHING_CARRIED] * len(parts)
        if self._is_static:
            yield from (_Slice(number, evidence, nothing, nothing) for number, evidence in enumerate(slices))
            return
        check_history_fits(len(slices), sum(part.joint_states + 50 for part in parts), self._network.source)
        history = [nothing]
        for number, evidence in enumerate(slices):
            posteriors = (self._later if number else self._first).advance(number, history[-1], evidence)
            history.append([posterior.weights for posterior in posteriors])
        history.pop()
        after = [Weights(np.ones(part.joint_states), 1.0) for part in parts]
        for number in reversed(range(len(slices))):
            yield _Slice(number, slices[number], history.pop(), after)
            if number:
                observed = self._later.observe(slices[number])
                after = [part.backward(after[n], observed[n]) for n, part in enumerate(parts)]


class _BatchPlan:
    """One part over many slices: its tables, a likelihood per node, and the two messages."""

    def __init__(self, variables: Variables, wanted: _Wanted, first: bool, slices: int) -> None:
        self._nodes, self._source, self._wanted, self._first = (
            variables.nodes,
            variables.source,
            wanted,
            first,
        )
        families = variables.families(first)
        self._tables = [family.table for family in families]
        for number, (name, now) in enumerate(variables.now.items()):
            if name in wanted.where_observed:
                # One more state, which stands for "not observed" and is not counted.
                variables.sizes[now] += 1
                self._tables[number] = np.insert(self._tables[number], variables.sizes[now] - 1, 1.0, axis=-1)
        time = variables.add("", slices)
        scopes = [family.scope for family in families] + [(time, now) for now in variables.now.values()]
        scopes += [(time,) if first else (time, *variables.carried_in), (time, *variables.carried_out)]
        self._plan = Contraction(scopes, (time,), variables)
        self.entries = self._plan.entries
        numbered = enumerate(self._nodes, 0 if wanted.families else len(families))
        self._wanted_inputs = {name: number for number, name in numbered if name in wanted.nodes}

    def posteriors(self, batch: Sequence[_Slice], part: int) -> _Batch:
        plan, evidence = self._plan, [one.evidence for one in batch]
        inputs = self._tables + [self._likelihoods(node, evidence) for node in self._nodes.values()]
        before, before_peaks = _scaled_logs([one.before[part] for one in batch])
        after, after_peaks = _scaled_logs([one.after[part] for one in batch])
        arithmetic = PLAIN
        slots, totals = self._sum([*inputs, np.exp(before), np.exp(after)], PLAIN)
        if totals.min() < _SAFE_TOTAL:
            arithmetic = LOGS
            slots, totals = self._sum([*map(log, inputs), before, after], LOGS)
            if totals.min() == -np.inf:
                culprit = batch[int(totals.argmin())]
                raise impossible(self._source, culprit.number, culprit.evidence, self._nodes)
        slots[plan.seed] = 1 / totals if arithmetic is PLAIN else -totals
        run(plan.joins_for(map(plan.gradient, self._wanted_inputs.values())), slots, arithmetic)
        tables = {}
        for name, number in self._wanted_inputs.items():
            product = arithmetic.multiply(
                slots[number], plan.gradient(number).of(slots).reshape(slots[number].shape)
            )
            tables[name] = (product if arithmetic is PLAIN else np.exp(product))[
                ..., : len(self._nodes[name].states)
            ]
        log_totals = (np.log(totals) if arithmetic is PLAIN else totals) + before_peaks + after_peaks
        return _Batch([one.number for one in batch], tables, self._log_likelihood(batch, part, log_totals))

    def _sum(self, inputs: Slots, arithmetic: Arithmetic) -> tuple[Slots, FloatArray]:
        slots = self._plan.slots(inputs)
        run(self._plan.forward, slots, arithmetic)
        return slots, self._plan.result.of(slots)

    def _likelihoods(self, node: Node, evidence: Sequence[Evidence]) -> FloatArray:
        rows = likelihood_rows(node, evidence, self._source)
        if node.name not in self._wanted.where_observed:
            return rows
        unobserved = np.array([[node.name not in findings] for findings in evidence])
        return np.hstack([rows * ~unobserved, unobserved])

    def _log_likelihood(self, batch: Sequence[_Slice], part: int, totals: FloatArray) -> float:
        if self._first:
            return float(totals.sum()) + sum(one.after[part].log_scale for one in batch)
        # The backward message has brought the later slices into slice 0, unless none was passed.
        return float(totals.sum()) if batch[0].after[part] is NOTHING_CARRIED else 0.0


def _scaled_logs(messages: Sequence[Weights]) -> tuple[FloatArray, FloatArray]:
    """A row for each, with a peak of 0, and what was taken off it."""
    values = np.array([weights.values for weights in messages])
    plain = [bool(weights.least) for weights in messages]
    values[plain] = log(values[plain])
    peaks = values.max(axis=1)
    return values - peaks[:, None], peaks
