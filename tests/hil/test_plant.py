import numpy as np
import pytest

from hil.plant import Constant, Cycle, Pump, Valve, ValveLine, Wander


def last(samples):
    return dict(zip(samples.channels, samples.values[-1], strict=True))


def test_a_run_is_the_same_however_it_is_cut():
    whole, cut = (ValveLine([Valve(demand=Wander())], rate_hz=7, seed=3) for _ in range(2))
    pieces = [cut.run(0.1).values for _ in range(100)]
    assert np.array_equal(whole.run(10).values, np.vstack(pieces))


@pytest.mark.parametrize("rate_hz", [0.2, 100])
def test_a_valve_is_half_open_after_half_its_travel_time(rate_hz):
    line = ValveLine([Valve(travel_s=20, demand=Cycle(period_s=100))], rate_hz=rate_hz, noise=0)
    reading = last(line.run(60.001))
    assert reading["position"] == pytest.approx(50, abs=0.5)
    assert (reading["open"], reading["closed"]) == (0, 0)


@pytest.mark.parametrize(
    ("fault", "position", "flow"),
    [("stuck_open", 100, 100), ("stuck_partway", 45, 45), ("leaking", 0, 15), ("feedback_failed", 100, 0)],
)
def test_faults_show_when_the_valve_is_told_to_close_until_it_is_replaced(fault, position, flow):
    valve = Valve(stem=100)
    line = ValveLine([valve], noise=0)
    valve.inject(fault)
    reading = last(line.run(20))
    assert (reading["position"], reading["flow"]) == pytest.approx((position, flow), abs=0.1)
    valve.replace()
    assert last(line.run(20))["flow"] == pytest.approx(0, abs=0.1)


def test_the_line_passes_flow_through_the_first_valve_and_either_branch():
    valves = [Valve(demand=Constant(100)), Valve(demand=Constant(100)), Valve()]
    line = ValveLine(valves, noise=0)
    assert last(line.run(20))["flow"] > 50
    valves[1].inject("stuck_closed")
    assert last(line.run(20))["flow"] < 0.1
    assert line.truth()["system"] == "controllable"
    valves[2].inject("stuck_closed")
    assert line.truth()["system"] == "stuck_closed"


def test_a_blockage_lowers_the_pumps_flow_and_raises_its_pressure():
    pump = Pump(noise=0)
    healthy = last(pump.run(1))
    pump.inject("blockage")
    blocked = last(pump.run(1))
    assert blocked["flow"] < healthy["flow"]
    assert blocked["pressure"] > healthy["pressure"]
