"""Work done at load, so that a step is little more than looking rows up.

Tables that lie close together are multiplied out in advance, for every way in which their nodes can be
observed. Each such node gets a code, 0 for "not observed" or else its state from 1, and the codes pick the
row. A likelihood is a weighted sum of the rows for its states. So one plan serves any evidence.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from edge.core.arrays import FloatArray
from edge.inference.arithmetic import PLAIN, SMALLEST_SAFE
from edge.inference.contraction import Contraction, contract
from edge.inference.factors import Factor, Scope, TooLarge, Variables
from edge.inference.joins import estimated_ns
from edge.inference.ordering import MAX_AXES, elimination_order

_ROW_LENGTHS_TO_TRY = ((2**15, 2**6), (2**14, 2**10), (2**10, 2**10), (2**10, 2**6), (2**6, 2**6))
"""For transitions and for sensors."""
_MANY_GROUPS = 100
"""With more, trying them all takes longer than it saves."""
_FEW_GROUPS = 8
"""With no more, other orders of their axes are tried."""
_PACKING_REACH = 8


class Room(NamedTuple):
    """The most entries that a lookup may have, to sum a node out, or only to hold several tables."""

    summing: int
    transitions: int
    sensors: int


@dataclass(frozen=True, slots=True)
class Lookup:
    scope: Scope
    table: FloatArray
    """A flat table over the lookup's variables for each combination of codes."""
    strides: Mapping[str, int]
    """How many rows apart the codes of each node lie, widest first."""

    def by_states(self, names: Sequence[str], variables: Variables) -> FloatArray:
        """A view that gives for a row, in which these nodes have code 0, the rows for all their states."""
        row_bytes = self.table.strides[0]
        sizes = [len(variables.nodes[name].states) for name in names]
        steps = [self.strides[name] for name in names]
        rows = len(self.table) - sum(size * step for size, step in zip(sizes, steps, strict=True))
        strides = [row_bytes, *(step * row_bytes for step in steps), 8]
        shape = [rows, *sizes, self.table.shape[1]]
        return np.ndarray(shape, np.float64, self.table, sum(steps) * row_bytes, strides)


@dataclass(frozen=True, eq=False)
class _Group:
    """A lookup that is still being planned."""

    factors: tuple[Factor, ...]
    codes: Scope
    scope: Scope
    least: float
    """No positive entry is smaller."""


def least_positive(values: FloatArray) -> float:
    return float(values.min(where=values > 0, initial=1.0))


