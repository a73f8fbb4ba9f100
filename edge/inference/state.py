"""What a filter tells of itself, whether it is exact or uses particles."""

from dataclasses import dataclass

import msgspec

from edge.core.arrays import FloatArray
from edge.inference.weights import Weights


class Particles(msgspec.Struct, frozen=True):
    """Distinct joint states of the carried nodes."""

    seed: int
    """With a slice's number, it sets the generator for that slice."""
    states: bytes
    """Particles by carried nodes."""
    weights: FloatArray
    variances: FloatArray
    complete: bool


class FilterState(msgspec.Struct, frozen=True, omit_defaults=True):
    """What went into the latest slice. Computing it again restores the belief of every node, bit for bit."""

    slice: int
    before: list[Weights]
    evidence: dict[str, str | list[float]]
    particles: Particles | None = None
    """In place of `before`."""


@dataclass(frozen=True)
class Cost:
    joint_states: int
    """Summed over the independent parts, or the number of particles."""
    bytes: int
    multiply_adds: int
    """Per step."""
