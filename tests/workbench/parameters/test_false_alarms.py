import re

import pytest
from click.testing import CliRunner

from edge.cli.main import main
from edge.monitor.monitor import Monitor
from edge.profiles.loading import load_profile
from tests.support.recordings import write_recording
from tests.support.wearer import FEET, WAIST, drawn, recorded, simulated, story, watch


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def flop(peak_g=5):
    """Onto a bed: a long drop, and a bounce."""
    keys = {0: (0, 0, 1), 5: (0, 0, 1), 5.1: (0, 0, 0.3), 5.5: (0.1, 0, 0.2), 5.6: (peak_g, 0, 0)}
    return drawn(WAIST, keys | {5.7: (0.4, 0, 0), 5.9: (1, 0, 0), 16: (1, 0, 0)}, noise=0.01)


def personalise(tmp_path, profile="fall", **labelled):
    for name, (_, rows) in labelled.items():
        write_recording(tmp_path / f"{name}.csv", [rows])
    lines = "".join(f"{name}.csv,{label}\n" for name, (label, _) in labelled.items())
    (tmp_path / "index.csv").write_text("file,label\n" + lines)
    return CliRunner().invoke(main, ["fit", profile, "index.csv", "--wearer", "-o", "own.toml", "--jobs=1"])


def test_a_false_alarm_stops_repeating_and_falls_are_still_caught(tmp_path):
    assert story(watch(flop())) == story(watch(flop(5.3))) == ["fall raised"]
    result = personalise(tmp_path, bed=("normal", flop()))
    assert result.exit_code == 0, result.output
    assert float(re.search(r"([\d.]+)% would now be missed", result.output)[1]) <= 1
    own = load_profile("own.toml")
    for peak_g in (4.7, 5, 5.3):
        assert story(watch(flop(peak_g), monitor=Monitor("w", own))) == []
    for seed in range(5):
        assert story(watch(simulated(WAIST, seed, walk=10, fall=10), monitor=Monitor("w", own))) == [
            "fall raised"
        ]


def refusal(tmp_path, **labelled):
    result = personalise(tmp_path, **labelled)
    assert result.exit_code != 0 and not (tmp_path / "own.toml").exists()
    return " ".join(result.output.split())


def test_a_false_alarm_just_like_a_real_one_is_refused(tmp_path):
    assert "floor.csv: this real alarm" in refusal(
        tmp_path, bed=("normal", flop()), floor=("fall", flop(5.1))
    )


def test_a_false_alarm_by_the_feet_is_refused(tmp_path):
    assert "cannot be personalised" in refusal(tmp_path, feet=("normal", simulated(FEET, walk=20, fall=10)))


def test_a_waist_recording_without_an_alarm_teaches_nothing(tmp_path):
    assert "nothing to learn" in refusal(tmp_path, walk=("normal", simulated(WAIST, walk=10)))


def test_marking_fall_after_fall_as_false_is_refused_before_many_would_be_missed(tmp_path):
    names = [f"sisfall/SA0{person}_F{kind:02}" for person in (1, 2) for kind in range(1, 16)]
    marked = {f"box{number}": ("normal", recorded(name)[::4]) for number, name in enumerate(names)}
    assert "would then be missed" in refusal(tmp_path, **marked)
