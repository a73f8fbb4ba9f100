import itertools
import random
import sqlite3
import threading
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from edge.core.errors import InputError
from edge.core.messages import Event
from edge.storage import identity, outbox, queue
from edge.storage.database import PAGE_BYTES, Database
from edge.storage.reader import Reader
from edge.storage.records import BeliefRow, Checkpoint, Note, Published, Stamp, time_label
from edge.storage.settings import StorageSettings
from edge.storage.writer import STALL_S, Writer
from tests.support.broker import wait_until

START = datetime(2027, 1, 5, tzinfo=UTC)


def event(number, monitor="tank", kind="raised"):
    return Event(
        id=f"id{number}",
        occurrence="once",
        monitor=monitor,
        alarm="leak",
        event=kind,
        priority="high",
        probability=0.5,
        t=float(number),
        time=time_label(START),
        because=("it's wet'); DROP TABLE events; --",),
    )


def beliefs(count, monitor="tank", first=0):
    belief = {"Tank": {"leaking": 0.25, "sound": 0.75}}
    seconds = range(first, first + count)
    return [BeliefRow(monitor, time_label(START + timedelta(seconds=t)), t, belief, {}) for t in seconds]


def checkpoint(state=b"state"):
    return Checkpoint("tank", Stamp("boot", 1, 2, False), state, {})


def query(path, sql):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(sql).fetchall()


def prune(database):
    while database.prune_step():
        pass


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a ?#% name.db"


@pytest.fixture
def database(path):
    with closing(Database(path, StorageSettings(max_mb=2, max_days=1))) as opened:
        yield opened


@pytest.fixture
def writer(path):
    running = Writer(path, StorageSettings(), has_broker=True)
    yield running
    running.stop(30)


def test_what_is_stored_comes_back_by_monitor_and_period(path, database):
    database.commit([event(1), event(2, "other"), *beliefs(5000), *beliefs(10, "other")], "pending")
    reader = Reader(path)
    assert list(reader.events("tank")) == [event(1)]
    period = (START + timedelta(seconds=5), START + timedelta(seconds=4500))
    assert list(reader.beliefs("tank", *period)) == beliefs(5000)[5:4500]
    assert query(path, "SELECT node, state, probability FROM beliefs WHERE monitor = 'other' AND t = 3") == [
        ("Tank", "leaking", 0.25),
        ("Tank", "sound", 0.75),
    ]


def test_an_event_and_its_alarm_state_commit_together_and_durably(path, database):
    database.commit([checkpoint(b"before")], "pending")
    with pytest.raises(sqlite3.IntegrityError):
        database.commit([*map(event, range(500)), checkpoint(b"after"), checkpoint(None)], "pending")
    assert not query(path, "SELECT * FROM events") and query(path, "SELECT state FROM checkpoints") == [
        (b"before",)
    ]
    assert database.connection.execute("PRAGMA synchronous").fetchone() == (2,)  # FULL


def test_the_size_cap_takes_beliefs_first_and_never_an_undelivered_event(path, database):
    database.commit(
        [event(0), event(1), Published("id1", "tank"), Note("", "start", "system", "")], "pending"
    )
    for batch in range(30):
        database.commit(beliefs(1000, first=1000 * batch), "pending")
        prune(database)
        assert sum(file.stat().st_size for file in path.parent.iterdir()) <= 2e6
    assert query(path, "SELECT count(*) FROM events UNION ALL SELECT count(*) FROM journal") == [(2,), (1,)]
    assert query(path, "SELECT max(seq), count(*) > 5000 FROM belief_log") == [(30_000, True)]

    database.commit(map(event, range(2, 15_000)), "pending")
    prune(database)
    assert query(path, "SELECT count(*), sum(id = 'id1') FROM events") == [(14_999, 0)]
    assert not query(path, "SELECT * FROM belief_log")


def test_a_lowered_cap_shrinks_the_file(path):
    with closing(Database(path, StorageSettings())) as roomy:
        roomy.commit(beliefs(30_000), "pending")
    assert path.stat().st_size > 3e6
    with closing(Database(path, StorageSettings(max_mb=1))) as tight:
        prune(tight)
    assert path.stat().st_size < 1e6


def test_rows_age_by_running_time_and_not_by_the_wall_clock(path, database, monkeypatch):
    from_1970 = BeliefRow("tank", "1970-01-01T00:00:00.000Z", 0, {}, {})
    database.commit([from_1970, event(1), event(0), Published("id1", "tank")], "pending")
    prune(database)
    assert list(Reader(path).beliefs()) == [from_1970]

    two_days_on_s = time.monotonic() + 2 * 86_400
    monkeypatch.setattr(time, "monotonic", lambda: two_days_on_s)
    database.commit([*beliefs(1), checkpoint()], "pending")
    monkeypatch.undo()
    with closing(Database(path, StorageSettings(max_days=1))) as restarted:
        prune(restarted)
    assert list(Reader(path).beliefs()) == beliefs(1)
    assert list(Reader(path).events()) == [event(0)]


