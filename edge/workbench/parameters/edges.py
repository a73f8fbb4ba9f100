"""The edges of bins that keep the most information about the node's parents."""

import math

import numpy as np

from edge.core.arrays import FloatArray
from edge.core.errors import InputError
from edge.model.network import Node
from edge.observations.bins import Bins

_CANDIDATES = 200
_EVENNESS = 1e-3
"""Among cuts that say as much about the parents, those that fill the bins evenly win."""


def learn_edges(observation: Bins, node: Node, values: FloatArray, weights: FloatArray) -> list[float]:
    """`weights` is slices by cases of the parents. Given edges keep their order and outer limits."""
    given = observation.edges or node.edges or ()
    low, high = sorted((given[0], given[-1])) if len(given) > len(node.states) else (-math.inf, math.inf)
    kept = (values >= low) & (values <= high) & weights.any(axis=1)
    distinct, place = np.unique(values[kept], return_inverse=True)
    counts = np.array([np.bincount(place, column[kept], len(distinct)) for column in weights.T]).T
    below = np.vstack([np.zeros(weights.shape[1]), counts.cumsum(axis=0)])
    # Quantiles of each case, so that a rare fault gets as many candidates as the usual state.
    shares = np.linspace(0, 1, max(_CANDIDATES // weights.shape[1], 2 * len(node.states)))
    quantiles = [column.searchsorted(shares * column[-1]) for column in (*below.T, below.sum(axis=1))]
    bounds = np.unique(np.concatenate([[0, len(distinct)], *quantiles, np.concatenate(quantiles) - 1]))[1:]
    bounds = np.arange(len(distinct) + 1) if len(distinct) <= _CANDIDATES else bounds
    if len(bounds) <= len(node.states):
        raise InputError(f'"{observation.feature}" takes too few values for {len(node.states)} bins.')
    cuts = [
        _between(*distinct[at - 1 : at + 1]) for at in bounds[_best_cuts(below[bounds], len(node.states))]
    ]
    edges = [low, *cuts, high] if len(given) > len(node.states) else cuts
    return edges[::-1] if given and given[0] > given[-1] else edges


def _best_cuts(below: FloatArray, bins: int) -> list[int]:
    """Dynamic programming over the candidates, given the counts below each."""

    def x_log_x(x: FloatArray) -> FloatArray:
        logs: FloatArray = x * np.log(x.clip(min=1e-300))
        return logs

    inside = below[None] - below[:, None]
    gain = x_log_x(inside).sum(axis=2) - (1 + _EVENNESS) * x_log_x(inside.sum(axis=2))
    gain[np.tril_indices(len(below))] = -np.inf
    best, paths = gain[0], [list[int]() for _ in below]
    for _ in range(bins - 1):
        totals = best[:, None] + gain
        best, paths = totals.max(axis=0), [[*paths[cut], cut] for cut in totals.argmax(axis=0).tolist()]
    return paths[-1]


def _between(low: float, high: float) -> float:
    """The middle, with no more digits than it needs."""
    return round(float(low + high) / 2, 1 - math.floor(math.log10(high - low)))
