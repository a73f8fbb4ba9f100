import shutil
import subprocess
from datetime import UTC, datetime
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

from edge.cli.tables import print_table
from edge.core.errors import InputError
from edge.model.network import Network, Node
from edge.workbench.drawing.layout import layered
from edge.workbench.drawing.network import svg
from edge.workbench.drawing.plots import Mark, Panel, save_plot
from tests.support.command import edgemon
from tests.support.networks import EXAMPLES, example

ODD_NAMES = ["_first", "a_b^2 $x$", "`touch ran` @macro", "''quoted\"1 #2\\", "<b>[red]&amp;"]
X = np.arange(4.0)


def texts(picture):
    elements = ElementTree.fromstring(picture).iter("{http://www.w3.org/2000/svg}text")
    return ["".join(element.itertext()).strip() for element in elements]


def odd_plot(path):
    curves = {name: X / (4 + number) for number, name in enumerate(ODD_NAMES)}
    panels = [Panel("Valve_1", curves, levels={"raise": 0.9}), Panel("Flow", {"flow": X * 20}, limits=None)]
    return save_plot(path, X, panels, title="Pump_A", marks=[Mark(2, "raised")])


def test_arcs_run_downwards_between_boxes_that_do_not_overlap():
    rng = np.random.default_rng(2)
    sizes = {f"n{number}": (float(rng.integers(40, 160)), 40.0) for number in range(25)}
    arcs = [pair for pair in combinations(sizes, 2) if rng.random() < 0.12]
    layout = layered(sizes, arcs)
    for one, other in combinations(layout.boxes.values(), 2):
        assert abs(one.y - other.y) >= 40 or abs(one.x - other.x) >= (one.width + other.width) / 2
    for box in layout.boxes.values():
        assert box.width / 2 <= box.x <= layout.width - box.width / 2
    for (parent, child), route in layout.routes.items():
        heights = [y for _, y in route]
        assert heights == sorted(heights)
        assert (heights[0], heights[-1]) == (layout.boxes[parent].y + 20, layout.boxes[child].y - 20)
        for x, y in route[1:-1]:
            assert not any(abs(x - b.x) < b.width / 2 and abs(y - b.y) <= 20 for b in layout.boxes.values())


def test_needless_crossings_are_undone():
    boxes = layered(dict.fromkeys("abcd", (50, 20)), [("a", "d"), ("b", "c")]).boxes
    assert (boxes["a"].x < boxes["b"].x) == (boxes["d"].x < boxes["c"].x)


def test_a_drawing_shows_every_node_and_arc():
    network = example("valve-decision")
    items = [*network.nodes.values(), *network.decisions.values(), *network.utilities.values()]
    picture = svg(network)
    assert {item.name for item in items} <= set(texts(picture))
    assert picture.count('<path class="arc') == sum(len(item.parents) for item in items)


def test_the_command_draws_the_slice_before_as_a_copy(tmp_path):
    assert edgemon("model", "draw", EXAMPLES / "umbrella.toml", "-o", tmp_path / "a.svg").returncode == 0
    shown = texts((tmp_path / "a.svg").read_text())
    assert (shown.count("Rain"), shown.count("slice before")) == (2, 1)


def test_names_stay_text_in_a_drawing():
    network = Network({name: Node(name, ("a\x01", "b"), (), np.full(2, 0.5)) for name in ODD_NAMES})
    assert set(ODD_NAMES) <= set(texts(svg(network)))


def test_names_stay_text_and_whole_in_a_table(capsys):
    print_table(["Name", "P"], [["[red]" + "x" * 300, 0.25], ["\x1b[2J", None]])
    assert capsys.readouterr().out.split()[-3:] == ["[red]" + "x" * 300, "0.25", "\\x1b[2J"]


def test_names_stay_text_in_a_plot(tmp_path):
    odd_plot(tmp_path / "plot.svg")
    assert {*ODD_NAMES, "Valve_1", "raised", "raise"} <= set(texts((tmp_path / "plot.svg").read_text()))
    odd_plot(tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif(not shutil.which("gnuplot"), reason="needs gnuplot")
@pytest.mark.parametrize("script", ["<it's `x`.plt", "plots/a b.plt"])
def test_gnuplot_draws_the_script_with_names_as_text(tmp_path, script):
    (tmp_path / "plots").mkdir()
    _, table = odd_plot(tmp_path / script)
    command = ["gnuplot", "-e", "set terminal svg", f"./{script}"]
    drawn = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (drawn.returncode, drawn.stderr) == (0, "")
    assert {*ODD_NAMES, "Valve_1", "Pump_A", "flow", "60"} <= set(texts(drawn.stdout))
    assert not (tmp_path / "ran").exists()
    assert np.loadtxt(table)[:, [0, 1, -1]].tolist() == [[x, x / 4, x * 20] for x in X]


@pytest.mark.skipif(not shutil.which("gnuplot"), reason="needs gnuplot")
def test_a_clock_axis_shows_dates_and_times(tmp_path):
    nine_to_noon = datetime(2027, 1, 5, 9, tzinfo=UTC).timestamp() + 3600 * X
    for name in ("plot.svg", "plot.plt"):
        save_plot(tmp_path / name, nine_to_noon, [Panel("Valve", {"ok": X / 4})], clock=True)
    drawn = subprocess.check_output(["gnuplot", "-e", "set terminal svg", tmp_path / "plot.plt"])
    assert {"10:00", "2027-Jan-05"} <= set(texts((tmp_path / "plot.svg").read_text()))
    assert {"10:00:00", "2027-01-05"} <= set(texts(drawn))


def test_a_plots_table_replaces_only_an_earlier_one(tmp_path):
    odd_plot(tmp_path / "run.plt")
    odd_plot(tmp_path / "run.plt")
    (tmp_path / "run.dat").write_text("measurements")
    with pytest.raises(InputError, match="would replace this file"):
        odd_plot(tmp_path / "run.plt")
    assert (tmp_path / "run.dat").read_text() == "measurements"
