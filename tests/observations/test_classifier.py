import math

import msgspec
import numpy as np
import pytest
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier

from edge.core.errors import InputError
from edge.monitor.monitor import Monitor
from edge.observations.classifier import Classifier
from edge.workbench.parameters.classifier import train_classifier
from tests.support.features import STATES, samples_of, slices_of, small_profile

# Over x = 2, or with x missing, the odds of "c" are 9 to 1. Otherwise they are even.
BY_HAND = {
    "kind": "classifier",
    "features": ["y", "x"],
    "shares": {"a": 0.75, "c": 0.25},
    "trees": {"c": f"-2 2 0 {math.log(9)}"},
}


def posteriors(table, chunk=10**6, **readings):
    done = slices_of(small_profile(observations={"N": table}), chunk, **readings)
    return np.array([list(one.beliefs["N"].values()) for one in done])


def bayes(*likelihood):
    joint = np.array([0.25, 0.25, 0.5]) * likelihood
    return joint / joint.sum()


def trained(rows, weights, **settings):
    observation = Classifier(node="N", features=("x", "y"), **settings)
    return msgspec.structs.replace(observation, **train_classifier(observation, rows, weights, STATES))


def test_the_likelihood_is_the_probability_over_the_share_in_training():
    low, high = bayes(0.5 / 0.75, 1, 0.5 / 0.25), bayes(0.1 / 0.75, 1, 0.9 / 0.25)
    found = posteriors(BY_HAND, x=[2, 3, [], [], 1], y=[0, 0, 0, [], []])
    assert found == pytest.approx(np.array([low, high, high, bayes(1, 1, 1), low]))


def test_chunks_make_no_difference():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 2))
    table = msgspec.to_builtins(trained(rows, np.eye(3)[rng.integers(3, size=200)], rounds=20))
    whole, single = (posteriors(table, chunk, x=rows[:, 0], y=rows[:, 1]) for chunk in (10**6, 1))
    assert np.array_equal(whole, single) and whole.std(axis=0).min() > 0.01


def test_an_unfitted_classifier_is_refused():
    with pytest.raises(InputError, match="edgemon fit"):
        posteriors({"kind": "classifier", "features": ["x"]}, x=[1])


@pytest.mark.parametrize("count", [2, 3])
def test_the_stored_trees_give_the_probabilities_of_scikit_learn(count, monkeypatch):
    seen, fit = [], HistGradientBoostingClassifier.fit
    monkeypatch.setattr(
        HistGradientBoostingClassifier,
        "fit",
        lambda m, x, *a, **k: seen.append(fit(m, x, *a, **k).predict_proba(x)),
    )
    rng = np.random.default_rng(0)
    labels = rng.integers(count, size=600)
    rows = rng.normal(labels[:, None], 1, (600, 2))
    rows[rng.random(600) < 0.1 + 0.2 * labels, 0] = np.nan
    classifier = trained(rows, np.eye(3)[labels], rounds=20, depth=4)
    found = np.exp(classifier.log_likelihoods(STATES)(rows))[:, :count] * np.bincount(labels) / 600
    assert found == pytest.approx(seen[0], abs=2e-3)


def test_unequal_shares_and_soft_labels_still_give_the_true_likelihood_ratio():
    rng = np.random.default_rng(0)
    x = rng.normal(rng.random(4000) < 0.1, 1)
    joint = stats.norm([0, 1]).pdf(x[:, None]) * [0.9, 0.1]
    weights = np.column_stack([joint / joint.sum(axis=1, keepdims=True), 0 * x])
    logs = trained(np.column_stack([x, np.nan * x]), weights).log_likelihoods(STATES)
    a, b, _ = logs(np.array([[-1, np.nan], [0.5, np.nan], [1.5, np.nan]])).T
    assert b - a == pytest.approx([-1.5, 0, 1], abs=0.15)


def test_examples_of_one_state_are_refused():
    with pytest.raises(InputError, match='only "b"'):
        trained(np.ones((5, 2)), np.eye(3)[[1] * 5])


def test_because_quotes_the_features_that_the_trees_rely_on():
    profile = small_profile(
        channels={"x": {"about": "the rise", "unit": "K"}, "y": {}},
        observations={"N": BY_HAND},
        words={"N": {"c": "the coil leaks"}},
        alarms={"leak": {"node": "N", "states": ["c"], "raise_above": 0.8}},
    )
    [event] = Monitor("m", profile).feed(samples_of(x=[0, 9.5, 9.5])).events
    assert event.because == ("the rise is 9.5 K, a sign that the coil leaks",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"trees": {"c": "1 2 3"}}, "not a full tree"),
        ({"trees": {"c": "1 2 3 nan"}}, "not a full tree"),
        ({"trees": {"c": "1 2 3 4\n1 2 x 4"}}, "only numbers"),
        ({"trees": {"c": "3 2 3 4"}}, "not one of the 2 listed"),
        ({"trees": {"b": "1 2 3 4"}}, "needs a share"),
        ({"shares": {"cc": 1}}, "no state of the node"),
    ],
)
def test_damaged_trees_are_refused(change, message):
    with pytest.raises(InputError, match=f'observation "N".*{message}'):
        small_profile(observations={"N": BY_HAND | change})
