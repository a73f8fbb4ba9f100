"""Whatever happens to the disk, alarms still go out and somebody is told."""

import resource
import sqlite3
import stat
from contextlib import closing

from tests.support.broker import wait_until
from tests.support.daemon import Daemon, tank_config
from tests.support.tank import HIGH, LOW


def storage_failure(heard):
    return heard.wait_for("system/event", alarm="storage_failure", event="raised")["because"][0]


def stored(daemon, event):
    return daemon.query("SELECT delivery FROM events WHERE id = ?", event["id"]) == [("delivered",)]


def test_on_a_full_disk_alarms_go_out_and_are_stored_once_there_is_room(tmp_path, broker, gauge):
    heard = broker.subscribe()
    with Daemon(tmp_path, tank_config(tmp_path, broker)) as daemon:
        # No file of the daemon's can grow, as on a full disk.
        unlimited = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        gauge.level = LOW
        raised = heard.wait_for("tank/event", event="raised")
        assert "cannot be written" in storage_failure(heard)
        assert daemon.command("status").returncode == 1

        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, unlimited)
        heard.wait_for("system/event", alarm="storage_failure", event="cleared")
        assert stored(daemon, raised)
    assert heard.values("tank/event") == [raised]


def test_behind_a_stuck_write_alarms_go_out_before_their_commit(tmp_path, broker, gauge):
    heard = broker.subscribe()
    with Daemon(tmp_path, tank_config(tmp_path, broker)) as daemon:
        with closing(sqlite3.connect(daemon.paths.database, timeout=30)) as hog:
            hog.execute("BEGIN IMMEDIATE")
            gauge.level = LOW
            heard.wait_for("tank/event", event="raised")
            gauge.level = HIGH
            cleared = heard.wait_for("tank/event", event="cleared")
            assert not daemon.query("SELECT * FROM events")
            assert "locked" in storage_failure(heard)
        wait_until(lambda: stored(daemon, cleared))


def test_the_daemon_starts_where_it_can_write_nothing_and_recovers(tmp_path, broker, gauge):
    obstacle = tmp_path / "card"  # Permissions would not stop root, but a file in the folder's place does.
    obstacle.touch()
    heard = broker.subscribe()
    gauge.level = LOW
    with Daemon(tmp_path, tank_config(tmp_path, broker, more='[storage]\npath = "card/m.db"')) as daemon:
        raised = heard.wait_for("tank/event", event="raised")
        assert "cannot be written" in storage_failure(heard)
        obstacle.unlink()
        heard.wait_for("system/event", alarm="storage_failure", event="cleared")
        assert stored(daemon, raised)
        wait_until(lambda: daemon.command("status").returncode == 0)


def test_a_corrupt_database_is_set_aside_and_never_overwritten(tmp_path, broker, gauge):
    rubbish = b"not a database" * 1000
    (tmp_path / "monitor.db").write_bytes(rubbish)
    (tmp_path / "monitor.db.corrupt-1").write_bytes(b"from last year")
    heard = broker.subscribe()
    gauge.level = LOW
    with Daemon(tmp_path, tank_config(tmp_path, broker)) as daemon:
        raised = heard.wait_for("tank/event", event="raised")
        assert "monitor.db.corrupt-2" in storage_failure(heard)
        wait_until(lambda: daemon.status().counters["storage"]["commits"])
        wait_until(lambda: stored(daemon, raised))
    assert (tmp_path / "monitor.db.corrupt-1").read_bytes() == b"from last year"
    assert (tmp_path / "monitor.db.corrupt-2").read_bytes() == rubbish


def test_a_second_daemon_on_one_database_is_refused_and_harms_nothing(tmp_path, gauge):
    with Daemon(tmp_path, tank_config(tmp_path)) as daemon:
        second = daemon.command("run")
        assert second.returncode == 2 and "in use by another edgemon daemon" in second.stderr
        assert daemon.status().site == "works"


def test_the_database_and_the_socket_are_closed_to_other_users(tmp_path, gauge):
    with Daemon(tmp_path, tank_config(tmp_path)):
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("monitor.db*")}
    assert modes.keys() >= {f"monitor.db{end}" for end in ("", "-wal", "-shm", ".lock", ".sock")}
    assert not any(mode & stat.S_IRWXO for mode in modes.values())


def test_a_backup_restores_its_history_and_the_alarm_raised_since_stays_open(tmp_path, gauge):
    with Daemon(tmp_path, tank_config(tmp_path)) as daemon:
        daemon.command("test-alarm")
        live = sqlite3.connect(f"{daemon.paths.database.as_uri()}?mode=ro", uri=True)
        with closing(live), closing(sqlite3.connect(tmp_path / "backup.db")) as backup:
            live.backup(backup)
        gauge.level = LOW
        [(occurrence,)] = wait_until(lambda: daemon.query("SELECT occurrence FROM events WHERE NOT test"))
        daemon.stop()
        for suffix in ("-wal", "-shm"):
            (tmp_path / f"monitor.db{suffix}").unlink(missing_ok=True)
        (tmp_path / "backup.db").replace(daemon.paths.database)
        status = daemon.start().status()
        assert status.monitors["tank"].alarms["leak"].occurrence == occurrence
        assert any("has lost its latest commits" in problem for problem in status.problems)
        assert daemon.query("SELECT count(*) FROM events WHERE test") == [(2,)]
