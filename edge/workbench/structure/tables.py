"""A graph's tables from cases: counted where all is known, and by expectation-maximisation where not."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edge.core.arrays import FloatArray
from edge.inference.smoothing import Counts, expected_counts
from edge.model.network import Evidence, Network, Node
from edge.workbench.parameters.em import expectation_maximisation
from edge.workbench.structure.cases import MISSING, Cases
from edge.workbench.structure.lengths import Codes, counted

MAX_ROUNDS = 200
_CONVERGED_GAIN = 1e-5
"""In log likelihood per case."""

Rows = NDArray[np.intp]


def counted_tables(network: Network, cases: Cases, pseudocount: float) -> Network:
    """From cases in which nothing is missing."""
    later, first = np.flatnonzero(~cases.starts), np.flatnonzero(cases.starts)
    nodes = {}
    for name, node in network.nodes.items():
        if node.initial is None:
            counts, initial = (
                counted(_family(node, cases, np.arange(len(cases.codes))), node.table.shape),
                None,
            )
        else:
            counts = counted(_family(node, cases, later), node.table.shape)
            initial = counted(_family(node, cases, first, in_first_slice=True), node.initial.shape)
        nodes[name] = _estimated(node, counts, initial, pseudocount)
    return replace(network, nodes=nodes)


def maximised(
    network: Network, cases: Cases, pseudocount: float, rounds: int = MAX_ROUNDS
) -> tuple[Network, list[float]]:
    """Exact EM. Also returns the log likelihood of the cases at the start of each round."""
    sequences = _sequences(cases)

    def maximise(network: Network, counts: Counts) -> Network:
        nodes = {
            name: _estimated(node, counts.tables[name], counts.initials.get(name), pseudocount)
            for name, node in network.nodes.items()
        }
        return replace(network, nodes=nodes)

    def has_converged(_before: Network, _after: Network, history: Sequence[float]) -> bool:
        return len(history) > 1 and history[-1] - history[-2] < _CONVERGED_GAIN * len(cases.codes)

    return expectation_maximisation(
        network, lambda estimate: expected_counts(estimate, sequences), maximise, has_converged, rounds
    )


def redrawn(
    network: Network, completed: Cases, missing: NDArray[np.bool_], rng: np.random.Generator
) -> Cases:
    """One sweep of Gibbs sampling: each missing cell is drawn given all the others."""
    cases = replace(completed, codes=completed.codes.copy())
    follows = np.append(~cases.starts[1:], False)
    for column, name in enumerate(cases.names):
        nodes = network.nodes.values()
        now = [node for node in nodes if node.name == name or (name, False) in node.parents]
        after = [node for node in nodes if (name, True) in node.parents]
        unknown = np.flatnonzero(missing[:, column])
        # Neighbouring slices depend on each other, so they take turns.
        for rows in (unknown[unknown % 2 == 0], unknown[unknown % 2 == 1]):
            scores = rng.gumbel(size=(len(network.nodes[name].states), len(rows)))
            for state, score in enumerate(scores):
                cases.codes[rows, column] = state
                score += sum(_log_probabilities(node, cases, rows) for node in now)
                score[follows[rows]] += sum(
                    _log_probabilities(n, cases, rows[follows[rows]] + 1) for n in after
                )
            cases.codes[rows, column] = scores.argmax(axis=0)
    return cases


def _estimated(node: Node, counts: FloatArray, first: FloatArray | None, pseudocount: float) -> Node:
    def normalised(cells: FloatArray) -> FloatArray:
        cells = np.where(cells.any(axis=-1, keepdims=True), cells + pseudocount, 1.0)
        return np.asarray(cells / cells.sum(axis=-1, keepdims=True))

    if first is None:
        return replace(node, table=normalised(counts))
    # A log has few first slices, and they begin anywhere. So slice 0 is taken to be like any other.
    past = tuple(axis for axis, parent in enumerate(node.parents) if parent.previous)
    return replace(node, table=normalised(counts), initial=normalised(first + counts.sum(axis=past)))


def _family(node: Node, cases: Cases, rows: Rows, in_first_slice: bool = False) -> list[Codes]:
    parents = [parent for parent in node.parents if not (in_first_slice and parent.previous)]
    return [cases.codes[rows - back, cases.column(name)] for name, back in (*parents, (node.name, False))]


def _log_probabilities(node: Node, cases: Cases, rows: Rows) -> FloatArray:
    probabilities = node.table[tuple(_family(node, cases, rows))]
    if node.initial is not None:
        first = cases.starts[rows]
        probabilities[first] = node.initial[tuple(_family(node, cases, rows[first], in_first_slice=True))]
    return np.asarray(np.log(np.maximum(probabilities, 1e-300)))


def _sequences(cases: Cases) -> list[list[Evidence]]:
    sequences: list[list[Evidence]] = []
    for start, row in zip(cases.starts, cases.codes.tolist(), strict=True):
        if start:
            sequences.append([])
        known = zip(cases.variables, row, strict=True)
        sequences[-1].append(
            {variable.name: variable.states[code] for variable, code in known if code != MISSING}
        )
    return sequences
