"""Many slices without evidence at once, by powers of the transition matrices.

With nothing observed, sensors tie no nodes together. Valves that share only a flow meter then move on one by
one, each by its own small matrix, however large their joint belief is.
"""

import numpy as np

from edge.core.arrays import FloatArray
from edge.inference.arithmetic import LOGS, log
from edge.inference.contraction import Contraction, contract
from edge.inference.factors import Factor, Variables
from edge.inference.weights import Weights
from edge.model.graph import independent_parts, with_ancestors

MAX_MATRIX_STATES = 1024
_HORIZONS_KEPT = 4


class TransitionPowers:
    """Raises `TooLarge` if the carried nodes are too entangled for matrices."""

    def __init__(self, variables: Variables, max_states: int = MAX_MATRIX_STATES) -> None:
        self.groups: list[list[str]] = []
        """Carried nodes that move together, with a matrix for each group."""
        self._matrices = []
        for nodes in independent_parts(with_ancestors(variables.nodes, variables.before)):
            own = Variables(nodes, variables.source, [name for name in nodes if name in variables.before])
            if (states := own.size(own.carried_in)) > min(max_states, MAX_MATRIX_STATES):
                own.refuse(own.carried_in + own.carried_out)
            factors = [Factor(scope, log(table)) for scope, table in own.families(first=False)]
            # Only a sensor may look back at a node, which then has no table here with its past.
            factors += [Factor((past,), np.zeros(own.sizes[past])) for past in own.carried_in]
            matrix = contract(factors, own.carried_in + own.carried_out, own, LOGS)
            self._matrices.append(matrix.reshape(states, states))
            self.groups.append(list(own.before))
        self._powers: dict[int, list[FloatArray]] = {}
        """For the latest horizons, as a forecast asks for the same one again and again."""

    def powers(self, slices: int) -> list[FloatArray]:
        """In logarithms."""
        powers = self._powers.pop(slices, None) or [_power(matrix, slices) for matrix in self._matrices]
        self._powers = dict([*self._powers.items(), (slices, powers)][-_HORIZONS_KEPT:])
        return powers


class Predictor:
    """For the exact belief of one part of a network."""

    def __init__(self, variables: Variables) -> None:
        self._transitions = TransitionPowers(variables)
        sides = variables.before, variables.now
        scopes = [tuple(side[name] for side in sides for name in names) for names in self._transitions.groups]
        self._plan = Contraction([variables.carried_in, *scopes], variables.carried_out, variables)

    def predict(self, weights: Weights, slices: int) -> Weights:
        slots = self._plan.slots([weights.logs(), *self._transitions.powers(slices)])
        return Weights(self._plan.run(slots, LOGS), 0.0, weights.log_scale)


def _power(matrix: FloatArray, exponent: int) -> FloatArray:
    power = matrix
    for bit in f"{exponent:b}"[1:]:
        power = LOGS.matmul(power, power)
        if bit == "1":
            power = LOGS.matmul(power, matrix)
        # Rounding in the row sums would otherwise double with each squaring.
        power = power - np.logaddexp.reduce(power, axis=1, keepdims=True)
    return power
