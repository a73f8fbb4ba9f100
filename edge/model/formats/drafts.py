"""Nodes as a file declares them, and the one way from there to a checked network."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from edge.core.arrays import FloatArray
from edge.core.errors import suggest
from edge.model.checks import MAX_ENTRIES, MAX_NODES, MAX_PARENTS, MAX_STATES, checked
from edge.model.formats import LineError
from edge.model.formats.source import quoted
from edge.model.linking import linked
from edge.model.network import Decision, Network, Node, Parent, Utility

LARGEST_ENTRY = 1e300
NOT_FINITE = "its table holds an entry that is undefined or infinite."
_ROUNDING = 1e-3
_ROUGH_SUM = 0.05


@dataclass
class Draft:
    name: str
    line: int
    kind: Literal["chance", "decision", "utility"] = "chance"
    states: tuple[str, ...] = ()
    parents: tuple[Parent, ...] = ()
    cells: FloatArray | None = None
    """In any shape: the last parent changes fastest, and the node's own states faster still."""
    initial: FloatArray | None = None
    edges: tuple[float, ...] | None = None
    values: tuple[float, ...] | None = None
    title: str = ""
    about: str = ""
    past_of: str = ""
    """The node whose past copy this is, in a temporal model that `convert` wrote as two slices."""

    def error(self, problem: str) -> LineError:
        return LineError(self.line, f"node {quoted(self.name)}: {problem}")

    def one_hot(self, indices: Sequence[int]) -> FloatArray:
        if len(indices) * len(self.states) > MAX_ENTRIES:
            raise self.error(f"its table is past the limit of {MAX_ENTRIES:,} entries.")
        return np.equal.outer(indices, range(len(self.states))).astype(float)


