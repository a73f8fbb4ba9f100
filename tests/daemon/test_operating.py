"""What people and systemd do with a running daemon."""

import getpass
import itertools
import json
import random
import signal
import socket
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from edge.control.protocol import short_address
from edge.monitor.monitor import Monitor
from edge.profiles.loading import profile_from_document
from edge.storage.reader import Reader
from firmware_bridge.codecs.encoders import encoder_for
from hil.plant import Cycle, Valve, ValveLine
from hil.pty_port import PtyPort
from tests.support.broker import wait_until
from tests.support.daemon import Daemon, tank_config
from tests.support.tank import HIGH, LOW, TANK

COMMANDS = "edgemon/works/tank/command"


def script(code):
    return json.dumps([sys.executable, "-S", "-c", code])


APPEND_INPUT = script("import sys; open('told', 'a').write(sys.stdin.read())")


def told(folder):
    path = folder / "told"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def test_the_command_line_and_the_topic_do_the_same_and_all_is_journalled(tmp_path, broker, gauge):
    heard = broker.subscribe()
    gauge.level = LOW
    with Daemon(tmp_path, tank_config(tmp_path, broker)) as daemon:
        first = heard.wait_for("tank/event", event="raised")
        assert daemon.command("ack", "tank", "leak").stdout == "tank: leak acknowledged\n"
        heard.wait_for("tank/alarm/leak", active=True, acknowledged=True)
        gauge.level = HIGH
        heard.wait_for("tank/event", event="cleared")
        gauge.level = LOW
        wait_until(lambda: len(heard.values("tank/event", event="raised")) == 2)
        second = heard.values("tank/event", event="raised")[1]

        heard.publish(
            COMMANDS, {"command": "acknowledge", "alarm": "leak", "occurrence": first["occurrence"]}
        )
        heard.publish(COMMANDS, {"command": "shelve", "alarm": "leak", "seconds": 0.3})
        heard.wait_for("tank/event", event="unshelved")
        assert not daemon.status().monitors["tank"].alarms["leak"].acknowledged
        heard.publish(COMMANDS, {"command": "acknowledge", "alarm": "leak"})
        heard.wait_for("tank/event", event="acknowledged", occurrence=second["occurrence"])

        assert daemon.command("shelve", "all", "leak", "--for", "2h").returncode == 0
        assert 7100 < daemon.status().monitors["tank"].alarms["leak"].shelved_for_s <= 7200
        assert daemon.command("unshelve", "tank").stdout == "tank: leak unshelved\n"
        misspelt = daemon.command("ack", "tnak")
        assert misspelt.returncode == 2 and 'Did you mean "tank"?' in misspelt.stderr
        daemon.stop()

    notes = [note.message for note in Reader(daemon.paths.database).journal() if note.kind == "command"]
    assert ["MQTT" in note for note in notes] == [False, True, True, True, False, False, False]
    assert ["refused" in note for note in notes] == [False, True, False, False, False, False, True]


def test_a_replaced_valve_is_believed_new_and_the_published_forecast_follows(tmp_path, broker):
    config = f"""
        site = "works"
        mqtt = {{port = {broker.port}, belief_interval_s = 0}}
        source = [{{name = "plc", port = "plc", timeout_s = 600}}]
        monitor = [{{name = "line", source = "plc", profile = "valve-network"}}]
    """
    valves = [Valve(travel_s=2) for _ in range(3)]
    for valve in valves:
        valve.demand = Cycle(period_s=20)
    line, heard = ValveLine(valves, rate_hz=10, seed=1), broker.subscribe()
    encoder = encoder_for("frames", line.channels)

    def risk_after(seconds):
        port.write(encoder.encode(line.run(seconds)))
        beliefs = wait_until(lambda: [b for b in heard.values("line/belief") if b["t"] >= line.t - 1.5])
        return beliefs[-1]["forecasts"]["control_lost"]

    with closing(PtyPort(tmp_path / "plc")) as port, Daemon(tmp_path, config) as daemon:
        wait_until(lambda: daemon.status().broker.connected)
        assert risk_after(60) < 0.5
        valves[0].inject("stuck_closed")
        assert risk_after(60) > 0.9
        heard.wait_for("line/event", alarm="valve1_failure", event="raised")
        assert daemon.command("replaced", "line", "4").returncode == 2
        valves[0].replace()
        assert daemon.command("replaced", "line", "1").returncode == 0
        assert risk_after(5) < 0.5


