import numpy as np
import pytest
from scipy.ndimage import uniform_filter1d

from edge.recordings.replay import replay
from firmware_bridge.samples import Samples
from hil.sensor_faults import SensorFault, faulted
from tests.support.shared import shared
from tests.support.wearer import (
    BOTH,
    WAIST,
    between,
    drawn,
    fall_profile,
    impact_s,
    raised,
    recorded,
    simulated,
    story,
    watch,
    with_values,
)

FALLS = ["sisfall/SA01_F01", "sisfall/SA02_F08", "sisfall/SA04_F14", "sfu/sub1_fall_ITCS_1"]
NO_FALLS = [f"sisfall/SA01_D{number:02}" for number in (6, 8, 11, 13, 14, 18, 19)]


def turned(rows):
    return with_values(rows, rows.values @ np.linalg.qr(np.random.default_rng(1).normal(size=(3, 3)))[0])


def slow_and_jittery(rows):
    t = np.arange(0, rows.t[-1], 0.05)
    return picked(rows, rows.t.searchsorted(t + np.random.default_rng(1).uniform(-0.02, 0, len(t))))


def gappy(rows):
    return picked(rows, rows.t % 1.3 > 0.15)


def clipped(rows):
    return with_values(rows, rows.values.clip(-2, 2))


def glitchy(rows):
    values = rows.values.copy()
    values[::97, 0], values[::53, 1] = -32768, np.nan
    return with_values(rows, values)


def picked(rows, which):
    return Samples(rows.t[which], rows.channels, rows.values[which])


@pytest.mark.parametrize("changed", [turned, slow_and_jittery, gappy, clipped, glitchy])
def test_real_trials_keep_their_labels_on_another_device(changed):
    stories = {name: story(watch(changed(recorded(name)))) for name in FALLS + NO_FALLS}
    assert stories == dict.fromkeys(FALLS, ["fall raised"]) | dict.fromkeys(NO_FALLS, [])  # noqa: RUF024


@pytest.mark.parametrize("name", FALLS)
def test_a_fall_is_raised_within_three_seconds_of_the_impact_and_explained(name):
    rows = recorded(name)
    (event,) = watch(rows).events
    assert 0 < event.t - impact_s(rows) <= 3
    assert any("impact" in reason for reason in event.because)


@pytest.mark.parametrize("name", FALLS)
def test_two_seconds_either_side_of_the_impact_are_enough(name):
    rows = recorded(name)
    assert story(watch(between(rows, impact_s(rows) - 2, impact_s(rows) + 2))) == ["fall raised"]


def test_a_monitor_that_starts_in_bed_still_sees_a_fall_before_the_first_walk():
    fall = recorded("sisfall/SA02_F08")
    lying, seated = fall.values[-1], fall.values[0]
    rising = drawn(WAIST, {0: lying, 5: lying, 8: seated, 15: seated}, noise=0.01)
    assert story(watch(rising, fall, drawn(WAIST, {0: lying, 30: lying}, noise=0.01))) == ["fall raised"]


def test_sitting_up_for_a_moment_does_not_clear_a_fall():
    fall = recorded(FALLS[0])
    lying, upright = fall.values[-1], fall.values[:200].mean(axis=0)
    attempt = drawn(WAIST, {0: lying, 2: upright, 4: upright, 6: lying, 15: lying}, noise=0.01)
    assert story(watch(fall, attempt, attempt, attempt, attempt)) == ["fall raised"]


@pytest.mark.parametrize(("scale", "cause"), [(9.81, "m/s²"), (256, "raw counts"), (0.102, "gravity")])
def test_another_unit_gives_no_evidence_and_a_fault_that_names_it(scale, cause):
    rows = recorded(FALLS[0])
    output = watch(with_values(rows, rows.values * scale))
    assert story(output) == ["sensor_fault raised"]
    assert cause in output.events[0].because[0]
    assert not any(s.evidence for s in output.slices)
    assert output.slices[-1].status["protection"] == "no_signal"


