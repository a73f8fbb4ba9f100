"""A part's whole transition as one matrix, for slices whose evidence about it is the usual.

A chain of products with small tables takes ten times as long as one product with their matrix, but making the
matrix takes longer still. It pays because a monitor's inputs are nearly always unobserved or in their
likeliest state. The choice depends on the evidence alone, so no result depends on what has been cached.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from edge.core.arrays import FloatArray
from edge.inference.arithmetic import PLAIN
from edge.inference.contraction import Contraction
from edge.inference.factors import Variables
from edge.inference.joins import estimated_ns
from edge.inference.lookups import Lookup, least_positive
from edge.inference.operations import Slots

_MAX_STATES = 128
_LEAST_PLAN_NS = 5000
_MATRICES_KEPT = 4


class UsualStep(NamedTuple):
    matrix: FloatArray
    """The states after by those before."""
    likelihood: FloatArray
    """Of the sensors, for each state after."""
    shrink: float
    """Together they multiply no possible state by less."""


def is_worth_a_matrix(variables: Variables, plan: Contraction) -> bool:
    is_small = 1 < variables.size(variables.carried_out) <= _MAX_STATES
    return is_small and estimated_ns(plan.joins.values(), plan.result) > _LEAST_PLAN_NS


class Transition:
    def __init__(
        self,
        variables: Variables,
        lookups: Sequence[tuple[Lookup, int, int]],
        likelihood_slots: Mapping[str, int],
    ) -> None:
        """Each lookup comes with the slots of its row's number and of that row."""
        after = variables.carried_out
        sensors = [one for one in lookups if set(one[0].scope) <= set(after)]
        others = [one for one in lookups if not set(one[0].scope) <= set(after)]
        self._sensor_slots, self._other_slots = ([slot for *_, slot in some] for some in (sensors, others))
        self._row_slots = [row for _, row, _ in others]
        self._likelihood = Contraction([after, *(one[0].scope for one in sensors)], after, variables)
        self._matrix = Contraction(
            [after, *(one[0].scope for one in others)], after + variables.carried_in, variables
        )
        self._ones = np.ones(variables.size(after))
        parents = {parent.name for node in variables.nodes.values() for parent in node.parents}
        self._inputs = []
        for lookup, row, _ in others:
            for name, stride in lookup.strides.items():
                node, codes = variables.nodes[name], len(variables.nodes[name].states) + 1
                likeliest = int(node.table.reshape(-1, codes - 1).sum(axis=0).argmax())
                # The input that a stage is conditioned on has no links left, and always the same state.
                usual = (0, 1 + likeliest) if node.parents or name in parents else range(codes)
                self._inputs.append((likelihood_slots[name], row, stride, codes, usual))
        self._matrices: dict[tuple[int, ...], tuple[FloatArray, float]] = {}

    def usual_step(self, slots: Slots, carried: FloatArray | None) -> UsualStep | None:
        """The slots must hold the rows in plain numbers. `carried` is the likelihood on carried nodes."""
        for likelihood_slot, row, stride, codes, usual in self._inputs:
            if slots[likelihood_slot] is not None or slots[row] // stride % codes not in usual:
                return None
        if (key := tuple([slots[row] for row in self._row_slots])) not in self._matrices:
            if len(self._matrices) == _MATRICES_KEPT:
                self._matrices.clear()
            matrix = _product(self._matrix, self._ones, slots, self._other_slots).reshape(len(self._ones), -1)
            self._matrices[key] = matrix, least_positive(matrix)
        matrix, least = self._matrices[key]
        first = self._ones if carried is None else carried
        likelihood = _product(self._likelihood, first, slots, self._sensor_slots)
        return UsualStep(matrix, likelihood, least * least_positive(likelihood))


def _product(plan: Contraction, first: FloatArray, slots: Slots, others: Sequence[int]) -> FloatArray:
    return plan.run(plan.slots([first, *map(slots.__getitem__, others)]), PLAIN)
