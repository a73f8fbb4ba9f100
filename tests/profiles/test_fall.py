import math

import numpy as np
import pytest

from edge.core.errors import InputError
from edge.monitor.monitor import Monitor
from edge.profiles.loading import load_profile
from firmware_bridge.samples import Samples
from hil.days import day_of_living
from hil.wearer import Act, Wearer
from tests.support.wearer import (
    BOTH,
    FEET,
    WAIST,
    between,
    drawn,
    new_monitor,
    raised,
    recorded,
    simulated,
    story,
    watch,
)

YEAR_S = 365 * 86_400
every_outfit = pytest.mark.parametrize("channels", [FEET, WAIST, BOTH], ids=["feet", "waist", "both"])


def walk_then(keys, shares=(1, 1)):
    """`keys` gives the load on each foot and the trunk's lean in degrees, after a walk and a stop.

    `shares` multiplies the load on the left and on the right foot.
    """
    t = np.arange(0, 15, 0.02)
    feet = [np.clip(0.4 + np.sin(2 * math.pi * (t + phase)), 0, 1) for phase in (0, 0.5)]
    walk = Samples(t, BOTH, np.column_stack([*feet, 0 * t, 0 * t, 1 + 0.25 * np.sin(4 * math.pi * t)]))
    keys = {0: (0.5, 0), 4: (0.5, 0)} | {4 + after_s: key for after_s, key in keys.items()}
    lines = drawn(("load", "lean"), keys | {max(keys) + 30: keys[max(keys)]})
    load, lean = lines.values[:, 0], np.radians(lines.values[:, 1])
    columns = [*np.outer(shares, load), np.sin(lean), 0 * lean, np.cos(lean)]
    return watch(walk, Samples(lines.t, BOTH, np.column_stack(columns)))


@every_outfit
def test_an_hour_on_the_floor_stays_alarmed_and_getting_up_clears(channels):
    output = watch(simulated(channels, rate_hz=20, walk=20, fall=3600, get_up=20))
    assert story(output) == ["fall raised", "fall cleared"]
    assert output.events[-1].t > 3620


def test_hours_of_lying_do_not_change_the_odds_of_a_doubtful_fall():
    rows = recorded("sisfall/SA01_F15")
    softened = Samples(rows.t, WAIST, rows.values / np.linalg.norm(rows.values, axis=1)[:, None] ** 0.5)
    lying = rows.values[-100:].mean(axis=0)
    output = watch(softened, drawn(WAIST, {0: lying, 1800: lying}, noise=0.01, rate_hz=20))
    early, late = (output.slices[index].probabilities["fall"] for index in (240, -1))
    assert 1e-4 < early < 0.75
    assert late == pytest.approx(early, rel=0.01)


@every_outfit
def test_a_year_of_silence_does_not_clear_a_fall(channels):
    rows = simulated(channels, walk=20, fall=60)
    output = watch(between(rows, 0, 40), YEAR_S, between(rows, 40, 80))
    assert story(output) == ["fall raised", "sensor_fault raised", "sensor_fault cleared"]


@every_outfit
def test_a_restart_after_a_day_keeps_the_fall_until_the_wearer_is_up(channels):
    rows, before, after = simulated(channels, walk=20, fall=60, get_up=20), new_monitor(), new_monitor()
    assert story(watch(between(rows, 0, 40), monitor=before)) == ["fall raised"]
    assert after.restore(before.save(), downtime_s=86_400)
    assert story(watch(between(rows, 40, 80), monitor=after)) == []
    assert story(watch(between(rows, 80, 100), monitor=after)) == ["fall cleared"]


@every_outfit
def test_a_restart_with_other_settings_keeps_the_fall_until_the_wearer_walks(channels):
    rows, before = simulated(channels, walk=20, fall=60, walk_=40), new_monitor()
    watch(between(rows, 0, 40), monitor=before)
    after = Monitor("wearer", load_profile("fall", {"observations": {"Interval": {"when": "feet.total"}}}))
    assert not after.restore(before.save())
    assert story(watch(between(rows, 40, 80), monitor=after)) == []
    assert story(watch(between(rows, 80, 120), monitor=after)) == ["fall cleared"]


@pytest.mark.parametrize(
    "signals", [{"feet": {"load_edges": [4, 3, 2, 1]}}, {"waist": {"look_after_s": [4, 2]}}]
)
def test_edges_out_of_order_are_refused(signals):
    with pytest.raises(InputError, match="ascending"):
        load_profile("fall", {"signals": signals})


@every_outfit
@pytest.mark.parametrize("gap_s", [2, 30, YEAR_S])
def test_going_to_bed_during_a_silence_is_no_fall(channels, gap_s):
    rows = simulated(channels, walk=20, lie=50)
    assert raised(watch(between(rows, 0, 19), gap_s, between(rows, 40, 70)), "fall") == []


@pytest.mark.parametrize("failed", [FEET, WAIST])
def test_the_death_of_one_sensor_does_not_clear_a_fall(failed):
    rows = simulated(BOTH, rate_hz=20, walk=20, fall=300)
    rows.values[np.ix_(rows.t > 40, np.isin(BOTH, failed))] = np.nan
    assert story(watch(rows)) == ["fall raised", "sensor_fault raised"]


