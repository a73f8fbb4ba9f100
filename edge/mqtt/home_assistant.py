"""Home Assistant's MQTT discovery: which entities a site has, and which of the site's topics each reads.

Names reach Home Assistant only as names and topics. Only a status key, whose characters the profile's
loader limits, is ever part of a template.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import msgspec

from edge.core.messages import Command
from edge.core.text import plain, sentence
from edge.mqtt.topics import Topics
from edge.profiles.status import SERVICE, StatusTable

Options: TypeAlias = dict[str, object]

_ACTIVE = "{{ 'ON' if value_json.active else 'OFF' }}"
_ACTIVE_OR_WAITING = "{{ 'ON' if value_json.active or not value_json.acknowledged else 'OFF' }}"
# Home Assistant takes "None" for unknown.
_PERCENT = "{{ None if value_json.probability is none else (100 * value_json.probability) | round(1) }}"
_UNHEALTHY = "{{ 'OFF' if value_json.healthy else 'ON' }}"
_PROBLEMS = "{{ {'problems': value_json.problems} | tojson }}"


class AlarmOutline(NamedTuple):
    has_probability: bool
    life_safety: bool


class MonitorOutline(NamedTuple):
    name: str
    alarms: Mapping[str, AlarmOutline]
    status: StatusTable
    profile: str | None
    """None for the daemon's own alarms, which belong to the site's device."""


class _Entity(NamedTuple):
    component: str
    key: tuple[str, ...]
    options: Options


@dataclass(frozen=True)
class Discovery:
    prefix: str
    topics: Topics

    def messages(self, monitor: MonitorOutline) -> dict[str, bytes]:
        """By topic. They are to be retained, so that Home Assistant finds them again after a restart."""
        site = self.topics.site
        # Where it can be, this is the site's own name, which a broker's ACL can match with the user's.
        node = site if re.fullmatch(r"[A-Za-z0-9_-]+", site) else _identifier(site)
        shared = {"origin": {"name": "edgemon"}, "device": self._device(monitor), "qos": 1}
        messages = {}
        for component, key, options in self._entities(monitor):
            unique_id = _identifier("edgemon", site, monitor.name, *key)
            payload = {"unique_id": unique_id, **options, **shared}
            if options.get("state_topic") != self.topics.status:  # That one must be there to say "off".
                payload["availability_topic"] = self.topics.status
            messages[f"{self.prefix}/{component}/{node}/{unique_id}/config"] = msgspec.json.encode(payload)
        return messages

    def _device(self, monitor: MonitorOutline) -> Options:
        site = self.topics.site
        site_id = _identifier("edgemon", site)
        if monitor.profile is None:
            return {"identifiers": [site_id], "name": site, "model": "edgemon"}
        return {
            "identifiers": [_identifier("edgemon", site, monitor.name)],
            "name": f"{site} {monitor.name}",
            "model": f"edgemon {monitor.profile}",
            "via_device": site_id,
        }

    def _entities(self, monitor: MonitorOutline) -> Iterator[_Entity]:
        if monitor.profile is None:
            yield from self._site_entities()
        for name, alarm in monitor.alarms.items():
            yield from self._alarm_entities(monitor, name, alarm)
        for key, spec in monitor.status.items():
            if spec.icon:
                template = f"{{{{ value_json.get('{SERVICE}') or value_json.get('{key}') }}}}"
                reading = _reading(spec.title(key), self.topics.state(monitor.name), template)
                yield _Entity("sensor", (key,), reading | {"icon": spec.icon})
        press: Options = {
            "name": "Acknowledge",
            "command_topic": self.topics.command(monitor.name),
            "payload_press": msgspec.json.encode(Command(command="acknowledge")).decode(),
            "icon": "mdi:bell-check",
        }
        yield _Entity("button", ("acknowledge",), press)

    def _site_entities(self) -> Iterator[_Entity]:
        online: Options = {
            "name": "Online",
            "state_topic": self.topics.status,
            "payload_on": "online",
            "payload_off": "offline",
            "device_class": "connectivity",
        }
        yield _Entity("binary_sensor", ("online",), online)
        health = _reading("Health", self.topics.health, _UNHEALTHY) | {
            "device_class": "problem",
            "json_attributes_topic": self.topics.health,
            "json_attributes_template": _PROBLEMS,
        }
        yield _Entity("binary_sensor", ("health",), health)

    def _alarm_entities(self, monitor: MonitorOutline, name: str, alarm: AlarmOutline) -> Iterator[_Entity]:
        topic = self.topics.alarm(monitor.name, name)
        title = sentence(plain(name))
        # A life-safety alarm stays in view until someone has acknowledged it, even if it has ended.
        state = _reading(title, topic, _ACTIVE_OR_WAITING if alarm.life_safety else _ACTIVE) | {
            "device_class": "safety" if alarm.life_safety else "problem",
            "json_attributes_topic": topic,
        }
        if monitor.profile is None:
            state["entity_category"] = "diagnostic"
        yield _Entity("binary_sensor", ("alarm", name), state)
        if alarm.has_probability:
            probability = _reading(f"{title} probability", topic, _PERCENT) | {
                "unit_of_measurement": "%",
                "state_class": "measurement",
                "suggested_display_precision": 0,
            }
            yield _Entity("sensor", ("probability", name), probability)


def _reading(name: str, topic: str, template: str) -> Options:
    return {"name": name, "state_topic": topic, "value_template": template}


def _identifier(*names: str) -> str:
    """Of the characters that a discovery topic allows. The digest keeps "a b" apart from "a_b"."""
    digest = hashlib.sha256("/".join(names).encode()).hexdigest()[:10]
    return f"{re.sub(r'[^A-Za-z0-9-]+', '_', '_'.join(names))[:80]}_{digest}"