def test_a_slow_reader_does_not_make_the_log_file_grow_and_a_rude_one_not_for_good(path, database):
    firsts = itertools.count(5000, 200)

    def log_bytes_after_writing():
        for _ in range(40):
            database.commit(beliefs(200, first=next(firsts)), "pending")
        return path.with_name(f"{path.name}-wal").stat().st_size

    database.commit(beliefs(5000), "pending")
    slow = Reader(path).beliefs()
    next(slow)
    assert log_bytes_after_writing() < 400_000
    with closing(sqlite3.connect(path)) as rude:
        cursor = rude.execute("SELECT * FROM belief_log")
        assert log_bytes_after_writing() > 1_000_000
        cursor.close()
    assert log_bytes_after_writing() < 400_000


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("PRAGMA user_version = 99", "newer release"),
        ("INSERT INTO _sqlite_migrations (migration_set, name) VALUES ('edgemon', 'later')", "newer release"),
        ("PRAGMA application_id = 0", "not an edgemon database"),
    ],
)
def test_a_newer_or_foreign_database_is_refused_untouched(path, change, message):
    Database(path, StorageSettings()).close()
    assert query(path, "PRAGMA user_version") == [(identity.SCHEMA_VERSION,)]
    assert len(query(path, "SELECT * FROM _sqlite_migrations")) == identity.SCHEMA_VERSION
    query(path, change)
    content = path.read_bytes()
    with pytest.raises(InputError, match=message):
        Writer(path, StorageSettings(), has_broker=True).start()
    assert path.read_bytes() == content


def test_an_event_is_offered_at_its_commit_or_after_250_ms_and_a_stall_is_reported(writer, monkeypatch):
    writer.start()
    disk, commit = threading.Event(), Database.commit
    monkeypatch.setattr(Database, "commit", lambda *arguments: disk.wait() and commit(*arguments))
    before_s = time.monotonic()
    writer.commit([event(1), event(2), checkpoint()])
    [(offered, due_s)] = writer.outbox.offers()
    assert offered == event(1) and before_s + 0.25 <= due_s <= time.monotonic() + 0.25
    assert "stalled" in wait_until(lambda: writer.problem(time.monotonic() + STALL_S))

    writer.mark_delivered(event(1))
    disk.set()
    wait_until(lambda: writer.outbox.offers() == [(event(2), 0.0)])
    wait_until(lambda: writer.problem(time.monotonic() + STALL_S) is None)


def test_a_long_backlog_stays_on_disk_and_drains_in_order(writer):
    writer.start()
    chance, sent, heard = random.Random(1), [], []
    for number in range(600):
        sent.append(event(number, chance.choice("ab")))
        writer.commit(sent[-1:])
    wait_until(lambda: not writer.holds(sent[-1]))
    assert len(writer.outbox) == 600 and len(writer.outbox.committed_events()) == 2 * outbox.WINDOW

    def drain():
        for offered, due_s in writer.outbox.offers():
            if due_s <= time.monotonic():
                heard.append(offered)
                writer.mark_delivered(offered)

    while len(writer.outbox):
        drain()
        if len(sent) < 700 and chance.random() < 0.2:
            sent.append(event(len(sent), "a"))
            writer.commit(sent[-1:])
    for monitor in "ab":
        assert [e for e in heard if e.monitor == monitor] == [e for e in sent if e.monitor == monitor]


def test_with_neither_disk_nor_broker_memory_is_bounded(path, writer):
    path.mkdir()
    writer.start()
    for number in range(1000):
        writer.commit([event(number), checkpoint()])
    for row in beliefs(queue.MAX_RECORDS + 7):
        writer.log(row)
    assert len(writer.outbox) == outbox.MAX_UNCOMMITTED
    assert (writer.counters["events_dropped"], writer.counters["records_dropped"]) == (500, 7)


def test_undelivered_events_are_carried_over_from_a_file_that_turns_out_corrupt(path, writer):
    with closing(Database(path, StorageSettings())) as old:
        old.commit(map(event, range(100)), "pending")
    [(page,)] = query(path, "SELECT rootpage FROM sqlite_master WHERE name = 'belief_log'")
    with path.open("r+b") as file:
        file.seek(PAGE_BYTES * (page - 1))
        file.write(b"\xff" * PAGE_BYTES)
    writer.start()
    writer.log(beliefs(1)[0], soon=True)
    assert "is corrupt" in wait_until(lambda: writer.problem(time.monotonic()))
    writer.stop(30)
    assert list(Reader(path).events()) == list(map(event, range(100)))
    assert list(Reader(path).beliefs()) == beliefs(1)
    assert path.with_name(f"{path.name}.corrupt-1").exists()


def test_states_and_waiting_events_are_read_at_the_start_even_if_nothing_can_be_written(path, writer):
    with closing(Database(path, StorageSettings())) as old:
        old.commit([event(1), checkpoint()], "pending")
    path.with_name(f"{path.name}.lock").symlink_to("nowhere/lock")  # Permissions would not stop root.
    assert writer.start().checkpoints == {"tank": checkpoint()}
    assert writer.outbox.offers() == [(event(1), 0.0)]
    assert "cannot be written" in writer.problem(time.monotonic())


def test_a_deleted_database_is_noticed_and_made_anew(path, writer):
    writer.start()
    writer.commit([event(1)])
    wait_until(lambda: not writer.holds(event(1)))
    path.unlink()
    writer.commit([event(2)])
    wait_until(lambda: not writer.holds(event(2)))
    assert "deleted" in writer.problem(time.monotonic())
    assert list(Reader(path).events()) == [event(1), event(2)]


def test_a_test_event_does_not_displace_a_real_reminder(path, writer):
    writer.start()
    reminder, test = event(1, kind="reminder"), msgspec.structs.replace(event(2), test=True)
    writer.commit([reminder, test])
    wait_until(lambda: writer.outbox.committed_events() == [reminder, test])
