"""Routing, groups and the system monitor, in virtual time."""

import datetime
import tomllib
from pathlib import Path

import numpy as np
import pytest

from edge.config.site import config_from_document
from edge.core.errors import InputError
from edge.core.messages import Command
from edge.daemon.black_box import BlackBoxRecorder
from edge.daemon.clocks import seconds_between
from edge.daemon.compact_states import Compactor
from edge.daemon.site import Site
from edge.monitor.monitor import Monitor
from edge.profiles.loading import profile_from_document
from edge.storage.records import Stamp
from tests.support.tank import HIGH, LOW, TANK, rows, tank

TANKS = """
site = "works"
[[source]]
name = "bus"
port = "ttyA"
[[monitor]]
name = "tank{unit}"
units = "1-3"
source = "bus"
profile = "tank.toml"
groups = ["farm"]
"""


@pytest.fixture
def site_of(tmp_path):
    (tmp_path / "tank.toml").write_text(TANK)
    return lambda text: Site(config_from_document(tomllib.loads(text), tmp_path / "site.toml"))


def live(site, start_s, stop_s, **channels):
    """The events of a stretch of time in which `bus` gives these readings, or without any is silent."""
    outputs = []
    for now_s in np.arange(start_s, stop_s, 0.5):
        if channels:
            outputs += site.feed("bus", rows(now_s, now_s + 0.5, **channels), now_s + 0.5)
        outputs += site.tick(now_s + 0.5)
    return [(event.monitor, event.alarm, event.event) for _, output in outputs for event in output.events]


def levels(*values):
    return {f"level_{unit}": value for unit, value in enumerate(values, 1)}


def test_each_unit_reads_its_own_column(site_of):
    assert live(site_of(TANKS), 0, 10, **levels(HIGH, LOW, HIGH)) == [("tank2", "leak", "raised")]


@pytest.mark.parametrize("death", [{}, levels(np.nan, np.nan, np.nan)], ids=["silent", "empty rows"])
@pytest.mark.parametrize("timeout", ["", "timeout_s = 12"])
def test_a_dead_source_is_one_alarm_and_not_one_per_monitor(site_of, death, timeout):
    site = site_of(TANKS.replace("[[monitor]]", f"{timeout}\n[[monitor]]"))
    assert live(site, 0, 10, **levels(HIGH, HIGH, HIGH)) == []
    assert live(site, 10, 60, **death) == [("system", "source_lost_bus", "raised")]
    assert live(site, 60, 90, **levels(HIGH, HIGH, HIGH)) == [("system", "source_lost_bus", "cleared")]


def test_a_source_that_never_speaks_is_one_alarm_too(site_of):
    assert live(site_of(TANKS), 0, 60) == [("system", "source_lost_bus", "raised")]


def test_a_restart_neither_clears_nor_repeats_the_alarm_of_a_source_that_is_still_dead(site_of):
    before, after = site_of(TANKS), site_of(TANKS)
    assert live(before, 0, 10) == [("system", "source_lost_bus", "raised")]
    after.system.restore(before.system.save(), downtime_s=30)
    assert live(after, 0, 60) == []


def test_one_dead_unit_is_its_own_monitor_s_sensor_fault(site_of):
    assert live(site_of(TANKS), 0, 30, **levels(HIGH, np.nan, HIGH)) == [("tank2", "sensor_fault", "raised")]


def test_shelving_a_group_keeps_a_shutdown_quiet_until_it_expires(site_of):
    site = site_of(TANKS)
    live(site, 0, 10, **levels(HIGH, HIGH, HIGH))
    assert len(site.command("farm", Command(command="shelve", seconds=100))) == 3
    assert live(site, 10, 30, **levels(LOW, HIGH, HIGH)) + live(site, 30, 100) == []
    raised = [event[:2] for event in live(site, 100, 130) if event[2] == "raised"]
    assert raised == [("tank1", "leak"), ("system", "source_lost_bus")]


def test_neither_quiet_hours_nor_a_group_shelving_hold_back_a_life_safety_alarm(site_of):
    site = site_of(f"""{TANKS}
        [[monitor]]
        name = "vital"
        source = "bus"
        profile = "tank.toml"
        channels.level = "level_1"
        alarms.leak.life_safety = true
        [[quiet_hours]]
        from = "22:00"
        to = "07:00"
    """)
    site.apply_quiet_hours(datetime.datetime(2024, 1, 1, 23))
    assert "vital" not in site.command("all", Command(command="shelve", alarm="leak", seconds=5))
    assert [e for e in live(site, 0, 20, **levels(LOW, HIGH, HIGH)) if e[2] == "raised"] == [
        ("vital", "leak", "raised")
    ]
    site.apply_quiet_hours(datetime.datetime(2024, 1, 2, 7))
    assert live(site, 20, 25, **levels(LOW, HIGH, HIGH)) == [("tank1", "leak", "raised")]
    with pytest.raises(InputError, match='no alarm "lake"'):
        site.command("all", Command(command="acknowledge", alarm="lake"))


def test_quiet_hours_hold_back_the_escalation_of_a_lost_source_and_of_no_other_system_alarm(site_of):
    site = site_of(f'{TANKS}[[quiet_hours]]\nfrom = "22:00"\nto = "07:00"')
    site.apply_quiet_hours(datetime.datetime(2024, 1, 1, 23))
    for now_s in range(30):
        site.tick(now_s, {"storage_failure": ["the disk is full"]})
    assert not site.held_back("system", "storage_failure") and site.held_back("system", "source_lost_bus")


