"""A Gaussian or Student-t density for each state, of a feature or of its distance from a curve."""

import functools
import itertools
import math
from collections.abc import Callable, Mapping
from typing import Annotated, ClassVar

import msgspec
import numpy as np

from edge.core.arrays import FloatArray
from edge.model.network import Finding, Node
from edge.observations.base import Observation, Weigh, likelihoods
from edge.signals.run import Feature, Run

_Finite = Annotated[float, msgspec.Meta(ge=-1e30, le=1e30)]
_MAX_Z = 1e100


class StateDensity(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    mean: _Finite
    sd: Annotated[float, msgspec.Meta(ge=1e-30, le=1e30)]
    """For Student's t, the scale."""


class Curve(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Straight between its points, and level beyond them."""

    x: tuple[_Finite, ...] = ()
    y: tuple[_Finite, ...] = ()

    def __post_init__(self) -> None:
        if len(self.y) not in (0, len(self.x)) or any(a >= b for a, b in itertools.pairwise(self.x)):
            raise ValueError("a curve needs ascending x, and one y for each.")


class Density(Observation, frozen=True, kw_only=True, tag="density"):
    soft: ClassVar[bool] = True
    learned_keys: ClassVar[tuple[str, ...]] = ("states",)

    feature: str
    states: dict[str, StateDensity] = msgspec.field(default_factory=dict)
    dof: Annotated[float, msgspec.Meta(ge=1, le=1000)] | None = None
    """Student's degrees of freedom. Without them the densities are Gaussian."""
    clip: tuple[float, float] = (-math.inf, math.inf)
    """The sensor's limits. A value at one says only that the truth lies there or beyond."""
    weight: Annotated[float, msgspec.Meta(gt=0, le=1)] = 1.0
    """The power to which the likelihood is raised: 1/n if only every n-th slice is news."""

    def __post_init__(self) -> None:
        if not self.clip[0] < self.clip[1]:
            raise ValueError("clip is the lower limit and then the upper one.")

    def inputs(self) -> tuple[str, ...]:
        return (self.feature,)

    def blank(self, node: Node) -> str | None:
        return "states" if set(self.states) < set(node.states) else None

    def expected(self, value: Callable[[str], FloatArray]) -> FloatArray | float:
        """What each state's mean is added to."""
        return 0.0

    def bind(self, node: Node, features: Mapping[str, Feature]) -> Weigh:
        if set(self.states) != set(node.states):
            raise ValueError(f'"states" must give a mean and an sd for each of: {", ".join(node.states)}.')
        means = np.array([self.states[state].mean for state in node.states])
        sds = np.array([self.states[state].sd for state in node.states])

        def weigh(run: Run) -> list[Finding | None]:
            logs = self.log_densities(run.value(self.feature), self.expected(run.value), means, sds)
            return likelihoods(self.weight * logs)

        return weigh

    def log_densities(
        self, values: FloatArray, expected: FloatArray | float, means: FloatArray, sds: FloatArray
    ) -> FloatArray:
        """Slices by states."""
        low, high = self.clip
        z = (((values.clip(low, high) - expected)[:, None] - means) / sds).clip(-_MAX_Z, _MAX_Z)
        logs = log_density(z, self.dof) - np.log(sds)
        for clipped, sign in ((values >= high, 1), (values <= low, -1)):
            if clipped.any():
                logs[clipped] = log_tail(sign * z[clipped], self.dof)
        return logs


class Residual(Density, frozen=True, kw_only=True, tag="residual"):
    learned_keys: ClassVar[tuple[str, ...]] = ("states", "curves")

    curves: Annotated[dict[str, Curve], msgspec.Meta(min_length=1)]
    """By the feature that is each one's x. Their sum is the value to expect."""

    def inputs(self) -> tuple[str, ...]:
        return (self.feature, *self.curves)

    def blank(self, node: Node) -> str | None:
        return super().blank(node) if all(curve.y for curve in self.curves.values()) else "curves"

    def expected(self, value: Callable[[str], FloatArray]) -> FloatArray | float:
        # Adding 0 * x keeps a missing x missing on a curve of one point.
        return sum(np.interp(x := value(name), c.x, c.y) + 0 * x for name, c in self.curves.items())

    def subject(self, features: Mapping[str, Feature]) -> str:
        given = " and ".join(f"{features[name].about or name} at {{{name}}}" for name in self.curves)
        return f"{super().subject(features)} with {given}"


def log_density(z: FloatArray, dof: float | None) -> FloatArray:
    if dof is None:
        return -0.5 * (z * z + math.log(2 * math.pi))
    scale = math.lgamma((dof + 1) / 2) - math.lgamma(dof / 2) - math.log(dof * math.pi) / 2
    logs: FloatArray = scale - (dof + 1) / 2 * np.log1p(z * z / dof)
    return logs


def log_tail(z: FloatArray, dof: float | None) -> FloatArray:
    """The logarithm of the chance of exceeding z, by quadrature: the device has no scipy."""
    size = np.abs(z)[..., None]
    # The distance over which the density falls off, so that the points follow any tail.
    reach = 1 / (1 + size) if dof is None else (dof + size * size) / (dof + (dof + 1) * size)
    points, weights = _quadrature()
    u = (points + 1) / 2
    at_z = log_density(size, dof)
    ratios = np.exp(log_density(size + reach * u / (1 - u), dof) - at_z)
    beyond = at_z[..., 0] + np.log((ratios * reach * weights / (2 * (1 - u) ** 2)).sum(axis=-1))
    tails: FloatArray = np.where(z >= 0, beyond, np.log1p(-np.exp(np.minimum(beyond, -0.5))))
    return tails


@functools.cache
def _quadrature() -> tuple[FloatArray, FloatArray]:
    """Points and weights. Finding them loads 2 MiB of libraries, so it waits for a clipped reading."""
    return np.polynomial.legendre.leggauss(48)
