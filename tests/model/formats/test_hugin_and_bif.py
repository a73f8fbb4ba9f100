import math

import numpy as np
import pytest

from tests.support.models import loaded, refusal

HUGIN = """net { name = "50% done"; }  % a "comment
discrete node A { states = ("<12%" "a (b)"); }
node B { label = "Level"; subtype = interval; states = ("" ""); state_values = (0 5 infinity); }
node C { subtype = boolean; states = (); }
decision D { states = ("go" "stay"); }
utility U { }
potential (A) { data = (1 3); }
potential (B | A) { model_nodes = (); model_data = (if (A == "<12%", 1, 7)); data = ((1 0) (0 1)); }
potential (C | A B) { data = (((0.1 0.9) (0 0)) ((0 0) (0.4 0.6))); }
potential (D | B) { }
potential (U | D C) { data = ((1 2) (3 4)); }
"""
BIF = """network "Dog problem" { property "source = a book"; }
variable "light-on" { type discrete[2] { "true" "false" }; property "position = (1, 2)"; }
variable Age { type discrete [ 3 ] { <5, 5-12, 12+ }; }
variable table { type discrete [ 2 ] { very low, >=7.5 }; }
probability ( "light-on" ) { table .25 .75 ; }  // two values
probability ( Age "light-on" ) { table 0.1 0.2 0.3 0.4 0.6 0.4; }
probability ( table | Age, light-on ) {
  default 0.5, 0.5;
  (12+, false) 1., 0;
}
"""


@pytest.mark.parametrize("text", [HUGIN, f"class Plant {{ inputs = ();\n{HUGIN.partition(chr(10))[2]}}}"])
def test_a_hugin_diagram_is_read_whole(tmp_path, text):
    network = loaded(tmp_path / "model.net", text)
    a, b, c = network.nodes.values()
    assert (a.states, a.table.tolist()) == (("<12%", "a (b)"), [0.25, 0.75])
    assert (b.states, b.edges, b.title) == (("0 to 5", "5 to inf"), (0, 5, math.inf), "Level")
    assert c.states == ("false", "true")
    assert c.table[..., 0].tolist() == [[0.1, 0.5], [0.5, 0.4]]
    assert network.decisions["D"].parents == ("B",)
    assert network.utilities["U"].table.tolist() == [[1, 2], [3, 4]]
    assert sorted(note.split()[-1] for note in network.notes) == ["A.", "B.", "C."]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("node C", "continuous node C", 'line 4: node "C": continuous nodes are not supported'),
        ("utility U", "function U", 'line 6: node "U": function nodes are not supported'),
        ("utility U", "instance U : Plant (a = b; c)", 'line 6: "U": instances of classes'),
        (" data = ((1 0) (0 1));", "", 'line 8: node "B": has an expression (model_data) but no table'),
        ("(0.1 0.9)", "(0 0)", 'line 9: node "C": has no probabilities for A=<12%, B=0 to 5'),
        ("data = (1 3)", "dta = (1 3)", 'line 7: node "A": its potential has "dta" but no "data"'),
        ("potential (U", "% (U", 'line 6: node "U": has no potential'),
        ("potential (A)", "potential (A B)", "line 7: a potential is for one node"),
    ],
)
def test_a_hugin_refusal_names_line_node_and_feature(tmp_path, old, new, message):
    assert message in refusal(tmp_path / "model.net", HUGIN.replace(old, new))


def test_bif_takes_the_names_and_table_forms_of_other_tools(tmp_path):
    light, age, table = loaded(tmp_path / "model.bif", BIF).nodes.values()
    assert (light.name, light.table.tolist()) == ("light-on", [0.25, 0.75])
    assert (age.states, age.table.tolist()) == (("<5", "5-12", "12+"), [[0.1, 0.3, 0.6], [0.2, 0.4, 0.4]])
    assert table.states == ("very low", ">=7.5")
    assert table.table[..., 0].tolist() == [[0.5, 0.5], [0.5, 0.5], [0.5, 1]]


