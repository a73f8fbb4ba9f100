import json
import math
import os
from dataclasses import astuple

import numpy as np
import pytest
from scipy.optimize import linprog

from edge.profiles.loading import load_profile
from edge.workbench.sensitivity.alarms import alarm_sensitivity
from edge.workbench.sensitivity.evidence import evidence_sensitivity, sensitivity
from tests.support.command import edgemon
from tests.support.networks import typed

# The joint distribution is (0.1, 0.2, 0.3, 0.4).
PAIR = """
nodes.A = { states = ["yes", "no"], table = [0.3, 0.7] }
[nodes.B]
states = ["yes", "no"]
parents = ["A"]
table = [[0.3333333333333333, 0.6666666666666667], [0.42857142857142855, 0.5714285714285714]]
"""

PROFILE = """
about = "A tank that may leak"
slice_s = 1
needs = [["level"]]
publish = ["Leak"]
channels.level = { about = "level", stale_s = inf }
alarms.leak = { about = "A leak", node = "Leak", states = ["yes"], raise_above = 0.9, clear_below = 0.1 }
[signals.level]
kind = "bins"
channel = "level"
node = "Level"
states = ["low", "high"]
edges = [-inf, 5, inf]
[nodes.Leak]
states = ["yes", "no"]
parents = ["Leak@prev"]
initial = [0.1, 0.9]
table = [[1, 0], [0, 1]]
[nodes.Level]
states = ["low", "high"]
parents = ["Leak"]
table = [[0.9, 0.1], [0.2, 0.8]]
"""


def test_the_worked_example():
    result = evidence_sensitivity(typed(PAIR), ["A", "B"], {"A": "yes"}, 0.35)
    assert astuple(result) == pytest.approx((0.3, 0, 0.95, 0.65, 0.7, 0.7))


def test_uncertain_evidence_weighs_the_selectors():
    result = evidence_sensitivity(typed(PAIR), ["A", "B"], {"A": [0.8, 0.2]}, 0.35)
    assert astuple(result) == pytest.approx((0.38, 0.2, 0.77, 0.6 * 0.65, 0.6 * 0.7, 0.7))


def plain_program(distribution, selector, delta):
    """With P and its changed copy as the unknowns, just as the problem is stated."""
    eye = np.eye(size := len(selector))
    bounds = [(0, 1)] * size if distribution is None else [(p, p) for p in distribution]
    limits = {"A_ub": np.block([[eye, -eye], [-eye, eye]]), "b_ub": [delta] * 2 * size}
    totals = {"A_eq": np.kron(np.eye(2), np.ones(size)), "b_eq": [1, 1]}
    costs = (sign * np.concatenate([selector, -selector]) for sign in (1, -1))
    return max(-linprog(cost, bounds=bounds + [(0, 1)] * size, **limits, **totals).fun for cost in costs)


@pytest.mark.parametrize("seed", range(12))
def test_all_four_cases_agree_with_the_plain_programs(seed):
    rng = np.random.default_rng(seed)
    distribution, delta = rng.dirichlet(np.full(16, 0.4)), rng.choice([0.01, 0.1, 0.5])
    selector = rng.random(16) if seed % 2 else rng.integers(0, 2, 16).astype(float)
    result = sensitivity(distribution, selector, delta)
    assert result.fixed == pytest.approx(plain_program(distribution, selector, delta))
    assert result.free == pytest.approx(plain_program(None, selector, delta))
    assert result.fixed - 1e-9 <= result.free <= result.bound + 1e-9


def analyse(tmp_path, readings, delta, relative=True, profile=PROFILE):
    (tmp_path / "tank.toml").write_text(profile)
    (tmp_path / "tank.csv").write_text("t,level\n" + "".join(f"{t},{level}\n" for t, level in readings))
    return alarm_sensitivity(
        load_profile(str(tmp_path / "tank.toml")), tmp_path / "tank.csv", None, delta, relative, 10
    )


