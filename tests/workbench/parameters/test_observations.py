import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

from edge.cli.main import main
from edge.profiles.loading import load_profile
from edge.recordings.replay import replay

PUMP = """\
slice_s = 1
[channels]
x = {}
speed = {}

# What the gauge says.
[observations.Gauge]
%s

[nodes.Pump]
states = %s
parents = ["Pump@prev"]
initial = "ok"
transitions = [{ from = "ok", to = "!ok", mean_s = 1e5 }, { from = "!ok", to = "ok", mean_s = 1e5 }]
%s
[alarms.worn]
node = "Pump"
states = %s
"""
DENSITY = 'kind = "density"\nnode = "Pump"\nfeature = "x"\n'
BINNED = '[nodes.Gauge]\nstates = ["low", "high"]\nparents = ["Pump"]\n'
N = 600


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def write(observation, recordings, nodes="", faults=("worn",), onset=N):
    """Each recording is x, or x and speed. Its fault starts after N rows."""
    with Path("pump.toml").open("w") as profile, Path("index.csv").open("w") as index:
        profile.write(PUMP % (observation, ["ok", *faults], nodes, list(faults)))
        index.write("file,label,fault_start\n")
        for number, columns in enumerate(recordings):
            columns = np.atleast_2d(columns)
            rows, header = (
                np.array([range(columns.shape[1]), *columns]).T,
                ["t", "x", "speed"][: 1 + len(columns)],
            )
            np.savetxt(f"{number}.csv", rows, "%.8g", ",", header=",".join(header), comments="")
            index.write(f"{number}.csv," + (f"fault,{onset}\n" if len(rows) > N else "normal,\n"))


def run(*arguments):
    return CliRunner().invoke(main, [*arguments, "--jobs=1"])


def fit(*options, profile="pump.toml", output="fitted.toml"):
    result = run("fit", profile, "index.csv", "-o", output, *options)
    assert result.exit_code == 0, result.output
    return load_profile(output).observations["Gauge"]


def numbers(observation):
    return [
        number for _, density in sorted(observation.states.items()) for number in (density.mean, density.sd)
    ]


def raised_at(path="0.csv"):
    return [e.t for out in replay(load_profile("fitted.toml"), Path(path)) for e in out.events]


def test_a_gaussian_is_the_mean_and_deviation_of_the_labelled_rows(random):
    ok, worn = random.normal(1e5, 2, N), random.normal(1e5 + 9, 3, N)
    write(DENSITY, [np.r_[ok, worn]])
    assert numbers(fit()) == pytest.approx([ok.mean(), ok.std(), worn.mean(), worn.std()], abs=0.02)
    assert N < raised_at()[0] < N + 6


def test_students_t_ignores_outliers(random):
    x = np.r_[5 + random.standard_t(3, N), 20 + 2 * random.standard_t(3, N)]
    x[10] = 1e12
    write(DENSITY + "dof = 3", [x])
    assert numbers(fit()) == pytest.approx([5, 1, 20, 2], rel=0.1)


@pytest.mark.parametrize("dof", [None, 4])
def test_a_mean_beyond_the_sensors_limit_is_learned_from_the_share_that_is_clipped(random, dof):
    x = (2 * random.standard_t(dof or 1e9, 2 * N) + np.repeat([1, 10.5], N)).clip(0, 10)
    write(DENSITY + "clip = [0, 10]\n" + f"dof = {dof}" * bool(dof), [x])
    parts = [stats.CensoredData(p[p % 10 > 0], left=p[p == 0], right=p[p == 10]) for p in (x[:N], x[N:])]
    expected = [stats.t.fit(part, fdf=dof)[1:] if dof else stats.norm.fit(part) for part in parts]
    assert numbers(fit()) == pytest.approx(np.ravel(expected), abs=0.01)


def test_faults_that_the_labels_do_not_tell_apart_are_ordered_from_low_to_high_and_need_no_onset(random):
    recordings = [random.normal(np.repeat([0, mean], [N, 100]), 1) for mean in (5, -4)]
    write(DENSITY, recordings, faults=("low", "high"), onset="")
    assert numbers(fit()) == pytest.approx([5, 1, -4, 1, 0, 1], abs=0.25)


