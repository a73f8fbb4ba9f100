"""The exact plan for one kind of slice, slice 0 or any later one, over all the parts of a network."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from edge.core.messages import Beliefs
from edge.inference.conditioning import Conditioning, without_idle_parents
from edge.inference.evidence import impossible, scaled_likelihood
from edge.inference.factors import MAX_BYTES, Variables
from edge.inference.lookups import Room
from edge.inference.operations import Slots
from edge.inference.part import Part
from edge.inference.state import Cost, FilterState
from edge.inference.weights import Weights
from edge.model.findings import find_node
from edge.model.network import Evidence, Finding, Network, Node

_STEPS_WORTH_A_MATRIX = 16
_FLOAT = np.dtype(np.float64)
_MAX_LOOKUP_ENTRIES = 2**17
_ENTRIES_IN_ALL = 2**23
_MAX_PREPARED_BYTES = 2**19


class _NodeSlots(NamedTuple):
    """Where the findings on one node go."""

    node: Node
    part: Part
    slot: int
    bit: int


class Stage:
    longest_skip = math.inf

    def __init__(
        self, network: Network, first: bool, floor: bool = False, state: str | None = None, lazy: bool = False
    ) -> None:
        """With `state`, it is only for slices in which the network's conditioning input has that one.

        If there is such an input, a `lazy` stage leaves slices with evidence to those of `for_slice`.
        """
        self.nodes, self.source, self._network, self._floor = network.nodes, network.source, network, floor
        self._conditioning = Conditioning(self.nodes)
        self._conditioned: dict[str | None, Stage] = {}
        self._delegates = lazy and self._conditioning.input is not None
        # Slice 0 is computed once, so there is nothing to gain from preparing it.
        room = 0 if first or self._delegates else min(_MAX_LOOKUP_ENTRIES, _ENTRIES_IN_ALL // len(self.nodes))
        # Packing saves a call and no more, so it gets less room. So do stages of which there are several.
        rooms = (
            Room(room, room // 4, room // 4) if state is None else Room(room // 16, room // 16, room // 32)
        )
        groups = self._conditioning.parts(state)
        given = None
        if state is not None and self._conditioning.input:
            given = self._conditioning.input.name
            groups = [{name: without_idle_parents(node) for name, node in one.items()} for one in groups]
        self.parts: list[Part] = []
        self._blank: Slots = [None] * len(groups)
        self._by_node: dict[str, _NodeSlots] = {}
        self._codes: dict[str, dict[str, tuple[int, int]]] = {}
        """For a node and its state: the slot of a lookup's row number, and what to add to it."""
        self._places: dict[str, tuple[Part, int | None, slice, list[tuple[str, int]], dict[str, float]]] = {}
        """For a node: the slot of its part's sums if it is carried, where its own lie, and a blank belief."""
        spare_bytes = MAX_BYTES
        for number, nodes in enumerate(groups):
            self._add(Part(number, Variables(nodes, self.source), first, rooms, self._blank, given))
            if (spare_bytes := spare_bytes - self.parts[-1].bytes) < 0:
                largest = max(self.parts, key=lambda part: part.bytes).variables
                largest.refuse(largest.carried_out or largest.now.values())
        self._prepared: dict[tuple[Finding, ...], Slots] = {}
        """By certain evidence, of which a monitor sees the same few combinations again and again."""
        entry_bytes = 24 * len(self._blank) + sum(part.prepared_bytes for part in self.parts)
        self._most_prepared = _MAX_PREPARED_BYTES // (1 if state is None else 2) // entry_bytes

    def _add(self, part: Part) -> None:
        self.parts.append(part)
        for position, (name, slot) in enumerate(part.likelihood_slots.items()):
            self._by_node[name] = _NodeSlots(self.nodes[name], part, slot, 1 << position)
        for lookup, slot in zip(part.lookups, part.row_slots, strict=True):
            for name, stride in lookup.strides.items():
                coded = enumerate(self.nodes[name].states, 1)
                self._codes[name] = {state: (slot, code * stride) for code, state in coded}
        carried = itertools.count()
        for name in part.variables.before | part.variables.now:
            is_carried, states = name in part.variables.before, self.nodes[name].states
            places = list(zip(states, carried if is_carried else itertools.count(), strict=False))
            span, blank = slice(places[0][1], places[-1][1] + 1), dict.fromkeys(states, 0.0)
            self._places[name] = part, part.sums_slot if is_carried else None, span, places, blank

    def for_slice(self, evidence: Evidence) -> "Stage":
        """The quickest stage for this evidence. Each is planned when it is first needed."""
        if not self._delegates or not evidence:
            return self
        if (state := self._conditioning.state_in(evidence)) not in self._conditioned:
            self._conditioned[state] = Stage(self._network, False, self._floor, state)
        return self._conditioned[state]

    def observe(self, evidence: Evidence) -> Slots:
        """New slots, with all that follows from the evidence alone."""
        try:
            slots = self._prepared.get(key := (*evidence, *evidence.values()))
        except TypeError:  # A likelihood is no key, and would seldom recur.
            return self._prepare(evidence)
        if slots is None:
            if len(self._prepared) > self._most_prepared:
                self._prepared.clear()
            self._prepared[key] = slots = self._prepare(evidence)
        return slots.copy()

    def _prepare(self, evidence: Evidence) -> Slots:
        slots, codes = self._blank.copy(), self._codes
        for name, finding in evidence.items():
            if isinstance(finding, str):
                try:
                    slot, offset = codes[name][finding]
                    slots[slot] += offset
                    continue
                except KeyError:  # A carried node has no codes, and nor has a misspelt name.
                    pass
            node, part, slot, bit = self._by_node.get(name) or self._by_node[self._known(name)]
            values, least = scaled_likelihood(node, finding, self.source)
            slots[slot] = np.array(values, _FLOAT)
            slots[part.soft_slot] |= bit
            slots[part.shrink_slot] *= least
        for part in self.parts:
            part.prepare(slots)
        return slots

    def advance(self, number: int, before: Sequence[Weights], evidence: Evidence) -> Slots:
        """The slots begin with the weights of each part, so they can be the next slice's `before`."""
        slots = self.observe(evidence)
        for part in self.parts:
            if not part.advance(before[part.number], slots, self._floor):
                raise impossible(self.source, number, evidence, part.variables.nodes)
        return slots

    def predict(self, before: Sequence[Weights], slices: int) -> list[Weights]:
        """The weights after that many slices without evidence."""
        return [self._predict(part, before[part.number], slices) for part in self.parts]

    def _predict(self, part: Part, weights: Weights, slices: int) -> Weights:
        if slices > _STEPS_WORTH_A_MATRIX and part.predictor:
            return part.predictor.predict(weights, slices)
        for number in range(1, slices + 1):
            part.advance(weights, slots := self.observe({}), floor=False)
            before, weights = weights, slots[part.number]
            if number % 64 == 0:  # Stop once the belief no longer changes.
                old, new = (logs - logs.max() for logs in (before.logs(), weights.logs()))
                if np.allclose(old, new, rtol=0, atol=1e-13):
                    break
        return weights

    def beliefs(self, names: Iterable[str], slots: Slots) -> Beliefs:
        # For so few numbers, plain loops are faster than numpy or a comprehension.
        beliefs = {}
        for name in names:
            part, slot, span, places, blank = self._places.get(name) or self._places[self._known(name)]
            sums = part.shares(name, slots) if slot is None else slots[slot]
            beliefs[name] = belief = blank.copy()
            total = sum(sums[span])
            for state, place in places:
                belief[state] = sums[place] / total
        return beliefs

    def effective_sample_size(self, slots: Slots) -> None:
        return None

    @property
    def cost(self) -> Cost:
        return Cost(
            joint_states=sum(part.joint_states for part in self.parts if part.variables.before) or 1,
            bytes=sum(part.bytes for part in self.parts),
            multiply_adds=sum(join.multiply_adds for part in self.parts for join in part.plan.joins.values()),
        )

    def before(self, state: FilterState) -> list[Weights] | None:
        """None if the state is not one of this network's."""
        sizes = [(part.joint_states if state.slice else 1,) for part in self.parts]
        fits = sizes == [weights.values.shape for weights in state.before]
        return state.before if fits and all(map(Weights.is_belief, state.before)) else None

    def save(self, number: int, slots: Slots) -> FilterState:
        found: dict[str, str | list[float]] = {}
        for name, (node, part, slot, _) in self._by_node.items():
            if slots[slot] is not None:
                found[name] = slots[slot].tolist()
            elif name not in part.variables.before and (state := part.state(name, slots)) is not None:
                found[name] = node.states[state]
        return FilterState(number, [slots[part.before_slot] for part in self.parts], found)

    def _known(self, name: str) -> str:
        return find_node(name, self.nodes, self.source).name
