import math

import numpy as np
import pytest

from edge.core.messages import Command
from edge.monitor.monitor import Monitor
from firmware_bridge.samples import Samples
from hil.plant import Constant, Cycle, Valve, ValveLine, Wander
from tests.support.plant import Watch, shipped, watched_valve


def totals(watch):
    return watch.status["travel_percent"], watch.status["reversals"], watch.status["cycles"]


@pytest.mark.parametrize("sensors", [("position",), ("open", "closed"), ("flow",)])
def test_five_cycles_are_ten_strokes_and_nine_reversals(sensors):
    _, watch = watched_valve(sensors)
    watch.run(320)
    assert totals(watch) == (pytest.approx(1000, rel=0.02), 9, 5)
    assert watch.status["ne107"] == "good"


def test_noise_is_no_travel():
    _, watch = watched_valve(["position"], Constant(50), rate_hz=1)
    watch.run(1000)
    assert totals(watch) == (0, 0, 0)


def test_wear_outlasts_a_restart_a_change_of_limits_and_relearn_but_not_replaced():
    _, watch = watched_valve(["position"])
    watch.run(130)
    saved = watch.monitor.save()
    watch.monitor = watched_valve(limits={"travel_s": 5})[1].monitor
    watch.monitor.restore(saved)
    watch.monitor.command(Command(command="relearn"))
    watch.run(5)
    assert watch.status["cycles"] == 2
    watch.monitor.command(Command(command="replaced"))
    watch.run(5)
    assert totals(watch) == (0, 0, 0)


def test_a_stroke_that_takes_40_percent_longer_asks_for_maintenance_without_an_alarm():
    valve, watch = watched_valve(["position"], travel_s=15, rate_hz=1)
    watch.run(360)
    assert (watch.status["ne107"], abs(watch.status["stroke_change_percent"]) < 5) == ("good", True)
    valve.travel_s = 21
    assert watch.run(900) == []
    assert watch.status["stroke_change_percent"] == pytest.approx(40, abs=8)
    assert watch.status["ne107"] == "maintenance_required"


@pytest.mark.parametrize(
    ("stick", "category"), [(0, "good"), (5, "maintenance_required"), (8, "maintenance_required")]
)
def test_a_sticky_valve_shows_its_dead_band_and_is_not_called_stuck(stick, category):
    valve, watch = watched_valve(["position"], lambda t: 15 + abs(t / 4 % 140 - 70), rate_hz=1)
    valve.stick_percent = stick
    assert watch.run(1000) == []
    assert watch.status["dead_band_percent"] == pytest.approx(stick, abs=2)
    assert watch.status["ne107"] == category


@pytest.mark.parametrize("jitter", [0, 0.7])
def test_a_sticky_valve_under_a_hunting_command_is_not_called_stuck(jitter):
    valve, watch = watched_valve(["position"], Wander(spread=12, period_s=250, jitter=jitter), rate_hz=1)
    valve.stick_percent = 8
    assert watch.run(1000) == []
    assert watch.status["ne107"] == "maintenance_required"


def test_a_steady_offset_is_out_of_specification():
    _, watch = watched_valve(["position"], Wander(jitter=0), rate_hz=1)
    assert watch.run(200, position=lambda percent: percent + 7) == []
    assert watch.status["deviation_percent"] == pytest.approx(7, abs=0.5)
    assert watch.status["ne107"] == "out_of_specification"


def test_a_service_interval_asks_for_maintenance():
    _, watch = watched_valve(["closed"], limits={"wear": {"cycles": 2}})
    watch.run(200)
    assert watch.status["ne107"] == "maintenance_required"


@pytest.mark.parametrize(
    ("fault", "category", "priority"),
    [
        ("slow", "maintenance_required", "low"),
        ("leaking", "out_of_specification", "high"),
        ("seized", "failure", "high"),
    ],
)
def test_a_fault_has_its_category_and_priority(fault, category, priority):
    valve, watch = watched_valve()
    watch.run(140)
    valve.inject(fault)
    watch.run(120)
    assert (watch.status["ne107"], [event.priority for event in watch.events]) == (category, [priority])


def test_a_slow_valve_that_sticks_is_announced_again():
    valve, watch = watched_valve()
    watch.run(140)
    for fault in ("slow", "seized"):
        valve.inject(fault)
        watch.run(120)
    assert [event.priority for event in watch.events] == ["low", "high"]


@pytest.mark.parametrize(
    ("last_row", "category"), [([0, 0, 0], "function_check"), ([0, math.nan, 1], "unknown")]
)
def test_a_valve_that_is_not_watched_is_not_called_good(last_row, category):
    monitor, values = Monitor("test", shipped("valve")), np.array([[0, 0, 1]] * 10 + [last_row] * 30, float)
    monitor.feed(Samples(np.arange(40.0), ("command", "position", "in_service"), values))
    assert monitor.latest.status["ne107"] == category


def test_a_config_may_leave_slow_out_of_the_alarm():
    valve, stuck_only = Valve(4, Cycle(60)), {"valve_failure": {"states": ["stuck_open", "stuck_closed"]}}
    watch = Watch("valve", ValveLine([valve], rate_hz=1), alarms=stuck_only)
    watch.run(140)
    valve.inject("slow")
    assert watch.run(120) == []


def test_a_command_sent_on_change_is_not_known_after_a_time_out_of_service():
    values = np.array(
        [[0, 0, 1]] + [[math.nan, 0, 1]] * 9 + [[math.nan, 0, 0]] * 10 + [[math.nan, 100, 1]] * 40
    )
    watch = Watch("valve")
    assert watch.feed(Samples(np.arange(60.0), ("command", "position", "in_service"), values)) == []
    assert watch.status["ne107"] == "unknown"
