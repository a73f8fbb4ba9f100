import csv
from functools import cache

import numpy as np
import pytest

from edge.config.site import load_config
from edge.core.messages import Command
from edge.monitor.monitor import Monitor
from edge.profiles.loading import load_profile
from firmware_bridge.samples import Samples
from hil.sensor_faults import SensorFault, faulted
from hil.wearer import Person
from tests.support.shared import shared
from tests.support.wearer import (
    BOTH,
    FEET,
    WAIST,
    between,
    drawn,
    fall_profile,
    new_monitor,
    raised,
    recorded,
    simulated,
    story,
    watch,
    with_values,
)
from training.feet import endings
from training.feet.data import read_session
from training.feet.splices import Insoles, splices

WALKERS = ["control1", "als7", "als13", "hunt1", "hunt20", "park10"]


def square_walk(seconds, stride_s=1.2, stance=0.6):
    """Switches, each closed for the `stance` share of a stride."""
    t = np.arange(0, seconds, 0.02)
    return Samples(
        t, FEET, np.column_stack([(t / stride_s + phase) % 1 < stance for phase in (0, 0.5)]) * 1.0
    )


def after_real_walk(name, keys, until_s=60):
    """`keys` gives the two loads that follow, as shares of each sensor's range."""
    walk = between(recorded(f"gaitndd/{name}"), 0, until_s)
    low, high = np.nanpercentile(between(walk, until_s - 20, until_s).values, [5, 95], axis=0)
    levels = {0: walk.values[-1]} | {t: low + np.array(loads) * (high - low) for t, loads in keys.items()}
    return watch(walk, drawn(FEET, levels, noise=5))


def test_every_real_walk_is_quiet_and_timed_as_its_authors_timed_it():
    with shared("data/gaitndd/index.csv").open() as index:
        strides_s = {row["subject"]: float(row["median_stride_s"]) for row in csv.DictReader(index)}
    stories, close = {}, 0
    for name, expected_s in strides_s.items():
        output = watch(recorded.__wrapped__(f"gaitndd/{name}"))
        stories[name] = story(output)
        seen_s = np.median([s.status["stride_s"] for s in output.slices if "stride_s" in s.status])
        close += abs(seen_s / expected_s - 1) <= 0.03
    assert {name: told for name, told in stories.items() if told} == {"als5": ["sensor_fault raised"]}
    assert close >= 40


@pytest.mark.parametrize("name", WALKERS)
@pytest.mark.parametrize("at_s", [60, 60.37])
def test_both_feet_emptying_in_mid_stride_is_a_fall_within_ten_seconds(name, at_s):
    output = after_real_walk(name, {0.05: (0, 0), 10: (0, 0)}, at_s)
    assert story(output) == ["fall raised"]
    assert any("feet" in reason or "foot" in reason for reason in output.events[0].because)


@pytest.mark.parametrize("name", WALKERS[::2])
@pytest.mark.parametrize(
    "keys",
    [
        {0.05: (0.15, 0.15), 30: (0.15, 0.15)},
        {0.5: (0.15, 0.15), 3: (0.15, 0.15), 3.1: (0, 0), 30: (0, 0)},
        {0.3: (0.55, 0.55), 3: (0.55, 0.55), 3.1: (0, 0.9), 5: (0, 0.9), 5.1: (0, 0), 30: (0, 0)},
        {0.05: (0, 0), 1.5: (0, 0), 1.7: (0.15, 0.15), 30: (0.15, 0.15)},
    ],
    ids=["sitting", "lifting the feet", "shoes off standing", "rocking into a chair"],
)
def test_other_ways_of_unloading_the_feet_are_no_fall(name, keys):
    assert story(after_real_walk(name, keys)) == []


def test_standing_for_an_hour_is_quiet_and_does_not_spoil_the_calibration():
    standing = simulated(FEET, rate_hz=20, walk=20, stand=3600, walk_=2, fall=10)
    (event,) = watch(standing).events
    assert event.alarm == "fall" and event.t > 3622


@pytest.mark.parametrize("seed", range(4))
def test_a_simulated_afternoon_is_quiet(seed):
    acts_s = {"walk": 20, "shuffle": 40, "sit": 10, "lift_feet": 20, "walk_": 10, "stumble": 8, "run": 10}
    assert story(watch(simulated(FEET, seed, **acts_s, shoes_off=30))) == []


