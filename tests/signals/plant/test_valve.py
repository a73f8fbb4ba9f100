import math

import numpy as np
import pytest

from edge.core.errors import InputError
from edge.core.messages import Command
from edge.monitor.monitor import Monitor
from firmware_bridge.samples import Samples
from hil.plant import VALVE_SENSORS, Constant, Cycle, Wander
from tests.support.plant import Watch, shipped, watched_valve

FAILURE = ["valve_failure"]
STUCK = ["stuck_open", "stuck_closed", "stuck_partway"]
TOLD_APART = {
    VALVE_SENSORS: [*STUCK, "slow", "leaking", "feedback_failed"],
    ("position", "flow"): [*STUCK, "slow", "leaking", "feedback_failed"],
    ("position", "open", "closed"): [*STUCK, "slow"],
    ("position",): [*STUCK, "slow"],
    ("open", "closed"): [*STUCK, "slow"],
    ("closed",): ["stuck_open", "stuck_closed"],
    ("open",): ["stuck_open", "stuck_closed"],
    ("flow",): [*STUCK, "slow", "leaking"],
}
YEAR_S = 365 * 86_400


@pytest.mark.parametrize(("sensors", "fault"), [(s, f) for s, faults in TOLD_APART.items() for f in faults])
def test_a_fault_raises_one_alarm_and_is_named(sensors, fault):
    valve, watch = watched_valve(sensors)
    assert watch.run(140) == []
    valve.inject(fault)
    assert watch.run(190) == FAILURE
    assert watch.active() == {"valve_failure"}
    assert watch.likeliest("Health") == fault


@pytest.mark.parametrize("sensors", [("position",), ("open", "closed"), ("flow",)])
@pytest.mark.parametrize(("travel_s", "rate_hz"), [(1, 100), (1, 0.2), (100, 1), (100, 0.2)])
def test_any_travel_time_and_sample_rate_is_healthy_until_the_valve_seizes(sensors, travel_s, rate_hz):
    period_s = 3 * travel_s + (30 if rate_hz > 1 else 120)
    valve, watch = watched_valve(sensors, Cycle(period_s), travel_s, rate_hz)
    assert watch.run(2.45 * period_s) == []
    valve.inject("seized")
    assert watch.run(period_s) == FAILURE


@pytest.mark.parametrize("lead", ["command", "feedback"])
def test_command_and_feedback_may_be_polled_in_different_slices(lead):
    def polled(first):
        return lambda values: np.where(np.arange(len(values)) % 7 == first, values, np.nan)

    valve, watch = watched_valve(demand=Cycle(95), rate_hz=1)
    polls = {name: polled(4 * (lead == "command")) for name in VALVE_SENSORS}
    polls["command"] = polled(4 * (lead == "feedback"))
    assert watch.run(700, **polls) == []
    valve.inject("stuck_open")
    assert watch.run(140, **polls) == FAILURE


@pytest.mark.parametrize("sensors", [("position",), ("open", "closed"), ("flow",)])
@pytest.mark.parametrize("fault", ["stuck_open", "stuck_closed"])
def test_a_valve_that_is_stuck_from_the_first_sample_is_caught(sensors, fault):
    valve, watch = watched_valve(sensors, Cycle(16))
    valve.inject(fault)
    assert watch.run(150) == FAILURE
    assert watch.likeliest("Health") == fault


def test_a_valve_that_was_always_slow_is_caught_only_against_its_rated_time():
    for limits, alarms in ((None, []), ({"travel_s": 4}, FAILURE)):
        assert watched_valve(travel_s=20, limits=limits)[1].run(120) == alarms


@pytest.mark.parametrize("limits", [None, {"travel_s": 10}])
def test_a_generous_travel_time_does_not_delay_the_alarm_of_a_valve_that_has_been_timed(limits):
    valve, watch = watched_valve(["position"], Cycle(16), travel_s=2, rate_hz=1, limits=limits)
    assert watch.run(53) == []
    valve.inject("seized")
    assert watch.run(20) == FAILURE


def test_a_valve_that_slows_by_degrees_does_not_set_a_new_standard():
    valve, watch = watched_valve(["position"])
    while not watch.run(60):
        valve.travel_s *= 1.1
        assert valve.travel_s < 16
    assert watch.likeliest("Health") == "slow"


