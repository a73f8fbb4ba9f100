"""The compiled firmware under simavr."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from edge.core.errors import InputError
from firmware_bridge.samples import Samples
from firmware_bridge.stream import Stream
from hil.avr.board import Board
from hil.avr.toolchain import built_folder
from tests.support.cable import joined

FOOT = ("left", "right", "ax", "ay", "az")
VALVE = ("command", "position", "flow", "open", "closed")


def held(readings, start_s=0.0, seconds=1.0):
    return Samples(
        np.array([start_s, start_s + seconds]), tuple(readings), np.array([[*readings.values()]] * 2)
    )


def read(program, readings):
    with Board(program, tuple(readings)) as board:
        (samples,) = Stream("frames").feed(board.run(held(readings)), 0.0)
    return samples


def test_the_foot_node_follows_its_inputs_at_100_hz():
    t = np.arange(201) / 100
    inputs = np.column_stack([100 + 400 * t, 1000 - 400 * t, np.sin(5 * t), 3 * t - 3, np.ones(201)])
    stream = Stream("frames")
    with Board("foot", FOOT) as board:
        (samples,) = stream.feed(board.run(Samples(t, FOOT, inputs)), 0.0)
    assert samples.channels == (*FOOT, "battery", "help", "cancel")
    np.testing.assert_allclose(samples.t, t[1:200])
    np.testing.assert_allclose(samples.values[:, :2], inputs[1:200, :2], atol=1)
    np.testing.assert_allclose(samples.values[:, 2:5], inputs[1:200, 2:], atol=0.025)
    assert stream.counters["lost_frames"] == stream.counters["bad_records"] == 0


def test_floating_pins_are_not_an_accelerometer_and_a_cut_wire_is_not_a_lifted_foot():
    values = read("foot", {"left": 44.0}).values
    assert np.all(values[:, 0] == 44) and np.isnan(values[:, 1:]).all()


@pytest.mark.parametrize("percent", [0, 15, 60, 100])
def test_the_foot_node_reads_its_battery(percent):
    np.testing.assert_allclose(read("foot", {"battery": percent}).values[:, 5], percent, atol=2)


def test_a_press_of_a_tenth_of_a_second_is_sent_and_a_spike_is_not():
    t = np.array([0, 0.205, 0.305, 0.505, 0.515, 0.605, 0.705, 1])
    inputs = np.array([[0, 1, 0, 1, 0, 0, 0, 0], [0, 0, 0, 0, 0, 1, 0, 0]], dtype=float).T
    with Board("foot", ("help", "cancel")) as board:
        (samples,) = Stream("frames").feed(board.run(Samples(t, ("help", "cancel"), inputs)), 0.0)
    for pressed, start_s in zip(samples.values[:, 6:].T, (0.23, 0.63), strict=True):
        np.testing.assert_allclose(samples.t[pressed != 0], start_s + np.arange(8) / 100)


@pytest.mark.parametrize("values", [(100, 97, 60, 1, 0), (0, 2, 0, 0, 1), (50, 30, 20, 0, 0)])
def test_the_valve_node_reads_loops_and_switches_at_10_hz(values):
    samples = read("valve", dict(zip(VALVE, values, strict=True)))
    assert samples.channels == VALVE
    np.testing.assert_allclose(samples.t, np.arange(1, 10) / 10)
    np.testing.assert_allclose(samples.values, [values] * 9, atol=0.25)


def test_a_broken_loop_and_an_absent_switch_are_missing_readings():
    values = read("valve", {"command": 50, "closed": 0}).values
    np.testing.assert_allclose(values, [[50, np.nan, np.nan, np.nan, 0]] * 9, atol=0.25)


def test_a_host_that_attaches_late_gets_a_hello_within_half_a_second():
    with Board("foot", ["left"]) as board:
        board.run(held({"left": 300}, 0, 0.73))
        (samples,) = Stream("frames").feed(board.run(held({"left": 300}, 0.73, 0.5)), 0.0)
    assert len(samples) == 50


@pytest.mark.parametrize(("mishap", "lost_s"), [(Board.reset, 0), (Board.hang, 0.5)])
def test_the_node_starts_again_after_a_reset_or_by_its_watchdog(mishap, lost_s):
    stream = Stream("frames")
    with Board("foot", ["left"]) as board:
        stream.feed(board.run(held({"left": 300}, 0, 2)), 2.0)
        mishap(board)
        t, values = joined(stream.feed(board.run(held({"left": 300}, 2, 2)), 4.0))
    assert len(t) == pytest.approx(100 * (2 - lost_s), abs=3) and np.all(values[:, 0] == 300)
    assert stream.counters["clock_resets"] == 1


def test_a_channel_without_a_pin_is_refused():
    with pytest.raises(InputError, match='no input for "flow"'):
        Board("foot", ["left", "flow"])


def test_make_firmware_writes_the_file_that_the_manual_flashes():
    root = Path(__file__).parents[2]
    (flashed,) = re.findall(r"flash:w:(\S+):i", (root / "docs/hardware.md").read_text())
    steps = subprocess.check_output(["make", "--dry-run", "firmware"], cwd=root, text=True)
    assert f'"{root / flashed}"' in steps


def test_the_build_gives_files_to_flash_even_in_a_folder_with_spaces(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache"))
    for program in ("foot", "valve"):
        assert (built_folder() / f"{program}.hex").read_text().endswith(":00000001FF\n")
