"""Sources in host time: each is a function from the host's clock to the rows that arrive then."""

import numpy as np
import pytest

from edge.monitor.monitor import Monitor
from edge.monitor.timeline import MAX_WAITING_ROWS, Feed
from firmware_bridge.samples import Samples
from tests.support.tank import HIGH, LOW, rows, tank, told

BOOT_S = 777.0


def live(monitor, seconds, **sources):
    slices, events = [], []
    for tenth in range(round(seconds * 10)):
        host_s = tenth / 10
        chunks = {name: source(host_s) for name, source in sources.items()}
        outputs = [monitor.feed(chunk, name, BOOT_S + host_s) for name, chunk in chunks.items() if chunk]
        for output in (*outputs, monitor.tick(BOOT_S + host_s)):
            slices += output.slices
            events += output.events
    assert np.all(np.diff([s.t for s in slices]) > 0)
    return slices, events


def row(t, **channels):
    return rows(t, t + 0.1, **channels)


def one_source(**options):
    return Monitor("m", tank(), [Feed("a", **options)])


def two_sources():
    return Monitor("m", tank(), [Feed("a"), Feed("b")])


def test_a_stream_that_stops_is_one_sensor_fault_that_clears_when_it_returns():
    _, events = live(one_source(), 40, a=lambda s: not 10 <= s < 30 and row(500 + s, level=HIGH))
    assert told(events) == [("sensor_fault", "raised", 515.0), ("sensor_fault", "cleared", 533.0)]
    assert events[0].because == ('no data from source "a"',)


def test_a_source_that_starts_late_is_reported_and_then_sets_the_clock():
    _, events = live(one_source(), 20, a=lambda s: s >= 10 and row(s - 10, level=LOW))
    assert told(events) == [
        ("sensor_fault", "raised", 0),
        ("leak", "raised", 2),
        ("sensor_fault", "cleared", 3),
    ]


@pytest.mark.parametrize("silent", [(0, 30), (10, 30)])
@pytest.mark.parametrize("timeout_s", [2, 5, 12])
def test_the_death_of_a_shared_source_is_left_to_whoever_reports_it(silent, timeout_s):
    _, events = live(
        one_source(shared=True, timeout_s=timeout_s),
        40,
        a=lambda s: not silent[0] <= s < silent[1] and row(s, level=HIGH),
    )
    assert events == []


def test_one_silent_channel_of_a_shared_source_is_still_reported():
    _, events = live(one_source(shared=True), 20, a=lambda s: row(s, level=HIGH if s < 10 else np.nan))
    assert told(events) == [("sensor_fault", "raised", 15.0)]


def test_a_backlog_from_the_only_source_is_not_lost():
    def stalled(s):
        return row(s, level=HIGH) if s < 10 else s == 20 and rows(10, 14, level=LOW)

    monitor = one_source()
    _, events = live(monitor, 21, a=stalled)
    assert ("leak", "raised") in [(e.alarm, e.event) for e in events]
    assert monitor.counters["late_samples"] == 0


def test_a_frozen_device_clock_is_silence():
    monitor = one_source()
    _, events = live(monitor, 20, a=lambda s: row(min(s, 5), level=HIGH))
    assert [(e.alarm, e.event) for e in events] == [("sensor_fault", "raised")]
    assert monitor.counters["late_samples"] > 100


def test_a_flood_within_one_slice_takes_bounded_memory():
    monitor, flood = one_source(), Samples(np.zeros(50_000), ("level",), np.ones((50_000, 1)))
    for _ in range(10):
        monitor.feed(flood, "a", 0.0)
    assert len(monitor.finish().slices[0].samples) <= MAX_WAITING_ROWS + len(flood)
    assert monitor.counters["excess_samples"] > 0


@pytest.mark.parametrize("drift", [0.99, 1.0, 1.01])
@pytest.mark.parametrize("first_starts_s", [0.0, 0.5])
def test_a_second_clock_is_kept_on_the_first_through_drift(drift, first_starts_s):
    monitor = two_sources()
    slices, events = live(
        monitor,
        400,
        a=lambda s: s >= first_starts_s and row(100 + s, level=HIGH),
        b=lambda s: row(9000 + s * drift, drip=float(s >= 350)),
    )
    wet = next(s for s in slices if s.evidence.get("Drip") == "wet")
    assert wet.t == pytest.approx(451, abs=1.01)
    assert monitor.counters["late_samples"] == 0
    assert [e.alarm for e in events] == ["leak"]


@pytest.mark.parametrize("dies", ["a", "b"])
def test_the_other_source_carries_on_when_one_dies_and_it_can_rejoin(dies):
    def source(name, clock_s, **channels):
        return lambda s: not (name == dies and 10 <= s < 30) and row(clock_s + s, **channels)

    slices, events = live(two_sources(), 40, a=source("a", 0, level=HIGH), b=source("b", 5000, drip=0))
    assert [len(s.evidence) for s in slices if s.t in (9, 20, 35)] == [2, 1, 2]
    assert [(e.event, e.because) for e in events] == [
        (kind, (f'no data from source "{dies}"',)) for kind in ("raised", "cleared")
    ]


@pytest.mark.parametrize("device_s", [0.0, 1e9])
def test_after_a_restart_another_device_clock_joins_where_the_timeline_stood(device_s):
    first, second = one_source(), one_source()
    live(first, 10, a=lambda s: row(100 + s, level=HIGH))
    second.restore(first.save())
    slices, events = live(second, 5, a=lambda s: row(device_s + s, level=HIGH))
    assert slices[0].t == 110
    assert events == []


def test_after_a_restart_the_lead_of_a_second_clock_is_not_taken_for_silence():
    first, second = two_sources(), two_sources()
    live(first, 10, a=lambda s: row(100 + s, level=HIGH), b=lambda s: row(900 + s, drip=0))
    second.restore(first.save(open_slice=False))
    slices, events = live(second, 8, b=lambda s: row(910 + s, drip=0), a=lambda s: row(110 + s, level=HIGH))
    assert events == []
    assert slices[-1].t == pytest.approx(117, abs=1)
