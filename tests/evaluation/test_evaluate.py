import json

import pytest
from click.testing import CliRunner

from edge.cli.main import main
from edge.evaluation.rates import per_hour, proportion
from tests.support.command import edgemon
from tests.support.labelled import TANK, write_index, write_tank

TRIALS = [
    ("FFFFLLL", "ann,fault,drip"),
    ("FFFFFFF", "ann,fault,drip"),
    ("FFFFFFFFFF", "bob,normal,idle"),
    ("FLL" + "F" * 14 + "LLF", "bob,normal,[red]slosh"),
]


def evaluate(folder, rows, *options, profile=TANK):
    arguments = [
        "evaluate",
        write_tank(folder, profile),
        write_index(folder, rows),
        "--json",
        "--jobs=1",
        *options,
    ]
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_intervals_agree_with_published_values():
    # Newcombe 1998, table I, and the usual tables of exact Poisson limits.
    assert (proportion(81, 263).low, proportion(81, 263).high) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert (proportion(0, 20).low, proportion(0, 20).high) == pytest.approx((0, 0.1611), abs=1e-4)
    assert (per_hour(10, 1).low, per_hour(10, 1).high) == pytest.approx((4.795, 18.39), abs=0.01)
    assert (per_hour(0, 2).low, per_hour(0, 2).high) == pytest.approx((0, 3.689 / 2), abs=0.02)


def test_trials_are_scored_overall_and_by_activity_and_mistakes_are_named(tmp_path):
    report = evaluate(tmp_path, TRIALS)
    assert (report["sensitivity"]["value"], report["specificity"]["value"]) == (0.5, 0.5)
    assert report["false_alarms_per_hour"]["value"] == pytest.approx(2 / (9 + 19) * 3600)
    assert report["activities"]["idle"]["specificity"]["value"] == 1
    assert [mistake["file"] for mistake in report["missed"]] == ["run1.csv"]
    assert [mistake["file"] for mistake in report["false_alarms"]] == ["run3.csv"]
    assert report["rows"] is None


def test_tables_show_the_same_on_several_cores_and_progress_stays_out_of_pipes(tmp_path):
    result = edgemon("evaluate", write_tank(tmp_path), write_index(tmp_path, TRIALS), "--jobs=2")
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert "Sensitivity 50.0 % 9.5 % to 90.5 % 1 of 2" in lines
    assert "[red]slosh 0 of 1 2" in lines
    assert "Replaying" not in result.stdout + result.stderr


def test_a_bad_recording_on_another_core_is_reported_like_any_other(tmp_path):
    index = write_index(tmp_path, TRIALS)
    (tmp_path / "run2.csv").write_text("t,level\n0,1\n1,wet\n")
    result = edgemon("evaluate", write_tank(tmp_path), index, "--jobs=2")
    assert (result.returncode, result.stdout) == (2, "")
    assert "run2.csv: line 3" in result.stderr


def test_rows_are_scored_causally_after_the_learning_rows(tmp_path):
    # Rows 6 to 9 are faulty. The alarm stands from t = 7, when row 6 has been judged, until t = 11.
    report = evaluate(tmp_path, [("FFFFFFLLLLFFFFF", "a,fault,leak,6,9")], "--skip-rows=2")
    rows = report["rows"]
    assert (rows["hits"], rows["misses"], rows["false_alarms"], rows["quiet"]) == (3, 1, 1, 8)
    assert (rows["f1"], rows["false_alarm_rate"]) == pytest.approx((6 / 8, 1 / 9))
    assert report["delay_s"]["median"] == 1


def test_an_alarm_from_before_the_fault_is_false_and_catches_nothing(tmp_path):
    report = evaluate(tmp_path, [("FLLLLLLL", "a,fault,leak,5,")])
    assert (report["sensitivity"]["count"], report["false_alarms_per_hour"]["count"]) == (0, 1)


def test_a_sensor_fault_is_no_detection_unless_asked_for(tmp_path):
    rows = [("FF" + " " * 9, "a,fault,unplugged")]
    report = evaluate(tmp_path, rows)
    assert (report["sensitivity"]["count"], report["other_alarms"]) == (0, {"sensor_fault": 1})
    assert evaluate(tmp_path, rows, "--alarm=sensor_fault")["sensitivity"]["count"] == 1


def test_without_a_start_time_delay_counts_from_the_hardest_impact(tmp_path):
    profile = TANK + "".join(f'[channels.{axis}]\nunit = "g"\n' for axis in "xyz")
    index = write_index(tmp_path, [("L", "a,fall")])
    (tmp_path / "run0.csv").write_text("t,level,x,y,z\n0,9,0,0,1\n0.75,9,3,0,1\n1,1,1,0,0\n2,1,1,0,0\n")
    result = edgemon("evaluate", write_tank(tmp_path, profile), index, "--json")
    assert json.loads(result.stdout)["delay_s"]["max"] == 1.25


@pytest.mark.parametrize("threshold", ["0.5", "0.999"])
def test_the_sweep_gives_what_a_run_at_that_threshold_gives_hold_time_included(tmp_path, threshold):
    rows = [("FF" + "L" * n + "FFF", f"a,{label}") for n in range(1, 6) for label in ("normal", "fault")]
    profile = TANK.replace("[0.01, 0.98, 0.01]", "[0.01, 0.99, 0]") + "raise_hold_s = 2\n"
    swept = evaluate(tmp_path, rows, profile=profile)["thresholds"][threshold]
    direct = evaluate(tmp_path, rows, f"--set=alarms.leak.raise_above={threshold}", profile=profile)
    assert swept == {key: direct[key] for key in swept}
    assert swept["sensitivity"]["count"] == {"0.5": 3, "0.999": 2}[threshold]


@pytest.mark.parametrize("command", [["evaluate"], ["fit", "-o", "fitted.toml"]])
@pytest.mark.parametrize("span", ["4000,", "-9,-5"])
def test_a_fault_outside_its_recording_is_refused(tmp_path, monkeypatch, command, span):
    monkeypatch.chdir(tmp_path)
    index = write_index(tmp_path, [("FFFFLLL", f"ann,fault,drip,{span}")])
    result = edgemon(*command, write_tank(tmp_path), index)
    assert result.returncode == 2
    assert "is outside it" in result.stderr


@pytest.mark.parametrize(
    ("levels", "caught", "false_alarms", "delay_s", "rows"),
    [
        ("FFFFFLLLLLLL", 1, 0, 0, [4, 0, 0, 4]),
        ("FFFFLLFFFFFF", 0, 0, None, [0, 4, 0, 4]),
        ("FLLFFFFFFLLL", 1, 1, 2, [2, 2, 2, 2]),
    ],
)
def test_the_unlabelled_stretch_is_not_scored(tmp_path, levels, caught, false_alarms, delay_s, rows):
    # Rows 0 to 3 are healthy, and those from 8 on are faulty.
    never_bursts = TANK.replace("[0.01, 0.98, 0.01]", "[0.02, 0.98, 0]")
    report = evaluate(tmp_path, [(levels, "a,fault,leak,8,,3")], "--skip-rows=0", profile=never_bursts)
    per_hour = report["false_alarms_per_hour"]
    assert (report["sensitivity"]["count"], per_hour["count"]) == (caught, false_alarms)
    assert per_hour["out_of"] == pytest.approx(3 / 3600)
    assert report["false_time_share"] == pytest.approx(false_alarms / 3)
    assert (report["delay_s"] or {}).get("max") == delay_s
    assert [report["rows"][key] for key in ("hits", "misses", "false_alarms", "quiet")] == rows
