"""A command that is sent only on change may change while edgemon is stopped."""

import math

import numpy as np
import pytest

from firmware_bridge.samples import Samples
from tests.support.plant import Watch

FEEDBACK = {"position": lambda x: x, "closed": lambda x: x < 1, "flow": lambda x: x / 2}


def feed(watch, channels, start_s, seconds, commands, *feedback):
    """The commands are sent once."""
    values = np.tile([*[math.nan] * len(commands), *feedback], (seconds, 1))
    values[0, : len(commands)] = commands
    return watch.feed(Samples(np.arange(start_s, start_s + seconds, 1.0), channels, values))


def restarted(watch, profile):
    after = Watch(profile)
    assert after.monitor.restore(watch.monitor.save(), downtime_s=5)
    return after


def one_valve(sensor, command):
    watch, channels, reading = Watch("valve"), ("command", sensor), FEEDBACK[sensor]
    for step, opening in enumerate([command, 100 - command, command]):
        assert feed(watch, channels, 100 * step, 100, [opening], reading(opening)) == []
    watch = restarted(watch, "valve")
    return watch, lambda start_s, sent, at: feed(watch, channels, start_s, 300, [sent], reading(at))


@pytest.mark.parametrize("sensor", FEEDBACK)
@pytest.mark.parametrize("command", [0, 100])
def test_a_valve_that_has_moved_is_not_called_stuck_until_its_command_is_heard(sensor, command):
    watch, run = one_valve(sensor, command)
    assert run(305, math.nan, 100 - command) == ["sensor_fault"]
    assert "changed unheard" in watch.events[0].because[0]
    assert watch.status["ne107"] == "unknown"
    assert (run(605, command, 100 - command), watch.active()) == (["valve_failure"], {"valve_failure"})


@pytest.mark.parametrize("sensor", FEEDBACK)
def test_a_valve_that_has_stayed_is_watched_as_before(sensor):
    _, run = one_valve(sensor, 0)
    assert run(305, math.nan, 0) == []
    assert run(605, math.nan, 100) == ["valve_failure"]


@pytest.mark.parametrize("positions", [(), ("position1", "position2", "position3")])
def test_no_valve_of_a_line_is_blamed(positions):
    watch, channels = Watch("valve-network"), ("command1", "command2", "command3", "flow", *positions)
    shut, passing = [0, 0, 100, 0][: 1 + len(positions)], [50, 100, 100, 0][: 1 + len(positions)]
    assert feed(watch, channels, 0, 100, [100, 100, 0], *passing) == []
    assert feed(watch, channels, 100, 100, [0, math.nan, math.nan], *shut) == []
    watch = restarted(watch, "valve-network")
    assert feed(watch, channels, 205, 400, [math.nan] * 3, *passing) == ["sensor_fault"]
    assert (feed(watch, channels, 605, 100, [100, 100, 0], *passing), watch.active()) == ([], set())
