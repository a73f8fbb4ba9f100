"""Description lengths of graphs over a table of complete cases.

A variable is a column's number, and a graph is the set of parents of each.
"""

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from edge.core.arrays import FloatArray

Codes: TypeAlias = NDArray[np.int16]
"""Cases by variables. Each cell is the position of a state."""
Graph: TypeAlias = tuple[frozenset[int], ...]
Arc: TypeAlias = tuple[int, int]

_MAX_TABLE_ENTRIES = 2**20


class Lengths:
    """Columns from `present` on are from the slice before: they are given, so they cost nothing.

    `causes` may have no parent in their own slice but each other.
    """

    def __init__(self, codes: Codes, sizes: Sequence[int], present: int, causes: Iterable[int] = ()) -> None:
        self.codes, self.sizes, self.present = codes, sizes, present
        self._causes = frozenset(causes)
        distinct, self._weights = np.unique(codes, axis=0, return_counts=True)
        self._columns = np.ascontiguousarray(distinct.T)
        self._known: dict[tuple[int, frozenset[int]], float] = {}

    def empty_graph(self) -> Graph:
        return (frozenset(),) * len(self.sizes)

    def allows(self, parent: int, child: int) -> bool:
        into_cause = child in self._causes and parent % self.present not in self._causes
        return parent != child and child < self.present and not into_cause

    def of_graph(self, graph: Graph) -> float:
        return math.fsum(self.of_family(child, graph[child]) for child in range(self.present))

    def of_family(self, child: int, parents: frozenset[int]) -> float:
        """In nats: H for the cases, given the table, and (k / 2) ln n for its k free parameters."""
        if (child, parents) not in self._known:
            length = math.inf
            if math.prod(self.sizes[v] for v in (child, *parents)) <= _MAX_TABLE_ENTRIES:
                length = _entropy(self._counts(*sorted(parents), child)) + self.penalty(child, parents)
            self._known[child, parents] = length
        return self._known[child, parents]

    def penalty(self, child: int, parents: frozenset[int]) -> float:
        parameters = (self.sizes[child] - 1) * math.prod(self.sizes[parent] for parent in parents)
        return parameters / 2 * math.log(len(self.codes))

    def mutual_information(self, first: int, second: int) -> float:
        return (_entropy(self._counts(second)) - _entropy(self._counts(first, second))) / len(self.codes)

    def _counts(self, *variables: int) -> FloatArray:
        return counted(
            [self._columns[v] for v in variables], [self.sizes[v] for v in variables], self._weights
        )


def counted(
    columns: Sequence[Codes], shape: Sequence[int], weights: NDArray[np.intp] | None = None
) -> FloatArray:
    cells = np.ravel_multi_index(tuple(columns), tuple(shape))
    return np.bincount(cells, weights, math.prod(shape)).reshape(shape).astype(float)


def _entropy(counts: FloatArray) -> float:
    """Of the last axis given the others, summed over the cases."""
    totals = counts.sum(axis=-1).ravel()
    cells, rows = counts[counts > 0], totals[totals > 0]
    return float(rows @ np.log(rows) - cells @ np.log(cells))
