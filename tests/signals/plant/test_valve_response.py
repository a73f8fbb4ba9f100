"""Control valves: a real one, with freezes spliced in, and simulated ones that follow badly."""

import numpy as np
import pytest

from benchmarks import control_valves
from edge.recordings.reader import read_recording
from firmware_bridge.samples import Samples
from hil.plant import Wander
from tests.support.plant import Watch, watched_valve
from tests.support.shared import shared

CHANNELS = ("command", "position", "flow")
FAILURE = ["valve_failure"]


@pytest.fixture(scope="module")
def damadics():
    chunks = list(read_recording(shared("data/damadics/actuator3.csv.xz")))
    assert chunks[0].channels == CHANNELS
    return np.vstack([chunk.values for chunk in chunks])


def watching(values, columns, poll_s=1):
    watch, t = Watch("valve"), np.arange(len(values), dtype=float)
    rows = slice(None, None, poll_s)
    watch.feed(Samples(t[rows], tuple(CHANNELS[c] for c in (0, *columns)), values[rows][:, [0, *columns]]))
    return watch


def spliced(values, start, seconds, columns, noise=0.3):
    """From at most 200 s before the freeze. Also gives when the freeze begins."""
    before = min(start, 200)
    values = values[start - before : start + seconds].copy()
    errors = np.random.default_rng(1).normal(0, noise, (seconds, len(columns)))
    values[before:, columns] = values[before, columns] + errors
    return values, before


@pytest.mark.parametrize("columns", [[1, 2], [1], [2]])
@pytest.mark.parametrize("poll_s", [1, 2, 5, 10, 20, 60])
def test_a_real_control_valve_raises_nothing_at_any_poll_rate(damadics, poll_s, columns):
    watch = watching(damadics[poll_s // 2 :], columns, poll_s)
    assert watch.events == []
    assert watch.status["ne107"] == "good"


@pytest.mark.parametrize("start", [300, 700, 1000, 1400])
@pytest.mark.parametrize(
    ("fitted", "frozen", "fault"),
    [
        ([1, 2], [1, 2], "the valve is stuck part-way"),
        ([2], [2], "the valve is stuck part-way"),
        ([1, 2], [1], "a feedback sensor has failed"),
    ],
)
def test_a_freeze_is_named_within_25_s(damadics, start, fitted, frozen, fault):
    values, onset = spliced(damadics, start, 40, frozen)
    (event,) = watching(values, fitted).events
    assert onset < event.t <= onset + 25
    assert event.because[0] == fault


@pytest.mark.parametrize(("frozen", "fault"), [([1, 2], "stuck_partway"), ([1], "feedback_failed")])
def test_a_freeze_from_the_first_reading_is_caught_within_a_minute(damadics, frozen, fault):
    watch = watching(spliced(damadics, 0, 200, frozen)[0], [1, 2])
    assert watch.events[0].t <= 60
    assert (watch.history("valve_failure"), watch.likeliest("Health")) == (["raised"], fault)


def test_a_freeze_shows_within_25_readings_at_a_slow_poll_rate(damadics):
    values, onset = spliced(damadics, 700, 250, [1])
    (event,) = watching(values, [1], poll_s=10).events
    assert event.t > onset


@pytest.mark.parametrize("start", [300, 700, 1000, 1400])
def test_a_noisy_transmitter_does_not_hide_a_freeze(damadics, start):
    values, onset = spliced(damadics, start, 60, [1], noise=2)
    assert watching(values, [1]).events[0].t > onset


def test_a_noisy_transmitter_that_follows_is_healthy(damadics):
    noisy = damadics + np.random.default_rng(1).normal(0, [0, 2, 2], damadics.shape)
    assert watching(noisy, [1, 2]).events == []


def test_a_transmitter_that_reports_less_often_than_it_is_polled_is_healthy(damadics):
    values = damadics.copy()
    values[:, 1] = values[::15, 1].repeat(15)
    assert watching(values, [1]).events == []


def test_a_valve_that_follows_small_movements_is_held_to_them():
    valve, watch = watched_valve(["position"], Wander(spread=1, jitter=1.5), travel_s=2, rate_hz=1, noise=0.2)
    assert watch.run(200) == []
    valve.inject("seized")
    assert watch.run(40) == FAILURE


def test_a_valve_that_ignores_small_movements_is_healthy():
    valve, watch = watched_valve(["position"], Wander(), rate_hz=1)
    valve.stick_percent = 3
    watch.run(200)
    valve.demand = Wander(spread=0.5, jitter=0.7)
    watch.run(1000)
    valve.demand = Wander()
    watch.run(100)
    assert watch.events == []


def test_a_quiet_hour_within_the_dead_band_does_not_slow_the_alarm(damadics):
    values, onset = spliced(damadics, 700, 25, [1])
    quiet = values[onset - 20, 1] + np.random.default_rng(0).normal(0, [0.6, 0.1, 0.1], (2000, 3))
    (event,) = watching(np.vstack([values[: onset - 20], quiet, values[onset - 20 :]]), [1]).events
    assert event.t > onset + len(quiet)


@pytest.mark.parametrize(
    ("seed", "feedback"),
    [
        pytest.param(0, "position", id="sluggish, with backlash"),
        pytest.param(287, "position", id="sluggish from the first reading"),
        pytest.param(84, "position", id="dead time of 3 s"),
        pytest.param(8, "flow", id="dead time of 4 s"),
        pytest.param(57, "flow", id="smooth command"),
    ],
)
def test_other_control_valves_are_healthy_until_they_seize(seed, feedback):
    samples = control_valves.recording(control_valves.random_case(seed))
    events = control_valves.alarms(Watch("valve").monitor, samples, [feedback])
    assert events[0].t > control_valves.HEALTHY_S


def test_a_flow_that_falls_to_zero_before_the_valve_is_open_is_not_frozen(damadics):
    drift = np.sin(np.arange(len(damadics)) / 200)[:, None] * [15, 15, -19]
    assert watching((damadics + drift).clip(0, 100)[:600], [2]).events == []


def test_flow_alone_says_that_it_cannot_see_a_freeze_once_the_command_rests(damadics):
    assert "stuck_partway" not in watching(damadics[:300], [2]).status["cannot_see"]
    resting = np.vstack([damadics[:300], np.tile(damadics[299], (60, 1))])
    assert "stuck_partway" in watching(resting, [2]).status["cannot_see"]
