"""Discovery and the example automations. Templates are rendered with Jinja2 against the daemon's payloads."""

import json
import re
from pathlib import Path

import pytest
import yaml
from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from edge.mqtt.home_assistant import AlarmOutline, Discovery, MonitorOutline
from edge.mqtt.topics import Topics
from edge.profiles.loading import load_profile
from tests.support.broker import wait_until
from tests.support.daemon import Daemon, tank_config
from tests.support.fleet import CALM, alarm_state
from tests.support.tank import LOW

STATUS = load_profile("fall").status
# What Home Assistant's documentation allows.
DISCOVERY_TOPIC = r"homeassistant/(binary_sensor|sensor|button)/[a-zA-Z0-9_-]+/[a-zA-Z0-9_-]+/config"
WEARER = """
[[source]]
name = "shoes"
port = "unplugged"
format = "frames"

[[monitor]]
name = "wearer"
source = "shoes"
profile = "fall"
"""
EXAMPLE = Path(__file__).parents[2] / "examples/home-assistant.yaml"
AUTOMATIONS = {automation["id"]: automation for automation in yaml.safe_load(EXAMPLE.read_text())}


def render(value, **variables):
    if isinstance(value, dict):
        return {key: render(inner, **variables) for key, inner in value.items()}
    if isinstance(value, list):
        return [render(inner, **variables) for inner in value]
    environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined)
    return environment.from_string(value).render(variables).strip() if isinstance(value, str) else value


def act(automation_id, trigger):
    """The data of the automation's action, or None if a condition fails."""
    automation = render(AUTOMATIONS[automation_id], trigger=trigger)
    passes = all(condition["value_template"] == "True" for condition in automation.get("conditions", []))
    return automation["actions"][0]["data"] if passes else None


class Dashboard:
    """The entities that a subscriber has been told of, by device and name."""

    def __init__(self, broker):
        self.heard = broker.subscribe("#")

    @property
    def newest(self):
        return {message.topic: message.payload for message in list(self.heard.messages)}

    @property
    def entities(self):
        configs = [
            json.loads(p) for topic, p in self.newest.items() if p and re.fullmatch(DISCOVERY_TOPIC, topic)
        ]
        return {f"{config['device']['name']}: {config['name']}": config for config in configs}

    def state(self, name):
        entity, newest = self.entities.get(name), self.newest
        if not entity or entity["state_topic"] not in newest:
            return None
        if "availability_topic" in entity and newest.get(entity["availability_topic"]) != b"online":
            return "unavailable"
        payload = newest[entity["state_topic"]]
        if "value_template" in entity:
            return render(entity["value_template"], value_json=json.loads(payload))
        return {entity["payload_on"]: "ON", entity["payload_off"]: "OFF"}[payload.decode()]

    def wait_for(self, name, state):
        wait_until(lambda: self.state(name) == state, f"{name} to be {state}")


@pytest.fixture
def daemon(tmp_path, broker, gauge):
    with Daemon(
        tmp_path, tank_config(tmp_path, broker, "home_assistant = true", "limits.level.stale_s = 2", WEARER)
    ) as running:
        yield running


def test_entities_follow_the_daemon_and_the_button_acknowledges(daemon, broker, gauge):
    board = Dashboard(broker)
    board.wait_for("works: Online", "ON")
    board.wait_for("works: Storage failure", "OFF")
    board.wait_for("works tank: Leak", "OFF")
    board.wait_for("works wearer: Fall", "OFF")
    board.wait_for("works wearer: Fall probability", "None")
    board.wait_for("works wearer: Protection", "None")
    board.wait_for("works: Health", "ON")
    template = board.entities["works: Health"]["json_attributes_template"]
    attributes = render(template, value_json=board.heard.wait_for("works/health"))
    assert any("shoes" in problem for problem in json.loads(attributes)["problems"])
    assert not {"works tank: Protection", "works tank: Sensor fault probability"} & board.entities.keys()

    gauge.level = LOW
    board.wait_for("works tank: Leak", "ON")
    # The tank's belief settles at 0.897 under a steady low level, as the umbrella model's does.
    wait_until(lambda: abs(float(board.state("works tank: Leak probability")) - 89.7) < 2.1)
    button = board.entities["works tank: Acknowledge"]
    board.heard.publish(button["command_topic"], button["payload_press"])
    board.heard.wait_for("tank/event", alarm="leak", event="acknowledged")

    daemon.kill()
    board.wait_for("works: Online", "OFF")
    assert board.state("works tank: Leak") == "unavailable"