def test_a_curve_is_learned_from_healthy_rows_and_a_fault_without_examples_keeps_its_numbers(random):
    speed = random.uniform(0, 100, N)
    residual = DENSITY.replace("density", "residual") + "states.worn = { mean = -8, sd = 3 }\n"
    write(
        residual + "curves.speed = { x = [0, 50, 100] }",
        [[np.maximum(speed, 50) + random.normal(0, 1, N), speed]],
    )
    learned = fit()
    assert learned.curves["speed"].y == pytest.approx([50, 50, 100], abs=0.3)
    assert numbers(learned) == pytest.approx([0, 1, -8, 3], abs=0.1)


def test_edges_and_a_table_are_learned_from_nothing_and_given_edges_only_when_asked(random):
    x = np.r_[random.uniform(0, 3, N), random.uniform(3, 50, 100)]
    write('kind = "bins"\nfeature = "x"', [x], BINNED)
    assert fit().edges == pytest.approx([3], abs=0.3)
    assert load_profile("fitted.toml").network.nodes["Gauge"].table == pytest.approx(np.eye(2), abs=0.03)
    write('kind = "bins"\nfeature = "x"\nedges = [0, 20, 60]', [x], BINNED)
    assert fit("--force").edges == (0, 20, 60)
    assert fit("--force", "--observation=Gauge").edges == pytest.approx([0, 3, 60], abs=0.3)


def test_a_classifier_learns_what_neither_feature_shows_alone(random):
    speed = random.uniform(-1, 1, 2 * N)
    write(
        'kind = "classifier"\nnode = "Pump"\nfeatures = ["x", "speed"]\nrounds = 30',
        [[speed * np.repeat([1, -1], N), speed]],
    )
    assert fit().shares == pytest.approx({"ok": 0.5, "worn": 0.5}, abs=0.01)
    assert N < raised_at()[0] < N + 15
    Path("index.csv").write_text("file,label,fault_start\n0.csv,fault,100\n")
    assert (
        fit(profile="fitted.toml", output="again.toml") == load_profile("fitted.toml").observations["Gauge"]
    )


def test_a_density_for_a_sensor_that_the_recordings_lack_keeps_its_numbers(random):
    states = "states = { ok = { mean = 0, sd = 1 }, worn = { mean = 5, sd = 2 } }"
    other = "[observations.Other]\n" + DENSITY
    write(DENSITY.replace('"x"', '"speed"') + states, [random.normal(np.repeat([0, 9], N))], other)
    assert numbers(fit()) == [0, 1, 5, 2]


def test_the_output_keeps_comments_and_its_blanks_for_cross_validation(random, tmp_path):
    speed = random.uniform(0, 100, N + 50)
    x = speed + np.repeat([0, 9], [N, 50])
    residual = DENSITY.replace("density", "residual") + "curves = { speed = {} }"
    write(residual, [[random.normal(x, 1), speed] for _ in range(2)])
    fit()
    text = (tmp_path / "fitted.toml").read_text()
    assert "# What the gauge says.\n[observations.Gauge]" in text
    assert tomllib.loads(text)["labels"]["prior_observations"] == {"Gauge": {"curves": {"speed": {}}}}
    fit("--afresh", profile="fitted.toml", output="again.toml")
    assert (tmp_path / "again.toml").read_text() == text
    scores = json.loads(run("evaluate", "pump.toml", "index.csv", "--folds=2", "--json").stdout)
    assert (scores["sensitivity"]["count"], scores["false_alarms"]) == (2, [])


@pytest.mark.parametrize(
    ("command", "x", "message"),
    [
        (["evaluate"], [1, 2], "edgemon fit"),
        (["fit", "-o", "fitted.toml"], [1, 2, 3, 4], 'no examples of "worn"'),
        (["fit", "-o", "fitted.toml"], [1] * 2 * N, "never changes"),
    ],
)
def test_what_cannot_be_learned_or_run_is_refused(command, x, message):
    write(DENSITY, [x])
    result = run(*command, "pump.toml", "index.csv")
    assert (result.exit_code, message in result.stderr) == (2, True), result.output
