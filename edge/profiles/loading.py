"""From a profile file to a `Profile` whose parts are known to fit together."""

import contextlib
import math
import re
import zlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec

from edge.alarms.advice import load_advice
from edge.alarms.spec import LOST_TRACK, AlarmSpec, button_channels
from edge.core.documents import convert, read_toml
from edge.core.errors import InputError, require, suggest
from edge.inference.filter import Filter
from edge.model.formats import load_model
from edge.model.formats.toml import network_from_tables
from edge.model.formats.toml_repeats import expanded
from edge.model.network import Network
from edge.observations.base import Observation
from edge.observations.observer import Observer
from edge.profiles import migration, signal_tables
from edge.profiles.channels import IN_SERVICE, ChannelSpec
from edge.profiles.needs import implied_needs, simultaneous_needs
from edge.profiles.profile import ForecastSpec, InitSpec, Profile
from edge.profiles.status import load_status
from edge.signals.base import Signal

SHIPPED = ("fall", "valve", "valve-network", "process", "loop")
LIFE_SAFETY_OUT_OF_SERVICE_S = 12 * 3600.0
TABLE_KEYS = ("table", "rows", "transitions")

_FILL_IN = "Write them in, or learn them from recordings with: edgemon fit PROFILE INDEX.csv -o FILE"
_SENSOR_FAULT = {"about": "A sensor has failed or fallen silent", "priority": "medium", "clear_hold_s": 2.0}
_LOST_TRACK = {"about": "The particle filter has lost track", "priority": "medium"}
_IN_SERVICE = {"about": "the in-service input", "stale_s": 300.0}
_Tables = dict[str, dict[str, Any]]


