"""The calls that one slice of a part takes, with likelihoods on one set of nodes and in one arithmetic.

A program adds to the part's plan only the calls that apply the likelihoods, so it is quick to make.
The calls that need no belief are kept apart, as their results hold for every slice with the same evidence.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from edge.core.arrays import FloatArray
from edge.inference.arithmetic import PLAIN, Arithmetic
from edge.inference.contraction import Contraction
from edge.inference.factors import Variables
from edge.inference.lookups import Lookup
from edge.inference.operations import Arrange, Operation, Shape, split

_SMALL_ENTRIES = 4096


class Program:
    def __init__(
        self,
        variables: Variables,
        plan: Contraction,
        lookups: Iterable[tuple[Lookup, int]],
        soft: Mapping[str, int],
        carried_slot: int,
        arithmetic: Arithmetic,
    ) -> None:
        """Each lookup comes with the slot of its row's number, and `soft` has the slot of each likelihood."""
        self.arithmetic = arithmetic
        self._variables, self._plan, self._soft, self._carried_slot = variables, plan, soft, carried_slot
        self._lift = None if arithmetic is PLAIN else arithmetic.lift
        self.rows: list[tuple[FloatArray, int, int]] = []
        """Each lookup's table, the slot of its row's number, and the slot for that row."""
        self.preparation: list[Operation] = []
        for view, (lookup, row) in zip(plan.inputs[1:], lookups, strict=True):
            self._add_lookup(lookup, row, view.slot)
        self.weighs_carried = False
        for axis, name in enumerate(variables.before):
            if name in soft:
                function = arithmetic.multiply if self.weighs_carried else _second
                self.preparation.append(
                    (function, carried_slot, None, soft[name], self._spread(axis), carried_slot)
                )
                self.weighs_carried = True
        self.forward, evidence_only = split(plan.operations(arithmetic), plan.inputs[0].slot)
        self.preparation += evidence_only
        self.by_state: dict[str, tuple[FloatArray, list[int]]] = {}
        """For a node's belief: its lookup with an axis for it, and the slots of other likelihoods there."""

    @functools.cached_property
    def backward(self) -> list[Operation]:
        seed = self._plan.seed
        weigh: list[Operation] = [(self.arithmetic.multiply, seed, None, self._carried_slot, None, seed)]
        operations, _ = split(self._plan.operations(self.arithmetic, gradient=0), seed)
        return weigh * self.weighs_carried + operations

    def plan_by_state(self, name: str, lookup: Lookup) -> tuple[FloatArray, list[int]]:
        others = [other for other in lookup.strides if other in self._soft and other != name]
        table = lookup.by_states([name, *others], self._variables)
        self.by_state[name] = table, [self._soft[other] for other in reversed(others)]
        return self.by_state[name]

    def _add_lookup(self, lookup: Lookup, row: int, slot: int) -> None:
        shape = self._plan.shapes.get(slot, lookup.table.shape[1:])
        if not (names := [name for name in lookup.strides if name in self._soft]):
            self.rows.append((lookup.table.reshape(-1, *shape), row, slot))
            return
        table = lookup.by_states(names, self._variables)
        self.rows.append((table, row, slot))
        # dot has half the overhead of matmul, but copies a matrix whose rows lie apart.
        last = self.arithmetic.dot if table[0].size <= _SMALL_ENTRIES else self.arithmetic.matmul
        if len(shape) > 1:
            last = functools.partial(_reshaped, last, shape)
        for name in reversed(names):
            function = last if name == names[0] else self.arithmetic.matmul
            self.preparation.append((function, self._soft[name], self._lift, slot, None, slot))

    def _spread(self, axis: int) -> Arrange:
        """From a number per state of one carried node to one per joint state."""
        shape = self._variables.shape(self._variables.carried_out)
        if len(shape) == 1:
            return self._lift
        states = np.arange(math.prod(shape)) // math.prod(shape[axis + 1 :]) % shape[axis]
        take = operator.methodcaller("take", states if len(states) <= _SMALL_ENTRIES else states.astype("u2"))
        return functools.partial(_composed, take, self._lift) if self._lift else take


def _second(_first: FloatArray, second: FloatArray) -> FloatArray:
    return second


def _reshaped(
    function: Callable[[FloatArray, FloatArray], FloatArray],
    shape: Shape,
    left: FloatArray,
    right: FloatArray,
) -> FloatArray:
    return function(left, right).reshape(shape)


def _composed(
    outer: Callable[[FloatArray], FloatArray], inner: Callable[[FloatArray], FloatArray], table: FloatArray
) -> FloatArray:
    return outer(inner(table))