@pytest.mark.parametrize(("gain", "offset"), [(1e-4, 0), (1, -5000), (3000, 1e6)])
def test_the_unit_makes_no_difference(gain, offset):
    counts = simulated(FEET, walk=20, fall=15, get_up=15)
    expected = watch(counts)
    assert story(expected) == ["fall raised", "fall cleared"]
    output = watch(with_values(counts, counts.values * gain + offset))
    assert [event.t for event in output.events] == [event.t for event in expected.events]


def test_switches_give_the_actions_in_walking_order():
    slices = watch(square_walk(30, stride_s=3)).slices[-24:]
    actions = [s.evidence["Action"] for s in slices if s.evidence["Action"] != "none"]
    assert "right_up left_up right_up left_up" in " ".join(a for a in actions if a.endswith("up"))
    assert {s.evidence["Support"] for s in slices} >= {"left", "right"}
    assert slices[-1].status["stride_s"] == pytest.approx(3, abs=0.01)


def test_the_interval_grows_long_and_then_times_out():
    slices = watch(square_walk(12), drawn(FEET, {0: (1, 1), 8: (1, 1)})).slices
    assert [slices[i].evidence["Interval"] for i in (22, 29, 38)] == ["normal", "long", "timed_out"]


def test_switches_show_a_fall_from_walking_but_do_not_take_lifted_feet_for_one():
    empty = drawn(FEET, {0: (0, 0), 12: (0, 0)})
    fall = watch(square_walk(12.05), empty)
    assert story(fall) == ["fall raised"]
    assert "both_up" in [s.evidence.get("Action") for s in fall.slices]
    assert story(watch(square_walk(12), drawn(FEET, {0: (1, 1), 5: (1, 1)}), empty)) == []


@pytest.mark.parametrize("kind", ["dead", "stuck"])
@pytest.mark.parametrize("from_s", [0, 20, 20.3, 20.6, 20.9])
def test_a_failed_foot_is_one_fault_and_the_other_foot_still_shows_a_fall(kind, from_s):
    rows = simulated(FEET, walk=50, stand=15, sit=15, lift_feet=15, walk_=15, fall=15)
    (rows,) = faulted([rows], [SensorFault("left", kind, from_s)])
    output = watch(rows)
    assert story(output) == ["sensor_fault raised", "fall raised"]
    assert "left" in output.events[0].because[0]
    assert raised(output, "fall")[0].t > 110


def test_readings_far_outside_the_range_are_a_fault_and_no_fall():
    output = watch(simulated(FEET, walk=40, stand=5), drawn(FEET, {0: (-32768,) * 2, 20: (-32768,) * 2}))
    assert story(output) == ["sensor_fault raised"]


@pytest.mark.parametrize(("noise", "rate_hz"), [(0.7, 20), (0.4, 25), (0.7, 25), (3, 25)])
@pytest.mark.parametrize("columns", [[0, 1], [0, 0]], ids=["each its own", "from a shared supply"])
def test_noise_is_never_taken_for_steps(noise, rate_hz, columns):
    shoes = drawn(FEET, {0: (100, 100), 1800: (100, 100)}, noise=noise, rate_hz=rate_hz)
    output = watch(with_values(shoes, shoes.values.round()[:, columns]))
    assert {s.status["protection"] for s in output.slices} == {"calibrating"}


def test_the_noise_of_a_foot_that_was_dead_from_the_start_never_ends_its_fault():
    day = simulated(FEET, rate_hz=25, walk=60, sit=1800)
    day.values[:, 1] = np.random.default_rng(2).normal(100, 0.4, len(day)).round()
    output = watch(day)
    assert story(output) == ["sensor_fault raised"]
    assert output.events[0].t < 60


def test_relearn_takes_on_other_insoles():
    monitor, walk = new_monitor(), simulated(FEET, walk=20, fall=10)
    watch(between(walk, 0, 20), monitor=monitor)
    monitor.command(Command(command="relearn"))
    output = watch(with_values(walk, walk.values / 10), monitor=monitor)
    assert output.slices[0].status["protection"] == "calibrating"
    assert story(output) == ["fall raised"]


