import math

import pytest

from edge import Filter
from tests.support.models import loaded, refusal

RAIN = "node Rain {kind = NATURE; discrete = TRUE; states = (yes, no); parents = (); probs = (0.3, 0.7);};"


def net(*nodes):
    return "// ~->[DNET-1]->~\nbnet Test {\n" + "\n".join(nodes) + "\n};\n"


def child(fields):
    return net(RAIN, f"node X {{parents = (Rain); {fields}}};")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.dne"


@pytest.mark.parametrize(
    ("fields", "table"),
    [
        ("probs = ((0.9, 0.1), (0.2, 0.8));", [[0.9, 0.1], [0.2, 0.8]]),
        ("probs = // a, b\n(0.9, 0.1, /* ) */ 0.2, /# /# ; #/ ) #/ 0.8);", [[0.9, 0.1], [0.2, 0.8]]),
        ("probs = (0.33, 0.66, 0.5, 0.5);", [[1 / 3, 2 / 3], [0.5, 0.5]]),
        ("probs = (@imposs, @imposs, 0.2, @undef);", [[0.5, 0.5], [0.2, 0.8]]),
        ("probs = (#1, 0.2, 0.8);", [[0, 1], [0.2, 0.8]]),
        ("functable = (b, #0);", [[0, 1], [1, 0]]),
        ("functable = (@undef, b);", [[0.5, 0.5], [0, 1]]),
        ("levels = (5, 7); functable = (7, 5.0);", [[0, 1], [1, 0]]),
        ("discrete = FALSE; levels = (0, 10, INFINITY); functable = (10, 0);", [[0, 1], [1, 0]]),
        ("discrete = FALSE; levels = (20, 10, 0); functable = (20, 9.5);", [[1, 0], [0, 1]]),
        ("discrete = FALSE; levels = (0, 0, 5); functable = (0, 5);", [[1, 0], [0, 1]]),
        ("", [[0.5, 0.5], [0.5, 0.5]]),
    ],
)
def test_each_way_to_write_a_table(path, fields, table):
    found = loaded(path, child(f"states = (a, b); {fields}")).nodes["X"].table
    assert found.tolist() == [pytest.approx(row) for row in table]


@pytest.mark.parametrize(
    ("fields", "states"),
    [
        ("numstates = 2;", ("s0", "s1")),
        ('statetitles = (, "Very high");', ("s0", "Very high")),
        ("levels = (1, 2.5);", ("1", "2.5")),
        ("discrete = FALSE; levels = (-INFINITY, 0, 4);", ("-inf to 0", "0 to 4")),
    ],
)
def test_states_without_names_go_by_title_level_or_position(path, fields, states):
    assert loaded(path, child(fields)).nodes["X"].states == states


def test_levels_are_edges_of_a_continuous_node_and_values_of_a_discrete_one(path):
    continuous = loaded(path, child("discrete = FALSE; levels = (INFINITY, 2, 0);")).nodes["X"]
    discrete = loaded(path, child("discrete = TRUE; levels = (2, 0);")).nodes["X"]
    assert (continuous.edges, continuous.values) == ((math.inf, 2, 0), None)
    assert (discrete.edges, discrete.values) == (None, (2, 0))


def test_a_node_inherits_from_its_class_and_may_override_it(path):
    text = net("define node Flag {states = (on, off); probs = (0.1, 0.9);};", "node A (Flag) {};",
               "node B (Flag) {probs = (0.4, 0.6);};")  # fmt: skip
    nodes = loaded(path, text).nodes
    assert {name: node.table.tolist() for name, node in nodes.items()} == {"A": [0.1, 0.9], "B": [0.4, 0.6]}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_text_reads_the_same_however_it_was_saved(path, encoding, line_end):
    text = child('numstates = 2; // one\ntitle = "Température \\\n\t\t\\"°C\\" // €";').replace(
        "\n", line_end
    )
    assert loaded(path, text.encode(encoding)).nodes["X"].title == 'Température "°C" // €'


def test_utf_8_in_any_script_is_not_taken_for_8_bit_text(path):
    assert loaded(path, child('numstates = 2; title = "架鞭鼻弊";')).nodes["X"].title == "架鞭鼻弊"


def test_a_delayed_link_comes_from_the_slice_before(path):
    rain = "node Rain {states = (yes, no); parents = (Rain); delays = ((1)); probs = (0.7, 0.3, 0.3, 0.7);};"
    umbrella = (
        "node Umbrella {states = (yes, no); parents = (Rain); delays = ((0)); probs = (.9, .1, .2, .8);};"
    )
    tracker = Filter(loaded(path, net(rain, umbrella)))
    tracker.step({"Umbrella": "yes"})
    tracker.step({"Umbrella": "yes"})
    assert tracker.belief("Rain")["yes"] == pytest.approx(0.883357, abs=1e-6)


