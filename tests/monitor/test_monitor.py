import itertools

import numpy as np
import pytest

from edge.core.errors import InputError
from edge.core.messages import Command
from edge.monitor.channels import ChannelRule, merged
from edge.monitor.monitor import Monitor
from edge.monitor.timeline import Feed
from tests.support.tank import HIGH, LOW, TANK, rows, tank, told


def counting():
    numbers = itertools.count()
    return lambda: str(next(numbers))


def run(monitor, *chunks):
    outputs = [*(monitor.feed(chunk) for chunk in chunks), monitor.finish()]
    return [s for o in outputs for s in o.slices], [e for o in outputs for e in o.events]


def varied(seed):
    random = np.random.default_rng(seed)
    level = np.repeat(random.choice([LOW, HIGH, np.nan], 40), 70)
    whole = rows(3.3, 283.3, level=level + random.normal(size=level.size))
    return merged([whole[:900], whole[1100:]])


def test_two_low_slices_give_the_textbook_beliefs_and_raise():
    slices, events = run(Monitor("m", tank()), rows(0, 2, level=LOW))
    assert [s.beliefs["Tank"]["leaking"] for s in slices] == pytest.approx([0.818182, 0.883357], abs=1e-6)
    assert told(events) == [("leak", "raised", 2.0)]
    assert events[0].because == ("the level is low",)


def test_because_puts_the_strongest_finding_first_and_leaves_out_what_spoke_against():
    chunks = rows(0, 3, level=HIGH, drip=0), rows(3, 4, level=LOW, drip=1)
    _, events = run(Monitor("m", tank()), *chunks)
    assert events[0].because == ("the tray is wet", "the level is low")


@pytest.mark.parametrize("seed", range(5))
def test_chunking_never_changes_the_result(seed):
    samples = varied(seed)
    cuts = [0, *np.sort(np.random.default_rng(seed).integers(0, len(samples), 400)), len(samples)]
    whole = run(Monitor("m", tank(), new_id=counting()), samples)
    pieces = run(
        Monitor("m", tank(), new_id=counting()), *(samples[a:b] for a, b in itertools.pairwise(cuts))
    )
    assert len(whole[1]) > 4
    assert pieces[1] == whole[1]
    assert [(s.t, s.beliefs) for s in pieces[0]] == [(s.t, s.beliefs) for s in whole[0]]


@pytest.mark.parametrize("cut", [5, 333, 1234])
def test_a_restored_monitor_carries_on_as_if_never_stopped(cut):
    samples, ids = varied(1), counting()
    first, second = Monitor("m", tank(), new_id=ids), Monitor("m", tank(), new_id=ids)
    before = first.feed(samples[:cut]).events
    assert second.restore(first.save())
    assert before + run(second, samples[cut:])[1] == run(Monitor("m", tank(), new_id=counting()), samples)[1]


def test_a_settled_state_and_the_slices_after_it_reproduce_the_events():
    samples, live, replayed = varied(2), Monitor("m", tank()), Monitor("m", tank())
    live.feed(samples[:777])
    replayed.restore(live.save(open_slice=False))
    slices, events = run(live, samples[777:])
    again = run(replayed, merged([s.samples for s in slices]))[1]
    assert events
    assert [(e.t, e.probability, e.because) for e in again] == [
        (e.t, e.probability, e.because) for e in events
    ]


def test_downtime_ages_the_belief_and_an_active_alarm_is_not_raised_twice():
    first, second = Monitor("m", tank()), Monitor("m", tank())
    run(first, rows(0, 9, level=LOW))
    second.restore(first.save(), downtime_s=1000)
    slices, events = run(second, rows(1009, 1015, level=LOW))
    assert slices[0].beliefs["Tank"]["leaking"] == pytest.approx(0.818182, abs=1e-6)
    assert events == []
    assert second.alarms.status()["leak"].active


def test_a_changed_model_starts_afresh_but_a_changed_threshold_does_not():
    first = Monitor("m", tank())
    run(first, rows(0, 9, level=LOW))
    assert Monitor("m", tank(raise_above=0.85)).restore(first.save())
    changed = Monitor("m", tank(TANK.replace("edges = [50]", "edges = [40]")))
    assert not changed.restore(first.save())
    assert changed.alarms.status()["leak"].occurrence == first.alarms.status()["leak"].occurrence


def test_after_a_change_of_model_it_takes_evidence_and_not_the_prior_to_clear_an_alarm():
    first = Monitor("m", tank())
    run(first, rows(0, 9, level=LOW))
    rare_and_lasting = TANK.replace("[0.5, 0.5]", "[0, 1]").replace(
        "[[0.7, 0.3], [0.3, 0.7]]", "[[0.99, 0.01], [0.001, 0.999]]"
    )
    changed = Monitor("m", tank(rare_and_lasting))
    assert not changed.restore(first.save())
    assert changed.feed(rows(9, 30, level=LOW)).events == []
    assert [e.event for e in changed.feed(rows(30, 40, level=HIGH)).events] == ["cleared"]


