"""Seeded random networks, against variable elimination on the unrolled network."""

import math

import numpy as np
import pytest

from edge import Filter
from edge.inference import query
from edge.inference.path import most_likely_path
from edge.inference.smoothing import Smoother, expected_counts, smooth
from edge.profiles.loading import SHIPPED, load_profile
from tests.support.networks import Unrolled, example, family, random_evidence, random_network, typed

seeds = pytest.mark.parametrize("seed", range(20))


def case(seed, slices=4):
    rng = np.random.default_rng(seed)
    network = random_network(rng, 2 + seed % 6)
    return network, random_evidence(rng, network, slices)


def close(expected):
    return pytest.approx(np.asarray(expected), abs=1e-9, rel=0)


def assert_agrees(tracker, unrolled):
    for name, belief in tracker.beliefs().items():
        assert list(belief.values()) == close(unrolled.posterior((name, tracker.slice)))


@seeds
def test_filtering_agrees_for_every_node_and_slice(seed):
    network, evidence = case(seed)
    tracker = Filter(network, evidence[0])
    assert_agrees(tracker, Unrolled(network, evidence[:1]))
    for number in range(1, len(evidence)):
        tracker.step(evidence[number])
        assert_agrees(tracker, Unrolled(network, evidence[: number + 1]))


@pytest.mark.parametrize("name", SHIPPED)
def test_filtering_agrees_on_the_shipped_profiles_whose_tables_are_far_larger(name):
    network = load_profile(name).network
    evidence = random_evidence(np.random.default_rng(0), network, 3)
    tracker = Filter(network, evidence[0])
    for findings in evidence[1:]:
        tracker.step(findings)
    assert_agrees(tracker, Unrolled(network, evidence))


@seeds
def test_prediction_agrees(seed):
    network, evidence = case(seed, slices=2)
    tracker = Filter(network, evidence[0])
    tracker.step(evidence[1])
    tracker.skip(3)
    assert_agrees(tracker, Unrolled(network, [*evidence, {}, {}, {}]))


@seeds
def test_smoothing_agrees(seed):
    network, evidence = case(seed)
    unrolled = Unrolled(network, evidence)
    for name, beliefs in smooth(network, evidence).items():
        assert beliefs == close([unrolled.posterior((name, number)) for number in range(len(evidence))])


def test_long_batches_of_many_sequences_give_what_short_ones_do():
    """Batches of 16 slices and more have a plan of their own, and the short ones are checked above."""
    for seed in range(3):
        rng = np.random.default_rng(seed)
        network = random_network(rng, 5)
        sequences = [random_evidence(rng, network, 3) for _ in range(20)]
        together = Smoother(network, floor=True).beliefs(sequences, network.nodes)
        counts = Smoother(network, floor=True).counts(sequences, network.nodes)
        apart = [(smooth(network, one), expected_counts(network, [one])) for one in sequences]
        assert counts.log_likelihood == close(sum(own.log_likelihood for _, own in apart))
        for name in network.nodes:
            assert together[name] == close(np.vstack([beliefs[name] for beliefs, _ in apart]))
            assert counts.tables[name] == close(sum(own.tables[name] for _, own in apart))


@seeds
def test_the_path_reaches_the_joint_maximum(seed):
    network, evidence = case(seed)
    path, unrolled = most_likely_path(network, evidence), Unrolled(network, evidence)
    states = {f"{n}_{number}": int(s[1:]) for number, row in enumerate(path.states) for n, s in row.items()}
    reached = math.prod(f.values[*(states[name] for name in f.variables)] for f in unrolled.factors())
    assert reached == pytest.approx(unrolled.eliminate("maximize"), rel=1e-9, abs=0)
    assert path.log_probability == close(math.log(reached))


@pytest.mark.parametrize("seed", range(12))
def test_expected_counts_are_the_summed_family_posteriors(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, 4, temporal=0.25 if seed % 3 else 0)
    sequences = [random_evidence(rng, network, slices) for slices in (3, 1, 2)]
    counts = expected_counts(network, sequences)
    oracles = [Unrolled(network, slices) for slices in sequences]
    assert counts.log_likelihood == close(sum(math.log(one.eliminate("marginalize")) for one in oracles))
    for name, node in network.nodes.items():
        first, later = (
            sum(
                oracle.posterior(*family(node, number)[1])
                for oracle, slices in zip(oracles, sequences, strict=True)
                for number in range(len(slices))[span]
            )
            for span in (slice(1), slice(1, None))
        )
        assert counts.tables[name] == close(first + later if node.initial is None else later)
        assert node.initial is None or counts.initials[name] == close(first)


@pytest.mark.parametrize("seed", range(8))
def test_static_queries_and_explanations_agree(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, 10, temporal=0)
    [findings] = random_evidence(rng, network, 1)
    unrolled = Unrolled(network, [findings])
    for name, belief in query.beliefs(network, findings).items():
        assert list(belief.values()) == close(unrolled.posterior((name, 0)))
        assert query.beliefs(network, findings, [name])[name] == pytest.approx(belief)
    best = unrolled.eliminate("maximize") / unrolled.eliminate("marginalize")
    assert query.most_probable_explanation(network, findings).probability == close(best)
    assert query.joint(network, ["N7", "N2"]) == close(
        Unrolled(network, [{}]).posterior(("N7", 0), ("N2", 0))
    )


def test_a_chosen_leaf_is_counted_only_where_it_is_observed():
    network = example("umbrella")
    slices = [{}, {"Umbrella": "yes"}, {}, {"Umbrella": [0.2, 1]}]
    unrolled = Unrolled(network, slices)
    counts = Smoother(network).counts([slices], ["Umbrella"], to_learn=True)
    assert list(counts.tables) == ["Umbrella"]
    assert counts.tables["Umbrella"] == close(
        sum(unrolled.posterior(("Rain", n), ("Umbrella", n)) for n in (1, 3))
    )
    assert counts.log_likelihood == close(math.log(unrolled.eliminate("marginalize")))


def test_slices_that_leave_a_node_no_choice_are_not_counted_for_learning():
    network = typed("""
        [nodes.Tried]
        states = ["no", "yes"]
        table = [0.5, 0.5]
        [nodes.Worked]
        states = ["no", "yes"]
        parents = ["Tried"]
        table = [[1, 0], [0.3, 0.7]]
        [nodes.Lit]
        states = ["no", "yes"]
        parents = ["Lit@prev", "Worked"]
        initial = "no"
        table = [[[0.9, 0.1], [0.2, 0.8]], [[0.4, 0.6], [0.1, 0.9]]]
        """)
    slices = [
        {"Tried": "yes"},
        {"Tried": "no"},
        {"Tried": "yes"},
        {"Tried": "no", "Lit": "yes"},
        {"Lit": [1, 0.5]},
    ]
    unrolled = Unrolled(network, slices)
    counts = Smoother(network).counts([slices], ["Worked"], to_learn=True)
    assert counts.tables["Worked"] == close(
        sum(unrolled.posterior(("Tried", n), ("Worked", n)) for n in (0, 2, 4))
    )
    assert counts.log_likelihood == close(math.log(unrolled.eliminate("marginalize")))
