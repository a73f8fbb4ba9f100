"""Beliefs in hindsight, and the expected counts that EM learns tables from.

The filter's own plan passes a message forwards and one backwards. The slices are then worked out in
batches.

A sequence of evidence starts at slice 0.
"""

import functools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from edge.core.arrays import FloatArray
from edge.inference.evidence import check_names
from edge.inference.factors import Variables, check_history_fits
from edge.inference.posteriors import BatchPlan, Wanted
from edge.inference.stage import Stage
from edge.inference.weights import NOTHING_CARRIED, Weights
from edge.model.graph import carried, decisions_as_inputs, independent_parts
from edge.model.network import Evidence, Network

_BATCH_ENTRIES = 2**19
_MAX_BATCH_SLICES = 2048


@dataclass(frozen=True)
class Counts:
    tables: dict[str, FloatArray]
    """How often each entry of each node's table is expected to have been used."""
    initials: dict[str, FloatArray]
    """The same for slice 0, of the nodes that have a table of their own for it."""
    log_likelihood: float
    """Of all the evidence, with each likelihood finding scaled to a peak of 1."""


_Slice: TypeAlias = tuple[int, Evidence, Sequence[Weights], Sequence[Weights]]
"""Its number, its evidence, and per part the filter's belief before it and the likelihood of all after it."""


class _Batch(NamedTuple):
    numbers: list[int]
    tables: dict[str, FloatArray]
    log_likelihood: float


def smooth(network: Network, slices: Sequence[Evidence]) -> dict[str, FloatArray]:
    """Each node's belief given all the evidence, as slices by states."""
    states = sum(len(node.states) for node in network.nodes.values())
    check_history_fits(len(slices), states or 1, network.source)
    beliefs = {name: np.empty((len(slices), len(node.states))) for name, node in network.nodes.items()}
    for batch in _Smoother(network, Wanted(network.nodes, families=False)).posteriors([slices]):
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
    for batch in _Smoother(network, Wanted(chosen, True, set(nodes or ()) - parents)).posteriors(sequences):
        log_likelihood += batch.log_likelihood
        for name, counts in batch.tables.items():
            (initials if batch.numbers[0] == 0 and name in initials else tables)[name] += counts
    return Counts(tables, initials, log_likelihood)


class _Smoother:
    def __init__(self, network: Network, wanted: Wanted) -> None:
        self._network, self._wanted = decisions_as_inputs(network), wanted
        self._parts = independent_parts(self._network.nodes)
        self._is_static = not carried(network.nodes)
        self._plan = functools.cache(self._new_plan)
        self._stage = functools.cache(functools.partial(Stage, self._network))
        entries = max(self._plan(part, self._is_static, 1).entries for part in range(len(self._parts)))
        self._batch_slices = min(max(_BATCH_ENTRIES // entries, 1), _MAX_BATCH_SLICES)

    def posteriors(self, sequences: Iterable[Sequence[Evidence]]) -> Iterator[_Batch]:
        firsts: list[_Slice] = []
        others: list[_Slice] = []
        for sequence in sequences:
            for one in self._messages(sequence):
                batch = others if one[0] else firsts
                batch.append(one)
                if len(batch) == self._batch_slices:
                    yield from self._work_out(batch)
                    batch.clear()
        for batch in filter(None, (firsts, others)):
            yield from self._work_out(batch)

    def _new_plan(self, part: int, first: bool, slices: int) -> BatchPlan:
        return BatchPlan(Variables(self._parts[part], self._network.source), self._wanted, first, slices)

    def _work_out(self, batch: list[_Slice]) -> Iterator[_Batch]:
        numbers, evidence, befores, afters = zip(*batch, strict=True)
        check_names(evidence, self._network.nodes, self._network.source)
        for part in range(len(self._parts)):
            before, after = ([messages[part] for messages in side] for side in (befores, afters))
            plan = self._plan(part, numbers[0] == 0, len(batch))
            tables, totals = plan.posteriors(numbers, evidence, before, after)
            # The backward message has brought the later slices into slice 0, unless none was passed.
            counts = self._is_static or numbers[0] == 0
            log_likelihood = float(totals.sum()) + sum(one.log_scale for one in after) if counts else 0.0
            yield _Batch(list(numbers), tables, log_likelihood)

    def _messages(self, slices: Sequence[Evidence]) -> Iterator[_Slice]:
        nothing = [NOTHING_CARRIED] * len(self._parts)
        if self._is_static:
            yield from ((number, evidence, nothing, nothing) for number, evidence in enumerate(slices))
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
            yield number, slices[number], history.pop(), after
            if number:
                slots = later.observe(slices[number])
                after = [part.backward(after[part.number], slots) for part in parts]