def test_a_discretizer_that_fails_on_one_slice_does_not_meet_it_again(monkeypatch):
    monitor = Monitor("m", tank())
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(type(monitor.profile.signals["level"]), "measure", lambda *_: 1 / 0)
        monitor.feed(rows(0, 1.1, level=LOW))
    [piece] = monitor.feed(rows(1.1, 2.1, level=HIGH)).slices
    assert (piece.samples.t[0], len(piece.samples)) == (1, 10)


def test_slices_with_a_distrusted_sensor_are_counted_and_silent_ones_are_not():
    monitor = Monitor("m", tank())
    run(monitor, rows(0, 3, level=HIGH, drip=7), rows(20, 22, level=HIGH, drip=0))
    assert monitor.counters["stuck_slices"] == 3


def test_bytes_that_are_no_state_are_refused():
    with pytest.raises(InputError, match="not a saved monitor state"):
        Monitor("m", tank()).restore(b"t,level\n")


@pytest.mark.parametrize("reading", [np.nan, np.inf, 101.0])
def test_silence_is_a_sensor_fault_and_does_not_clear_an_alarm(reading):
    monitor = Monitor("m", tank(clear_below=0.6))
    slices, events = run(monitor, rows(0, 2, level=LOW), rows(2, 30, level=reading))
    assert slices[-1].probabilities["leak"] == pytest.approx(0.5)
    assert told(events) == [("leak", "raised", 2.0), ("sensor_fault", "raised", 7.0)]
    assert events[1].because == ("no reading from the level gauge",)
    assert events[1].probability is None


def test_silence_does_not_raise_an_alarm_but_a_running_hold_completes():
    assert ("leak", "raised") not in [
        e[:2]
        for e in told(
            run(Monitor("m", tank(raise_above=0.4)), rows(0, 2, level=HIGH), rows(2, 30, level=np.nan))[1]
        )
    ]
    _, events = run(Monitor("m", tank(raise_hold_s=3)), rows(0, 2, level=LOW), rows(2, 6, level=np.nan))
    assert told(events) == [("leak", "raised", 5.0)]


def test_impossible_evidence_is_skipped_counted_and_reported():
    monitor = Monitor("m", tank())
    slices, events = run(monitor, rows(0, 1, level=LOW, drip=2))
    assert slices[0].beliefs["Tank"]["leaking"] == pytest.approx(0.5)
    assert monitor.counters["impossible_evidence"] == 1
    assert "impossible" in events[0].because[0]


def test_a_source_with_none_of_the_needed_channels_is_a_fault():
    _, events = run(Monitor("m", tank()), rows(0, 9, depth=LOW))
    assert told(events) == [("sensor_fault", "raised", 5.0)]
    assert "level" in events[0].because[0]


def test_a_gap_of_years_is_crossed_in_a_bounded_number_of_slices():
    slices, events = run(Monitor("m", tank()), rows(0, 2, level=HIGH), rows(1e8, 1e8 + 2, level=LOW))
    assert len(slices) < 1000
    assert told(events)[-1] == ("leak", "raised", 1e8 + 2)


def test_out_of_service_is_quiet_until_the_input_returns():
    chunks = rows(0, 20, level=LOW, in_service=0), rows(60, 64, level=LOW, in_service=1)
    assert told(run(Monitor("m", tank()), *chunks)[1]) == [("leak", "raised", 62.0)]


def test_a_dead_in_service_input_does_not_keep_working_sensors_unwatched():
    chunks = rows(0, 1, level=LOW, in_service=0), rows(1, 400, level=LOW, in_service=np.nan)
    assert told(run(Monitor("m", tank()), *chunks)[1]) == [("leak", "raised", 302.0)]


def test_relearn_forgets_a_sensor_that_was_taken_away():
    monitor = Monitor("m", tank())
    run(monitor, rows(0, 2, level=HIGH, drip=0), rows(2, 10, level=HIGH))
    monitor.command(Command(command="relearn"))
    assert told(run(monitor, rows(10, 20, level=HIGH))[1]) == [("sensor_fault", "cleared", 13.0)]


def test_a_command_that_nothing_takes_is_refused():
    with pytest.raises(InputError, match='no use for "replaced"'):
        Monitor("m", tank()).command(Command(command="replaced"))


def test_columns_are_combined_and_scaled_and_a_missing_part_is_no_reading():
    feed = Feed(rules={"level": ChannelRule(("a", "B"), scale=2, offset=1)})
    slices, _ = run(Monitor("m", tank(), [feed]), rows(0, 1, a=10, b=20), rows(1, 2, a=10, b=np.nan))
    assert slices[0].samples.values[0, 0] == 61
    assert [s.evidence for s in slices] == [{"Level": "high"}, {}]
