"""Wherever the database is damaged, an open alarm outlives it, and a loss is reported."""

import random
import shutil
import sqlite3
import time
import tomllib
from contextlib import closing

import msgspec
import pytest

from edge.config.site import config_from_document
from edge.core.messages import Command
from edge.daemon import clocks
from edge.daemon.alive import Alive, AliveFile
from edge.daemon.recording import SiteRecorder
from edge.daemon.restoring import restore
from edge.daemon.site import Site
from edge.storage import database, schema
from edge.storage.database import PAGE_BYTES
from edge.storage.open_alarms import read_spare
from edge.storage.reader import Reader
from edge.storage.records import Checkpoint, Note
from edge.storage.writer import Writer
from tests.support.broker import wait_until
from tests.support.daemon import tank_config
from tests.support.tank import HIGH, LOW, rows

TRIALS = 25


@pytest.fixture(autouse=True)
def quick_migration(monkeypatch):
    monkeypatch.setattr(database, "migrate", lambda path: schema.apply(str(path)))


def config_in(folder):
    text = tank_config(folder, monitor="slice_s = 1")
    return config_from_document(tomllib.loads(text), folder / "site.toml")


def store(folder, acknowledge=False, killed_copy=None):
    """Thirty leaks, of which the last is still active. None has reached the broker."""
    folder.mkdir(exist_ok=True)
    config = config_in(folder)
    site, writer = Site(config), Writer(config.paths.database, config.storage, has_broker=True)
    writer.start()
    recorder, events = SiteRecorder(site, writer, AliveFile(config.paths.alive), 0.0), []
    for turn in range(59):
        samples = rows(10 * turn, 10 * turn + 10, level=HIGH if turn % 2 else LOW)
        [(_, output)] = site.feed("gauge", samples, samples.t[-1])
        if acknowledge:
            output.events.extend(site.command("tank", Command(command="acknowledge"))["tank"])
        events += (stamped := [msgspec.structs.replace(e, time=clocks.now_label()) for e in output.events])
        recorder.commit("tank", stamped)
        if not killed_copy:  # A routine commit would empty the log.
            recorder.record("tank", output._replace(events=stamped))
    if killed_copy:
        wait_until(lambda: not writer.holds(events[-1]) and not writer._is_spare_stale)
        shutil.copytree(folder, killed_copy)
    recorder.close()
    writer.stop(30)
    return events


def restart(folder):
    """The leak's status, the first events of a restarted monitor, and the problem that storage reports."""
    config = config_in(folder)
    site, writer = Site(config), Writer(config.paths.database, config.storage, has_broker=True)
    restore(site, writer.start(), writer)
    writer.log(Note(clocks.now_label(), "start", "system", "started"), soon=True)
    wait_until(lambda: writer.counters["commits"], timeout_s=10)
    writer.stop(30)
    status = site.monitors["tank"].alarms.status()["leak"]
    [(_, output)] = site.feed("gauge", rows(0, 1.5, level=LOW), 0)
    return status, output.events, writer.problem(time.monotonic())


def spoil(path, offset, content):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)


def root_offset(path, table):
    with closing(sqlite3.connect(path)) as db:
        [(page,)] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (table,))
    return PAGE_BYTES * (page - 1)


@pytest.mark.parametrize("has_copy", [True, False])
@pytest.mark.parametrize("acknowledged", [True, False])
def test_a_bad_page_of_checkpoints_costs_no_event_history_or_alarm(tmp_path, has_copy, acknowledged):
    events, path = store(tmp_path, acknowledged), tmp_path / "monitor.db"
    beliefs, boxes = list(Reader(path).beliefs()), Reader(path).black_box_occurrences()
    spoil(path, root_offset(path, "checkpoints"), b"\xff" * PAGE_BYTES)
    if not has_copy:
        (tmp_path / "monitor.db.alarms").unlink()
    status, after, problem = restart(tmp_path)
    assert (status.active, status.acknowledged, status.occurrence) == (
        True,
        acknowledged,
        events[-1].occurrence,
    )
    assert [event.event for event in after] == ([] if acknowledged else ["reminder"])
    assert "monitor.db.corrupt-1" in problem
    assert {event.occurrence for event in read_spare(path).events} == {events[-1].occurrence}
    assert list(Reader(path).events()) == events
    assert (
        (list(Reader(path).beliefs()), Reader(path).black_box_occurrences()) == (beliefs, boxes) != ([], [])
    )


def test_a_bad_page_of_events_costs_only_its_own_rows(tmp_path):
    events, path = store(tmp_path), tmp_path / "monitor.db"
    content = path.read_bytes()
    offset = content.index((events[30].id + events[30].occurrence).encode()) // PAGE_BYTES * PAGE_BYTES
    page = content[offset : offset + PAGE_BYTES]
    spoil(path, offset, b"\xff" * PAGE_BYTES)
    assert "is corrupt" in restart(tmp_path)[2]
    assert list(Reader(path).events()) == [event for event in events if event.id.encode() not in page]


