import numpy as np
import pytest

from edge import Filter, ImpossibleEvidence, load_model
from edge.core import state
from edge.core.errors import InputError
from edge.inference.filter import FilterState
from tests.support.networks import EXAMPLES, bench, example, random_evidence, random_network, sampled, typed

# Twelve coins that are tossed anew in each slice use up any number of particles.
RARE_FAULT = """
repeat = 12
[nodes."Coin{n}"]
states = ["a", "b"]
parents = ["Coin{n}@prev"]
initial = [0.5, 0.5]
table = [[0.6, 0.4], [0.4, 0.6]]
[nodes.Pump]
states = ["ok", "failed"]
parents = ["Pump@prev"]
initial = "ok"
table = [[0.99999999, 1e-8], [0, 1]]
[nodes.Noise]
states = ["quiet", "loud"]
parents = ["Pump"]
table = [[0.8, 0.2], [0.2, 0.8]]
"""

SECRET = """
repeat = 30
[nodes."Bit{n}"]
states = ["0", "1"]
parents = ["Bit{n}@prev"]
initial = [0.5, 0.5]
table = [[1, 0], [0, 1]]
[nodes."Seen{n}"]
states = ["0", "1", "never"]
parents = ["Bit{n}"]
table = [[0.6, 0.4, 0], [0.4, 0.6, 0]]
"""


def largest_error(one, other, nodes=None):
    return max(abs(p - other.belief(n)[s]) for n, own in one.beliefs(nodes).items() for s, p in own.items())


@pytest.mark.parametrize("seed", range(25))
def test_enough_particles_are_exact_for_every_node_under_any_evidence(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, 2 + seed % 4)
    first, *later = random_evidence(rng, network, 5)
    exact, particles = Filter(network, first), Filter(network, first, particles=50_000)
    for evidence in later:
        assert largest_error(exact, particles) < 1e-9
        exact.step(evidence)
        particles.step(evidence)
    exact.skip(30)
    particles.skip(30)
    assert largest_error(exact, particles) < 1e-9
    assert (exact.effective_sample_size, particles.effective_sample_size) == (None, 50_000)


@pytest.mark.parametrize("name", ["valves6", "valves10"])
def test_two_thousand_particles_stay_near_the_exact_beliefs(name):
    network = bench(name)
    exact, particles = Filter(network), Filter(network, particles=2000)
    valves = [name for name in network.nodes if name.startswith("Valve")]
    for states in sampled(np.random.default_rng(3), network, 120)[1:]:
        evidence = {name: state for name, state in states.items() if not name.startswith(("Valve", "Open"))}
        exact.step(evidence)
        particles.step(evidence)
        assert largest_error(exact, particles, valves) < 0.05
        assert not particles.lost_track
    assert any(states[name] != "s0" for name in valves)


def test_particles_blame_the_right_valve_where_marginals_would_not():
    tracker = Filter(bench("valves3"), particles=2000)
    for reads_open in (2, 2, 0, 0, 0, 0):
        evidence = {f"Command{i}": "s0" for i in range(3)} | {"Flow": "s1"}
        tracker.step(evidence | {f"Position{i}": "s1" if i == reads_open else "s0" for i in range(3)})
    assert tracker.belief("Valve0")["s1"] == pytest.approx(0.99985, abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_a_fault_of_one_in_a_hundred_million_is_found_as_soon_as_exactly(seed):
    def slices_to_find(tracker):
        for noise in ["quiet"] * 10 + ["loud"] * 30:
            tracker.step({"Noise": noise})
            if tracker.belief("Pump")["failed"] > 0.9:
                break
        return tracker.slice

    network = typed(RARE_FAULT)
    assert slices_to_find(Filter(network)) == 25
    assert abs(slices_to_find(Filter(network, particles=500, seed=seed)) - 25) <= 1


def test_the_seed_and_a_saved_state_decide_all_that_follows():
    network = typed(RARE_FAULT)
    tracker, twin, other = (Filter(network, particles=100, seed=seed) for seed in (1, 1, 2))
    for one in (tracker, twin, other):
        one.step({"Noise": [0.3, 1]})
    assert tracker.beliefs() == twin.beliefs() != other.beliefs()
    other.restore(state.load(state.dump(tracker.save()), FilterState))
    for one in (tracker, other):
        one.step({"Noise": "loud"})
        one.skip(1000)
    assert tracker.beliefs() == other.beliefs()
    for unfit in (Filter(network), Filter(example("umbrella"), particles=100)):
        with pytest.raises(InputError, match="does not fit"):
            unfit.restore(tracker.save())


def test_particles_that_no_longer_hold_the_truth_say_so():
    tracker = Filter(typed(SECRET), particles=500)
    assert not tracker.lost_track
    for _ in range(20):
        tracker.step({f"Seen{n}": "1" for n in range(1, 31)})
    assert tracker.lost_track


def test_readings_that_contradict_the_model_soon_lose_the_track():
    network, rng = bench("valves10"), np.random.default_rng(0)
    observed = [node for node in network.nodes.values() if not node.name.startswith(("Valve", "Open"))]
    tracker, lost = Filter(network, particles=500), 0
    for _ in range(40):
        tracker.step({node.name: str(rng.choice(node.states)) for node in observed})
        lost += tracker.lost_track
    assert lost > 8


def test_a_state_that_was_dropped_is_not_taken_for_impossible():
    tracker = Filter(typed(SECRET), particles=500)
    tracker.step({f"Bit{n}": "1" for n in range(1, 31)})
    assert tracker.lost_track
    with pytest.raises(ImpossibleEvidence):
        tracker.step({"Seen1": "never"})
    assert (tracker.slice, tracker.belief("Seen1")["1"]) == (1, pytest.approx(0.6))


def test_forty_valves_are_forecast_by_their_own_rates():
    tracker = Filter(load_model(EXAMPLES / "forty-valves.toml"), particles=2000)
    tracker.skip(10**7)
    # In the steady state, as many valves stick as come free.
    assert tracker.belief("Valve20")["stuck_open"] == pytest.approx(86400 / 2e8, rel=0.1)


@pytest.mark.parametrize("options", [{"particles": 0}, {"particles": 10**9}, {"particles": 5, "seed": -1}])
def test_numbers_out_of_range_are_refused(options):
    with pytest.raises(InputError, match="between"):
        Filter(example("umbrella"), **options)