def test_a_walker_with_a_frame_whose_feet_barely_leave_the_ground_is_protected():
    output = watch(square_walk(26, stride_s=2.6, stance=0.8), drawn(FEET, {0: (0, 0), 10: (0, 0)}))
    assert story(output) == ["fall raised"]


def test_weight_rolling_from_heel_to_toe_is_no_stumble():
    slices = watch(between(recorded("gaitndd/hunt1"), 0, 100)).slices
    assert max(s.beliefs["Status"]["stumbling"] for s in slices) < 0.5


def left_only(rows):
    return with_values(rows, rows.values * (1, np.nan))


@pytest.mark.parametrize(("name", "within_s"), [("gaitndd/control7", 10), ("switches", 15)])
def test_one_foot_alone_shows_a_fall_in_time(name, within_s):
    walk = square_walk(61) if name == "switches" else recorded(name)
    empty = np.percentile(between(walk, 40, 60).values, 5, axis=0)
    limping, fallen = between(walk, 30, 60.4), drawn(FEET, {0: empty, within_s: empty})
    output = watch(between(walk, 0, 30), left_only(limping), left_only(fallen))
    assert story(output) == ["sensor_fault raised", "fall raised"]


def test_lifting_the_one_working_foot_while_seated_is_no_fall():
    loads = {0: 0.6, 3: 0.6, 4: 0.25, 14: 0.25, 14.1: 0, 35: 0}
    seated = drawn(FEET, {t: (load, load) for t, load in loads.items()})
    assert story(watch(square_walk(12), left_only(seated))) == ["sensor_fault raised"]


@cache
def session(name):
    folder, _, stem = name.partition("/")
    with shared(f"data/{folder}/index.csv").open() as index:
        [row] = (row for row in csv.DictReader(index) if row["file"].startswith(f"{stem}."))
    return read_session(shared(f"data/{folder}"), row)


@pytest.mark.parametrize("name", ["S21_04", "S16_09", "S04_10"], ids=["1 % left", "abrupt", "after hopping"])
def test_real_hopping_jumping_and_sitting_for_a_minute_raise_nothing(name):
    real = session(f"plantar/{name}")
    sit = real.sit_down
    loads = np.vstack([real.loads[: sit.end - len(sit.loads)], sit.lengthened(60)])
    output = watch(Insoles().read(loads, 0, np.random.default_rng(0)))
    assert story(output) == []
    assert output.slices[-1].beliefs["Status"]["sitting"] > 0.5
    assert output.slices[-1].status["protection"] == "protected"


@pytest.mark.parametrize("insoles", [Insoles(), Insoles(switch_above=0.2), Insoles(rate_hz=10)], ids=str)
def test_a_real_sit_down_is_told_from_a_fall_after_another_persons_walk(insoles):
    sits, rng = [session("plantar/S23_03").sit_down], np.random.default_rng(0)

    def fall(walk, *_):
        return endings.drawn(walk[0], {0.1: (0, 0)})

    chosen = [endings.real_sit_down, fall] * 2
    for ending, _, output in splices(fall_profile(), session("gaitndd/park1"), sits, insoles, chosen, rng):
        assert story(output) == (["fall raised"] if ending is fall else [])


def test_half_a_minute_of_hopping_is_no_fault_and_does_not_spoil_the_calibration():
    t = np.arange(0, 30, 0.02)
    hops = Samples(t, FEET, np.column_stack([3 * np.sin(2 * np.pi * t / 0.5).clip(min=0), 0 * t]))
    output = watch(square_walk(12), hops, drawn(FEET, {0: (0.5, 0.5), 5: (0.5, 0.5)}))
    assert story(output) == []
    assert output.slices[-2].evidence["Load"] == "full"


@pytest.mark.parametrize("gap_s", [0.3, 0.9])
def test_a_short_gap_just_as_the_wearer_falls_does_not_hide_it(gap_s):
    rows = simulated(FEET, walk=20, fall=10)
    assert story(watch(between(rows, 0, 20), gap_s, between(rows, 20 + gap_s, 30))) == ["fall raised"]


