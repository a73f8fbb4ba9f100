"""Real ptys."""

import os
from contextlib import closing

import numpy as np
import pytest

from firmware_bridge.codecs.encoders import encoder_for
from firmware_bridge.samples import Samples
from firmware_bridge.settings import SourceSettings
from firmware_bridge.sources import open_source
from firmware_bridge.transports.base import MAX_READ_BYTES
from tests.support.cable import Cable, poll_rows, poll_until


@pytest.fixture
def cable(tmp_path):
    with Cable(tmp_path / "port") as cable:
        yield cable


def source_on(port, **settings):
    settings = {"format": "csv", "columns": ("t", "x"), **settings}
    return closing(open_source(SourceSettings("shoes", str(port), **settings)))


def lines(start, count):
    return "".join(f"{n / 100},{n}\n" for n in range(start, start + count)).encode()


def test_rows_that_were_waiting_when_the_port_opened_are_kept(cable):
    cable.send(lines(0, 50))
    with source_on(cable.port) as source:
        assert poll_rows(source, 50)[1].ravel().tolist() == list(range(50))


@pytest.mark.parametrize("wire_format", ["frames", "csv", "jsonl"])
def test_a_flood_is_slowed_down_not_dropped_and_is_read_in_bounded_bulk(cable, wire_format):
    recording = Samples(np.arange(30_000) / 250, ("x",), np.arange(30_000.0)[:, None])
    cable.send_in_background(encoder_for(wire_format, ["x"]).encode(recording))
    with source_on(cable.port, format=wire_format, columns=()) as source:
        totals = []
        chunks = poll_until(
            source, lambda _: totals.append(source.counters["bytes"]) or source.counters["rows"] == 30_000
        )
    np.testing.assert_array_equal(np.concatenate([chunk.values for chunk in chunks]), recording.values)
    assert 1000 < np.diff(totals).max() <= MAX_READ_BYTES


def test_a_port_that_is_missing_at_the_start_is_opened_when_it_appears(tmp_path):
    with source_on(tmp_path / "port") as source:
        assert source.poll(0.0) == [] and "does not exist" in source.problem
        with Cable(tmp_path / "port") as cable:
            cable.send(lines(0, 5))
            assert len(poll_rows(source, 5)[0]) == 5
            assert source.problem is None


def test_a_lost_port_is_closed_at_once_and_read_again_after_the_reset_that_reopening_causes(cable):
    with source_on(cable.port) as source:
        cable.send(lines(1000, 20) + b"10.2,10")
        before, _ = poll_rows(source, 20)
        descriptor = source.fileno()
        cable.unplug()
        poll_until(source, lambda _: source.problem)
        assert "disconnected" in source.problem and source.fileno() is None
        with pytest.raises(OSError, match="Bad file descriptor"):
            os.fstat(descriptor)

        cable.plug()
        cable.send(b"\xf0\x00\xfe\r\nAT\r\nERROR\r\n" + lines(0, 20))
        after, values = poll_rows(source, 20)
    assert values.ravel().tolist() == list(range(20))
    assert after[0] - before[-1] >= 0.25
    assert (source.counters["disconnects"], source.counters["clock_resets"]) == (1, 1)


def test_a_quiet_port_stays_open_and_asks_for_no_polls(cable):
    with source_on(cable.port) as source:
        assert [source.poll(float(second)) for second in range(5)] == [[]] * 5
        assert source.due_s() is None and source.problem is None


def test_a_lone_row_is_delivered_without_another_to_follow_it(cable):
    cable.send(b"5,1\n")
    with source_on(cable.port) as source:
        assert poll_rows(source, 1)[0].tolist() == [5]


def test_a_second_reader_is_told_that_the_port_is_in_use_and_steals_nothing(cable):
    with source_on(cable.port) as first, source_on(cable.port) as second:
        first.poll(0.0)
        cable.send(lines(0, 10))
        assert second.poll(0.0) == [] and "in use" in second.problem
        assert len(poll_rows(first, 10)[0]) == 10


@pytest.mark.parametrize("kind", ["file", "folder", "fifo"])
def test_something_that_is_not_a_serial_port_is_a_problem_not_an_exception(tmp_path, kind):
    path = tmp_path / "port"
    {"file": path.touch, "folder": path.mkdir, "fifo": lambda: os.mkfifo(path)}[kind]()
    with source_on(path) as source:
        assert source.poll(0.0) == []
        assert "cannot be set up as a serial port" in source.problem


@pytest.mark.parametrize("parity", ["even", "odd"])
def test_a_port_can_be_opened_again_with_parity(cable, parity):
    for start in (0, 10):
        with source_on(cable.port, parity=parity, stop_bits=2, baud=9600) as source:
            source.poll(0.0)
            assert source.problem is None
            cable.send(lines(start, 5))
            assert len(poll_rows(source, 5)[0]) == 5
