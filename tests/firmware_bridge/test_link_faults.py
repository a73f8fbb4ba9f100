"""Every format over every kind of link."""

import random
import tracemalloc

import numpy as np
import pytest

from firmware_bridge.codecs.encoders import encoder_for
from firmware_bridge.samples import Samples
from firmware_bridge.stream import Stream
from tests.support.cable import joined

CHANNELS = ("left", "right")
ROWS = 2000
T = 20 + np.arange(ROWS) / 100
VALUES = np.column_stack([np.arange(ROWS), np.random.default_rng(1).integers(0, 1024, ROWS)]).astype(float)
VALUES[5::97, 1] = np.nan

every_format = pytest.mark.parametrize("wire_format", ["frames", "csv", "jsonl"])


def sent(wire_format, t=T):
    return encoder_for(wire_format, CHANNELS).encode(Samples(t, CHANNELS, VALUES[: len(t)]))


def stream_of(wire_format):
    return Stream(wire_format, ("t", *CHANNELS) if wire_format == "csv" else ())


def receive(stream, data, piece=64, duration_s=20.0, start_s=0.0):
    chunks = []
    for start in range(0, len(data), piece):
        chunks += stream.feed(data[start : start + piece], start_s + duration_s * start / len(data))
    return chunks + stream.feed(b"", start_s + duration_s + 0.3)


def lossy(data, rng):
    damaged = bytearray(data)
    for _ in range(40):
        start = rng.randrange(len(damaged))
        del damaged[start : start + rng.randint(1, 12)]
    return bytes(damaged)


def corrupt(data, rng):
    damaged = bytearray(data)
    for _ in range(40):
        damaged[rng.randrange(len(damaged))] ^= 1 << rng.randrange(8)
    return bytes(damaged)


def noisy(data, rng):
    damaged = bytearray(data)
    for _ in range(40):
        start = rng.randrange(len(damaged))
        damaged[start:start] = rng.randbytes(rng.randint(1, 200))
    return bytes(damaged)


@every_format
@pytest.mark.parametrize("piece", [1, 7, 10**6], ids=["byte at a time", "small reads", "one read"])
def test_a_clean_link_gives_every_row_however_it_is_cut(wire_format, piece):
    stream = stream_of(wire_format)
    chunks = receive(stream, sent(wire_format), piece)
    t, values = joined(chunks)
    np.testing.assert_allclose(t, T, rtol=0, atol=1e-9)
    np.testing.assert_array_equal(values, VALUES)
    assert all(chunk.channels is chunks[0].channels for chunk in chunks)
    assert set(+stream.counters) == {"bytes", "rows", "missing_values"}
    assert stream.counters["missing_values"] == np.isnan(VALUES).sum()


@every_format
@pytest.mark.parametrize("damage", [lossy, corrupt, noisy])
@pytest.mark.parametrize("seed", range(4))
def test_damage_costs_only_the_rows_near_it_and_never_moves_the_timeline(wire_format, damage, seed):
    stream = stream_of(wire_format)
    chunks = receive(stream, damage(sent(wire_format), random.Random(seed)))
    t = np.concatenate([chunk.t for chunk in chunks])
    row = np.concatenate([chunk.values[:, chunk.channels.index("left")] for chunk in chunks])
    in_place = np.abs(t - (20 + row / 100)) < 1e-6
    assert in_place.sum() >= ROWS - 2 * 40
    assert np.all(np.diff(t) >= 0) and T[0] - 1 <= t[0] and t[-1] <= T[-1] + 0.31
    assert stream.counters["bad_records"] > 0 and stream.counters["clock_resets"] == 0
    if wire_format == "frames":
        np.testing.assert_array_equal(joined(chunks)[1], VALUES[row.astype(int)])
        assert stream.counters["lost_frames"] == row[-1] - row[0] + 1 - len(row)


@every_format
def test_a_host_that_attaches_at_any_byte_loses_at_most_the_row_it_cut(wire_format):
    data = sent(wire_format, T[:120])
    for start in range(100, 160):
        t, values = joined(receive(stream_of(wire_format), data[start:], duration_s=1.2))
        whole_rows = sum(len(sent(wire_format, T[:n])) >= start for n in range(30)) + 120 - 30
        assert len(t) >= whole_rows
        np.testing.assert_allclose(t, T[120 - len(t) : 120], atol=1e-9)
        np.testing.assert_array_equal(values, VALUES[120 - len(t) : 120])


@every_format
def test_a_reset_is_bridged_by_the_time_that_the_host_saw_pass(wire_format):
    stream = stream_of(wire_format)
    before = stream.feed(sent(wire_format, T[:100]), 50.0)
    after = stream.feed(b"\xff\x00boot v2\r\n" + sent(wire_format, np.arange(100) / 100), 53.0)
    t, _ = joined(before + after)
    np.testing.assert_allclose(t, [*T[:100], *(T[99] + 3 + np.arange(100) / 100)])
    assert stream.counters["clock_resets"] == 1


@every_format
def test_the_millisecond_clock_wraps_without_a_seam(wire_format):
    stream = stream_of(wire_format)
    true_t = 4294967.0 + np.arange(100) / 100
    t, _ = joined(receive(stream, sent(wire_format, true_t % 4294967.296), duration_s=0))
    np.testing.assert_allclose(t, true_t, rtol=0, atol=1e-6)
    assert (stream.counters["clock_wraps"], stream.counters["clock_resets"]) == (1, 0)


@every_format
def test_an_endless_record_takes_bounded_memory_and_the_next_one_is_read(wire_format):
    stream = stream_of(wire_format)
    tracemalloc.start()
    for read in range(2000):
        stream.feed(b"7" * 4096, read / 100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * 2**20 and stream.counters["overlong"] == 1
    assert "Check format and baud" in stream.problem
    t, _ = joined(stream.feed(b"\n" + sent(wire_format, T[:10]), 21.0))
    assert len(t) == 10 and stream.problem is None


@every_format
def test_pure_garbage_gives_no_rows_and_says_why(wire_format):
    stream = stream_of(wire_format)
    assert receive(stream, random.Random(0).randbytes(200_000), piece=4096) == []
    assert stream.counters["bad_records"] > 100
    assert "was refused" in stream.problem and stream.problem.isprintable()


@every_format
def test_infinity_is_counted_and_passed_on(wire_format):
    stream = stream_of(wire_format)
    values = np.array([[1, 2], [np.inf, 3], [4, -np.inf], [np.nan, 5]])
    data = encoder_for(wire_format, CHANNELS).encode(Samples(T[:4], CHANNELS, values))
    np.testing.assert_array_equal(joined(stream.feed(data, 0))[1], values)
    assert stream.counters["bad_values"] == 2


@every_format
def test_a_row_may_have_two_thousand_channels(wire_format):
    channels = tuple(f"position_{n}" for n in range(2000))
    values = np.arange(10_000.0).reshape(5, 2000)
    data = encoder_for(wire_format, channels).encode(Samples(T[:5], channels, values))
    chunks = receive(Stream(wire_format), data, piece=4096)
    assert chunks[0].channels == channels
    np.testing.assert_array_equal(joined(chunks)[1], values)