class _ProfileFile(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    about: str = ""
    slice_s: Annotated[float, msgspec.Meta(ge=0.01, le=86_400)]
    publish: tuple[str, ...] = ()
    needs: tuple[tuple[str, ...], ...] = ()
    out_of_service_s: Annotated[float, msgspec.Meta(gt=0)] | None = None
    particles: int | None = None
    model: str | None = None
    links: dict[str, str] = {}
    channels: _Tables = {}
    signals: _Tables = {}
    observations: _Tables = {}
    nodes: dict[str, Any] = {}
    words: dict[str, dict[str, str]] = {}
    status: _Tables = {}
    alarms: _Tables = {}
    forecasts: _Tables = {}
    labels: dict[str, Any] = {}
    init: InitSpec = InitSpec()


def profile_path(name_or_path: str | Path, folder: Path = Path()) -> Path:
    if name_or_path in SHIPPED:
        return Path(__file__).with_name(f"{name_or_path}.toml")
    path = folder / name_or_path
    if not path.suffix and not path.exists():
        hint = suggest(str(name_or_path), SHIPPED)
        raise InputError(f'profile "{name_or_path}" is neither a shipped profile nor a file. {hint}')
    return path


def load_profile(
    name_or_path: str | Path,
    overrides: Mapping[str, Any] | None = None,
    folder: Path = Path(),
    packages: Collection[str] = (),
    allow_blanks: bool = False,
) -> Profile:
    """`packages` are those from which it may import signal classes. Blanks are for `edgemon fit` to fill."""
    path = profile_path(name_or_path, folder)
    document = expanded(read_toml(path), str(path))
    if {"observations", "status"} & set(overrides or {}):
        document = profile_from_document(document, path, packages, True).document  # Migrated.
    implied = {
        "alarms": ["sensor_fault", LOST_TRACK],
        "channels": [IN_SERVICE],
        "signals": [],
        "observations": [],
    }
    if overrides and {"signals", "channels"} <= overrides.keys():
        # A signal's settings may declare more channels.
        with contextlib.suppress(InputError):
            widened = _overridden(document, {"signals": overrides["signals"]})
            implied["channels"] += profile_from_document(widened, path, packages, True).channels
    for table, always in implied.items():
        changed, known = (overrides or {}).get(table), document.get(table, {})
        if isinstance(changed, Mapping) and isinstance(known, Mapping):
            # A misspelt alarm must not become a new one that is never raised.
            for name in changed:
                require(name, [*known, *always], f'profile "{name_or_path}": {table}')
    document = _overridden(document, overrides or {})
    for name, changed in (overrides or {}).get("alarms", {}).items():
        # A file that a config names lies beside the config, not beside a shipped profile.
        match changed:
            case {"advice": {"model": str(model)}}:
                anchored = {"advice": {"model": str((folder / model).absolute())}}
                document = _overridden(document, {"alarms": {name: anchored}})
    return profile_from_document(document, path, packages, allow_blanks)


def profile_from_document(
    document: dict[str, Any], path: Path, packages: Collection[str] = (), allow_blanks: bool = False
) -> Profile:
    where = f'profile "{path.stem}"' if path.parent == Path(__file__).parent else str(path)
    if "nodes" in document and not document.keys() & {"signals", "observations"}:
        raise InputError(f"{where}: is a model, not a profile. Make one with: edgemon init --model {path}")
    document = expanded(document, where)
    is_old = migration.is_version_1(document)
    document = migration.migrated(document)
    file = convert(document, _ProfileFile, where)
    blank_nodes = _blank_nodes(file)
    if blank_nodes and not allow_blanks:
        raise InputError(f'{where}: node "{blank_nodes[0]}" lacks numbers for "table". {_FILL_IN}')
    network = _network(file, blank_nodes, path, where)
    signals = {
        name: signal_tables.load_signal(table, file.slice_s, packages, f'{where}: signal "{name}"')
        for name, table in file.signals.items()
    }
    read = list(dict.fromkeys(channel for signal in signals.values() for channel in signal.channels()))
    if is_old:
        needed = (channel for group in file.needs for channel in group)
        undeclared = migration.undeclared_channels(read, file.channels, needed)
        document = document | {"channels": file.channels | {name: {} for name in undeclared}}
    elif own := [name for s in signals.values() for name in s.own_channels() if name not in file.channels]:
        file.needs += tuple((name,) for name in own if file.needs)
        changes = {"channels": {name: {} for name in own}, "needs": [list(group) for group in file.needs]}
        document = _overridden(document, changes)
    channels = _channels(document.get("channels", {}), signals.values(), where)
    features = signal_tables.declared_features(signals, channels, where)
    observations = {
        name: signal_tables.load_observation(name, table, network, features, f'{where}: observation "{name}"')
        for name, table in file.observations.items()
    }
    for name, observation in () if allow_blanks else observations.items():
        if key := observation.blank(network.nodes[observation.node]):
            raise InputError(f'{where}: observation "{name}" lacks numbers for "{key}". {_FILL_IN}')
    if not observations and not signals:
        raise InputError(f"{where}: has no [observations], so no reading could change a belief.")
    inputs = [name for signal in signals.values() for name in signal.inputs()]
    inputs += [name for observation in observations.values() for name in observation.inputs()]
    used = dict.fromkeys(name for name in (*read, *inputs) if name in channels)
    for group in file.needs:
        for channel in group:
            require(channel, channels, f"{where}: needs")
    needs = file.needs or implied_needs(channels, signals, observations.values())

    implied = {"sensor_fault": _SENSOR_FAULT}
    if file.particles is not None:
        implied[LOST_TRACK] = _LOST_TRACK | {"clear_hold_s": min(10 * file.slice_s, 86_400)}
    reported = [*implied, *(name for signal in signals.values() for name in signal.health_alarms())]
    alarms = {
        name: _alarm(name, table, network, reported, f'{where}: alarm "{name}"')
        for name, table in _overridden(file.alarms | implied, file.alarms).items()
    }
    for button in button_channels(alarms.values()):
        require(button, channels, f"{where}: button")
    longest_s = LIFE_SAFETY_OUT_OF_SERVICE_S if any(a.life_safety for a in alarms.values()) else math.inf
    watching = [name for name, alarm in alarms.items() if alarm.node]
    for name, signal in signals.items():
        for alarm in signal.alarms():
            require(alarm, watching, f'{where}: signal "{name}": alarm')
    forecasts = {n: convert(t, ForecastSpec, f'{where}: forecast "{n}"') for n, t in file.forecasts.items()}
    prior = Filter(network, floor=True, particles=file.particles)
    for name, forecast in forecasts.items():
        _require_states(network, forecast.node, forecast.states, f'{where}: forecast "{name}"')
        if forecast.horizon_s > (longest := prior.longest_skip * file.slice_s):
            raise InputError(
                f'{where}: forecast "{name}": with these particles, horizon_s is at most {longest:g}.'
            )
    for node, phrases in file.words.items():
        _require_states(network, node, list(phrases), f"{where}: words")
    for node in file.publish:
        require(node, network.nodes, f"{where}: publish")

    return Profile(
        name=path.stem,
        path=path,
        document=document,
        about=file.about,
        slice_s=file.slice_s,
        network=network,
        prior=prior,
        channels=channels,
        needs=needs or tuple((channel,) for channel in used),
        simultaneous=simultaneous_needs(channels, signals, observations.values()),
        signals=signals,
        features=features,
        observations=observations,
        observer=Observer(observations, network, features, file.words, where),
        alarms=alarms,
        advice={
            name: load_advice(alarm.advice, network, path.parent, f'{where}: alarm "{name}": advice')
            for name, alarm in alarms.items()
            if alarm.advice
        },
        forecasts=forecasts,
        publish=tuple(dict.fromkeys([*file.publish, *(a.node for a in alarms.values() if a.node)])),
        words=file.words,
        status=load_status(file.status, network, where),
        network_fingerprint=_network_fingerprint(file.slice_s, network, observations),
        signal_fingerprints=signal_tables.signal_fingerprints(signals, file.slice_s),
        init=file.init,
        blank_nodes=blank_nodes,
        migrated=is_old,
        packages=tuple(packages),
        out_of_service_s=file.out_of_service_s or longest_s,
    )


def _overridden(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _overridden(base[key], value) if both_tables else value
    return merged


def _channels(tables: _Tables, signals: Iterable[Signal[Any]], where: str) -> dict[str, ChannelSpec]:
    defaults: _Tables = {name: {} for name in tables} | {IN_SERVICE: _IN_SERVICE}
    for signal in signals:
        defaults = _overridden(
            defaults, {n: keys for n, keys in signal.channel_settings().items() if n in tables}
        )
    tables = _overridden(defaults, tables)
    return {name: convert(table, ChannelSpec, f'{where}: channel "{name}"') for name, table in tables.items()}


def _blank_nodes(file: _ProfileFile) -> tuple[str, ...]:
    """Only a node whose state is measured can be counted without a table to start from."""
    tables = file.observations.items()
    measured = [table.get("node", name) for name, table in tables if table.get("kind") in ("bins", "state")]
    nodes = [(name, node) for name, node in file.nodes.items() if isinstance(node, dict)]
    return tuple(name for name, node in nodes if name in measured and not node.keys() & TABLE_KEYS)


def _network(file: _ProfileFile, blank: Iterable[str], path: Path, where: str) -> Network:
    uniform = {name: {"rows": [{"p": {"*": "rest"}}]} for name in blank}
    tables = {"nodes": _overridden(file.nodes, uniform)}
    if file.model is None:
        if not file.nodes:
            raise InputError(f'{where}: give the network as [nodes] tables or as model = "FILE".')
        return network_from_tables(tables, where, file.slice_s)
    network = load_model(path.parent / file.model, file.links, file.slice_s)
    for name in sorted(file.nodes.keys() & network.nodes.keys()):
        raise InputError(f'{where}: node "{name}" is both in [nodes] and in {file.model}. Remove one.')
    added = network_from_tables(tables, where, file.slice_s).nodes if file.nodes else {}
    return replace(network, nodes={**network.nodes, **added})


def _alarm(name: str, table: dict[str, Any], network: Network, reported: list[str], where: str) -> AlarmSpec:
    if not re.fullmatch(r"[\w-]{1,64}", name):
        raise InputError(f'{where} is part of a topic. Use letters, digits, "_" and "-".')
    alarm = convert(table, AlarmSpec, where)
    if alarm.node is None and alarm.button is None:
        if name not in reported:
            raise InputError(
                f'{where} could never be raised. Give it a "node" and "states", '
                f"or name it after a health alarm of these signals: {', '.join(reported)}."
            )
    elif name in reported:
        raise InputError(f'{where} is a health alarm, which a "node" would silence. Choose another name.')
    elif alarm.node:
        _require_states(network, alarm.node, (*alarm.states, *alarm.priorities), where)
    if alarm.again:
        _require_states(network, alarm.again.node, alarm.again.states, f"{where}: again")
    return alarm


def _require_states(network: Network, node: str, states: Iterable[str], where: str) -> None:
    require(node, network.nodes, f"{where}: node")
    for state in states:
        require(state, network.nodes[node].states, f'{where}: state of "{node}"')


def _network_fingerprint(slice_s: float, network: Network, observations: Mapping[str, Observation]) -> str:
    # Rounded, because the last digit of a rate's exponential may differ between maths libraries.
    nodes = [
        (
            n.name,
            n.states,
            n.parents,
            zlib.crc32(n.table.astype("<f4", order="C").data),
            n.initial is not None,
        )
        for n in network.nodes.values()
    ]
    unworded = {name: msgspec.structs.replace(one, words={}, opens={}) for name, one in observations.items()}
    return signal_tables.fingerprint((slice_s, nodes, unworded))