@pytest.mark.parametrize(
    ("target", "alarm", "cause"),
    [
        ("tank1", "lek", 'Did you mean "leak"'),
        ("farm", "leak", "is a group"),
        ("tank1", "leak", "no such occ"),
    ],
)
def test_a_verdict_that_finds_no_occurrence_says_why(site_of, target, alarm, cause):
    with pytest.raises(InputError, match=cause):
        site_of(TANKS).mark(target, Command(command="mark", alarm=alarm, verdict="real"), None)


def test_a_monitor_maps_scales_and_combines_channels_from_two_sources(site_of):
    site = site_of("""
        site = "works"
        source = [{name = "tray", port = "ttyA"}, {name = "gauges", port = "ttyB"}]
        [[monitor]]
        name = "tank"
        source = "tray"
        profile = "tank.toml"
        channels.level = {source = "gauges", columns = ["a", "b"], combine = "mean", scale = 100, offset = -5}
    """)
    for now_s in range(5):
        site.feed("tray", rows(now_s, now_s + 1, drip=1, level=HIGH), now_s + 1)
        outputs = site.feed("gauges", rows(500 + now_s, 501 + now_s, a=0.2, b=0.4), now_s + 1)
    [(_, output)] = outputs
    latest = output.slices[-1]
    assert latest.evidence == {"Level": "low", "Drip": "wet"}
    assert np.nanmax(latest.samples.values[:, latest.samples.channels.index("level")]) == pytest.approx(25)


def test_a_fault_in_one_monitor_stops_no_other_and_raises_an_alarm(site_of):
    site = site_of(TANKS)
    site.monitors["tank1"].filter = lambda *_: 1 / 0
    events = live(site, 0, 4, **levels(HIGH, LOW, HIGH))
    assert events == [("system", "monitor_failure", "raised"), ("tank2", "leak", "raised")]


def test_an_alarm_that_was_raised_just_before_a_monitor_fails_is_not_lost(site_of):
    site = site_of(TANKS)
    board = site.monitors["tank1"].alarms
    judge = board.judge
    board.judge = lambda t, *others: judge(t, *others) if t < 8 else 1 / 0
    outputs = dict(site.feed("bus", rows(0, 10, **levels(LOW, HIGH, HIGH)), 10))
    assert [(event.alarm, event.event) for event in outputs["tank1"].events] == [("leak", "raised")]
    assert "ZeroDivisionError" in site.failures(10)[0]


@pytest.mark.parametrize("leak_s", [10, 100])
@pytest.mark.parametrize("restarted", [False, True])
def test_black_boxes_that_take_turns_on_a_polled_bus_replay(site_of, restarted, leak_s):
    site = site_of(TANKS)
    if restarted:
        before = site_of(TANKS)
        live(before, 0, 5, **levels(HIGH, HIGH, HIGH))
        for number, (name, monitor) in enumerate(before.monitors.items()):
            site.monitors[name].restore(monitor.save(False), 2 * number)
    compactor = Compactor()
    recorders = {
        name: BlackBoxRecorder(m, compactor, n / 3) for n, (name, m) in enumerate(site.monitors.items())
    }
    raised = {}
    for poll in range(3 * (leak_s + 20)):
        t, values = 5000 + poll / 3, [np.nan] * 3
        values[poll % 3] = HIGH if poll < 3 * leak_s else LOW
        for name, output in site.feed("bus", rows(t, t + 0.1, **levels(*values)), t):
            recorders[name].record(output)
            raised |= {event.monitor: event for event in output.events}
    for name, recorder in recorders.items():
        [box] = recorder.boxes()
        replay = Monitor(name, profile_from_document(box.profile, Path(box.profile_path)))
        replay.restore(box.state)
        [again] = replay.feed(box.samples).events
        assert (again.t, again.probability) == (raised[name].t, raised[name].probability)


@pytest.mark.parametrize("ending", ["leak", "sensor_fault"])
def test_a_black_box_is_short_reaches_both_ways_and_replays(ending):
    monitor = Monitor("tank", tank())
    recorder, events, boxes = BlackBoxRecorder(monitor, Compactor()), [], []
    for now_s in range(600):
        output = monitor.tick(now_s)
        if now_s < 500 or ending == "leak":
            output = monitor.feed(rows(now_s, now_s + 1, level=HIGH if now_s < 500 else LOW), "", now_s)
        recorder.record(output)
        events += output.events
        boxes += recorder.boxes()
    [raised], [_, box] = events, boxes
    assert raised.alarm == ending
    assert raised.t - 61 <= box.samples.t[0] <= raised.t - 30 and box.samples.t[-1] == raised.t + 10

    replay = Monitor("tank", profile_from_document(box.profile, Path(box.profile_path)))
    replay.restore(box.state)
    [again] = replay.feed(box.samples).events
    assert (again.alarm, again.t, again.probability) == (raised.alarm, raised.t, raised.probability)


@pytest.mark.parametrize(
    ("after", "seconds"),
    [
        (Stamp("boot A", 160, unix_s=9e9, synchronised=False), 60),
        (Stamp("boot B", 20, unix_s=1300, synchronised=True), 300),
        (Stamp("boot B", 20, unix_s=1300, synchronised=False), None),
        (Stamp("boot B", 20, unix_s=900, synchronised=True), None),
    ],
)
def test_downtime_comes_only_from_a_clock_that_can_be_trusted(after, seconds):
    assert seconds_between(Stamp("boot A", 100, unix_s=1000, synchronised=True), after) == seconds
