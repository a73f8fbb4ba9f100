"""Other people's files, checked against Netica's stored beliefs, against each other and against pyAgrum."""

import re

import numpy as np
import pytest

from edge import Filter, load_model
from edge.core.errors import InputError
from edge.inference.decisions import solve
from edge.inference.query import beliefs
from edge.model.formats.saving import save_model
from tests.support.models import assert_same_network
from tests.support.shared import shared

REFUSED = {
    "carpo.bif": r'line 503: node "N5": .*"function max"',
    "dBN.bif": r'line 347: node "lasubt_1": has a second probability block',
}
DECLARATIONS = {
    ".dne": r"(?m)^\s*(?:node|param) (\w+) \{",
    ".net": r"(?m)^(?:node|decision|utility) (\w+)",
    ".bif": r"(?m)^variable\s+(\w+)",
    ".xdsl": r'<(?:cpt|deterministic|decision|utility) id="(\w+)"',
    ".bifxml": r"<VARIABLE[^>]*>\s*<NAME>(.*?)</NAME>",
}


def public(name):
    return load_model(shared(f"models/public/{name}"))


def marginals(network):
    """In an order that does not depend on any name."""
    return sorted(round(max(belief.values()), 5) for belief in beliefs(network, {}).values())


def test_every_file_loads_with_each_node_kept_or_noted_and_survives_conversion(tmp_path):
    paths = sorted(shared("models/public").glob("*/*"))
    assert len(paths) == 38
    for path in paths:
        if path.name in REFUSED:
            with pytest.raises(InputError, match=REFUSED[path.name]):
                load_model(path)
            continue
        network = load_model(path)
        declared = set(re.findall(DECLARATIONS[path.suffix], path.read_text(errors="replace")))
        kept = {*network.nodes, *network.decisions, *network.utilities}
        assert kept <= declared, path
        assert declared - kept <= set(re.findall(r"\w+", " ".join(network.notes))), path
        save_model(network, tmp_path / "copy.xmlbif", overwrite=True)
        assert_same_network(load_model(tmp_path / "copy.xmlbif"), network)


@pytest.mark.parametrize(
    "name",
    ["CaMML_TestRegression", "Cancer", "Challenge_2v5", "IRT5P", "Pathfinder", "PhysicallyDamagedGrid-Final"],
)
def test_beliefs_are_those_that_netica_stored(name):
    ours = beliefs(public(f"dne/{name}.dne"), {})
    blocks = re.split(r"(?m)^node (\w+) \{", shared(f"models/public/dne/{name}.dne").read_text())
    stored = {
        node: [float(number) for number in re.findall(r"[^\s,]+", found[1])]
        for node, text in zip(blocks[1::2], blocks[2::2], strict=True)
        if (found := re.search(r"\bbelief = \(([^)]*)\)", text))
    }
    assert stored.keys() == ours.keys()
    for node, belief in stored.items():
        assert list(ours[node].values()) == pytest.approx(belief, abs=1e-5), node


def test_the_chest_clinic_gives_the_published_priors():
    prior = beliefs(public("dne/Asia.dne"), {})
    found = [prior[node]["yes"] for node in ("dysp", "xray", "either")]
    assert found == pytest.approx([0.43597, 0.11029, 0.06483], abs=1e-5)


@pytest.mark.parametrize(
    "names",
    [
        "dne/Asia.dne dne/CaMML_temp.dne xdsl/Asia.xdsl net/asia.net net/ChestClinicNetica.net bif/asia.bif",
        "bif/alarm.bif net/agrum_alarm.net",  # alarm.bifxml holds other numbers in nine tables.
        "bif/Water.bif xdsl/Water.xdsl",
    ],
)
def test_one_network_gives_the_same_beliefs_in_every_format(names):
    first, *others = (marginals(public(name)) for name in names.split())
    for other in others:
        assert other == pytest.approx(first, abs=3e-5)


@pytest.mark.parametrize(
    "name",
    [
        "xmlbif/dog.bifxml",
        "bif/asia.bif",
        "bif/alarm.bif",
        "bif/Water.bif",
        "bif/WaterSprinkler.bif",
        "xmlbif/alarm.bifxml",
        "xmlbif/BN_with_name.bifxml",
        "net/agrum_alarm.net",
    ],
)
def test_tables_are_those_that_pyagrum_reads(name):
    import pyagrum

    theirs = pyagrum.loadBN(str(shared(f"models/public/{name}")))
    for node in public(name).nodes.values():
        tensor = theirs.cpt(node.name)
        axes = [tensor.names[::-1].index(member) for member in (*(p.name for p in node.parents), node.name)]
        np.testing.assert_allclose(node.table, tensor.toarray().transpose(axes), atol=1e-5)


def test_the_umbrella_decision_has_the_expected_utility_worked_by_hand():
    # Left when sunny (0.35 * 100) or cloudy (0.21 * 100), taken when rainy (0.24 * 70 + 0.14 * 20).
    assert solve(public("xdsl/Umbrella.xdsl"), {}).expected_utility == pytest.approx(75.6)


def test_the_latch_remembers_what_was_set():
    latch = Filter(public("xdsl/RS_Latch.xdsl"))
    for pulse, kept in (({"S": "True", "R": "False"}, 1), ({"S": "False", "R": "True"}, 0)):
        latch.step(pulse)
        latch.step({"S": "False", "R": "False"})
        assert latch.belief("NOR1")["True"] == kept
