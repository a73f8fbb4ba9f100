"""`edgemon watch` against a real mosquitto."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from edge.cli.main import main
from edge.fleet import client as client_module
from edge.fleet import subscriptions
from edge.fleet.client import FleetClient
from edge.fleet.sites import Sites
from edge.mqtt.settings import Credentials, MqttSettings
from tests.support.broker import Broker, wait_until
from tests.support.fleet import CALM, alarm_state, health, publish_site


def watch(broker, *arguments):
    return CliRunner().invoke(main, ["watch", "--port", str(broker.port), *arguments])


@pytest.fixture
def device(broker):
    return broker.subscribe("edgemon/+/+/command")


@pytest.fixture
def client(broker, device):
    publish_site(device, "home", fall=alarm_state())
    with FleetClient(MqttSettings(port=broker.port), Credentials()) as running:
        wait_until(lambda: running.snapshot().connected)
        yield running


def test_the_exit_status_is_0_only_when_sites_are_there_and_all_are_well(broker, device):
    empty = watch(broker)
    assert empty.exit_code == 1 and "shows no site" in empty.stderr
    publish_site(device, "calm", fall=CALM)
    assert watch(broker).exit_code == 0

    publish_site(device, "[bold]home", fall=alarm_state(because=["\x1b[31m[red]\x9b"]))
    publish_site(device, "gone", "offline")
    shown = watch(broker, "--once")
    lines = shown.stdout.splitlines()
    assert shown.exit_code == 1
    assert lines[0] == "Alarms: 1 waiting, 0 acknowledged. Sites: 2 online, 1 offline."
    assert lines[3].split() == ["ALARM", "[bold]home", "wearer/fall", "urgent", r"\x1b[31m[red]\x9b"]
    assert lines[4].split()[:2] == ["OFFLINE", "gone"]

    printed = watch(broker, "--json", "--site", "[bold]home", "--site", "absent").stdout
    home, absent = json.loads(printed)["sites"]
    assert printed.isascii() and home["alarms"][0]["because"] == ["\x1b[31m[red]\x9b"]
    assert absent["state"] == "missing"


def test_a_broker_that_is_down_is_reported_also_in_json(broker):
    broker.stop()
    shown = watch(broker, "--json")
    assert shown.exit_code == 1 and "Connection refused" in shown.stderr
    assert json.loads(shown.stdout)["well"] is False


def test_a_device_with_a_wrong_clock_is_waited_for(broker, device):
    publish_site(device, "home", fall=CALM)
    device.publish("edgemon/home/health", health(0), retain=True)
    command = [
        sys.executable,
        "-c",
        "from edge.cli.main import main; main()",
        "watch",
        f"--port={broker.port}",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            device.publish("edgemon/home/health", health(time.monotonic()), retain=True)
            time.sleep(0.5)
        assert process.returncode == 0, process.stdout.read()


def test_every_alarm_arrives_from_a_broker_with_a_short_queue(tmp_path):
    with Broker(tmp_path, ["allow_anonymous true", "max_queued_messages 200"]) as broker:
        device = broker.subscribe("nothing")
        for number in range(100):
            publish_site(device, number, **{f"alarm{n}": alarm_state() for n in range(10)})
        sites = json.loads(watch(broker, "--json").stdout)["sites"]
    assert sum(len(site["alarms"]) for site in sites) == 1000


def test_an_acknowledgement_is_confirmed_by_the_devices_state_alone(client, device, monkeypatch):
    [alarm] = client.snapshot().sites[0].alarms
    with monkeypatch.context() as patch:
        patch.setattr(client_module, "CONFIRM_S", 0.3)
        ignored = client.acknowledge(alarm)
    assert "did not confirm" in wait_until(lambda: ignored.failure)

    device.messages.clear()
    overtaken = client.acknowledge(alarm)
    assert device.wait_for("home/wearer/command") == {
        "command": "acknowledge",
        "alarm": "fall",
        "occurrence": "first",
    }
    publish_site(device, "home", fall=alarm_state(occurrence="second"))
    assert "raised again" in wait_until(lambda: overtaken.failure)

    obeyed = client.acknowledge(client.snapshot().sites[0].alarms[0])
    device.wait_for("home/wearer/command", occurrence="second")
    assert not obeyed.is_settled
    publish_site(device, "home", fall=alarm_state(occurrence="second", acknowledged=True))
    wait_until(lambda: obeyed.confirmed)


def test_each_round_mends_what_was_lost(broker, device, monkeypatch):
    monkeypatch.setattr(subscriptions, "ROUND_S", 0.5)
    receive, lost = Sites.receive, []

    def lose_the_first_fall(sites, topic, *rest):
        if topic.endswith("/fall") and not lost:
            lost.append(topic)
        else:
            receive(sites, topic, *rest)

    monkeypatch.setattr(Sites, "receive", lose_the_first_fall)
    publish_site(device, "home", fall=alarm_state())
    with FleetClient(MqttSettings(port=broker.port), Credentials()) as client:
        wait_until(lambda: lost and client.snapshot().sites[0].alarms)


def test_a_broker_that_hangs_is_noticed(client, broker, monkeypatch):
    [alarm] = client.snapshot().sites[0].alarms
    broker.process.send_signal(signal.SIGSTOP)
    request = client.acknowledge(alarm)
    monkeypatch.setattr(subscriptions, "TIMEOUT_S", 0.3)
    assert wait_until(lambda: client.snapshot().problem) == "it has stopped answering"
    [site] = client.snapshot().sites
    assert site.state == "unknown" and not site.alarms[0].live and "connection" in request.failure


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--ack", "gone"], 1, "is offline, so nothing was acknowledged"),
        (["--ack", "home/weare"], 2, 'Did you mean "wearer"?'),
        (["--ack", "home/wearer/fall", "--occurrence", "earlier"], 1, "is not waiting"),
        (["--ack", "home/wearer/sensor_fault"], 0, "Nothing was waiting"),
        (["--ack", "+"], 2, "would break an MQTT topic"),
        (["--ack", ""], 2, "would break an MQTT topic"),
        (["--password-file", "secret"], 2, "a password needs a username"),
    ],
)
def test_no_command_is_sent_for_what_cannot_be_acknowledged(broker, device, arguments, status, message):
    publish_site(device, "home", fall=alarm_state(), sensor_fault=CALM)
    publish_site(device, "gone", "offline", fall=alarm_state())
    result = watch(broker, *arguments)
    assert (result.exit_code, device.messages) == (status, []) and message in result.output


def test_another_host_is_reached_by_tls_unless_told_otherwise(monkeypatch):
    asked = []

    def connect(settings, credentials, *_):
        asked.append((settings.tcp_port, credentials.tls and credentials.tls.check_hostname))
        raise OSError("not tried")

    monkeypatch.setattr(client_module, "Connection", connect)
    for options in ([], ["--no-tls"]):
        CliRunner().invoke(main, ["watch", "--host", "broker.invalid", *options])
    assert (asked[0], asked[-1]) == ((8883, True), (1883, None))


def test_the_benchmark_finds_every_site_of_a_small_fleet():
    command = [sys.executable, "-m", "benchmarks.fleet", "--sites", "40"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.returncode == 0 and "40 of 40" in result.stdout, result.stdout + result.stderr
