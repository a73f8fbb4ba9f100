import itertools
import json
import math
from collections import Counter
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from edge import load_model
from edge.core.errors import InputError
from edge.core.messages import Event
from edge.storage.database import Database
from edge.storage.records import BeliefRow, time_label
from edge.storage.settings import StorageSettings
from edge.workbench.structure import search
from edge.workbench.structure.cases import MISSING, Cases
from edge.workbench.structure.from_database import cases_from_database
from edge.workbench.structure.from_sheet import cases_from_sheet
from edge.workbench.structure.learner import learn, refit, variables_of
from edge.workbench.structure.lengths import Lengths
from tests.support.command import edgemon
from tests.support.networks import EXAMPLES, example, family, random_network, typed
from tests.support.shared import shared

FAULTS = typed("""
[nodes]
Ice = {states = ["no", "yes"], table = [0.7, 0.3]}
Wear = {states = ["no", "yes"], table = [0.6, 0.4]}
Jam.states = ["no", "yes"]
Jam.parents = ["Ice", "Wear"]
Jam.table = [[0.95, 0.05], [0.4, 0.6], [0.3, 0.7], [0.05, 0.95]]
Trip = {states = ["no", "yes"], parents = ["Jam"], table = [[0.9, 0.1], [0.2, 0.8]]}
Lamp = {states = ["no", "yes"], table = [0.5, 0.5]}
""")
FAULT_LINKS = {("Ice", "Jam"), ("Wear", "Jam"), ("Jam", "Trip")}
CHAIN = typed("""
[nodes]
Leak = {states = ["no", "yes"], parents = ["Leak@prev"], initial = [1, 0], table = [[0.9, 0.1], [0.2, 0.8]]}
Low = {states = ["no", "yes"], parents = ["Leak@prev"], initial = [1, 0], table = [[0.95, 0.05], [0.1, 0.9]]}
Horn = {states = ["no", "yes"], parents = ["Low"], table = [[0.9, 0.1], [0.15, 0.85]]}
""")
CHAIN_LINKS = {("Leak@prev", "Leak"), ("Leak@prev", "Low"), ("Low", "Horn")}
START = datetime(2027, 1, 5, tzinfo=UTC)


def sampled(network, runs, slices=1, missing=0.0, seed=0):
    rng = np.random.default_rng(seed)
    drawn = {}

    def draw(name, number):
        if (name, number) not in drawn:
            table, axes = family(network.nodes[name], number)
            rows = table[tuple(draw(*axis) for axis in axes[:-1])]
            drawn[name, number] = (rows.cumsum(axis=-1) < rng.random((runs, 1))).sum(axis=1)
        return drawn[name, number]

    codes = np.array([[draw(name, number) for name in network.nodes] for number in range(slices)], np.int16)
    codes = codes.transpose(2, 0, 1).reshape(runs * slices, -1)
    codes[rng.random(codes.shape) < missing] = MISSING
    return Cases("sample", tuple(variables_of(network)), codes, np.arange(len(codes)) % slices == 0)


def without(cases, name):
    column = cases.column(name)
    kept = cases.variables[:column] + cases.variables[column + 1 :]
    return replace(cases, variables=kept, codes=np.delete(cases.codes, column, axis=1))


def links(learned):
    return {(link.parent, link.child) for link in learned.links}


def undirected(pairs):
    return set(map(frozenset, pairs))


def length_by_definition(rows, sizes, graph):
    total = 0.0
    for child, parents in enumerate(graph):
        cases = Counter(tuple(row[p] for p in parents) for row in rows)
        cells = Counter((row[child], tuple(row[p] for p in parents)) for row in rows)
        total -= sum(count * math.log(count / cases[case]) for (_, case), count in cells.items())
        total += (sizes[child] - 1) * math.prod(sizes[p] for p in parents) / 2 * math.log(len(rows))
    return total


def every_graph(count):
    pairs = list(itertools.combinations(range(count), 2))
    return {
        tuple(
            frozenset(order[a] for a, b in itertools.compress(pairs, used) if order[b] == v)
            for v in range(count)
        )
        for order in itertools.permutations(range(count))
        for used in itertools.product([0, 1], repeat=len(pairs))
    }


