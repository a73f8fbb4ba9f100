import itertools
import math
from typing import get_args

import numpy as np
import pytest

from edge.core.messages import Command
from edge.evaluation.index import read_index
from edge.evaluation.scores import report
from edge.evaluation.trials import Method, run_trial
from edge.recordings.columns import Columns
from firmware_bridge.samples import Samples
from hil.plant import Pump, PumpFault
from tests.support.plant import Watch, shipped
from tests.support.shared import shared

DEVIATION = ["process_deviation"]


@pytest.fixture
def watch():
    watch = Watch("process", Pump())
    assert watch.run(500) == []
    return watch


def baseline(watch):
    return watch.monitor.latest.status["baseline"]


def test_it_says_that_it_is_learning_for_400_slices_with_data():
    watch = Watch("process", Pump(rate_hz=0.5))
    watch.run(402)
    assert watch.monitor.latest.status == {"baseline": "learning", "learned_share": 0.5}
    watch.run(400)
    assert baseline(watch) == "ready"


@pytest.mark.parametrize("fault", get_args(PumpFault))
def test_a_fault_alarms_within_a_minute_and_clears_after_repair(watch, fault):
    watch.plant.inject(fault)
    assert watch.run(60) == DEVIATION
    watch.plant.repair()
    watch.run(60)
    assert watch.active() == set()


def test_the_alarm_names_the_channel_and_the_direction(watch):
    watch.run(60, vibration2=lambda values: 2 * values)
    assert watch.events[0].because[0] == "vibration 2 is far above its baseline"


def test_a_healthy_pump_and_a_wild_reading_raise_nothing(watch):
    assert watch.run(1, flow=1e9) + watch.run(4000) == []


def test_a_fault_is_never_absorbed_not_even_a_small_one_left_by_a_large_one(watch):
    watch.run(100, flow=lambda flow: 0.5 * flow)
    watch.run(4000, flow=lambda flow: 0.96 * flow)
    assert watch.active() == {"process_deviation"}


def test_a_small_step_is_never_taken_for_drift(watch):
    assert watch.run(4000, flow=lambda flow: 0.98 * flow) == DEVIATION
    assert watch.active() == {"process_deviation"}


def test_a_slow_drift_is_followed_and_a_step_from_there_is_a_fault(watch):
    assert watch.run(3000, flow=lambda flow: flow * np.linspace(1, 1.04, len(flow))) == []
    assert watch.run(60) == DEVIATION
    assert watch.events[0].because[0] == "the flow is far below its baseline"


def test_a_drift_that_grows_large_is_reported_at_low_priority_until_relearn(watch):
    assert watch.run(6000, flow=lambda flow: flow * np.linspace(1, 0.9, len(flow))) == ["process_drift"]
    assert (watch.events[0].priority, watch.events[0].because) == (
        "low",
        ("the flow has slowly drifted from 60 to 55.2",),
    )
    watch.monitor.command(Command(command="relearn"))
    watch.run(5)
    assert watch.active() == set()


def test_after_one_brief_dip_only_a_lasting_or_deeper_one_alarms(watch):
    def dip(seconds, share):
        return watch.run(seconds, flow=lambda flow: share * flow) + watch.run(900)

    assert [dip(80, 0.97), dip(80, 0.97), dip(300, 0.97), dip(30, 0.9)] == [
        DEVIATION,
        [],
        DEVIATION,
        DEVIATION,
    ]


@pytest.mark.parametrize("channel", ["flow", "pressure", "current", "vibration1", "vibration2", "choke"])
@pytest.mark.parametrize("poll_s", [1, 30])
def test_any_one_channel_gives_raised_cleared_raised(channel, poll_s):
    watch = Watch("process", signals={"baseline": {"learn_slices": 40, "watch": {channel: {}}}})
    values = np.repeat([10.0, 13, 10, 13], [50, 30, 50, 220]) + np.random.default_rng(0).normal(0, 0.05, 350)
    watch.feed(Samples(np.arange(350.0) * poll_s, (channel,), values[:, None]))
    events = [event.event for event in watch.events if event.alarm == "process_deviation"]
    assert [event for event in events if event != "reminder"] == ["raised", "cleared", "raised"]
    assert "sensor_fault" not in watch.active()


def test_an_added_channel_keeps_the_other_baselines_and_is_missed_if_it_never_comes(watch):
    added = {"choke_pressure": {}, "temperatur": {}}
    after = Watch("process", signals={"baseline": {"watch": added}}, channels={"choke_pressure": {"min": 0}})
    assert after.monitor.restore(watch.monitor.save())
    t = np.arange(500.0, 1000)
    after.feed(Samples(t, ("flow", "choke_pressure", "mode"), np.full((500, 3), [50.0, 20, 0])))
    assert after.events[0].because[0] == "the flow is far below its baseline"
    reasons = after.monitor.alarms.status()["sensor_fault"].because
    assert 'there has never been a reading of "temperatur"' in reasons


def test_the_deviating_channel_falling_silent_does_not_clear_the_alarm(watch):
    watch.run(60, flow=lambda flow: 0.8 * flow)
    watch.run(1000, flow=math.nan)
    assert watch.active() == {"process_deviation", "sensor_fault"}


def test_a_hung_sensor_is_a_fault_but_a_line_that_never_had_noise_is_not(watch):
    assert watch.run(620, flow=60.0) == ["sensor_fault"]
    assert watch.monitor.channels()["flow"].state == "faulty"
    t = np.arange(1500.0)
    assert Watch("process").feed(Samples(t, ("pressure",), 100 + t[:, None].clip(max=450) / 1000)) == []


