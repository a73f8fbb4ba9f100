"""Beliefs in hindsight, and the expected counts that EM learns tables from.

The filter's own plan passes a message forwards and one backwards. The slices are then worked out in
batches.

A sequence of evidence starts at slice 0.
"""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from edge.core.arrays import FloatArray
from edge.inference.conditioning import Conditioning
from edge.inference.evidence import check_names
from edge.inference.factors import TooLarge, Variables, check_history_fits
from edge.inference.posteriors import BatchPlan, Wanted
from edge.inference.stage import Stage
from edge.inference.weights import NOTHING_CARRIED, Weights
from edge.model.graph import carried, decisions_as_inputs
from edge.model.network import Evidence, Network, Node

_BATCH_ENTRIES = 2**19
_TRIAL_SLICES = 32
_MAX_BATCH_SLICES = 2048
_PLANS_KEPT = 32


@dataclass(frozen=True)
class Counts:
    tables: dict[str, FloatArray]
    """How often each entry of each node's table is expected to have been used."""
    initials: dict[str, FloatArray]
    """The same for slice 0, of the nodes that have a table of their own for it."""
    log_likelihood: float
    """Of all the evidence, with each likelihood finding scaled to a peak of 1."""


_Kind: TypeAlias = tuple[bool, str | None]
"""Whether a slice is the first, and the state of the conditioning input in it."""
_Slice: TypeAlias = tuple[int, int, Evidence, Sequence[Weights], Sequence[Weights]]
"""Its position, number and evidence, and per part the belief before it and the likelihood of all after it."""


class _Batch(NamedTuple):
    positions: list[int]
    """Of its slices, among those of all sequences."""
    first: bool
    state: str | None
    tables: dict[str, FloatArray]
    log_likelihood: float


def smooth(network: Network, slices: Sequence[Evidence]) -> dict[str, FloatArray]:
    """Each node's belief given all the evidence, as slices by states."""
    return smooth_sequences(network, [slices], network.nodes)


def smooth_sequences(
    network: Network, sequences: Sequence[Sequence[Evidence]], nodes: Collection[str]
) -> dict[str, FloatArray]:
    """With the slices of one sequence after those of another."""
    return Smoother(network).beliefs(sequences, nodes)


def expected_counts(network: Network, sequences: Iterable[Sequence[Evidence]]) -> Counts:
    """A case of a static network is a sequence of one slice."""
    return Smoother(network).counts(list(sequences), network.nodes)


