import json
import tomllib

import numpy as np
import pytest
from click.testing import CliRunner

from edge.cli.main import main
from edge.profiles.loading import load_profile
from edge.recordings.replay import replay
from edge.workbench.parameters.editing import edited
from hil.wearer import Act, Person, Wearer
from tests.support.labelled import TANK, write_index, write_levels, write_tank
from tests.support.recordings import write_recording

VAGUE = TANK.replace("[0.0001, 0.9999], [0.9999, 0.0001]", "[0.3, 0.7], [0.6, 0.4]")
MIXED = [("FFFFLFFFFF", "ann,normal"), ("FFFFLLLFLL", "ann,fault,leak,4,"), ("FFFLLLLLLL", "bob,fault")]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments), "--jobs=1"])


def fit(*options, profile="tank.toml", output="fitted.toml"):
    result = run("fit", profile, "index.csv", "-o", output, *options)
    assert result.exit_code == 0, result.output
    return {name: node.table for name, node in load_profile(output).network.nodes.items()}


def test_label_columns_are_counted_on_top_of_the_prior(tmp_path):
    write_tank(tmp_path, VAGUE + "[labels]\nprior_slices = 10\n")
    write_index(tmp_path, [("", "ann,fault")])
    rows = [(9, "Sound")] * 5 + [(1, "Sound")] + [(1, "leaking")] * 4
    text = "".join(f"{t},{level},{state}\n" for t, (level, state) in enumerate(rows))
    (tmp_path / "run0.csv").write_text("t,level,tank\n" + text)
    tables = fit("--node=Level", "--node=Tank")
    np.testing.assert_allclose(tables["Level"], [[4 / 16, 12 / 16], [10 / 14, 4 / 14], [0.5, 0.5]], atol=1e-4)
    np.testing.assert_allclose(tables["Tank"][0], [15.9 / 17, 1.1 / 17, 0], atol=1e-4)
    assert tables["Tank"][0, 2] == 0
    assert tables["Tank"][2].tolist() == [0, 0, 1]


def test_em_recovers_a_gauge_from_recordings_that_only_say_how_they_ended(tmp_path):
    random = np.random.default_rng(1)
    rows = []
    for onset in random.integers(10, 50, size=12):
        is_low = random.random(60) < np.where(np.arange(60) < onset, 0.1, 0.85)
        rows.append(("".join(np.where(is_low, "L", "F")), "ann,fault"))
    write_tank(tmp_path, VAGUE + "[labels]\nprior_slices = 2\n")
    write_index(tmp_path, rows)
    tables = fit()
    assert tables["Level"][:2, 0] == pytest.approx([0.1, 0.85], abs=0.04)
    assert tables["Tank"][0].tolist() == pytest.approx([0.99, 0.01, 0])


def test_the_labels_table_can_speak_of_labels_and_activities(tmp_path):
    labels = """[labels.index.fault]\nthroughout = {Tank = ["leaking", "burst"]}
    [labels.index.drip]\nthroughout = {Tank = ["sound", "leaking"]}"""
    write_tank(tmp_path, VAGUE + labels)
    write_index(tmp_path, [("F" * 20, "ann,fault,drip")])
    assert fit()["Level"][:, 0] == pytest.approx([0.3, 12 / 40, 0.5])


def test_the_output_keeps_comments_and_can_be_reproduced_from_itself(tmp_path):
    write_tank(tmp_path, VAGUE)
    write_index(tmp_path, MIXED)
    fit("--node=Tank", "--node=Level")
    text = (tmp_path / "fitted.toml").read_text()
    assert "# The gauge is nearly always right.\n[nodes.Level]" in text
    assert "},\n]\n\n# The gauge" in text
    assert 'when = {Tank = "sound"}' in text
    fit("--node=Tank", "--node=Level", "--afresh", profile="fitted.toml", output="again.toml")
    assert (tmp_path / "again.toml").read_text() == text


def test_a_profile_with_a_separate_model_gives_one_complete_file(tmp_path):
    start, end = VAGUE.index("[nodes.Tank]"), VAGUE.index("[alarms")
    (tmp_path / "model.toml").write_text(VAGUE[start:end])
    (tmp_path / "split.toml").write_text('model = "model.toml"\n' + VAGUE[:start] + VAGUE[end:])
    write_tank(tmp_path, VAGUE)
    write_index(tmp_path, MIXED)
    (tmp_path / "elsewhere").mkdir()
    np.testing.assert_array_equal(
        fit(profile="split.toml", output="elsewhere/a.toml")["Level"], fit()["Level"]
    )


def test_normal_recordings_alone_cannot_teach_that_the_sign_of_a_fault_is_normal(tmp_path):
    write_tank(tmp_path)
    write_index(tmp_path, [("LLLF" * 50, "ann,normal")])
    leak = write_levels(tmp_path / "leak.csv", "FFFLLL")

    def alarms_after_fitting(*options):
        fit("--force", *options)
        return [event.t for output in replay(load_profile("fitted.toml"), leak) for event in output.events]

    assert alarms_after_fitting("--node=Level") == []
    assert alarms_after_fitting("--wearer", "--node=Level", "--node=Tank") == [4]
    assert alarms_after_fitting() == [4]