def test_decisions_and_utilities_are_kept(path):
    take = "node Take {kind = DECISION; states = (yes, no); parents = ();};"
    joy = (
        "node Joy {kind = UTILITY; discrete = FALSE; parents = (Rain, Take); functable = (70, 0, 20, 100);};"
    )
    network = loaded(path, net(RAIN, take, joy))
    assert network.decisions["Take"].states == ("yes", "no")
    assert network.utilities["Joy"].table.tolist() == [[70, 0], [20, 100]]


def test_a_constant_that_others_depend_on_is_certain(path):
    text = child("numstates = 2;").replace("kind = NATURE", "kind = CONSTANT; evidence = no")
    assert loaded(path, text).nodes["Rain"].table.tolist() == [0, 1]


def test_what_is_not_used_is_noted(path):
    fields = 'numstates = 2; evidence = #0; equation = "p(X|Rain) = 0.5"; probs = (0.5, 0.5, 0.5, 0.5);'
    notes = loaded(path, child(fields).replace("node X", "node Memo {kind = ASSUME;}; node X")).notes
    assert [(note.split()[0], note.split()[-1]) for note in notes] == [
        ("Constants", "Memo."),
        ("Findings", "X."),
        ("Equations", "X."),
    ]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("discrete = FALSE;", "is continuous and has no levels"),
        ('numstates = 2; equation = "X (Rain) = Rain";', "has an equation but no table"),
        ("numstates = 2; delays = ((2));", "its delays must give each link a time delay of 0 or 1"),
        ("numstates = 2; probs = (0.5, 0.5, 0.5);", "its table has 3 entries, and needs 4"),
        ("numstates = 2; probs = (0.5, 0.5, 0.5, 0.05);", "its probabilities for Rain=no add up to 0.55"),
        ("numstates = 2; probs = (0.5, 0.5, 0, 0);", "has no probabilities for Rain=no"),
        ("numstates = 2; probs = (1.5, -0.5, 1, 0);", "its table holds the negative probability -0.5"),
        (
            "states = (low, high); functable = (low, hihg);",
            '"hihg" is none of its states. Did you mean "high"?',
        ),
        ("states = (a, b); levels = (1, 2, 3);", "has 3 levels for 2 states"),
        ("states = (a, a);", "each of its states needs a name of its own"),
        ("numstates = 2; kind = NATRUE;", 'kind "NATRUE" is unknown. Did you mean "NATURE"?'),
        ("numstates = 99999999999;", "numstates must be a whole number"),
        ("kind = UTILITY; functable = (1, @undef);", "some of its utilities are @undef"),
    ],
)
def test_a_refusal_names_line_node_and_feature(path, fields, message):
    assert f'line 4: node "X": {message}' in refusal(path, child(fields))


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ("numstates = 2;\nprobs = (0.5, 0.5,\n0.5, O.5);", 'line 6: "O.5" is not a number'),
        ("numstates = 2\nprobs = (0.5, 0.5, 0.5, 0.5);", 'line 5: "=" is out of place'),
        ("states = (a, b;\n", 'line 5: this "}" meets the open "(" of line 4'),
        ('title = "open;', 'line 4: the " here is never closed'),
        ("/# /# #/", "line 4: the comment that starts here is never closed"),
    ],
)
def test_a_typing_mistake_is_found_on_its_line(path, wrong, message):
    assert message in refusal(path, child(wrong))


def test_the_binary_format_says_how_to_save_as_text(tmp_path):
    assert "save it as .dne" in refusal(tmp_path / "model.NETA", b"\x00\x01")


@pytest.mark.parametrize("parents", ["(Rain, )", "(, Rain)", "(, )"])
def test_a_disconnected_link_is_refused_wherever_it_stands(path, parents):
    text = net(RAIN, f"node X {{states = (a, b); parents = {parents};}};")
    assert 'node "X": one of its links is disconnected' in refusal(path, text)


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("functable = (#1, #0);", [-20, -100]),
        ("functable = (cheap, dear);", [-20, -100]),
        ("functable = (-20, -100);", [-20, -100]),
        ("probs = ((0.5, 0.5), (1, 0));", [-60, -100]),
    ],
)
def test_the_levels_of_a_discrete_utility_say_what_its_states_are_worth(tmp_path, table, expected):
    text = child(f"kind = UTILITY; discrete = TRUE; states = (dear, cheap); levels = (-100, -20); {table}")
    assert loaded(tmp_path / "a.dne", text).utilities["X"].table.tolist() == expected