def test_a_control_valve_that_falls_behind_a_ramping_command_is_slow():
    valve, watch = watched_valve(["position"], Wander(spread=40, period_s=60, jitter=0), travel_s=10)
    assert watch.run(200) == []
    valve.slowdown = 8
    valve.inject("slow")
    assert watch.run(120) == FAILURE
    assert watch.likeliest("Health") == "slow"


def test_a_sluggish_control_valve_that_smooths_a_jittery_command_is_healthy():
    assert watched_valve(demand=Wander(spread=3, jitter=5), travel_s=100, rate_hz=1)[1].run(1500) == []


@pytest.mark.parametrize("unit", [1e-4, 3e4, -1])
def test_a_leak_is_caught_in_any_unit_of_flow(unit):
    valve, watch = watched_valve(["flow"], full_flow=unit)
    assert watch.run(125) == []
    valve.inject("leaking")
    assert watch.run(25) == FAILURE
    assert watch.events[0].because == ("the valve is leaking", "there is flow although the valve is shut")


def test_flow_may_fall_as_the_valve_opens():
    valve, watch = watched_valve(["position", "flow"])
    assert watch.run(260, flow=lambda flow: 120 - flow) == []
    valve.inject("stuck_closed")
    assert watch.run(120, flow=lambda flow: 120 - flow) == FAILURE
    assert watch.likeliest("Health") == "stuck_closed"


def test_a_stopped_pump_is_not_blamed_on_a_valve_that_is_seen_to_move():
    _, watch = watched_valve()
    assert watch.run(100) + watch.run(300, flow=0) + watch.run(100) == []


@pytest.mark.parametrize(("channel", "value"), [("open", 0), ("closed", 1), ("position", 0), ("flow", 100)])
def test_one_sensor_that_the_others_contradict_is_failed_feedback(channel, value):
    _, watch = watched_valve()
    assert watch.run(115) == []
    assert watch.run(300, **{channel: value}) == FAILURE
    assert watch.active() == {"valve_failure"}
    assert watch.likeliest("Health") == "feedback_failed"


@pytest.mark.parametrize("reading", [math.nan, -25])
@pytest.mark.parametrize("channel", ["command", "position"])
def test_a_missing_or_impossible_reading_is_a_sensor_fault_and_no_evidence(channel, reading):
    _, watch = watched_valve(["position"])
    watch.run(91)
    assert watch.run(200, **{channel: reading}) == ["sensor_fault"]
    assert watch.monitor.latest.evidence == {}
    assert watch.run(200) == []


def test_a_command_of_0_or_1_is_named_as_such_and_not_taken_for_a_stuck_valve():
    _, watch = watched_valve()
    assert watch.run(200, command=lambda percent: percent / 100) == ["sensor_fault"]
    assert "scale it by 100" in watch.events[0].because[0]


def test_switches_take_over_from_a_dead_position_transmitter():
    valve, watch = watched_valve(["position", "open", "closed"])
    watch.run(100)
    assert watch.run(100, position=math.nan) == ["sensor_fault"]
    valve.inject("stuck_closed")
    assert watch.run(60, position=math.nan) == FAILURE


@pytest.mark.parametrize("percent", [0, 50, 100])
def test_an_idle_valve_grows_less_certain_but_never_alarms(percent):
    _, watch = watched_valve(demand=Constant(percent), rate_hz=1)
    watch.run(100)
    before = watch.belief("Health")["ok"]
    watch.run(2000)
    # Readings that agree must add nothing to six failure rates of 1.6e-8 a second.
    assert 0 < before - watch.belief("Health")["ok"] < 2000 * 6 * 1.6e-8
    later = watch.plant.run(200)
    assert "valve_failure" not in watch.feed(Samples(later.t + 20 * YEAR_S, later.channels, later.values))
    assert 0.5 < watch.belief("Health")["ok"] < 0.9


def test_the_alarm_clears_when_the_valve_moves_again():
    valve, watch = watched_valve()
    valve.inject("stuck_closed")
    assert watch.run(100) == FAILURE
    valve.replace()
    watch.run(60)
    assert watch.active() == set()


