import os
import select
import signal
import sqlite3
import subprocess
import threading
import tty
from contextlib import closing, suppress
from pathlib import Path

import pytest

from edge.mqtt.settings import MqttSettings
from hil.avr.board import Board
from hil.avr.toolchain import missing_tools
from hil.pty_port import PtyPort
from hil.rig.choice import choose_rig
from hil.rig.local_site import LocalSite
from hil.rig.plan import load_plan, plan_from_document
from hil.rig.remote import reached_at
from hil.rig.runner import run_plan
from tests.support.broker import Broker, wait_until
from tests.support.daemon import Daemon
from tests.support.rig import HIL, LEAK, child_of, edgemon_hil, tank_scenario
from tests.support.tank import LOW, TANK


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as broker:
        yield broker


def test_the_daemon_survives_an_unplugged_port_and_delivers_after_a_broker_outage(tmp_path):
    faults = """
link_fault = [{kind = "unplug", at_s = 13.5, for_s = 0.5}]
broker_outage = [{at_s = 12.5, for_s = 1}]
"""
    plan = load_plan(tank_scenario(tmp_path, faults + LEAK))
    result = run_plan(plan, choose_rig("pty", speed=20), tmp_path / "out", keep=True)
    assert result.failures == []
    evidence = result.folder / "evidence"
    log = (evidence / "daemon.log").read_text()
    assert "the connection was lost" in log and "ignored a command" not in log
    arrival = next(line for line in (evidence / "mqtt.log").read_text().splitlines() if '"raised"' in line)
    assert result.events[0].at_s < 13.5 <= float(arrival.split()[0])
    assert 170 < result.seen.rows_read["device"] <= 195
    with closing(sqlite3.connect(evidence / "monitor.db")) as db:
        assert db.execute("select id from events where event = 'raised'").fetchone() == (
            result.events[0].event.id,
        )


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


