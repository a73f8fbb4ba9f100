"""A density or residual from weighted examples, by iteratively reweighted least squares."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from edge.core.arrays import FloatArray
from edge.core.errors import InputError
from edge.observations.density import Curve, Density, Residual, log_density, log_tail

MIN_SLICES = 3
CURVE_POINTS = 7
_MAX_ITERATIONS = 200
_TOLERANCE = 1e-5
_SURE = 0.99
_ALIKE = 0.999
"""The cosine between two states' weights above which the labels do not tell them apart."""


class _Examples(NamedTuple):
    values: FloatArray
    side: FloatArray
    """1 where the value is clipped at the top, -1 at the bottom, else 0."""
    weights: FloatArray
    dof: float | None
    min_sd: float


def learn_density(
    observation: Density,
    features: Mapping[str, FloatArray],
    weights: FloatArray,
    states: Sequence[str],
    prior_slices: float,
    earlier: Mapping[str, Any],
) -> dict[str, Any]:
    """The learned keys of its table, given those of the round before. `weights` is slices by states."""
    known = ~np.isnan([features[name] for name in observation.inputs()]).any(axis=0)
    low, high = observation.clip
    values, weights = features[observation.feature][known].clip(low, high), weights[known]
    for state, total in zip(states, weights.sum(axis=0), strict=True):
        if total < MIN_SLICES and state not in observation.states:
            raise InputError(
                f'there are no examples of "{state}". Add recordings, or give its mean and sd in "states".'
            )
    side = 1.0 * (values >= high) - (values <= low)
    if not len(values):
        raise InputError("the recordings have no values of its features.")
    if not earlier:
        # Without evidence a fault's onset is vague, and the healthy state would learn to include the fault.
        weights[:, 0] *= weights[:, 0] > _SURE * weights[:, 0].max()
    examples = _Examples(values, side, weights[:, 0], observation.dof, _min_sd(values, observation.feature))
    learned: dict[str, Any] = {}
    if isinstance(observation, Residual):
        xs = {name: features[name][known] for name in observation.curves}
        if examples.weights.sum() < MIN_SLICES:
            raise InputError(f'curves are learned from "{states[0]}", of which there are no examples.')
        learned["curves"] = earlier.get("curves") or _curves(observation.curves, xs, examples, prior_slices)
        expected = sum(np.interp(xs[name], c["x"], c["y"]) for name, c in learned["curves"].items())
        examples = examples._replace(values=values - expected)
    if not earlier:
        weights = _separated(weights, examples.values, [state not in observation.states for state in states])
    learned["states"] = {}
    for state, column in zip(states, weights.T, strict=True):
        own = examples._replace(weights=column)
        if given := observation.states.get(state):
            own = own._replace(
                values=np.append(own.values, [given.mean - given.sd, given.mean + given.sd]),
                side=np.append(side, [0, 0]),
                weights=np.append(column, [prior_slices / 2] * 2),
                min_sd=min(own.min_sd, given.sd),
            )
        [mean], sd = _regress(np.ones((len(own.values), 1)), own, np.zeros((1, 1)), np.zeros(1))
        learned["states"][state] = {"mean": _rounded(mean, sd), "sd": _rounded(sd, sd)}
    return learned


def _min_sd(values: FloatArray, feature: str) -> float:
    """The sensor's rounding error, so that a state whose readings are all equal gets no infinite density."""
    steps = np.diff(np.unique(values))
    if not len(steps):
        raise InputError(f'"{feature}" never changes in the recordings, so nothing can be learned from it.')
    return float(steps.min()) / math.sqrt(12)


