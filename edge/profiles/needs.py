"""The channels that a profile's observations cannot do without."""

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
    groups = _groups(channels, signals, observations, with_held=True)
    return groups if all(groups) else ()


def simultaneous_needs(
    channels: Iterable[str], signals: Mapping[str, Signal[Any]], observations: Iterable[Observation]
) -> tuple[tuple[str, ...], ...]:
    """The sets of channels that give evidence only in a slice that has a reading of each."""
    groups = _groups(channels, signals, observations, with_held=False)
    return tuple(dict.fromkeys(tuple(sorted(group)) for group in groups if len(group) > 1))


def _groups(
    channels: Iterable[str],
    signals: Mapping[str, Signal[Any]],
    observations: Iterable[Observation],
    with_held: bool,
) -> tuple[tuple[str, ...], ...]:
    required: dict[str, tuple[str, ...]] = {channel: (channel,) for channel in channels}

    def of(features: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(channel for feature in features for channel in required[feature]))

    for name, signal in signals.items():
        # Other signals may make do with any of their channels.
        needs_all = isinstance(signal, SoleFeature) and (with_held or not signal.holds)
        own = (*signal.channels(), *of(signal.inputs())) if needs_all else ()
        required |= {feature_name(name, key): own for key in signal.features()}
    return tuple(dict.fromkeys(of(_required_features(observation)) for observation in observations))


def _required_features(observation: Observation) -> tuple[str, ...]:
    when = (observation.when,) if observation.when else ()
    if isinstance(observation, Classifier):
        return when
    return (*(observation.inputs() if isinstance(observation, Density) else observation.inputs()[:1]), *when)
