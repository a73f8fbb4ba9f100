"""A sum over a product of tables, planned once as a tree of pairwise joins and then run on any numbers.

Tables lie in numbered slots: the inputs first, then the result of each join. Running the tree backwards gives
the gradient of the result with respect to each input, which is the product of everything else. So one plan
yields beliefs, backward messages and expected counts alike.

Every variable that is summed out must occur in at least two inputs.
"""

import functools
import itertools
from collections.abc import Collection, Sequence

import numpy as np

from edge.core.arrays import FloatArray
from edge.inference.arithmetic import Arithmetic
from edge.inference.factors import MAX_BYTES, Factor, Scope, Variables
from edge.inference.joins import Join, Operand, einsum, elementwise, matrix_product
from edge.inference.operations import Arrange, Operation, Shape, Slots, View, run
from edge.inference.ordering import MAX_AXES, elimination_order

_MAX_ENTRIES = MAX_BYTES // 24
"""Gradients need twice the room of the results, at 8 bytes an entry."""
_FEW_TABLES, _SMALL_ENTRIES = 8, 1000
"""Among so few tables, of which one is larger, it pays to look for the pair with the smallest result."""


class Contraction:
    def __init__(
        self,
        inputs: Sequence[Scope],
        output: Scope,
        variables: Variables,
        first_slot: int = 0,
        long_axis: int | None = None,
        first_last: bool = False,
    ) -> None:
        """`long_axis` is the last variable, and is kept innermost. Such a plan is for plain numbers only.

        With `first_last`, all the other inputs are joined before the first one.
        """
        self._variables, self._long_axis = variables, long_axis
        self._scopes = dict(enumerate(inputs, first_slot))
        self._sizes = {slot: variables.size(scope) for slot, scope in self._scopes.items()}
        self._input_slots = range(first_slot, first_slot + len(inputs))
        self._joins: dict[int, Join] = {}
        self._upstream: dict[int, int] = {}
        """For the slot of a gradient, that of the gradient which it is made from."""
        self._operations: dict[tuple[int, Arithmetic], Operation] = {}
        self._forward: dict[Arithmetic, list[Operation]] = {}
        self.shapes: dict[int, Shape] = {}
        """Of the table in each slot. Inputs may have any, unless the caller enters theirs before running."""
        self.entries = 0
        root = self._plan(output, first_last)
        self.joins = dict(self._joins)
        """Those for the result, by its slot."""
        self.result = self._flat(root, output)
        views = {view.slot: view for join in self.joins.values() for view in (join.left, join.right)}
        self.inputs = [views.get(slot, self.result) for slot in self._input_slots]
        """How each input is read."""
        self.seed = self._add(output)
        """The slot for the weights of the result's entries, from which gradients start."""
        self._takers = {
            view.slot: slot for slot, join in self.joins.items() for view in (join.left, join.right)
        }
        self._gradient_slots = {root: self.seed}
        self._gradients: dict[int, tuple[int, Arrange]] = {}

    def slots(self, inputs: Slots) -> Slots:
        return inputs + [None] * (3 * len(self.joins) + 1)

    def run(self, slots: Slots, arithmetic: Arithmetic) -> FloatArray:
        """The result, flat."""
        if arithmetic not in self._forward:
            self._forward[arithmetic] = self.operations(arithmetic)
        run(self._forward[arithmetic], slots)
        arrange = self.result.arrange(None)
        assert arrange
        return arrange(slots[self.result.slot])

    def operations(self, arithmetic: Arithmetic, gradient: int | None = None) -> list[Operation]:
        """Those for the result, or else all that the gradient for one input takes."""
        if gradient is None:
            return [self._operation(slot, arithmetic) for slot in self.joins]
        needed: set[int] = set()
        waiting = [self._plan_gradient(gradient)[0]]
        while waiting:
            if (slot := waiting.pop()) in self._joins and slot not in needed:
                needed.add(slot)
                waiting += [self._joins[slot].left.slot, self._joins[slot].right.slot]
        return [self._operation(slot, arithmetic) for slot in sorted(needed)]

    def gradient(self, number: int, slots: Slots, arithmetic: Arithmetic) -> FloatArray:
        """For one input, flat and in its order. The slots must hold a run and the seed."""
        slot, arrange = self._gradients.get(number) or self._plan_gradient(number)
        missing, upstream = [], slot
        while slots[upstream] is None:
            missing.append(self._operation(upstream, arithmetic))
            upstream = self._upstream[upstream]
        run(reversed(missing), slots)
        gradient: FloatArray = arrange(slots[slot]) if arrange else slots[slot]
        return gradient

    def trace_back(self, slots: Slots, states: dict[int, int]) -> None:
        """After a run for the maximum, extend the output's `states` by those of all the other variables."""
        for join in reversed(self.joins.values()):
            if join.summed:
                left = self._given(join.left, join.summed, slots, states)
                best = int((left + self._given(join.right, join.summed, slots, states)).argmax())
                for variable, size in zip(join.summed[::-1], left.shape[::-1], strict=True):
                    best, states[variable] = divmod(best, size)

    def _given(self, view: View, free: Scope, slots: Slots, states: dict[int, int]) -> FloatArray:
        scope = self._scopes[view.slot]
        index = tuple([slice(None) if variable in free else states[variable] for variable in scope])
        table: FloatArray = slots[view.slot].reshape(view.stored)[index]
        if len(free) == 1:
            return table
        order = [variable for variable in scope if variable in free]
        return table.transpose([order.index(variable) for variable in free])

    def _operation(self, slot: int, arithmetic: Arithmetic) -> Operation:
        if (operation := self._operations.get((slot, arithmetic))) is None:
            join = self._joins[slot]
            product = arithmetic.matmul if len(join.left.shape) == 3 else arithmetic.dot
            left, right = (view.arrange(self.shapes.get(view.slot)) for view in (join.left, join.right))
            function = product if join.summed else arithmetic.multiply
            if join.subscripts:
                function = functools.partial(np.einsum, join.subscripts, order="C")
            operation = function, join.left.slot, left, join.right.slot, right, slot
            self._operations[slot, arithmetic] = operation
        return operation

    def _plan_gradient(self, number: int) -> tuple[int, Arrange]:
        """A table's gradient is that of the join which takes it, times the join's other table."""
        own = self._input_slots[number]
        unplanned, slot = [], own
        while slot not in self._gradient_slots:
            unplanned.append(slot)
            slot = self._takers[slot]
        for slot in reversed(unplanned):
            join = self.joins[taker := self._takers[slot]]
            upstream, other = (
                self._gradient_slots[taker],
                (join.right if join.left.slot == slot else join.left).slot,
            )
            self._gradient_slots[slot] = self._join(upstream, other, self._scopes[slot])
            self._upstream[self._gradient_slots[slot]] = upstream
        slot, scope = self._gradient_slots[own], self._scopes[own]
        arrange = self._flat(slot, scope).arrange(self.shapes.get(slot))
        self._gradients[number] = slot, arrange
        return slot, arrange

    def _add(self, scope: Scope) -> int:
        slot = self._input_slots.start + len(self._scopes)
        self._scopes[slot], self._sizes[slot] = scope, self._variables.size(scope)
        return slot

    def _plan(self, output: Scope, first_last: bool) -> int:
        holders: dict[int, set[int]] = {}
        for slot, scope in self._scopes.items():
            for variable in scope:
                holders.setdefault(variable, set()).add(slot)
        unjoined = set(self._input_slots)

        def kept_by(pair: Collection[int]) -> list[int]:
            both, scope = set(pair), {variable for slot in pair for variable in self._scopes[slot]}
            return [variable for variable in scope if variable in output or not holders[variable] <= both]

        def join_all(bucket: Collection[int]) -> int:
            waiting = sorted(bucket, key=lambda slot: (self._sizes[slot], slot), reverse=True)
            while len(waiting) > 1:
                pair: Collection[int] = waiting[-2:]
                if 2 < len(waiting) <= _FEW_TABLES and self._sizes[waiting[0]] > _SMALL_ENTRIES:
                    pair = min(
                        itertools.combinations(waiting, 2), key=lambda two: self._variables.size(kept_by(two))
                    )
                    waiting = [*(slot for slot in waiting if slot not in pair), *pair]
                right, left = pair
                kept, scope = kept_by(pair), {*self._scopes[left], *self._scopes[right]}
                waiting[-2:] = [slot := self._join(left, right, kept)]
                self.entries += self._sizes[slot]
                if self.entries > _MAX_ENTRIES or len(scope) > MAX_AXES:
                    self._variables.refuse(max([scope, *self._scopes.values()], key=self._variables.size))
                for variable in scope:
                    holders[variable].difference_update(pair)
                for variable in kept:
                    holders[variable].add(slot)
                unjoined.difference_update(pair)
                unjoined.add(slot)
            return waiting[0]

        if first_last:
            return join_all([join_all(self._input_slots[1:]), self._input_slots[0]])
        for variable in elimination_order(list(self._scopes.values()), output, self._variables, _MAX_ENTRIES):
            if holders[variable]:
                join_all(holders[variable])
        return join_all(unjoined)

    def _join(self, left_slot: int, right_slot: int, kept: Collection[int]) -> int:
        variables, sizes = self._variables, self._sizes
        left, right = (
            Operand(left_slot, self._scopes[left_slot]),
            Operand(right_slot, self._scopes[right_slot]),
        )
        if sizes[left.slot] < sizes[right.slot]:
            left, right = right, left  # The larger table sets the order, as it costs more to rearrange.
        summed = tuple([variable for variable in left.scope if variable not in kept])
        is_long = self._long_axis in left.scope, self._long_axis in right.scope
        if not summed:
            join = elementwise(left, right, tuple(sorted(kept)), variables)
        elif all(is_long):
            join = einsum(left, right, summed, tuple(sorted(kept)), variables)
        else:
            # A product with a vector is fastest with the matrix's longer side contiguous.
            by_vector = left.slot in self._input_slots and set(right.scope) <= set(left.scope)
            is_tall = by_vector and sizes[left.slot] > sizes[right.slot] * variables.size(summed)
            if is_long[0] or (is_tall and not is_long[1]):
                left, right = right, left
            join = matrix_product(left, right, summed, variables)
        slot = self._add(join.scope)
        self._joins[slot], self.shapes[slot] = join, join.shape
        return slot

    def _flat(self, slot: int, order: Scope) -> View:
        return Operand(slot, self._scopes[slot]).view(order, (self._sizes[slot],), self._variables)


def contract(
    factors: Sequence[Factor], output: Scope, variables: Variables, arithmetic: Arithmetic
) -> FloatArray:
    """Plan and run once, on tables that are already in the arithmetic's form."""
    plan = Contraction([factor.scope for factor in factors], output, variables)
    return plan.run(plan.slots([factor.table for factor in factors]), arithmetic).reshape(
        variables.shape(output)
    )
