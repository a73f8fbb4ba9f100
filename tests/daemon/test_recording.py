"""What is written, and how seldom."""

import time
import tomllib

import pytest

from edge.config.site import config_from_document
from edge.daemon import clocks
from edge.daemon.recording import SiteRecorder
from edge.daemon.site import Site
from edge.storage.reader import Reader
from edge.storage.records import Checkpoint, Stamp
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
    recorder = SiteRecorder(site, writer, {}, 0.0)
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
    recorder = SiteRecorder(site, writer, writer.start(), 0.0)
    recorder.record(*site.feed("gauge", rows(0, 2, level=HIGH), 2.0)[0])
    assert wait_until(lambda: list(Reader(config.paths.database).beliefs()))[0].t == 1
    writer.stop(30)


@pytest.mark.parametrize(
    ("same_boot", "leaking", "gap"), [(True, 0.5, "of 1000."), (False, 0.8967, "unknown")]
)
def test_restored_beliefs_age_by_a_downtime_that_is_known(config, writer, same_boot, leaking, gap):
    before, after, now = Site(config), Site(config), clocks.stamp()
    before.feed("gauge", rows(0, 30, level=LOW), 30)
    stamp = Stamp(now.boot_id if same_boot else "another", now.since_boot_s - 1000, 0, synchronised=False)
    SiteRecorder(
        after, writer, {"tank": Checkpoint("tank", stamp, before.monitors["tank"].save(False), {})}, 0.0
    )
    [(_, output)] = after.feed("gauge", rows(0, 1.5, level=LOW), 0)
    prior = 0.3 + 0.4 * leaking
    assert output.slices[-1].beliefs["Tank"]["leaking"] == pytest.approx(
        0.9 * prior / (0.9 * prior + 0.2 * (1 - prior)), abs=1e-4
    )
    assert gap in journal(config, writer, "gap")[0]


def test_an_unreadable_checkpoint_starts_afresh_and_says_so(config, writer):
    SiteRecorder(Site(config), writer, {"tank": Checkpoint("tank", clocks.stamp(), b"rubbish", {})}, 0.0)
    assert "starts afresh" in journal(config, writer, "fresh")[0]


def test_a_jump_of_the_wall_clock_is_counted_and_journalled(config, writer, monkeypatch):
    recorder, wall_clock = SiteRecorder(Site(config), writer, {}, 0.0), time.time
    recorder.tick(1)
    monkeypatch.setattr(time, "time", lambda: wall_clock() - 86_400)
    recorder.tick(2)
    recorder.tick(3)
    assert recorder.wall_clock.jumps == 1
    assert journal(config, writer, "clock") == ["the wall clock jumped by -86400 s"]
