import math
import pickle
import tracemalloc

import numpy as np
import pytest

from edge import Filter, ImpossibleEvidence
from edge.core import state
from edge.core.errors import InputError
from edge.inference.conditioning import Conditioning
from edge.inference.filter import FilterState
from edge.inference.path import most_likely_path
from edge.inference.smoothing import expected_counts, smooth
from edge.inference.weights import Weights
from edge.model.graph import carried
from edge.model.network import Network, Node, Parent
from edge.profiles.loading import load_profile
from tests.support.networks import bench, example, random_evidence, random_network, typed

COIN = """
[nodes.Coin]
states = ["a", "b", "never"]
parents = ["Coin@prev"]
initial = [0.5, 0.5, 0]
rows = [{ copy = "Coin@prev" }]
[nodes.Toss]
states = ["a", "b", "not_a", "never"]
parents = ["Coin"]
table = [[0.9, 0.1, 0, 0], [0.1, 0.8, 0.1, 0], [0, 0, 0, 1]]
"""


def valves(count, coupled=False):
    """Each valve's sensor may also hear its neighbour."""
    return "".join(
        f"""
        [nodes.V{i}]
        states = ["ok", "open", "closed"]
        parents = ["V{i}@prev"]
        initial = "ok"
        table = [[0.9, 0.06, 0.04], [0.1, 0.9, 0], [0, 0, 1]]
        [nodes.S{i}]
        states = ["ok", "open", "closed"]
        parents = {[f"V{i}", f"V{(i + 1) % count}"][: 1 + coupled]}
        rows = [{{ copy = "V{i}" }}]
        """
        for i in range(count)
    )


def assert_same_beliefs(one, other):
    assert one.slice == other.slice
    for name, belief in one.beliefs().items():
        assert belief == pytest.approx(other.belief(name), abs=1e-11)


def test_umbrella_days_give_the_textbook_beliefs():
    tracker, rain = Filter(example("umbrella")), []
    for _ in range(40):
        tracker.step({"Umbrella": "yes"})
        rain.append(tracker.belief("Rain")["yes"])
    assert [*rain[:3], rain[-1]] == pytest.approx([0.818182, 0.883357, 0.894527, 0.896746], abs=1e-6)


def test_the_second_umbrella_day_sharpens_the_first():
    beliefs = smooth(example("umbrella"), [{}, {"Umbrella": "yes"}, {"Umbrella": "yes"}])
    assert beliefs["Rain"][1, 0] == pytest.approx(0.883357, abs=1e-6)


@pytest.mark.parametrize(
    ("slices", "expected"),
    [
        (100, [0.079013, 0.117659, 0.803328]),
        (500, [0.414569, 0.372292, 0.213139]),
        (1000, [0.523789, 0.433047, 0.043164]),
    ],
)
def test_three_valves_wear_out_as_published(slices, expected):
    stepped = Filter(example("three-valves"))
    skipped = stepped.fork()
    skipped.skip(slices)
    for _ in range(slices):
        stepped.step({})
    assert list(stepped.belief("System").values()) == pytest.approx(expected, abs=1e-6)
    assert_same_beliefs(stepped, skipped)


def test_a_replaced_valve_is_new_again():
    tracker = Filter(example("three-valves"))
    tracker.step({"System": "stuck_closed"})
    assert tracker.belief("V1")["stuck_closed"] > 0.99
    tracker.step({"Replaced1": "yes"})
    assert tracker.belief("V1")["ok"] == 1


def test_the_joint_belief_blames_the_right_valve_where_marginals_would_not():
    tracker = Filter(bench("valves3"))
    alone = tracker.fork()
    for reads_open in (2, 2, 0, 0, 0, 0):
        evidence = {f"Command{i}": "s0" for i in range(3)} | {"Flow": "s1"}
        evidence |= {f"Position{i}": "s1" if i == reads_open else "s0" for i in range(3)}
        tracker.step(evidence)
        a, b, c = (list(alone.belief(f"Valve{i}").values()) for i in range(3))
        alone.restore(FilterState(1, [Weights(np.log(np.kron(np.kron(a, b), c)), 0.0)], evidence))
    assert tracker.belief("Valve0")["s1"] == pytest.approx(0.99985, abs=1e-5)
    assert alone.belief("Valve0")["s1"] == pytest.approx(0.00076, abs=1e-5)