def test_discovery_returns_after_restarts_and_removed_monitors_go_away(tmp_path, daemon, broker):
    board = Dashboard(broker)
    wait_until(lambda: "works wearer: Acknowledge" in board.entities)
    before = board.entities
    broker.restart()
    board = Dashboard(broker)
    wait_until(lambda: board.entities == before, "discovery on an empty broker")

    daemon.stop()
    board = Dashboard(broker)
    wait_until(lambda: board.entities == before, "discovery for a Home Assistant that starts later")
    daemon.config.write_text(tank_config(tmp_path, broker, "home_assistant = true"))
    daemon.start()
    wait_until(lambda: board.entities == {name: c for name, c in before.items() if "wearer" not in name})
    wait_until(lambda: not any(payload for topic, payload in board.newest.items() if "/wearer/" in topic))


def test_nothing_is_announced_by_default(tmp_path, broker):
    heard = broker.subscribe("#")
    with Daemon(tmp_path, tank_config(tmp_path, broker)) as daemon:
        heard.wait_for("works/health")
        daemon.stop()
    wait_until(lambda: "offline" in heard.values("works/status"))
    assert all(message.topic.startswith("edgemon/") for message in heard.messages)


def test_any_names_give_valid_and_distinct_entities_and_stay_out_of_templates():
    alarms = dict.fromkeys(["b_c", "c", "b c", "{{ 7 * 7 }}"], AlarmOutline(True, False))
    messages = [
        message
        for site in ("Haus Müller", "Haus Möller", "家")
        for monitor in ("a", "a_b", "{{ 7 * 7 }}")
        for message in Discovery("homeassistant", Topics(site))
        .messages(MonitorOutline(monitor, alarms, STATUS, "p"))
        .items()
    ]
    configs = [json.loads(payload) for _, payload in messages]
    assert len(dict(messages)) == len({config["unique_id"] for config in configs}) == 3 * 3 * 10
    assert all(re.fullmatch(DISCOVERY_TOPIC, topic) for topic, _ in messages)
    assert not any("7 * 7" in config.get("value_template", "") for config in configs)


@pytest.mark.parametrize(
    ("name", "payload", "state"),
    [
        ("Fall", alarm_state(active=False), "ON"),
        ("Fall", alarm_state(acknowledged=True), "ON"),
        ("Fall", CALM, "OFF"),
        ("Sensor fault", alarm_state(active=False), "OFF"),
        ("Protection", b'{"protection": "not_worn"}', "not_worn"),
        ("Protection", b'{"protection": "no_signal", "service": "out_of_service"}', "out_of_service"),
    ],
)
def test_a_fall_stays_on_until_acknowledged_and_protection_is_a_word(name, payload, state):
    alarms = {"fall": AlarmOutline(True, True), "sensor_fault": AlarmOutline(False, False)}
    messages = Discovery("homeassistant", Topics("home")).messages(
        MonitorOutline("wearer", alarms, STATUS, "fall")
    )
    [template] = (c["value_template"] for c in map(json.loads, messages.values()) if c["name"] == name)
    assert render(template, value_json=json.loads(payload)) == state


def test_the_example_notifies_of_tests_and_real_alarms_and_its_button_acknowledges(daemon, broker, gauge):
    heard = broker.subscribe(AUTOMATIONS["edgemon_alarm"]["triggers"][0]["topic"])

    def notification(monitor, **fields):
        event = heard.wait_for(f"{monitor}/event", **fields)
        return act("edgemon_alarm", {"topic": f"edgemon/works/{monitor}/event", "payload_json": event})

    wait_until(lambda: daemon.status().monitors["tank"].has_evidence)
    gauge.silent = True
    for alarm in ("fall", "contact_lost"):
        assert daemon.command("test-alarm", "wearer", alarm).returncode == 0
        test = notification("wearer", alarm=alarm, event="raised")
        assert test["title"] == f"TEST: {alarm.replace('_', ' ')} at works, wearer"
        assert (test["data"]["channel"], test["data"]["push"]) == (
            "alarm_stream",
            {"interruption-level": "critical"},
        )
        assert notification("wearer", alarm=alarm, event="cleared") is None

    fault = notification("tank", alarm="sensor_fault", event="raised")
    assert fault["title"] == "sensor fault at works, tank" and "gauge" in fault["message"]
    command = act(
        "edgemon_acknowledge", {"event": {"data": {"action": fault["data"]["actions"][0]["action"]}}}
    )
    heard.publish(command["topic"], command["payload"])
    heard.wait_for("tank/event", alarm="sensor_fault", event="acknowledged")


def test_the_example_names_the_site_that_is_offline():
    notification = act("edgemon_offline", {"to_state": {"name": "my-site Online", "state": "off"}})
    assert notification["title"] == "Offline: my-site" and notification["message"].startswith(
        "The device cannot"
    )