def test_a_bif_table_runs_over_its_last_parent_fastest(tmp_path):
    first = np.arange(1, 13) / 20
    text = "network n {}\n" + "".join(
        f"variable {name} {{ type discrete [{size}] {{ {', '.join('xyz'[:size])} }}; }}\n"
        + (f"probability ({name}) {{ table 1{' 0' * (size - 1)}; }}\n" if name != "D" else "")
        for name, size in {"A": 2, "B": 3, "C": 2, "D": 2}.items()
    )
    text += f"probability (D | A, B, C) {{ table {' '.join(f'{p:g}' for p in [*first, *1 - first])}; }}"
    np.testing.assert_allclose(loaded(tmp_path / "model.bif", text).nodes["D"].table[..., 0].ravel(), first)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.6 0.4;", "0.6;", 'line 6: node "Age": its table has 5 entries, and needs 6'),
        ("1., 0", "1., O", 'line 9: "O" is not a number'),
        ("(12+,", "(12,", 'line 9: node "table": "12" is no state of "Age". Did you mean "12+"?'),
        ("default", "(12+, false)", 'line 9: node "table": the row (12+, false) stands twice'),
        ("default 0.5, 0.5;", "", 'line 7: node "table": has no probabilities for Age=<5, light-on=true'),
        ("default 0.5, 0.5", "property function max", 'node "table": lists only some rows'),
        ("[ 3 ]", "[ 4 ]", 'line 3: node "Age": declares 4 states and lists 3'),
        ("discrete [ 3 ] { <5, 5-12, 12+ }", "continuous", 'line 3: node "Age": expected "type discrete'),
    ],
)
def test_a_bif_refusal_names_line_node_and_cause(tmp_path, old, new, message):
    assert message in refusal(tmp_path / "model.bif", BIF.replace(old, new))


def test_xmlbif_may_have_a_document_type_and_percentages(tmp_path):
    text = """<!DOCTYPE BIF [<!ELEMENT BIF (NETWORK)*> <!ATTLIST VARIABLE TYPE (nature|decision) "nature">]>
    <BIF VERSION="0.3"><NETWORK><VARIABLE><NAME>a &amp; b</NAME><OUTCOME>x</OUTCOME><OUTCOME>y</OUTCOME>
    </VARIABLE><DEFINITION><FOR>a &amp; b</FOR><TABLE>20 <!-- x -->
    80</TABLE></DEFINITION></NETWORK></BIF>"""
    assert loaded(tmp_path / "model.xml", text).nodes["a & b"].table.tolist() == [0.2, 0.8]
    assert 'line 4: "8O" is not a number' in refusal(tmp_path / "model.xml", text.replace("80", "8O"))


@pytest.mark.parametrize("low", ["(0, 1.5]", "[0, 1.5)", "(-inf, 1.5)", "[0,1.5]", "[0;1.5[", "]0;1.5]"])
def test_bif_states_may_be_intervals_of_any_spelling(tmp_path, low):
    text = f"""
    variable Temp {{ type discrete [ 2 ] {{ {low}, very high }}; }}
    variable N {{ type discrete [ 2 ] {{ 0, 1 }}; }}
    variable Trip {{ type discrete [ 2 ] {{ no, yes }}; }}
    variable Lamp {{ type discrete [ 2 ] {{ no, yes }}; }}
    probability ( Temp ) {{ table 0.3, 0.7; }}
    probability ( N | Temp ) {{ ({low}) 0.9, 0.1; (very high) 0.4, 0.6; }}
    probability ( Trip | Temp, N ) {{ ({low}, 1) 0.2, 0.8; default 1, 0; }}
    probability ( Lamp | N, Trip ) {{ (1, no) 0.2, 0.8; default 1, 0; }}
    """
    nodes = loaded(tmp_path / "a.bif", text).nodes
    assert nodes["Temp"].states == (low, "very high")
    assert [nodes["N"].table[0, 1], nodes["Trip"].table[0, 1, 1], nodes["Lamp"].table[1, 0, 1]] == [
        0.1,
        0.8,
        0.8,
    ]


def test_a_hugin_node_without_a_potential_is_uniform_unless_the_file_looks_cut_short(tmp_path):
    nodes = 'net { HR_Desc = "Two"; } node B { states = ("x" "y"); }'
    nodes += 'node A { states = ("a" "b"); HR_Desc = "Root"; }'
    network = loaded(tmp_path / "a.net", nodes + "potential (B | A) { data = ((0.9 0.1) (0.2 0.8)); }")
    assert network.nodes["A"].table.tolist() == [0.5, 0.5]
    assert network.notes[0].endswith("equally likely: A.")
    assert (network.about, network.nodes["A"].about) == ("Two", "Root")
    cut = nodes + "potential (B) { data = (0.9 0.1); }"
    assert 'cut short? If not, add "potential (A) { }"' in refusal(tmp_path / "a.net", cut)
    assert loaded(tmp_path / "a.net", cut + "potential (A) { }").nodes["A"].table.tolist() == [0.5, 0.5]
