import json

import numpy as np
import pytest

from edge import Filter
from edge.core.errors import InputError
from edge.inference.query import beliefs
from edge.model.linking import linked, suggested_links
from edge.model.network import Network, Node, Parent
from tests.support.command import edgemon
from tests.support.networks import EXAMPLES


def drawn(**parents):
    """A static network of two-state nodes with random tables."""
    rng = np.random.default_rng(5)
    nodes = {}
    for name, text in parents.items():
        links = tuple(map(Parent, text.split()))
        nodes[name] = Node(name, ("a", "b"), links, rng.dirichlet([1, 1], (2,) * len(links)))
    return Network(nodes)


def test_the_first_step_gives_the_beliefs_of_the_network_as_drawn():
    # The past copies depend on each other, the present ones do not, and a sensor sees both slices.
    network = drawn(A0="", B0="A0", A1="A0", B1="B0 A0", Seen="B1 A0", Echo="B0")
    findings = {"Seen": "a", "Echo": "b"}
    tracker = Filter(linked(network, {"A0": "A1", "B0": "B1"}))
    assert tracker.belief("B1") == pytest.approx(beliefs(network, {})["B0"])
    tracker.step(findings)
    for name in ("A1", "B1"):
        assert tracker.belief(name) == pytest.approx(beliefs(network, findings)[name])


def test_a_chain_of_links_carries_two_slices():
    network = drawn(X0="", X1="X0", X2="X0 X1")
    tracker = Filter(linked(network, {"X0": "X1", "X1": "X2"}))
    for state in "abb":
        tracker.step({"X2": state})
    tracker.step({"X2": "a"})
    tracker.step({})
    assert tracker.belief("X2")["a"] == pytest.approx(network.nodes["X2"].table[1, 0, 0])


@pytest.mark.parametrize(
    ("links", "message"),
    [
        ({"Old": "Nwe"}, 'Did you mean "New"?'),
        ({"New": "Old"}, "Write Old=New"),
        ({"Old": "Old"}, "go round in a circle"),
        ({"Old": "New", "Other": "New"}, "more than one past copy"),
        ({"Old": "Wide"}, r"states must match, in order, but are \(a, b\) and \(a, b, c\)"),
        ({"Old": "New", "Late": "Other"}, '"Between" leads to the past copy "Late"'),
    ],
)
def test_links_that_cannot_hold_are_refused(links, message):
    nodes = drawn(Old="", New="Old", Other="", Between="Old", Late="Between").nodes
    wide = Node("Wide", ("a", "b", "c"), (), np.full(3, 1 / 3))
    with pytest.raises(InputError, match=message):
        linked(Network({**nodes, "Wide": wide}), links)


@pytest.mark.parametrize(
    "pair",
    ["Rain0 Rain1", "Rain_t0 Rain_t1", "Rain Rain1", "Rain_t_1 Rain_t", "PastRain Rain", "rain_prev Rain",
     "Rain RainNext", "Rain_t_minus_1 Rain_t", "OldRain NewRain", "Raint_0 Raint_1"],
)  # fmt: skip
def test_names_that_mark_time_are_suggested_as_pairs(pair):
    past, present = pair.split()
    assert suggested_links(drawn(**{past: "", present: past, "Umbrella": present})) == {past: present}


def test_numbered_sensors_are_not_mistaken_for_slices():
    assert suggested_links(drawn(Leak="", Sensor1="Leak", Sensor2="Leak")) == {}


def test_show_suggests_the_links_and_then_reports_what_is_carried():
    text = edgemon("model", "show", EXAMPLES / "pump.dne").stdout
    assert "0, 2.8, 7.1, inf" in text
    options = text.splitlines()[-1].partition("add: ")[2].split()
    shown = json.loads(edgemon("model", "show", EXAMPLES / "pump.dne", *options, "--json").stdout)
    assert (shown["carried"], shown["cost"]["joint_states"], shown["suggested_links"]) == (["Bearing"], 2, {})
    assert ["Bearing@prev", "Bearing"] in shown["links"]
