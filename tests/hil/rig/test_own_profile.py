"""Drawn channels, recordings, status words and messages, on profiles whose outcome can be worked out."""

import json
from pathlib import Path

import numpy as np
import pytest

from edge.profiles.loading import load_profile
from edge.recordings.replay import replay
from hil.rig.steps import step_end_s
from hil.wearer import Act, Wearer
from tests.support.tank import HIGH, LOW, TANK

EXAMPLES = Path(__file__).parents[3] / "examples"
LEAK = {"alarm": "leak", "between_s": [10, 15]}


@pytest.fixture
def tank(tmp_path, edgemon_rig):
    """The level is low from 10 to 40 s, so `leak` is raised at 13 s and cleared at 41 s."""
    (tmp_path / "tank.toml").write_text(TANK)
    timeline = [{"value": HIGH, "for_s": 10}, {"value": LOW, "for_s": 30}, {"value": HIGH, "for_s": 10}]
    scenario = {"profile": tmp_path / "tank.toml", "readings": {"level": {"hz": 10, "timeline": timeline}}}
    return lambda **tables: edgemon_rig.run(scenario | tables, check=False)


def told(result):
    return [(round(at_s, 1), step, event.event) for at_s, event, step in result.messages]


def test_two_weeks_of_a_freezer_pass_in_virtual_time(edgemon_rig):
    result = edgemon_rig.run(EXAMPLES / "freezer-fortnight.toml")
    assert result.seen.rows_read == {"device": 14 * 8640 + 720}


def test_a_scenario_shorter_than_a_slice_is_no_pass(tank):
    assert tank(monitor={"slice_s": 60}).failures == [
        "nothing was filtered: a slice of this profile lasts 60 s"
    ]


def test_a_slow_channel_is_sent_at_its_own_rate_in_the_fast_ones_rows(tank):
    level, drip = ({"hz": hz, "timeline": [{"value": v, "for_s": 3}]} for hz, v in ((2, HIGH), (0.5, 0)))
    result = tank(readings={"level": level, "drip": drip}, device=[{"format": "jsonl"}], expect=[
        {"alarm": "leak", "between_s": [0, 3]}])  # fmt: skip
    rows = map(json.loads, (result.folder / "evidence/device.bytes").read_text().splitlines())
    assert [(row["t"], row["drip"]) for row in rows] == [
        (0, 0), (0.5, None), (1, None), (1.5, None), (2, 0), (2.5, None),
    ]  # fmt: skip


def test_a_clock_that_wraps_after_seven_weeks_of_hourly_rows_moves_no_event(edgemon_rig):
    weeks_s = 8 * 7 * 86_400
    timeline = [{"value": -20, "for_s": weeks_s}, {"ramp_to": 50, "for_s": 10 * 3600}]
    scenario = {
        "profile": EXAMPLES / "freezer.toml",
        "monitor": {"slice_s": 7200, "alarms": {"cooling_failure": {"raise_above": 0.5}}},
        "readings": {"celsius": {"hz": 1 / 3600, "timeline": timeline}},
        "expect": [{"alarm": "cooling_failure", "between_s": [weeks_s, weeks_s + 36_000]}],
    }
    assert edgemon_rig.run(scenario).seen.rows_read == {"device": 8 * 7 * 24 + 10}


@pytest.mark.parametrize("hz", [20, 0.2])
@pytest.mark.parametrize("kind", ["drop", "corrupt", "delay", "burst", "unplug", "reset"])
def test_moving_on_in_long_strides_gives_what_single_steps_give(tank, monkeypatch, hz, kind):
    level = {"hz": hz, "noise": 30, "timeline": [{"value": 50, "for_s": 200}]}
    fault = {"kind": kind, "at_s": 70.05, "for_s": 31, "delay_s": 7 if kind in ("delay", "burst") else None}
    tables = {
        "readings": {"level": level},
        "link_fault": [fault],
        "command": [{"at_s": 150.33, "command": "shelve", "alarm": "leak", "seconds": 20}],
    }
    strides = tank(**tables)
    monkeypatch.setattr("hil.rig.virtual._Run._next_end_s", lambda _, now_s: step_end_s(now_s))
    steps = tank(**tables)
    assert strides.lines() == steps.lines() and len(steps.events) > 1
    np.testing.assert_array_equal(*(run.seen.beliefs.curves()["Tank"]["sound"] for run in (strides, steps)))


