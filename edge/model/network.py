"""A discrete network as immutable data: static, two-slice, or an influence diagram."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from edge.core.arrays import FloatArray

Finding: TypeAlias = str | Sequence[float] | Mapping[str, float]
"""A state's name, or a likelihood per state."""
Evidence: TypeAlias = Mapping[str, Finding]


class Parent(NamedTuple):
    name: str
    previous: bool = False
    """Whether the link comes from the slice before."""


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    states: tuple[str, ...]
    parents: tuple[Parent, ...]
    table: FloatArray
    """One axis per parent, in order, then the node's own states."""
    initial: FloatArray | None = None
    """Slice 0 of a node with temporal parents: one axis per same-slice parent, then its own states."""
    edges: tuple[float, ...] | None = None
    """Bin edges that discretize a number: one more than the states, ascending or descending."""
    values: tuple[float, ...] | None = None
    """The number that each state stands for."""
    title: str = ""
    about: str = ""
    """The author's description, where the title is only a longer name."""


@dataclass(frozen=True, eq=False)
class Decision:
    name: str
    states: tuple[str, ...]
    parents: tuple[str, ...]
    """What is known when the choice is made."""
    title: str = ""


@dataclass(frozen=True, eq=False)
class Utility:
    name: str
    parents: tuple[str, ...]
    table: FloatArray
    """One axis per parent."""
    title: str = ""


@dataclass(frozen=True, eq=False)
class Network:
    nodes: Mapping[str, Node]
    decisions: Mapping[str, Decision] = field(default_factory=dict)
    utilities: Mapping[str, Utility] = field(default_factory=dict)
    source: str = "model"
    """Where it came from, to open error messages."""
    notes: tuple[str, ...] = ()
    """What a reader wants the user to know about the file, such as parts that play no role in inference."""
    about: str = ""
    """The author's description."""
