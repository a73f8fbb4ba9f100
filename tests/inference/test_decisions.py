import itertools
import math

import numpy as np
import pytest

from edge import ImpossibleEvidence
from edge.core.errors import InputError
from edge.inference.decisions import Adviser, solve
from edge.inference.query import beliefs
from edge.model.checks import checked
from edge.model.network import Decision, Network, Node, Parent, Utility
from edge.profiles.loading import load_profile
from tests.support.networks import example, random_table, typed

UMBRELLA = """
nodes.Weather = { states = ["dry", "rain"], table = [0.7, 0.3] }
decisions.Umbrella = { states = ["take", "leave"], parents = ["Forecast"] }
utilities.Comfort = { parents = ["Weather", "Umbrella"], table = [20, 100, 70, 0] }
[nodes.Forecast]
states = ["sunny", "cloudy", "rainy"]
parents = ["Weather"]
table = [[0.7, 0.2, 0.1], [0.15, 0.25, 0.6]]
"""


def test_on_a_sunny_forecast_the_umbrella_stays_at_home():
    strategy = solve(typed(UMBRELLA), {"Forecast": "sunny"})
    [advice] = strategy.policies["Umbrella"]
    assert (advice.best, strategy.expected_utility) == ("leave", pytest.approx(91.5888, abs=1e-4))
    assert advice.utilities["take"] == pytest.approx(20 + 50 * 0.084112, abs=1e-4)
    assert beliefs(typed(UMBRELLA), {"Forecast": "sunny"})["Weather"]["rain"] == pytest.approx(
        0.084112, abs=1e-6
    )


def test_the_policy_covers_every_forecast():
    strategy = solve(typed(UMBRELLA), {})
    policy = {advice.known["Forecast"]: advice.best for advice in strategy.policies["Umbrella"]}
    assert policy == {"sunny": "leave", "cloudy": "leave", "rainy": "take"}
    assert strategy.expected_utility == pytest.approx(77)


def random_diagram(rng):
    """Variables are made in an order in which they could happen, and stored in another."""
    nodes, decisions, sizes = {}, {}, {}
    for number, kind in enumerate(rng.permutation(list("CCCCCDDD"))):
        name, size = f"{kind}{number}", int(rng.integers(2, 4))
        states, parents = tuple(map(str, range(size))), [other for other in sizes if rng.random() < 0.4]
        if kind == "D":
            decisions[name] = Decision(name, states, tuple(parents))
        else:
            table = random_table(rng, (*map(sizes.get, parents), size))
            nodes = {name: Node(name, states, tuple(map(Parent, parents)), table), **nodes}
        sizes[name] = size
    utilities = {}
    for name in ("U", "V", "W"):
        parents = tuple(map(str, rng.choice(list(sizes), rng.integers(0, 4), replace=False)))
        utilities[name] = Utility(
            name, parents, np.asarray(rng.normal(0, 100, list(map(sizes.get, parents))))
        )
    return checked(Network(nodes, decisions, utilities)), sizes


def probability_and_utility(network, world):
    nodes, utilities = network.nodes.values(), network.utilities.values()
    probability = math.prod(n.table[*(world[p.name] for p in n.parents), world[n.name]] for n in nodes)
    return probability, sum(u.table[*(world[p] for p in u.parents)] for u in utilities)


def decision_tree_value(network, sizes, order, world):
    if not order:
        return math.prod(probability_and_utility(network, world))
    name, *rest = order
    values = (decision_tree_value(network, sizes, rest, world | {name: i}) for i in range(sizes[name]))
    return max(values) if name in network.decisions else sum(values)


@pytest.mark.parametrize("seed", range(25))
def test_random_diagrams_agree_with_the_whole_decision_tree(seed):
    network, sizes = random_diagram(np.random.default_rng(seed))
    known = [name for decision in network.decisions.values() for name in (*decision.parents, decision.name)]
    best = decision_tree_value(network, sizes, list(dict.fromkeys([*known, *sizes])), {})
    strategy = solve(network, {})
    assert strategy.expected_utility == pytest.approx(best, abs=1e-9)

    followed, promised = 0.0, dict.fromkeys(network.decisions, 0.0)
    for case in itertools.product(*(range(sizes[name]) for name in network.nodes)):
        world, chosen = dict(zip(network.nodes, case, strict=True)), {}
        for name, policy in strategy.policies.items():
            applying = (a for a in policy if all(world[n] == int(state) for n, state in a.known.items()))
            advice = next(applying, policy[0])
            world[name], chosen[name] = int(advice.best), advice.utilities[advice.best]
        probability, utility = probability_and_utility(network, world)
        followed += probability * utility
        promised = {name: promised[name] + probability * chosen[name] for name in promised}
    assert [followed, *promised.values()] == pytest.approx([best] * 4, abs=1e-9)


def test_an_inspection_report_counts_once_the_inspection_is_given():
    network = example("valve-decision")
    strategy = solve(network, {"Action": "inspect", "Report": "valve_fault"})
    assert [advice.best for advice in strategy.policies["FollowUp"]] == ["replace"]
    assert strategy.expected_utility == pytest.approx(-80 - 900)
    with pytest.raises(InputError, match='depends on the decision "Action"'):
        solve(network, {"Report": "valve_fault"})
    with pytest.raises(ImpossibleEvidence):
        solve(network, {"Action": "wait", "Report": "sound"})


@pytest.mark.parametrize(("stuck", "action"), [(0.001, "wait"), (0.3, "inspect"), (0.999, "replace")])
def test_the_advice_follows_the_valve_profiles_belief(stuck, action):
    belief = dict.fromkeys(load_profile("valve").network.nodes["Health"].states, 0.0)
    adviser = Adviser(example("valve-decision"), "Action", ["Condition"])
    assert adviser.advise({"Condition": belief | {"ok": 1 - stuck, "stuck_open": stuck}}).best == action


@pytest.mark.parametrize(
    ("decision", "node", "complaint"),
    [
        ("Acton", "Condition", 'Did you mean "Action"'),
        ("FollowUp", "Condition", "must come first"),
        ("Action", "Report", "no prior to replace"),
        ("Action", "Health", 'no node "Health"'),
    ],
)
def test_advice_that_cannot_be_given_is_refused_at_load(decision, node, complaint):
    with pytest.raises(InputError, match=complaint):
        Adviser(example("valve-decision"), decision, [node])


def test_a_network_without_decisions_is_refused():
    with pytest.raises(InputError, match="at least one decision"):
        solve(example("burglary"), {})