def test_relearn_makes_the_present_state_of_a_process_the_healthy_one(tmp_path, broker):
    config = f"""
        site = "works"
        mqtt = {{port = {broker.port}}}
        source = [{{name = "plc", port = "plc", format = "csv", columns = ["t", "flow"], timeout_s = 600}}]
        monitor = [{{name = "pump", source = "plc", profile = "process"}}]
    """
    heard, noise, clock = broker.subscribe(), random.Random(1), itertools.count()

    def deviates_after(seconds, flow):
        times = list(itertools.islice(clock, seconds))
        port.write("".join(f"{t},{noise.gauss(flow, 1):.2f}\n" for t in times).encode())
        wait_until(lambda: daemon.status().t["pump"] >= times[-1])
        return daemon.status().monitors["pump"].alarms["process_deviation"].active

    with closing(PtyPort(tmp_path / "plc")) as port, Daemon(tmp_path, config) as daemon:
        wait_until(lambda: daemon.status().broker.connected)
        assert not deviates_after(500, flow=100)
        assert deviates_after(100, flow=60)
        assert daemon.command("relearn", "pump").returncode == 0
        assert not deviates_after(600, flow=60)
        heard.wait_for("pump/event", alarm="process_deviation", event="cleared")
        assert deviates_after(100, flow=100)


def test_retained_and_malformed_commands_are_ignored_and_counted(tmp_path, broker, gauge):
    heard = broker.subscribe("edgemon/+/+/event")
    acknowledge = {"command": "acknowledge", "alarm": "leak"}
    heard.publish(COMMANDS, acknowledge, retain=True)
    gauge.level = LOW
    with Daemon(tmp_path, tank_config(tmp_path, broker)) as daemon:
        heard.wait_for("tank/event", event="raised")
        heard.publish(COMMANDS, acknowledge, retain=True)
        malformed = [
            b"\xff\xfe",
            b'{"command": "\xff"}',
            "",
            "[]",
            "[" * 4000,
            " " * 100_000,
            {"command": "off"},
        ]
        malformed += [{"command": "shelve", "seconds": -1}, {"command": "acknowledge", "alram": "leak"}]
        for payload in malformed:
            heard.publish(COMMANDS, payload)
        heard.publish(COMMANDS, {"command": "shelve", "alarm": "leak"})
        wait_until(lambda: daemon.status().counters["commands"]["refused"])
        counted = {"obeyed": 0, "refused": 1, "retained": 2, "malformed": len(malformed), "dropped": 0}
        assert daemon.status().counters["commands"] == counted
        assert not daemon.status().monitors["tank"].alarms["leak"].acknowledged


def test_status_is_a_health_check_also_in_a_deep_folder_and_beside_a_mute_client(tmp_path, gauge):
    deep = f'[storage]\npath = "{"long-name/" * 15}monitor.db"'
    with Daemon(tmp_path, tank_config(tmp_path, more=deep)) as daemon, socket.socket(socket.AF_UNIX) as mute:
        with short_address(daemon.paths.socket) as address:
            mute.connect(address)
        gauge.level = LOW
        wait_until(lambda: (daemon.status().monitors["tank"].alarms["leak"].probability or 0) > 0.896)
        shown = daemon.command("status")
        assert shown.returncode == 0
        assert "active, unacknowledged" in shown.stdout and "Tank leaking 0.90" in shown.stdout

        gauge.silent = True
        wait_until(lambda: not daemon.status().healthy)
        shown = daemon.command("status", "--json")
        assert shown.returncode == 1 and json.loads(shown.stdout)["problems"] == [
            'source "gauge": no readings'
        ]

        daemon.kill()
        for arguments in (["status"], ["ack", "tank"]):
            shown = daemon.command(*arguments)
            assert shown.returncode == 1 and "the daemon is not running" in shown.stderr


