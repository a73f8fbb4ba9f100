"""A stream of 100 rows a second, with a slice of half a second, against a reader that pauses."""

import bisect
import itertools
import random

import pytest

from edge.daemon.read_batching import ReadBatching

ROWS_PER_SLICE = 50
TTY_BUFFER_BYTES = 4096


def steady(seconds, start_s=1.0, step_s=0.01):
    return [start_s + row * step_s for row in range(round(seconds / step_s))]


def follow(arrivals_s, row_bytes=30, has_device_time=True):
    """The time and size of each read, and how long each row that closes a slice lay unread."""
    batching, reads, waits_s, taken, until_s = ReadBatching(0.5), [], [], 0, 0.0
    while taken < len(arrivals_s):
        now_s = until_s or arrivals_s[taken]
        rows = range(taken, bisect.bisect(arrivals_s, now_s))
        if closing := [row for row in rows if row % ROWS_PER_SLICE == 0]:
            waits_s += [now_s - arrivals_s[row] for row in closing]
            batching.slice_closed(now_s)
        reads.append((now_s, len(rows) * row_bytes))
        taken, until_s = rows.stop, batching.after_reading(len(rows) * row_bytes, has_device_time, now_s)
    return reads, waits_s


@pytest.mark.parametrize("step_s", [0.0099, 0.01, 0.0101])
def test_a_steady_device_is_read_seldom_and_its_deciding_rows_at_once(step_s):
    reads, waits_s = follow(steady(60, step_s=step_s))
    assert len(reads) / 60 < 20
    assert max(waits_s[2:]) == 0


@pytest.mark.parametrize("burst_s", [0.016, 0.05, 0.1])
def test_a_link_that_delivers_in_bursts_delays_no_deciding_row_much(burst_s):
    rng = random.Random(1)
    bursts_s = list(itertools.accumulate(rng.uniform(0.5, 1.5) * burst_s for _ in range(20_000)))
    _, waits_s = follow([bursts_s[bisect.bisect(bursts_s, t)] for t in steady(120)])
    assert max(waits_s) < 0.05


@pytest.mark.parametrize("step_s", [0.005, 0.001, 0.02])
def test_a_recording_played_at_another_speed_is_never_left_for_long(step_s):
    _, waits_s = follow(steady(20, step_s=step_s))
    assert max(waits_s) < 0.026


def test_rows_that_are_timed_by_their_arrival_are_never_left_for_long():
    reads, _ = follow(steady(20), has_device_time=False)
    assert max(b - a for (a, _), (b, _) in itertools.pairwise(reads)) < 0.026


@pytest.mark.parametrize("row_bytes", [30, 115, 200, 1000])
def test_no_pause_overfills_the_buffer_of_the_port(row_bytes):
    reads, _ = follow(steady(20), row_bytes)
    assert max(size for _, size in reads) < TTY_BUFFER_BYTES
