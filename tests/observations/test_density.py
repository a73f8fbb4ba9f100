import numpy as np
import pytest
from scipy import stats

from edge.core.errors import InputError
from edge.monitor.monitor import Monitor
from tests.support.features import STATES, samples_of, slices_of, small_profile

MEANS, SDS, PRIOR = np.array([0.0, 2.0, 9.0]), np.array([1.0, 0.5, 3.0]), np.array([0.25, 0.25, 0.5])
DENSITY = {
    "kind": "density",
    "feature": "x",
    "states": {
        state: {"mean": m, "sd": s} for state, m, s in zip(STATES, MEANS.tolist(), SDS.tolist(), strict=True)
    },
}


def posteriors(observations, **readings):
    done = slices_of(small_profile(observations=observations), **readings)
    return np.array([list(one.beliefs["N"].values()) for one in done])


def bayes(likelihood):
    return PRIOR * likelihood / (PRIOR * likelihood).sum()


@pytest.mark.parametrize("dof", [None, 1, 2.5, 30])
def test_densities_and_clipped_tails_are_those_of_scipy(dof):
    law = stats.norm(MEANS, SDS) if dof is None else stats.t(dof, MEANS, SDS)
    found = posteriors({"N": DENSITY | {"dof": dof, "clip": [-1, 4]}}, x=[1.2, 4, 7, -1])
    expected = [bayes(law.pdf(1.2)), bayes(law.sf(4)), bayes(law.sf(4)), bayes(law.cdf(-1))]
    assert found == pytest.approx(np.array(expected), rel=1e-5, abs=1e-9)


def test_two_observations_of_one_node_multiply_and_a_weight_is_a_power():
    both = {"N": DENSITY, "second": DENSITY | {"node": "N", "feature": "y", "weight": 0.5}}
    law = stats.norm(MEANS, SDS)
    assert posteriors(both, x=[1], y=[3])[0] == pytest.approx(bayes(law.pdf(1) * law.pdf(3) ** 0.5))


def test_a_residual_is_taken_from_its_curve_and_needs_both_readings():
    residual = DENSITY | {"kind": "residual", "curves": {"y": {"x": [0, 10], "y": [100, 120]}}}
    found = posteriors({"N": residual}, x=[111, 121, 111], y=[5, 50, []])
    assert found == pytest.approx(np.array([bayes(stats.norm(MEANS, SDS).pdf(1))] * 2 + [PRIOR]))


def test_a_wild_reading_rules_no_state_out():
    assert posteriors({"N": DENSITY}, x=[1e29]).min() > 0


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ({}, "the rise is 9.5 K, a sign that the coil leaks"),
        ({"c": "it rose by {x} {really}"}, "it rose by 9.5 K {really}"),
    ],
)
def test_because_quotes_the_reading(words, reason):
    profile = small_profile(
        channels={"x": {"about": "the rise", "unit": "K"}},
        observations={"N": DENSITY | {"words": words}},
        words={"N": {"c": "the coil leaks"}},
        alarms={"leak": {"node": "N", "states": ["c"]}},
    )
    [event] = Monitor("m", profile).feed(samples_of(x=[0, 9.5, 9.5])).events
    assert event.because == (reason,)


def test_every_state_needs_a_density():
    with pytest.raises(InputError, match=r'observation "N".*"states".*edgemon fit'):
        small_profile(observations={"N": DENSITY | {"states": {"a": {"mean": 0, "sd": 1}}}})
