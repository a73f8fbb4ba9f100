import itertools

import pytest

from edge import ImpossibleEvidence, load_model
from edge.core.errors import InputError
from edge.inference.query import beliefs, most_probable_explanation
from tests.support.networks import example, typed
from tests.support.shared import shared

APPLE_TREE = """
nodes.Sick = { states = ["yes", "no"], table = [0.1, 0.9] }
nodes.Dry = { states = ["yes", "no"], table = [0.1, 0.9] }
[nodes.Loses]
states = ["yes", "no"]
parents = ["Sick", "Dry"]
table = [[0.95, 0.05], [0.9, 0.1], [0.85, 0.15], [0.02, 0.98]]
"""


@pytest.mark.parametrize(
    ("findings", "expected"),
    [
        ({}, {"dysp": 0.43597, "xray": 0.11029, "either": 0.06483}),
        ({"dysp": 0}, {"bronc": 0.83397, "smoke": 0.63400, "xray": 0.16210}),
        (
            {"dysp": 0, "asia": 0, "smoke": 0, "xray": 1},
            {"bronc": 0.92160, "lung": 0.00386, "tub": 0.00193},
        ),
    ],
)
def test_the_chest_clinic_gives_the_published_beliefs(findings, expected):
    network = load_model(shared("models/public/dne/Asia.dne"))
    answer = beliefs(network, {name: network.nodes[name].states[i] for name, i in findings.items()})
    assert {name: answer[name][network.nodes[name].states[0]] for name in expected} == pytest.approx(
        expected, abs=6e-6
    )


def test_lost_leaves_point_to_sickness_and_drought():
    answer = beliefs(typed(APPLE_TREE), {"Loses": "yes"})
    assert (answer["Sick"]["yes"], answer["Dry"]["yes"]) == pytest.approx((0.493996, 0.469432), abs=1e-6)


def test_two_calls_make_burglary_plausible():
    answer = beliefs(example("burglary"), {"JohnCalls": "yes", "MaryCalls": "yes"})
    assert answer["Burglary"]["yes"] == pytest.approx(0.284172, abs=1e-6)


def test_the_best_explanation_is_a_joint_one():
    """Alone, each cause is less likely than not."""
    explanation = most_probable_explanation(typed(APPLE_TREE), {"Loses": "yes"})
    assert explanation.states == {"Sick": "yes", "Dry": "no", "Loses": "yes"}
    assert explanation.probability == pytest.approx(0.081 / 0.1832)


@pytest.mark.parametrize("ask", [beliefs, most_probable_explanation])
def test_contradictory_findings_are_refused(ask):
    with pytest.raises(ImpossibleEvidence, match="System=stuck_open"):
        ask(example("three-valves"), {"System": "stuck_open"})


def test_hundreds_of_findings_do_not_underflow():
    text = 'nodes.Cause = { states = ["a", "b"], table = [0.3, 0.7] }\n' + "".join(
        f'[nodes.S{i}]\nstates = ["a", "b"]\nparents = ["Cause"]\ntable = [[0.999, 0.001], [0.001, 0.999]]\n'
        for i in range(400)
    )
    findings = {f"S{i}": "ab"[i // 200] for i in range(400)}
    assert beliefs(typed(text), findings)["Cause"]["a"] == pytest.approx(0.3)


def test_a_grid_too_wide_for_memory_is_refused_but_its_corner_can_be_asked():
    text = "".join(
        f'[nodes.G{x}_{y}]\nstates = ["a", "b", "c"]\nrows = [{{ p = [0.2, 0.3, 0.5] }}]\n'
        f"parents = {[f'G{i}_{j}' for i, j in ((x - 1, y), (x, y - 1)) if min(i, j) >= 0]}\n"
        for x in range(20)
        for y in range(20)
    )
    network = typed(text)
    with pytest.raises(InputError, match=r"memory limit.*G\d+_\d+"):
        beliefs(network, {})
    assert beliefs(network, {}, ["G2_2"])["G2_2"]["b"] == pytest.approx(0.3)


def test_a_network_too_large_for_one_piece_is_answered_in_several():
    # A child for each pair ties all 18 roots together, in a table of 3^18 entries.
    text = "".join(
        f'nodes.R{n} = {{ states = ["a", "b", "c"], table = [0.5, 0.25, 0.25] }}\n' for n in range(18)
    )
    rows = '[{{ when = {{ R{0} = "a", R{1} = "a" }}, state = "yes" }}, {{ state = "no" }}]'
    both = 'nodes.C{0}_{1} = {{ states = ["yes", "no"], parents = ["R{0}", "R{1}"], rows = ' + rows + " }}\n"
    pairs = list(itertools.combinations(range(18), 2))
    network = typed(text + "".join(both.format(*pair) for pair in pairs))
    found = beliefs(network, {"C0_1": "yes"})
    assert list(found) == list(network.nodes)
    assert [found[name]["yes"] for name in ("C0_1", "C1_9", "C8_9")] == pytest.approx([1, 0.5, 0.25])
    with pytest.raises(InputError, match="memory limit"):
        beliefs(network, {f"C{a}_{b}": "no" for a, b in pairs})


def test_only_the_ratios_of_a_likelihood_count_at_any_size():
    for scale in (1e-310, 4e307):
        found = beliefs(typed(APPLE_TREE), {"Sick": [4 * scale, 1 * scale]})
        assert found["Sick"]["yes"] == pytest.approx(0.4 / 1.3)


def test_a_refusal_names_both_a_finding_and_the_parent_that_rules_it_out():
    text = '[nodes.A]\nstates = ["a", "b"]\ntable = [0.5, 0.5]\n'
    text += '[nodes.B]\nstates = ["a", "b"]\nparents = ["A"]\nrows = [{ copy = "A" }]\n'
    with pytest.raises(ImpossibleEvidence, match="A=a, B=b is impossible"):
        beliefs(typed(text), {"A": "a", "B": "b"})
