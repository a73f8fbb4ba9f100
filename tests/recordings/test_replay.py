import csv
import json

import numpy as np
import pytest
from click.testing import CliRunner

from edge.cli.main import main
from edge.monitor.monitor import Monitor
from edge.profiles.loading import load_profile
from firmware_bridge.samples import Samples
from tests.support.command import edgemon
from tests.support.labelled import TANK, write_levels, write_tank

WAIST = TANK.replace("slice_s = 1", "slice_s = 0.5").replace('"level"', '"az"') + "".join(
    f'[channels.{axis}]\nunit = "g"\n' for axis in ("ax", "ay", "az")
)


@pytest.fixture(autouse=True)
def tank(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_levels(tmp_path / "leak.csv", "FFFLLLFFF")
    return write_tank(tmp_path)


def replay(*arguments):
    return CliRunner().invoke(main, ["replay", "tank.toml", *arguments])


def story(result):
    assert result.exit_code == 0, result.output
    return [(e["event"], e["t"]) for e in map(json.loads, result.stdout.splitlines())]


def test_each_file_starts_afresh_and_ids_are_unique_yet_repeatable():
    first, second = (edgemon("replay", "tank.toml", "./leak.csv", "leak.csv") for _ in range(2))
    events = [json.loads(line) for line in first.stdout.splitlines()]
    assert [(e["recording"], e["alarm"], e["event"], e["t"], e["time"]) for e in events] == [
        (file, "leak", event, t, None)
        for file in ("./leak.csv", "leak.csv")
        for event, t in (("raised", 4), ("cleared", 7))
    ]
    assert len({e["id"] for e in events}) == 4
    assert len({e["occurrence"] for e in events}) == 2
    assert (first.stdout, first.stderr, first.returncode) == (second.stdout, second.stderr, 0)


def test_a_setting_can_be_overridden():
    assert story(replay("leak.csv", "--set", "alarms.leak.raise_hold_s=2"))[0] == ("raised", 6)


def test_a_saved_state_carries_its_raised_alarm_into_the_recording(tank, tmp_path):
    monitor = Monitor("tank", load_profile(tank))
    monitor.feed(Samples(np.arange(4.0), ("level",), np.ones((4, 1))))
    (tmp_path / "state").write_bytes(monitor.save(open_slice=False))
    (tmp_path / "later.csv").write_text("t,level\n3,1\n4,9\n5,9\n6,9\n")
    assert story(replay("later.csv", "--state", "state")) == [("cleared", 5)]


def test_beliefs_and_evidence_are_written_for_each_slice_but_never_over_a_file(tmp_path):
    replay("leak.csv", "--beliefs", "beliefs.csv")
    assert "exists already" in replay("leak.csv", "--beliefs", "beliefs.csv").stderr
    rows = list(csv.DictReader((tmp_path / "beliefs.csv").read_text().splitlines()))
    assert [row["Level"][0] for row in rows] == list("ffflllfff")
    assert float(rows[0]["Tank=leaking"]) == pytest.approx(0.01 * 0.0001 / (0.01 * 0.0001 + 0.99 * 0.9999))


def test_the_beliefs_table_shows_that_a_monitor_is_still_learning(tmp_path):
    (tmp_path / "pump.csv").write_text("t,flow\n" + "".join(f"{t},32\n" for t in range(100)))
    CliRunner().invoke(main, ["replay", "process", "pump.csv", "--beliefs", "beliefs.csv"])
    rows = list(csv.DictReader((tmp_path / "beliefs.csv").read_text().splitlines()))
    assert rows[-1]["status"] == "baseline:learning learned_share:0.25"


def test_a_cut_off_last_line_is_reported_and_not_read(tmp_path):
    (tmp_path / "cut.csv").write_text("t,level,note\n0,10,a\n1,10,b\n2,1")
    result = edgemon("replay", "tank.toml", "cut.csv")
    assert (result.stdout, result.returncode) == ("", 0)
    assert "line 4 is cut off" in result.stderr


@pytest.mark.parametrize(
    ("profile", "step_ms"), [(TANK, 1000), (TANK, 10), (WAIST, 3)], ids=["1Hz", "100Hz", "333Hz"]
)
def test_time_in_milliseconds_is_refused_with_the_option_that_reads_it(tmp_path, profile, step_ms):
    write_tank(tmp_path, profile)
    (tmp_path / "ms.csv").write_text(
        "t,level,ax,ay,az\n" + "".join(f"{n * step_ms},1,0,0,1\n" for n in range(20))
    )
    refused = replay("ms.csv")
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert "--scale t=0.001" in refused.stderr
    assert story(replay("ms.csv", "--scale", "t=0.001"))[0][1] <= 1


@pytest.mark.parametrize(
    ("one_g", "advice"), [(12, "ax,ay,az=1/9.80665"), (256, "counts per g (perhaps 256)")]
)
def test_acceleration_that_is_not_in_g_is_refused_with_the_scale_to_use(tmp_path, one_g, advice):
    write_tank(tmp_path, WAIST)
    (tmp_path / "waist.csv").write_text(f"t,ax,ay,az\n0,0,0,{one_g}\n0.1,0,0,{one_g}\n")
    refused = replay("waist.csv")
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert advice in refused.stderr
    assert story(replay("waist.csv", "--scale", f"ax,ay,az=1/{one_g}")) == [("raised", 0.5)]


@pytest.mark.parametrize(
    ("times", "message"),
    [(46392 + np.arange(20) / 86400, "--scale t=86400"), (np.arange(100) // 20, "times have been rounded")],
    ids=["days", "whole seconds"],
)
def test_times_that_a_spreadsheet_has_spoilt_are_refused(tmp_path, times, message):
    write_tank(tmp_path, WAIST)
    (tmp_path / "sheet.csv").write_text("t,ax,ay,az\n" + "".join(f"{t},0,0,1\n" for t in times))
    assert message in replay("sheet.csv").stderr


def test_acceleration_with_an_axis_missing_is_refused(tmp_path):
    write_tank(tmp_path, WAIST)
    (tmp_path / "waist.csv").write_text("t,ax,acc_y,az\n0,0,0,1\n")
    assert "acceleration also needs ay" in replay("waist.csv").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["other.csv"], 'needs readings of level, but the columns are "t", "depth"'),
        (["other.csv", "--map", "level=dept"], 'no column "dept". Did you mean "depth"?'),
        (["other.csv", "--map", "levl=depth"], 'no channel "levl". Did you mean "level"?'),
        (["leak.csv", "--scale", "level=1/0"], "is not a number"),
        (["leak.csv", "--scale", "t=-1"], "must be positive"),
        (["leak.csv", "--set", "alarms.leak"], "NAME=VALUE"),
        (["leak.csv", "--set", "alarms.leak.raise_abov=0.5"], 'Did you mean "raise_above"?'),
        (["leak.csv", "--state", "other.csv"], "other.csv: not a saved monitor state"),
        (["absent.csv"], "absent.csv: cannot be read"),
    ],
)
def test_bad_input_ends_with_status_2_and_the_cause(tmp_path, arguments, message):
    (tmp_path / "other.csv").write_text("t,depth\n0,1\n")
    result = replay(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr


def test_alarms_of_the_blocks_before_a_bad_row_are_still_given(tmp_path, monkeypatch):
    monkeypatch.setattr("edge.recordings.files.BLOCK_BYTES", 2000)
    path = write_levels(tmp_path / "long.csv", "F" * 250 + "L" * 250)
    assert 2000 < path.stat().st_size < 4000
    path.write_text(path.read_text() + "3,1\n")
    result = replay("long.csv")
    assert (result.exit_code, "time runs backwards" in result.stderr) == (2, True)
    assert [json.loads(line)["event"] for line in result.stdout.splitlines()][:1] == ["raised"]
