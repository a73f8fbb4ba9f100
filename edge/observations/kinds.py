"""The kinds of observation that a profile can name."""

from edge.observations.base import Observation
from edge.observations.bins import Bins, NamedState
from edge.observations.classifier import Classifier
from edge.observations.density import Density, Residual

KINDS: tuple[type[Observation], ...] = (Bins, NamedState, Density, Residual, Classifier)
