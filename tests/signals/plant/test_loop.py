import itertools
import math
import re
from dataclasses import replace

import numpy as np
import pytest

from edge.core.messages import Command
from edge.evaluation.index import read_index
from edge.evaluation.trials import Method, run_trial
from edge.monitor.channels import merged
from edge.recordings.columns import Columns
from edge.recordings.reader import read_recording
from edge.signals.plant.loop_cycles import SQUARES, TRIANGLES, HalfCycles, correlation_phase, find_cycle
from firmware_bridge.samples import Samples
from hil.loop import Design, Loop
from tests.support.plant import Watch, shipped
from tests.support.shared import shared

FLOW = Design(log_s=10, response_s=30, load_spread=0.1, wave_s=300)
LEVEL = Design(gain=0.02, integrates=True, log_s=10, response_s=40, load_spread=0.1, noise=0.05, wave_s=600)
ANGLE = np.arange(240) * math.tau / 30
TRIANGLE = np.arcsin(np.sin(ANGLE))


def watching(design=FLOW, without=()):
    watch = Watch("loop", Loop(design))
    watch.go = lambda seconds: watch.run(seconds, **dict.fromkeys(without, math.nan))
    return watch


def diagnosis(watch):
    return watch.monitor.latest.status["diagnosis"]


def test_the_classic_tests_read_textbook_waves_rightly():
    assert find_cycle(np.sin(ANGLE)).period == pytest.approx(30, rel=0.02)
    assert find_cycle(np.random.default_rng(0).normal(size=240)).regularity < 0.3
    assert correlation_phase(TRIANGLE, np.sign(np.cos(ANGLE + 0.01)), 30) < 0.1
    assert correlation_phase(np.sin(ANGLE), -np.sin(ANGLE), 30) == 1
    assert (
        HalfCycles(TRIANGLE).against_sine(TRIANGLES)
        > 0.8
        > 0.2
        > HalfCycles(np.sin(ANGLE)).against_sine(TRIANGLES)
    )
    assert HalfCycles(np.sign(np.sin(ANGLE + 0.1))).against_sine(SQUARES) > 0.8
    assert HalfCycles(np.cos(ANGLE)).area_ratio() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("without", [(), ("sp",), ("auto",), ("sp", "auto")])
@pytest.mark.parametrize(("fault", "alarm"), [("stiction", "stiction"), ("disturbance", "oscillation")])
def test_fault_recovery_fault_gives_raised_cleared_raised_with_any_channels(without, fault, alarm):
    watch = watching(without=without)
    for seconds, change in (
        (2400, watch.plant.inject),
        (6000, lambda _: watch.plant.repair()),
        (3000, watch.plant.inject),
    ):
        change(fault)
        watch.go(seconds)
    events = [(event.alarm, event.event) for event in watch.events if event.event != "reminder"]
    assert events == [(alarm, "raised"), (alarm, "cleared"), (alarm, "raised")]


@pytest.mark.parametrize("design", [FLOW, replace(FLOW, log_s=1, band=6, jump=5, response_s=8), LEVEL])
def test_because_gives_the_stick_band_and_the_period(design):
    watch = watching(replace(design, load_spread=0))
    watch.plant.inject("stiction")
    watch.plant.valve.position += design.jump / 2  # Starts an even cycle.
    watch.plant.run(4000)
    samples = watch.plant.run(6000 if design.integrates else 2400)
    assert watch.feed(samples) == ["stiction"]
    band, period_s = map(
        float, re.search(r"about (\S+) %.* of \D*(\S+) s", watch.events[0].because[0]).groups()
    )
    spectrum = abs(np.fft.rfft(samples.values[:, 0] - 50))
    assert band == pytest.approx(design.band, rel=0.3)
    assert period_s == pytest.approx(len(samples) * design.log_s / spectrum.argmax(), rel=0.3)


def test_tight_tuning_is_oscillation_and_not_stiction():
    watch = watching(replace(FLOW, log_s=1, delay_s=5, tight_share=1.01))
    watch.plant.inject("tight_tuning")
    assert watch.go(1800) == ["oscillation"]
    assert "the loop cycles every" in " ".join(watch.events[0].because)


