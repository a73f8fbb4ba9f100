"""Damaged and oversized files give an `InputError`, and never another exception or a part of a model."""

import os
import random
import re

import pytest

from edge.core.errors import InputError
from edge.model.formats.saving import save_model
from tests.support.models import loaded, refusal
from tests.support.networks import EXAMPLES, example

FUZZ_ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "250"))
SPLINTERS = [
    *'(){};,="<>/#%@*|\\\n\x00-',
    "/#",
    "/*",
    "1e999",
    "nan",
    "-1",
    "#9",
    "@undef",
    "999999",
    "²",
    "é",
]
HUGIN = """net { node_size = (80 40); }
node A { states = ("x" "y"); label = "First"; }
node B { subtype = interval; state_values = (0 5 inf); }
decision D { states = ("go" "stay"); }
utility U { }
potential (A) { data = (1 3); }
potential (D | A) { }
potential (B | A D) { data = (((1 0) (0.5 0.5)) % A=x
  ((0 1) (0.2 0.8))); }
potential (U | D B) { data = ((1 2) (3 4)); }
"""
NETICA = """bnet N { define node Flag { states = (on, off); };
node A (Flag) { parents = (A); delays = ((1)); probs = (#0, 0.5, @undef); };
node B { discrete = FALSE; levels = (0, 1, 2); parents = (A); functable = (0.5, #1); title = "a \\"b\\""; };
node K { kind = CONSTANT; numstates = 2; evidence = #1; };
node C { statetitles = (, "c"); levels = (3, 4); parents = (K); functable = (4, 3); };
};
"""
GENIE = """<smile><nodes>
<cpt id="A" dynamic="anchor"><state id="x"/><state id="y"/><probabilities>0.3 0.7</probabilities></cpt>
<deterministic id="B" dynamic="plate"><state id="x"/><state id="y"/><parents>A</parents>
<resultingstates>y x</resultingstates></deterministic>
<noisymax id="C" dynamic="plate"><state id="x"/><state id="y"/><parents>B</parents><strengths>0 1</strengths>
<parameters>0.8 0.2 0 1 0.1 0.9</parameters></noisymax></nodes>
<dynamic><cpt id="B" order="1"><parents>C</parents><probabilities>1 0 0.5 0.5</probabilities></cpt></dynamic>
</smile>
"""


@pytest.fixture(params=["pump.dne", "model.dne", "model.net", "model.xdsl", "model.bif", "model.xmlbif"])
def sample(request, tmp_path):
    path = tmp_path / request.param
    typed = {"model.dne": NETICA, "model.net": HUGIN, "model.xdsl": GENIE}
    if path.name == "pump.dne":
        return path, (EXAMPLES / "pump.dne").read_text()
    if path.name in typed:
        return path, typed[path.name]
    save_model(example("umbrella" if path.suffix == ".bif" else "valve-decision"), path)
    return path, path.read_text()


def test_a_file_cut_short_is_refused_with_a_line(sample):
    path, text = sample
    loaded(path, text)
    for end in range(0, text.rindex("}" if "<" not in text else ">"), max(len(text) // 80, 1)):
        assert re.search(r": line \d+: ", refusal(path, text[:end]))


def test_random_damage_is_refused_or_gives_a_valid_network(sample):
    path, text = sample
    rng = random.Random(7)
    words = re.findall(r"\w+|\W", text)
    refused = 0
    for _ in range(FUZZ_ROUNDS):
        damaged = list(words)
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(damaged))
            patch = rng.choice([[], [rng.choice(SPLINTERS)], [rng.choice(words)], damaged[start:][:9] * 2])
            damaged[start : start + rng.choice([0, 1, 1, 1, 9])] = patch
        try:
            network = loaded(path, "".join(damaged))
        except InputError:
            refused += 1
        else:
            assert all(abs(node.table.sum(axis=-1) - 1).max() < 1e-9 for node in network.nodes.values())
    assert 0 < refused < FUZZ_ROUNDS


def wide_hugin(parents, states):
    names = [f"P{number}" for number in range(parents)]
    labels = " ".join(f'"{number}"' for number in range(states))
    text = "".join(f"node {name} {{states = ({labels});}} potential ({name}) {{}}\n" for name in names)
    return text + f'node X {{states = ("a" "b");}} potential (X | {" ".join(names)}) {{}}'


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.dne", "bnet N {\nx = " + "(" * 100_000, "line 2: brackets are nested more than 64 deep"),
        ("a.bif", "network n " + "{" * 100_000, "line 1: brackets are nested more than 64 deep"),
        ("a.xdsl", "<smile>\n" + "<a>" * 100_000, "line 2: elements are nested more than 64 deep"),
        ("a.net", "net {" + ";" * 300_000, "limit of 250,000 parts"),
        ("a.xdsl", "<smile\n" + "a=''" * 300_000, "line 2: is past the limit of 250,000 tags and attributes"),
        ("a.toml", "\ntable = [" + "0," * 2_000_000, "line 2: is past the limit of 2,000,000 words"),
        ("a.dne", 'bnet N {title = "' + "\\n" * 1_000_000, "line 1: is past the limit of 2,000,000 words"),
        ("a.net", wide_hugin(20, 10), 'line 21: node "X": its table takes the file past the limit'),
        ("a.net", wide_hugin(70, 1), 'line 71: node "X": has more than 24 parents'),
        ("a.xml", "<svg/>", "line 1: a .xml file starts with <bif>, not <svg>"),
        ("a.dne", b"bnet \x81\xff", "is neither UTF-8 nor Windows-1252"),
        ("a.txt", "", "a model's format is told by its suffix"),
    ],
    ids=lambda value: value[:20],
)
def test_limits_are_stated_when_passed(tmp_path, name, text, message):
    assert message in refusal(tmp_path / name, text)


@pytest.mark.parametrize("suffix", ["xdsl", "xmlbif"])
@pytest.mark.parametrize("definition", ['"ha ha"', 'SYSTEM "secret.txt"'])
def test_xml_entities_are_not_expanded(tmp_path, suffix, definition):
    (tmp_path / "secret.txt").write_text("secret")
    text = f"<!DOCTYPE x [\n<!ENTITY laugh {definition}>]><smile>&laugh;</smile>"
    assert 'line 2: the XML entity "laugh" is not expanded' in refusal(tmp_path / f"model.{suffix}", text)