def test_one_channel_is_enough_even_if_it_has_no_noise():
    flow = np.where(np.arange(600) < 500, 32.0, 30.0)
    assert Watch("process").feed(Samples(np.arange(600.0), ("flow",), flow[:, None])) == DEVIATION


def test_each_mode_has_its_own_baseline(watch):
    watch.plant.mode = 1
    assert watch.run(100) == []
    assert baseline(watch) == "learning"
    watch.run(400)
    watch.plant.mode = 0
    assert watch.run(60) == []
    assert baseline(watch) == "ready"
    watch.plant.mode = 1
    watch.plant.inject("blockage")
    assert watch.run(60) == DEVIATION


def test_a_new_mode_is_not_learned_during_a_fault(watch):
    watch.plant.inject("blockage")
    watch.run(60)
    watch.plant.mode = 1
    watch.run(600)
    assert baseline(watch) == "waiting_for_relearn"
    assert watch.active() == {"process_deviation"}


def test_a_silent_mode_input_is_no_evidence(watch):
    watch.run(30, mode=math.nan)
    watch.plant.mode = 1
    watch.run(100, mode=math.nan)
    assert baseline(watch) == "mode_unknown"
    assert watch.active() == {"sensor_fault"}


def test_relearn_accepts_the_present_state_as_healthy(watch):
    watch.plant.inject("imbalance")
    watch.run(60)
    watch.monitor.command(Command(command="relearn"))
    watch.run(3)
    assert (watch.active(), baseline(watch)) == (set(), "learning")
    assert watch.run(500) == []
    watch.plant.inject("blockage")
    assert watch.run(60) == DEVIATION


def test_the_baseline_survives_a_restart(watch):
    restarted = Watch("process", watch.plant)
    assert restarted.monitor.restore(watch.monitor.save())
    watch.plant.inject("blockage")
    assert restarted.run(60) == DEVIATION


def outcomes(folder):
    method = Method(("process_deviation",), Columns(), unscored_rows=400)
    return [run_trial(shipped("process"), t, method) for t in read_index(shared(f"data/{folder}/index.csv"))]


def test_the_skab_benchmark_is_met():
    rows = report(outcomes("skab")).rows
    assert rows.f1 >= 0.83
    assert rows.false_alarm_rate <= 0.07


def test_the_rig_warming_up_alarms_at_most_once():
    scores = report(outcomes("skab_healthy"))
    assert scores.false_alarms_per_hour.count <= 1
    assert scores.rows.false_alarm_rate <= 0.05
    assert scores.other_alarms == {}


def test_passing_through_the_baseline_is_no_recovery_but_settling_there_is():
    def events(last):
        t = np.arange(1500.0)
        pressure = np.interp(t, [500, 510, 1100], [100, 120, last])
        watch = Watch("process")
        watch.feed(Samples(t, ("pressure",), pressure[:, None]))
        return [event.event for event in watch.events]

    assert (events(80), events(100)) == (["raised"], ["raised", "cleared"])


def test_chunks_and_restarts_change_nothing():
    pump, pieces = Pump(), []
    for pump.mode, pump.fault, seconds in ((0, None, 50), (1, None, 80), (0, "blockage", 70), (0, None, 60)):
        pieces.append(pump.run(seconds).values)
    values = np.vstack(pieces)
    values[:20, 1] = values[150:190, 0] = values[1::3, 2] = math.nan
    samples = Samples(np.arange(260.0), pump.channels, values)

    def seen(cuts):
        slices, state = [], None
        for start, stop in itertools.pairwise(cuts):
            monitor = Watch("process", signals={"baseline": {"learn_slices": 30}}).monitor
            assert state is None or monitor.restore(state)
            slices += monitor.feed(samples[start:stop]).slices
            state = monitor.save()
        return [(one.evidence, one.status, one.probabilities) for one in slices]

    assert seen([0, 260]) == seen([0, *range(25, 75), 131, 172, 260])


def test_every_set_of_channels_gives_raised_cleared_raised():
    scales = np.repeat([1, 1.4, 1, 1.4], [420, 40, 60, 40])
    values = Pump().run(len(scales)).values[:, :5] * scales[:, None]
    for count in range(1, 6):
        for chosen in itertools.combinations(range(5), count):
            watch, names = Watch("process"), tuple(Pump.channels[number] for number in chosen)
            watch.feed(Samples(np.arange(560.0), names, values[:, chosen]))
            assert watch.history("process_deviation") == ["raised", "cleared", "raised"], names


def test_a_drift_that_goes_back_and_returns_is_raised_cleared_raised():
    watch, t = Watch("process"), np.arange(0, 30_000, 10.0)
    flow = np.interp(t, [5000, 13_000, 21_000, 29_000], [60, 53, 60, 53])
    watch.feed(Samples(t, ("flow",), flow[:, None]))
    assert watch.history("process_drift") == ["raised", "cleared", "raised"]
    assert watch.history("process_deviation") == []


def test_a_sensor_that_is_read_once_a_minute_and_hangs_is_a_fault_within_half_an_hour():
    flow = np.random.default_rng(0).normal(50, 0.1, 450)
    flow[420:] = 50
    watch = Watch("process")
    assert watch.feed(Samples(np.arange(450) * 60.0, ("flow",), flow[:, None])) == ["sensor_fault"]
    assert watch.events[0].t > 420 * 60


def test_a_coarse_reading_that_often_repeats_is_not_taken_to_hang():
    flow = np.random.default_rng(0).normal(500, 0.35, 1200).round()
    flow[1100:1140] = 500
    assert Watch("process").feed(Samples(np.arange(1200) * 20.0, ("flow",), flow[:, None])) == []