@pytest.mark.parametrize("without", [(), ("sp", "auto")])
@pytest.mark.parametrize(("fault", "word"), [("manual", "manual"), ("saturation", "saturated")])
def test_in_manual_or_at_a_limit_it_says_that_it_cannot_see_and_keeps_a_stiction_alarm(without, fault, word):
    watch = watching(replace(FLOW, log_s=30, response_s=60), without)
    watch.plant.inject("stiction")
    watch.go(600)
    assert diagnosis(watch) == "collecting"
    watch.go(4000)
    watch.plant.inject(fault)
    watch.go(3000)
    assert (watch.likeliest("Loop"), diagnosis(watch), watch.active()) == (fault, word, {"stiction"})
    assert word in shipped("loop").status["diagnosis"].blind


def test_a_cycle_that_is_too_fast_for_the_logger_is_said_to_be():
    watch = watching(replace(FLOW, log_s=5, delay_s=2, lag_s=1, band=8, jump=8, response_s=2))
    watch.plant.inject("stiction")
    watch.feed(watch.plant.run(7200)[::12])
    assert diagnosis(watch) == "undersampled"


def test_a_process_value_that_stands_still_while_the_output_winds_up_is_a_sensor_fault():
    t = np.arange(0, 4000, 10.0)
    watch = Watch("loop")
    assert "sensor_fault" in watch.feed(Samples(t, ("command", "pv"), np.c_[30 + t / 200, 0 * t + 7]))
    assert watch.status["ne107"] == "failure"


@pytest.mark.parametrize(
    ("channels", "without"),
    [("pv", ()), ("pv", ("sp", "auto")), ("command", ()), ("pv command", ()), ("pv command", ("sp", "auto"))],
)
@pytest.mark.parametrize("reading", [50.3, math.nan])
def test_a_frozen_or_dead_channel_is_a_sensor_fault_each_time_and_no_stiction(channels, without, reading):
    watch = watching(without=without)
    for _ in range(2):
        watch.go(1200)
        assert watch.active() == set()
        watch.run(1200, **dict.fromkeys(without, math.nan), **dict.fromkeys(channels.split(), reading))
        assert (watch.active(), watch.status["ne107"]) == ({"sensor_fault"}, "unknown")
        assert watch.monitor.channels()[channels.split()[0]].state in ("faulty", "silent")


def test_a_gap_controller_a_coarse_reading_and_a_meter_at_zero_are_not_frozen():
    t, noise = np.arange(0, 4000, 10.0), np.random.default_rng(0).normal(0, 0.1, 400)
    settling = 50 + (3 - t / 500).clip(0) + noise
    for output, pv in (
        (50 + np.cumsum((settling - 50.5).clip(0)) / 50, settling),
        (50 + noise, np.where(t < 2000, (50.5 + noise).round(), 50)),
        (50 + noise, np.where(t < 2000, 50 + noise, 0)),
    ):
        samples = Samples(t, Loop.channels, np.c_[output, pv, 0 * t + 50, 0 * t + 1])
        assert "sensor_fault" not in Watch("loop").feed(samples)


def test_wear_is_counted_from_the_output_across_a_restart_until_replaced():
    t = np.arange(0, 2410, 10.0)
    samples = Samples(t, ("command", "pv"), np.c_[60 - abs(t % 1200 - 600) / 10, np.sin(t)])
    before, watch = Watch("loop"), Watch("loop", signals={"loop": {"wear": {"cycles": 1}}})
    before.feed(samples[:100])
    assert watch.monitor.restore(before.monitor.save())
    watch.feed(samples[100:])
    watch.monitor.finish()
    counted = [watch.status[name] for name in ("travel_percent", "reversals", "cycles", "ne107")]
    assert counted == [240, 3, 2, "maintenance_required"]
    watch.monitor.command(Command(command="replaced"))
    watch.feed(Samples(t[:3] + 2420, samples.channels, samples.values[:3]))
    assert (watch.status["travel_percent"], watch.status["cycles"]) == (0, 0)