def lengths_of(cases):
    return Lengths(cases.codes, [len(variable.states) for variable in cases.variables], len(cases.variables))


@pytest.mark.parametrize("seed", range(6))
def test_ranked_graphs_have_the_defined_lengths_and_the_first_is_the_shortest_of_all_543(seed):
    lengths = lengths_of(sampled(random_network(np.random.default_rng(seed), 4, temporal=0), 300))
    ranked, graphs = search.ranked_graphs(lengths), every_graph(4)
    assert len(graphs) == 543
    assert [graph.found_by for graph in ranked].count("ordered search") == 4
    assert [round(r.length, 6) for r in ranked] == sorted(round(r.length, 6) for r in ranked)
    for length, graph, _ in ranked:
        assert graph in graphs
        assert length == pytest.approx(length_by_definition(lengths.codes.tolist(), lengths.sizes, graph))
    assert ranked[0].length == pytest.approx(min(map(lengths.of_graph, graphs)))


def test_the_ordered_search_alone_finds_a_simple_network():
    lengths = lengths_of(sampled(FAULTS, 3000))
    assert search.arcs_of(search.ordered_search(lengths)[0]) == [(0, 2), (1, 2), (2, 3)]


def test_an_arc_is_reversible_when_an_equivalent_graph_reverses_it():
    def signature(graph):
        skeleton = undirected(search.arcs_of(graph))
        colliders = {
            (child, frozenset(pair))
            for child, parents in enumerate(graph)
            for pair in itertools.combinations(parents, 2)
            if frozenset(pair) not in skeleton
        }
        return frozenset(skeleton), frozenset(colliders)

    seen = {}
    for graph in every_graph(4):
        seen.setdefault(signature(graph), set()).update(search.arcs_of(graph))
    for graph in every_graph(4):
        expected = {arc for arc in search.arcs_of(graph) if arc[::-1] in seen[signature(graph)]}
        assert search.reversible_arcs(graph, 4) == expected


@pytest.mark.parametrize("missing", [0, 0.25])
def test_a_known_network_is_recovered_with_its_tables(missing):
    learned = learn(sampled(FAULTS, 20_000, missing=missing))
    assert links(learned) == FAULT_LINKS
    assert not any(link.reversible for link in learned.links)
    for name, node in FAULTS.nodes.items():
        np.testing.assert_allclose(learned.network.nodes[name].table, node.table, atol=0.04)


def test_the_alarm_network_is_nearly_recovered_from_10000_cases():
    alarm = load_model(shared("models/public/bif/alarm.bif"))
    true = undirected((parent.name, name) for name, node in alarm.nodes.items() for parent in node.parents)
    found = undirected(links(learn(sampled(alarm, 10_000))))
    print(f"{len(found & true)} of {len(true)} links, and {len(found - true)} others")
    assert len(found & true) >= 43
    assert len(found - true) <= 3


@pytest.mark.parametrize("method", ["hill-climb", "pc"])
def test_pgmpys_searches_find_the_known_links(method):
    assert undirected(links(learn(sampled(FAULTS, 5000), method))) >= undirected(FAULT_LINKS)


def test_trees_and_classifiers_have_their_shapes():
    cases = without(sampled(FAULTS, 3000), "Lamp")
    star = {("Jam", "Ice"), ("Jam", "Wear"), ("Jam", "Trip")}
    assert (
        links(learn(cases, "naive-bayes", root="Jam")) == links(learn(cases, "chow-liu", root="Jam")) == star
    )
    extra = links(learn(cases, "tan", root="Jam")) - star
    assert len(extra) == 2
    assert ("Ice", "Wear") in extra
    with pytest.raises(InputError, match="Name it with --class"):
        learn(cases, "tan")


@pytest.mark.parametrize(("method", "missing"), [("mdl", 0), ("mdl", 0.15), ("pc", 0), ("hill-climb", 0)])
def test_links_between_slices_are_recovered(method, missing):
    learned = learn(sampled(CHAIN, 4, slices=500, missing=missing), method, temporal=True)
    assert links(learned) == CHAIN_LINKS
    np.testing.assert_allclose(learned.network.nodes["Low"].table, CHAIN.nodes["Low"].table, atol=0.04)


