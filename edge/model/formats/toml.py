"""The project's own model format. Its readable forms all become plain tables at load."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from edge.core.arrays import FloatArray
from edge.core.documents import convert, read_toml
from edge.core.errors import InputError, suggest
from edge.model.checks import (
    MAX_ENTRIES,
    PREVIOUS,
    Axes,
    check_states,
    checked,
    parent_axes,
    spell,
    table_shape,
)
from edge.model.formats.toml_rates import Transition, table_from_rates
from edge.model.formats.toml_repeats import expanded
from edge.model.formats.toml_rows import (
    Distribution,
    TableRule,
    UtilityRule,
    distribution,
    table_from_rows,
    utilities_from_rows,
)
from edge.model.network import Decision, Network, Node, Parent, Utility

MODEL_KEYS = ("about", "slice_s", "repeat", "nodes", "decisions", "utilities")
PROFILE_KEYS = ("channels", "signals", "alarms")


class _Entry(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    parents: tuple[str, ...] = ()
    title: str = ""


class _DecisionEntry(_Entry, frozen=True, kw_only=True):
    states: tuple[str, ...]


class _NodeEntry(_DecisionEntry, frozen=True, kw_only=True):
    table: str | list[Any] | dict[str, Any] | None = None
    rows: list[TableRule] | None = None
    transitions: list[Transition] | None = None
    initial: str | list[Any] | dict[str, Any] | None = None
    edges: tuple[float, ...] | None = None
    values: tuple[float, ...] | None = None
    about: str = ""


class _UtilityEntry(_Entry, frozen=True, kw_only=True):
    table: list[Any] | None = None
    rows: list[UtilityRule] | None = None


class _Sections(msgspec.Struct, frozen=True):
    about: Any = ""
    slice_s: Annotated[float, msgspec.Meta(gt=0, le=1e12)] | None = None
    nodes: dict[str, Any] = {}
    decisions: dict[str, Any] = {}
    utilities: dict[str, Any] = {}


def read(path: Path, slice_s: float | None = None) -> Network:
    document = read_toml(path)
    if not any(key in document for key in PROFILE_KEYS):
        for key in document:
            if key not in MODEL_KEYS:
                raise InputError(f'{path}: unknown key "{key}". {suggest(key, MODEL_KEYS)}')
    return network_from_tables(document, str(path), slice_s)


def network_from_tables(document: Mapping[str, Any], source: str, slice_s: float | None = None) -> Network:
    """`slice_s`, where given, replaces the document's own. Keys of a profile are left alone."""
    document = expanded(document, source)
    sections = convert(document if slice_s is None else {**document, "slice_s": slice_s}, _Sections, source)
    entries = {n: convert(t, _NodeEntry, f'{source}: node "{n}"') for n, t in sections.nodes.items()}
    decisions = {}
    for name, table in sections.decisions.items():
        choice = convert(table, _DecisionEntry, f'{source}: decision "{name}"')
        decisions[name] = Decision(name, choice.states, choice.parents, choice.title)
    states = {name: entry.states for name, entry in entries.items()}
    states |= {name: decision.states for name, decision in decisions.items()}
    for name, own in states.items():
        check_states(own, f'{source}: node "{name}"')

    nodes, utilities, room = {}, {}, MAX_ENTRIES
    for name in [*entries, *sections.utilities]:
        if name in entries and name not in nodes:
            nodes[name] = _node(name, entries[name], states, sections.slice_s, f'{source}: node "{name}"')
            room -= nodes[name].table.size
        else:
            utilities[name] = _utility(name, sections.utilities[name], states, f'{source}: utility "{name}"')
            room -= utilities[name].table.size
        if room < 0:
            raise InputError(f'{source}: at "{name}" the tables pass the limit of {MAX_ENTRIES:,} entries.')
    return checked(Network(nodes, decisions, utilities, source, about=str(sections.about)))


def write(network: Network) -> str:
    sections = {
        "nodes": {name: node_to_table(node) for name, node in network.nodes.items()},
        "decisions": {
            name: _filled(title=decision.title, states=list(decision.states), parents=list(decision.parents))
            for name, decision in network.decisions.items()
        },
        "utilities": {
            name: _filled(title=utility.title, parents=list(utility.parents), table=_rows(utility.table))
            for name, utility in network.utilities.items()
        },
    }
    about = f"about = {_value(network.about)}\n\n" if network.about else ""
    return about + "\n".join(
        f"[{section}.{_key(name)}]\n" + "".join(f"{key} = {_value(value)}\n" for key, value in table.items())
        for section, tables in sections.items()
        for name, table in tables.items()
    )


def node_to_table(node: Node) -> dict[str, Any]:
    """The node's `[nodes.NAME]` table in the base form."""
    return _filled(
        title=node.title,
        about=node.about,
        states=list(node.states),
        edges=[float(edge) for edge in node.edges or ()],
        values=[float(value) for value in node.values or ()],
        parents=[spell(parent) for parent in node.parents],
        initial=None if node.initial is None else _rows(node.initial),
        table=_rows(node.table),
    )


