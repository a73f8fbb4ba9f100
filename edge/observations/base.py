"""An observation weighs: it turns features into a state of one node, or a likelihood for each state.

It remembers nothing, and all its numbers are in the profile, where `edgemon fit` can learn them.
"""

from collections.abc import Callable, Mapping
from typing import ClassVar, TypeAlias

import msgspec
import numpy as np

from edge.core.arrays import FloatArray
from edge.model.network import Finding, Node
from edge.signals.run import Feature, Run

Weigh: TypeAlias = Callable[[Run], list[Finding | None]]
"""A finding for each slice of a run, or None where it has no evidence."""

MIN_LIKELIHOOD = 1e-12
"""Against the likeliest state. One wild reading must not rule a state out for good."""


class Observation(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="kind"):
    """The settings of one `[observations.NAME]` table."""

    soft: ClassVar[bool] = False
    """Whether it gives likelihoods of a hidden node, not the state of a measured one."""
    learned_keys: ClassVar[tuple[str, ...]] = ()
    """Those that `edgemon fit` writes."""

    node: str
    when: str | None = None
    """A feature or channel that must be 0.5 or more in a slice for there to be evidence."""
    words: dict[str, str] = {}
    """For `because`, by the state that the evidence favours. They replace the node's own."""
    opens: dict[str, str] = {}
    """For findings that leave the cause in doubt: how `because` opens, with `{}` for the usual way."""

    def inputs(self) -> tuple[str, ...]:
        """The features and channels that it weighs."""
        raise NotImplementedError

    def blank(self, node: Node) -> str | None:
        """The key that it lacks numbers for. Until `edgemon fit` has learned them, it cannot be bound."""
        return None

    def bind(self, node: Node, features: Mapping[str, Feature]) -> Weigh:
        """Raises `ValueError` if the settings do not fit the node or the features."""
        raise NotImplementedError

    def subject(self, features: Mapping[str, Feature]) -> str:
        """What a soft observation saw, to open a phrase that the profile has not worded."""
        name = self.inputs()[0]
        return f"{features[name].about or name} is {{{name}}}"


def likelihoods(log_densities: FloatArray) -> list[Finding | None]:
    """From slices by states. A slice with a NaN has no evidence."""
    with np.errstate(invalid="ignore"):
        scaled = np.exp(log_densities - log_densities.max(axis=1, keepdims=True)).clip(min=MIN_LIKELIHOOD)
    missing = np.isnan(scaled).any(axis=1).tolist()
    return [None if absent else row for absent, row in zip(missing, scaled.tolist(), strict=True)]
