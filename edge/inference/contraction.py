"""A sum over a product of tables, planned once as a tree of pairwise joins and then run on any numbers.

Tables lie in numbered slots: the inputs first, then the result of each join. Running the tree backwards gives
the gradient of the result with respect to each input, which is the product of everything else. So one plan
yields beliefs, backward messages and expected counts alike.

Every variable that is summed out must occur in at least two inputs.
"""

import itertools
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from edge.core.arrays import FloatArray
from edge.inference.arithmetic import Arithmetic
from edge.inference.factors import MAX_BYTES, Factor, Scope, Variables
from edge.inference.ordering import MAX_AXES, elimination_order

Slots: TypeAlias = list[Any]
"""A table per slot, in any shape that keeps the order of its entries, or None until it is computed."""


@dataclass(frozen=True, slots=True)
class View:
    """How to read a slot with its axes in another order and grouping."""

    slot: int
    stored: tuple[int, ...]
    axes: tuple[int, ...] | None
    shape: tuple[int, ...]

    @property
    def copies(self) -> bool:
        """A matrix can be read transposed where it lies, but no other rearrangement can."""
        breaks = sum(b != a + 1 for a, b in itertools.pairwise(self.axes or ()))
        return breaks > (len(self.shape) == 2)

    def of(self, slots: Slots) -> FloatArray:
        table: FloatArray = slots[self.slot]
        if self.axes:
            table = table.reshape(self.stored).transpose(self.axes)
        return table.reshape(self.shape)


@dataclass(frozen=True, slots=True)
class Join:
    left: View
    right: View
    slot: int
    summed: Scope
    multiply_adds: int


def run(joins: Iterable[Join], slots: Slots, arithmetic: Arithmetic) -> None:
    for join in joins:
        if slots[join.slot] is None:
            combine = arithmetic.matmul if join.summed else arithmetic.multiply
            slots[join.slot] = combine(join.left.of(slots), join.right.of(slots))