def test_a_replaced_valve_is_healthy_at_once_and_learns_its_own_travel_time():
    valve, watch = watched_valve()
    watch.run(120)
    valve.inject("stuck_closed")
    assert watch.run(65) == FAILURE
    valve.replace()
    valve.travel_s = 15
    watch.monitor.command(Command(command="replaced"))
    watch.run(2)
    assert watch.active() == set()
    assert watch.run(200) == []
    assert watch.monitor.latest.status["stroke_s"] == pytest.approx(15, abs=2)
    with pytest.raises(InputError, match='no part "2"'):
        watch.monitor.command(Command(command="replaced", part=2))


def test_saving_and_restoring_at_any_moment_changes_nothing():
    valve, watch = watched_valve(rate_hz=1)
    hopping = Monitor("test", shipped("valve"))
    for step in range(60):
        if step == 30:
            valve.inject("slow")
        samples = watch.plant.run(4)
        saved, hopping = hopping.save(), Monitor("test", shipped("valve"))
        assert hopping.restore(saved)
        steady, hopped = (monitor.feed(samples).slices for monitor in (watch.monitor, hopping))
        assert [s.evidence for s in steady] == [s.evidence for s in hopped]


@pytest.mark.parametrize("idle_s", [0, YEAR_S])
@pytest.mark.parametrize("sensors", [("position",), ("open", "closed")])
def test_a_valve_that_falls_open_unasked_is_named_stuck_open(sensors, idle_s):
    valve, watch = watched_valve(sensors, Constant(0), travel_s=0.1)
    watch.run(60)
    resting = watch.plant.run(30)
    valve.inject("stuck_open")
    for samples in (resting, watch.plant.run(30)):
        watch.feed(Samples(samples.t + idle_s, samples.channels, samples.values))
    assert [e.because[0] for e in watch.events if e.alarm == "valve_failure"] == ["the valve is stuck open"]


def test_a_meters_zero_error_is_not_taken_for_flow_past_a_valve_that_never_opened():
    valve, watch = watched_valve(["position", "flow"], noise=0)
    valve.inject("stuck_closed")
    assert watch.run(60, flow=0.2) == FAILURE
    assert watch.events[0].because[0] == "the valve is stuck closed"


def test_a_flow_that_has_never_read_zero_is_reported_as_a_leak_or_an_offset_until_its_zero_is_set():
    _, watch = watched_valve(["position", "flow"])
    assert watch.run(120, flow=lambda percent: 15 + percent) == FAILURE
    assert watch.events[0].because[0] == "the valve is leaking, or the flow meter has an offset"
    _, watch = watched_valve(["position", "flow"], limits={"flow": {"zero": 15}})
    assert watch.run(120, flow=lambda percent: 15 + percent) == []


def milliamps(percent):
    return 4 + 0.16 * percent


@pytest.mark.parametrize("offset_s", [0, 30])
@pytest.mark.parametrize("sensors", [("flow",), ("position", "flow")])
def test_a_live_zero_is_no_leak_and_hides_none(sensors, offset_s):
    valve, watch = watched_valve(sensors, Cycle(60, offset_s))
    assert watch.run(180, flow=milliamps) == []
    valve.inject("leaking")
    assert watch.run(90, flow=milliamps) == FAILURE
    assert watch.events[0].because[0] == "the valve is leaking"


def test_a_broken_current_loop_is_a_sensor_fault():
    _, watch = watched_valve(["flow"])
    assert watch.run(120, flow=milliamps) + watch.run(120, flow=0) == ["sensor_fault"]
    assert "live zero" in watch.events[0].because[0]


def test_flow_alone_does_not_blame_the_valve_alone_for_a_stopped_pump():
    _, watch = watched_valve(["flow"])
    assert watch.run(100) + watch.run(200, flow=0) == FAILURE
    assert watch.events[0].because[0] == "the valve is stuck closed, or the supply has stopped"
    assert "feedback" not in " ".join(watch.events[0].because)


def test_a_stopped_pump_does_not_clear_a_leak():
    valve, watch = watched_valve()
    watch.run(100)
    valve.inject("leaking")
    assert watch.run(60) == FAILURE
    watch.run(200, flow=0)
    assert watch.history("valve_failure") == ["raised"]
    assert watch.status["cannot_see"] == "leaking"


