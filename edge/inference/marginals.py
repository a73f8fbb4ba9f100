"""The beliefs of all carried nodes from their joint weights, in a few matrix products."""

import math
from collections.abc import Sequence

import numpy as np

from edge.core.arrays import FloatArray

_MAX_BLOCK_STATES = 1024


def state_selector(sizes: Sequence[int]) -> FloatArray:
    """A matrix that sums a joint to each state of each node."""
    states = np.indices(sizes).reshape(len(sizes), -1)
    selector = np.vstack([np.eye(size)[:, own] for size, own in zip(sizes, states, strict=True)])
    return np.ascontiguousarray(selector)


class Marginals:
    """Neighbouring nodes form blocks. The joint is summed to each block, and that to each of its states."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self._blocks: list[tuple[FloatArray, FloatArray, FloatArray, FloatArray]] = []
        start = 0
        while start < len(sizes):
            end = start + 1
            while end < len(sizes) and math.prod(sizes[start : end + 1]) <= _MAX_BLOCK_STATES:
                end += 1
            earlier, later = np.ones(math.prod(sizes[:start])), np.ones(math.prod(sizes[end:]))
            node = np.repeat(range(start, end), sizes[start:end])
            same_node = np.equal.outer(node, node).astype(np.float64)
            self._blocks.append((earlier, later, state_selector(sizes[start:end]), same_node))
            start = end

    def of(self, joint: FloatArray) -> list[float]:
        """The probability of every state of every node, in order."""
        probabilities: list[float] = []
        for earlier, later, selector, same_node in self._blocks:
            block = earlier.dot(joint.reshape(len(earlier), -1)) if len(earlier) > 1 else joint
            if len(later) > 1:
                block = block.reshape(-1, len(later)).dot(later)
            sums = selector.dot(block)
            # Each node is divided by its own total, so that rounding never gives more than 1.
            probabilities += (sums / same_node.dot(sums)).tolist()
        return probabilities
