"""A slice of a network as numbered variables, and tables over them."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple, NoReturn, TypeAlias

from edge.core.arrays import FloatArray
from edge.core.errors import InputError
from edge.model.graph import carried
from edge.model.network import Node

MAX_BYTES = 256 * 2**20
"""For the tables that one step or one query works on."""

MAX_HISTORY_BYTES = 2**30
"""For the beliefs that smoothing and the most likely path keep of every slice."""

_PARTICLES = " Or filter with particles: `--particles 2000`, or `particles = 2000` in a profile."

Scope: TypeAlias = tuple[int, ...]
"""The variable of each axis."""


class TooLarge(InputError):
    """Exact inference would pass the memory limit."""


class Factor(NamedTuple):
    scope: Scope
    table: FloatArray


class Variables:
    """Numbers for the carried nodes in the slice before, then all nodes now, then any that a plan adds."""

    def __init__(
        self,
        nodes: Mapping[str, Node],
        source: str,
        linking: Iterable[str] = (),
        max_bytes: float = MAX_BYTES,
    ) -> None:
        """`linking` names the carried nodes, where the links among `nodes` alone do not show them all."""
        self.nodes, self.source = nodes, source
        self.names: list[str] = []
        self.sizes: list[int] = []
        self.before = {name: self.add(name, len(nodes[name].states)) for name in linking or carried(nodes)}
        self.now = {name: self.add(name, len(node.states)) for name, node in nodes.items()}
        self.carried_in: Scope = tuple(self.before.values())
        self.carried_out: Scope = tuple(self.now[name] for name in self.before)
        if self.size(self.carried_out) * 8 > max_bytes:
            self.refuse(self.carried_out)

    def add(self, name: str, size: int) -> int:
        self.names.append(name)
        self.sizes.append(size)
        return len(self.sizes) - 1

    def shape(self, scope: Iterable[int]) -> tuple[int, ...]:
        return tuple(map(self.sizes.__getitem__, scope))

    def size(self, scope: Iterable[int]) -> int:
        return math.prod(map(self.sizes.__getitem__, scope))

    def families(self, first: bool) -> list[Factor]:
        """Each node's table, for slice 0 or for any later one."""
        factors = []
        for name, node in self.nodes.items():
            table, parents = node.table, node.parents
            if first and node.initial is not None:
                table, parents = node.initial, tuple(parent for parent in parents if not parent.previous)
            scope = [(self.before if parent.previous else self.now)[parent.name] for parent in parents]
            factors.append(Factor((*scope, self.now[name]), table))
        return factors

    def refuse(self, scope: Iterable[int]) -> NoReturn:
        scope = sorted(scope)
        names = list(dict.fromkeys(self.names[variable] for variable in scope if self.names[variable]))
        advice = _PARTICLES if self.before else ""
        raise TooLarge(
            f"{self.source}: exact inference would pass the memory limit of {MAX_BYTES >> 20} MiB. It needs "
            f"tables of 10^{math.log10(self.size(scope)):.1f} entries over these nodes together: "
            f"{', '.join(names[:60])}{', ...' if len(names) > 60 else ''}. "
            f"Give them fewer states, or remove the links that tie them to each other.{advice}"
        )


def check_history_fits(slices: int, numbers_per_slice: int, source: str) -> None:
    if slices > (most := MAX_HISTORY_BYTES // (8 * numbers_per_slice)):
        raise InputError(
            f"{source}: looking back over {slices:,} slices would pass the memory limit of "
            f"{MAX_HISTORY_BYTES >> 20} MiB. Cut the evidence into pieces of at most {most:,} slices."
        )
