"""These are written as release 0.1.0 wrote them, so they also test the migration."""

import math

import pytest

from edge.monitor.monitor import Monitor
from tests.support.features import samples_of, slices_of, small_profile


def found(kind, *slices, **keys):
    monitor = Monitor("m", small_profile(signals={"s": {"kind": kind, "channel": "x", "node": "N"} | keys}))
    done = monitor.feed(samples_of(x=slices)).slices + monitor.finish().slices
    faults = monitor.counters["stuck_slices"]
    states = [one.evidence.get("N", "fault" if len(one.samples) else None) for one in done]
    assert faults == states.count("fault") - (kind == "trend")
    return states


@pytest.mark.parametrize(
    ("edges", "expected"),
    [
        ((1, 2), ["a", "a", "b", "b", "c", "c"]),
        ((2, 1), ["c", "c", "b", "b", "a", "a"]),
        ((0, 1, 2, math.inf), ["fault", "a", "b", "b", "c", "c"]),
        ((3, 2, 1, 0), ["fault", "c", "b", "b", "a", "a"]),
        ((0, 0, 2, 3), ["fault", "a", "b", "b", "c", "c"]),
        ((0, 1, 1, 3), ["fault", "a", "b", "c", "c", "c"]),
        ((0, 1, 3, 3), ["fault", "a", "b", "b", "b", "c"]),
    ],
)
def test_a_level_falls_into_its_bin(edges, expected):
    assert found("bins", -1, 0, 1, 1.5, 2, 3, edges=edges) == expected


@pytest.mark.parametrize(("summary", "state"), [("mean", "b"), ("min", "a"), ("max", "c"), ("last", "a")])
def test_a_slice_is_summarised(summary, state):
    assert found("bins", [4, 0.5, 0], [], 9, edges=(1, 2), summary=summary) == [state, None, "c"]


def test_smoothing_reaches_63_percent_in_one_time_constant():
    assert found("bins", 0, 1, 1, 1, 1, edges=(0.62, 0.64), smooth_s=3) == ["a", "a", "a", "b", "c"]


def test_a_trend_is_a_slope_per_second_also_across_a_gap():
    states = found("trend", 0, 2, 2.5, [], 4, 0, 1, 0, steady_per_s=1, smooth_s=0)
    assert states[1:] == ["c", "b", None, "b", "a", "b", "b"]


def test_a_reading_names_a_state():
    assert found("state", 0, [0, 2], 0.5) == ["a", "c", "fault"]
    assert found("state", 0.1, -5, values=(10, 0.1, -5)) == ["b", "c"]


def test_a_clipped_value_may_be_in_any_higher_bin_and_a_closed_gate_gives_nothing():
    bins = {"kind": "bins", "feature": "x", "edges": [1, 2]}
    readings = {"x": [1.5, 1.5, 1.5], "y": [0, 1, []]}
    clipped = slices_of(small_profile(observations={"N": bins | {"clipped": "y"}}), **readings)
    assert [one.evidence for one in clipped] == [{"N": "b"}, {"N": [0, 1, 1]}, {"N": "b"}]
    gated = slices_of(small_profile(observations={"N": bins | {"when": "y"}}), **readings)
    assert [one.evidence for one in gated] == [{}, {"N": "b"}, {}]