@pytest.mark.parametrize(
    ("header", "scale", "options"),
    [
        ("time [ms],ax [m/s²],ay [m/s²],az [m/s²]", 9.80665, {}),
        ("millis,Acceleration x,Acceleration y,Acceleration z", 1000, {}),
        ("c,p,q,r", 256, {"map": dict(zip(("t", "ax", "ay", "az"), "cpqr", strict=True)),
                          "scale": {"t": 0.001, **dict.fromkeys(("ax", "ay", "az"), 1 / 256)}}),
    ],
)  # fmt: skip
def test_a_recording_raises_what_replay_raises_whatever_its_units(
    tmp_path, edgemon_rig, header, scale, options
):
    [rows] = Wearer([Act("walk", 12), Act("fall", 12)], 1).chunks(50, ("ax", "ay", "az"))
    for name, top, ticks, factor in (("plain", "t,ax,ay,az", 1, 1), ("logger", header, 1000, scale)):
        table = np.column_stack([rows.t * ticks, rows.values * factor])
        np.savetxt(tmp_path / f"{name}.csv", table, "%.8g", ",", header=top, comments="", encoding="utf-8")
    [fall] = [e for output in replay(load_profile("fall"), tmp_path / "plain.csv") for e in output.events]
    expected = {"alarm": "fall", "between_s": [fall.t, fall.t], "because": list(fall.because)}
    recording = {"file": tmp_path / "logger.csv", **options}
    assert edgemon_rig.run({"profile": "fall", "recording": recording, "expect": [expected]}).delays_s == [0]


def test_a_long_gap_in_a_recording_is_skipped_as_replay_skips_it(tmp_path, tank):
    times = [*range(20), *range(50_000, 50_020)]
    (tmp_path / "gap.csv").write_text(
        "t,level\n" + "".join(f"{t},{HIGH if t < 50_010 else LOW}\n" for t in times)
    )
    result = tank(readings=None, recording=tmp_path / "gap.csv")
    outputs = list(replay(load_profile(tmp_path / "tank.toml"), tmp_path / "gap.csv"))
    replayed = [(e.t, e.alarm) for output in outputs for e in output.events if e.event == "raised"]
    assert [(at_s, e.alarm) for at_s, e in result.events if e.event == "raised"] == replayed
    assert replayed[-1] == (50_013, "leak")
    slices = sum(len(output.slices) for output in outputs)
    assert slices < 1000 and len(result.seen.beliefs.x) == pytest.approx(slices, abs=3)


def test_a_monitor_that_maps_a_recordings_columns_gets_them_as_they_are(tmp_path, tank):
    (tmp_path / "adc.csv").write_text("t,adc\n" + "".join(f"{t},{9 if t < 10 else 1}\n" for t in range(20)))
    monitor = {"channels": {"level": {"column": "adc", "scale": 10}}}
    assert tank(readings=None, recording=tmp_path / "adc.csv", monitor=monitor, expect=[LEAK]).failures == []


def test_every_phrase_of_a_list_must_be_among_the_reasons(tank):
    assert tank(expect=[LEAK | {"because": ["level", "LOW"]}]).delays_s == [3]
    assert 'because of "level" and "wet"' in tank(expect=[LEAK | {"because": ["level", "wet"]}]).failures[0]


@pytest.mark.parametrize(
    ("expected", "complaint"),
    [
        ({"between_s": [20, 30]}, None),
        ({"between_s": [28, 29], "throughout": True}, None),
        ({"between_s": [0, 20], "throughout": True, "status": {"signal": ""}}, None),
        ({"between_s": [0, 20]}, 'missed: signal "none" between 0 and 20 s: it was "" at 1.0 s'),
        ({"between_s": [20, 30], "throughout": True}, 'it was "" at 20.0 s'),
        ({"between_s": [20, 30], "stays": True}, 'did not stay: signal "none" became "" at 36.0 s'),
        ({"between_s": [20, 30], "status": {"signl": "none"}}, 'never had "signl". Did you mean "signal"?'),
    ],
)
def test_a_status_word_is_expected_at_some_time_throughout_or_to_stay(tank, expected, complaint):
    alarms = [LEAK, {"alarm": "sensor_fault", "between_s": [20, 30]}]
    dead = [{"channel": "level", "kind": "dead", "at_s": 20, "for_s": 15}]
    failures = tank(sensor_fault=dead, expect=[*alarms, {"status": {"signal": "none"}} | expected]).failures
    assert [complaint in failure for failure in failures] == ([True] if complaint else [])


def test_a_measure_is_expected_within_a_range(edgemon_rig):
    scenario = {
        "profile": "fall",
        "wearer": {"battery_percent": 60, "timeline": [{"do": "stand", "for_s": 5}]},
    }
    for low, failures in ((55, 0), (65, 1)):
        expected = {"status": {"battery_percent": [low, low + 10]}, "between_s": [2, 4]}
        assert len(edgemon_rig.run(scenario | {"expect": [expected]}, check=False).failures) == failures


def test_steps_are_told_in_turn_until_someone_acknowledges(tank):
    steps = [{"name": "siren"}, {"name": "fitter", "after_s": 5}, {"name": "manager", "after_s": 12}]
    result = tank(
        notify=steps,
        command=[{"at_s": 20, "command": "acknowledge"}],
        expect=[LEAK, LEAK | {"notify": "siren"}, LEAK | {"notify": "manager"}],
    )
    assert told(result) == [
        (13, "siren", "raised"),
        (18, "fitter", "raised"),
        *((20, step, "acknowledged") for step in ("siren", "fitter")),
        *((41, step, "cleared") for step in ("siren", "fitter")),
    ]
    assert result.failures == [
        "missed: manager told of leak raised between 10 and 15 s",
        "unexpected: fitter told of leak raised at 18.0 s",
    ]