def plan_lookups(variables: Variables, first: bool, room: Room) -> list[Lookup]:
    """For a contraction of the belief from the slice before and a row of each."""
    single = []
    for name, family in zip(variables.nodes, variables.families(first), strict=True):
        # In its own order a table needs no copy.
        scope = tuple(sorted(family.scope)) if room.summing else family.scope
        single.append(_Group((family,), (), scope, least_positive(family.table)))
        if name not in variables.before:
            variable, count = family.scope[-1], family.table.shape[-1]
            code = variables.add(name, count + 1)
            selector = Factor((code, variable), np.vstack([np.ones(count), np.eye(count)]))
            single.append(_Group((selector,), (code,), (variable,), 1.0))

    def planned(groups: list[_Group]) -> tuple[list[_Group], Contraction]:
        inputs = [() if first else variables.carried_in, *(group.scope for group in groups)]
        return groups, Contraction(inputs, variables.carried_out, variables)

    if not room.summing:
        return [_multiply_out(group, variables) for group in single]
    options = [planned(single)]
    packings = {}
    summed = [_sum_out_early(single, variables, room.summing, may_grow) for may_grow in (False, True)]
    if len(summed[-1]) <= _MANY_GROUPS:
        summed.append(_absorbed(summed[-1], variables, room.transitions))
    for fewer in summed:
        for lengths in _ROW_LENGTHS_TO_TRY[-1 if len(fewer) > _MANY_GROUPS else 0 :]:
            packed = _pack(fewer, variables, room, *lengths)
            widened = [_widened(group, variables, room.sensors) for group in packed]
            whole = _merge(packed, _uses(packed), variables)
            for groups in (packed, widened, [whole])[: 2 + (_entries(whole, variables) <= room.sensors // 2)]:
                packings[tuple(group.scope for group in groups)] = groups
    for packed in packings.values():
        with suppress(TooLarge):  # The first option fits.
            options.append(planned(_laid_out(*planned(packed))))
    best = min(options, key=_cost)
    for number in range(len(best[0]) if len(best[0]) <= _FEW_GROUPS else 0):
        # The order of a table's axes decides that of the next result, and so whether that must be copied.
        scope = best[0][number].scope
        for variable in scope[1:] if set(scope) & set(variables.carried_in) else ():
            groups = best[0].copy()
            order = sorted(groups[number].scope, key=variable.__ne__)
            groups[number] = replace(groups[number], scope=tuple(order))
            best = min(best, planned(_laid_out(*planned(groups))), key=_cost)
    groups, _ = best
    return [_multiply_out(group, variables) for group in groups]


def _cost(option: tuple[list[_Group], Contraction]) -> float:
    return estimated_ns(option[1].joins.values(), option[1].result)


def _laid_out(groups: list[_Group], plan: Contraction) -> list[_Group]:
    """Each with its axes in the order in which the plan reads them, so that no step has to rearrange it."""
    return [
        replace(group, scope=tuple(group.scope[axis] for axis in view.axes)) if view.axes else group
        for group, view in zip(groups, plan.inputs[1:], strict=True)
    ]


def _widened(group: _Group, variables: Variables, max_entries: int) -> _Group:
    """A sensor of some carried nodes as one of them all, so that its row needs no broadcasting."""
    scope = variables.carried_out
    ones = tuple(Factor((v,), np.ones(variables.sizes[v])) for v in scope if v not in group.scope)
    wide = replace(group, factors=group.factors + ones, scope=scope)
    return wide if set(group.scope) <= set(scope) and _entries(wide, variables) <= max_entries else group


def _merge(members: Sequence[_Group], uses: Counter[int], variables: Variables) -> _Group:
    """`uses` counts the groups that hold each variable. One that no other group holds is summed out."""
    inside = _uses(members)
    carried = variables.carried_in + variables.carried_out
    return _Group(
        factors=tuple(factor for member in members for factor in member.factors),
        codes=tuple(code for member in members for code in member.codes),
        scope=tuple(sorted(v for v in inside if inside[v] < uses[v] or v in carried)),
        least=math.prod(member.least for member in members),
    )


def _uses(groups: Iterable[_Group]) -> Counter[int]:
    return Counter([variable for group in groups for variable in group.scope])


def _entries(group: _Group, variables: Variables) -> float:
    axes = group.codes + group.scope
    return variables.size(axes) if group.least > SMALLEST_SAFE and len(axes) < MAX_AXES else math.inf


def _sum_out_early(
    groups: list[_Group], variables: Variables, max_entries: int, may_grow: bool
) -> list[_Group]:
    """Merge the groups that hold each variable. Unless rows `may_grow`, only if that makes none longer."""
    uses = _uses(groups)
    kept = {
        *variables.carried_in,
        *variables.carried_out,
        *(code for group in groups for code in group.codes),
    }
    by_place = dict(enumerate(groups))
    holders: dict[int, set[int]] = {variable: set() for variable in uses}
    for place, group in by_place.items():
        for variable in group.scope:
            holders[variable].add(place)
    for variable in elimination_order([group.codes + group.scope for group in groups], kept, variables):
        if not (places := sorted(holders[variable])):
            continue
        members = [by_place[place] for place in places]
        merged = _merge(members, uses, variables)
        grows = variables.size(merged.scope) > max(variables.size(member.scope) for member in members)
        if _entries(merged, variables) <= max_entries and (may_grow or not grows):
            for place in places:
                for other in by_place.pop(place).scope:
                    holders[other].discard(place)
            by_place[places[0]] = merged
            for other in merged.scope:
                holders[other].add(places[0])
            uses.subtract(_uses(members))
            uses.update(merged.scope)
    return [by_place[place] for place in sorted(by_place)]


def _absorbed(groups: list[_Group], variables: Variables, max_entries: int) -> list[_Group]:
    """A group over a node that is not carried joins the smallest that covers it, for an earlier sum."""
    carried, groups = {*variables.carried_in, *variables.carried_out}, groups.copy()
    for group in [group for group in groups if not set(group.scope) <= carried]:
        covering = [other for other in groups if set(group.scope) < set(other.scope)]
        if group in groups and covering:
            smallest = min(covering, key=lambda other: _entries(other, variables))
            merged = _merge([smallest, group], _uses(groups), variables)
            if _entries(merged, variables) <= max_entries:
                groups[groups.index(smallest)] = merged
                groups.remove(group)
    return groups


def _pack(
    groups: list[_Group], variables: Variables, room: Room, transition_length: int, sensor_length: int
) -> list[_Group]:
    """Merge each group into a recent one that has room, keeping transitions apart from sensors."""
    uses = _uses(groups)
    transitions: list[_Group] = []
    sensors: list[_Group] = []
    for group in groups:
        is_sensor = set(group.scope).isdisjoint(variables.carried_in)
        packed, max_length = (sensors, sensor_length) if is_sensor else (transitions, transition_length)
        max_entries = room.sensors if is_sensor else room.transitions
        for number in range(len(packed))[-_PACKING_REACH:]:
            merged = _merge([packed[number], group], uses, variables)
            if _entries(merged, variables) <= max_entries and variables.size(merged.scope) <= max_length:
                uses.subtract(packed[number].scope + group.scope)
                uses.update(merged.scope)
                packed[number] = merged
                break
        else:
            packed.append(group)
    return transitions + sensors


def _multiply_out(group: _Group, variables: Variables) -> Lookup:
    table = contract(group.factors, group.codes + group.scope, variables, PLAIN)
    strides = {
        variables.names[code]: variables.size(group.codes[n + 1 :]) for n, code in enumerate(group.codes)
    }
    return Lookup(group.scope, np.ascontiguousarray(table).reshape(variables.size(group.codes), -1), strides)
