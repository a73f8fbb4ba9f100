"""What is written, and how seldom."""

import time
import tomllib
from datetime import datetime
from types import SimpleNamespace

import pytest

from edge.config.site import config_from_document
from edge.daemon import clocks
from edge.daemon.alive import AliveFile, read_alive
from edge.daemon.outages import OutageJournal
from edge.daemon.recording import SiteRecorder
from edge.daemon.restoring import restore
from edge.daemon.site import Site
from edge.storage.reader import Reader
from edge.storage.records import Checkpoint, Stamp
from edge.storage.saved import Saved
from edge.storage.writer import Writer
from tests.support.broker import wait_until
from tests.support.daemon import tank_config
from tests.support.tank import HIGH, LOW, rows


@pytest.fixture
def config(tmp_path):
    text = tank_config(tmp_path, monitor="slice_s = 1")
    return config_from_document(tomllib.loads(text), tmp_path / "site.toml")


@pytest.fixture
def writer(config):
    running = Writer(config.paths.database, config.storage, has_broker=False)
    running.start()
    yield running
    running.stop(30)


def journal(config, writer, kind):
    writer.stop(30)
    return [note.message for note in Reader(config.paths.database).journal() if note.kind == kind]


def test_beliefs_are_logged_on_change_and_on_a_heartbeat_in_few_commits(config, writer):
    site = Site(config)
    recorder = SiteRecorder(site, writer, AliveFile(config.paths.alive), 0.0)
    for samples in (rows(0, 150, level=HIGH), rows(150, 160, level=LOW)):
        for monitor, output in site.feed("gauge", samples, samples.t[-1]):
            recorder.record(monitor, output)
    writer.stop(30)
    # By hand, P(leaking) is .111, .062, .057, ... and from t = 151 it is .682, .858, .891, ...
    assert [row.t for row in Reader(config.paths.database).beliefs()] == [1, 3, 63, 123, 151, 152]
    assert writer.counters["commits"] <= 2


def test_the_first_beliefs_do_not_wait_for_the_routine_commit(config, monkeypatch):
    monkeypatch.setattr("edge.storage.writer.FIRST_ROUTINE_S", 3600)
    site, writer = Site(config), Writer(config.paths.database, config.storage, has_broker=False)
    writer.start()
    recorder = SiteRecorder(site, writer, AliveFile(config.paths.alive), 0.0)
    recorder.record(*site.feed("gauge", rows(0, 2, level=HIGH), 2.0)[0])
    assert wait_until(lambda: list(Reader(config.paths.database).beliefs()))[0].t == 1
    writer.stop(30)


@pytest.mark.parametrize(  # One that is unknown counts as a second, which here is one slice.
    ("same_boot", "leaking", "gap"), [(True, 0.5, "of 1000."), (False, 0.3 + 0.4 * 0.8967, "unknown")]
)
def test_restored_beliefs_age_by_a_downtime_that_is_known(config, writer, same_boot, leaking, gap):
    before, after, now = Site(config), Site(config), clocks.stamp()
    before.feed("gauge", rows(0, 30, level=LOW), 30)
    stamp = Stamp(now.boot_id if same_boot else "another", now.since_boot_s - 1000, 0, synchronised=False)
    checkpoint = Checkpoint("tank", stamp, before.monitors["tank"].save(False), {})
    restore(after, Saved({"tank": checkpoint}), writer)
    OutageJournal(writer, [checkpoint], None)
    [(_, output)] = after.feed("gauge", rows(0, 1.5, level=LOW), 0)
    prior = 0.3 + 0.4 * leaking
    assert output.slices[-1].beliefs["Tank"]["leaking"] == pytest.approx(
        0.9 * prior / (0.9 * prior + 0.2 * (1 - prior)), abs=1e-4
    )
    assert gap in journal(config, writer, "gap")[0]


def test_a_jump_of_the_wall_clock_is_counted_and_journalled(config, writer, monkeypatch):
    outages, wall_clock = OutageJournal(writer, [], None), time.time
    outages.tick()
    monkeypatch.setattr(time, "time", lambda: wall_clock() - 86_400)
    outages.tick()
    outages.tick()
    assert outages.wall_clock.jumps == 1
    assert journal(config, writer, "clock") == ["the wall clock jumped by -86400 s"]


def lengths_s(config, writer):
    writer.stop(30)
    outages, moment = Reader(config.paths.database).outages(), datetime.fromisoformat
    return [(moment(outage.until) - moment(outage.since)).total_seconds() for outage in outages]


def set_clocks(monkeypatch, ahead_s):
    wall_clock, monotonic = time.time, time.monotonic
    fake = SimpleNamespace(time=lambda: wall_clock() + ahead_s, monotonic=lambda: monotonic() + ahead_s)
    monkeypatch.setattr(clocks, "time", fake)
    monkeypatch.setattr(clocks, "since_boot_s", lambda: time.clock_gettime(time.CLOCK_BOOTTIME) + ahead_s)
    monkeypatch.setattr(clocks, "now_label", lambda: clocks.label_of(fake.time()))


def test_an_outage_counts_from_the_crash_and_not_from_the_last_checkpoint(config, writer, monkeypatch):
    checkpoint = Checkpoint("tank", clocks.stamp(), b"", {})
    set_clocks(monkeypatch, 660)
    SiteRecorder(Site(config), writer, AliveFile(config.paths.alive), 1).tick(0)
    alive = wait_until(lambda: read_alive(config.paths.alive))
    set_clocks(monkeypatch, 700)
    OutageJournal(writer, [checkpoint], alive)
    assert lengths_s(config, writer) == [pytest.approx(40, abs=5)]


def test_a_frozen_daemon_leaves_a_gap(config, writer, monkeypatch):
    outages = OutageJournal(writer, [], None)
    outages.tick()
    set_clocks(monkeypatch, 25)
    outages.tick()
    assert lengths_s(config, writer) == [pytest.approx(25, abs=3)]


@pytest.mark.parametrize(("level", "resumes_at_t"), [(HIGH, 19), (LOW, 9)])
def test_a_life_safety_monitor_resumes_from_a_second_ago_but_never_past_an_uncommitted_alarm(
    tmp_path, writer, level, resumes_at_t
):
    text = tank_config(tmp_path, monitor="slice_s = 1\nalarms.leak.life_safety = true")
    config = config_from_document(tomllib.loads(text), tmp_path / "site.toml")
    before, after = Site(config), Site(config)
    before.feed("gauge", rows(0, 10, level=HIGH), 10)
    saved = Saved({"tank": Checkpoint("tank", clocks.stamp(), before.monitors["tank"].save(False), {})})
    before.feed("gauge", rows(10, 20, level=level), 20)
    SiteRecorder(before, writer, AliveFile(config.paths.alive), 1).tick(0)
    restore(after, saved, writer, wait_until(lambda: read_alive(config.paths.alive)))
    assert resumes_at_t <= after.monitors["tank"].t < resumes_at_t + 10


def test_a_restart_leaves_a_gap_though_the_clocks_show_none(config, writer):
    before, after = Site(config), Site(config)
    before.feed("gauge", rows(0, 30.5, level=LOW), 30)
    unknown = Stamp("another", 0, 0, synchronised=False)
    checkpoint = Checkpoint("tank", unknown, before.monitors["tank"].save(False), {})
    restore(after, Saved({"tank": checkpoint}), writer)
    assert (before.monitors["tank"].t, after.monitors["tank"].t) == (30, 31)
