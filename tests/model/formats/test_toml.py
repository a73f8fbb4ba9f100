import math
from dataclasses import astuple, replace

import numpy as np
import pytest
from scipy.linalg import expm

from edge import load_model
from edge.core.errors import InputError
from edge.model.formats import toml
from tests.support.networks import example, random_network, typed

INPUTS = """
nodes.A = { states = ["x", "y", "z"], table = { x = 0.5, "*" = "rest" } }
nodes.B = { states = ["x", "y"], table = [[0.5, 0.5]] }
"""


def node(body, parents='["A", "B"]', states='["x", "y", "z"]', slice_s=None):
    return typed(f"{INPUTS}[nodes.N]\nstates = {states}\nparents = {parents}\n{body}", slice_s).nodes["N"]


def test_the_last_parent_changes_fastest():
    table = node(
        "table = [[1, 0], [0.9, 0.1], [0.8, 0.2], [0.7, 0.3], [0.6, 0.4], [0, 1]]", states='["p", "q"]'
    ).table
    assert table[:, :, 0].tolist() == [[1, 0.9], [0.8, 0.7], [0.6, 0]]


def test_the_first_matching_row_wins():
    rows = """rows = [
      { when = { A = "x", B = "y" }, p = { y = 0.8, "*" = "rest" } },
      { when = { A = ["x", "z"], B = "*" }, p = { z = "rest", x = 0.25 } },
      { when = { B = "!x" }, p = [0.2, 0.3, 0.5] },
      { p = { "*" = 0.05, y = "rest" } },
    ]"""
    expected = [
        [[0.25, 0, 0.75], [0.1, 0.8, 0.1]],
        [[0.05, 0.9, 0.05], [0.2, 0.3, 0.5]],
        [[0.25, 0, 0.75]] * 2,
    ]
    assert node(rows).table == pytest.approx(np.array(expected))


def test_logic_is_written_as_data():
    rows = 'rows = [{ when = { A = "z", B = "y" }, at_least = 1, state = "z" }, { copy = "A" }]'
    assert node(rows).table.argmax(axis=-1).tolist() == [[0, 2], [1, 2], [2, 2]]
    noisy = node('rows = [{ copy = "B", keep = 0.9 }]', parents='["B"]', states='["y", "z", "x"]')
    assert noisy.table == pytest.approx(np.array([[0.05, 0.05, 0.9], [0.9, 0.05, 0.05]]))


@pytest.mark.parametrize(
    "initial",
    ['"y"', "{ y = 1 }", "[0, 1, 0]", "[[0, 1, 0]]", "[[0, 1, 0], [0, 1, 0]]", '[{ state = "y" }]'],
)
def test_slice_zero_can_be_written_in_any_form(initial):
    read = node(f'initial = {initial}\nrows = [{{ state = "x" }}]', parents='["N@prev", "B"]')
    assert read.initial.tolist() == [[0, 1, 0]] * 2


@pytest.mark.parametrize("slice_s", [0.01, 1, 500])
def test_rates_and_durations_become_the_matrix_exponential(slice_s):
    body = """initial = "x"
    rows = [{ when = { A = "z" }, state = "x" }]
    transitions = [
      { from = "x", to = "y", when = { A = "y" }, rate_per_s = 3 },
      { from = "x", to = { y = 3, z = 1 }, mean_s = 10 },
      { from = "!x", to = "*", mean_s = 2 },
    ]"""
    table = node(body, parents='["A", "N@prev"]', slice_s=slice_s).table
    for case, to_y in enumerate([0.075, 3]):
        rates = np.array([[-to_y - 0.025, to_y, 0.025], [0.25, -0.5, 0.25], [0.25, 0.25, -0.5]])
        assert table[case] == pytest.approx(expm(rates * slice_s), abs=1e-12)
    assert table[2].tolist() == [[1, 0, 0]] * 3


def test_a_tiny_rate_keeps_its_digits_and_an_absent_one_is_zero():
    body = 'initial = "x"\ntransitions = [{ from = "x", to = "y", mean_s = 1e18 }]'
    table = node(body, parents='["N@prev"]', slice_s=0.5).table
    assert table[0, 1] == pytest.approx(-math.expm1(-0.5e-18), rel=1e-12, abs=0)
    assert table[1:].tolist() == [[0, 1, 0], [0, 0, 1]]


ANY_ROW = 'rows = [{ state = "x" }]'
LASTING = {"parents": '["N@prev"]', "slice_s": 1}