def test_a_sticky_valve_needs_maintenance_and_a_saturated_one_is_out_of_specification():
    watch = watching()
    watch.go(1200)
    assert watch.status["ne107"] == "good"
    assert "dead_band_percent" not in watch.status
    watch.plant.inject("stiction")
    watch.go(3000)
    assert watch.status["ne107"] == "maintenance_required"
    assert watch.status["dead_band_percent"] == pytest.approx(FLOW.band, rel=0.3)
    watch.plant.inject("saturation")
    watch.go(900)
    assert watch.status["ne107"] == "out_of_specification"


def test_replaced_clears_stiction_for_good():
    watch = watching()
    watch.plant.inject("stiction")
    watch.go(2400)
    watch.plant.repair()
    watch.monitor.command(Command(command="replaced"))
    assert (watch.go(1500), watch.active()) == ([], set())


def test_chunks_and_restarts_change_nothing():
    loop = Loop(replace(FLOW, log_s=1))
    loop.inject("stiction")
    samples = loop.run(1500)
    whole = Watch("loop").monitor.feed(samples).slices
    parts, state = [], None
    for start, stop in itertools.pairwise([0, 7, 333, 334, 901, 1500]):
        monitor = Watch("loop").monitor
        assert state is None or monitor.restore(state)
        parts += monitor.feed(samples[start:stop]).slices
        state = monitor.save()
    assert [(one.evidence, one.status) for one in parts] == [(one.evidence, one.status) for one in whole]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(4))
def test_odd_readings_break_nothing(seed):
    random = np.random.default_rng(seed)
    values = random.choice([0, 1, 50, 1e29, math.nan], (30, 4)).repeat(random.integers(1, 25, 30), axis=0)
    values[:, 3] = 1
    samples = Samples(np.arange(len(values)) * 10.0, Loop.channels, values)
    assert all(0 <= one.probabilities["stiction"] <= 1 for one in Watch("loop").monitor.feed(samples).slices)


@pytest.mark.parametrize("record", ["FIC46005_0902", "FIC20102_1016_0006", "FIC10201_1018", "LIC33101_1025"])
def test_real_loops(record):
    [trial] = [trial for trial in read_index(shared("data/loops/index.csv")) if record in trial.file]
    found = run_trial(shipped("loop"), trial, Method(("stiction", "oscillation"), Columns())).detection
    assert (found.caught, found.false_alarms) == (not trial.is_normal, 0)


def test_two_hours_logged_each_minute_show_stiction_without_a_cycle():
    path = shared("data/loops/2411FIC10104_20250224_0009.csv.xz")
    assert "stiction" in Watch("loop").feed(merged(list(read_recording(path, Loop.channels)))[::6])


def test_a_seized_valve_that_drives_the_output_to_its_limit_is_announced_each_time():
    t = np.arange(0, 27000, 30.0)
    is_seized = (t > 3000) & (t < 12000) | (t > 18000)
    noise = np.random.default_rng(0).normal(0, 0.1, (len(t), 2))
    values = np.where(is_seized[:, None], [100, 45] + noise * [0, 1], 50 + noise)
    watch = Watch("loop")
    watch.feed(Samples(t, ("command", "pv"), values))
    assert watch.history("loop_unwatched") == ["raised", "cleared", "raised"]
    assert "seized" in watch.events[0].because[0]


@pytest.mark.parametrize(("without", "alarms"), [((), []), (("sp", "auto"), ["loop_unwatched"])])
def test_hours_of_an_unchanging_output_are_announced_unless_the_loop_says_it_is_in_manual(without, alarms):
    watch = watching(replace(FLOW, log_s=30, response_s=60), without)
    watch.plant.inject("manual")
    assert watch.go(8000) == alarms


def test_a_logger_that_keeps_dropping_out_is_announced():
    samples = Loop(FLOW).run(20000)
    kept = samples.t % 700 < 350
    watch = Watch("loop")
    assert "loop_unwatched" in watch.feed(Samples(samples.t[kept], samples.channels, samples.values[kept]))


@pytest.mark.parametrize("fault", ["stiction", "disturbance"])
def test_no_reason_is_given_twice(fault):
    watch = watching()
    watch.go(2400)
    watch.plant.inject(fault)
    watch.go(3000)
    because = " ".join(watch.events[0].because)
    assert because.count("the loop cycles") <= 1 >= because.count("period")
