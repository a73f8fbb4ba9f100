"""A checked profile. It is immutable, so any number of monitors can share one."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec

from edge.alarms.advice import Advise
from edge.alarms.spec import AlarmSpec, button_channels
from edge.inference.filter import Filter
from edge.model.network import Network
from edge.observations.base import Observation
from edge.observations.observer import Observer
from edge.profiles.channels import LARGEST_READING, ChannelSpec
from edge.profiles.status import StatusTable
from edge.signals.base import Signal, feature_name
from edge.signals.run import Feature


class ForecastSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    node: str
    states: tuple[str, ...]
    horizon_s: Annotated[float, msgspec.Meta(gt=0, le=1e9)]
    about: str = ""


class InitSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What `edgemon init` writes into a first config."""

    monitor: str = "main"
    format: str = "csv"


@dataclass(frozen=True, eq=False)
class Profile:
    name: str
    path: Path
    document: dict[str, Any]
    """The file's content with any overrides, for tools that write a changed copy."""
    about: str
    slice_s: float
    network: Network
    prior: Filter
    """At slice 0. Monitors fork it, and so share its plan."""
    channels: Mapping[str, ChannelSpec]
    needs: tuple[tuple[str, ...], ...]
    simultaneous: tuple[tuple[str, ...], ...]
    """Sets of channels that an observation needs in one slice."""
    signals: Mapping[str, Signal[Any]]
    features: Mapping[str, Feature]
    """Those of the signals, and the channels."""
    observations: Mapping[str, Observation]
    observer: Observer
    alarms: Mapping[str, AlarmSpec]
    advice: Mapping[str, Advise]
    forecasts: Mapping[str, ForecastSpec]
    publish: tuple[str, ...]
    words: Mapping[str, Mapping[str, str]]
    status: StatusTable
    network_fingerprint: str
    """Changes with anything that gives a saved belief its meaning; not with thresholds."""
    signal_fingerprints: Mapping[str, str]
    """The same for each signal's saved state."""
    init: InitSpec
    blank_nodes: tuple[str, ...]
    """Those whose table the file leaves for `edgemon fit` to learn. Until then it is uniform."""
    migrated: bool
    """Whether the file is of release 0.1.0."""
    packages: tuple[str, ...]
    """Those from which it was allowed to import signals."""

    out_of_service_s: float

    @functools.cached_property
    def buttons(self) -> list[str]:
        return button_channels(self.alarms.values())

    @functools.cached_property
    def alarm_states(self) -> dict[str, tuple[str, tuple[str, ...]]]:
        """The node and states of each alarm that is on one."""
        return {name: (spec.node, spec.states) for name, spec in self.alarms.items() if spec.node}

    @functools.cached_property
    def feature_names(self) -> dict[str, list[tuple[str, str]]]:
        """For each signal, its own name for each feature, and the profile's."""
        signals = self.signals.items()
        return {
            name: [(key, feature_name(name, key)) for key in signal.features()] for name, signal in signals
        }

    @functools.cached_property
    def limits(self) -> Callable[[tuple[str, ...]], list[tuple[str, float, float]]]:
        """Each of some channels, with its lowest and highest possible reading."""

        @functools.lru_cache(64)
        def of(channels: tuple[str, ...]) -> list[tuple[str, float, float]]:
            specs = ((name, self.channels[name]) for name in channels)
            return [(name, max(s.min, -LARGEST_READING), min(s.max, LARGEST_READING)) for name, s in specs]

        return of

    @property
    def observed_nodes(self) -> list[str]:
        return list(dict.fromkeys(self.observer.nodes.values()))

    @property
    def measured_nodes(self) -> list[str]:
        """Those whose state an observation names, unlike the hidden ones that it gives likelihoods of."""
        return list(dict.fromkeys(one.node for one in self.observations.values() if not one.soft))

    def missing_channels(self, available: Iterable[str]) -> str | None:
        """A sentence on what is lacking, or None if these channels will do."""
        present = set(available)
        if any(present.issuperset(group) for group in self.needs):
            return None
        wanted = "; or ".join(", ".join(group) for group in self.needs)
        return f'profile "{self.name}" needs readings of {wanted}'
