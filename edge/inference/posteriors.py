"""The posteriors of one part in many slices at once, with time as one more axis.

Given the messages from before and after, slices are independent of each other. A static network needs none.
"""

import functools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge.core.arrays import FloatArray, IntArray
from edge.inference.arithmetic import LOGS, PLAIN, log
from edge.inference.contraction import Contraction
from edge.inference.evidence import impossible, likelihood_rows
from edge.inference.factors import Variables
from edge.inference.weights import Weights
from edge.model.network import Evidence, Node

_LONG_SLICES = 16
_SAFE_TOTAL = 1e-150
"""Beside a total above this, whatever plain numbers lose to underflow does not count."""


class Wanted(NamedTuple):
    nodes: frozenset[str]
    families: bool
    """Each node's family summed over the slices, or else its own states in each slice."""
    observed: frozenset[str]
    """The nodes that have a finding in any slice."""
    where_observed: frozenset[str] = frozenset()
    """Leaves that count only in the slices in which they are observed."""


class BatchPlan:
    """The product of the part's tables, a likelihood per node, and the two messages."""

    def __init__(self, variables: Variables, wanted: Wanted, first: bool, slices: int) -> None:
        self._nodes, self._source, self._wanted = variables.nodes, variables.source, wanted
        families = variables.families(first)
        self._tables = [family.table for family in families]
        for number, (name, now) in enumerate(variables.now.items()):
            if name in wanted.where_observed:
                # One more state, which stands for "not observed" and is not counted.
                variables.sizes[now] += 1
                self._tables[number] = np.insert(self._tables[number], variables.sizes[now] - 1, 1.0, axis=-1)
        time = variables.add("", slices)
        self._observed = self._nodes.keys() & (wanted.observed | wanted.where_observed)
        self._varying = self._observed | {n for n in self._nodes if not wanted.families and n in wanted.nodes}
        """The nodes whose likelihood has a time axis."""
        scopes = [family.scope for family in families]
        holders = Counter([variable for scope in (*scopes, variables.carried_out) for variable in scope])
        # A leaf can be summed out only in a join, so it gets a likelihood of ones.
        weighed = {n: now for n, now in variables.now.items() if n in self._varying or holders[now] == 1}
        self._weighed = [self._nodes[name] for name in weighed]
        scopes += [(now, time) if name in self._varying else (now,) for name, now in weighed.items()]
        scopes += [(time,) if first else (*variables.carried_in, time), (*variables.carried_out, time)]
        self._long_axis = time if slices >= _LONG_SLICES else None
        self._plan = functools.cache(functools.partial(Contraction, scopes, (time,), variables, 0))
        numbered = enumerate(self._nodes) if wanted.families else enumerate(weighed, len(families))
        self._wanted_inputs = {name: number for number, name in numbered if name in wanted.nodes}

    @property
    def entries(self) -> int:
        return self._plan(self._long_axis).entries

    def posteriors(
        self,
        numbers: Sequence[int],
        evidence: Sequence[Evidence],
        before: Sequence[Weights],
        after: Sequence[Weights],
    ) -> tuple[dict[str, FloatArray], FloatArray]:
        """The wanted tables, and the logarithm of each slice's total."""
        # Many slices may share one object.
        _, firsts, places = np.unique(list(map(id, evidence)), return_index=True, return_inverse=True)
        distinct = [evidence[index] for index in firsts.tolist()]
        inputs = self._tables + [self._likelihood(node, distinct, places) for node in self._weighed]
        (before_logs, before_peaks), (after_logs, after_peaks) = _scaled_logs(before), _scaled_logs(after)
        plan, arithmetic = self._plan(self._long_axis), PLAIN
        totals = plan.run(slots := plan.slots([*inputs, np.exp(before_logs), np.exp(after_logs)]), PLAIN)
        if totals.min() < _SAFE_TOTAL:
            plan, arithmetic = self._plan(None), LOGS
            totals = plan.run(slots := plan.slots([*map(log, inputs), before_logs, after_logs]), LOGS)
            if totals[worst := int(totals.argmin())] == -np.inf:
                raise impossible(self._source, numbers[worst], evidence[worst], self._nodes)
        slots[plan.seed] = 1 / totals if arithmetic is PLAIN else -totals
        tables = {}
        for name, number in self._wanted_inputs.items():
            gradient = plan.gradient(number, slots, arithmetic).reshape(slots[number].shape)
            product = arithmetic.multiply(slots[number], gradient)
            product = (product if self._wanted.families else product.T)[..., : len(self._nodes[name].states)]
            tables[name] = product if arithmetic is PLAIN else np.exp(product)
        return tables, (np.log(totals) if arithmetic is PLAIN else totals) + before_peaks + after_peaks

    def _likelihood(self, node: Node, evidence: Sequence[Evidence], places: IntArray) -> FloatArray:
        if node.name not in self._varying:
            return np.ones(len(node.states))
        if node.name not in self._observed:
            return np.ones((len(node.states), len(places)))
        rows = likelihood_rows(node, evidence, self._source)
        if node.name in self._wanted.where_observed:
            unobserved = np.array([node.name not in findings for findings in evidence])[:, None]
            rows = np.hstack([rows * ~unobserved, unobserved])
        return np.ascontiguousarray(rows.T[:, places])


def _scaled_logs(messages: Sequence[Weights]) -> tuple[FloatArray, FloatArray]:
    """A column for each, with a peak of 0, and what was taken off it."""
    values = np.array([weights.values for weights in messages])
    plain = np.array([weights.least for weights in messages]) > 0
    values[plain] = log(values[plain])
    peaks = values.max(axis=1)
    return np.subtract(values.T, peaks, order="C"), peaks
