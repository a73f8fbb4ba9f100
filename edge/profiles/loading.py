"""From a profile file to a `Profile` whose parts are known to fit together."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec

from edge.alarms.advice import load_advice
from edge.alarms.spec import AlarmSpec
from edge.core.documents import convert, read_toml
from edge.core.errors import InputError, suggest
from edge.core.state import pack
from edge.inference.filter import Filter
from edge.model.formats import load_model
from edge.model.formats.toml import network_from_tables
from edge.model.network import Network
from edge.profiles.channels import IN_SERVICE, ChannelSpec
from edge.profiles.profile import ForecastSpec, Profile
from edge.signals import plant, wearer
from edge.signals.base import Signal
from edge.signals.bins import Bins, NamedState, Trend

SHIPPED = ("fall", "valve", "valve-network", "process")

_GENERIC: tuple[type[Signal[Any]], ...] = (Bins, Trend, NamedState)
_KINDS = {str(kind.__struct_config__.tag): kind for kind in _GENERIC + wearer.KINDS + plant.KINDS}
_SENSOR_FAULT = {"about": "A sensor has failed or fallen silent", "priority": "medium", "clear_hold_s": 2.0}
_IN_SERVICE = {"about": "the in-service input", "stale_s": 300.0}
_Tables = dict[str, dict[str, Any]]


class _ProfileFile(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    about: str = ""
    slice_s: Annotated[float, msgspec.Meta(ge=0.01, le=86_400)]
    publish: tuple[str, ...] = ()
    needs: tuple[tuple[str, ...], ...] = ()
    model: str | None = None
    links: dict[str, str] = {}
    channels: _Tables = {}
    signals: _Tables
    nodes: dict[str, Any] = {}
    words: dict[str, dict[str, str]] = {}
    alarms: _Tables = {}
    forecasts: _Tables = {}
    labels: dict[str, Any] = {}


def profile_path(name_or_path: str | Path, folder: Path = Path()) -> Path:
    if name_or_path in SHIPPED:
        return Path(__file__).with_name(f"{name_or_path}.toml")
    path = folder / name_or_path
    if not path.suffix and not path.exists():
        hint = suggest(str(name_or_path), SHIPPED)
        raise InputError(f'profile "{name_or_path}" is neither a shipped profile nor a file. {hint}')
    return path


def load_profile(
    name_or_path: str | Path, overrides: Mapping[str, Any] | None = None, folder: Path = Path()
) -> Profile:
    path = profile_path(name_or_path, folder)
    document = read_toml(path)
    for table, always in (("alarms", ["sensor_fault"]), ("channels", [IN_SERVICE]), ("signals", [])):
        changed, known = (overrides or {}).get(table), document.get(table, {})
        if isinstance(changed, Mapping) and isinstance(known, Mapping):
            # A misspelt alarm must not become a new one that is never raised.
            for name in changed:
                _require(name, [*known, *always], f'profile "{name_or_path}": {table}')
    document = _overridden(document, overrides or {})
    for name, changed in (overrides or {}).get("alarms", {}).items():
        # A file that a config names lies beside the config, not beside a shipped profile.
        match changed:
            case {"advice": {"model": str(model)}}:
                anchored = {"advice": {"model": str((folder / model).absolute())}}
                document = _overridden(document, {"alarms": {name: anchored}})
    return profile_from_document(document, path)


def profile_from_document(document: dict[str, Any], path: Path) -> Profile:
    where = f'profile "{path.stem}"' if path.parent == Path(__file__).parent else str(path)
    if "nodes" in document and "signals" not in document:
        raise InputError(f"{where}: is a model, not a profile. Make one with: edgemon init --model {path}")
    file = convert(document, _ProfileFile, where)
    network = _network(file, path, where)
    signals = {
        name: _signal(table, network, f'{where}: signal "{name}"') for name, table in file.signals.items()
    }
    used: _Tables = {channel: {} for signal in signals.values() for channel in signal.channels()}
    channel_tables = _overridden(file.channels | used | {IN_SERVICE: _IN_SERVICE}, file.channels)
    channels = {n: convert(t, ChannelSpec, f'{where}: channel "{n}"') for n, t in channel_tables.items()}
    for group in file.needs:
        for channel in group:
            _require(channel, channels, f"{where}: needs")

    reported = ["sensor_fault", *(name for signal in signals.values() for name in signal.health_alarms())]
    alarms = {
        name: _alarm(name, table, network, reported, f'{where}: alarm "{name}"')
        for name, table in _overridden(file.alarms | {"sensor_fault": _SENSOR_FAULT}, file.alarms).items()
    }
    forecasts = {n: convert(t, ForecastSpec, f'{where}: forecast "{n}"') for n, t in file.forecasts.items()}
    for name, forecast in forecasts.items():
        _require_states(network, forecast.node, forecast.states, f'{where}: forecast "{name}"')
    for node, phrases in file.words.items():
        _require_states(network, node, list(phrases), f"{where}: words")
    for node in file.publish:
        _require(node, network.nodes, f"{where}: publish")

    return Profile(
        name=path.stem,
        path=path,
        document=document,
        about=file.about,
        slice_s=file.slice_s,
        network=network,
        prior=Filter(network, floor=True),
        channels=channels,
        needs=file.needs or tuple((channel,) for channel in used),
        signals=signals,
        alarms=alarms,
        advice={
            name: load_advice(alarm.advice, network, path.parent, f'{where}: alarm "{name}": advice')
            for name, alarm in alarms.items()
            if alarm.advice
        },
        forecasts=forecasts,
        publish=tuple(dict.fromkeys([*file.publish, *(a.node for a in alarms.values() if a.node)])),
        words=file.words,
        fingerprint=_fingerprint(file.slice_s, network, signals),
    )


def _overridden(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _overridden(base[key], value) if both_tables else value
    return merged


def _network(file: _ProfileFile, path: Path, where: str) -> Network:
    if (file.model is None) == (not file.nodes):
        raise InputError(f'{where}: give the network either as [nodes] tables or as model = "FILE".')
    if file.model is None:
        return network_from_tables({"nodes": file.nodes}, where, file.slice_s)
    return load_model(path.parent / file.model, file.links, file.slice_s)


def _signal(table: dict[str, Any], network: Network, where: str) -> Signal[Any]:
    _require(str(table.get("kind", "")), _KINDS, f"{where}: kind")
    kind = _KINDS[table["kind"]]
    if kind in _GENERIC and isinstance(table.get("node"), str):
        _require(table["node"], network.nodes, f"{where}: node")
        node = network.nodes[table["node"]]
        defaults = {"states": node.states, "edges": node.edges, "values": node.values}
        table = {
            key: value for key, value in defaults.items() if value and key in kind.__struct_fields__
        } | table
    signal: Signal[Any] = convert(table, kind, where)
    for name, states in signal.nodes().items():
        _require(name, network.nodes, f"{where}: node")
        if network.nodes[name].states != states:
            raise InputError(
                f'{where}: node "{name}" must have the states {", ".join(states)}, in that order.'
            )
    return signal


def _alarm(name: str, table: dict[str, Any], network: Network, reported: list[str], where: str) -> AlarmSpec:
    if not re.fullmatch(r"[\w-]{1,64}", name):
        raise InputError(f'{where} is part of a topic. Use letters, digits, "_" and "-".')
    alarm = convert(table, AlarmSpec, where)
    if alarm.node is None:
        if name not in reported:
            raise InputError(
                f'{where} could never be raised. Give it a "node" and "states", '
                f"or name it after a health alarm of these signals: {', '.join(reported)}."
            )
    elif name in reported:
        raise InputError(f'{where} is a health alarm, which a "node" would silence. Choose another name.')
    else:
        _require_states(network, alarm.node, alarm.states, where)
    return alarm


def _require(name: str, known: Iterable[str], where: str) -> None:
    if name not in known:
        raise InputError(f'{where}: "{name}" is not defined. {suggest(name, known)}')


def _require_states(network: Network, node: str, states: Iterable[str], where: str) -> None:
    _require(node, network.nodes, f"{where}: node")
    for state in states:
        _require(state, network.nodes[node].states, f'{where}: state of "{node}"')


def _fingerprint(slice_s: float, network: Network, signals: Mapping[str, Signal[Any]]) -> str:
    # Rounded, because the last digit of a rate's exponential may differ between maths libraries.
    nodes = [
        (node.name, node.states, node.parents, node.table.astype("f4"), node.initial is not None)
        for node in network.nodes.values()
    ]
    return hashlib.blake2b(pack((slice_s, nodes, signals)), digest_size=16).hexdigest()
