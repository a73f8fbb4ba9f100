"""A part's whole transition as one matrix, for slices whose evidence about it is the usual.

A chain of products with small tables takes ten times as long as one product with their matrix, but making the
matrix takes longer still. It pays because a monitor's inputs are nearly always unobserved or in their
likeliest state. The choice depends on the evidence alone, so no result depends on what has been cached.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from edge.core.arrays import FloatArray
from edge.inference.arithmetic import PLAIN
from edge.inference.contraction import Contraction
from edge.inference.factors import TooLarge, Variables
from edge.inference.joins import estimated_ns
from edge.inference.lookups import Lookup, least_positive
from edge.inference.operations import Slots

_MAX_STATES = 128
_MAX_PLAN_ENTRIES = 2**18
_LEAST_PLAN_NS = 10_000
_MAX_OBSERVED_INPUTS = 4
"""Each doubles the number of matrices. The others are usual only while they are unobserved."""


class PlacedLookup(NamedTuple):
    lookup: Lookup
    number_slot: int
    row_slot: int


class UsualStep(NamedTuple):
    matrix: FloatArray
    """The states after by those before."""
    likelihood: FloatArray
    """Of the sensors, for each state after."""
    shrink: float
    """Together they multiply no possible state by less."""
    log_scale: float
    """Of the factor taken out of the likelihood, so that the weights seldom need rescaling."""


class Transition:
    def __init__(
        self,
        variables: Variables,
        lookups: Sequence[PlacedLookup],
        likelihood_slots: Mapping[str, int],
        given: str | None,
    ) -> None:
        """`given` is a node that has the same finding in every slice."""
        after = variables.carried_out
        self._sensors = [one for one in lookups if set(one.lookup.scope) <= set(after)]
        self._others = [one for one in lookups if not set(one.lookup.scope) <= set(after)]
        self._likelihood = Contraction(
            [after, *(one.lookup.scope for one in self._sensors)], after, variables
        )
        self._matrix = Contraction(
            [after, *(one.lookup.scope for one in self._others)], after + variables.carried_in, variables
        )
        self._ones = np.ones(variables.size(after))
        names = [name for one in self._others for name in one.lookup.strides if name != given]
        tables = {name: variables.nodes[name].table for name in names}
        shares = {name: table.reshape(-1, table.shape[-1]).mean(axis=0) for name, table in tables.items()}
        steadiest = sorted(names, key=lambda name: -shares[name].max())[:_MAX_OBSERVED_INPUTS]
        self._usual_states = {
            name: int(shares[name].argmax()) if name in steadiest else None for name in names
        }
        """For each node whose finding changes the matrix."""
        self._likelihood_slots = likelihood_slots
        self._matrices: dict[tuple[int, ...], tuple[FloatArray, float]] = {}
        self.entries = self._matrix.entries
        self.bytes = 8 * (self.entries + 2 ** len(steadiest) * len(self._ones) ** 2)

    def usual_step(
        self, slots: Slots, carried: FloatArray | None, state: Callable[[str, Slots], int | None]
    ) -> UsualStep | None:
        """The slots must hold the rows in plain numbers.

        `carried` is the likelihood on carried nodes, and `state` reads a node's certain finding.
        """
        for name, usual in self._usual_states.items():
            if slots[self._likelihood_slots[name]] is not None or state(name, slots) not in (None, usual):
                return None
        if (key := tuple([slots[one.number_slot] for one in self._others])) not in self._matrices:
            matrix = _product(self._matrix, self._ones, slots, self._others).reshape(len(self._ones), -1)
            self._matrices[key] = matrix, least_positive(matrix)
        matrix, least = self._matrices[key]
        likelihood = _product(
            self._likelihood, self._ones if carried is None else carried, slots, self._sensors
        )
        peak = likelihood.item(likelihood.argmax()) or 1.0
        likelihood = likelihood / peak
        return UsualStep(matrix, likelihood, least * least_positive(likelihood), math.log(peak))


def worthwhile_transition(
    variables: Variables,
    plan: Contraction,
    lookups: Sequence[PlacedLookup],
    likelihood_slots: Mapping[str, int],
    given: str | None,
) -> Transition | None:
    """None if the part's plan is quick as it is, or the matrix would be large or dear to make."""
    is_slow = estimated_ns(plan.joins.values(), plan.result) > _LEAST_PLAN_NS
    if is_slow and 1 < variables.size(variables.carried_out) <= _MAX_STATES:
        with suppress(TooLarge):
            transition = Transition(variables, lookups, likelihood_slots, given)
            return transition if transition.entries <= _MAX_PLAN_ENTRIES else None
    return None


def _product(
    plan: Contraction, first: FloatArray, slots: Slots, lookups: Sequence[PlacedLookup]
) -> FloatArray:
    return plan.run(plan.slots([first, *[slots[one.row_slot] for one in lookups]]), PLAIN)