def walk(model, events):
    tracker, beliefs = Filter(example(model)), []
    for event in events.split():
        action, interval = event.split(":")
        tracker.step({"SeenAction": action, "SeenInterval": interval})
        beliefs.append(tracker.beliefs())
    return beliefs


def stride(interval):
    return "".join(f"{action}:{interval} " for action in ("left_up", "left_down", "right_up", "right_down"))


def likeliest(belief):
    return max(belief, key=belief.get)


def test_steady_walking_alternates_support_and_does_not_look_like_stumbling():
    beliefs = walk("walking-basic", stride("short") * 2)
    assert [likeliest(one["Support"]) for one in beliefs] == ["right", "both", "left", "both"] * 2
    assert max(one["Status"]["stumbling"] for one in beliefs) < 0.05


def test_actions_out_of_order_and_then_long_intervals_look_like_stumbling():
    events = stride("short") + "left_up:short right_up:short left_down:long right_down:long"
    assert walk("walking-basic", events)[-1]["Status"]["stumbling"] > 0.8


@pytest.mark.parametrize(("interval", "status"), [("long", "walking"), ("short", "running")])
def test_the_interval_tells_walking_from_running(interval, status):
    assert likeliest(walk("walking-extended", stride(interval) * 3)[-1]["Status"]) == status


def test_a_time_out_means_fallen_only_after_a_stumble_and_then_belief_spreads():
    same_foot_twice = "left_up:long left_down:long left_up:short "
    silence = "nothing:timed_out " * 6
    fell = walk("walking-extended", stride("long") * 2 + same_foot_twice + silence)
    assert likeliest(fell[-7]["Status"]) == "stumbling"
    assert fell[-6]["Status"]["fallen"] > 0.8
    assert all(0.3 < fell[-1]["Status"][status] < 0.7 for status in ("fallen", "stopped"))
    assert walk("walking-extended", stride("long") * 2 + silence)[-6]["Status"]["stopped"] > 0.9


def test_a_state_comes_back_exactly_after_a_hundred_thousand_contrary_slices():
    tracker = Filter(typed(COIN))
    for _ in range(100_000):
        tracker.step({"Toss": "a"})
    decided = tracker.fork()
    decided.step({"Toss": "not_a"})
    assert decided.belief("Coin") == {"a": 0, "b": 1, "never": 0}
    for _ in range(1000):
        tracker.step({"Coin": [9.0**-100, 1, 1]})
    assert tracker.belief("Coin") == pytest.approx({"a": 0.5, "b": 0.5, "never": 0}, abs=1e-6)
    assert tracker.belief("Toss")["not_a"] == pytest.approx(0.05, abs=1e-6)
    with pytest.raises(ImpossibleEvidence):
        tracker.step({"Toss": "never"})


@pytest.mark.parametrize("contrary", [{"Toss": "a"}, {"Coin": [1, 1e-300, 1]}])
def test_with_a_floor_a_state_comes_back_soon_and_a_true_zero_stays(contrary):
    tracker = Filter(typed(COIN), floor=True)
    for _ in range(3000):
        tracker.step(contrary)
    for _ in range(230):  # 8 to the power 230 is a little over 1e200.
        tracker.step({"Toss": "b"})
    assert tracker.belief("Coin")["b"] > 0.99
    with pytest.raises(ImpossibleEvidence):
        tracker.step({"Toss": "never"})


def test_a_floor_leaves_odds_above_it_exact():
    tracker = Filter(typed(COIN), floor=True)
    for _ in range(100):
        tracker.step({"Toss": "a"})
    assert tracker.belief("Coin")["b"] == pytest.approx(9.0**-100, rel=1e-9, abs=0)


