"""Transitions written in continuous time, so that a model means the same at any slice length."""

import math
from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np

from edge.core.arrays import FloatArray
from edge.core.errors import InputError
from edge.model.checks import Axes
from edge.model.formats.toml_rows import Pick, Rule, along, matching, picked, state_index

MAX_RATE_PER_S = 1e9
MAX_STATES_WITH_RATES = 128


class Transition(Rule, frozen=True, kw_only=True):
    origin: Pick = msgspec.field(name="from")
    to: str | list[str] | dict[str, Annotated[float, msgspec.Meta(ge=0, le=1e300)]]
    rate_per_s: Annotated[float, msgspec.Meta(ge=0, le=MAX_RATE_PER_S)] | None = None
    mean_s: Annotated[float, msgspec.Meta(ge=1 / MAX_RATE_PER_S)] | None = None


def table_from_rates(
    transitions: Sequence[Transition], axes: Axes, before: str, slice_s: float, where: str
) -> FloatArray:
    """`before` is the parent that is the node itself, a slice earlier."""
    states = axes[before]
    if len(states) > MAX_STATES_WITH_RATES:
        raise InputError(f"{where}: are limited to nodes of {MAX_STATES_WITH_RATES} states. Give a table.")
    rates_per_s = np.full((*map(len, axes.values()), len(states)), np.nan)
    for number, transition in enumerate(transitions, 1):
        place = f"{where} {number}"
        given = along(axes, before, _rates_per_s(transition, states, place))
        fresh = matching(transition, axes, place)[..., None] & np.isnan(rates_per_s) & ~np.isnan(given)
        if not fresh.any():
            raise InputError(
                f"{place}: never applies. For each pair of different states the first match wins, "
                "so put particular transitions before general ones."
            )
        np.copyto(rates_per_s, given, where=fresh)
    axis = list(axes).index(before)
    per_slice = np.moveaxis(np.nan_to_num(rates_per_s) * slice_s, axis, -2)
    return np.moveaxis(_exponential(per_slice), -2, axis)


def _rates_per_s(transition: Transition, states: Sequence[str], where: str) -> FloatArray:
    """From each state to each other, with NaN for the pairs that the transition does not name."""
    if (transition.rate_per_s is None) == (transition.mean_s is None):
        raise InputError(f'{where}: needs exactly one of "rate_per_s" and "mean_s".')
    rate_per_s = 1 / transition.mean_s if transition.mean_s else transition.rate_per_s or 0.0
    shares = np.full((len(states), len(states)), np.nan)
    if isinstance(transition.to, dict):
        for state, share in transition.to.items():
            shares[:, state_index(state, states, where)] = share
    else:
        shares[:, picked(transition.to, states, where)] = 1.0
    shares[~picked(transition.origin, states, where)] = np.nan
    np.fill_diagonal(shares, np.nan)
    totals = np.nansum(shares, axis=1, keepdims=True)
    rates: FloatArray = shares / np.where(totals > 0, totals, 1.0) * rate_per_s
    return rates


def _exponential(rates: FloatArray) -> FloatArray:
    """exp(Q) of a stack of rate matrices, given without their diagonals.

    Only non-negative terms are added, so tiny probabilities keep their digits and true zeros stay zero.
    """
    identity = np.eye(rates.shape[-1])
    leaving = rates.sum(axis=-1, keepdims=True)
    fastest = float(leaving.max())
    squarings = max(0, math.frexp(fastest)[1] + 1)
    shifted = (rates + identity * (fastest - leaving)) / 2**squarings
    term = table = np.broadcast_to(identity, rates.shape)
    for order in range(1, len(identity) + 16):
        term = term @ shifted / order
        table = table + term
    for _ in range(squarings):
        table = table / table.sum(axis=-1, keepdims=True)
        table = table @ table
    return np.asarray(table / table.sum(axis=-1, keepdims=True))
