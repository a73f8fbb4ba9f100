"""The channels that a profile cannot do without, where it does not say so itself."""

from collections.abc import Iterable, Mapping
from typing import Any

from edge.observations.base import Observation
from edge.observations.classifier import Classifier
from edge.observations.density import Density
from edge.signals.base import Signal, feature_name
from edge.signals.generic.sole import SoleFeature


def implied_needs(
    channels: Iterable[str], signals: Mapping[str, Signal[Any]], observations: Iterable[Observation]
) -> tuple[tuple[str, ...], ...]:
    """For each observation, those without which it gives no evidence. Empty if one has no such."""
    required: dict[str, tuple[str, ...]] = {channel: (channel,) for channel in channels}

    def of(features: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(channel for feature in features for channel in required[feature]))

    for name, signal in signals.items():
        # Other signals may make do with any of their channels.
        own = (*signal.channels(), *of(signal.inputs())) if isinstance(signal, SoleFeature) else ()
        required |= {feature_name(name, key): own for key in signal.features()}
    groups = dict.fromkeys(of(_required_features(observation)) for observation in observations)
    return tuple(groups) if all(groups) else ()


def _required_features(observation: Observation) -> tuple[str, ...]:
    when = (observation.when,) if observation.when else ()
    if isinstance(observation, Classifier):
        return when
    return (*(observation.inputs() if isinstance(observation, Density) else observation.inputs()[:1]), *when)
