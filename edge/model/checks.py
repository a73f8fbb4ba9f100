"""What every network must satisfy, whatever it was read from. Inference relies on all of it."""

import graphlib
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import TypeAlias

import numpy as np

from edge.core.arrays import FloatArray
from edge.core.errors import InputError, suggest
from edge.model.network import Network, Node, Parent

MAX_NODES = 5000
MAX_STATES = 2000
MAX_PARENTS = 24
MAX_ENTRIES = 2**24
_SUM_TOLERANCE = 1e-6
_MOST_ROUNDING = 0.005
PREVIOUS = "@prev"

Axes: TypeAlias = Mapping[str, Sequence[str]]
"""The parents of a table as a model file spells them, each with its states."""


def checked(network: Network) -> Network:
    """The same network with rows that sum to 1 exactly, or an `InputError` naming file, node and cause."""
    _check_names(network)
    states = {name: item.states for name, item in network.nodes.items()}
    states |= {name: item.states for name, item in network.decisions.items()}
    nodes = {}
    for name, node in network.nodes.items():
        where = f'{network.source}: node "{name}"'
        for parent in node.parents:
            if parent.previous and parent.name in network.decisions:
                raise InputError(f'{where}: the decision "{parent.name}" has no slice before.')
        nodes[name] = _checked_node(node, states, where)
    for name, decision in network.decisions.items():
        where = f'{network.source}: decision "{name}"'
        check_states(decision.states, where)
        parent_axes([Parent(parent) for parent in decision.parents], states, where)
    for name, utility in network.utilities.items():
        where = f'{network.source}: utility "{name}"'
        axes = parent_axes([Parent(parent) for parent in utility.parents], states, where)
        _check_shape(utility.table, table_shape(axes, where), f"{where}: table")
        if not np.isfinite(utility.table).all():
            raise InputError(f"{where}: every utility must be a finite number.")
    _check_no_cycle(network)
    return replace(network, nodes=nodes)


def spell(parent: Parent) -> str:
    return parent.name + PREVIOUS * parent.previous


def check_states(states: Sequence[str], where: str) -> None:
    if not 1 <= len(states) <= MAX_STATES:
        raise InputError(f"{where}: has {len(states)} states. Give it between 1 and {MAX_STATES}.")
    if not all(state.strip() for state in states):
        raise InputError(f"{where}: a state has no name.")
    _check_distinct(states, f"{where}: the state")


def parent_axes(parents: Sequence[Parent], states: Mapping[str, Sequence[str]], where: str) -> Axes:
    if len(parents) > MAX_PARENTS:
        raise InputError(f"{where}: has {len(parents)} parents, and the limit is {MAX_PARENTS}.")
    for parent in parents:
        if parent.name not in states:
            hint = f'The slice before is written "NAME{PREVIOUS}".' if "@" in parent.name else ""
            raise InputError(
                f'{where}: parent "{parent.name}" is not defined. {hint or suggest(parent.name, states)}'
            )
    _check_distinct([spell(parent) for parent in parents], f"{where}: the parent")
    return {spell(parent): states[parent.name] for parent in parents}


def table_shape(axes: Axes, where: str, *own: int) -> tuple[int, ...]:
    """Call before making a table, as a short file can describe an enormous one."""
    shape = (*map(len, axes.values()), *own)
    if math.prod(shape) > MAX_ENTRIES:
        raise InputError(
            f"{where}: its parents ({', '.join(axes)}) need a table of {math.prod(shape):,} entries, and the "
            f"limit is {MAX_ENTRIES:,}. Combine some of them in a node of their own."
        )
    return shape


def describe_case(axes: Axes, case: Sequence[int]) -> str:
    return ", ".join(f"{name}={states[i]}" for (name, states), i in zip(axes.items(), case, strict=True))


def sums_to_one(row: Sequence[float]) -> bool:
    """Allows for numbers rounded to three digits or more, such as 0.333. Shorter ones are meant exactly."""
    if (gap := abs(math.fsum(row) - 1)) <= _SUM_TOLERANCE:
        return True
    typed = [Decimal(repr(p)).as_tuple() for p in row if 0 < p < 1]
    rounding = sum(0.5 * 10.0 ** int(exponent) for _, digits, exponent in typed if len(digits) >= 3)
    return gap + 1e-12 < min(rounding, _MOST_ROUNDING)