class Drafts:
    """The nodes of one file, and what its reader wants the user to know."""

    def __init__(self, path: Path) -> None:
        self.by_name: dict[str, Draft] = {}
        self.about = ""
        self._path = path
        self._notes: dict[str, dict[str, None]] = {}
        self._sizes: dict[str, int] = {}
        self._total_size = 0

    def add(self, draft: Draft) -> Draft:
        if not draft.name:
            raise LineError(draft.line, "a node has no name.")
        if draft.name in self.by_name:
            raise draft.error(f"is already defined on line {self.by_name[draft.name].line}.")
        if len(self.by_name) == MAX_NODES:
            raise draft.error(f"is past the limit of {MAX_NODES:,} nodes.")
        if draft.kind != "utility" and not 1 <= len(draft.states) <= MAX_STATES:
            raise draft.error(f"has {len(draft.states)} states, and needs between 1 and {MAX_STATES:,}.")
        if len(set(draft.states)) < len(draft.states) or "" in draft.states:
            raise draft.error("each of its states needs a name of its own.")
        self.by_name[draft.name] = draft
        return draft

    def named(self, name: str, line: int) -> Draft:
        if name not in self.by_name:
            raise LineError(line, f"node {quoted(name)} is not defined. {suggest(name, self.by_name)}")
        return self.by_name[name]

    def note(self, remark: str, subject: str) -> None:
        """One note lists all the subjects of the same remark."""
        self._notes.setdefault(remark, {})[subject] = None

    def shape(self, draft: Draft) -> tuple[int, ...]:
        """Of its table. Call this before building one: a few bytes can declare tables of any size."""
        if len(draft.parents) > MAX_PARENTS:
            raise draft.error(f"has more than {MAX_PARENTS} parents.")
        shape = []
        for name, _ in draft.parents:
            if name not in self.by_name:
                raise draft.error(f"its parent {quoted(name)} is not defined. {suggest(name, self.by_name)}")
            if self.by_name[name].kind == "utility":
                raise draft.error(f'its parent "{name}" is a utility node, and those cannot have children.')
            shape.append(len(self.by_name[name].states))
        if draft.kind == "decision":
            return ()
        if draft.kind == "chance":
            shape.append(len(draft.states))
        self._total_size += math.prod(shape) - self._sizes.get(draft.name, 0)
        self._sizes[draft.name] = math.prod(shape)
        if self._total_size > MAX_ENTRIES:
            raise draft.error(f"its table takes the file past the limit of {MAX_ENTRIES:,} entries.")
        return tuple(shape)

    def make_uniform(self, draft: Draft) -> None:
        draft.cells = np.full(self.shape(draft), 1 / len(draft.states))
        self.note("Without a table in the file, so all states are equally likely", draft.name)

    def network(self, weights: bool = False) -> Network:
        """`weights`: the format lets a row have any sum."""
        if not self.by_name:
            raise LineError(1, "the file defines no nodes.")
        for draft in self.by_name.values():
            shape = self.shape(draft)
            if draft.kind != "decision":
                draft.cells = shaped(draft, draft.cells, shape)
        nodes, decisions, utilities = {}, {}, {}
        for name, draft in self.by_name.items():
            parent_names = tuple(parent.name for parent in draft.parents)
            if draft.kind != "chance" and any(parent.previous for parent in draft.parents):
                raise draft.error(f"a {draft.kind} node cannot have a temporal link.")
            if draft.kind == "decision" or draft.cells is None:
                decisions[name] = Decision(name, draft.states, parent_names, draft.title)
            elif draft.kind == "utility":
                utilities[name] = Utility(name, parent_names, draft.cells, draft.title)
            else:
                nodes[name] = self._node(draft, draft.cells, weights)
        notes = tuple(f"{remark}: {', '.join(subjects)}." for remark, subjects in self._notes.items())
        network = checked(Network(nodes, decisions, utilities, str(self._path), notes, self.about.strip()))
        links = {name: draft.past_of for name, draft in self.by_name.items() if draft.past_of}
        return linked(network, links) if links else network

    def _node(self, draft: Draft, cells: FloatArray, weights: bool) -> Node:
        table = self._normalised(draft, cells, draft.parents, weights)
        initial = None
        if draft.initial is not None:
            present = tuple(parent for parent in draft.parents if not parent.previous)
            shape = [len(self.by_name[name].states) for name in (*(p.name for p in present), draft.name)]
            initial = self._normalised(draft, shaped(draft, draft.initial, shape), present, weights)
        return Node(
            draft.name,
            draft.states,
            draft.parents,
            table,
            initial,
            draft.edges,
            draft.values,
            draft.title,
            draft.about.strip(),
        )

    def _normalised(
        self, draft: Draft, table: FloatArray, parents: Sequence[Parent], weights: bool
    ) -> FloatArray:
        if (table < 0).any():
            raise draft.error(f"its table holds the negative probability {table.min():g}.")
        sums = table.sum(axis=-1)
        if (empty := sums == 0).any():
            if (needed := empty & self._possible_cases(parents)).any():
                raise draft.error(f"has no probabilities{self._first_case(parents, needed)}.")
            self.note("Rows left empty for cases that cannot occur are filled in evenly", draft.name)
            table = np.where(empty[..., None], sums.max() / len(draft.states) or 1.0, table)
            sums = table.sum(axis=-1)
        if (abs(sums - 1) > _ROUNDING).any():
            whole = 100 if sums.min() > 50 else 1
            if not weights and (wrong := abs(sums / whole - 1) > _ROUGH_SUM).any():
                case = self._first_case(parents, wrong)
                raise draft.error(f"its probabilities{case} add up to {sums[wrong][0]:g}, not {whole}.")
            self.note("Rows are rescaled to add up to 1", draft.name)
        normalised: FloatArray = table / sums[..., None]
        return normalised

    def _possible_cases(self, parents: Sequence[Parent]) -> NDArray[np.bool_]:
        """False where one parent's own table rules its state out, given the others."""
        axes = {parent: axis for axis, parent in enumerate(parents)}
        possible = np.ones([len(self.by_name[name].states) for name, _ in parents], dtype=bool)
        for parent in parents:
            draft = self.by_name[parent.name]
            if draft.cells is not None and draft.initial is None and not parent.previous:
                family = [axes.get(p, len(parents) + i) for i, p in enumerate((*draft.parents, parent))]
                own = list(range(len(parents)))
                shared = sorted({axis for axis in family if axis in own})
                support = np.einsum(draft.cells > 0, family, shared)
                possible = np.einsum(possible, own, support, shared, own)
        return possible

    def _first_case(self, parents: Sequence[Parent], chosen: NDArray[np.bool_]) -> str:
        case = zip(parents, np.argwhere(chosen)[0], strict=True)
        states = ", ".join(f"{name}={self.by_name[name].states[index]}" for (name, _), index in case)
        return f" for {states}" if states else ""


def shaped(draft: Draft, cells: FloatArray | None, shape: Sequence[int]) -> FloatArray:
    if cells is None:
        raise draft.error("has no table.")
    if cells.size != math.prod(shape):
        sizes = f" ({' × '.join(map(str, shape))})" if len(shape) > 1 else ""
        raise draft.error(f"its table has {cells.size} entries, and needs {math.prod(shape)}{sizes}.")
    if not (abs(cells) < LARGEST_ENTRY).all():
        raise draft.error(NOT_FINITE)
    return cells.reshape(shape)


def same_slice(names: Iterable[str]) -> tuple[Parent, ...]:
    return tuple(Parent(name) for name in names)
