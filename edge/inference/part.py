"""The plan for one independent part of a network, and the arithmetic of one slice of it.

All that a slice is given and all that it yields lie in one list of slots, which the parts share. A part's
number is the slot of its weights after the slice.
"""

import functools
import math

import numpy as np

from edge.core.arrays import FloatArray
from edge.inference.arithmetic import LOGS, PLAIN, SMALLEST_SAFE
from edge.inference.contraction import Contraction, contract
from edge.inference.factors import Factor, TooLarge, Variables
from edge.inference.lookups import Room, least_positive, plan_lookups
from edge.inference.marginals import marginals
from edge.inference.operations import Slots, run, split
from edge.inference.prediction import Predictor
from edge.inference.program import Program
from edge.inference.transition import PlacedLookup, worthwhile_transition
from edge.inference.weights import RESCALE_BELOW, Weights

_MAX_PROGRAMS = 64
_ARRAY_BYTES = 150
_MAX_MATRIX_STATES = 16
"""Up to here, a step takes as long as its calls to numpy, so it is made one product with a matrix."""
_MAX_READOUT_ENTRIES = 2**14


class Part:
    def __init__(
        self, number: int, variables: Variables, first: bool, room: Room, blank: Slots, given: str | None
    ) -> None:
        """Adds its own slots to `blank`. `given` is the input that its stage is conditioned on."""

        def slot(value: object = None) -> int:
            blank.append(value)
            return len(blank) - 1

        self.number, self.variables, self._first = number, variables, first
        self.lookups = plan_lookups(variables, first, room)
        self.joint_states = variables.size(variables.carried_out)
        self._marginals = marginals(variables.shape(variables.carried_out))

        self.before_slot, self.sums_slot, self._program_slot = slot(), slot(), slot()
        self._readouts_slot, self._matrix_slot, self._usual_slot = slot(), slot(), slot()
        self.soft_slot = slot(0)
        """A bit for each node that has a likelihood."""
        self.shrink_slot = slot(math.prod(least_positive(lookup.table) for lookup in self.lookups))
        """The slice multiplies no possible state by less."""
        self.row_slots = [slot(0) for _ in self.lookups]
        self.likelihood_slots = {name: slot() for name in variables.nodes}
        self._carried_slot, self._ones = slot(), slot(np.ones(self.joint_states))
        """The first holds the likelihoods on carried nodes, as one over their joint states."""

        self._belief = len(blank)
        scopes = [() if first else variables.carried_in, *(lookup.scope for lookup in self.lookups)]
        only_carried = set().union(*scopes) == {*variables.carried_in, *variables.carried_out}
        self._is_small = only_carried and 1 < self.joint_states <= _MAX_MATRIX_STATES
        self.plan = plan = Contraction(
            scopes, variables.carried_out, variables, self._belief, first_last=self._is_small
        )
        if self._is_small:
            assert not plan.inputs[0].axes and not plan.result.axes
            identity = np.eye(self.joint_states)
            self._with_sums = np.vstack([self._marginals(identity), identity]) if self._marginals else None
            self._joint_rows = slice(-self.joint_states, None)
        self._transition = None
        if not first and not self._is_small:
            placed = list(map(PlacedLookup, self.lookups, self.row_slots, (v.slot for v in plan.inputs[1:])))
            self._transition = worthwhile_transition(variables, plan, placed, self.likelihood_slots, given)
        blank += plan.slots([None] * len(scopes))
        self.bytes = 24 * plan.entries + sum(lookup.table.nbytes for lookup in self.lookups)
        self.bytes += self._transition.bytes if self._transition else 0
        plan.shapes[self._belief] = (1 if first else self.joint_states,)
        plan.shapes[plan.seed] = (self.joint_states,)
        plan.shapes |= {view.slot: view.shape for view in plan.inputs[1:] if not view.axes}
        self._result, self._flatten = plan.result.slot, plan.result.arrange(plan.shapes.get(plan.result.slot))
        self._readouts: dict[str, tuple[FloatArray, list[str]] | None] = {}
        self._parents = {parent.name for node in variables.nodes.values() for parent in node.parents}
        self._programs: dict[int, Program] = {}
        self._coded = {
            name: (index, stride, len(variables.nodes[name].states))
            for index, lookup in enumerate(self.lookups)
            for name, stride in lookup.strides.items()
        }

    @property
    def prepared_bytes(self) -> int:
        """About what `prepare` adds to the slots."""
        _, evidence_only = split(self.plan.operations(PLAIN), self._belief)
        entries = sum(math.prod(self.plan.shapes[operation[-1]]) for operation in evidence_only)
        entries += 2 * self.joint_states**2 if self._is_small else 0
        entries += self.joint_states if self._transition else 0
        return 8 * entries + _ARRAY_BYTES * (len(self.lookups) + len(evidence_only) + 2)

    @functools.cached_property
    def predictor(self) -> Predictor | None:
        try:
            return Predictor(self.variables)
        except TooLarge:
            return None

    def prepare(self, slots: Slots, plain: bool = True) -> None:
        """Look up the rows for the evidence, and do all the arithmetic that needs no belief."""
        key = slots[self.soft_slot] if plain else ~slots[self.soft_slot]
        if (program := self._programs.get(key)) is None:
            if len(self._programs) == _MAX_PROGRAMS:
                self._programs.clear()
            soft = {name: slot for name, slot in self.likelihood_slots.items() if slots[slot] is not None}
            lookups = zip(self.lookups, self.row_slots, strict=True)
            self._programs[key] = program = Program(
                self.variables, self.plan, lookups, soft, self._carried_slot, PLAIN if plain else LOGS
            )
        for table, row, slot in program.rows:
            slots[slot] = table[slots[row]] if plain else LOGS.lift(table[slots[row]])
        run(program.preparation, slots)
        slots[self._program_slot], slots[self._readouts_slot] = program, {}
        if self._is_small:
            slots[self._matrix_slot] = self._matrix(slots) if plain and not program.weighs_carried else None
        elif self._transition:
            carried = slots[self._carried_slot] if program.weighs_carried else None
            is_safe = plain and slots[self.shrink_slot] > SMALLEST_SAFE
            slots[self._usual_slot] = (
                self._transition.usual_step(slots, carried, self.state) if is_safe else None
            )

    def _matrix(self, slots: Slots) -> FloatArray:
        """From the weights before to the sums for each carried node, and under those the weights after."""
        [(_, slot, arrange, *_)] = slots[self._program_slot].forward
        matrix: FloatArray = arrange(slots[slot]) if arrange else slots[slot]
        return matrix if self._with_sums is None else self._with_sums.dot(matrix)

    def advance(self, before: Weights, slots: Slots, floor: bool) -> bool:
        """The slots must be prepared. False if the evidence is impossible."""
        slots[self.before_slot], shrink, least = before, slots[self.shrink_slot], before.least
        if least * shrink <= SMALLEST_SAFE or (floor and least <= RESCALE_BELOW):
            before = (before.floored(shrink) if floor else before).ready_for(shrink)
            if not (least := before.least):
                self.prepare(slots, plain=False)
        slots[self._belief], log_scale = before.values, before.log_scale
        if (matrix := slots[self._matrix_slot]) is not None:
            sums = matrix.dot(before.values)
            values = sums[self._joint_rows] if self._marginals else sums
        elif usual := slots[self._usual_slot]:
            matrix, likelihood, shrink, taken_out = usual
            log_scale += taken_out
            values = matrix.dot(before.values) * likelihood
            sums = self._marginals(values) if self._marginals else values
        else:
            values, sums = self._forward(slots)
        slots[self.number] = Weights(values, least * shrink, log_scale)
        slots[self.sums_slot] = sums = sums.tolist()
        return any(sums)

    def _forward(self, slots: Slots) -> tuple[FloatArray, FloatArray]:
        """The weights after the slice, and in plain numbers the sums for each carried node."""
        program = slots[self._program_slot]
        run(program.forward, slots)
        values = self._flatten(slots[self._result]) if self._flatten else slots[self._result]
        if program.weighs_carried:
            values = program.arithmetic.multiply(values, slots[self._carried_slot])
        shares = values if program.arithmetic is PLAIN else LOGS.proportions(values)
        return values, self._marginals(shares) if self._marginals else shares

    def backward(self, after: Weights, slots: Slots, floor: bool) -> Weights:
        """From the likelihood of all that follows this slice, that of this slice too."""
        after = (after.floored() if floor else after).ready_for(shrink := slots[self.shrink_slot])
        slots[self.plan.seed] = after.values
        if not after.least:
            self.prepare(slots, plain=False)
        elif usual := slots[self._usual_slot]:
            matrix, likelihood, shrink, taken_out = usual
            values = (after.values * likelihood).dot(matrix)
            return Weights(values, after.least * shrink, after.log_scale + taken_out)
        program = slots[self._program_slot]
        run(program.backward, slots)
        return Weights(
            self.plan.gradient(0, slots, program.arithmetic), after.least * shrink, after.log_scale
        )

    def state(self, name: str, slots: Slots) -> int | None:
        """The certain finding on a node that is not carried."""
        index, stride, size = self._coded[name]
        code: int = slots[self.row_slots[index]] // stride % (size + 1)
        return code - 1 if code else None

    def shares(self, name: str, slots: Slots) -> list[float]:
        """The belief of a node that is not carried, up to a factor."""
        readouts, weights = slots[self._readouts_slot], slots[self.number]
        if name not in readouts:
            if (state := self.state(name, slots)) is not None:
                return [float(other == state) for other in range(self._coded[name][2])]
            readouts[name] = self._readout(name, slots)
        if (matrix := readouts[name]) is None or not weights.least:
            return self._shares_by_gradient(name, self._coded[name][0], slots)
        shares: list[float] = matrix.dot(weights.values).tolist()
        return shares

    def _readout(self, name: str, slots: Slots) -> FloatArray | None:
        """The matrix from the weights to an unobserved node's belief, if there is one for this evidence."""
        if name not in self._readouts:
            self._readouts[name] = self._plan_readout(name)
        if (readout := self._readouts[name]) is None or slots[self.likelihood_slots[name]] is not None:
            return None
        matrix, inputs = readout
        for parent in inputs:
            if (state := self.state(parent, slots)) is None:
                return None
            matrix = matrix[state]
        return matrix

    def _plan_readout(self, name: str) -> tuple[FloatArray, list[str]] | None:
        """For a leaf: its table as a matrix by the joint states, for each state of its other parents.

        While those parents are certain and the leaf is unobserved, its belief is that times the weights.
        """
        variables, node = self.variables, self.variables.nodes[name]
        inputs = [parent.name for parent in node.parents if parent.name not in variables.before]
        scope = (*(variables.now[other] for other in (*inputs, name)), *variables.carried_out)
        if (
            self._first
            or name in self._parents
            or any(parent.previous for parent in node.parents)
            or variables.size(scope) > _MAX_READOUT_ENTRIES
        ):
            return None
        family = Factor(
            tuple(variables.now[other] for other in (*(p.name for p in node.parents), name)), node.table
        )
        ones = Factor(variables.carried_out, np.ones(self.joint_states))
        table = contract([family, ones], scope, variables, PLAIN)
        return np.ascontiguousarray(table).reshape(*table.shape[: len(inputs) + 1], -1), inputs

    def _shares_by_gradient(self, name: str, index: int, slots: Slots) -> list[float]:
        """Each state's share is the probability of all the evidence if that state were observed too."""
        program: Program = slots[self._program_slot]
        arithmetic, lift = program.arithmetic, program.arithmetic.lift
        table, likelihoods = program.by_state.get(name) or program.plan_by_state(name, self.lookups[index])
        rows = lift(table[slots[self.row_slots[index]]])
        for slot in likelihoods:
            rows = arithmetic.matmul(lift(slots[slot]), rows)
        if slots[seed := self.plan.seed] is None:
            if slots[self._usual_slot]:  # The step went without the plan.
                run(program.forward, slots)
            slots[seed] = slots[self._carried_slot] if program.weighs_carried else lift(slots[self._ones])
        sums = arithmetic.dot(rows, self.plan.gradient(index + 1, slots, arithmetic))
        if (own := slots[self.likelihood_slots[name]]) is not None:
            sums = arithmetic.multiply(sums, lift(own))
        shares: list[float] = arithmetic.proportions(sums).tolist()
        return shares