def test_a_tree_gains_links_between_slices():
    learned = learn(sampled(CHAIN, 4, slices=500), "chow-liu", temporal=True)
    assert ("Leak@prev", "Leak") in links(learned)


def test_a_hidden_cause_is_found_behind_its_symptoms():
    symptom = '{states = ["no", "yes"], parents = ["Cause"], table = [[0.9, 0.1], [0.2, 0.8]]}'
    text = '[nodes]\nCause = {states = ["no", "yes"], table = [0.7, 0.3]}\n'
    network = typed(text + "".join(f"{name} = {symptom}\n" for name in "ABCD"))
    learned = learn(without(sampled(network, 3000), "Cause"), hidden={"H": 2})
    assert links(learned) == {("H", name) for name in "ABCD"}
    assert not learned.network.notes
    assert sorted(learned.network.nodes["H"].table) == pytest.approx([0.3, 0.7], abs=0.03)
    assert sorted(learned.network.nodes["A"].table[:, 1]) == pytest.approx([0.1, 0.8], abs=0.04)


def test_a_hidden_cause_that_is_not_there_is_doubted():
    assert "no sign of a hidden cause" in learn(sampled(FAULTS, 500), hidden={"H": 2}).network.notes[0]


def test_em_fits_the_hidden_node_of_a_given_structure():
    umbrella = example("umbrella")
    truth = replace(umbrella.nodes["Rain"], table=np.array([[0.95, 0.05], [0.1, 0.9]]))
    cases = sampled(replace(umbrella, nodes={**umbrella.nodes, "Rain": truth}), 2, slices=600)
    learned = refit(umbrella, without(cases, "Rain"))
    np.testing.assert_allclose(learned.network.nodes["Rain"].table, truth.table, atol=0.04)
    assert np.diff(learned.log_likelihoods).min() > -1e-3
    assert learned.network.notes == ("Not in the data, so hidden: Rain.",)


def sheet(tmp_path, text, **options):
    (tmp_path / "log.csv").write_text(text)
    return cases_from_sheet(tmp_path / "log.csv", **options)


def test_cells_are_read_as_people_type_them(tmp_path):
    cases = sheet(tmp_path, "time;Fault;Flag\n0;none;1\n1;Jam ;1,0\n2;jam;\n3;Jam;0\n4;NA;none\n")
    assert [(v.name, v.states) for v in cases.variables] == [("Fault", ("Jam", "none")), ("Flag", ("0", "1"))]
    assert cases.codes.tolist() == [[1, 1], [0, 1], [0, MISSING], [0, 0], [MISSING, MISSING]]
    assert cases.notes == (
        "Columns that are not used as variables: time.",
        'Taken as missing in "Fault": "NA".',
        'Taken as missing in "Flag": "none".',
    )


def test_a_dash_is_a_state_beside_a_single_mark_and_otherwise_missing(tmp_path):
    cases = sheet(tmp_path, "Test,Fault,Tick\n+,jam,x\n-,-,\n+,ok,x\n")
    assert [variable.states for variable in cases.variables] == [("+", "-"), ("jam", "ok"), ("x",)]
    assert cases.codes.tolist() == [[0, 0, 0], [1, MISSING, MISSING], [0, 1, 0]]
    assert cases.notes[0] == 'Taken as missing in "Fault": "-".'
    assert cases.notes[1].startswith('"Tick" has one state')


def test_a_stray_word_is_refused_among_flags_and_pointed_out_among_names(tmp_path):
    with pytest.raises(InputError, match='line 42, column "A": "#REF" is not a number'):
        sheet(tmp_path, "A,B\n" + "0,x\n1,x\n" * 20 + '"#REF",x\n')
    assert '"jma"' in sheet(tmp_path, "A\n" + "jam\nok\n" * 40 + "jma\n").notes[0]


