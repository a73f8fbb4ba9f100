"""How far the probability of evidence can move when a joint distribution is uncertain.

After Zolotin and Tulupyev (2018). The probability is `s·P`, where P is the joint distribution over a few
nodes and the selector s says how much each of its entries counts. Each entry of P may move by δ.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linprog

from edge.core.arrays import FloatArray
from edge.core.errors import InputError
from edge.inference.evidence import likelihood
from edge.inference.query import joint
from edge.model.graph import decisions_as_inputs
from edge.model.network import Evidence, Network

MAX_JOINT_STATES = 4096


@dataclass(frozen=True)
class Sensitivity:
    probability: float
    lowest: float
    highest: float
    fixed: float
    """The largest move away from this P."""
    free: float
    """The largest move away from any P."""
    bound: float
    """δ·Σs, which needs no linear program."""


def evidence_sensitivity(
    network: Network, nodes: Sequence[str], findings: Evidence, delta: float
) -> Sensitivity:
    """`nodes` includes those with findings. A finding that is not one state is a distribution over them."""
    every = decisions_as_inputs(network).nodes
    if (size := math.prod(len(every[name].states) for name in nodes)) > MAX_JOINT_STATES:
        raise InputError(
            f"{network.source}: {', '.join(nodes)} have {size:,} joint states, and the limit is "
            f"{MAX_JOINT_STATES:,}. Choose fewer nodes."
        )
    selector: FloatArray = np.ones(1)
    for name in nodes:
        weights = np.ones(len(every[name].states))
        if name in findings:
            weights = np.array(likelihood(every[name], findings[name], network.source))
            if not weights.any():
                raise InputError(f'{network.source}: the finding on "{name}" gives every state 0.')
            weights /= weights.sum()
        selector = np.outer(selector, weights).ravel()
    return sensitivity(joint(network, nodes).ravel(), selector, delta)


def sensitivity(distribution: FloatArray, selector: FloatArray, delta: float) -> Sensitivity:
    probability = float(selector @ distribution)
    rise, drop = (_largest_rise(sign * selector, distribution, delta) for sign in (1, -1))
    return Sensitivity(
        probability=probability,
        lowest=max(probability - drop, 0.0),
        highest=min(probability + rise, 1.0),
        fixed=max(rise, drop),
        # A free P can hold its mass wherever it is to be taken from, and a drop is a rise seen backwards.
        free=_largest_rise(selector, np.ones(len(selector)), delta),
        bound=delta * float(selector.sum()),
    )


def _largest_rise(selector: FloatArray, available: FloatArray, delta: float) -> float:
    """The unknowns are each entry's gain and loss in units of δ, or tolerances would swallow a tiny δ."""
    ones, zeros = np.ones(len(selector)), np.zeros(len(selector))
    result = linprog(
        np.concatenate([-selector, selector]),
        A_eq=[np.concatenate([ones, -ones])],
        b_eq=[0],
        A_ub=[np.concatenate([zeros, ones * delta])],
        b_ub=[1],
        bounds=[(0, most) for most in np.concatenate([ones, np.minimum(available, delta) / delta])],
    )
    return max(0.0, -delta * float(result.fun))