def test_a_test_alarm_goes_down_the_whole_path_and_says_when_it_does_not(tmp_path, broker, gauge):
    heard = broker.subscribe()
    siren = f'[[notify]]\ncommand = {APPEND_INPUT}\nalarms = ["leak"]\nmin_priority = "high"'
    with Daemon(tmp_path, tank_config(tmp_path, broker, more=siren)) as daemon:
        assert daemon.command("test-alarm").returncode == 0
        event = heard.wait_for("system/event", event="raised", test=True)
        assert told(tmp_path) == [event]
        assert daemon.query("SELECT test FROM events WHERE id = ?", event["id"]) == [(1,)]

        assert daemon.command("test-alarm", "tank", "leak").returncode == 0
        heard.wait_for("tank/event", alarm="leak", event="cleared", test=True)
        assert not heard.values("tank/alarm/leak", active=True)

        broker.stop()
        failed = daemon.command("test-alarm", "--wait", "0.2")
        assert failed.returncode == 1 and "still waiting for the broker" in failed.stderr


def test_a_hung_command_is_ended_and_reported_and_holds_up_no_other(tmp_path, gauge):
    hung = json.dumps(["sh", "-c", "[ -e pid ] || echo -n $$ > pid; sleep 99"])
    commands = f"""
        [[notify]]
        command = {hung}
        alarms = ["leak"]
        timeout_s = 0.3
        [[notify]]
        command = {APPEND_INPUT}
        [[notify]]
        command = ["touch", "$HOME; two words"]
    """
    gauge.level = LOW
    with Daemon(tmp_path, tank_config(tmp_path, more=commands)):
        wait_until(lambda: len(told(tmp_path)) == 2)
        wait_until(lambda: not Path("/proc", (tmp_path / "pid").read_text()).exists())
    leak, failure = told(tmp_path)
    assert (leak["alarm"], failure["alarm"]) == ("leak", "command_failure")
    assert "time limit of 0.3 s" in failure["because"][0]
    assert (tmp_path / "$HOME; two words").exists()


def test_the_heartbeat_runs_only_while_samples_are_filtered(tmp_path, gauge):
    heartbeat = f"[heartbeat]\ncommand = {APPEND_INPUT}\nevery_s = 0.1"
    gauge.level = ""  # Rows arrive, but hold no reading.
    with Daemon(tmp_path, tank_config(tmp_path, more=heartbeat)) as daemon:
        wait_until(lambda: daemon.status().monitors["tank"].counters.get("slices", 0) > 10)
        assert not told(tmp_path)
        gauge.level = HIGH
        wait_until(lambda: len(told(tmp_path)) >= 3)
        gauge.silent = True
        wait_until(lambda: not daemon.status().sources["gauge"].live)
        beats, t = len(told(tmp_path)), daemon.status().monitors["tank"].t
        wait_until(lambda: daemon.status().monitors["tank"].t > t + 1)
        assert len(told(tmp_path)) <= beats + 1  # The last readings wait in their slice for the time-out.


def test_systemd_hears_ready_without_port_or_broker_and_the_watchdog_only_from_a_running_loop(
    tmp_path, broker
):
    broker.stop()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")
        systemd.settimeout(30)
        env = {"NOTIFY_SOCKET": "@" + systemd.getsockname()[1:].decode(), "WATCHDOG_USEC": "400000"}
        with Daemon(tmp_path, tank_config(tmp_path, broker), env) as daemon:
            assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
            daemon.process.send_signal(signal.SIGTERM)
            while (message := systemd.recv(99)) == b"WATCHDOG=1":
                pass
            assert message == b"STOPPING=1" and daemon.process.wait(30) == 0


def test_the_daemon_imports_nothing_heavy(tmp_path, broker, gauge):
    with Daemon(tmp_path, tank_config(tmp_path, broker), {"PYTHONPROFILEIMPORTTIME": "1"}) as daemon:
        imported = {line.rpartition("|")[2].strip() for line in daemon.log.splitlines()}
    assert "numpy" in imported
    assert not imported & {
        "pandas",
        "sqlite_utils",
        "pgmpy",
        "scipy",
        "matplotlib",
        "starlette",
        "rich",
        "lark",
        "apprise",
    }


