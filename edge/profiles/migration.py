"""Profiles of release 0.1.0, whose signals gave evidence themselves, as documents of today's form.

Settings that have moved are moved in any document, so that a config's overrides of them keep working.
"""

import copy
import math
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Any, TypeAlias

from edge.core.documents import read_toml
from edge.core.errors import nearest

_Table: TypeAlias = dict[str, Any]

_WAIST_EDGES = {
    "impact_edges_g": ("Impact", "impact_g", [1.1, 1.4, 1.7, 2.0, 2.4, 3.0]),
    "drop_m_s": ("Drop", "drop_m_s", 0.3),
    "turn_edges_degrees": ("Turn", "turn_degrees", [25, 40, 52, 64, 76]),
    "shift_g": ("Before", "shift_g", 0.33),
    "rest_edges_g": ("Rest", "unrest_g", [0.06, 0.2]),
}
_ONE_LOOK_AT_EACH_PEAK = {"look_after_s": [1.75], "jolt_peak_g": 1.35, "jolt_turn_degrees": 0.0}
_STATUS_FROM = {
    "protection": "fall",
    "deviation": "process",
    "valve": "valve",
    "shared_flow": "valve-network",
}
"""By kind of signal, the shipped profile that says what its status words mean."""


def is_version_1(document: _Table) -> bool:
    return "observations" not in document


def migrated(document: _Table) -> _Table:
    """What is malformed is left as it is, for the loader to report."""
    signals, observations = document.get("signals", {}), document.get("observations", {})
    alarms = document.get("alarms", {})
    if not all(map(_all_tables, (signals, observations, alarms))):
        return document
    signals, observations, alarms = map(copy.deepcopy, (signals, observations, alarms))
    if is_version_1(document):
        _add_observations(signals, observations, alarms)
        _add_again(document.get("nodes"), alarms)
        document = document | _contact_nodes(document, signals, observations, alarms)
    for name, signal in list(signals.items()):
        if signal.get("kind") in ("bins", "state") or (signal.get("kind") == "trend" and "node" in signal):
            _split_discretizer(name, signal, observations)
        elif signal.get("kind") == "waist":
            _move_waist_edges(signal, observations)
        elif signal.get("kind") == "protection" and "contact_s" in signal:
            contact_s = signal.pop("contact_s")
            if contact := _first(signals, "contact"):
                signals[contact]["contact_s"] = contact_s
            if (waist := _first(signals, "waist")) and isinstance(contact_s, int | float):
                signals[waist]["last_look_s"] = min(max(contact_s, 1), 60)
    status = {} if "status" in document else {"status": _shipped_status(signals, document.get("nodes"))}
    return document | {"signals": signals, "observations": observations, "alarms": alarms} | status


def undeclared_channels(used: Iterable[str], declared: Iterable[str], needed: Iterable[str]) -> list[str]:
    """Version 1 took any name for a channel. Those that are not plainly misspelt are now declared."""
    unread = set(declared) - set(used)
    if set(needed) - set(used):
        return []
    return [name for name in used if name not in declared and not nearest(name, unread)]


def _all_tables(tables: object) -> bool:
    return isinstance(tables, dict) and all(isinstance(table, dict) for table in tables.values())


def _first(signals: _Table, kind: str) -> str | None:
    return next((name for name, signal in signals.items() if signal.get("kind") == kind), None)


def _shipped(name: str) -> _Table:
    return read_toml(Path(__file__).with_name(f"{name}.toml"))


def _add_again(nodes: Any, alarms: _Table) -> None:
    """Without it, a fall that is still active would hide the next."""
    again = {"node": "Event", "states": ["fall", "slump"]}
    states = nodes.get("Event", {}).get("states") if _all_tables(nodes) else None
    if isinstance(states, list) and all(state in states for state in again["states"]):
        for alarm in alarms.values():
            if alarm.get("states") == ["fallen"]:
                alarm.setdefault("again", again)


def _contact_nodes(document: _Table, signals: _Table, observations: _Table, alarms: _Table) -> _Table:
    """`contact_lost` was a health alarm. It now needs these parts of the shipped profile."""
    contact, alarm = _first(signals, "contact"), alarms.get("contact_lost")
    nodes, words = document.get("nodes", {}), document.get("words", {})
    if not (contact and alarm and _all_tables(nodes) and _all_tables(words)):
        return {}
    shipped, added = _shipped("fall"), ("Link", "Contact")
    posterior = ("node", "states", "raise_above", "clear_below", "explain_s")
    alarms["contact_lost"] = {key: shipped["alarms"]["contact_lost"][key] for key in posterior} | alarm
    observations["Link"] = {"kind": "state", "feature": f"{contact}.link"}
    if waist := _first(signals, "waist"):
        last_seen = shipped["observations"]["LastSeen"]
        observations["LastSeen"] = last_seen | {
            "when": f"{contact}.waist_lost",
            "features": [name.replace("waist", waist, 1) for name in last_seen["features"]],
            "words": {
                state: text.replace("{waist", "{" + waist) for state, text in last_seen["words"].items()
            },
        }
    return {key: document.get(key, {}) | {n: shipped[key][n] for n in added} for key in ("nodes", "words")}


def _shipped_status(signals: _Table, nodes: Any) -> _Table:
    """Without it, the page would say that all is well while a device is not worn."""
    status: _Table = {}
    for name in (name for kind, name in _STATUS_FROM.items() if _first(signals, kind)):
        shipped = _shipped(name)
        for key, table in shipped["status"].items():
            if key not in shipped["nodes"]:
                status[key] = table
            elif _all_tables(nodes) and isinstance(states := nodes.get(key, {}).get("states"), list):
                status[key] = _for_states(table, states)
    return status