@pytest.mark.parametrize("reading", [(0, 0, 0), (2, 2, 2), (16, 0, 0)])
@pytest.mark.parametrize("run_s", [10, 10.2, 10.4])
def test_an_accelerometer_that_dies_at_a_rail_is_no_fall(reading, run_s):
    output = watch(simulated(WAIST, run=run_s), drawn(WAIST, {0: reading, 15: reading}, noise=0.005))
    assert raised(output, "sensor_fault") and not raised(output, "fall")


def test_one_stuck_axis_is_reported():
    output = watch(*faulted([simulated(WAIST, walk=30)], [SensorFault("ay", "stuck", 5)]))
    assert [event.because for event in output.events] == [("the accelerometer's ay is stuck",)]


@pytest.mark.parametrize("kind", ["dead", "stuck"])
@pytest.mark.parametrize("failed", [("left", "right"), WAIST])
def test_either_sensor_carries_on_when_the_other_fails(kind, failed):
    rows = simulated(BOTH, walk=40, fall=15)
    output = watch(*faulted([rows], [SensorFault(channel, kind, 20) for channel in failed]))
    assert story(output) == ["sensor_fault raised", "fall raised"]
    assert raised(output, "fall")[0].t > 40


def test_the_feet_finish_what_an_accelerometer_broken_by_the_fall_cannot():
    rows = simulated(BOTH, walk=20, fall=15)
    assert raised(watch(*faulted([rows], [SensorFault(axis, "dead", 20.9) for axis in WAIST])), "fall")


def bouncing(gravity, seconds):
    t = np.arange(0, seconds, 0.05)
    return Samples(
        t, WAIST, np.random.default_rng(0).normal(np.outer(1 + 0.25 * np.sin(11 * t), gravity), 0.01)
    )


def walk_and_fall_onto_x():
    fall = {0: (0, 0, 1), 0.1: (0, 0, 0.3), 0.5: (0, 0, 0.3), 0.6: (5, 0, 0), 0.7: (1, 0, 0), 10: (1, 0, 0)}
    return bouncing((0, 0, 1), 10), drawn(WAIST, fall)


def test_crawling_or_convulsing_does_not_clear_a_fall():
    assert story(watch(*walk_and_fall_onto_x(), bouncing((1, 0, 0), 120))) == ["fall raised"]


@pytest.mark.parametrize(("gravity", "walk_s"), [((0.7, 0, 0.7), 30), ((0.6, 0, -0.8), 310)])
def test_walking_on_clears_a_fall_that_knocked_the_sensor_round(gravity, walk_s):
    assert story(watch(*walk_and_fall_onto_x(), bouncing(gravity, walk_s))) == ["fall raised", "fall cleared"]


def test_an_accelerometer_that_repeats_one_reading_is_a_fault_within_a_minute():
    walk = simulated(WAIST, walk=10)
    output = watch(walk, drawn(WAIST, dict.fromkeys((0, 60), walk.values[-50:].mean(axis=0)), rate_hz=20))
    assert story(output) == ["sensor_fault raised"]
    assert output.slices[-1].status["protection"] == "no_signal"


