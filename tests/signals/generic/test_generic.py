import numpy as np
import pytest

from edge.core.errors import InputError
from tests.support.features import measured, slices_of, small_profile

NAN = pytest.approx(np.nan, nan_ok=True)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("x - y", [1, -2, NAN]),
        ("-x / y + 2 ** 3", [6.5, 8, NAN]),
        ("y / x", [2 / 3, NAN, NAN]),
        ("max(abs('x' - y), 1.5)", [1.5, 2, NAN]),
        ("x > 1 and not y > 5 or 0", [1, 0, NAN]),
    ],
)
def test_a_formula_works_on_slice_means_and_has_no_value_without_its_inputs(formula, expected):
    assert measured({"kind": "expression", "formula": formula}, x=[[2, 4], 0, 1], y=[2, 2, []]) == expected


@pytest.mark.parametrize(
    "formula",
    [
        "open('f')",
        "x.a.b",
        "[x][0]",
        "x if y else 0",
        "lambda: x",
        "x +",
        "1 + 1",
        "z",
        "-" * 900 + "x",
        "\0",
    ],
)
def test_anything_else_is_refused(formula):
    with pytest.raises(InputError, match='signal "s"'):
        measured({"kind": "expression", "formula": formula}, x=[1])


@pytest.mark.parametrize(
    ("statistic", "reference"),
    [
        ("mean", lambda t, x, y: x.mean()),
        ("spread", lambda t, x, y: x.std()),
        ("range", lambda t, x, y: np.ptp(x)),
        ("slope", lambda t, x, y: np.polyfit(t, x, 1)[0]),
        ("correlation", lambda t, x, y: np.corrcoef(x, y)[0, 1]),
    ],
)
def test_window_statistics_are_numpys_whatever_the_chunks(statistic, reference):
    x, y = np.random.default_rng(1).normal(1e4, 1, (2, 60))
    x[[30, 31, 45]] = np.nan
    signal = {"kind": "window", "of": "x", "statistic": statistic, "window_s": 20}
    signal |= {"other": "y"} if statistic == "correlation" else {}
    found = measured(signal, x=x, y=y)
    for end in range(60):
        t = np.array([at for at in range(max(0, end - 19), end + 1) if not np.isnan(x[at])])
        assert found[end] == (NAN if end < 2 or end not in t else pytest.approx(reference(t, x[t], y[t])))
    for chunk in (1, 7):
        np.testing.assert_array_equal(measured(signal, chunk, x=x, y=y), found)


def test_reversals_ignore_what_stays_inside_the_deadband():
    signal = {"kind": "window", "of": "x", "statistic": "reversals", "window_s": 10, "deadband": 1}
    assert measured(signal, x=[0, 5, 4.5, 6, 2, 2.5, 1, 4])[2:] == [0, 0, 1, 1, 1, 2]


@pytest.mark.parametrize("chunk", [1, 100])
def test_a_held_value_lasts_while_anything_is_heard(chunk):
    held = measured(
        {"kind": "hold", "channel": "x"}, chunk, x=[[], [1, 2], [], [], [], 3], y=[0, 0, 0, [], 0, 0]
    )
    assert held == [NAN, 2, 2, NAN, 2, 3]


@pytest.mark.parametrize("chunk", [1, 100])
def test_smoothing_leaves_the_readings_as_they_came(chunk):
    signals = {"smooth": {"kind": "level", "channel": "x", "smooth_s": 5}}
    signals["raw"] = {"kind": "level", "channel": "x"}
    slices = slices_of(small_profile(signals=signals, observations={}), chunk, x=[0, 10, 20])
    assert [one.features["raw"][one.position] for one in slices] == [0, 10, 20]
    assert [one.samples.values.item() for one in slices] == [0, 10, 20]  # What a black box keeps.


@pytest.mark.parametrize("chunk", [1, 100])
def test_a_value_that_changed_out_of_service_is_held_afterwards(chunk):
    channels = {"x": [1, [], 2, [], [], [], [], []], "in_service": [1, 0, 0, 0, 1, 1, 0, 1]}
    held = measured({"kind": "hold", "channel": "x"}, chunk, **channels)
    assert held == [1, NAN, NAN, NAN, 2, 2, NAN, 2]
