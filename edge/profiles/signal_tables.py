"""From a profile's `[signals]` and `[observations]` tables to objects whose inputs are known to exist."""

import hashlib
import pkgutil
from collections.abc import Collection, Mapping
from typing import Any

from edge.core.documents import convert
from edge.core.errors import InputError, require
from edge.core.state import pack
from edge.model.network import Network
from edge.observations import kinds
from edge.observations.base import Observation
from edge.profiles.channels import ChannelSpec
from edge.signals.base import SOLE, Signal, feature_name
from edge.signals.kinds import KINDS
from edge.signals.run import Feature

_OBSERVATIONS = {str(kind.__struct_config__.tag): kind for kind in kinds.KINDS}


def load_signal(table: dict[str, Any], slice_s: float, packages: Collection[str], where: str) -> Signal[Any]:
    name = str(table.get("kind", ""))
    if ":" not in name:
        require(name, [*KINDS, "bins", "state"], f"{where}: kind")
    kind = pkgutil.resolve_name(KINDS[name]) if name in KINDS else _imported(name, packages, where)
    signal: Signal[Any] = convert({key: value for key, value in table.items() if key != "kind"}, kind, where)
    try:
        signal.check_slice(slice_s)
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None
    return signal


def _imported(name: str, packages: Collection[str], where: str) -> type[Signal[Any]]:
    """Importing runs code, and a profile may have come from anywhere."""
    module = name.partition(":")[0]
    if not any(f"{module}.".startswith(f"{package}.") for package in packages):
        top = module.partition(".")[0]
        raise InputError(
            f'{where}: kind "{name}" would run code from "{top}". If you trust it, put '
            f'signal_packages = ["{top}"] at the top of the config, or give --signal-package {top}.'
        )
    try:
        kind = pkgutil.resolve_name(name)
    except Exception as error:
        raise InputError(f'{where}: kind "{name}" cannot be imported: {error!r}.') from None
    if not (isinstance(kind, type) and issubclass(kind, Signal)):
        raise InputError(f'{where}: kind "{name}" is not a subclass of edge.signals.base.Signal.')
    return kind


def declared_features(
    signals: Mapping[str, Signal[Any]], channels: Mapping[str, ChannelSpec], where: str
) -> dict[str, Feature]:
    """The channels and every signal's features. One that has a channel's name hides it from there on."""
    features = {name: Feature(spec.unit, spec.about) for name, spec in channels.items()}
    for name, signal in signals.items():
        here = f'{where}: signal "{name}"'
        for channel in signal.channels():
            require(channel, channels, f"{here}: channel")
        for wanted in signal.inputs():
            require(wanted, features, f"{here}: channel, or feature of an earlier signal")
        for key, feature in signal.features().items():
            if key == SOLE and not feature.about and len(signal.channels()) == 1:
                feature = feature._replace(about=signal.channels()[0])
            features[feature_name(name, key)] = feature
    return features


def load_observation(
    name: str, table: dict[str, Any], network: Network, features: Collection[str], where: str
) -> Observation:
    require(kind := str(table.get("kind", "")), _OBSERVATIONS, f"{where}: kind")
    observation = convert({"node": name} | table, _OBSERVATIONS[kind], where)
    require(observation.node, network.nodes, f"{where}: node")
    for state in (*observation.words, *observation.opens):
        require(state, network.nodes[observation.node].states, f"{where}: words")
    for wanted in (*observation.inputs(), *filter(None, [observation.when])):
        require(wanted, features, f"{where}: channel or feature")
    return observation


def signal_fingerprints(signals: Mapping[str, Signal[Any]], slice_s: float) -> dict[str, str]:
    """A signal with one feature defines what that number means, so its readers' fingerprints include it."""
    found: dict[str, str] = {}
    for name, signal in signals.items():
        sources = [found[wanted] for wanted in signal.inputs() if wanted in found]
        found[name] = fingerprint((type(signal).__name__, slice_s, signal.state_settings(), sources))
    return found


def fingerprint(value: object) -> str:
    return hashlib.blake2b(pack(value), digest_size=16).hexdigest()
