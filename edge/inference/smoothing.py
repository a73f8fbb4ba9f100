"""Beliefs in hindsight, and the expected counts that EM learns tables from.

The filter's own plan passes a message forwards and one backwards. The slices are then worked out in
batches.

A sequence of evidence starts at slice 0.
"""

import functools
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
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
from edge.model.network import Evidence, Network

_BATCH_ENTRIES = 2**19
_TRIAL_SLICES = 32
_MAX_BATCH_SLICES = 2048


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
    network: Network, sequences: Sequence[Sequence[Evidence]], nodes: Collection[str], floor: bool = False
) -> dict[str, FloatArray]:
    """With the slices of one sequence after those of another. `floor` is as for `Filter`, and is faster."""
    slices, sizes = sum(map(len, sequences)), {name: len(network.nodes[name].states) for name in nodes}
    check_history_fits(slices, sum(sizes.values()) or 1, network.source)
    beliefs = {name: np.empty((slices, size)) for name, size in sizes.items()}
    for batch in _Smoother(network, sequences, Wanted(sizes, families=False), floor).batches():
        for name, rows in batch.tables.items():
            beliefs[name][batch.positions] = rows / rows.sum(axis=1, keepdims=True)
    return beliefs


def expected_counts(
    network: Network,
    sequences: Iterable[Sequence[Evidence]],
    nodes: Collection[str] | None = None,
    floor: bool = False,
    every_slice: bool = False,
) -> Counts:
    """A case of a static network is a sequence of one slice.

    With `nodes`, only those are counted, and the leaves among them only where they are observed, unless
    `every_slice` is set: elsewhere a leaf's counts merely repeat its table, and slow EM down.
    """
    parents = {parent.name for node in network.nodes.values() for parent in node.parents}
    chosen = {name: network.nodes[name] for name in (network.nodes if nodes is None else nodes)}
    tables = {name: np.zeros(node.table.shape) for name, node in chosen.items()}
    initials = {
        name: np.zeros(node.initial.shape) for name, node in chosen.items() if node.initial is not None
    }
    log_likelihood = 0.0
    wanted = Wanted(chosen, True, () if every_slice else set(nodes or ()) - parents)
    smoother = _Smoother(network, list(sequences), wanted, floor)
    for batch in smoother.batches():
        log_likelihood += batch.log_likelihood
        for name, counts in batch.tables.items():
            table = (initials if batch.first and name in initials else tables)[name]
            table[smoother.conditioning.rows(chosen[name], batch.state)] += counts
    return Counts(tables, initials, log_likelihood)


class _Smoother:
    def __init__(
        self, network: Network, sequences: Sequence[Sequence[Evidence]], wanted: Wanted, floor: bool
    ) -> None:
        self._network, self._sequences = decisions_as_inputs(network), sequences
        self._wanted, self._floor = wanted, floor
        self._observed = set(check_names(itertools.chain(*sequences), self._network.nodes, network.source))
        self.conditioning = Conditioning(self._network.nodes)
        self._part_count = len(self.conditioning.parts(None))
        self._is_static = not carried(network.nodes)
        self._plans = functools.cache(self._new_plans)
        self._stage = functools.cache(lambda kind: Stage(self._network, kind[0], floor, kind[1]))

    def batches(self) -> Iterator[_Batch]:
        waiting: defaultdict[_Kind, list[_Slice]] = defaultdict(list)
        batch_slices, start = functools.cache(self._batch_slices), 0
        for sequence in self._sequences:
            for kind, one in self._messages(sequence, start):
                (batch := waiting[kind]).append(one)
                if len(batch) > 1 and len(batch) > batch_slices(kind):
                    waiting[kind] = [batch.pop()]
                    yield from self._work_out(kind, batch)
            start += len(sequence)
        for kind, batch in waiting.items():
            yield from self._work_out(kind, batch)

    def _batch_slices(self, kind: _Kind) -> int:
        try:
            entries = max(plan.entries for plan in self._plans(kind, _TRIAL_SLICES))
        except TooLarge:
            return 1
        return min(max(_BATCH_ENTRIES * _TRIAL_SLICES // entries, 1), _MAX_BATCH_SLICES)

    def _new_plans(self, kind: _Kind, slices: int) -> list[BatchPlan]:
        (first, state), source = kind, self._network.source
        parts = (Variables(nodes, source) for nodes in self.conditioning.parts(state))
        return [BatchPlan(variables, self._wanted, first, slices, self._observed) for variables in parts]

    def _work_out(self, kind: _Kind, batch: list[_Slice]) -> Iterator[_Batch]:
        positions, numbers, evidence, befores, afters = zip(*batch, strict=True)
        for part, plan in enumerate(self._plans(kind, len(batch))):
            before, after = ([messages[part] for messages in side] for side in (befores, afters))
            tables, totals = plan.posteriors(numbers, evidence, before, after)
            # The backward message has brought the later slices into slice 0, unless none was passed.
            counts = self._is_static or kind[0]
            log_likelihood = float(totals.sum()) + sum(one.log_scale for one in after) if counts else 0.0
            yield _Batch(list(positions), *kind, tables, log_likelihood)

    def _messages(self, slices: Sequence[Evidence], start: int) -> Iterator[tuple[_Kind, _Slice]]:
        nothing = [NOTHING_CARRIED] * self._part_count
        kinds = [
            (False, self.conditioning.state_in(one)) if n else (True, None) for n, one in enumerate(slices)
        ]
        if self._is_static or not slices:
            yield from ((kinds[n], (start + n, n, one, nothing, nothing)) for n, one in enumerate(slices))
            return
        sizes = [part.joint_states for part in self._stage(kinds[0]).parts]
        check_history_fits(len(slices), sum(sizes) + 50 * len(sizes), self._network.source)
        history = [nothing]
        for number, evidence in enumerate(slices):
            history.append(self._stage(kinds[number]).advance(number, history[-1], evidence)[: len(sizes)])
        history.pop()
        after = [Weights(np.ones(size), 1.0) for size in sizes]
        for number in reversed(range(len(slices))):
            yield kinds[number], (start + number, number, slices[number], history.pop(), after)
            if number:
                slots = (stage := self._stage(kinds[number])).observe(slices[number])
                after = [part.backward(after[part.number], slots, self._floor) for part in stage.parts]
