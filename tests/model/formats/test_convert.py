import json

import numpy as np
import pytest

from edge import Filter, load_model
from edge.core.errors import InputError
from edge.model.formats.saving import save_model
from edge.model.network import Network, Node, Parent
from edge.workbench.pgmpy_models import from_pgmpy, to_pgmpy
from tests.support.command import edgemon
from tests.support.models import assert_same_network
from tests.support.networks import EXAMPLES, example, random_network

SUFFIXES = [".toml", ".dne", ".bif", ".xmlbif"]
ODD_STATES = ("<5 & up", 'say "so" \\', "12+", "table", "é // %", "(a, b);")


def round_trip(network, path):
    notes = save_model(network, path, overwrite=True)
    return load_model(path), " ".join(notes)


def odd_network():
    first = Node("flow (m³/h)", ODD_STATES, (), np.arange(1, 7) / 21, title='A "title"\nin two lines')
    second = Node("flow_m3_h", ("a", "b"), (Parent(first.name),), np.tile([0.25, 0.75], (6, 1)))
    return Network({node.name: node for node in (first, second)})


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_static_and_temporal_networks_come_back_the_same(tmp_path, suffix):
    rng = np.random.default_rng(3)
    for temporal in (0, 0.2, 0.4) * 4:
        network = random_network(rng, 6, temporal)
        copy, _ = round_trip(network, tmp_path / f"model{suffix}")
        assert_same_network(copy, network)


@pytest.mark.parametrize("suffix", [".toml", ".dne", ".xmlbif"])
def test_an_influence_diagram_comes_back_the_same(tmp_path, suffix):
    network = example("valve-decision")
    assert_same_network(round_trip(network, tmp_path / f"model{suffix}")[0], network)


def test_bif_refuses_an_influence_diagram_and_writes_nothing(tmp_path):
    with pytest.raises(InputError, match="BIF has no decisions or utilities"):
        save_model(example("valve-decision"), tmp_path / "model.bif")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_odd_names_are_kept_or_their_change_is_reported(tmp_path, suffix):
    network = odd_network()
    copy, notes = round_trip(network, tmp_path / f"model{suffix}")
    for node, twin in zip(network.nodes.values(), copy.nodes.values(), strict=True):
        np.testing.assert_allclose(twin.table, node.table)
        for old, new in zip((node.name, *node.states), (twin.name, *twin.states), strict=True):
            assert old == new or f'"{old}" to {new}' in notes
    assert (next(iter(copy.nodes.values())).states == ODD_STATES) == (suffix != ".bif")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_bin_edges_are_kept_or_their_loss_is_reported(tmp_path, suffix):
    copy, notes = round_trip(load_model(EXAMPLES / "pump.dne"), tmp_path / f"model{suffix}")
    if suffix in (".toml", ".dne"):
        assert copy.nodes["Vibration"].edges == (0, 2.8, 7.1, np.inf)
    else:
        assert "no bin edges, so these lose theirs: Vibration, Current" in notes


@pytest.mark.parametrize("suffix", [".bif", ".bifxml"])
def test_pyagrum_reads_our_files_as_two_slices(tmp_path, suffix):
    import pyagrum

    save_model(example("umbrella"), tmp_path / f"umbrella{suffix}")
    theirs = pyagrum.loadBN(str(tmp_path / f"umbrella{suffix}"))
    assert pyagrum.getPosterior(theirs, evs={"Umbrella": "yes"}, target="Rain")[0] == pytest.approx(9 / 11)
    save_model(odd_network(), tmp_path / f"odd{suffix}")
    assert pyagrum.loadBN(str(tmp_path / f"odd{suffix}")).sizeArcs() == 1


def test_pgmpy_answers_from_a_converted_network_and_gives_it_back():
    from pgmpy.inference import VariableElimination

    pump = load_model(EXAMPLES / "pump.dne", {"Bearing_prev": "Bearing"})
    model = to_pgmpy(pump)
    assert model.check_model()
    findings = {"Vibration": "severe", "Current": "low"}
    tracker = Filter(pump)
    tracker.step(findings)
    theirs = VariableElimination(model).query(["Bearing"], findings, show_progress=False)
    assert theirs.get_value(Bearing="worn") == pytest.approx(tracker.belief("Bearing")["worn"])
    back = from_pgmpy(model)
    assert_same_network(back, pump)
    assert back.nodes["Current"].edges == (0, 12, 40)


def test_a_dynamic_pgmpy_network_becomes_a_temporal_one():
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DynamicBayesianNetwork

    model = DynamicBayesianNetwork([(("Rain", 0), ("Umbrella", 0)), (("Rain", 0), ("Rain", 1))])
    model.add_cpds(
        TabularCPD(("Rain", 0), 2, [[0.5], [0.5]]),
        TabularCPD(("Rain", 1), 2, [[0.7, 0.3], [0.3, 0.7]], [("Rain", 0)], [2]),
        TabularCPD(("Umbrella", 0), 2, [[0.9, 0.2], [0.1, 0.8]], [("Rain", 0)], [2]),
    )
    model.initialize_initial_state()
    tracker = Filter(from_pgmpy(model))
    tracker.step({"Umbrella": "0"})
    tracker.step({"Umbrella": "0"})
    assert tracker.belief("Rain")["0"] == pytest.approx(0.883357, abs=1e-6)


def test_the_command_does_not_replace_a_file_unless_forced(tmp_path):
    path = tmp_path / "pump.toml"
    path.write_text("my work")
    arguments = ("model", "convert", EXAMPLES / "pump.dne", path, "--link", "Bearing_prev=Bearing", "--json")
    refused = edgemon(*arguments)
    assert (refused.returncode, path.read_text()) == (2, "my work")
    assert json.loads(edgemon(*arguments, "--force").stdout) == {"written": str(path), "notes": []}
    assert load_model(path).nodes["Bearing"].parents == (Parent("Bearing", previous=True),)
