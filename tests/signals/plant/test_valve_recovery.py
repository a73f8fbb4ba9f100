"""Fault, recovery, fault gives raised, cleared, raised, with any set of channels."""

import itertools

import numpy as np
import pytest

from firmware_bridge.samples import Samples
from hil.plant import VALVE_SENSORS, Cycle, Valve, ValveLine, Wander
from tests.support.plant import Watch, watched_valve
from tests.support.shared import shared

SENSOR_SETS = [chosen for count in (1, 2, 3, 4) for chosen in itertools.combinations(VALVE_SENSORS, count)]
TWICE = ["raised", "cleared", "raised"]
SETTINGS = ["000", "110", "100", "101", "001", "111", "010", "011"]


def fail_twice(valve, watch, fault, seconds):
    watch.run(seconds)
    valve.inject(fault)
    watch.run(seconds)
    valve.replace()
    watch.run(seconds)
    valve.inject(fault)
    watch.run(seconds)


def seen_faults(sensors):
    timed = "position" in sensors or "flow" in sensors or len(sensors) > 1
    return ["stuck_open", "stuck_closed", *["slow"] * timed, *["leaking"] * ("flow" in sensors)]


@pytest.mark.parametrize(("sensors", "fault"), [(s, fault) for s in SENSOR_SETS for fault in seen_faults(s)])
def test_one_valve(sensors, fault):
    valve, watch = watched_valve(sensors, Cycle(50), rate_hz=1)
    fail_twice(valve, watch, fault, 200 if fault == "slow" else 100)
    assert watch.history("valve_failure") == TWICE


@pytest.mark.parametrize(
    ("sensors", "fault", "demand"),
    [
        (["position"], "seized", Wander()),
        (["flow"], "seized", Wander()),
        (["position", "flow"], "feedback_failed", Wander()),
        (["position"], "slow", Wander(spread=40, period_s=60, jitter=0)),
    ],
)
def test_a_control_valve(sensors, fault, demand):
    valve, watch = watched_valve(sensors, demand, travel_s=10 if fault == "slow" else 3, rate_hz=1)
    valve.slowdown = 8
    fail_twice(valve, watch, fault, 150)
    assert watch.history("valve_failure") == TWICE


def test_a_valve_that_has_stood_for_years_unseen():
    valve, watch = watched_valve(["closed"], rate_hz=1)
    for fault, later_s in ((None, 0), ("stuck_open", 1e8), (None, 1e8), ("stuck_open", 1e8)):
        valve.fault = fault
        samples = watch.plant.run(120)
        watch.feed(Samples(samples.t + later_s, samples.channels, samples.values))
    assert watch.history("valve_failure") == TWICE


def line(sensors, profile="valve-network"):
    def demand(index):
        return lambda t: 100.0 * int(SETTINGS[int(max(t, 0) // 20) % len(SETTINGS)][index])

    valves = [Valve(2, demand(index)) for index in range(3)]
    return valves, Watch(profile, ValveLine(valves, rate_hz=1, sensors=sensors))


@pytest.mark.parametrize("sensors", SENSOR_SETS)
def test_three_valves(sensors):
    valves, watch = line(sensors)
    fail_twice(valves[0], watch, "stuck_closed", 200)
    assert watch.history("valve1_failure") == watch.history("system_failure") == TWICE
    assert {event.alarm for event in watch.events} == {"valve1_failure", "system_failure"}


def test_a_fault_that_is_never_located():
    _, watch = line(["flow"])
    t = np.arange(1500.0)
    opened = (t < 100) | ((t > 600) & (t < 700))
    passing = ((t > 150) & (t < 550)) | (t > 1000)
    values = 100.0 * np.column_stack([t >= 0, opened, opened, opened | passing])
    watch.feed(Samples(t, ("command1", "command2", "command3", "flow"), values))
    assert watch.history("unlocated_failure") == TWICE


@pytest.mark.parametrize("sensors", [("position",), ("open", "closed"), ("flow",)])
def test_profiles_copied_from_release_0_1_0(sensors):
    valve, watch = watched_valve(sensors, profile=shared("released/0.1.0/copied-valve.toml"), rate_hz=1)
    fail_twice(valve, watch, "stuck_closed", 120)
    assert (watch.history("valve_failure"), watch.status["ne107"]) == (TWICE, "failure")
    valves, watch = line(sensors, shared("released/0.1.0/copied-valve-network.toml"))
    fail_twice(valves[0], watch, "stuck_closed", 200)
    assert watch.history("valve1_failure") == TWICE
