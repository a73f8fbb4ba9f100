"""A short cut for small parts, whose step is one matrix product and a look-up or two.

There the general step spends most of its time in Python, on cases that do not arise. This one covers only the
usual case, certain findings in plain numbers, and declines the rest.
"""

import itertools
from typing import NamedTuple

import numpy as np

from edge.core.arrays import FloatArray
from edge.inference.arithmetic import SMALLEST_SAFE
from edge.inference.marginals import state_selector
from edge.inference.part import Part
from edge.inference.stage import Stage
from edge.inference.weights import Weights
from edge.model.network import Evidence

_MAX_ENTRIES = 2**18


class _DensePart(NamedTuple):
    shrink: float
    transition: int
    """The number of the lookup that picks the matrix."""
    matrices: list[FloatArray]
    sensors: list[tuple[int, FloatArray]]
    """The other lookups, each with rows as long as the belief."""
    selector: FloatArray


class DenseStep:
    def __init__(self, stage: Stage, parts: list[_DensePart]) -> None:
        self._parts, self._codes, self._no_rows = parts, stage.codes, stage.no_rows
        self.places: dict[str, list[tuple[str, int]]] = {}
        """For each carried node, its states and where their weights lie."""
        places = itertools.count()
        for name in (name for part in stage.parts for name in part.variables.before):
            self.places[name] = [(state, next(places)) for state in stage.nodes[name].states]

    def advance(self, before: list[Weights], evidence: Evidence) -> tuple[list[Weights], list[float]] | None:
        """The new weights, and their sums for each state of each carried node."""
        codes, rows = self._codes, self._no_rows.copy()
        try:
            for name, finding in evidence.items():
                lookup, offset = codes[name][finding]
                rows[lookup] += offset
        except (KeyError, TypeError):
            return None
        after: list[Weights] = []
        sums: list[float] = []
        for shrink, transition, matrices, sensors, selector in self._parts:
            weights = before[len(after)]
            if weights.least * shrink <= SMALLEST_SAFE and not (weights := weights.ready_for(shrink)).least:
                return None
            values = weights.values.dot(matrices[rows[transition]])
            for lookup, table in sensors:
                values *= table[rows[lookup]]
            if not any(own := selector.dot(values).tolist()):
                return None
            after.append(Weights(values, weights.least * shrink, weights.log_scale))
            sums += own
        return after, sums


def dense_step(stage: Stage) -> DenseStep | None:
    """None unless every part is small enough."""
    parts = []
    for part in stage.parts:
        if (dense := _dense_part(part, min(_MAX_ENTRIES, _MAX_ENTRIES * 32 // len(stage.parts)))) is None:
            return None
        parts.append(dense)
    return DenseStep(stage, parts)


def _dense_part(part: Part, max_entries: int) -> _DensePart | None:
    variables, size = part.variables, part.joint_states
    now, both = variables.carried_out, variables.carried_in + variables.carried_out
    lookups = dict(enumerate(part.lookups, part.first_lookup))
    others = [number for number, lookup in lookups.items() if not set(lookup.scope) <= set(now)]
    if not now or len(others) != 1 or not set(lookups[transition := others[0]].scope) <= set(both):
        return None
    if any(list(lookup.scope) != sorted(lookup.scope) for lookup in part.lookups):
        return None
    scopes = {number: both if number == transition else now for number in lookups}
    if sum(len(lookups[number].table) * variables.size(scopes[number]) for number in lookups) > max_entries:
        return None
    tables = {}
    for number, lookup in lookups.items():
        shape = [variables.sizes[variable] if variable in lookup.scope else 1 for variable in scopes[number]]
        full = (len(lookup.table), *variables.shape(scopes[number]))
        spread = np.broadcast_to(lookup.table.reshape(-1, *shape), full)
        tables[number] = np.ascontiguousarray(spread).reshape(len(spread), -1)
    matrices = list(tables.pop(transition).reshape(-1, size, size))
    return _DensePart(
        part.shrink, transition, matrices, list(tables.items()), state_selector(variables.shape(now))
    )
