"""The sums of a joint belief for each state of each carried node, in a few matrix products."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from edge.core.arrays import FloatArray

_MAX_BLOCK_STATES = 1024


class _Block(NamedTuple):
    """Neighbouring nodes. The joint is summed to each block, and that to each of its states."""

    earlier: FloatArray
    later: FloatArray
    selector: FloatArray


@functools.lru_cache(maxsize=8)  # Every stage of a part needs the same.
def marginals(sizes: tuple[int, ...]) -> Callable[[FloatArray], FloatArray] | None:
    """None if the joint belief is its own marginal."""
    if len(sizes) <= 1:
        return None
    blocks, start = [], 0
    while start < len(sizes):
        end = start + 1
        while end < len(sizes) and math.prod(sizes[start : end + 1]) <= _MAX_BLOCK_STATES:
            end += 1
        own = sizes[start:end]
        states = np.indices(own).reshape(len(own), -1)
        selector = np.vstack([np.eye(size)[:, state] for size, state in zip(own, states, strict=True)])
        earlier, later = np.ones(math.prod(sizes[:start])), np.ones(math.prod(sizes[end:]))
        blocks.append(_Block(earlier, later, np.ascontiguousarray(selector)))
        start = end
    return functools.partial(_sums, blocks) if len(blocks) > 1 else blocks[0].selector.dot


def _sums(blocks: Sequence[_Block], joint: FloatArray) -> FloatArray:
    sums = []
    for earlier, later, selector in blocks:
        block = earlier.dot(joint.reshape(len(earlier), -1)) if len(earlier) > 1 else joint
        if len(later) > 1:
            block = block.reshape(-1, len(later)).dot(later)
        sums.append(selector.dot(block))
    return np.concatenate(sums)
