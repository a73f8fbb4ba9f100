"""The arithmetic of a plan as a list of calls on numbered slots, with all that can be settled beforehand.

On small tables a call to numpy costs more than its arithmetic, so a table is reshaped only if it must be.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import msgspec

from edge.core.arrays import FloatArray

Slots: TypeAlias = list[Any]
"""What a plan works on, mostly tables. None until it is computed."""
Shape: TypeAlias = tuple[int, ...]
Arrange: TypeAlias = Callable[[FloatArray], FloatArray] | None
"""Prepares an operand. None takes it as it is."""
Operation: TypeAlias = tuple[Callable[[FloatArray, FloatArray], FloatArray], int, Arrange, int, Arrange, int]
"""A function, the slot and preparation of each operand, and the slot for the result."""


def run(operations: Iterable[Operation], slots: Slots) -> None:
    for function, left, arrange_left, right, arrange_right, result in operations:
        slots[result] = function(
            arrange_left(slots[left]) if arrange_left else slots[left],
            arrange_right(slots[right]) if arrange_right else slots[right],
        )


def split(operations: Iterable[Operation], slot: int) -> tuple[list[Operation], list[Operation]]:
    """Those whose results depend on the slot, and the others."""
    dependent, others, reached = [], [], {slot}
    for operation in operations:
        _, left, _, right, _, result = operation
        if left in reached or right in reached:
            reached.add(result)
            dependent.append(operation)
        else:
            others.append(operation)
    return dependent, others


class View(msgspec.Struct, frozen=True, gc=False):
    """How to read a slot with its axes in another order and grouping."""

    slot: int
    stored: Shape
    axes: tuple[int, ...] | None
    shape: Shape

    @property
    def copies(self) -> bool:
        """Matrices can be read where they lie, even transposed, if each of their axes is in one piece."""
        if not self.axes:
            return False
        sizes = list(itertools.accumulate((self.stored[axis] for axis in self.axes), operator.mul))
        breaks = {sizes[n] for n, (a, b) in enumerate(itertools.pairwise(self.axes)) if b != a + 1}
        innermost_is_stacked = len(self.shape) > 2 and sizes[self.axes.index(max(self.axes))] <= self.shape[0]
        return innermost_is_stacked or not breaks <= set(itertools.accumulate(self.shape, operator.mul))

    def arrange(self, held: Shape | None) -> Arrange:
        """`held` is the shape of the table in the slot, if that is known."""
        if not self.axes:
            return None if held == self.shape else operator.methodcaller("reshape", self.shape)
        # Axes that stay neighbours move as one.
        starts = [axis for n, axis in enumerate(self.axes) if not n or axis != self.axes[n - 1] + 1]
        bounds = [*sorted(starts), len(self.axes)]
        stored = tuple(math.prod(self.stored[a:b]) for a, b in itertools.pairwise(bounds))
        axes = tuple(map(bounds.index, starts))
        if held == stored and self.shape == tuple(stored[axis] for axis in axes):
            return operator.methodcaller("transpose", axes)
        return functools.partial(_rearranged, stored, axes, self.shape)


def _rearranged(stored: Shape, axes: tuple[int, ...], shape: Shape, table: FloatArray) -> FloatArray:
    return table.reshape(stored).transpose(axes).reshape(shape)
