"""Sums of decision trees, kept as lines of plain numbers.

A line is one full binary tree, level by level: a feature and a threshold for each split, then the leaves.
Features count from 1. A value over the threshold goes right. A missing one goes left, or right if the
feature's number is negative. Text is used because a TOML parser takes ten times as long over an array.
"""

import numpy as np

from edge.core.arrays import FloatArray, IntArray

MAX_DEPTH = 8
_DEPTHS = {3 * 2**depth - 2: depth for depth in range(1, MAX_DEPTH + 1)}
_ROWS_AT_ONCE = 64


class Trees:
    def __init__(self, text: str, feature_count: int) -> None:
        """Raises `ValueError` if the text is no such trees."""
        try:
            numbers = np.loadtxt(text.splitlines(), ndmin=2)
        except ValueError:
            raise ValueError("each line must hold only numbers, and as many as the others.") from None
        if numbers.shape[1] not in _DEPTHS or not np.isfinite(numbers).all():
            raise ValueError(f"a line is not a full tree of finite numbers, at most {MAX_DEPTH} deep.")
        self._depth = _DEPTHS[numbers.shape[1]]
        splits = 2**self._depth - 1
        features = numbers[:, : 2 * splits : 2].ravel()
        if not set(np.abs(features).tolist()) <= set(range(1, feature_count + 1)):
            raise ValueError(f"a tree names a feature that is not one of the {feature_count} listed.")
        self._columns = (np.abs(features) - 1 + feature_count * (features < 0)).astype(np.intp)
        self._thresholds = numbers[:, 1 : 2 * splits : 2].ravel()
        self._leaves = numbers[:, 2 * splits :].ravel()
        self._roots = np.arange(len(numbers)) * splits
        self._leaf_offsets = np.arange(len(numbers)) * (splits + 1) - splits
        self._feature_count = feature_count

    def __call__(self, rows: FloatArray) -> FloatArray:
        """The sum for each row of features."""
        missing = np.isnan(rows)
        both_ways = np.hstack([np.where(missing, -np.inf, rows), np.where(missing, np.inf, rows)])
        blocks = range(0, len(rows), _ROWS_AT_ONCE)
        return np.concatenate([self._sums(both_ways[at : at + _ROWS_AT_ONCE]) for at in blocks])

    def root_counts(self) -> IntArray:
        """How many trees begin with each feature."""
        return np.bincount(self._columns[self._roots] % self._feature_count, minlength=self._feature_count)

    def _sums(self, rows: FloatArray) -> FloatArray:
        starts = np.arange(len(rows))[:, None] * rows.shape[1]
        node = np.zeros((len(rows), 1), np.intp)
        for _ in range(self._depth):
            split = self._roots + node
            node = (
                2 * node + 1 + (rows.take(starts + self._columns.take(split)) > self._thresholds.take(split))
            )
        sums: FloatArray = self._leaves.take(self._leaf_offsets + node).sum(axis=1)
        return sums
