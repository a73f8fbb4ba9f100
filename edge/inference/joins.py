"""One product of two tables, summed over some variables, in the layout that numpy is fastest with."""

import itertools
import math
import string
from collections.abc import Iterable

import msgspec

from edge.inference.factors import Scope, Variables
from edge.inference.operations import Shape, View


class Operand(msgspec.Struct, frozen=True, gc=False):
    slot: int
    scope: Scope

    def view(self, order: Scope, shape: Shape, variables: Variables) -> View:
        axes = None if order == self.scope else tuple(map(self.scope.index, order))
        return View(self.slot, variables.shape(self.scope), axes, shape)


class Join(msgspec.Struct, frozen=True, gc=False):
    left: View
    right: View
    summed: Scope
    scope: Scope
    shape: Shape
    """Of the result."""
    subscripts: str = ""
    """For einsum."""

    @property
    def multiply_adds(self) -> int:
        """Not for einsum."""
        return math.prod(self.shape) * (self.left.shape[-1] if self.summed else 1)


def matrix_product(left: Operand, right: Operand, summed: Scope, variables: Variables) -> Join:
    size, ours, theirs = variables.size, left.scope, right.scope
    stack = tuple([variable for variable in ours if variable in theirs and variable not in summed])
    rows = tuple([variable for variable in ours if variable not in theirs])
    columns = tuple([variable for variable in theirs if variable not in ours])
    depth, terms = (size(stack),) if stack else (), size(summed)
    # A vector needs no second axis, unless the result would then have none.
    height = (size(rows),) if stack or rows or not columns else ()
    width = (size(columns),) if stack or columns else ()
    first = left.view(stack + rows + summed, (*depth, *height, terms), variables)
    second = right.view(stack + summed + columns, (*depth, terms, *width), variables)
    return Join(first, second, summed, stack + rows + columns, depth + height + width)


def elementwise(left: Operand, right: Operand, scope: Scope, variables: Variables) -> Join:
    """Neighbouring axes that broadcast alike become one, which numpy loops over much faster."""
    first: list[int] = []
    second: list[int] = []
    previous = None
    for variable in scope:
        if (holders := (variable in left.scope, variable in right.scope)) != previous:
            first += [1] * bool(first or holders[0])
            second += [1] * bool(second or holders[1])
            previous = holders
        for shape in itertools.compress((first, second), holders):
            shape[-1] *= variables.sizes[variable]
    return Join(
        left.view(tuple(sorted(left.scope)), tuple(first) or (1,), variables),
        right.view(tuple(sorted(right.scope)), tuple(second) or (1,), variables),
        (),
        scope,
        tuple(map(max, itertools.zip_longest(first[::-1], second[::-1], fillvalue=1)))[::-1] or (1,),
    )


def einsum(left: Operand, right: Operand, summed: Scope, scope: Scope, variables: Variables) -> Join:
    """For tables that share a long axis, where a matrix product would be a stack of tiny ones."""
    letters = dict(zip({*left.scope, *right.scope}, string.ascii_letters, strict=False))
    words = ("".join(map(letters.__getitem__, own)) for own in (left.scope, right.scope, scope))
    first, second = (one.view(one.scope, variables.shape(one.scope), variables) for one in (left, right))
    return Join(first, second, summed, scope, variables.shape(scope), "{},{}->{}".format(*words))


def estimated_ns(joins: Iterable[Join], result: View) -> float:
    """Rough, but enough to choose between plans: a call to numpy costs as much as thousands of products."""
    total = _reading_ns(result)
    for join in joins:
        left, right = join.left.shape, join.right.shape
        total += math.prod(join.shape)
        if join.summed:
            total += 0.035 * join.multiply_adds + (1200 + 50 * left[0] if len(left) == 3 else 600)
        else:
            # To broadcast, numpy sets up an iterator, which then goes round its outer axes.
            total += 550 if left == right else 1200 + 5 * math.prod(join.shape[:-1])
        total += _reading_ns(join.left) + _reading_ns(join.right)
    return total


def _reading_ns(view: View) -> float:
    return math.prod(view.shape) * (1.0 if view.copies else 0.1) + 500 * bool(view.axes)