def test_a_flow_that_dies_as_its_controller_opens_the_valve_is_not_called_stuck_open():
    t = np.arange(0, 1500.0, 10)
    flow = np.maximum(0, 0.3 - t / 1500) * np.random.default_rng(0).normal(1, 0.1, len(t))
    watch = Watch("valve")
    assert watch.feed(Samples(t, ("command", "flow"), np.column_stack([5 + t / 100, flow]))) == FAILURE
    assert watch.events[0].because[0].startswith("the valve is stuck closed")


def test_a_controller_that_holds_the_flow_against_a_changing_supply_is_healthy_and_can_still_shut():
    t = np.arange(0, 4000.0, 5)
    command = np.where(t < 3000, 50 + 25 * np.sin(t / 150), 0)
    flow = np.where(t < 3000, 80 - 2 * np.sin(t / 150), 0) + np.random.default_rng(0).normal(0, 0.2, len(t))
    assert Watch("valve").feed(Samples(t, ("command", "flow"), np.column_stack([command, flow]))) == []


def test_where_flow_falls_as_the_valve_opens_it_names_no_direction():
    valve, watch = watched_valve(["flow"])
    assert watch.run(260, flow=lambda flow: 120 - flow) == []
    valve.inject("stuck_closed")
    assert watch.run(120, flow=lambda flow: 120 - flow) == FAILURE
    assert watch.events[0].because[0] == "the valve is stuck, or the flow no longer depends on it"


@pytest.mark.parametrize(
    ("sensors", "demand", "unseen"),
    [
        (VALVE_SENSORS, Cycle(60), "nothing"),
        (["position"], Cycle(60), "leaking"),
        (VALVE_SENSORS, Constant(0), "leaking, slow"),
        (["flow"], Constant(50), "slow, stuck_partway"),
    ],
)
def test_the_status_names_the_faults_that_cannot_be_seen(sensors, demand, unseen):
    _, watch = watched_valve(sensors, demand)
    watch.run(100)
    assert watch.status["cannot_see"] == unseen


@pytest.mark.parametrize("sensors", [("position",), ("open", "closed"), ("flow",), VALVE_SENSORS])
@pytest.mark.parametrize(("poll_s", "period_s"), [(7, 95), (30, 130), (60, 410)])
def test_an_on_off_valve_that_is_polled_slowly_is_healthy_until_it_sticks(sensors, poll_s, period_s):
    valve, watch = watched_valve(sensors, Cycle(period_s), rate_hz=1 / poll_s)
    assert watch.run(40 * poll_s) == []
    valve.inject("stuck_open")
    assert watch.run(25 * poll_s) == FAILURE
    assert watch.likeliest("Health") == "stuck_open"


@pytest.mark.parametrize("sensors", [("position",), ("open", "closed"), ("flow",)])
def test_a_command_that_is_sent_only_on_change_gives_the_same_alarm_at_the_same_time(sensors):
    times = []
    for sent in (lambda c: c, lambda c: np.where(np.diff(c, prepend=np.nan) == 0, np.nan, c)):
        valve, watch = watched_valve(sensors, Cycle(200), rate_hz=1)
        assert watch.run(350, command=sent) == []
        valve.inject("stuck_open")
        assert watch.run(100, command=lambda c, sent=sent: sent(np.append(100, c))[1:]) == FAILURE
        times.append(watch.events[0].t)
    assert times[0] == times[1]


def test_a_valve_that_never_arrives_before_it_is_turned_back_is_slow_unless_so_rated():
    for limits, alarms in (({"travel_s": 60}, []), (None, FAILURE)):
        _, watch = watched_valve(["position"], travel_s=60, limits=limits)
        assert watch.run(200) == alarms
    assert watch.likeliest("Health") == "slow"


def test_a_leak_shows_in_a_valve_that_is_shut_for_only_five_seconds_at_a_time():
    t = np.arange(120.0)
    command = t // 5 % 2 * 100
    values = np.column_stack([command, command, np.maximum(command, 20 * (t > 60))])
    watch = Watch("valve")
    assert watch.feed(Samples(t, ("command", "position", "flow"), values)) == FAILURE
    assert (watch.events[0].t > 60, watch.likeliest("Health")) == (True, "leaking")