def _separated(weights: FloatArray, values: FloatArray, blank: Sequence[bool]) -> FloatArray:
    """EM cannot part states that start alike, so they share out their examples from low to high."""
    unit = weights / np.linalg.norm(weights, axis=0).clip(min=1e-300)
    alike = (unit.T @ unit > _ALIKE) & np.outer(blank, blank)
    separated, order = weights.copy(), values.argsort()
    for group in {tuple(np.flatnonzero(row)) for row in alike if row.sum() > 1}:
        pooled = weights[order][:, group].sum(axis=1)
        part = ((pooled.cumsum() - pooled / 2) / pooled.sum() * len(group)).astype(int)
        for place, state in enumerate(group):
            separated[order, state] = pooled * (part == place)
    return separated


def _curves(
    given: Mapping[str, Curve], xs: Mapping[str, FloatArray], examples: _Examples, prior_slices: float
) -> dict[str, Any]:
    points = {name: given[name].x or _points(x, examples.weights) for name, x in xs.items()}
    design = np.array([np.interp(xs[n], x, unit) for n, x in points.items() for unit in np.eye(len(x))]).T
    owner = np.repeat(np.arange(len(points)), [len(x) for x in points.values()])
    start = np.concatenate([given[name].y or np.zeros(len(x)) for name, x in points.items()])
    # Each step is drawn towards that of the given curve, or to 0, for the points without data.
    steps = np.diff(np.eye(len(owner)), axis=0)[np.diff(owner) == 0]
    strength = np.array([prior_slices if curve.y else 0.1 for curve in given.values()])[owner]
    # Only the sum is known, so every curve but the first keeps the height of its first point.
    anchors = np.diag(np.diff(owner, prepend=0) * 1.0)
    y, sd = _regress(design, examples, steps.T @ steps * strength + anchors, start)
    return {
        name: {"x": list(x), "y": [_rounded(value, sd) for value in y[owner == number]]}
        for number, (name, x) in enumerate(points.items())
    }


def _points(x: FloatArray, weights: FloatArray) -> tuple[float, ...]:
    low, high = _quantiles(x, weights, [0.001, 0.999])
    if low == high:
        return (float(low),)
    return tuple(_rounded(point, (high - low) / 10) for point in np.linspace(low, high, CURVE_POINTS))


def _regress(
    design: FloatArray, examples: _Examples, penalty: FloatArray, start: FloatArray
) -> tuple[FloatArray, float]:
    """The coefficients and scale of greatest likelihood, with `penalty` on leaving `start`."""
    values, side, weights, dof, min_sd = examples
    low, median, high = _quantiles(values, weights, [0.16, 0.5, 0.84])
    expected, sd, clipped = np.full(len(values), median), max((high - low) / 2, min_sd), side != 0
    for _ in range(_MAX_ITERATIONS):
        z = (values - expected) / sd
        # A clipped value counts with its expected score, which is the hazard at the limit.
        limit = (side * z)[clipped]
        hazard = np.exp(log_density(limit, dof) - log_tail(limit, dof))
        z[clipped] = limit.clip(min=0)
        precision = np.ones(len(z)) if dof is None else (dof + 1) / (dof + z * z)
        scores, squares = precision * z, precision * z * z
        scores[clipped], squares[clipped] = side[clipped] * hazard, 1 + limit * hazard
        weighted = design.T * (weights * precision)
        target = expected + sd * scores / precision
        coefficients = np.linalg.solve(weighted @ design + penalty, weighted @ target + penalty @ start)
        before, sd_before = expected, sd
        expected, sd = design @ coefficients, max(sd * math.sqrt(weights @ squares / weights.sum()), min_sd)
        if max(abs(expected - before).max(), abs(sd - sd_before)) < _TOLERANCE * sd:
            break
    return coefficients, sd


def _quantiles(values: FloatArray, weights: FloatArray, shares: Sequence[float]) -> FloatArray:
    order = values.argsort()
    totals = weights[order].cumsum()
    return np.asarray(values[order][totals.searchsorted(np.array(shares) * totals[-1])])


def _rounded(value: float, scale: float) -> float:
    """To the fourth digit of `scale`."""
    return round(float(value), 3 - math.floor(math.log10(scale))) + 0.0
