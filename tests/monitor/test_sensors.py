"""A monitor whose sensors could not see the fault says so, whatever the profile."""

import numpy as np
import pytest

from edge.monitor.channels import ChannelRule, merged
from edge.monitor.monitor import Monitor
from edge.monitor.timeline import Feed
from edge.profiles.loading import load_profile
from firmware_bridge.samples import Samples
from tests.support.features import small_profile
from tests.support.tank import rows

NOISE = np.random.default_rng(0).normal(size=100_000)


def monitor(x=(), y=(), feed=None, **tables):
    bins = {"N": {"kind": "bins", "feature": "x", "edges": [1, 2]}}
    channels = {"x": dict(x), "y": dict(y)}
    return Monitor("m", small_profile(channels=channels, observations=bins, **tables), [feed or Feed()])


def faults(watching, *parts, chunk=10**6):
    samples = merged(parts)
    outputs = [watching.feed(samples[at : at + chunk]) for at in range(0, len(samples), chunk)]
    return [(e.event, e.t) for output in outputs for e in output.events if e.alarm == "sensor_fault"]


def states(watching):
    return {name: channel.state for name, channel in watching.channels().items() if name != "in_service"}


def because(watching):
    return "; ".join(watching.alarms.status()["sensor_fault"].because)


@pytest.mark.parametrize("chunk", [3, 10**6])
def test_a_frozen_channel_is_a_fault_and_no_evidence_each_time(chunk):
    watching = monitor({"frozen_s": 30})
    parts = [rows(0, 10, x=NOISE[:100]), rows(10, 60, x=5), rows(60, 70, x=NOISE[:100]), rows(70, 120, x=0)]
    assert faults(watching, *parts, chunk=chunk) == [("raised", 41), ("cleared", 63), ("raised", 101)]
    assert (watching.latest.evidence, watching.latest.status) == ({}, {"signal": "none"})
    assert states(watching) == {"x": "faulty", "y": "never_heard"}


def test_frozen_time_counts_across_a_restart():
    first, second = monitor({"frozen_s": 30}), monitor({"frozen_s": 30})
    assert faults(first, rows(0, 20, x=5)) == []
    second.restore(first.save())
    assert faults(second, rows(20, 40, x=5)) == [("raised", 31)]


def test_a_flat_line_is_no_fault_unless_the_profile_says_so():
    assert faults(monitor(), rows(0, 5000, 1, x=5)) == []


def test_one_quiet_channel_of_a_sensor_is_no_fault():
    keys = {"frozen_s": 30, "together": "gauge"}
    watching = monitor(keys, keys)
    assert faults(watching, rows(0, 100, x=1, y=NOISE[:1000]), rows(100, 140, x=1, y=1)) == [("raised", 131)]
    assert because(watching) == "the readings of the gauge have stopped changing"


@pytest.mark.parametrize(
    ("before", "flat", "frozen"), [([0, 1], 1, False), ([0, 3, 9], 0, False), ([0, 3, 9], 9, True)]
)
def test_a_switch_or_an_unloaded_sensor_may_stay_flat(before, flat, frozen):
    watching = monitor({"frozen_s": 30, "flat_when_idle": True})
    assert (
        bool(faults(watching, rows(0, 6, x=np.resize(before, 60)), rows(6, 100, x=flat), chunk=7)) == frozen
    )