def test_hindsight_weighs_evidence_beyond_the_range_of_floats():
    slices = [{}, *[{"Toss": "a"}] * 600, *[{"Toss": [1 / 81, 1, 1, 1]}] * 300, {"Toss": "not_a"}]
    network = typed(COIN)
    assert smooth(network, slices)["Coin"] == pytest.approx(np.tile([0, 1, 0], (902, 1)))
    assert {states["Coin"] for states in most_likely_path(network, slices).states} == {"b"}
    expected = math.log(0.5) + 601 * math.log(0.1) + 300 * math.log(0.9 + 0.1 / 81)
    assert expected_counts(network, [slices]).log_likelihood == pytest.approx(expected)


def test_tiny_likelihoods_in_one_slice_are_not_mistaken_for_impossible():
    tracker = Filter(typed(COIN))
    tracker.step({"Coin": [1e-200, 3e-200, 1], "Toss": [1e-250, 1e-250, 1e-250, 1]})
    assert tracker.belief("Coin") == pytest.approx({"a": 0.25, "b": 0.75, "never": 0})
    assert tracker.belief("Toss")["a"] == pytest.approx(0.3)


def test_a_large_joint_belief_keeps_states_far_below_the_range_of_floats():
    tracker = Filter(typed(valves(7, coupled=True)))
    for _ in range(5):
        tracker.step({"V0": [1e-200, 1e-200, 1], "V3": [1e-200, 1e-200, 1]})
    tracker.step({"S0": "open"})
    chain = np.linalg.matrix_power([[0.9, 0.06, 0.04], [0.1, 0.9, 0], [0, 0, 1]], 6)
    assert tracker.belief("V0")["open"] == 1
    assert tracker.belief("V3")["closed"] == 1
    assert list(tracker.belief("V5").values()) == pytest.approx(chain[0])


@pytest.mark.parametrize("finding", ["ok", [1, 0, 0], [0, 0, 0]])
def test_impossible_evidence_in_one_part_leaves_every_part_as_it_was(finding):
    tracker = Filter(typed(valves(3)))
    tracker.step({"S2": "closed"})
    before = tracker.beliefs()
    with pytest.raises(ImpossibleEvidence, match=r"S2=.* at slice 2"):
        tracker.step({"S0": "open", "S2": finding})
    assert (tracker.slice, tracker.beliefs()) == (1, before)


@pytest.mark.parametrize(
    ("evidence", "complaint"),
    [
        ({"Umbrela": "yes"}, 'Did you mean "Umbrella"'),
        ({"Umbrella": "yess"}, 'Did you mean "yes"'),
        ({"Umbrella": {"maybe": 1}}, 'no state "maybe"'),
        *(({"Rain": bad}, "2 likelihoods") for bad in ([1], [1, -1], [1, math.nan], [math.inf, 1], 1, None)),
    ],
)
def test_malformed_evidence_is_refused(evidence, complaint):
    with pytest.raises(InputError, match=complaint):
        Filter(example("umbrella")).step(evidence)


@pytest.mark.parametrize("finding", [[3, 1], (0.3, 0.1), np.array([0.75, 0.25]), {"no": 1, "yes": 3}])
def test_a_likelihood_counts_only_by_its_ratios(finding):
    tracker = Filter(example("umbrella"))
    tracker.step({"Umbrella": finding})
    assert tracker.belief("Rain")["yes"] == pytest.approx(2.8 / (2.8 + 1.4))


@pytest.mark.parametrize("seed", range(60))
def test_certain_findings_act_as_their_likelihoods_do(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, 2 + seed % 6)
    certain = Filter(network)
    weighed = certain.fork()
    for evidence in random_evidence(rng, network, 6)[1:]:
        names = [
            name
            for name in evidence
            if isinstance(evidence[name], str) and name not in carried(network.nodes)
        ]
        certain.step({name: evidence[name] for name in names})
        weighed.step({name: {evidence[name]: 1.0} for name in names})
        assert_same_beliefs(certain, weighed)


@pytest.mark.parametrize("seed", range(20))
def test_skipping_is_stepping_without_evidence(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, 2 + seed % 6)
    stepped = Filter(network, random_evidence(rng, network, 1)[0])
    skipped = stepped.fork()
    for slices in (0, 1, 45, 20, 45):
        skipped.skip(slices)
        for _ in range(slices):
            stepped.step({})
        assert_same_beliefs(stepped, skipped)