@pytest.mark.parametrize("name", ["har70/503", "harth/S034"])
def test_the_real_sensor_of_someone_lying_still_is_no_fault(name):
    rows = recorded(name)
    blocks = rows.values[: len(rows) // 500 * 500].reshape(-1, 500, 3)
    calmest = np.convolve(blocks.std(axis=1).sum(axis=1), np.ones(12), "valid").argmin() * 500
    assert story(watch(Samples(np.arange(6000) / 50, WAIST, rows.values[calmest : calmest + 6000]))) == []


@pytest.mark.parametrize(
    "worse",
    [lambda rows: rows[::100], lambda rows: Samples(np.floor(rows.t), WAIST, rows.values)],
    ids=["2 Hz", "whole seconds"],
)
def test_too_few_readings_or_too_coarse_a_clock_is_a_fault(worse):
    output = watch(worse(recorded(FALLS[0])))
    assert raised(output, "sensor_fault")
    assert output.slices[-1].status["protection"] == "no_signal"


@pytest.mark.parametrize("step", [16, 20], ids=["12.5 Hz", "10 Hz"])
def test_a_common_wearables_rate_is_enough(step):
    stories = [story(watch(recorded(f"sisfall/SA02_F{kind:02}")[::step])) for kind in range(1, 16)]
    assert stories.count(["fall raised"]) >= 12
    assert all(told in (["fall raised"], []) for told in stories)


def test_acceleration_without_gravity_is_a_fault_and_no_fall():
    for rows in (recorded("sisfall/SA01_D04"), recorded(FALLS[0])):
        linear = rows.values - uniform_filter1d(rows.values, 200, axis=0)
        assert story(watch(between(with_values(rows, linear), 0, 20))) == ["sensor_fault raised"]


def test_infinite_readings_count_as_clipped():
    for rows in map(recorded, FALLS):
        values = np.where(np.abs(rows.values) > 2, np.copysign(np.inf, rows.values), rows.values)
        assert story(watch(with_values(rows, values))) == ["fall raised"]


@pytest.mark.parametrize("name", FALLS)
def test_a_unit_turned_since_the_last_walk_so_that_the_floor_reads_upright_keeps_its_alarm(name):
    fall = recorded(name)
    first, last = fall.values[:20].mean(axis=0), fall.values[-20:].mean(axis=0)
    turning = drawn(WAIST, {0: last, 2: last, 6: first, 8: first}, noise=0.01)
    lying = drawn(WAIST, {0: last, 40: last}, noise=0.01)
    assert story(watch(bouncing(last, 10), turning, fall, lying)) == ["fall raised"]


@pytest.mark.parametrize("name", ["sisfall/SA01_D04", "sisfall/SA01_D19"], ids=["running", "jumping"])
def test_starting_in_the_middle_of_a_vigorous_movement_is_no_fall(name):
    rows = recorded(name)
    starts_s = impact_s(rows) + np.arange(-1.5, 0.5, 0.2)
    assert [story(watch(between(rows, s, s + 8))) for s in starts_s] == [[]] * len(starts_s)


def test_falling_out_of_bed_under_a_standing_alarm_is_a_new_occurrence():
    out_of_bed = {0: (1, 0, 0), 60: (1, 0, 0), 60.2: (0.2, 0.2, 0), 60.5: (0.1, 0.2, 0), 60.56: (0, 6, 0)}
    rolling = drawn(WAIST, out_of_bed | {60.7: (0, 1, 0), 70: (0, 1, 0)}, noise=0.01)
    first, second = raised(watch(*walk_and_fall_onto_x(), rolling), "fall")
    assert first.occurrence != second.occurrence
    assert 80.5 < second.t < 83.5


def test_the_doubts_of_a_restless_night_do_not_add_up_to_an_alarm():
    turn = recorded("sisfall/SA08_D14")[::4]
    lying = turn.values[:20].mean(axis=0)
    upright = np.cross(lying, turn.values[np.abs(turn.values @ lying).argmin()])
    to_bed = drawn(WAIST, {0: upright, 5: lying, 50: lying}, noise=0.01)
    output = watch(bouncing(upright / np.linalg.norm(upright), 10), to_bed, *[turn] * 60)
    doubts = [piece.probabilities["fall"] for piece in output.slices]
    half = len(doubts) // 2
    assert 0.01 < max(doubts[half:]) < 1.2 * max(doubts[:half]) < 0.8


@pytest.mark.parametrize(
    ("name", "alarms"),
    [
        ("fall-at-2hz.csv", ["sensor_fault"]),
        ("bed-then-floor.csv.xz", ["fall"]),
        ("left-on-dock.csv", ["sensor_fault"]),
    ],
)
def test_recordings_that_the_first_release_let_pass(name, alarms):
    events = [e for out in replay(fall_profile(), shared(f"faults/wearer/{name}")) for e in out.events]
    after_s = 305 if "bed" in name else 0
    assert [e.alarm for e in events if e.event == "raised" and e.t > after_s] == alarms