@pytest.mark.parametrize(
    ("victim", "number", "status"),
    [("rig", signal.SIGTERM, 143), ("rig", signal.SIGKILL, -9), ("worker", signal.SIGKILL, 2)],
)
def test_a_signal_during_many_seeds_leaves_no_worker_or_daemon(tmp_path, victim, number, status):
    command = [HIL, "run", "near-falls", "--rig=pty", "--no-plot", "--seeds=9", "--jobs=2"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as rig:
        child_of(rig)
        wait_until(lambda: len(children_of(rig.pid)) == 2, "both workers")
        workers = children_of(rig.pid)
        wait_until(lambda: all(map(children_of, workers)), "both daemons")
        started = [*workers, *(daemon for worker in workers for daemon in children_of(worker))]
        os.kill(rig.pid if victim == "rig" else workers[0], number)
        _, errors = rig.communicate(timeout=20)
    wait_until(lambda: not any(map(is_running, started)), "all to end")
    assert rig.returncode == status and "Traceback" not in errors
    assert ("a worker process died" in errors) == (victim == "worker")


def test_a_dead_daemon_fails_even_a_scenario_that_expects_no_alarm(tmp_path):
    command = [HIL, "run", "near-falls", "--rig", "pty", "--no-plot"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as rig:
        log = tmp_path / "hil-results/near-falls/evidence/mqtt.log"
        wait_until(lambda: log.exists() and "/belief" in log.read_text(), "the first belief")
        os.kill(child_of(rig), signal.SIGKILL)
        output, _ = rig.communicate(timeout=60)
    assert rig.returncode == 1
    assert "FAIL near-falls" in output
    assert "the daemon died" in output


@pytest.mark.parametrize(
    ("scenario", "alarm"), [("fall-feet-only", "fall"), ("valve-stuck-open", "valve_failure")]
)
def test_an_alarm_goes_through_the_compiled_firmware_to_a_mosquitto_subscriber(
    tmp_path, broker, scenario, alarm
):
    assert missing_tools() is None
    subscriber = broker.subscribe()
    options = ("--rig", "simavr", "--speed", 20, "--broker", f"127.0.0.1:{broker.port}", "--no-plot")
    run = edgemon_hil("run", scenario, *options, cwd=tmp_path)
    assert run.returncode == 0, run.stdout + run.stderr
    assert subscriber.wait_for("subject/event", event="raised")["alarm"] == alarm
    latecomer = broker.subscribe()
    latecomer.publish("edgemon/last", "after anything retained")
    wait_until(lambda: latecomer.values("last"))
    assert [message.topic for message in latecomer.messages] == ["edgemon/last"]


def test_firmware_that_crashes_fails_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(Board, "reset", lambda board: board._host.kill())
    path = tmp_path / "crash.toml"
    path.write_text(
        'profile = "fall"\nwearer.timeline = [{do = "walk", for_s = 9}]\n'
        'link_fault = [{kind = "reset", at_s = 0, for_s = 0.1}]'
    )
    result = run_plan(load_plan(path), choose_rig("simavr"), tmp_path)
    assert "the emulated firmware has crashed" in result.failures


def test_a_command_that_never_arrives_fails_the_run(tmp_path, monkeypatch):
    plan = load_plan(tank_scenario(tmp_path, LEAK + '[[command]]\nat_s = 19.8\ncommand = "acknowledge"'))
    monkeypatch.setattr("hil.rig.playback.REAL_TIME_BEFORE_S", 0)
    monkeypatch.setattr("edge.mqtt.topics.Topics.command", lambda *_: "astray")
    settle = LocalSite.settle

    def settle_with_short_timeout(local_site):
        monkeypatch.setattr("hil.rig.subscriber.TIMEOUT_S", 0.3)
        return settle(local_site)

    monkeypatch.setattr(LocalSite, "settle", settle_with_short_timeout)
    result = run_plan(plan, choose_rig("pty", speed=100), tmp_path / "out")
    assert "the daemon did not get every command within 0.3 s" in result.failures


class Cable:
    """Two pseudo-terminals, joined as two serial ports are by a cable."""

    def __init__(self, far_end):
        self.connected = True
        self._far = PtyPort(far_end)
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        self.near_end = os.ttyname(self._slave)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._carry)
        self._thread.start()

    def _carry(self):
        while not self._closing.is_set():
            if select.select([self._master], [], [], 0.05)[0]:
                data = os.read(self._master, 4096)
                self._far.write(data if self.connected else b"", patience_s=5)

    def close(self):
        self._closing.set()
        self._thread.join()
        self._far.close()
        os.close(self._master)
        os.close(self._slave)


@pytest.fixture
def device(tmp_path, broker):
    tank_scenario(tmp_path)
    config = f"""
site = "bench"
mqtt = {{port = {broker.port}, belief_interval_s = 0}}
source = [{{name = "gauge", port = "gauge", format = "csv", columns = ["t", "level"], t_unit = "ms"}}]
monitor = [{{name = "tank", source = "gauge", profile = "tank.toml", limits.level.stale_s = 2}}]
"""
    with closing(Cable(tmp_path / "gauge")) as cable, Daemon(tmp_path, config) as daemon:
        yield daemon, cable


def test_a_device_on_a_serial_port_is_judged_run_after_run(tmp_path, device):
    daemon, cable = device
    right = tank_scenario(tmp_path, LEAK.replace("10, 15", "10, 18"), "right")
    wrong = tank_scenario(tmp_path, "", "wrong")
    outage = tank_scenario(tmp_path, "broker_outage = [{at_s = 1}]", "outage")
    options = ("--rig=serial", f"--config={daemon.config}", f"--port={cable.near_end}", "--speed=10")
    scenarios = (wrong, right, outage, "fall-twice")
    run = edgemon_hil("run", *scenarios, *options, "--relearn", "--no-plot", cwd=tmp_path)
    assert run.returncode == 1
    assert "FAIL wrong" in run.stdout
    assert "unexpected: leak raised" in run.stdout
    assert "PASS right (serial, seed 1, 19.9 s, 200 rows read)" in run.stdout
    assert "SKIP fall-twice" in run.stdout and "SKIP outage" in run.stdout
    assert daemon.log.count('{"command":"relearn"}') == 2 and "obeyed only" not in run.stdout


def test_a_device_that_is_not_wired_up_or_refuses_a_command_fails_and_is_sent_no_other(
    tmp_path, device, monkeypatch
):
    daemon, cable = device
    cable.connected = False
    wait_until(lambda: daemon.status().broker.connected)
    monkeypatch.setattr("hil.rig.subscriber.TIMEOUT_S", 3)
    monkeypatch.setattr("hil.rig.playback.REAL_TIME_AFTER_S", 0)
    rig = choose_rig("serial", speed=100, config=daemon.config, ports=[cable.near_end])
    plan = load_plan(tank_scenario(tmp_path, 'command = [{at_s = 0, command = "replaced", valve = 1}]'))
    result = run_plan(plan, rig, tmp_path / "out")
    assert "there is no proof that the monitor read any samples" in result.failures
    assert "the device obeyed only 0 of 1 commands" in result.failures
    assert "relearn" not in daemon.log


@pytest.mark.parametrize(
    ("own", "port", "wanted"),
    [
        ({}, 1884, (1884, False)),
        ({"port": 1885}, None, (1885, False)),
        ({"ca_file": "ca.crt"}, None, (8883, True)),
        ({"username": "rig"}, None, (8883, True)),
        ({"username": "rig", "tls": False}, None, (1883, False)),
    ],
)
def test_a_devices_own_broker_is_spoken_to_as_it_does_but_a_login_is_not_exposed(own, port, wanted):
    broker = reached_at(MqttSettings("bench.invalid", port, tls=False), MqttSettings("127.0.0.1", **own))
    assert (broker.host, broker.tcp_port, broker.uses_tls) == ("bench.invalid", *wanted)


def test_a_real_daemon_reads_over_each_transport_and_tells_each_step_in_turn(tmp_path):
    links = ("socket", "rfc2217", "topic", "command")
    channels = "".join(f'[channels.{link}]\nabout = "spare"\n' for link in links[1:])
    (tmp_path / "tank.toml").write_text(TANK + channels)
    low = {"hz": 10, "timeline": [{"value": LOW, "for_s": 5}]}
    leak = {"alarm": "leak", "between_s": [1, 3.5]}
    scenario = {
        "profile": "tank.toml",
        "readings": dict.fromkeys(("level", *links[1:]), low),
        "device": [
            {"name": link, "link": link, "channels": ["level" if link == "socket" else link], "format": form}
            for link, form in zip(links, ("frames", "frames", "jsonl", "csv"), strict=True)
        ],
        "notify": [{"name": "siren"}, {"name": "fitter", "after_s": 1}, {"name": "manager", "after_s": 600}],
        "expect": [leak, *(leak | {"notify": name, "between_s": [1, 5]} for name in ("siren", "fitter"))],
    }
    result = run_plan(
        plan_from_document(scenario, tmp_path / "it.toml"), choose_rig("pty"), tmp_path, keep=True
    )
    assert result.failures == []
    assert result.seen.rows_read == dict.fromkeys(links, 50)
    assert result.delays_s[2] > result.delays_s[1]
    config = (result.folder / "evidence/site.toml").read_text()
    assert all(word in config for word in ("socket://", "rfc2217://", "topic =", "-I"))


def test_a_message_that_failed_before_a_crash_is_sent_after_it(tmp_path):
    (tmp_path / "tank.toml").write_text(TANK)
    leak = {"alarm": "leak", "between_s": [1, 3.5]}
    scenario = {
        "profile": "tank.toml",
        "readings": {"level": {"hz": 10, "timeline": [{"value": LOW, "for_s": 11}]}},
        "notify": [{"name": "fitter", "alarms": ["leak"], "down": {"at_s": 0, "for_s": 4}}],
        "crash": [{"at_s": 4, "for_s": 0.1}],
        "expect": [leak, leak | {"notify": "fitter", "between_s": [4, 11]}],
    }
    plan = plan_from_document(scenario, tmp_path / "it.toml")
    assert "needs a real daemon" in choose_rig().skip_reason(plan)
    result = run_plan(plan, choose_rig("pty", speed=10), tmp_path, keep=True)
    assert result.failures == []
    assert 40 < result.seen.rows_read["device"] < 110
    assert (result.folder / "evidence/daemon.log").read_text().count("ready") == 2