def _check_names(network: Network) -> None:
    names = [*network.nodes, *network.decisions, *network.utilities]
    if not (network.nodes or network.decisions):
        raise InputError(f"{network.source}: has no nodes. A TOML model has a [nodes.NAME] table for each.")
    if len(names) > MAX_NODES:
        raise InputError(f"{network.source}: has {len(names):,} nodes, and the limit is {MAX_NODES:,}.")
    _check_distinct(names, f"{network.source}: the name")
    for name in names:
        if not name.strip() or name.endswith(PREVIOUS):
            raise InputError(
                f'{network.source}: node "{name}": a name may not be empty or end in {PREVIOUS}.'
            )


def _check_distinct(names: Sequence[str], what: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f'{what} "{name}" is given {count} times.')


def _checked_node(node: Node, states: Mapping[str, Sequence[str]], where: str) -> Node:
    check_states(node.states, where)
    _check_numbers(node, where)
    table = _checked_table(node.table, parent_axes(node.parents, states, where), node, f"{where}: table")
    present = [parent for parent in node.parents if not parent.previous]
    if node.initial is not None:
        initial = _checked_table(node.initial, parent_axes(present, states, where), node, f"{where}: initial")
        return replace(node, table=table, initial=initial)
    if len(present) < len(node.parents):
        raise InputError(f'{where}: has a parent in the slice before, so it needs "initial" for slice 0.')
    return replace(node, table=table)


def _checked_table(table: FloatArray, axes: Axes, node: Node, where: str) -> FloatArray:
    _check_shape(table, table_shape(axes, where, len(node.states)), where)

    def row(case: Sequence[int]) -> str:
        if not axes:
            return "the row"
        return f"row {np.ravel_multi_index(case, table.shape[:-1]) + 1} ({describe_case(axes, case)})"

    for *case, state in np.argwhere(~((table >= 0) & (table <= 1 + _SUM_TOLERANCE)))[:1]:
        raise InputError(f"{where}: {row(case)} holds {table[*case, state]:g}, which is not a probability.")
    sums = table.sum(axis=-1, keepdims=True)
    for *case, _ in np.argwhere(abs(sums - 1) > _SUM_TOLERANCE):
        if not sums_to_one(table[*case].tolist()):
            raise InputError(f"{where}: {row(case)} sums to {sums[*case, 0]:.9g}. Make it sum to 1.")
    # Rows that are off by rounding alone stay as they are, so that writing and reading changes nothing.
    return np.asarray(table / np.where(abs(sums - 1) > 1e-14, sums, 1.0), dtype=np.float64)


def _check_shape(table: FloatArray, shape: tuple[int, ...], where: str) -> None:
    if table.shape != shape:
        raise InputError(f"{where}: has the shape {table.shape}, but its parents and states need {shape}.")


def _check_numbers(node: Node, where: str) -> None:
    count = len(node.states)
    if node.values is not None and (len(node.values) != count or np.isnan(node.values).any()):
        raise InputError(f"{where}: values must hold {count} numbers, one per state.")
    if node.edges is not None:
        edges = np.array(node.edges)
        # Equal neighbours are allowed: Netica uses them for a bin that holds a single value.
        ordered = (edges[1:] >= edges[:-1]).all() or (edges[1:] <= edges[:-1]).all()
        if len(edges) != count + 1 or not ordered:
            raise InputError(f"{where}: edges must hold {count + 1} numbers, ascending or descending.")


def _check_no_cycle(network: Network) -> None:
    links = {name: [p.name for p in node.parents if not p.previous] for name, node in network.nodes.items()}
    links |= {name: list(decision.parents) for name, decision in network.decisions.items()}
    try:
        graphlib.TopologicalSorter(links).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        raise InputError(
            f'{network.source}: node "{cycle[0]}": its links form a cycle, {" -> ".join(cycle)}. '
            f'Remove one, or take it from the slice before, as in "{cycle[0]}{PREVIOUS}".'
        ) from None