def test_a_black_box_replays_to_the_same_alarm_after_the_profile_has_changed(tmp_path, gauge):
    with Daemon(tmp_path, tank_config(tmp_path, monitor="alarms.leak.raise_above = 0.892")) as daemon:
        wait_until(lambda: daemon.status().monitors["tank"].t > 0.5)
        gauge.level = LOW
        reader = Reader(daemon.paths.database)
        [occurrence] = wait_until(reader.black_box_occurrences)
        daemon.stop()
        (tmp_path / "tank.toml").write_text(TANK.replace("[0.9, 0.1]", "[0.6, 0.4]"))
        daemon.start()
        daemon.stop()
        assert "tank: the model has changed" in daemon.log

    raised, box = next(reader.events("tank")), reader.black_box(occurrence)
    replay = Monitor("tank", profile_from_document(box.profile, Path(box.profile_path)))
    assert replay.restore(box.state)
    [again] = replay.feed(box.samples).events
    assert (again.t, again.probability, again.because) == (raised.t, raised.probability, raised.because)
    assert {HIGH, LOW} <= set(box.samples.values[:, 0])


def test_each_read_of_a_drb_file_is_one_slice_and_a_missing_file_is_no_evidence(tmp_path):
    (tmp_path / "tank.toml").write_text(TANK)
    config = """
        site = "works"
        source = [{name = "findings", format = "drb", path = "now.drb", interval_s = 0.1}]
        monitor = [{name = "tank", source = "findings", profile = "tank.toml"}]
    """
    with Daemon(tmp_path, config) as daemon:
        wait_until(lambda: daemon.status().sources["findings"].counters["missing_files"] > 1)
        assert not daemon.status().monitors["tank"].has_evidence
        (tmp_path / "now.drb").write_text("Level low\n")
        [(first,)] = wait_until(lambda: daemon.query("SELECT probability FROM events"))
        assert round(first, 6) == 0.883357  # Two umbrella days, in the textbook.
        (tmp_path / "now.drb").write_text("Level high\n")  # Its index, 1, would be a low reading.
        wait_until(lambda: daemon.query("SELECT * FROM events WHERE event = 'cleared'"))
        report = daemon.status()
        assert report.monitors["tank"].t == report.sources["findings"].counters["reads"]


def test_present_and_past_occurrences_take_verdicts_by_every_way(tmp_path, broker, gauge):
    heard = broker.subscribe()
    gauge.level = LOW
    with Daemon(tmp_path, tank_config(tmp_path, broker)) as daemon:
        first = heard.wait_for("tank/event", event="raised")["occurrence"]
        daemon.command("ack", "tank", "--verdict", "false", "--by", "Anne")
        gauge.level = HIGH
        heard.wait_for("tank/event", event="cleared")
        gauge.level = LOW
        second = wait_until(lambda: heard.values("tank/event", event="raised")[1:])[0]["occurrence"]
        assert daemon.command("mark", "tank", "leak", "false").stdout == "tank: leak marked false\n"
        heard.publish(
            COMMANDS, {"command": "mark", "occurrence": first, "verdict": "real", "note": "a crack"}
        )
        heard.wait_for("tank/event", event="marked", occurrence=first, site="works")
        unknown = daemon.command("mark", "tank", "leak", "real", "--occurrence", "0")
        assert unknown.returncode == 2 and "no such occurrence" in unknown.stderr
        daemon.stop()
    verdicts = Reader(daemon.paths.database).verdicts()
    assert {key: (e.verdict, e.by, e.note) for key, e in verdicts.items()} == {
        first: ("real", "someone through MQTT", "a crack"),
        second: ("false", getpass.getuser(), None),
    }


def test_a_verdict_goes_to_the_latest_occurrence_while_the_disk_takes_no_writes(tmp_path, broker, gauge):
    heard = broker.subscribe()
    gauge.level = LOW
    with Daemon(tmp_path, tank_config(tmp_path, broker)) as daemon:
        wait_until(lambda: daemon.query("SELECT * FROM events"))
        with closing(sqlite3.connect(daemon.paths.database)) as hog:
            hog.execute("BEGIN IMMEDIATE")
            gauge.level = HIGH
            heard.wait_for("tank/event", event="cleared")
            gauge.level = LOW
            second = wait_until(lambda: heard.values("tank/event", event="raised")[1:])[0]["occurrence"]
            heard.publish(COMMANDS, {"command": "mark", "alarm": "leak", "verdict": "false"})
            assert heard.wait_for("tank/event", event="marked")["occurrence"] == second
