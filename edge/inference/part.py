"""The plan for one independent part of a network, and the arithmetic of one slice of it."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge.core.arrays import FloatArray
from edge.inference.arithmetic import LOGS, PLAIN, Arithmetic
from edge.inference.contraction import Join, Slots, View, run
from edge.inference.factors import Variables
from edge.inference.lookups import least_positive, plan_lookups
from edge.inference.marginals import Marginals
from edge.inference.weights import Weights


@dataclass(slots=True)
class PartEvidence:
    """What a slice's evidence says about one part."""

    rows: list[int]
    """Per lookup."""
    likelihoods: dict[str, FloatArray]
    """Also holds certain findings on carried nodes, which have no code."""
    shrink: float
    """The slice multiplies no possible state by less."""


@dataclass(slots=True)
class Posterior:
    """One part after a slice. Beliefs are worked out only when asked for, and then once."""

    observed: PartEvidence
    slots: Slots
    weights: Weights
    marginals: list[float] | None = None


class Part:
    def __init__(self, variables: Variables, first: bool, max_lookup_entries: int, first_lookup: int) -> None:
        """`first_lookup` is where this part's lookups begin among those of the whole network."""
        self.variables, self.first_lookup = variables, first_lookup
        self.lookups, self.plan = plan_lookups(variables, first, max_lookup_entries)
        self.shrink = math.prod(least_positive(lookup.table) for lookup in self.lookups)
        self._shape = variables.shape(variables.carried_out)
        self.joint_states = math.prod(self._shape)
        self.bytes = 24 * self.plan.entries + sum(lookup.table.nbytes for lookup in self.lookups)
        self._tables = [lookup.table for lookup in self.lookups]
        self._marginals = Marginals(self._shape)
        self._axis = {name: axis for axis, name in enumerate(variables.before)}
        ends = itertools.accumulate(self._shape, initial=0)
        self._spans = dict(zip(self._axis, itertools.starmap(slice, itertools.pairwise(ends)), strict=True))
        self._coded = {
            name: (number, stride, len(variables.nodes[name].states))
            for number, lookup in enumerate(self.lookups)
            for name, stride in lookup.strides.items()
        }

    def observed(self, rows: list[int]) -> PartEvidence:
        """This part's share of the rows of all lookups."""
        return PartEvidence(rows[self.first_lookup : self.first_lookup + len(self.lookups)], {}, self.shrink)

    def advance(self, before: Weights, observed: PartEvidence) -> Posterior | None:
        """None if the evidence is impossible."""
        before = before.ready_for(observed.shrink)
        arithmetic = PLAIN if before.least else LOGS
        slots = self._inputs(before.values, observed, arithmetic)
        run(self.plan.forward, slots, arithmetic)
        values = self.plan.result.of(slots)
        if observed.likelihoods:
            values = self._weigh(values, observed, arithmetic)
        if values[values.argmax()] == arithmetic.zero:
            return None
        return Posterior(observed, slots, Weights(values, before.least * observed.shrink, before.log_scale))

    def predict(self, weights: Weights, slices: int) -> Weights:
        """Step without evidence, but no further once the belief has stopped changing."""
        nothing = PartEvidence([0] * len(self.lookups), {}, self.shrink)
        for number in range(1, slices + 1):
            posterior = self.advance(weights, nothing)
            assert posterior, "a slice without evidence is always possible"
            before, weights = weights, posterior.weights
            if number % 64 == 0:
                old, new = (logs - logs.max() for logs in (before.logs(), weights.logs()))
                if np.allclose(old, new, rtol=0, atol=1e-13):
                    break
        return weights

    def backward(self, after: Weights, observed: PartEvidence) -> Weights:
        """From the likelihood of all that follows this slice, that of this slice too."""
        after = after.ready_for(observed.shrink)
        slots = self._inputs(None, observed, after.arithmetic)
        slots[self.plan.seed] = self._weigh(after.values, observed, after.arithmetic)
        gradient, joins = self._gradients[0]
        run(joins, slots, after.arithmetic)
        return Weights(gradient.of(slots), after.least * observed.shrink, after.log_scale)

    def belief(self, name: str, posterior: Posterior) -> list[float]:
        weights, observed = posterior.weights, posterior.observed
        if name in self._spans:
            if posterior.marginals is None:
                posterior.marginals = self._marginals.of(weights.arithmetic.proportions(weights.values))
            return posterior.marginals[self._spans[name]]
        number, stride, size = self._coded[name]
        row = observed.rows[number]
        if seen := row // stride % (size + 1):
            return [float(code == seen) for code in range(1, size + 1)]
        # Each state's share is the probability of all the evidence if that state were observed too.
        rest = self._all_but(number, posterior)
        if weights.least and not observed.likelihoods:
            shares = self._tables[number][row + stride : row + stride * size + 1 : stride].dot(rest).tolist()
        else:
            arithmetic, select = weights.arithmetic, self.lookups[number].select
            others = {other: values for other, values in observed.likelihoods.items() if other != name}
            rows = [select(row + stride * code, others, arithmetic) for code in range(1, size + 1)]
            sums = arithmetic.matmul(np.vstack(rows), rest[:, None])[:, 0]
            if name in observed.likelihoods:
                sums = arithmetic.multiply(sums, arithmetic.lift(observed.likelihoods[name]))
            shares = arithmetic.proportions(sums).tolist()
        total = sum(shares)
        return [share / total for share in shares]

    def _all_but(self, lookup: int, posterior: Posterior) -> FloatArray:
        """The product of everything in the slice except one lookup, over that lookup's variables."""
        slots = posterior.slots
        gradient, joins = self._gradients[lookup + 1]
        if slots[self.plan.seed] is None:
            arithmetic = posterior.weights.arithmetic
            slots[self.plan.seed] = self._weigh(arithmetic.lift(self._ones), posterior.observed, arithmetic)
        if slots[gradient.slot] is None:
            run(joins, slots, posterior.weights.arithmetic)
        return gradient.of(slots)

    def _inputs(self, belief: FloatArray | None, observed: PartEvidence, arithmetic: Arithmetic) -> Slots:
        if arithmetic is PLAIN and not observed.likelihoods:
            return self.plan.slots([belief, *map(np.ndarray.__getitem__, self._tables, observed.rows)])
        pairs = zip(self.lookups, observed.rows, strict=True)
        rows = [lookup.select(row, observed.likelihoods, arithmetic) for lookup, row in pairs]
        return self.plan.slots([belief, *rows])

    def _weigh(self, joint: FloatArray, observed: PartEvidence, arithmetic: Arithmetic) -> FloatArray:
        """Apply the findings on carried nodes."""
        for name, values in observed.likelihoods.items():
            if name in self._axis:
                by_state = joint.reshape(math.prod(self._shape[: self._axis[name]]), len(values), -1)
                joint = arithmetic.multiply(by_state, arithmetic.lift(values[:, None])).ravel()
        return joint

    @cached_property
    def _ones(self) -> FloatArray:
        return np.ones(self.joint_states)

    @cached_property
    def _gradients(self) -> list[tuple[View, tuple[Join, ...]]]:
        views = [self.plan.gradient(number) for number in range(len(self.lookups) + 1)]
        return [(view, self.plan.joins_for([view])) for view in views]
