import numpy as np
import pytest

from firmware_bridge.stream import Stream
from tests.support.cable import joined

STEADY = [round(12 + n / 100, 2) for n in range(200)]


def timeline(stamps, host_step_s=0.0, t_unit="s"):
    stream = Stream("csv", ("t", "x"), t_unit)
    chunks = [
        c for n, stamp in enumerate(stamps) for c in stream.feed(f"{stamp},1\n".encode(), n * host_step_s)
    ]
    return joined(chunks)[0].tolist(), stream


@pytest.mark.parametrize("host_step_s", [0, 0.01], ids=["fast", "real time"])
@pytest.mark.parametrize("bad", ["1250", "12.9", "92.5", "2.5", "12.1", "-12.5", "1e300", "nan", "inf", ""])
def test_one_corrupt_timestamp_costs_one_row(bad, host_step_s):
    t, stream = timeline([*STEADY[:50], bad, *STEADY[51:]], host_step_s)
    assert t == STEADY[:50] + STEADY[51:]
    assert (stream.counters["bad_times"], stream.counters["clock_resets"]) == (1, 0)


def test_a_corrupt_last_timestamp_does_not_come_true_during_the_silence_after_it():
    _, stream = timeline([*STEADY, 94], 0.01)
    assert stream.feed(b"", 1000.0) == []


def test_two_corrupt_timestamps_in_a_row_cost_two_rows():
    assert timeline([*STEADY[:50], 500, 900, *STEADY[52:]])[0] == STEADY[:50] + STEADY[52:]


@pytest.mark.parametrize("cut", ["1.99", ".99", "99", "9"])
def test_a_first_timestamp_that_lost_its_front_is_dropped(cut):
    assert timeline([cut, *STEADY])[0] == STEADY


def test_gaps_and_uneven_steps_in_a_fast_recording_are_kept():
    stamps = [0, 1, 2, 3, 5, 6, 250, 251, 251, 252, 900, 1500, 1501, 1502]
    assert timeline(stamps)[0] == stamps


def test_a_device_that_reports_rarely_is_not_kept_waiting():
    stream = Stream("csv", ("t", "x"))
    assert stream.feed(b"100,1\n", 0.0) == [] and stream.holding
    assert stream.feed(b"", 0.25)[0].t == [100]
    assert stream.feed(b"101,1\n", 1.0)[0].t == [101]
    assert stream.feed(b"161,1\n", 61.0)[0].t == [161]


def test_a_device_clock_that_is_set_to_the_date_does_not_age_the_monitor():
    t, stream = timeline([*STEADY[:100], *(1.8e9 + stamp for stamp in STEADY[100:])], 0.01)
    assert t == pytest.approx(STEADY, abs=1e-5)
    assert stream.counters["clock_resets"] == 1


def test_the_microsecond_clock_wraps_without_a_seam():
    true_us = [2**32 - 50_000 + n * 10_000 for n in range(20)]
    t, stream = timeline([us % 2**32 for us in true_us], t_unit="us")
    assert t == pytest.approx([us / 1e6 for us in true_us], abs=1e-9)
    assert stream.counters["clock_wraps"] == 1


@pytest.mark.parametrize("step_s", [0, -0.01], ids=["stuck", "backwards"])
def test_a_clock_that_stops_moving_forward_makes_the_source_fall_silent(step_s):
    t, stream = timeline([*STEADY, *(STEADY[-1] + n * step_s for n in range(1000))], 0.01)
    assert t[-1] == STEADY[-1] and len(t) <= 200 + 201
    assert stream.counters["bad_times"] >= 790
    assert "does not move forward" in stream.problem


def test_without_t_rows_that_arrive_together_are_spread_back_to_the_arrival_before():
    stream = Stream("csv", ("x",))
    t, _ = joined([chunk for burst in range(5) for chunk in stream.feed(b"1\n" * 4, 70 + burst * 0.2)])
    assert t[0] == 0
    np.testing.assert_allclose(np.diff(t[3:]), 0.05)


def test_without_t_a_silence_stays_a_gap():
    stream = Stream("csv", ("x",))
    before = [chunk for n in range(50) for chunk in stream.feed(b"1\n", n / 100)]
    t, _ = joined(before + stream.feed(b"1\n" * 3, 10.49) + stream.feed(b"", 10.75))
    assert t[-1] - t[49] == pytest.approx(10)
    assert t[-1] - t[-3] < 0.1
