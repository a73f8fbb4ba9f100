import csv
import json
import subprocess

import pytest
from click.testing import CliRunner

from edge.cli.main import main
from tests.support.command import edgemon
from tests.support.networks import EXAMPLES
from tests.support.shared import shared

UMBRELLA, BURGLARY = EXAMPLES / "umbrella.toml", EXAMPLES / "burglary.toml"


def model(*arguments, status=0):
    result = CliRunner().invoke(main, ["model", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


@pytest.fixture
def filtered(tmp_path):
    def run(text, *options, network=UMBRELLA, status=0):
        (tmp_path / "evidence.csv").write_bytes(text.encode())
        output = model("filter", network, tmp_path / "evidence.csv", *options, status=status)
        return output if status else list(csv.DictReader(output.splitlines()))

    return run


def rain(rows):
    return [float(row["Rain=yes"]) for row in rows]


def test_filter_prints_every_state_from_slice_zero_at_full_precision():
    result = edgemon("model", "filter", UMBRELLA, EXAMPLES / "umbrella.csv", "--slices", 3)
    rows = list(csv.DictReader(result.stdout.splitlines()))
    assert (result.returncode, result.stderr) == (0, "")
    assert list(rows[0]) == ["slice", "Rain=yes", "Rain=no", "Umbrella=yes", "Umbrella=no"]
    assert [row["slice"] for row in rows] == list("0123")
    assert rain(rows) == pytest.approx([0.5, 9 / 11, 621 / 703, 0.3 + 0.4 * 621 / 703], abs=1e-15)


@pytest.mark.parametrize(
    "text",
    [
        "Umbrella\nyes\n\nno\n",
        'Umbrella\r\nyes\r\n""\r\nno\r\n\r\n',
        "Umbrella,Rain\nyes,\n,\n\nno,\n",
        "slice,Umbrella\n3,no\n\n1,yes\n",
        "\ufeffWeek 1;;\n\n Slice ; umbrella ;\n1;YES;\n2;NA;\n3,0;No;\n",
        "Umbrella=yes,Umbrella=no\n2,0\n,\n0,0.5\n",
    ],
)
def test_evidence_reads_the_same_however_it_is_saved(filtered, text):
    before = 0.5 + (9 / 11 - 0.5) * 0.4**2
    last = 0.1 * before / (0.1 * before + 0.8 * (1 - before))
    assert rain(filtered(text)) == pytest.approx([0.5, 9 / 11, 0.5 + (9 / 11 - 0.5) * 0.4, last])


def test_evidence_may_start_at_slice_zero(filtered):
    assert rain(filtered("slice,Umbrella\n0,yes\n1,yes\n")) == pytest.approx([9 / 11, 621 / 703])


def test_numbers_fall_into_a_nodes_bins(filtered):
    rows = filtered(
        "SeenInterval\n4.9\n5\n12\n", "--task", "path", network=EXAMPLES / "walking-extended.toml"
    )
    assert [row["SeenInterval"] for row in rows[1:]] == ["short", "long", "timed_out"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("Umbrela\nyes\n", 'Did you mean "Umbrella"'),
        ("Umbrella\nyes\nyse\n", 'line 3: node "Umbrella" has no state "yse"'),
        ("Umbrella,umbrella\nyes,no\n", "two columns"),
        ("slice,Umbrella\n1,yes\n1,no\n", "line 3: slice 1 has a row already"),
        ("slice,Umbrella\n1.5,yes\n", "whole number"),
        ("slice,Umbrella\n1e12,yes\n", "whole number"),
        ("Umbrella=yes\n1\n", "needs all the columns"),
        ("Umbrella=yes,Umbrella=no\n1,\n", "line 2"),
    ],
)
def test_faulty_evidence_is_refused_with_its_place(filtered, text, complaint):
    assert complaint in filtered(text, status=2)


@pytest.mark.parametrize("task", ["filter", "smooth", "path"])
def test_impossible_evidence_is_refused_with_its_slice(filtered, task):
    text = "V1,Replaced1\nstuck_open,no\nok,no\n"
    assert "at slice 2" in filtered(text, "--task", task, network=EXAMPLES / "three-valves.toml", status=2)


def test_smoothing_and_the_path_use_later_evidence(filtered):
    assert rain(filtered("Umbrella\nyes\nyes\n", "--task", "smooth"))[1] == pytest.approx(621 / 703)
    path = filtered("Umbrella\nyes\nyes\nno\nyes\nyes\n", "--task", "path")
    assert list(path[0]) == ["slice", "Rain", "Umbrella"]
    assert [row["Rain"] for row in path[1:]] == ["yes", "yes", "no", "yes", "yes"]


def test_filter_prints_json_for_the_chosen_nodes():
    slices = json.loads(model("filter", UMBRELLA, EXAMPLES / "umbrella.csv", "--json", "--node", "Rain"))
    assert slices[1] == {"slice": 1, "beliefs": {"Rain": pytest.approx({"yes": 9 / 11, "no": 2 / 11})}}


def test_linked_copies_filter_as_two_slices(filtered, tmp_path):
    text = UMBRELLA.read_text().replace("Rain@prev", "Past").replace("initial = [0.5, 0.5]", "")
    (path := tmp_path / "drawn.toml").write_text(
        text + '[nodes.Past]\nstates = ["yes", "no"]\ntable = [0.5, 0.5]'
    )
    rows = filtered("Umbrella\nyes\nyes\n", "--link", "Past=Rain", network=path)
    assert rain(rows)[2] == pytest.approx(621 / 703)


def test_a_plot_of_the_chosen_node_runs_in_gnuplot(tmp_path):
    options = ["--slices", 50, "--node", "System", "--plot", tmp_path / "wear.plt"]
    model("filter", EXAMPLES / "three-valves.toml", *options)
    assert "controllable" in (script := (tmp_path / "wear.plt").read_text()) and "V1" not in script
    without_display = ["gnuplot", "-e", "set terminal unknown", "wear.plt"]
    assert "controllable" in subprocess.check_output(without_display, cwd=tmp_path, text=True)


def test_query_prints_beliefs_as_json_or_as_a_table():
    beliefs = json.loads(model("query", BURGLARY, "JohnCalls=yes", "MaryCalls=yes", "--json"))
    assert list(beliefs) == ["Burglary", "Earthquake", "Alarm", "JohnCalls", "MaryCalls"]
    assert beliefs["Burglary"] == pytest.approx({"yes": 0.284172, "no": 0.715828}, abs=1e-6)
    assert "0.284172" in model("query", BURGLARY, "johncalls=YES", "MaryCalls=yes")


@pytest.mark.parametrize("finding", ["0.8,0.2", "[4, 1]", "no:1,yes:4"])
def test_query_takes_likelihoods(finding):
    beliefs = json.loads(model("query", BURGLARY, f"Burglary={finding}", "--json"))
    assert beliefs["Burglary"]["yes"] == pytest.approx(0.004 / 1.003)


@pytest.mark.parametrize(
    ("findings", "complaint"),
    [
        (["Alarm"], "NODE=STATE"),
        (["Alarn=yes"], 'Did you mean "Alarm"'),
        (["Alarm=maybe"], 'no state "maybe"'),
        (["Alarm=1,2,3"], "for each of yes, no"),
        (["Alarm=yes", "Alarm=no"], "two findings"),
        (["Alarm=0,0"], "impossible"),
    ],
)
def test_faulty_findings_are_refused(findings, complaint):
    assert complaint in model("query", BURGLARY, *findings, status=2)


def test_query_gives_the_most_probable_explanation():
    answer = json.loads(model("query", BURGLARY, "JohnCalls=yes", "MaryCalls=yes", "--mpe", "--json"))
    assert [answer["states"][name] for name in ("Burglary", "Earthquake", "Alarm")] == ["no", "no", "yes"]
    assert answer["probability"] == pytest.approx(0.999 * 0.998 * 0.001 * 0.9 * 0.7 / 0.002084100239)


def test_pathfinder_is_within_the_memory_limit():
    beliefs = json.loads(model("query", shared("models/public/dne/Pathfinder.dne"), "--json"))
    assert len(beliefs) > 100
    assert all(sum(belief.values()) == pytest.approx(1) for belief in beliefs.values())


def test_decide_takes_a_belief_in_place_of_a_prior():
    arguments = ["decide", EXAMPLES / "valve-decision.toml", "--prior", "Condition=ok:0.01,stuck_open:0.99"]
    [advice] = json.loads(model(*arguments, "--json"))["policies"]["Action"]
    assert (advice["best"], advice["utilities"]["replace"]) == ("replace", pytest.approx(-900))
    assert "best policy: -900" in model(*arguments)


def test_sensitivity_of_evidence_is_printed():
    arguments = ["sensitivity", UMBRELLA, "Umbrella=yes", "--node", "Rain", "--delta", 0.2]
    assert json.loads(model(*arguments, "--json"))["highest"] == pytest.approx(0.55 + 0.05 + 0.2)
    assert "quick bound" in model(*arguments)


def test_sensitivity_of_a_shipped_profiles_alarm_is_printed(tmp_path):
    rows = (f"{t},{100 * (t > 20)},0\n" for t in range(150))
    (path := tmp_path / "stuck.csv").write_text("t,command,position\n" + "".join(rows))
    lines = model("sensitivity", "valve", "--recording", path, "--top", 2).splitlines()
    assert lines[0].startswith("valve_failure at")
    assert lines[-1].startswith("all of these at once") and lines[-1].count(" s") >= 2


@pytest.mark.parametrize(
    "options", [[], ["Rain=yes", "--delta", "nan"], ["Rain=yes", "--recording", "x.csv"]]
)
def test_sensitivity_needs_one_of_its_two_forms(options):
    assert "Error" in model("sensitivity", UMBRELLA, *options, status=2)


def test_the_refusal_of_a_large_model_names_the_option_that_then_works():
    arguments = ["model", "filter", EXAMPLES / "forty-valves.toml", "--slices", 2, "--node", "Valve9"]
    assert "--particles 2000" in edgemon(*arguments).stderr
    last = edgemon(*arguments, "--particles", 2000).stdout.splitlines()[-1]
    assert [float(cell) for cell in last.split(",")] == pytest.approx([2, 1, 2e-8, 2e-8], rel=0.01)