def test_personalising_learns_the_walk_and_catches_falls_no_later(tmp_path):
    def record(name, acts, seed):
        wearer = Wearer(acts, seed=seed, person=Person.random(3))
        write_recording(tmp_path / name, wearer.chunks(50, ("left", "right")))
        return tmp_path / name

    def fall_alarms(profile, path):
        events = (event for output in replay(profile, path) for event in output.events)
        return [event.t for event in events if (event.alarm, event.event) == ("fall", "raised")]

    record(
        "day.csv",
        [Act("walk", 60), Act("stumble", 5), Act("shuffle", 60), Act("sit", 20), Act("lift_feet", 60)],
        0,
    )
    (tmp_path / "index.csv").write_text("file,label\nday.csv,normal\n")
    tables = fit("--wearer", profile="fall")
    shipped, personal = load_profile("fall"), load_profile("fitted.toml")
    assert max(np.abs(tables[name] - node.table).max() for name, node in shipped.network.nodes.items()) > 0.05
    for seed, before in enumerate(["walk", "shuffle", "run", "stumble"]):
        path = record(f"fall{seed}.csv", [Act("walk", 30), Act(before, 8), Act("fall", 30)], seed)
        assert fall_alarms(personal, path)[0] <= fall_alarms(shipped, path)[0]


def test_cross_validation_never_scores_a_subject_with_tables_that_have_seen_them(tmp_path):
    # Ann's gauge is wired the other way round, so what is learned from either misleads about the other.
    write_tank(tmp_path, TANK.replace("[0.0001, 0.9999], [0.9999, 0.0001]", "[0.5, 0.5], [0.5, 0.5]"))
    write_index(
        tmp_path, [("L" * 60 + "F" * 60, "ann,fault,a,60,"), ("F" * 60 + "L" * 60, "bob,fault,b,60,")]
    )
    fit("--subject=bob")

    def caught(*options):
        report = json.loads(run("evaluate", "fitted.toml", "index.csv", "--json", *options).stdout)
        return [scores["sensitivity"]["count"] for scores in report["activities"].values()]

    assert caught() == [0, 1]
    assert caught("--folds=2") == [0, 0]


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ("", ["-o", "tank.toml"], "exists already"),
        ("", ["--node", "Levle"], 'Did you mean "Level"?'),
        ("", ["--subject", "anne"], 'Did you mean "ann"?'),
        ("", ["--subject", "bob", "--wearer"], "there are none"),
        ('[labels.index.fault]\nlast = {Tank = ["leeking"]}', [], 'Did you mean "leaking"?'),
        ('[labels.index.fault]\nfirst = {Tank = ["burst"]}', [], "run1.csv: under the profile"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(tmp_path, labels, options, message):
    write_tank(tmp_path, VAGUE + labels)
    write_index(tmp_path, MIXED)
    result = run("fit", "tank.toml", "index.csv", "-o", "fitted.toml", *options)
    assert (result.exit_code, message in result.stderr) == (2, True), result.output
    assert not (tmp_path / "fitted.toml").exists()
    assert (tmp_path / "tank.toml").read_text() == VAGUE + labels


@pytest.mark.parametrize("output", ["index.csv", "run0.csv"])
def test_even_force_does_not_write_over_the_data(tmp_path, output):
    write_tank(tmp_path)
    write_index(tmp_path, MIXED)
    before = (tmp_path / output).read_text()
    assert run("fit", "tank.toml", "index.csv", "-o", output, "--force").exit_code == 2
    assert (tmp_path / output).read_text() == before


def test_fitting_process_does_not_teach_it_to_forget_a_fault(tmp_path):
    rows = "".join(f"{t},{20 if 450 <= t < 500 else 32}\n" for t in range(600))
    (tmp_path / "pump.csv").write_text("t,flow\n" + rows)
    (tmp_path / "index.csv").write_text("file,label,fault_start,fault_end\npump.csv,fault,450,500\n")
    assert fit(profile="process")["Relearned"][..., 1] < 1e-11


def test_the_unlabelled_stretch_is_not_learned_as_healthy(tmp_path):
    write_tank(tmp_path, VAGUE + "[labels]\nprior_slices = 1\n")
    write_index(tmp_path, [("F" * 30 + "L" * 60, "ann,fault,leak,60,,29")])
    assert fit()["Level"][0, 0] < 0.05


def test_a_profile_of_the_first_release_is_written_in_todays_form_with_its_comments(tmp_path):
    write_tank(tmp_path, VAGUE.replace("[signals.level]", "# The float.\n[signals.level]"))
    write_index(tmp_path, MIXED)
    fit("--observation=Level")
    fitted = load_profile("fitted.toml")
    assert (fitted.migrated, fitted.observations["Level"].edges) == (False, (5,))
    assert "# The float.\n[signals.level]" in (tmp_path / "fitted.toml").read_text()


def test_a_signal_that_a_migration_adds_stays_after_those_that_it_reads():
    signals = {"first": {"kind": "a"}, "second": {"kind": "b"}}
    text = edited('[signals.first]\nkind = "a"\n', {"signals": signals})
    assert list(tomllib.loads(text)["signals"].items()) == list(signals.items())
