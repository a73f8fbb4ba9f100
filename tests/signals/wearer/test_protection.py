from itertools import groupby

import numpy as np
import pytest

from edge.monitor.monitor import Monitor
from edge.profiles.loading import load_profile
from firmware_bridge.samples import Samples
from tests.support.wearer import (
    BOTH,
    FEET,
    WAIST,
    between,
    drawn,
    impact_s,
    raised,
    recorded,
    simulated,
    story,
    watch,
)


def protection(output):
    return [word for word, _ in groupby(s.status["protection"] for s in output.slices)]


def impatient_monitor(**settings):
    return Monitor("wearer", load_profile("fall", {"signals": {"protection": settings}}))


def test_protection_follows_the_shoes_through_a_day():
    output = watch(simulated(FEET, stand=5, walk=15, shoes_off=140, shoes_on=15), 10)
    assert protection(output) == ["calibrating", "protected", "not_worn", "protected", "no_signal"]


def test_a_waist_unit_on_the_table_is_not_worn_but_one_on_a_fallen_wearer_is():
    table = watch(simulated(WAIST, walk=10, device_off=60), monitor=impatient_monitor(waist_off_s=3))
    floor = watch(simulated(WAIST, walk=10, fall=60), monitor=impatient_monitor(waist_off_s=3))
    assert protection(table) == ["protected", "not_worn"]
    assert protection(floor) == ["protected"]


def test_walking_barefoot_is_no_fault_and_the_waist_still_protects():
    output = watch(simulated(BOTH, walk=20, shoes_off=20, walk_=30, fall=10, get_up=20))
    assert story(output) == ["fall raised", "fall cleared"]


@pytest.mark.parametrize("name", ["sisfall/SA01_F01", "sisfall/SA01_D18"])
def test_silence_just_after_an_impact_is_urgent_but_no_fall(name):
    rows = recorded(name)
    output = watch(between(rows, 0, impact_s(rows) + 0.3), 60)
    assert story(output) == ["contact_lost raised", "sensor_fault raised"]
    assert {event.priority for event in output.events if event.alarm == "contact_lost"} == {"urgent"}


@pytest.mark.parametrize("channels", [FEET, WAIST])
@pytest.mark.parametrize(("after_s", "lost"), [(3, True), (9, True), (14, False)])
def test_contact_is_lost_only_within_ten_seconds_of_a_stumble(channels, after_s, lost):
    output = watch(simulated(channels, walk=20, stumble=after_s), 10, simulated(channels, stand=5))
    expected = ["contact_lost raised", "contact_lost cleared"] if lost else []
    assert [told for told in story(output) if "sensor_fault" not in told] == expected


@pytest.mark.parametrize("name", ["gaitndd/control1", "sisfall/SA01_D01", "sisfall/SA01_D04"])
def test_silence_in_walking_or_jogging_is_only_a_fault(name):
    assert story(watch(between(recorded(name), 0, 40), 60)) == ["sensor_fault raised"]


@pytest.mark.parametrize("channels", [FEET, WAIST])
def test_inactivity_counts_stillness_but_not_silence(channels):
    rest = simulated(channels, walk=15, sit=50)
    parts = (rest, 600, between(rest, 30, 60), simulated(channels, walk=10))
    output = watch(*parts, monitor=impatient_monitor(inactivity_s=70))
    began, ended = (event for event in output.events if event.alarm == "inactivity")
    assert 675 < began.t < 695 < ended.t


def test_a_low_battery_is_one_alarm_until_it_is_charged():
    battery = drawn(("battery",), {0: (30,), 40: (15,), 50: (15,), 60: (60,)}, noise=1, rate_hz=1)
    output = watch(battery)
    assert [told for told in story(output) if "battery" in told] == [
        "low_battery raised",
        "low_battery cleared",
    ]


def test_one_bad_battery_reading_is_no_alarm():
    battery = drawn(("battery",), {0: (22,), 20: (22,)})
    battery.values[24] = 0
    assert not raised(watch(battery), "low_battery")


@pytest.mark.parametrize(
    ("reading", "alarm"), [(0.9, "low_battery"), (3.9, "low_battery"), (3900, "sensor_fault")]
)
def test_a_battery_gauge_in_another_unit_is_named(reading, alarm):
    rows = simulated(WAIST, walk=10)
    output = watch(Samples(rows.t, (*WAIST, "battery"), np.insert(rows.values, 3, reading, axis=1)))
    assert story(output) == [f"{alarm} raised"]
    assert "scaling to per cent" in output.events[0].because[-1]


@pytest.mark.parametrize(
    ("noise_g", "walk_s", "faults"),
    [(0.005, 60, []), (0.005, 700, ["sensor_fault raised"]), (0, 20, ["sensor_fault raised"])],
    ids=["left off for a minute", "left off for long", "frozen"],
)
def test_the_feet_protect_while_the_waist_keeps_still(noise_g, walk_s, faults):
    feet = simulated(FEET, rate_hz=20, walk=walk_s, fall=15)
    table = np.random.default_rng(0).normal((0, 0, 1), noise_g, (len(feet), 3))
    assert story(watch(Samples(feet.t, BOTH, np.hstack([feet.values, table])))) == [*faults, "fall raised"]


@pytest.mark.parametrize("at_s", [40, 40.2, 40.4, 40.6, 40.8])
def test_silence_just_as_the_weight_leaves_the_feet_is_urgent(at_s):
    walk = between(recorded("gaitndd/control7"), 0, at_s)
    empty = np.percentile(walk.values[-3000:], 5, axis=0)
    output = watch(walk, drawn(FEET, {0: empty, 0.45: empty}), 20)
    assert story(output) == ["contact_lost raised", "sensor_fault raised"]


def test_feet_that_are_read_too_seldom_do_not_protect():
    output = watch(simulated(FEET, walk=20), simulated(FEET, rate_hz=4, walk=30))
    assert (story(output), protection(output)[-2:]) == (["sensor_fault raised"], ["protected", "no_signal"])


@pytest.mark.parametrize(("is_switch", "word"), [(False, "protected"), (True, "no_signal")])
def test_one_foot_protects_only_if_it_measures_force(is_switch, word):
    rows = simulated(("left",), walk=30)
    values = 1.0 * (rows.values > rows.values.mean()) if is_switch else rows.values
    assert protection(watch(Samples(rows.t, rows.channels, values)))[-1] == word


def test_unworn_shoes_whose_empty_reading_has_drifted_do_not_protect():
    rows = simulated(FEET, walk=20, shoes_off=60)
    rows.values[rows.t > 30] += 60
    assert protection(watch(rows, monitor=impatient_monitor(shoes_steady_s=30)))[-2:] == [
        "protected",
        "not_worn",
    ]