@pytest.mark.parametrize("sink_s", [1.5, 3, 5, 8, 10])
def test_a_slow_collapse_without_impact_is_caught_by_both_sensors(sink_s):
    assert story(walk_then({sink_s: (0, 88)})) == ["fall raised"]


def test_a_slow_collapse_with_the_weight_on_one_leg_is_caught():
    assert story(walk_then({5: (0, 88)}, shares=(2, 0))) == ["fall raised"]


@pytest.mark.parametrize("keys", [{1.5: (0, 5), 2.5: (0, 10), 5: (0, 88)}, {0.1: (0, 0), 8: (0, 88)}])
def test_sliding_to_the_floor_and_then_toppling_is_a_collapse_too(keys):
    assert story(walk_then(keys)) == ["fall raised"]


def test_sitting_askew_and_then_going_to_bed_is_no_fall():
    keys = {1: (0.2, 10), 11: (0.2, 10), 12: (0, 30), 14: (0, 88)}
    output = walk_then(keys, shares=(1.5, 0.5))
    assert output.slices[56].beliefs["Status"]["sitting"] > 0.8
    assert story(output) == []


@pytest.mark.parametrize(
    "keys",
    [
        {1: (0.15, 15), 4: (0.15, 10), 6: (0, 88)},
        {0.3: (0, 15)},
        {1: (0.5, 80), 20: (0.5, 80)},
        {1: (0.15, 50), 2: (0.15, 10), 10: (0.15, 10), 12: (0, 60)},
    ],
    ids=["going to bed", "sitting with the feet up", "bending over", "a recliner"],
)
def test_both_sensors_tell_rest_from_collapse(keys):
    assert story(walk_then(keys)) == []


def test_a_hard_landing_that_ends_sitting_on_the_floor_is_a_fall():
    rows = simulated(BOTH, walk=20)
    up = rows.values[:, 2:].mean(axis=0)
    empty = np.percentile(rows.values[:, :2], 5, axis=0)
    shape = {0: 1, 0.1: 0.3, 0.45: 0.3, 0.52: 5, 0.65: 1, 60: 1}
    output = watch(rows, drawn(BOTH, {t: (*empty, *up * g) for t, g in shape.items()}, noise=0.01))
    assert story(output) == ["fall raised"]


@every_outfit
def test_a_simulated_morning_with_its_pauses_cut_short_raises_nothing(channels):
    for day in (102, 117):
        acts = [Act(act.activity, min(act.seconds, 15)) for act in day_of_living(day)[:70]]
        assert story(watch(*Wearer(acts, day).chunks(25, channels, chunk_s=2000))) == []


def test_chunks_and_a_restart_make_no_difference():
    rows = simulated(BOTH, walk=15, fall=10, get_up=15)
    expected, monitor, seen = new_monitor().feed(rows).slices, new_monitor(), []
    for start in range(0, len(rows), 77):
        seen += monitor.feed(rows[start : start + 77]).slices
        saved, monitor = monitor.save(), new_monitor()
        monitor.restore(saved)
    assert [(s.evidence, s.status) for s in seen] == [(s.evidence, s.status) for s in expected]
    assert [s.probabilities["fall"] for s in seen] == pytest.approx(
        [s.probabilities["fall"] for s in expected]
    )


@pytest.mark.parametrize("activity", ["walk", "run", "stand", "sit", "lie"])
def test_the_status_names_the_activity(activity):
    names = {"walk": "walking", "run": "running", "stand": "stopped", "sit": "sitting", "lie": "lying"}
    belief = watch(simulated(BOTH, seed=3, walk_=15, **{activity: 15})).slices[-2].beliefs["Status"]
    assert belief[names[activity]] > 0.8


def with_buttons(rows, **pressed_s):
    levels = [(rows.t >= at_s) & (rows.t < at_s + 0.5) for at_s in pressed_s.values()]
    return Samples(rows.t, (*rows.channels, *pressed_s), np.column_stack([rows.values, *levels]))


def test_the_help_button_raises_an_urgent_alarm_at_once():
    (event,) = watch(with_buttons(simulated(WAIST, walk=20), help=10)).events
    assert (event.alarm, event.priority) == ("help", "urgent")
    assert event.t <= 10.5


def test_the_wearer_can_cancel_a_fall():
    output = watch(with_buttons(simulated(WAIST, walk=20, fall=30), cancel=35))
    assert story(output) == ["fall raised", "fall acknowledged"]
    assert output.events[-1].verdict == "false"


def test_the_waist_alone_shows_a_stumble_and_not_in_plain_walking():
    output = watch(simulated(WAIST, walk=30, stumble=4, walk_=20))
    stumbling = [piece.t for piece in output.slices if piece.beliefs["Status"]["stumbling"] > 0.5]
    assert stumbling and stumbling[0] > 30 and stumbling[-1] < 40
    assert story(output) == []