@pytest.mark.parametrize(
    ("t", "words"),
    [
        (np.arange(60) / 2, "fewer than 8 times a second"),
        (np.arange(60.0), "t is not in seconds"),
        (np.arange(1500) // 50, "too coarse"),
    ],
)
def test_too_low_a_rate_or_too_coarse_a_clock_is_a_fault_until_it_is_mended(t, words):
    watching = monitor({"min_hz": 8})
    [(event, at)] = faults(watching, Samples(t.astype(float), ("x",), NOISE[: len(t), None]))
    assert (event, at <= 7, words in because(watching), states(watching)["x"]) == (
        "raised",
        True,
        True,
        "faulty",
    )
    assert [event for event, _ in faults(watching, rows(t[-1] + 1, t[-1] + 21, 50, x=1))] == ["cleared"]


def test_dropouts_and_jitter_at_a_sufficient_rate_are_no_fault():
    t = np.arange(6000) / 10 + np.random.default_rng(1).uniform(0, 0.09, 6000)
    t = t[t % 20 < 16]
    assert faults(monitor({"min_hz": 8}), Samples(t, ("x",), NOISE[: len(t), None]), chunk=13) == []


def test_infinity_is_the_limit_of_a_channel_that_clips_and_otherwise_impossible():
    readings = rows(0, 1.1, x=np.inf)
    assert monitor({"clips": True, "max": 16}).feed(readings).slices[0].evidence == {"N": "c"}
    assert monitor().feed(readings).slices[0].evidence == {}


def test_a_channel_that_is_out_of_range_from_the_start_is_a_fault():
    watching = monitor(y={"max": 10})
    assert faults(watching, rows(0, 20, x=1, y=99)) == [("raised", 5)]
    assert states(watching) == {"x": "working", "y": "faulty"}
    assert (watching.channels()["x"].rate_hz, watching.channels()["x"].reading) == (10, 1)


@pytest.mark.parametrize(
    ("feed", "missed"),
    [
        (Feed(), True),
        (Feed(rules={c: ChannelRule((c,)) for c in "xy"}, optional=frozenset("xy")), True),
        (Feed(rules={c: ChannelRule((c,)) for c in "xy"}, optional=frozenset("y")), False),
        (Feed(rules={"x": ChannelRule(("x",))}), False),
    ],
)
def test_one_of_a_pair_is_missed_unless_the_config_names_only_the_other(feed, missed):
    watching = monitor({"together": "feet"}, {"together": "feet"}, feed)
    assert bool(faults(watching, rows(0, 20, x=1))) == missed == watching.channels()["y"].expected


def test_the_reasons_follow_recovery_and_a_second_failure_is_news():
    watching = monitor(needs=[["x"], ["y"]])
    faults(watching, rows(0, 5, x=1, y=1), rows(5, 20, x=np.nan, y=np.nan))
    assert because(watching) == "no reading from x; no reading from y"
    assert faults(watching, rows(20, 200, x=1, y=np.nan)) == []
    assert (because(watching), states(watching)) == ("no reading from y", {"x": "working", "y": "silent"})
    assert faults(watching, rows(200, 210, x=np.nan, y=np.nan)) == [("reminder", 205)]


@pytest.mark.parametrize(("poll_s", "missed_after_s"), [(1, 20), (60, 150)])
def test_a_channel_goes_stale_by_its_own_pace(poll_s, missed_after_s):
    watching = monitor({"stale_s": 20, "slowest_poll_s": 60})
    told = faults(
        watching,
        rows(0, 601, 1 / poll_s, x=1)[: 600 // poll_s + 1],
        rows(600, 601, 1, x=1),
        rows(1000, 1001, 1, x=1),
    )
    assert told == [("raised", 601 + missed_after_s)]


@pytest.mark.parametrize(("sent", "missed"), [([0, 100, 0], False), ([0, 0, 100], True)])
def test_a_channel_that_may_be_sent_on_change_is_missed_only_if_it_was_polled(sent, missed):
    watching = monitor(y={"on_change": True, "slowest_poll_s": 10})
    assert bool(faults(watching, rows(0, 500, 1, x=1), rows(0, 3, 1, y=sent))) == missed


@pytest.mark.parametrize(("life_safety", "expected"), [(True, [("raised", 43_200)]), (False, [])])
def test_a_life_safety_monitor_may_be_out_of_service_for_twelve_hours(life_safety, expected):
    watching = monitor(alarms={"bad": {"node": "N", "states": ["c"], "life_safety": life_safety}})
    docked = rows(0, 45_000, 0.2, x=0, in_service=0)
    assert faults(watching, docked) == expected
    events = watching.feed(rows(45_000, 45_003, x=9, in_service=0)).events
    assert [event.alarm for event in events] == ["bad"] * life_safety


def test_a_device_that_dies_out_of_service_is_reported():
    watching = monitor(out_of_service_s=3600)
    told = faults(watching, rows(0, 1, x=0, in_service=0), rows(604_800, 604_801, x=np.nan))
    assert told[0][0] == "raised" and 3600 <= told[0][1] < 3600 + 604_800 / 200
    assert because(watching).startswith("out of service for more than 1 h")


@pytest.mark.parametrize("chunk", [1, 10**6])
@pytest.mark.parametrize(("kind", "told"), [("level", [("raised", 40), ("cleared", 63)]), ("hold", [])])
def test_channels_that_a_formula_needs_in_one_slice_and_that_take_turns_are_a_fault(chunk, kind, told):
    signals = {"z": {"kind": kind, "channel": "y"}, "gap": {"kind": "expression", "formula": "x - z"}}
    bins = {"N": {"kind": "bins", "feature": "gap", "edges": [1, 2]}}
    watching = Monitor("m", small_profile(channels={"x": {}, "y": {}}, signals=signals, observations=bins))
    in_turn = rows(0, 60, 0.5, x=5), rows(1, 60, 0.5, y=1)
    assert faults(watching, *in_turn, rows(60, 70, x=5, y=1), chunk=chunk) == told


@pytest.mark.parametrize("chunk", [1, 10**6])
def test_a_mode_that_changed_out_of_service_is_known_afterwards(chunk):
    watching = Monitor("pump", load_profile("process"))
    flow = np.repeat([30, 20], [500, 200]) + 0.1 * NOISE[:700]
    service = np.repeat([1, 0, 1], [490, 30, 180])
    modes = rows(0, 1, 1, mode=1), rows(500, 501, 1, mode=2)
    samples = merged([rows(0, 700, 1, flow=flow, in_service=service), *modes])
    assert not [e for at in range(0, 702, chunk) for e in watching.feed(samples[at : at + chunk]).events]
    assert watching.latest.status["baseline"] == "learning"


def test_a_valve_is_held_to_a_command_that_was_sent_out_of_service():
    watching = Monitor("inlet", load_profile("valve"))
    commands = rows(0, 1, 1, command=100), rows(70, 71, 1, command=0)
    positions = np.repeat([100, 0, 50], [70, 430, 400]) + 0.1 * NOISE[:900]
    service = np.repeat([1, 0, 1], [60, 40, 800])
    output = watching.feed(merged([rows(0, 900, 1, position=positions, in_service=service), *commands]))
    assert output.slices[200].status["ne107"] == "good"
    assert [(event.alarm, event.t > 500) for event in output.events] == [("valve_failure", True)]
