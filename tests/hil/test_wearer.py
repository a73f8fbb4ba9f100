import math
from typing import get_args

import numpy as np
import pytest

from hil.days import day_of_living
from hil.sensor_faults import SensorFault, faulted
from hil.wearer import Act, Activity, Person, Wearer
from tests.support.shared import shared

FEET = ("left", "right")
WAIST = ("ax", "ay", "az")
SEEDS = range(8)


def readings(wearer, channels, start_s, end_s):
    return wearer.sample(np.arange(start_s, end_s, 0.005), channels).values


def size_g(wearer, start_s, end_s):
    return np.linalg.norm(readings(wearer, WAIST, start_s, end_s), axis=1)


def share_of_walking_range(wearer, start_s, end_s):
    low, high = np.percentile(readings(wearer, FEET, 2, 10), (5, 95), axis=0)
    return (readings(wearer, FEET, start_s, end_s).mean(axis=0) - low) / (high - low)


def degrees_turned(wearer, before_s, after_s):
    before, after = (readings(wearer, WAIST, t, t + 1).mean(axis=0) for t in (before_s, after_s))
    return math.degrees(math.acos(before @ after / np.linalg.norm(before) / np.linalg.norm(after)))


def test_the_seed_decides_everything():
    def run(seed):
        return next(Wearer([Act("walk", 5), Act("fall", 5)], seed).chunks(50)).values

    assert np.array_equal(run(1), run(1))
    assert not np.array_equal(run(1), run(2))


def test_the_movement_is_the_same_at_every_rate_and_chunk_size():
    wearer = Wearer([Act("walk", 5), Act("fall", 5), Act("get_up", 10)], 3, noise=0)
    slow = np.vstack([chunk.values for chunk in wearer.chunks(25, chunk_s=0.7)])
    assert np.allclose(slow, next(wearer.chunks(200)).values[::8], atol=0.0011)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_walker_always_has_a_foot_down_and_a_runner_flies(seed):
    wearer = Wearer([Act("walk", 20), Act("run", 10)], seed)
    low, high = np.percentile(readings(wearer, FEET, 2, 20), (5, 95), axis=0)
    airborne = (readings(wearer, FEET, 0, 30) < low + 0.1 * (high - low)).all(axis=1)
    assert airborne[400:4000].mean() < 0.005
    assert airborne[4400:].mean() > 0.15


@pytest.mark.parametrize("seed", SEEDS)
def test_feet_carry_half_when_standing_little_when_seated_and_nothing_when_lifted(seed):
    wearer = Wearer([Act("walk", 10), Act("stand", 10), Act("sit", 10), Act("lift_feet", 10)], seed)
    assert 0.35 < share_of_walking_range(wearer, 12, 20).mean() < 0.7
    assert 0 < share_of_walking_range(wearer, 27, 30).mean() < 0.3
    assert abs(share_of_walking_range(wearer, 33, 40)).max() < 0.03


def test_seated_wearers_leave_as_little_on_their_feet_as_real_ones():
    both_feet = [2 * Person.random(seed).seated_load for seed in range(200)]
    assert np.median(both_feet) == pytest.approx(0.07, abs=0.015)
    assert min(both_feet) < 0.015


@pytest.mark.parametrize("seed", SEEDS)
def test_a_fall_has_free_fall_and_impact_and_a_collapse_has_neither(seed):
    fall, collapse = (Wearer([Act("stand", 10), Act(down, 15)], seed) for down in ("fall", "collapse"))
    assert size_g(fall, 10, 12).min() < 0.8
    assert size_g(fall, 10, 12).max() > 1.8
    assert abs(size_g(collapse, 10, 25) - 1).max() < 0.45
    assert degrees_turned(fall, 8, 20) > 55
    assert degrees_turned(collapse, 8, 20) > 55


def test_a_fall_lasts_until_the_wearer_gets_up():
    wearer = Wearer([Act("walk", 10), Act("fall", 5), Act("floor", 20), Act("get_up", 15)], 1)
    (fall,) = wearer.falls
    assert (fall.start_s, fall.end_s) == (10, 35)
    assert 10.3 < fall.down_s < 11
    assert [wearer.activity_at(t) for t in (0, 10, 34.9, 49)] == ["walk", "fall", "floor", "get_up"]
    assert degrees_turned(wearer, 8, 48) < 20


def test_sensors_that_are_taken_off_do_not_feel_the_walk():
    wearer = Wearer([Act("shoes_off", 15), Act("device_off", 5), Act("walk", 20)], 1, noise=0)
    assert not np.ptp(readings(wearer, FEET + WAIST, 20, 40), axis=0).any()


def test_the_battery_drains_on_the_body_and_charges_off_it():
    wearer = Wearer([Act("sit", 12 * 3600), Act("device_off", 3600)], 1, battery_percent=50)
    assert wearer.sample(np.array([0, 12, 13]) * 3600.0, ("battery",)).values.ravel().tolist() == [50, 25, 75]


def test_any_act_can_cut_any_other_short():
    rng = np.random.default_rng(0)
    acts = [Act(str(rng.choice(get_args(Activity))), rng.uniform(0.05, 6)) for _ in range(600)]
    assert all(np.isfinite(chunk.values).all() for chunk in Wearer(acts, 1).chunks(20))


def test_days_last_a_day_vary_and_hold_no_fall():
    days = [day_of_living(seed) for seed in range(20)]
    assert all(sum(act.seconds for act in day) == pytest.approx(86_400) for day in days)
    done = {act.activity for day in days for act in day}
    assert done == set(get_args(Activity)) - {"fall", "collapse", "floor", "get_up"}


def test_faulty_sensors_go_silent_stick_or_clip_across_chunks():
    faults = [
        SensorFault("left", "dead", 2, 4),
        SensorFault("right", "stuck", 2),
        SensorFault("ax", "clipped", 0, limit=0.01),
    ]
    chunks = faulted(Wearer([Act("walk", 6)], 1).chunks(10, chunk_s=1), faults)
    left, right, ax, *_ = np.vstack([chunk.values for chunk in chunks]).T
    assert np.flatnonzero(np.isnan(left)).tolist() == list(range(20, 40))
    assert len(set(right[20:])) == 1 < len(set(right[:20]))
    assert abs(ax).max() == 0.01


@pytest.mark.parametrize(
    ("trial", "activity", "measure"),
    [("D01", "walk", np.std), ("D03", "run", np.std), ("D18", "stumble", np.max), ("F0?", "fall", np.max)],
)
def test_the_typical_simulated_waist_lies_within_the_range_of_real_ones(trial, activity, measure):
    paths = sorted(shared("data/sisfall").glob(f"SA*_{trial}.csv.xz"))[:30]
    trials = (np.loadtxt(path, delimiter=",", skiprows=1, max_rows=3000) for path in paths)
    real = [measure(np.linalg.norm(rows[:, 1:], axis=1)) for rows in trials]
    wearers = (Wearer([Act("walk", 5), Act(activity, 10)], seed) for seed in range(20))
    assert min(real) < np.median([measure(size_g(wearer, 5, 15)) for wearer in wearers]) < max(real)
