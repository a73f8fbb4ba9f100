"""The Python that the manual of release 0.1.0 shows, used as it shows it."""

from datetime import UTC, datetime
from pathlib import Path
from shutil import copyfile

import numpy as np
import pytest

from edge import Filter, ImpossibleEvidence, load_model
from edge.inference.path import most_likely_path
from edge.inference.smoothing import expected_counts, smooth
from edge.model.formats.saving import save_model
from edge.storage.reader import Reader
from firmware_bridge.samples import Samples
from firmware_bridge.stream import Stream
from hil.avr.board import Board
from hil.days import day_of_living
from hil.wearer import Wearer
from tests.support.released import FALL, RELEASED

EXAMPLES = Path(__file__).parents[2] / "examples"
TWO_DAYS = [{}, {"Umbrella": "yes"}, {"Umbrella": "yes"}]


@pytest.fixture(scope="module")
def umbrella():
    return load_model(str(EXAMPLES / "umbrella.toml"))


def test_the_filter(umbrella):
    f = Filter(umbrella, {}, floor=False)
    f.step({"Umbrella": "yes"})
    assert f.belief("Rain") == pytest.approx({"yes": 9 / 11, "no": 2 / 11})
    state, ahead = f.save(), f.fork()
    ahead.skip(86_400)
    assert (ahead.slice, ahead.belief("Rain")["yes"]) == (86_401, pytest.approx(0.5))
    for likelihood in ([0.8, 0.3], {"yes": 0.8, "no": 0.3}):
        f.restore(state)
        f.step({"Umbrella": likelihood})
        assert f.beliefs(["Rain"])["Rain"]["yes"] == pytest.approx(6.9 * 0.75 / (6.9 * 0.75 + 4.1 * 0.4))
    f.step({})
    assert (f.slice, set(f.beliefs())) == (3, {"Rain", "Umbrella"})
    assert f.cost == ahead.cost


def test_impossible_evidence_changes_nothing(tmp_path):
    (tmp_path / "sure.toml").write_text('[nodes.A]\nstates = ["yes", "no"]\ntable = [1, 0]\n')
    f = Filter(load_model(tmp_path / "sure.toml"))
    with pytest.raises(ImpossibleEvidence):
        f.step({"A": "no"})
    assert f.slice == 0


def test_smoothing_counts_and_the_most_likely_path(umbrella):
    assert smooth(umbrella, TWO_DAYS)["Rain"][1, 0] == pytest.approx(0.883357, abs=1e-6)
    assert expected_counts(umbrella, [TWO_DAYS]).tables["Rain"].sum() == pytest.approx(2)
    assert [states["Rain"] for states in most_likely_path(umbrella, TWO_DAYS).states] == ["yes"] * 3


def test_models_go_to_pgmpy_and_back(tmp_path):
    from edge.workbench.pgmpy_models import from_pgmpy, to_pgmpy

    pump = load_model(str(EXAMPLES / "pump.dne"), {"Bearing_prev": "Bearing"})
    save_model(from_pgmpy(to_pgmpy(pump)), str(tmp_path / "pump.bif"))
    before, after = Filter(pump), Filter(load_model(tmp_path / "pump.bif"))
    before.skip(50)
    after.skip(50)
    assert after.belief("Bearing") == pytest.approx(before.belief("Bearing"))


def test_the_database_reader(tmp_path):
    reader = Reader(copyfile(RELEASED / "monitor.db", tmp_path / "monitor.db"))
    *_, row = reader.beliefs("wearer", since=datetime(2027, 1, 1, tzinfo=UTC))
    assert (row.time, row.beliefs["Status"]["fallen"]) == ("2027-01-01T07:22:33.850Z", 0.9923259)
    assert [event.event for event in reader.events("inlet")] == ["raised", "acknowledged"]
    assert [note.kind for note in reader.journal()] == ["start", "command", "stop"]
    assert reader.black_box(FALL).samples.channels == ("ax", "ay", "az")


def test_the_emulated_board():
    standing = Samples(np.array([0.0, 1.0]), ("left", "right"), np.full((2, 2), 500.0))
    with Board("foot", standing.channels) as board:
        sent = board.run(standing)
        assert callable(board.reset) and callable(board.hang)
    [samples] = Stream("frames").feed(sent, 0.0)
    assert samples.channels[:2] == standing.channels
    assert samples.values[:, :2] == pytest.approx(500, abs=2)


def test_the_simulated_day():
    acts = day_of_living(1)
    assert sum(act.seconds for act in acts) == pytest.approx(86_400)
    assert Wearer(acts[:3], 1).falls == []