def leak_probability(prior=0.1, hit=0.9, false_low=0.2, lows=3):
    return 1 / (1 + (1 - prior) / prior * (false_low / hit) ** lows)


def test_entries_are_ranked_and_the_alarm_is_replayed_with_each_one_off(tmp_path):
    report = analyse(tmp_path, [(0, 1), (1, 1), (2, 1)], 0.1)
    assert astuple(report.unchanged) == pytest.approx((leak_probability(), 3))
    false_low, prior, hit, together = report.effects
    assert (false_low.entry.node, false_low.entry.given, prior.entry.initial) == (
        "Level",
        {"Leak": "no"},
        True,
    )
    assert false_low.entry.log_odds == pytest.approx(3 * 0.1)
    assert astuple(false_low.against) == (pytest.approx(leak_probability(false_low=0.22)), None)
    assert astuple(hit.against) == pytest.approx((leak_probability(hit=0.89), 3))
    assert prior.towards.probability == pytest.approx(leak_probability(prior=0.11))
    assert together.against.probability == pytest.approx(leak_probability(0.09, 0.89, 0.22))


def test_a_recording_without_an_alarm_is_judged_where_it_comes_closest(tmp_path):
    report = analyse(tmp_path, [(0, 1), (1, 1), (2, 9), (3, 9)], 0.15, relative=False)
    assert (report.deciding_t, report.unchanged.raised_t) == (2, None)
    [false_low] = (e for e in report.effects[:-1] if e.entry.given == {"Leak": "no"})
    assert astuple(false_low.towards) == pytest.approx((leak_probability(false_low=0.05, lows=2), 2))


def test_an_alarm_with_a_hold_is_judged_where_the_hold_starts(tmp_path):
    held = PROFILE.replace("raise_above = 0.9", "raise_above = 0.9, raise_hold_s = 20")
    report = analyse(tmp_path, [(t, 1) for t in range(30)], 0.1, profile=held)
    assert (report.deciding_t, *astuple(report.unchanged)) == pytest.approx((3, leak_probability(), 23))
    assert astuple(report.effects[0].against) == pytest.approx((leak_probability(false_low=0.22), 24))


TWO_GAUGES = """
slice_s = 1
channels.level = {}
signals.own = { kind = "gauges:Gauge", channel = "level" }
alarms.leak = { node = "Leak", states = ["yes"], raise_above = 0.9 }
[nodes.Leak]
states = ["yes", "no"]
parents = ["Leak@prev"]
initial = [0.1, 0.9]
table = [[1, 0], [0, 1]]
[observations.first]
kind = "density"
node = "Leak"
feature = "level"
states = { yes = { mean = 1, sd = 1 }, no = { mean = 2, sd = 1 } }
[observations.second]
kind = "density"
node = "Leak"
feature = "own"
states = { yes = { mean = 1, sd = 1 }, no = { mean = 3, sd = 1 } }
"""


def test_two_likelihoods_on_the_alarms_node_both_count_and_a_signal_may_be_the_users_own(tmp_path):
    (tmp_path / "gauges.py").write_text("from edge.signals.generic.levels import Level as Gauge")
    (tmp_path / "tank.toml").write_text(TWO_GAUGES)
    (tmp_path / "tank.csv").write_text("t,level\n0,1\n1,1\n2,1\n")
    result = edgemon(
        *["model", "sensitivity", "tank.toml", "--recording", "tank.csv", "--delta", "0.1", "--json"],
        *("--signal-package", "gauges"),
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
    )
    report = json.loads(result.stdout)
    [effect] = report["effects"]
    ratio = math.exp(2 * (0.5 + 2))
    assert report["deciding_t"] == 2
    assert effect["entry"]["log_odds"] == pytest.approx(0.01 / (0.1 * 0.9))
    assert effect["against"]["probability"] == pytest.approx(1 / (1 + 0.91 / 0.09 / ratio))
