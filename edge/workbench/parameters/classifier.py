"""Trains a `classifier` observation with scikit-learn, and gives its trees as plain numbers."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from edge.core.arrays import FloatArray
from edge.core.errors import InputError, require_extra
from edge.observations.classifier import Classifier

_NEGLIGIBLE_WEIGHT = 1e-3
_LEARNING_RATE = 0.1
_FEATURES_PER_SPLIT = 0.3
_BINS = 128
_ABOVE_ALL = 1e300


def train_classifier(
    observation: Classifier, rows: FloatArray, weights: FloatArray, states: Sequence[str]
) -> dict[str, Any]:
    """The keys `shares` and `trees` of the observation's table.

    `rows` has a column for each of its features, with NaN for a missing one. `weights` has a column for each
    state, and says how much each row counts as an example of it: a label, or a posterior.
    """
    require_extra("workbench", "sklearn")
    from sklearn.ensemble import HistGradientBoostingClassifier

    row, state = np.nonzero((weights > _NEGLIGIBLE_WEIGHT) & ~np.isnan(rows).all(axis=1, keepdims=True))
    seen = np.unique(state)
    if len(seen) < 2:
        raise InputError(
            f'the classifier of "{observation.node}" needs examples of two states or more, but has '
            + (f'only "{states[seen[0]]}".' if len(seen) else "none.")
        )
    model = HistGradientBoostingClassifier(
        learning_rate=_LEARNING_RATE,
        max_iter=observation.rounds,
        max_depth=observation.depth,
        max_leaf_nodes=None,
        max_features=_FEATURES_PER_SPLIT,
        l2_regularization=1.0,
        early_stopping=False,
        random_state=0,
    )
    thresholds = [_thresholds(column) for column in rows.T]
    bins = np.column_stack([_binned(*pair) for pair in zip(rows[row].T, thresholds, strict=True)])
    model.fit(bins, state, sample_weight=weights[row, state])
    totals = np.bincount(state, weights[row, state])
    return {
        "shares": {states[at]: float(f"{totals[at] / totals.sum():.4g}") for at in seen},
        "trees": {
            states[at]: _lines(model, column, observation.depth, thresholds)
            for column, at in enumerate(seen[1:] if len(seen) == 2 else seen)
        },
    }


def _thresholds(values: FloatArray) -> list[float]:
    """Short decimals between quantiles. Splitting only at these keeps the stored trees small and exact."""
    finite = values[np.isfinite(values)]
    levels = np.quantile(finite, np.linspace(0, 1, _BINS), method="nearest") if len(finite) else finite
    pairs = itertools.pairwise(np.unique(levels).tolist())
    middles = {round((low + high) / 2, math.ceil(-math.log10((high - low) / 2))) for low, high in pairs}
    return [*sorted(middles), _ABOVE_ALL]


def _binned(values: FloatArray, thresholds: list[float]) -> FloatArray:
    missing = np.isnan(values)
    # scikit-learn refuses a feature that has no value at all.
    return np.where(missing & ~missing.all(), np.nan, np.searchsorted(thresholds[:-1], values))


def _lines(model: Any, column: int, depth: int, thresholds: list[list[float]]) -> str:
    """scikit-learn has no public view of these trees, so a test compares the result with its own."""
    offsets = [model._baseline_prediction.ravel()[column], *[0.0] * (len(model._predictors) - 1)]
    trees = (grown[column].nodes for grown in model._predictors)
    return "".join(_line(*tree, depth, thresholds) for tree in zip(trees, offsets, strict=True))


def _line(nodes: Any, offset: float, depth: int, thresholds: list[list[float]]) -> str:
    """A branch that ends early is padded to the full depth."""
    numbers, level = [], [nodes[0]]
    for _ in range(depth):
        below = []
        for node in level:
            if node["is_leaf"]:
                numbers.append("1 0")
                below += [node, node]
            else:
                cuts = thresholds[feature := int(node["feature_idx"])]
                threshold = cuts[int(min(node["num_threshold"], len(cuts) - 1))]
                numbers.append(f"{'' if node['missing_go_to_left'] else '-'}{feature + 1} {threshold}")
                below += [nodes[node["left"]], nodes[node["right"]]]
        level = below
    return " ".join([*numbers, *(f"{round(leaf['value'] + offset, 4) + 0:g}" for leaf in level)]) + "\n"