@pytest.mark.parametrize("frozen_s", [20, 20.25, 20.5, 20.75])
def test_two_feet_that_freeze_are_a_fault_within_ten_minutes(frozen_s):
    rows = simulated(FEET, rate_hz=10, walk=21, stand=600)
    rows.values[rows.t > frozen_s] = rows.values[rows.t.searchsorted(frozen_s)]
    output = watch(rows)
    assert story(output) == ["sensor_fault raised"]
    assert output.events[0].t < frozen_s + 600
    assert output.slices[-1].status["protection"] == "no_signal"


@pytest.mark.parametrize(
    ("level", "noise"),
    [(1, 0), (0, 0), (0.04, 0.002)],
    ids=["closed switches", "open switches", "a seated wearer"],
)
def test_feet_at_rest_are_not_frozen(level, noise):
    rest = drawn(FEET, {0: (level, level), 620: (level, level)}, noise, rate_hz=10)
    assert story(watch(square_walk(12), drawn(FEET, {0: (1, 1), 2: (1, 1)}), rest)) == []


def test_insoles_that_read_zero_when_unworn_are_not_frozen():
    walk = session("plantar/S04_03").recorded
    rest = drawn(FEET, {0: (40, 40), 5: (40, 40), 6: (0, 0), 620: (0, 0)}, rate_hz=10)
    output = watch(between(walk, 0, 17), rest)
    assert (story(output), output.slices[-1].status["protection"]) == ([], "not_worn")


def test_one_foot_without_the_other_is_a_fault():
    [event] = watch(simulated(("left",), walk=30)).events
    assert event.alarm == "sensor_fault" and "right foot" in event.because[0]


def test_one_foot_is_no_fault_if_the_config_names_only_that_one(tmp_path):
    source = '[[source]]\nname = "shoe"\nport = "shoe"\nformat = "csv"\n'
    monitor = '[[monitor]]\nname = "w"\nsource = "shoe"\nprofile = "fall"\nchannels.left = "force"\n'
    (tmp_path / "site.toml").write_text(f'site = "s"\n{source}{monitor}')
    [plan] = load_config(tmp_path / "site.toml").monitors
    rows = simulated(("left",), walk=30, fall=10)
    output = Monitor("w", plan.profile, plan.feeds).feed(Samples(rows.t, ("force",), rows.values), "shoe")
    assert story(output) == ["fall raised"]


def test_other_settings_keep_the_calibration():
    before, after = new_monitor(), Monitor("w", load_profile("fall", {"signals": {"feet": {"long_s": 2}}}))
    watch(square_walk(12), monitor=before)
    after.restore(before.save())
    assert watch(square_walk(1), monitor=after).slices[0].status["protection"] == "protected"


@pytest.mark.parametrize("channels", [FEET, WAIST, BOTH], ids=["feet", "waist", "both"])
def test_steps_are_counted_once_and_the_count_survives_a_restart(channels):
    rows, before, after = simulated(channels, walk=60, sit=30, walk_=60), new_monitor(), new_monitor()
    watch(between(rows, 0, 80), monitor=before)
    after.restore(before.save())
    status = watch(between(rows, 80, 150), monitor=after).slices[-1].status
    # The feet miss the strides that calibrate them.
    assert status["steps"] == pytest.approx(2 * 120 / Person.random(1).stride_s, rel=0.1)


def test_a_real_walk_has_two_steps_to_each_stride_that_its_authors_timed():
    real = session("gaitndd/control7")
    steps = watch(between(real.recorded, 20, 140)).slices[-1].status["steps"]
    assert steps == pytest.approx(2 * 120 / real.stride_s, rel=0.08)


@pytest.mark.parametrize("name", ["SA01_D01", "SA01_D03"], ids=["walking", "jogging"])
def test_the_waist_counts_steps_at_the_rhythm_of_a_real_gait(name):
    rows = between(recorded(f"sisfall/{name}"), 0, 60)
    sizes_g = np.linalg.norm(rows.values, axis=1)
    cycles = abs(np.fft.rfft(sizes_g))[60:220].argmax() + 60
    assert watch(rows).slices[-1].status["steps"] == pytest.approx(cycles, rel=0.1)
