import numpy as np
import pytest

from edge.core.errors import InputError
from edge.core.messages import Command
from firmware_bridge.samples import Samples
from hil.plant import VALVE_SENSORS, Constant, Valve, ValveLine
from tests.support.plant import Watch, shipped

SETTINGS = ["000", "110", "100", "101", "001", "111", "010", "011"]
DWELL_S = 30
ROUND_S = DWELL_S * len(SETTINGS)


def watched(sensors=("flow",), travel_s=(3, 3, 3), dwell_s=DWELL_S):
    def demand(index):
        return lambda t: 100.0 * int(SETTINGS[int(max(t, 0) // dwell_s) % len(SETTINGS)][index])

    valves = [Valve(travel_s[index], demand(index)) for index in range(3)]
    return valves, Watch("valve-network", ValveLine(valves, rate_hz=1, sensors=sensors))


def with_input(samples, channel, value):
    values = np.column_stack([samples.values, np.full(len(samples), value)])
    return Samples(samples.t, (*samples.channels, channel), values)


@pytest.mark.parametrize("healthy_s", [0, ROUND_S + 45])
@pytest.mark.parametrize("fault", ["stuck_open", "stuck_closed"])
@pytest.mark.parametrize("number", [1, 2, 3])
def test_shared_flow_and_commands_name_the_faulty_valve(number, fault, healthy_s):
    valves, watch = watched()
    assert watch.run(healthy_s) == []
    valves[number - 1].inject(fault)
    alarms = [alarm for alarm in watch.run(2.5 * ROUND_S) if alarm != "system_failure"]
    assert alarms == [f"valve{number}_failure"]
    assert watch.likeliest(f"Health{number}") == fault
    assert watch.likeliest("System") == watch.plant.truth()["system"]


@pytest.mark.parametrize("sensors", [("flow",), VALVE_SENSORS])
def test_a_healthy_line_of_unlike_valves_raises_nothing(sensors):
    assert watched(sensors, travel_s=(60, 2, 20), dwell_s=80)[1].run(1400) == []


@pytest.mark.parametrize("fault", ["stuck_partway", "slow", "feedback_failed"])
def test_a_valves_own_feedback_shows_what_the_flow_cannot(fault):
    valves, watch = watched(VALVE_SENSORS)
    assert watch.run(ROUND_S) == []
    valves[2].inject(fault)
    assert watch.run(ROUND_S) == ["valve3_failure"]


def test_a_stopped_pump_is_not_blamed_on_valves_that_are_seen_to_move():
    _, watch = watched(VALVE_SENSORS)
    assert watch.run(ROUND_S) + watch.run(ROUND_S, flow=0) == []


def test_a_fault_that_the_commands_do_not_locate_is_reported_without_blaming_a_valve():
    valves, watch = watched()
    watch.run(ROUND_S)
    for valve, percent in zip(valves, (100, 0, 0), strict=True):
        valve.demand = Constant(percent)
    valves[1].inject("stuck_open")
    assert watch.run(400) == ["unlocated_failure"]


def test_control_is_lost_with_the_second_branch_and_the_forecast_warns_after_the_first():
    valves, watch = watched()
    watch.run(ROUND_S)
    healthy = watch.monitor.forecasts()["control_lost"]
    # To first order, only valve 1 sticking closed loses control within the day.
    assert healthy == pytest.approx(86_400 * 1.6e-8, rel=0.05)
    valves[1].inject("stuck_closed")
    assert watch.run(ROUND_S) == ["valve2_failure"]
    assert watch.monitor.forecasts()["control_lost"] == pytest.approx(2 * healthy, rel=0.05)
    valves[2].inject("stuck_closed")
    assert "system_failure" in watch.run(ROUND_S)


@pytest.mark.parametrize("by", ["command", "input"])
def test_replacing_one_valve_clears_its_alarm_and_no_other(by):
    valves, watch = watched(["position"])
    valves[0].inject("stuck_closed")
    valves[1].inject("stuck_closed")
    watch.run(ROUND_S + 5)
    valves[1].replace()
    if by == "command":
        watch.monitor.command(Command(command="replaced", part=2))
    watch.feed(with_input(watch.plant.run(3), "replaced2", by == "input"))
    assert watch.active() == {"valve1_failure", "system_failure"}


def test_a_replaced_input_that_stays_high_does_not_hide_a_fault():
    valves, watch = watched(["position"])
    valves[1].inject("stuck_closed")
    assert watch.feed(with_input(watch.plant.run(60), "replaced2", 1)) == ["valve2_failure"]


@pytest.mark.parametrize("valve", [None, 0, 4, "two"])
def test_replaced_must_name_one_of_the_three_valves(valve):
    with pytest.raises(InputError):
        watched()[1].monitor.command(Command(command="replaced", part=valve))


@pytest.mark.parametrize("node", ["Health", "Motion", "Replaced"])
def test_each_valve_has_the_tables_of_the_valve_profile(node):
    single, line = shipped("valve").network.nodes, shipped("valve-network").network.nodes
    assert all(np.array_equal(line[node + number].table, single[node].table) for number in "123")


@pytest.mark.parametrize(
    ("settings", "dwell_s", "number", "stuck_at"),
    [("110 101 011 100 111", 20, 1, 1), ("000 001 010 011 100 101 110 111", 10, 3, 0)],
)
def test_a_line_that_never_shows_a_clean_start_or_stop_is_still_diagnosed(
    settings, dwell_s, number, stuck_at
):
    asked = np.repeat([list(map(int, setting)) for setting in settings.split() * 3], dwell_s, axis=0)
    opened = asked.copy()
    opened[:, number - 1] = stuck_at
    values = 100.0 * np.column_stack([asked, opened[:, 0] & (opened[:, 1] | opened[:, 2])])
    samples = Samples(np.arange(float(len(asked))), ("command1", "command2", "command3", "flow"), values)
    assert Watch("valve-network").feed(samples) == [f"valve{number}_failure"]


def test_a_noisy_meter_with_a_small_zero_error_is_no_leak():
    _, watch = watched()
    generator = np.random.default_rng(0)
    assert watch.run(4 * ROUND_S, flow=lambda flow: flow + generator.normal(3.9, 1, len(flow))) == []


@pytest.mark.parametrize("seed", range(3))
def test_noise_on_a_line_that_has_never_flowed_blames_no_other_valve(seed):
    valves, watch = watched()
    valves[0].inject("stuck_closed")
    noise = np.random.default_rng(seed).normal(1.5, 1, 2 * ROUND_S)
    assert sorted(watch.run(2 * ROUND_S, flow=lambda _: noise)) == ["system_failure", "valve1_failure"]
    assert watch.likeliest("Health1") == "stuck_closed"


@pytest.mark.parametrize("start_s", [0, DWELL_S])
def test_a_live_zero_is_no_leak(start_s):
    valves, watch = watched()
    watch.plant.run(start_s)
    assert watch.run(2 * ROUND_S, flow=lambda flow: 4 + 0.16 * flow) == []
    valves[1].inject("stuck_closed")
    assert watch.run(2 * ROUND_S, flow=lambda flow: 4 + 0.16 * flow) == ["valve2_failure"]


def test_flow_alone_does_not_blame_a_valve_alone_for_a_stopped_pump():
    _, watch = watched()
    assert "valve1_failure" in watch.run(ROUND_S) + watch.run(ROUND_S, flow=0)
    assert all(event.because[0].endswith(", or the supply has stopped") for event in watch.events)


def test_a_line_that_is_only_throttled_says_that_it_is_blind():
    valves, watch = watched()
    watch.run(60)
    assert watch.status["shared_flow"] == "watched"
    valves[0].demand = Constant(20)
    watch.run(500)
    assert watch.status["shared_flow"] == "never_settles"


def test_a_far_slower_valve_is_not_blamed_for_another_ones_fault():
    valves, watch = watched(travel_s=(2, 2, 25), dwell_s=60)
    valves[1].inject("stuck_closed")
    assert watch.run(1000) == ["valve2_failure"]


def test_every_node_is_described():
    assert all(node.about for node in shipped("valve-network").network.nodes.values())