def test_a_hundred_million_slices_lead_to_the_steady_state():
    tracker = Filter(bench("valves10"))
    tracker.skip(10**8)
    # The transition matrix is symmetric, so its steady state is even.
    assert list(tracker.belief("Valve7").values()) == pytest.approx([1 / 3] * 3, abs=1e-12)


def test_a_network_too_entangled_for_matrices_is_stepped_until_it_settles():
    text = "".join(
        f'[nodes.N{i}]\nstates = ["a", "b"]\nparents = ["N{(i + 1) % 11}@prev"]\ninitial = "a"\n'
        "table = [[0.7, 0.3], [0.1, 0.9]]\n"
        for i in range(11)
    )
    tracker = Filter(typed(text))
    tracker.skip(10**8)
    assert tracker.belief("N4")["a"] == pytest.approx(0.25)


def test_an_input_that_is_conditioned_on_gives_what_its_likelihood_gives():
    rng = np.random.default_rng(0)
    nodes = {"Mode": Node("Mode", ("a", "b", "c"), (), np.array([0.2, 0.3, 0.5]))}
    for name, other in ("XY", "YZ", "ZX"):
        parents = (Parent(other, True), Parent("Mode"))
        table, initial = rng.dirichlet([1] * 4, (4, 3)), rng.dirichlet([1] * 4, 3)
        nodes[name] = Node(name, ("0", "1", "2", "3"), parents, table, initial)
    network = Network(nodes)
    assert Conditioning(nodes).input is nodes["Mode"]
    certain = [{"Mode": mode, "X": rng.random(4).tolist()} for mode in "ab" * 20 + "c"] + [{}]
    weighed = [one | {"Mode": {one["Mode"]: 1.0}} if one else one for one in certain]
    one, other = Filter(network), Filter(network)
    for given, same in zip(certain, weighed, strict=True):
        one.step(given)
        other.step(same)
        assert_same_beliefs(one, other)
    one, other = expected_counts(network, [certain]), expected_counts(network, [weighed])
    assert one.log_likelihood == pytest.approx(other.log_likelihood)
    for name in nodes:
        assert one.tables[name] == pytest.approx(other.tables[name])


@pytest.mark.parametrize("heard", ["feet", "waist", "both"])
def test_usual_slices_of_the_fall_network_give_what_their_likelihoods_give(heard):
    """The first go by one matrix and without idle links, and the second by the whole network's plan."""
    rng, network = np.random.default_rng(1), load_profile("fall").network
    feet = {"Load": ["none", "light", "full"], "Action": ["none", "left_up"], "Unloading": ["none"]}
    waist = {"Posture": ["upright", "down"], "Look": ["none"] * 4 + ["first"], "Blow": ["no"] * 4 + ["yes"]}
    choices = {"Heard": [heard], **(feet if heard != "waist" else {}), **(waist if heard != "feet" else {})}
    certain = [{name: str(rng.choice(states)) for name, states in choices.items()} for _ in range(40)]
    weighed = [{name: {state: 1.0} for name, state in one.items()} for one in certain]
    for sequence in (certain, weighed):
        sequence[20]["Fallen"] = (0.2, 1.0)
    one, other = Filter(network), Filter(network)
    for given, same in zip(certain, weighed, strict=True):
        one.step(given)
        other.step(same)
        assert_same_beliefs(one, other)
    one, other = (expected_counts(network, [[{}, *sequence]]) for sequence in (certain, weighed))
    assert one.log_likelihood == pytest.approx(other.log_likelihood)
    for name in network.nodes:
        assert one.tables[name] == pytest.approx(other.tables[name], abs=1e-9)


