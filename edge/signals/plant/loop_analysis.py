"""One look at a loop's recent history: which window suits its pace, and what each test finds there."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge.core.arrays import FloatArray
from edge.signals.plant.loop_cycles import (
    SQUARES,
    TRIANGLES,
    HalfCycles,
    block_means,
    correlation_phase,
    detrended,
    find_cycle,
)
from edge.signals.plant.loop_response import fit_valve, push, stall
from edge.signals.run import Feature

MIN_SAMPLES = 48
_CYCLES = 8
_POINTS = 180
_FITTED_BAND_SHARE = 0.8
"""Averaged readings miss the output's peaks, so the valve that fits them has this share of the true band."""

FEATURES = {
    "regularity": Feature("", "how regular the cycle is"),
    "cycling": Feature("", "whether the loop cycles regularly"),
    "period_s": Feature("s", "the period"),
    "samples": Feature("", "the readings in one period"),
    "window_s": Feature("s", "the time that the tests looked at"),
    "history": Feature("", "the slices with readings that it has collected"),
    "output_swing": Feature("%", "the output's swing"),
    "pv_swing": Feature("%", "the process value's swing, as a share of its mean"),
    "band": Feature("%", "the stick band"),
    "phase": Feature("", "how even the cross-correlation is"),
    "output_triangle": Feature("", "how much more the output is a triangle than a sine"),
    "pv_triangle": Feature("", "how much more the process value is a triangle than a sine"),
    "pv_square": Feature("", "how much more the process value is a square wave than a sine"),
    "area_ratio": Feature("", "the area before a peak over that after it"),
    "stall": Feature("", "the longest travel without an answer, as a share of the swing"),
    "stall_share": Feature("", "the share of all travel without an answer"),
    "stall_error": Feature("", "the control error during the longest such travel"),
    "flat_travel": Feature("", "the longest travel during mere noise, as a share of the swing"),
    "push": Feature("", "how steady the output was in such travel"),
    "prediction_gain": Feature("", "how much better a sticky valve predicts the process value"),
    "least_gain": Feature("", "that gain in the worse half of the window"),
    "sticky_fit": Feature("", "the variance that a sticky valve explains"),
    "fit_gain": Feature("", "how much more that is than a free valve explains"),
    "roughness": Feature("", "the output's steps against its spread"),
}


class Trace(NamedTuple):
    """Evenly spaced rows of output, process value and set point. The set point may be NaN."""

    step_s: float
    rows: FloatArray

    @property
    def error(self) -> FloatArray:
        _, pv, sp = self.rows
        error: FloatArray = (pv.mean() if np.isnan(sp).any() else sp) - pv
        return error


def analyse(traces: Sequence[Trace], min_regularity: float, window_s: float) -> dict[str, float]:
    """`traces` are the same history, from the finest and shortest to the coarsest and longest."""
    cycles = [(find_cycle(trace.error), trace.step_s) for trace in traces]
    regularity, period_s = max((cycle.regularity, cycle.period * step_s) for cycle, step_s in cycles)
    if not (is_cycling := regularity >= min_regularity):
        period_s = 4 * _memory_s(traces[-1], window_s)
    span_s = _CYCLES * period_s if is_cycling else min(_CYCLES * period_s, window_s)
    trace = next((one for one in traces if one.step_s * one.rows.shape[1] >= span_s / 2), traces[-1])
    rows = trace.rows[:, -max(round(span_s / trace.step_s), _POINTS) :]
    size = max(1, round(rows.shape[1] / _POINTS))
    window = Trace(trace.step_s * size, block_means(rows, size))
    found = {
        "regularity": regularity,
        "cycling": float(is_cycling),
        "period_s": period_s,
        "samples": period_s / trace.step_s,
        "window_s": rows.shape[1] * trace.step_s,
        "history": traces[-1].rows.shape[1],
    }
    output, pv, _ = rows
    # Of the latest cycles, so that an oscillation ends soon after it has died away.
    latest = math.ceil(1.2 * period_s / trace.step_s)
    found["output_swing"] = _swing(output[-3 * latest :], latest)
    found["pv_swing"] = 100 * _swing(pv[-3 * latest :], latest) / (abs(float(pv.mean())) or 1e-300)
    if np.ptp(window.rows[:2], axis=1).all():
        found |= _tests(window, min(period_s / window.step_s, window.rows.shape[1] / 2), is_cycling)
    return found


def _tests(window: Trace, period: float, is_cycling: bool) -> dict[str, float]:
    (output, pv, sp), error = window.rows, window.error
    swing = (_swing(output, math.ceil(1.2 * period)) if is_cycling else 0.0) or float(np.ptp(output))
    smooth_output, smooth_pv, smooth_error = block_means(np.array([output, pv, error]), 1 + (period >= 16))
    stalled = stall(smooth_output, smooth_pv, smooth_error, max(1, round(period / 16)))
    valve, waves = fit_valve(output, pv, swing), HalfCycles(detrended(error))
    flat_travel, pushed = push(output, pv)
    turns = HalfCycles(detrended(output))
    rough = {} if is_cycling or turns.count < 2 else {"period_s": turns.period * window.step_s}
    return rough | {
        "band": swing if is_cycling else min(swing, valve.band / _FITTED_BAND_SHARE),
        "phase": correlation_phase(detrended(output), detrended(pv), period),
        "output_triangle": turns.against_sine(TRIANGLES),
        "pv_triangle": waves.against_sine(TRIANGLES),
        "pv_square": waves.against_sine(SQUARES),
        "area_ratio": waves.area_ratio(),
        "stall": stalled.travel / swing,
        "stall_share": stalled.share,
        "stall_error": math.nan if np.isnan(sp).any() else stalled.error,
        "flat_travel": flat_travel / swing,
        "push": pushed,
        "prediction_gain": valve.prediction_gain,
        "least_gain": valve.least_gain,
        "sticky_fit": valve.sticky_fit,
        "fit_gain": valve.sticky_fit - valve.free_fit,
        "roughness": float(np.diff(output).std() / output.std()),
    }


def _swing(values: FloatArray, length: int) -> float:
    """The median range of stretches of this length."""
    count = max(1, len(values) // length)
    return float(np.median(np.ptp(values[-count * length :].reshape(count, -1), axis=1)))


def _memory_s(trace: Trace, window_s: float) -> float:
    """Until the output's autocorrelation first reaches zero, which is a quarter of a period."""
    output = detrended(trace.rows[0, -max(round(window_s / trace.step_s), _POINTS) :])
    lags = np.correlate(output, output, "full")[len(output) - 1 :]
    return max(1, int((lags <= 0).argmax())) * trace.step_s
