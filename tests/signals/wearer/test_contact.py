import numpy as np
import pytest

from firmware_bridge.samples import Samples
from tests.support.shared import shared
from tests.support.wearer import (
    BOTH,
    FEET,
    WAIST,
    between,
    drawn,
    impact_s,
    new_monitor,
    recorded,
    simulated,
    story,
    watch,
)

FALLS = ["sisfall/SA01_F01", "sisfall/SA02_F08", "sisfall/SA04_F14"]


def urgent(output):
    return [told for told in story(output) if told in ("fall raised", "contact_lost raised")]


def on_the_floor(fall):
    return drawn(WAIST, dict.fromkeys((0, 8), fall.values[-50:].mean(axis=0)), noise=0.01)


@pytest.mark.parametrize("gap_s", [0.2, 0.5, 1, 2, 4, 10])
@pytest.mark.parametrize("name", FALLS)
def test_a_gap_that_hides_the_impact_still_raises_an_urgent_alarm(name, gap_s):
    fall = recorded(name)
    from_s = impact_s(fall) - min(gap_s / 2, 2)
    rest = between(fall, min(from_s + gap_s, 14.5), 15)
    assert urgent(watch(between(fall, 0, from_s), gap_s, rest, on_the_floor(fall)))


@pytest.mark.parametrize("downtime_s", [1, 5, 90])
@pytest.mark.parametrize("saved_s", [-0.8, 0.1, 0.9])
def test_a_monitor_that_is_killed_at_the_impact_raises_an_urgent_alarm_on_its_return(saved_s, downtime_s):
    fall, before, after = recorded(FALLS[0]), new_monitor(), new_monitor()
    before.feed(between(fall, 0, impact_s(fall) + saved_s))
    after.restore(before.save(), downtime_s)
    assert urgent(watch(on_the_floor(fall), monitor=after))


@pytest.mark.parametrize("channels", [FEET, WAIST, BOTH])
def test_going_down_in_a_gap_is_urgent_until_the_wearer_is_up(channels):
    rows = simulated(channels, walk=20, fall=15, get_up=20)
    output = watch(between(rows, 0, 19.5), 4, between(rows, 23.5, 55))
    assert [told for told in story(output) if "contact" in told] == [
        "contact_lost raised",
        "contact_lost cleared",
    ]
    assert output.events[-1].t > 35


def test_going_to_bed_out_of_range_is_not_urgent():
    rows = simulated(WAIST, walk=20, lie=50)
    assert urgent(watch(between(rows, 0, 19), 30, between(rows, 40, 70))) == []


def test_lying_down_on_a_link_that_keeps_dropping_readings_is_not_urgent():
    for seed in range(4):
        rows = simulated(WAIST, seed, walk=20, lie=20)
        kept = rows.t % 1.7 > 0.25
        assert urgent(watch(Samples(rows.t[kept], WAIST, rows.values[kept]))) == []


def test_a_night_of_dropouts_is_not_urgent():
    rows = simulated(WAIST, rate_hz=20, walk=20, lie=30)
    output = watch(rows, *[3.5, between(rows, 47, 50)] * 150)
    assert story(output) == []


def test_losing_the_signal_on_stairs_is_seldom_urgent():
    paths = sorted(shared("data/sisfall").glob("S*_D0[56].csv.xz"))[:34]
    trials, rng = (recorded(f"sisfall/{path.name[:-7]}") for path in paths), np.random.default_rng(0)
    lost = [bool(urgent(watch(between(rows, 0, rng.uniform(4, 20)), 4))) for rows in trials]
    assert len(lost) > 20
    assert np.mean(lost) < 0.1