def test_a_network_whose_matrix_would_be_too_large_to_make_is_filtered_without_it():
    rng, past = np.random.default_rng(0), tuple(Parent(f"C{n}", True) for n in range(7))
    nodes = {
        f"H{n}": Node(
            f"H{n}", tuple("abcdefghijklmnopqrst"), past, rng.dirichlet([1] * 20, [2] * 7), np.eye(20)[0]
        )
        for n in range(4)
    }
    for n in range(7):
        parents = (Parent(f"H{n % 4}"), Parent(f"H{(n + 1 + n // 4) % 4}"))
        nodes[f"C{n}"] = Node(f"C{n}", ("a", "b"), parents, np.full((20, 20, 2), [0.3, 0.7]))
    tracker = Filter(Network(nodes))
    tracker.step({})
    assert tracker.belief("C3")["a"] == pytest.approx(0.3)


def test_a_fork_goes_its_own_way():
    tracker = Filter(example("umbrella"))
    evidence = {"Umbrella": "yes"}
    tracker.step(evidence)
    fork = tracker.fork()
    evidence["Umbrella"] = "no"
    fork.step(evidence)
    assert tracker.beliefs() == {
        "Rain": pytest.approx({"yes": 9 / 11, "no": 2 / 11}),
        "Umbrella": {"yes": 1, "no": 0},
    }
    assert fork.belief("Rain")["yes"] < 0.2


@pytest.mark.parametrize("seed", range(10))
def test_a_restored_filter_has_the_same_beliefs_bit_for_bit(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, 5)
    first, *later = random_evidence(rng, network, 5)
    tracker = Filter(network, first)
    for evidence in [*later, {}]:
        restored = Filter(network)
        restored.restore(state.load(state.dump(tracker.save()), FilterState))
        assert restored.beliefs() == tracker.beliefs()
        restored.step(evidence)
        tracker.step(evidence)
        assert restored.beliefs() == tracker.beliefs()


@pytest.mark.parametrize("seed", range(6))
def test_evidence_that_another_filter_has_seen_gives_the_same_beliefs_bit_for_bit(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, 5)
    slices = random_evidence(rng, network, 8)
    fresh, used = Filter(network, slices[0]), Filter(network, slices[0])
    other = used.fork()
    for evidence in slices[1:]:
        other.step(evidence)
        other.beliefs()
    for evidence in slices[1:]:
        fresh.step(evidence)
        used.step(evidence)
        assert used.beliefs() == fresh.beliefs()


def test_evidence_that_never_repeats_takes_no_more_memory_than_is_set_aside():
    tracker = Filter(example("umbrella"))
    tracemalloc.start()
    for number in range(1, 3000):
        tracker.step({"Umbrella": (1.0, 1 / number)})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**20


def test_a_filter_can_be_sent_to_another_process():
    tracker = Filter(example("three-valves"))
    tracker.skip(100)
    assert pickle.loads(pickle.dumps(tracker)).beliefs() == tracker.beliefs()


def test_the_state_of_another_model_is_refused():
    other = Filter(typed(COIN))
    other.step({})
    with pytest.raises(InputError, match="does not fit"):
        Filter(example("umbrella")).restore(other.save())


def test_fifty_independent_valves_cost_fifty_times_one():
    one, fifty = (Filter(typed(valves(count))).cost for count in (1, 50))
    assert (fifty.joint_states, fifty.multiply_adds) == (150, 50 * one.multiply_adds)


@pytest.mark.parametrize("count", [15, 50])
def test_a_model_beyond_the_memory_limit_is_refused_with_its_nodes(count):
    with pytest.raises(InputError, match=r"limit of 256 MiB.*V3, V4") as refusal:
        Filter(typed(valves(count, coupled=True) + COIN))
    assert "Coin" not in str(refusal.value)


def test_memory_stays_flat_whatever_is_observed_and_however_far_ahead():
    network = bench("valves6")
    tracker, rng = Filter(network), np.random.default_rng(1)
    sensors = [name for name in network.nodes if name.startswith(("Command", "Position"))]

    def used_after(slices):
        for number in range(slices):
            tracker.step({name: "s1" for name in sensors if rng.random() < 0.5})
            tracker.belief("Open2")
            if number % 50 == 0:
                tracker.skip(int(rng.integers(20, 1000)))
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        assert -used_after(300) + used_after(1000) < 50_000
    finally:
        tracemalloc.stop()