class Contraction:
    def __init__(self, inputs: Sequence[Scope], output: Scope, variables: Variables) -> None:
        self._variables = variables
        self._inputs = len(inputs)
        self._scopes = list(inputs)
        self._joins: dict[int, Join] = {}
        self.entries = 0
        root = self._plan(output)
        self.forward = tuple(self._joins.values())
        self.result = self._view(root, output, (-1,))
        self.seed = len(self._scopes)
        """The slot for the weights of the result's entries, from which gradients start."""
        self._scopes.append(output)
        self._unfilled: Slots = [None] * (3 * len(self.forward) + 1)

    def slots(self, inputs: Slots) -> Slots:
        return inputs + self._unfilled

    def gradient(self, number: int) -> View:
        """Where the gradient for an input will be, flat and in that input's order."""
        return self._gradients[number]

    def joins_for(self, views: Iterable[View]) -> tuple[Join, ...]:
        needed: set[int] = set()
        waiting = [view.slot for view in views]
        while waiting:
            if (slot := waiting.pop()) in self._joins and slot not in needed:
                needed.add(slot)
                waiting += [self._joins[slot].left.slot, self._joins[slot].right.slot]
        return tuple(self._joins[slot] for slot in sorted(needed))

    def trace_back(self, slots: Slots, states: dict[int, int]) -> None:
        """After a run for the maximum, extend the output's `states` by those of all the other variables."""
        for join in reversed(self.forward):
            if join.summed:
                left, right = (
                    self._given(view, join.summed, slots, states) for view in (join.left, join.right)
                )
                best = np.unravel_index((left + right).argmax(), left.shape)
                states.update(zip(join.summed, map(int, best), strict=True))

    def _given(self, view: View, free: Scope, slots: Slots, states: dict[int, int]) -> FloatArray:
        scope = self._scopes[view.slot]
        table: FloatArray = slots[view.slot].reshape(view.stored)
        order = [variable for variable in scope if variable in free]
        index = tuple(slice(None) if variable in free else states[variable] for variable in scope)
        return table[index].transpose([order.index(variable) for variable in free])

    @cached_property
    def _gradients(self) -> list[View]:
        slot_of = {self.result.slot: self.seed}
        for join in reversed(self.forward):
            for own, other in ((join.left.slot, join.right.slot), (join.right.slot, join.left.slot)):
                slot_of[own] = self._join(slot_of[join.slot], other, self._scopes[own])
        return [self._view(slot_of[slot], self._scopes[slot], (-1,)) for slot in range(self._inputs)]

    def _plan(self, output: Scope) -> int:
        holders: dict[int, set[int]] = {}
        for slot, scope in enumerate(self._scopes):
            for variable in scope:
                holders.setdefault(variable, set()).add(slot)
        unjoined = set(range(self._inputs))

        def join_all(bucket: Collection[int]) -> int:
            left, *others = sorted(bucket, key=lambda slot: (self._variables.size(self._scopes[slot]), slot))
            for right in others:
                pair, scope = {left, right}, {*self._scopes[left], *self._scopes[right]}
                for variable in scope:
                    holders[variable] -= pair
                kept = [variable for variable in scope if holders[variable] or variable in output]
                self.entries += self._variables.size(kept)
                # Gradients need twice the room of the results, at 8 bytes an entry.
                if 24 * self.entries > MAX_BYTES or len(scope) > MAX_AXES:
                    self._variables.refuse(max([scope, *self._scopes], key=self._variables.size))
                left = self._join(left, right, kept)
                for variable in kept:
                    holders[variable].add(left)
                unjoined.difference_update(pair)
                unjoined.add(left)
            return left

        for variable in elimination_order(self._scopes, output, self._variables):
            if holders[variable]:
                join_all(holders[variable])
        return join_all(unjoined)

    def _join(self, left: int, right: int, kept: Collection[int]) -> int:
        size = self._variables.size
        if size(self._scopes[left]) < size(self._scopes[right]):
            left, right = right, left  # The larger table sets the order, as it costs more to rearrange.
        ours, theirs = self._scopes[left], self._scopes[right]
        summed = tuple(variable for variable in ours if variable not in kept)
        if summed:
            stack = tuple(variable for variable in ours if variable in theirs and variable in kept)
            rows = tuple(variable for variable in ours if variable not in theirs)
            columns = tuple(variable for variable in theirs if variable not in ours)
            scope, depth = stack + rows + columns, (size(stack),) if stack else ()
            first = self._view(left, stack + rows + summed, (*depth, size(rows), size(summed)))
            second = self._view(right, stack + summed + columns, (*depth, size(summed), size(columns)))
        else:
            scope = tuple(sorted(kept))
            # Neighbouring axes that broadcast alike become one, which numpy loops over much faster.
            runs = [tuple(run) for _, run in itertools.groupby(scope, lambda v: (v in ours, v in theirs))]
            first, second = (self._spread(slot, runs) for slot in (left, right))
        slot = len(self._scopes)
        self._scopes.append(scope)
        self._joins[slot] = Join(first, second, slot, summed, size(scope + summed))
        return slot

    def _spread(self, slot: int, runs: Sequence[Scope]) -> View:
        own = self._scopes[slot]
        shape = tuple(self._variables.size(run) if run[0] in own else 1 for run in runs)
        return self._view(slot, tuple(sorted(own)), shape or (1,))

    def _view(self, slot: int, order: Scope, shape: tuple[int, ...]) -> View:
        scope = self._scopes[slot]
        axes = None if order == scope else tuple(scope.index(variable) for variable in order)
        return View(slot, self._variables.shape(scope), axes, shape)


def contract(
    factors: Sequence[Factor], output: Scope, variables: Variables, arithmetic: Arithmetic
) -> FloatArray:
    """Plan and run once, on tables that are already in the arithmetic's form."""
    plan = Contraction([factor.scope for factor in factors], output, variables)
    slots = plan.slots([factor.table for factor in factors])
    run(plan.forward, slots, arithmetic)
    return plan.result.of(slots).reshape(variables.shape(output))


def estimated_ns(plan: Contraction) -> float:
    """Rough, but enough to choose between plans: a call to numpy costs as much as thousands of products."""
    total = 0.5 * plan.entries
    for join in plan.forward:
        stacked = join.left.shape[0] if join.summed and len(join.left.shape) == 3 else 0
        total += 1500 + 30 * stacked + 0.035 * join.multiply_adds
        total += sum(
            math.prod(view.shape) * (1.0 if view.copies else 0.1) for view in (join.left, join.right)
        )
    return total
