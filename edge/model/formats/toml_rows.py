"""Tables written as rules: rows picked by state names. The first rule that matches a parent case wins."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
import numpy as np

from edge.core.arrays import FloatArray
from edge.core.errors import InputError, suggest
from edge.model.checks import Axes, describe_case, sums_to_one

ANY = "*"

Mask: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]
Pick: TypeAlias = str | list[str]
"""A state, "*" for any, "!state" for all but one, or a list of these."""
Probability: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=1)]
Distribution: TypeAlias = list[Probability] | dict[str, Probability | Literal["rest"]]


class Rule(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    when: dict[str, Pick] = {}
    at_least: Annotated[int, msgspec.Meta(ge=1)] | None = None


class TableRule(Rule, frozen=True, kw_only=True):
    p: Distribution | None = None
    state: str | None = None
    copy: str | None = None
    keep: Probability | None = None


class UtilityRule(Rule, frozen=True, kw_only=True):
    value: float


def state_index(state: str, states: Sequence[str], where: str) -> int:
    if state not in states:
        raise InputError(f'{where}: there is no state "{state}". {suggest(state, states)}')
    return states.index(state)


def picked(pick: Pick, states: Sequence[str], where: str) -> Mask:
    named, barred = np.zeros((2, len(states)), dtype=bool)
    for word in [pick] if isinstance(pick, str) else pick:
        if word == ANY and word not in states:
            named[:] = True
        elif word.startswith("!") and word not in states:
            barred[state_index(word[1:], states, where)] = True
        else:
            named[state_index(word, states, where)] = True
    mask: Mask = ~barred if barred.any() and not named.any() else named & ~barred
    return mask


def along(axes: Axes, parent: str, per_state: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """Shape an array whose first axis runs over a parent's states so that it broadcasts over a table."""
    return per_state.reshape(
        *(len(per_state) if name == parent else 1 for name in axes), *per_state.shape[1:]
    )


def matching(rule: Rule, axes: Axes, where: str) -> Mask:
    met = np.zeros([len(states) for states in axes.values()], dtype=np.int8)
    for parent, pick in rule.when.items():
        _check_parent(parent, axes, where)
        met += along(axes, parent, picked(pick, axes[parent], f"{where}: {parent}"))
    return np.asarray(met >= min(rule.at_least or len(rule.when), len(axes) + 1))


def distribution(p: Distribution, states: Sequence[str], where: str) -> FloatArray:
    row = p if isinstance(p, list) else _by_name(p, states, where)
    if len(row) != len(states):
        raise InputError(f"{where}: has {len(row)} numbers, but there are {len(states)} states.")
    total = math.fsum(row)
    if not sums_to_one(row):
        raise InputError(f'{where}: sums to {total:.9g}. Make it sum to 1, or give a state "rest".')
    # Rescaled here, as one row may stand for millions of cases.
    return np.array([share / total for share in row])


def table_from_rows(
    rows: Sequence[TableRule],
    axes: Axes,
    states: Sequence[str],
    where: str,
    otherwise: FloatArray | None = None,
) -> FloatArray:
    shape = (*map(len, axes.values()), len(states))
    table = np.zeros(shape) if otherwise is None else otherwise.copy()
    for number, cases in _first_matches(rows, axes, where, complete=otherwise is None):
        outcome = _outcome(rows[number], axes, states, cases, f"{where} {number + 1}")
        np.copyto(table, outcome, where=cases[..., None])
    return table


def utilities_from_rows(rows: Sequence[UtilityRule], axes: Axes, where: str) -> FloatArray:
    table = np.zeros([len(states) for states in axes.values()])
    for number, cases in _first_matches(rows, axes, where, complete=True):
        table[cases] = rows[number].value
    return table


def _first_matches(
    rules: Sequence[Rule], axes: Axes, where: str, complete: bool
) -> Iterator[tuple[int, Mask]]:
    unmatched = np.ones([len(states) for states in axes.values()], dtype=bool)
    for number, rule in enumerate(rules):
        cases = np.asarray(matching(rule, axes, f"{where} {number + 1}") & unmatched)
        if not cases.any():
            raise InputError(
                f"{where} {number + 1}: never applies. The first row that matches wins, "
                "so put particular rows before general ones."
            )
        unmatched &= ~cases
        yield number, cases
    if complete and unmatched.any():
        case = describe_case(axes, np.argwhere(unmatched)[0].tolist()) or "this node"
        raise InputError(f'{where}: no row matches {case}. Add one, or end with a row that has no "when".')


def _outcome(row: TableRule, axes: Axes, states: Sequence[str], cases: Mask, where: str) -> FloatArray:
    if sum(part is not None for part in (row.p, row.state, row.copy)) != 1:
        raise InputError(f'{where}: needs exactly one of "p", "state" and "copy".')
    if row.keep is not None and row.copy is None:
        raise InputError(f'{where}: "keep" goes only with "copy".')
    if row.copy is None:
        return distribution({row.state or "": 1.0} if row.p is None else row.p, states, where)
    _check_parent(row.copy, axes, where)
    keep = 1.0 if row.keep is None else row.keep
    copies = np.full((len(axes[row.copy]), len(states)), (1 - keep) / max(len(states) - 1, 1))
    for index in sorted(set(np.nonzero(cases)[list(axes).index(row.copy)].tolist())):
        copies[index, state_index(axes[row.copy][index], states, f"{where}: to copy {row.copy}")] = keep
    return along(axes, row.copy, copies)


def _by_name(p: Mapping[str, float | Literal["rest"]], states: Sequence[str], where: str) -> list[float]:
    for name in p:
        if name != ANY:
            state_index(name, states, where)
    shares = [p.get(state, p.get(ANY, 0.0)) for state in states]
    rest = max(0.0, 1 - math.fsum(share for share in shares if share != "rest"))
    return [rest / shares.count("rest") if share == "rest" else share for share in shares]


def _check_parent(name: str, axes: Axes, where: str) -> None:
    if name not in axes:
        raise InputError(f'{where}: "{name}" is not one of the parents. {suggest(name, axes)}')