def test_a_flipped_byte_in_a_state_without_a_checksum_of_its_row_is_noticed(tmp_path):
    events = store(tmp_path)
    with closing(sqlite3.connect(tmp_path / "monitor.db")) as db, db:
        [(state,)] = db.execute("SELECT state FROM checkpoints WHERE monitor = 'tank'")
        state = state[:99] + bytes([state[99] ^ 1]) + state[100:]
        db.execute("UPDATE checkpoints SET state = ?, checksum = NULL WHERE monitor = 'tank'", (state,))
    status, [reminder], problem = restart(tmp_path)
    assert (status.active, status.acknowledged, reminder.occurrence) == (True, False, events[-1].occurrence)
    assert 'damaged state of monitor "tank"' in problem


def test_commits_that_a_damaged_log_drops_in_silence_are_noticed(tmp_path):
    events = store(tmp_path / "live", killed_copy=tmp_path / "killed")
    spoil(tmp_path / "killed/monitor.db-wal", 200, b"\x55" * 8)
    status, _, problem = restart(tmp_path / "killed")
    assert (status.active, status.occurrence) == (True, events[-1].occurrence) and problem
    assert events[-1] in Reader(tmp_path / "killed/monitor.db").events()


def test_no_damage_at_a_random_offset_hides_the_alarm_or_loses_an_event_in_silence(tmp_path):
    events, rng = store(tmp_path / "sound"), random.Random(1)
    size = (tmp_path / "sound/monitor.db").stat().st_size
    for trial, offset in enumerate([0, 18, 47, 60, 68, 100, *(rng.randrange(size) for _ in range(TRIALS))]):
        folder = shutil.copytree(tmp_path / "sound", tmp_path / str(trial))
        spoil(folder / "monitor.db", offset, rng.randbytes(1 if trial < 6 else rng.choice([1, 1, 16, 512])))
        status, _, problem = restart(folder)
        assert (status.active, status.acknowledged) == (True, False), offset
        assert status.occurrence == events[-1].occurrence, offset
        with closing(sqlite3.connect(folder / "monitor.db")) as db:
            waiting = {key for (key,) in db.execute("SELECT id FROM outbox")}
        assert events[-1].id in waiting, offset
        assert problem or waiting == {event.id for event in events}, offset
        shutil.rmtree(folder)


def test_a_card_that_spoils_every_file_does_not_fill_up_with_them(tmp_path):
    path = config_in(tmp_path).paths.database
    for turn in range(5):
        path.write_bytes(b"rubbish %d" % turn * 100)
        restart(tmp_path)
    kept = sorted(tmp_path.glob("*.corrupt-?"))
    assert [file.read_bytes()[:9] for file in kept] == [b"rubbish 0", b"rubbish 1", b"rubbish 4"]


def test_an_event_is_in_the_spare_file_before_a_routine_commit_can_stall(tmp_path, monkeypatch):
    config, commit, spared = config_in(tmp_path), database.Database.commit, []

    def watched(self, records, delivery):
        if any(isinstance(record, Note) for record in records):
            spared.append(read_spare(config.paths.database).newest_id)
        commit(self, records, delivery)

    monkeypatch.setattr(database.Database, "commit", watched)
    [(_, output)] = Site(config).feed("gauge", rows(0, 10, level=LOW), 10)
    writer = Writer(config.paths.database, config.storage, has_broker=False)
    writer.commit(output.events)
    writer.log(Note(clocks.now_label(), "start", "system", "started"), soon=True)
    writer.start()
    writer.stop(30)
    assert spared == [output.events[-1].id]


@pytest.mark.parametrize(("age_s", "expected_t"), [(1, 9), (3600, 0)])
def test_the_state_of_a_second_ago_outlives_the_database_but_its_unsent_alarm_is_raised_anew(
    tmp_path, age_s, expected_t
):
    config = config_in(tmp_path)
    (before := Site(config)).feed("gauge", rows(0, 10, level=LOW), 10)
    tank = before.monitors["tank"]
    stamp = msgspec.structs.replace(clocks.stamp(), since_boot_s=clocks.since_boot_s() - age_s)
    alive = Alive(stamp, [Checkpoint("tank", stamp, tank.save(), tank.alarms.status())])
    config.paths.database.write_bytes(b"rubbish" * 100)
    site, writer = Site(config), Writer(config.paths.database, config.storage, has_broker=False)
    restore(site, writer.start(), writer, alive)
    writer.stop(30)
    assert expected_t <= site.monitors["tank"].t < expected_t + 30
    [(_, output)] = site.feed("gauge", rows(20, 30, level=LOW), 30)
    assert [event.event for event in output.events if event.alarm == "leak"] == ["raised"]