def _node(name: str, entry: _NodeEntry, states: Axes, slice_s: float | None, where: str) -> Node:
    parents = tuple(Parent(text.removesuffix(PREVIOUS), text.endswith(PREVIOUS)) for text in entry.parents)
    axes = parent_axes(parents, states, where)
    table_shape(axes, where, len(entry.states))
    if (entry.table is None) == (entry.rows is None and entry.transitions is None):
        raise InputError(f'{where}: needs either "table", or "rows" and/or "transitions".')
    if entry.table is not None:
        table = _probabilities(entry.table, axes, entry.states, f"{where}: table")
    else:
        by_rates = None
        if entry.transitions is not None:
            if name + PREVIOUS not in axes:
                raise InputError(f'{where}: has transitions, so add "{name}{PREVIOUS}" to its parents.')
            if slice_s is None:
                raise InputError(f"{where}: has transitions in seconds. Set slice_s at the top of the file.")
            by_rates = table_from_rates(
                entry.transitions, axes, name + PREVIOUS, slice_s, f"{where}: transitions"
            )
        table = table_from_rows(entry.rows or [], axes, entry.states, f"{where}: rows", by_rates)
    initial = None
    if entry.initial is not None:
        present = {parent: own for parent, own in axes.items() if not parent.endswith(PREVIOUS)}
        initial = _probabilities(entry.initial, present, entry.states, f"{where}: initial", shared_row=True)
    return Node(
        name, entry.states, parents, table, initial, entry.edges, entry.values, entry.title, entry.about
    )


def _utility(name: str, table: object, states: Axes, where: str) -> Utility:
    entry = convert(table, _UtilityEntry, where)
    axes = parent_axes([Parent(parent) for parent in entry.parents], states, where)
    shape = table_shape(axes, where)
    if (entry.table is None) == (entry.rows is None):
        raise InputError(f'{where}: needs either "table" or "rows".')
    if entry.table is None:
        return Utility(
            name, entry.parents, utilities_from_rows(entry.rows or [], axes, f"{where}: rows"), entry.title
        )
    values = _numbers(entry.table, f"{where}: table")
    if values.size != math.prod(shape) or (values.ndim > 1 and values.shape[-1:] not in (shape[-1:], (1,))):
        raise InputError(
            f"{where}: table needs {math.prod(shape)} numbers, the last parent changing fastest."
        )
    return Utility(name, entry.parents, values.reshape(shape), entry.title)


def _probabilities(
    given: str | list[Any] | dict[str, Any],
    axes: Axes,
    states: Sequence[str],
    where: str,
    shared_row: bool = False,
) -> FloatArray:
    shape = table_shape(axes, where, len(states))
    if isinstance(given, list) and given and isinstance(given[0], dict):
        return table_from_rows(convert(given, list[TableRule], where), axes, states, where)
    if isinstance(given, list):
        numbers = _numbers(given, where)
    else:
        named: Distribution = convert({given: 1} if isinstance(given, str) else given, Distribution, where)  # type: ignore[arg-type]
        numbers = distribution(named, states, where)
    if numbers.shape[-1] == numbers.size == len(states) and shared_row:
        return np.broadcast_to(numbers.ravel(), shape)
    cases = math.prod(shape[:-1])
    if numbers.shape not in (shape, (cases, len(states))):
        raise InputError(
            f"{where}: has {math.prod(numbers.shape[:-1])} row(s) of {numbers.shape[-1]}, but needs {cases} "
            f"of {len(states)}: a row per parent case ({', '.join(axes) or 'none'}), a number per state."
        )
    return numbers.reshape(shape)


def _numbers(nested: list[Any], where: str) -> FloatArray:
    shape, level = [len(nested)], nested
    while level and all(isinstance(item, list) for item in level) and len(shape) < 30:
        shape.append(len(level[0]))
        for number, row in enumerate(level, 1):
            if len(row) != shape[-1]:
                raise InputError(f"{where}: row {number} has {len(row)} numbers, but row 1 has {shape[-1]}.")
        level = [item for row in level for item in row]
    for item in level:
        if not (type(item) is float or (type(item) is int and abs(item) < 1e300)):
            raise InputError(f"{where}: holds {item!r:.40}, where a number belongs.")
    return np.array(level, dtype=np.float64).reshape(shape)


def _rows(table: FloatArray) -> Any:
    return (table.reshape(-1, table.shape[-1]) if table.ndim > 1 else table.ravel()).tolist()


def _filled(**keys: Any) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}


def _key(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else _value(name)


def _value(value: object) -> str:
    """tomli-w would put every number on a line of its own, and a table is only readable by rows."""
    if isinstance(value, str):
        return msgspec.json.encode(value).decode().replace("\x7f", "\\u007f")
    if not isinstance(value, list):
        return repr(value)
    if isinstance(value[0], list):
        return "[\n" + "".join(f"  {_value(row)},\n" for row in value) + "]"
    return f"[{', '.join(map(_value, value))}]"
