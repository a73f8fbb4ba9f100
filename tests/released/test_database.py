"""Today's daemon and commands on the config and the database of release 0.1.0."""

import csv
import json
import shlex
import shutil
import sqlite3
from contextlib import ExitStack, closing
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from edge.config.site import load_config
from hil.pty_port import PtyPort
from tests.support.broker import Broker, wait_until
from tests.support.command import edgemon
from tests.support.daemon import Daemon
from tests.support.released import FALL, RELEASED, VALVE_FAILURE

STORED = {
    "events": "id, occurrence, monitor, alarm, event, priority, probability, t, time, because",
    "beliefs": "monitor, time, t, node, state, probability",
    "journal": "time, kind, monitor, message",
    "black_boxes": "occurrence, monitor, alarm, time, t",
}


def stored(table):
    with closing(sqlite3.connect(f"{(RELEASED / 'monitor.db').as_uri()}?immutable=1", uri=True)) as db:
        return db.execute(f"SELECT {STORED[table]} FROM {table}").fetchall()


def copied(folder):
    for name in ("site.toml", "monitor.db"):
        shutil.copyfile(RELEASED / name, folder / name)
    return folder / "site.toml"


def slices(daemon, monitor):
    return daemon.status().monitors[monitor].counters.get("slices", 0)


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    """The daemon has run for a while, with the wearer still on the floor and the valve still stuck."""
    folder = tmp_path_factory.mktemp("upgraded")
    lying = (RELEASED / "box/samples.csv").read_text().splitlines()[-250:]
    sent = {
        "belt": [f"{i / 50},{lying[i % 250].partition(',')[2]}\n" for i in range(1500)],
        "line": [f"{t},100,{t % 3 / 10}\n" for t in range(30)],
    }
    with ExitStack() as stack:
        broker = stack.enter_context(Broker(folder))
        heard = broker.subscribe()
        ports = {name: stack.enter_context(closing(PtyPort(folder / name))) for name in sent}
        config = copied(folder).read_text().replace("port = 18830", f"port = {broker.port}")
        daemon = stack.enter_context(Daemon(folder, config))
        for name, lines in sent.items():
            ports[name].write("".join(lines).encode())
        wait_until(lambda: all(slices(daemon, name) > 25 for name in ("wearer", "inlet")), "the readings")
        wait_until(lambda: not daemon.query("SELECT id FROM outbox"), "the events to be delivered")
        heard.wait_for("inlet/event", event="acknowledged")
        monitors = daemon.status().monitors
        daemon.stop()
        return SimpleNamespace(daemon=daemon, monitors=monitors, delivered=heard.values("/event"))


@pytest.mark.parametrize(
    ("table", "count"), [("events", 3), ("beliefs", 83), ("journal", 3), ("black_boxes", 2)]
)
def test_every_row_is_kept(upgraded, table, count):
    assert len(stored(table)) == count
    assert set(stored(table)) <= set(upgraded.daemon.query(f"SELECT {STORED[table]} FROM {table}"))


def test_the_waiting_events_go_out_once_each_as_they_were_stored(upgraded):
    for id_, occurrence, monitor, alarm, event, _, probability, t, time, because in stored("events"):
        [sent] = [message for message in upgraded.delivered if message["id"] == id_]
        expected = {"occurrence": occurrence, "monitor": monitor, "alarm": alarm, "event": event}
        expected |= {"probability": probability, "t": t, "time": time, "because": json.loads(because)}
        assert {key: sent[key] for key in expected} == expected


def test_the_alarms_stay_as_they_were_and_are_not_raised_again(upgraded):
    fall, valve = (
        upgraded.monitors["wearer"].alarms["fall"],
        upgraded.monitors["inlet"].alarms["valve_failure"],
    )
    assert (fall.active, fall.acknowledged, fall.occurrence) == (True, False, FALL)
    assert (valve.active, valve.acknowledged, valve.occurrence) == (True, True, VALVE_FAILURE)
    assert min(fall.probability, valve.probability) > 0.8
    sql = "SELECT count(*) FROM events WHERE event = 'raised' AND alarm IN ('fall', 'valve_failure')"
    assert upgraded.daemon.query(sql) == [(2,)]


def test_the_valve_keeps_the_stroke_time_that_it_had_learned(upgraded):
    assert upgraded.monitors["inlet"].status["stroke_s"] == 5.0


def test_the_settings_of_the_config_still_apply():
    wearer, inlet = (plan.profile for plan in load_config(RELEASED / "site.toml").monitors)
    assert wearer.alarms["fall"].remind_s == 120
    assert wearer.signals["protection"].inactivity_s == 28800
    assert wearer.signals["waist"].down_degrees == 45
    assert inlet.signals["valve"].limits.travel_s == 6


@pytest.mark.parametrize(
    ("occurrence", "alarm", "t"), [(FALL, "fall", 72.5), (VALVE_FAILURE, "valve_failure", 116)]
)
def test_a_black_box_exports_raises_its_alarm_again_and_draws(tmp_path, occurrence, alarm, t):
    exported = edgemon("export", copied(tmp_path), "--black-box", occurrence, "-o", "box", cwd=tmp_path)
    assert exported.returncode == 0, exported.stderr
    assert f"raises it again, at t = {t}" in exported.stderr
    _, _, *arguments = shlex.split(exported.stdout)
    drawn = edgemon("plot", *arguments, "-o", "box.svg", cwd=tmp_path)
    assert drawn.returncode == 0, drawn.stderr
    assert alarm in "".join(ElementTree.parse(tmp_path / "box.svg").getroot().itertext())


def test_history_is_read_before_any_daemon_has_upgraded_it(tmp_path):
    exported = edgemon("export", copied(tmp_path))
    assert [row["id"] for row in csv.DictReader(exported.stdout.splitlines())] == [
        event[0] for event in stored("events")
    ]


def test_the_box_that_the_release_exported_replays():
    replayed = edgemon("replay", "wearer.toml", "samples.csv", "--state", "state.bin", cwd=RELEASED / "box")
    [event] = map(json.loads, replayed.stdout.splitlines())
    expected = json.loads((RELEASED / "box/events.jsonl").read_text())
    keys = ("monitor", "alarm", "event", "t", "because")
    assert [event[key] for key in keys] == [expected[key] for key in keys]
    assert event["probability"] == pytest.approx(expected["probability"], abs=1e-6)
