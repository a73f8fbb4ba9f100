import pytest

from firmware_bridge.stream import Stream


def send(step_s, host_step_s, count, timeout_s=2):
    stream = Stream("csv", ("t", "x"), timeout_s=timeout_s)
    for n in range(count):
        stream.feed(f"{n * step_s:.6f},1\n".encode(), n * host_step_s)
    return stream


@pytest.mark.parametrize(("factor", "word"), [(1e-3, "slower"), (1e3, "faster"), (1e6, "faster")])
def test_a_time_in_the_wrong_unit_silences_the_source_within_seconds_and_is_named(factor, word):
    stream = send(0.01 * factor, 0.01, 2000)
    assert f"far {word}" in stream.problem and "t_unit" in stream.problem
    assert stream.counters["rows"] < 600
    assert stream.counters["rows"] + stream.counters["bad_times"] == 2000


@pytest.mark.parametrize(
    ("step_s", "host_step_s", "timeout_s"),
    [(1, 0, 2), (60, 0, 120), (10.2, 10, 2), (0.01, 0.2, 2)],
    ids=["fast recording", "fast sparse recording", "slow device with drift", "slow emulator"],
)
def test_an_unusual_pace_that_is_right_loses_no_row(step_s, host_step_s, timeout_s):
    stream = send(step_s, host_step_s, 20_000, timeout_s)
    assert (stream.problem, stream.counters["bad_times"]) == (None, 0)


def test_a_backlog_in_microseconds_is_refused_from_its_first_read():
    backlog = "".join(f"{3000 * n},1\n" for n in range(500)).encode()
    assert Stream("csv", ("t", "x"), timeout_s=2).feed(backlog, 0.0) == []


def test_a_pause_in_a_recording_is_no_crawl():
    stream = send(0.001, 0, 100)
    assert stream.feed(b"0.1,1\n", 600.0)


def test_missing_readings_are_counted_and_infinite_ones_as_bad():
    stream = Stream("csv", ("t", "x", "y"))
    stream.feed(b"0,1,1\n1,nan,1\n2,,inf\n3,1,1\n", 0.0)
    assert (stream.counters["missing_values"], stream.counters["bad_values"]) == (2, 1)