class Smoother:
    """It keeps its plans from call to call. `floor` is as for `Filter`, and is faster."""

    def __init__(self, network: Network, floor: bool = False) -> None:
        self.network, self._floor = decisions_as_inputs(network), floor
        self._conditioning = Conditioning(self.network.nodes)
        self._part_count = len(self._conditioning.parts(None))
        self._is_static = not carried(network.nodes)
        self._plans = functools.lru_cache(_PLANS_KEPT)(self._new_plans)
        self._batch_slices = functools.cache(self._slices_that_fit)
        self._stage = functools.cache(lambda kind: Stage(self.network, kind[0], floor, kind[1]))

    def beliefs(
        self, sequences: Sequence[Sequence[Evidence]], nodes: Collection[str]
    ) -> dict[str, FloatArray]:
        slices = sum(map(len, sequences))
        sizes = {name: len(self.network.nodes[name].states) for name in nodes}
        check_history_fits(slices, sum(sizes.values()) or 1, self.network.source)
        beliefs = {name: np.empty((slices, size)) for name, size in sizes.items()}
        for batch in self._batches(sequences, Wanted(frozenset(nodes), False, self._observed(sequences))):
            for name, rows in batch.tables.items():
                beliefs[name][batch.positions] = rows / rows.sum(axis=1, keepdims=True)
        return beliefs

    def counts(
        self, sequences: Sequence[Sequence[Evidence]], nodes: Collection[str], to_learn: bool = False
    ) -> Counts:
        """`to_learn` leaves out counts that would only repeat a table.

        Those are a leaf's where it is not observed, which slow EM down, and whole slices in which a finding
        leaves every one of the nodes without a choice.
        """
        chosen = {name: self.network.nodes[name] for name in nodes}
        tables = {name: np.zeros(node.table.shape) for name, node in chosen.items()}
        initials = {n: np.zeros(node.initial.shape) for n, node in chosen.items() if node.initial is not None}
        leaves, deciding = frozenset[str](), []
        if to_learn:
            leaves = frozenset(nodes) - {p.name for node in self.network.nodes.values() for p in node.parents}
            deciding = list(map(_deciding_findings, chosen.values(), itertools.repeat(self.network)))

        def is_decided(evidence: Evidence) -> bool:
            return not any(map(evidence.items().isdisjoint, deciding))

        wanted, log_likelihood = Wanted(frozenset(nodes), True, self._observed(sequences), leaves), 0.0
        for batch in self._batches(sequences, wanted, is_decided if deciding and all(deciding) else None):
            log_likelihood += batch.log_likelihood
            for name, counts in batch.tables.items():
                table = (initials if batch.first and name in initials else tables)[name]
                table[self._conditioning.rows(chosen[name], batch.state)] += counts
        return Counts(tables, initials, log_likelihood)

    def _observed(self, sequences: Sequence[Sequence[Evidence]]) -> frozenset[str]:
        return frozenset(check_names(itertools.chain(*sequences), self.network.nodes, self.network.source))

    def _batches(
        self,
        sequences: Sequence[Sequence[Evidence]],
        wanted: Wanted,
        is_left_out: Callable[[Evidence], bool] | None = None,
    ) -> Iterator[_Batch]:
        waiting: defaultdict[_Kind, list[_Slice]] = defaultdict(list)
        start = 0
        for sequence in sequences:
            for kind, one in self._messages(sequence, start):
                if is_left_out and not (kind[0] or self._is_static) and is_left_out(one[2]):
                    continue
                (batch := waiting[kind]).append(one)
                if len(batch) > 1 and len(batch) > self._batch_slices(wanted, kind):
                    waiting[kind] = [batch.pop()]
                    yield from self._work_out(wanted, kind, batch)
            start += len(sequence)
        for kind, batch in waiting.items():
            yield from self._work_out(wanted, kind, batch)

    def _slices_that_fit(self, wanted: Wanted, kind: _Kind) -> int:
        try:
            entries = max(plan.entries for plan in self._plans(wanted, kind, _TRIAL_SLICES))
        except TooLarge:
            return 1
        return min(max(_BATCH_ENTRIES * _TRIAL_SLICES // entries, 1), _MAX_BATCH_SLICES)

    def _new_plans(self, wanted: Wanted, kind: _Kind, slices: int) -> list[BatchPlan]:
        (first, state), source = kind, self.network.source
        parts = (Variables(nodes, source) for nodes in self._conditioning.parts(state))
        return [BatchPlan(variables, wanted, first, slices) for variables in parts]

    def _work_out(self, wanted: Wanted, kind: _Kind, batch: list[_Slice]) -> Iterator[_Batch]:
        positions, numbers, evidence, befores, afters = zip(*batch, strict=True)
        for part, plan in enumerate(self._plans(wanted, kind, len(batch))):
            before, after = ([messages[part] for messages in side] for side in (befores, afters))
            tables, totals = plan.posteriors(numbers, evidence, before, after)
            # The backward message has brought the later slices into slice 0, unless none was passed.
            counts = self._is_static or kind[0]
            log_likelihood = float(totals.sum()) + sum(one.log_scale for one in after) if counts else 0.0
            yield _Batch(list(positions), *kind, tables, log_likelihood)

    def _messages(self, slices: Sequence[Evidence], start: int) -> Iterator[tuple[_Kind, _Slice]]:
        nothing = [NOTHING_CARRIED] * self._part_count
        kinds = [
            (False, self._conditioning.state_in(one)) if n else (True, None) for n, one in enumerate(slices)
        ]
        if self._is_static or not slices:
            yield from ((kinds[n], (start + n, n, one, nothing, nothing)) for n, one in enumerate(slices))
            return
        stages = list(map(self._stage, kinds))
        sizes = [part.joint_states for part in stages[0].parts]
        check_history_fits(len(slices), sum(sizes) + 50 * len(sizes), self.network.source)
        history = [nothing]
        for number, (stage, evidence) in enumerate(zip(stages, slices, strict=True)):
            history.append(stage.advance(number, history[-1], evidence)[: self._part_count])
        history.pop()
        after = [Weights(np.ones(size), 1.0) for size in sizes]
        for number in reversed(range(len(slices))):
            yield kinds[number], (start + number, number, slices[number], history.pop(), after)
            if number:
                slots, after = stages[number].observe(slices[number]), after.copy()
                for part in stages[number].parts:
                    after[part.number] = part.backward(after[part.number], slots, self._floor)


def _deciding_findings(node: Node, network: Network) -> list[tuple[str, str]]:
    """The states of its parents under which the node's table has only zeros and ones."""
    return [
        (parent.name, state)
        for axis, parent in enumerate(node.parents)
        for number, state in enumerate(network.nodes[parent.name].states)
        if not parent.previous and not (node.table.take(number, axis) % 1).any()
    ]
