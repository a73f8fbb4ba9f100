"""Beliefs in hindsight, and the expected counts that EM learns tables from.

The filter's own plan passes a message forwards and one backwards. The slices are then worked out in
batches.

A sequence of evidence starts at slice 0.
"""

import functools
import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from edge.core.arrays import FloatArray
from edge.inference.evidence import check_names
from edge.inference.factors import TooLarge, Variables, check_history_fits
from edge.inference.posteriors import BatchPlan, Wanted
from edge.inference.stage import Stage
from edge.inference.weights import NOTHING_CARRIED, Weights
from edge.model.graph import carried, decisions_as_inputs, independent_parts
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


_Slice: TypeAlias = tuple[int, int, Evidence, Sequence[Weights], Sequence[Weights]]
"""Its position, number and evidence, and per part the belief before it and the likelihood of all after it."""


class _Batch(NamedTuple):
    positions: list[int]
    """Of its slices, among those of all sequences."""
    first: bool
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
    for batch in _Smoother(network, Wanted(sizes, families=False), floor).posteriors(sequences):
        for name, rows in batch.tables.items():
            beliefs[name][batch.positions] = rows / rows.sum(axis=1, keepdims=True)
    return beliefs


def expected_counts(
    network: Network,
    sequences: Iterable[Sequence[Evidence]],
    nodes: Collection[str] | None = None,
    floor: bool = False,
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
    wanted = Wanted(chosen, True, set(nodes or ()) - parents)
    for batch in _Smoother(network, wanted, floor).posteriors(list(sequences)):
        log_likelihood += batch.log_likelihood
        for name, counts in batch.tables.items():
            (initials if batch.first and name in initials else tables)[name] += counts
    return Counts(tables, initials, log_likelihood)


class _Smoother:
    def __init__(self, network: Network, wanted: Wanted, floor: bool) -> None:
        self._network, self._wanted, self._floor = decisions_as_inputs(network), wanted, floor
        self._parts = independent_parts(self._network.nodes)
        self._is_static = not carried(network.nodes)
        self._plan = functools.cache(self._new_plan)
        self._stage = functools.cache(functools.partial(Stage, self._network, floor=floor))

    def posteriors(self, sequences: Sequence[Sequence[Evidence]]) -> Iterator[_Batch]:
        observed = frozenset(
            check_names(itertools.chain(*sequences), self._network.nodes, self._network.source)
        )
        batch_slices = self._batch_slices(observed) if sum(map(len, sequences)) > 1 else 1
        firsts: list[_Slice] = []
        others: list[_Slice] = []
        for start, sequence in zip(
            itertools.accumulate(map(len, sequences), initial=0), sequences, strict=False
        ):
            for one in self._messages(sequence, start):
                batch = others if one[1] else firsts
                batch.append(one)
                if len(batch) == batch_slices:
                    yield from self._work_out(batch, observed)
                    batch.clear()
        for batch in filter(None, (firsts, others)):
            yield from self._work_out(batch, observed)

    def _batch_slices(self, observed: frozenset[str]) -> int:
        try:
            plans = [
                self._plan(part, self._is_static, _TRIAL_SLICES, observed) for part in range(len(self._parts))
            ]
            entries = max(plan.entries for plan in plans)
        except TooLarge:
            return 1
        return min(max(_BATCH_ENTRIES * _TRIAL_SLICES // entries, 1), _MAX_BATCH_SLICES)

    def _new_plan(self, part: int, first: bool, slices: int, observed: frozenset[str]) -> BatchPlan:
        variables = Variables(self._parts[part], self._network.source)
        return BatchPlan(variables, self._wanted, first, slices, observed)

    def _work_out(self, batch: list[_Slice], observed: frozenset[str]) -> Iterator[_Batch]:
        positions, numbers, evidence, befores, afters = zip(*batch, strict=True)
        for part in range(len(self._parts)):
            before, after = ([messages[part] for messages in side] for side in (befores, afters))
            plan = self._plan(part, numbers[0] == 0, len(batch), observed)
            tables, totals = plan.posteriors(numbers, evidence, before, after)
            # The backward message has brought the later slices into slice 0, unless none was passed.
            counts = self._is_static or numbers[0] == 0
            log_likelihood = float(totals.sum()) + sum(one.log_scale for one in after) if counts else 0.0
            yield _Batch(list(positions), numbers[0] == 0, tables, log_likelihood)

    def _messages(self, slices: Sequence[Evidence], start: int) -> Iterator[_Slice]:
        nothing = [NOTHING_CARRIED] * len(self._parts)
        if self._is_static:
            yield from ((start + n, n, evidence, nothing, nothing) for n, evidence in enumerate(slices))
            return
        first, later = self._stage(True), self._stage(False)
        parts, count = later.parts, len(self._parts)
        check_history_fits(len(slices), sum(part.joint_states + 50 for part in parts), self._network.source)
        history = [nothing]
        for number, evidence in enumerate(slices):
            history.append((later if number else first).advance(number, history[-1], evidence)[:count])
        history.pop()
        after = [Weights(np.ones(part.joint_states), 1.0) for part in parts]
        for number in reversed(range(len(slices))):
            yield start + number, number, slices[number], history.pop(), after
            if number:
                slots = later.observe(slices[number])
                after = [part.backward(after[part.number], slots, self._floor) for part in parts]
