"""Findings as callers give them, checked against the network."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from edge.core.arrays import FloatArray
from edge.core.errors import InputError
from edge.model.findings import find_node, no_such_state
from edge.model.network import Evidence, Finding, Node


class ImpossibleEvidence(InputError):
    """The model gives the evidence a probability of exactly zero."""


def impossible(source: str, number: int, evidence: Evidence, nodes: Mapping[str, Node]) -> ImpossibleEvidence:
    found = [f"{n}={f if isinstance(f, str) else '(likelihood)'}" for n, f in evidence.items() if n in nodes]
    when = f" at slice {number}, given all that came before" if number else ""
    return ImpossibleEvidence(
        f"{source}: the evidence {', '.join(found)} is impossible in this model{when}. "
        "If it can happen, replace the zeros that rule it out with small probabilities."
    )


def check_names(slices: Iterable[Evidence], nodes: Mapping[str, Node], source: str) -> list[str]:
    """Those of the nodes that have a finding in any slice."""
    return [
        find_node(name, nodes, source).name for name in dict.fromkeys(itertools.chain.from_iterable(slices))
    ]


def scaled_likelihood(node: Node, finding: Finding, source: str) -> tuple[Sequence[float], float]:
    """As `likelihood`, with its least positive number."""
    # What observations give needs no more than a look.
    if isinstance(finding, list) and len(finding) == len(node.states):
        try:
            ranked = sorted(finding)
            if ranked[0] > 0 and ranked[-1] == 1 and sum(finding) > 0:  # With a NaN, the sum is not.
                return finding, ranked[0]
        except (TypeError, ValueError):
            pass
    values = likelihood(node, finding, source)
    return values, min(filter(None, values), default=1.0)


def likelihood(node: Node, finding: Finding, source: str) -> list[float]:
    """A number per state, scaled so that the largest is 1 unless all are 0."""
    given: Sequence[float]
    if isinstance(finding, str):
        finding = {finding: 1.0}
    if isinstance(finding, Mapping):
        for state in finding:
            if state not in node.states:
                raise no_such_state(node, str(state), source)
        given = [finding.get(state, 0.0) for state in node.states]
    else:
        given = finding
    try:
        values = [float(value) for value in given]
    except (TypeError, ValueError):
        values = []
    if len(values) != len(node.states) or not all(0 <= value < math.inf for value in values):
        raise InputError(
            f'{source}: evidence on "{node.name}" must be a state ({", ".join(node.states)}) or '
            f"{len(node.states)} likelihoods, finite and not negative. It was {finding!r:.80}."
        )
    peak = max(values)
    return [value and (value / peak or math.ulp(0)) for value in values]


def likelihood_rows(node: Node, slices: Sequence[Evidence], source: str) -> FloatArray:
    """Slices by states, with ones where the node is not observed."""
    name, count = node.name, len(node.states)
    code_of = {state: code for code, state in enumerate(node.states, 1)}
    codes, soft = [0] * len(slices), {}
    for number, evidence in enumerate(slices):
        if name in evidence:
            if isinstance(finding := evidence[name], str) and finding in code_of:
                codes[number] = code_of[finding]
            else:
                soft[number] = scaled_likelihood(node, finding, source)[0]
    column = np.array(codes)[:, None]
    rows: FloatArray = ((column == 0) | (column == np.arange(1, count + 1))).astype(np.float64)
    if soft:
        rows[list(soft)] = list(soft.values())
    return rows