@pytest.mark.parametrize(
    ("body", "options", "cause"),
    [
        ("table = [[1, 0, 0], [0.5, 0.4, 0]]", {"parents": '["B"]'}, r"row 2 \(B=y\) sums to 0.9\."),
        ("table = [[1, 0, 0], [1.5, -0.5, 0]]", {"parents": '["B"]'}, "1.5, which is not a probability"),
        ("table = [nan, 0, 1]", {"parents": "[]"}, "nan, which is not a probability"),
        ("table = [[1, 0, 0]]", {}, "has 1 row.* needs 6 of 3"),
        ("table = [[1, 0], [0, 1], [1, 0]]", {"parents": '["B"]'}, "needs 2 of 3"),
        ("table = [[1, 0, 0], [1, 0]]", {}, "row 2 has 2 numbers"),
        ('table = [1, 0, "0"]', {"parents": "[]"}, "where a number belongs"),
        ("table = []", {}, "needs 6 of 3"),
        ("", {}, 'needs either "table"'),
        ("tabel = []", {}, 'Did you mean "table"'),
        (ANY_ROW, {"parents": '["a"]'}, 'parent "a" is not defined. Did you mean "A"'),
        (ANY_ROW, {"parents": '["N@last"]'}, "NAME@prev"),
        (ANY_ROW, {"parents": '["A", "A"]'}, "given 2 times"),
        (ANY_ROW, {"parents": '["N"]'}, "cycle, N -> N"),
        (ANY_ROW, {"parents": '["N@prev"]'}, 'needs "initial"'),
        (ANY_ROW, {"states": '["x", "x"]'}, "given 2 times"),
        (ANY_ROW, {"states": "[]"}, "has 0 states"),
        (ANY_ROW + "\nedges = [0, 2, 1, 3]", {}, "ascending or descending"),
        (ANY_ROW + "\nvalues = [1]", {}, "one per state"),
        ('rows = [{ when = { A = "x" }, state = "x" }]', {}, "no row matches A=y, B=x"),
        ('rows = [{ state = "x" }, { when = { A = "x" }, state = "y" }]', {}, "rows 2: never applies"),
        ('rows = [{ when = { C = "x" }, state = "x" }]', {}, '"C" is not one of the parents'),
        ('rows = [{ when = { B = "z" }, state = "x" }]', {}, 'B: there is no state "z"'),
        ("rows = [{ p = { x = 0.5 } }]", {}, "rows 1: sums to 0.5"),
        ('rows = [{ p = { x = 0.6, y = 0.6, z = "rest" } }]', {}, "sums to 1.2"),
        ('rows = [{ state = "x", copy = "A" }]', {}, "exactly one of"),
        ('rows = [{ copy = "A" }]', {"states": '["x", "y"]'}, 'to copy A: there is no state "z"'),
        ("transitions = []", {}, 'add "N@prev"'),
        ("transitions = []", {"parents": '["N@prev"]'}, "Set slice_s"),
        ('transitions = [{ from = "x", to = "y" }]', LASTING, "exactly one of"),
        ('transitions = [{ from = "x", to = "y", mean_s = 0 }]', LASTING, "mean_s"),
        ('transitions = [{ from = "x", to = "x", mean_s = 1 }]', LASTING, "never applies"),
    ],
)
def test_a_faulty_node_is_refused_with_file_node_and_cause(body, options, cause):
    with pytest.raises(InputError, match=f'^model.toml: node "N".*{cause}'):
        node(body, **options)


def test_an_enormous_table_is_refused_before_it_is_made():
    roots = "".join(f'nodes.R{i} = {{ states = {list("abcdefghij")}, table = "a" }}\n' for i in range(12))
    with pytest.raises(InputError, match=r'node "N".*1,000,000,000,000 entries'):
        typed(f'{roots}[nodes.N]\nstates = ["x"]\nparents = {[f"R{i}" for i in range(12)]}\n{ANY_ROW}')


def test_a_misspelt_section_is_refused(tmp_path):
    (path := tmp_path / "model.toml").write_text(INPUTS + "[decision.D]\n")
    with pytest.raises(InputError, match='Did you mean "decisions"'):
        load_model(path)


def assert_round_trip(network):
    again = typed(toml.write(network))
    for section in ("nodes", "decisions", "utilities"):
        written, read = (
            [astuple(item) for item in getattr(one, section).values()] for one in (network, again)
        )
        np.testing.assert_equal(read, written)


@pytest.mark.parametrize("name", ["walking-extended", "three-valves", "valve-decision"])
def test_examples_survive_writing_and_reading(name):
    assert_round_trip(example(name))


@pytest.mark.parametrize("seed", range(10))
def test_random_networks_with_awkward_names_survive_writing_and_reading(seed):
    network = random_network(np.random.default_rng(seed), 5)
    odd = replace(
        node("table = [1e-300, 0, 1]", parents="[]"),
        name='a.b "c"\\ é',
        states=("*", "!\n", "\x7f😀"),
        edges=(math.inf, 1.0, 0.0, -math.inf),
        values=(3.0, 2.0, 1.0),
        title="'''",
    )
    assert_round_trip(replace(network, nodes={**network.nodes, odd.name: odd}))


@pytest.mark.parametrize("form", ["table = {}", "rows = [{{ p = {} }}]"])
def test_rows_may_be_rounded_but_not_wrong(form):
    for third in (0.333, 0.3333, 0.333333):
        assert node(form.format([third] * 3), parents="[]").table == pytest.approx([1 / 3] * 3, abs=1e-15)
    assert node(form.format([0.167, 0.167, 0.667]), parents="[]").table == pytest.approx(
        [167 / 1001, 167 / 1001, 667 / 1001]
    )
    for slip in ([0.33, 0.33, 0.33], [0.997, 0.001, 0.001], [0.9999, 0.001, 0], [0.333, 0.333, 0.332]):
        with pytest.raises(InputError, match="sums to"):
            node(form.format(slip), parents="[]")


CHAIN = """
repeat = 3
nodes.A1 = { states = ["x", "y"], table = [0.9, 0.1] }
nodes."A{n}" = { title = "link {n}", states = ["x", "y"], parents = ["A{n-1}"], rows = [{ copy = "A{n-1}" }] }
nodes.All = { states = ["x", "y"], parents = ["A{n}"], rows = [{ state = "x" }] }
"""


def test_repeat_makes_a_node_and_a_parent_for_each_number_unless_it_is_written_out():
    nodes = typed(CHAIN).nodes
    parents = {name: [parent.name for parent in node.parents] for name, node in nodes.items()}
    assert parents == {"A1": [], "A2": ["A1"], "A3": ["A2"], "All": ["A1", "A2", "A3"]}
    assert nodes["A3"].title == "link 3"


@pytest.mark.parametrize("count", ["0", "1001", "2.5", "true", '"3"'])
def test_a_bad_repeat_is_refused(count):
    with pytest.raises(InputError, match="repeat must be a whole number from 1 to 1,000"):
        typed(CHAIN.replace("repeat = 3", f"repeat = {count}"))