def test_a_measurement_is_cut_into_bins_and_a_typing_mistake_in_it_is_found(tmp_path):
    text = "Flow\n" + "".join(f"{number}.5\n" for number in range(30))
    cases = sheet(tmp_path, text)
    assert cases.variables[0].edges == (-math.inf, 10.5, 20.5, math.inf)
    assert np.bincount(cases.codes[:, 0]).tolist() == [10, 10, 10]
    with pytest.raises(InputError, match=r'line 5, column "Flow": "3\.S" is not a number'):
        sheet(tmp_path, text.replace("\n3.5", "\n3.S"))


@pytest.mark.parametrize(
    ("text", "states", "starts"),
    [
        ("t,unit,A\n0,x,a\n1,x,b\n2,x,c\n9,x,d\n0,x,e\n1,x,f\n", "abcdef", "100110"),
        ("t,unit,A\n3,x,d\n2,x,c\n1,x,b\n0,x,a\n", "abcd", "1000"),
        ("t,unit,A\n0,x,a\n0,y,c\n1,x,b\n1,y,d\n", "abcd", "1010"),
    ],
)
def test_sequences_break_at_gaps_restarts_and_other_units(tmp_path, text, states, starts):
    cases = sheet(tmp_path, text, temporal=True, sequence="unit")
    assert "".join(cases.variables[0].states[code] for code in cases.codes[:, 0]) == states
    assert "".join(str(int(start)) for start in cases.starts) == starts


def belief(monitor, second, **states):
    beliefs = {node: {"no": 0.9 - 0.8 * code, "yes": 0.1 + 0.8 * code} for node, code in states.items()}
    return BeliefRow(monitor, time_label(START + timedelta(seconds=second)), second, beliefs, {})


def database(tmp_path, records):
    with closing(Database(tmp_path / "monitor.db", StorageSettings())) as db:
        db.commit(records, "pending")
    return tmp_path / "monitor.db"


def test_a_logged_state_stands_until_the_next_but_not_across_an_outage(tmp_path):
    time = time_label(START + timedelta(seconds=2))
    fault = Event(id="1", occurrence="1", monitor="m", alarm="sensor_fault", event="raised", priority="low",
                  probability=None, t=2, time=time, because=())  # fmt: skip
    rows = [belief("m", second, A=code) for second, code in ((0, 0), (1, 1), (4, 0), (5000, 1), (5001, 1))]
    cases = cases_from_database(database(tmp_path, [*rows, fault]))
    assert cases.names == ["A", "sensor_fault"]
    assert cases.codes.T.tolist() == [[0, 1, 1, 1, 0, 1, 1], [0, 0, 1, 1, 1, 1, 1]]
    assert np.flatnonzero(cases.starts).tolist() == [0, 5]


def test_the_command_learns_across_monitors_for_a_period(tmp_path):
    rows = []
    for second, (leak, low, _) in enumerate(sampled(CHAIN, 1, slices=900).codes.tolist()):
        rows += [
            belief("pipe", second, Leak=leak),
            belief("tank", second, Low=low),
            belief("other", second, X=low),
        ]
    options = "--monitor pipe,tank --since 2027-01-05T00:01Z --until 2027-01-05T01:11+01:00 --temporal --json"
    result = json.loads(edgemon("model", "learn", database(tmp_path, rows), *options.split()).stdout)
    assert result["cases"] == 600
    assert result["graphs"][0]["links"] == [["pipe.Leak@prev", "pipe.Leak"], ["pipe.Leak@prev", "tank.Low"]]
    with pytest.raises(InputError, match='has no monitor "pip"'):
        cases_from_database(tmp_path / "monitor.db", ["pip"])


def test_the_command_ranks_graphs_and_writes_a_model(tmp_path):
    done = edgemon("model", "learn", EXAMPLES / "point-machine.csv", "-o", tmp_path / "faults.toml")
    assert "Exhaustive search finds no graph shorter than the first." in done.stdout
    network = load_model(tmp_path / "faults.toml")
    assert {(p.name, name) for name, node in network.nodes.items() for p in node.parents} == FAULT_LINKS


def test_the_command_refuses_options_that_would_do_nothing():
    done = edgemon("model", "learn", EXAMPLES / "point-machine.csv", "--monitor", "m")
    assert (done.returncode, done.stdout) == (2, "")
    assert "--monitor is for the daemon's database" in done.stderr