def _for_states(table: _Table, states: Container[str]) -> _Table:
    """A copied profile's node may lack some of the shipped one's states."""
    lists = {key: [s for s in table[key] if s in states] for key in ("blind", "warn") if key in table}
    maps = {
        key: {s: v for s, v in table[key].items() if s in states}
        for key in ("words", "count")
        if key in table
    }
    return table | lists | maps


def _unused(name: str, tables: _Table) -> str:
    return _unused(f"{name}_", tables) if name in tables else name


def _split_discretizer(name: str, signal: _Table, observations: _Table) -> None:
    observation = {"kind": signal["kind"], "feature": name}
    observation |= {key: signal.pop(key) for key in ("node", "edges", "values") if key in signal}
    signal.pop("states", None)
    if signal["kind"] == "trend":
        observation["kind"], steady = "bins", signal.pop("steady_per_s", None)
        if isinstance(steady, int | float):
            observation["edges"] = [-steady, math.nextafter(steady, math.inf)]
    else:
        signal.update({"kind": "level"} | ({"summary": "last"} if signal["kind"] == "state" else {}))
    observations[_unused(str(observation.get("node", name)), observations)] = observation


def _move_waist_edges(signal: _Table, observations: _Table) -> None:
    for key, (node, _, _) in _WAIST_EDGES.items():
        if key in signal:
            edges = signal.pop(key)
            if observations.get(node, {}).get("kind") == "bins":
                observations[node]["edges"] = _edges(node, edges)


def _edges(node: str, given: object) -> list[Any]:
    edges = list(given) if isinstance(given, list | tuple) else [given]
    return [0, 0, *edges, math.inf] if node == "Impact" else [0, *edges, math.inf]  # 0 g is no jolt.


def _clearing_alarm(alarms: _Table, node: str, clear_below: float) -> str:
    """The name of the alarm on a node. Faults that no channel could see kept it above 0.1 for good."""
    name = next((name for name, alarm in alarms.items() if alarm.get("node") == node), "")
    if name and alarms[name].get("clear_below", 0.1) == 0.1:
        raise_above = alarms[name].get("raise_above", 0.9)
        if isinstance(raise_above, float) and raise_above > clear_below:
            alarms[name]["clear_below"] = clear_below
    return name


def _add_observations(signals: _Table, observations: _Table, alarms: _Table) -> None:
    def add(node: str, feature: str, kind: str = "state", **keys: Any) -> None:
        name = _unused(node, observations)
        observations[name] = (
            {"kind": kind, "feature": feature} | keys | ({"node": node} if name != node else {})
        )

    sensors = {kind: name for kind in ("waist", "feet") if (name := _first(signals, kind))}
    protection = _first(signals, "protection")
    trusted = {"when": f"{protection}.waist_trusted" if protection else f"{sensors.get('waist')}.heard"}
    for name, signal in list(signals.items()):
        match signal.get("kind"):
            case "waist":
                signal.update(_ONE_LOOK_AT_EACH_PEAK)
                add("Motion", f"{name}.motion", **trusted)
                for node, feature, default in _WAIST_EDGES.values():
                    clipped = {"clipped": f"{name}.clipped"} if node == "Impact" else {}
                    add(node, f"{name}.{feature}", "bins", edges=_edges(node, default), **clipped, **trusted)
                add("Posture", f"{name}.posture", **trusted)
            case "feet":
                if "waist" in sensors and list(signals).index(sensors["waist"]) < list(signals).index(name):
                    signal["waist"] = sensors["waist"]
                for node in ("Load", "Interval", "Action", "Support"):
                    add(node, f"{name}.{node.lower()}")
            case "protection":
                signal.update(sensors)
                add("Heard", f"{name}.heard")
                signals[_unused("contact", signals)] = {"kind": "contact", "protection": name, **sensors}
            case "valve":
                number = signal.get("number", "")
                add(f"Replaced{number}", f"{name}.replaced")
                signal["alarm"] = _clearing_alarm(alarms, f"Health{number}", clear_below=0.4)
                if number == "":
                    unplaced = {"none": ["unchanged"], "steady": ["unchanged"]}
                    add("Flow", f"{name}.flow", any_of=unplaced)
                add(f"Motion{number}", f"{name}.motion")
                if number == "":
                    add("Motion", f"{name}.motion_by_flow")
            case "shared_flow":
                valves = {v.get("number"): key for key, v in signals.items() if v.get("kind") == "valve"}
                signal["valves"] = [valves.get(number, f"valve{number}") for number in (1, 2, 3)]
                signal["valve_alarms"] = [a for n in (1, 2, 3) if (a := f"valve{n}_failure") in alarms]
                for number in (1, 2, 3):
                    add(f"Motion{number}", f"{name}.motion{number}")
                for number in (1, 2, 3):
                    add(f"Asked{number}", f"{name}.asked{number}")
                add("Flow", f"{name}.flow", any_of={"some": ["trickle", "flowing"]})
                add("Named", f"{name}.named")
                _clearing_alarm(alarms, "Suspect", clear_below=0.85)
            case "deviation" if _all_tables(signal.get("watch")):
                add("Relearned", f"{name}.relearned")
                for channel, watched in signal["watch"].items():
                    watched.setdefault("optional", True)
                    add(str(watched.pop("node", channel)), f"{name}.{channel}")
