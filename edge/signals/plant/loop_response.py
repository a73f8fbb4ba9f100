"""Tests of how the process value answers the output, which need no cycle. All take evenly spaced values."""

from typing import NamedTuple

import numpy as np

from edge.core.arrays import FloatArray

_STILL_SHARE = 0.2
"""Of the process value's range. Within it, the value counts as not moving."""
_LEAST_STRETCH = 8
_LAGS = 3
_BANDS = np.repeat([0.12, 0.2, 0.3, 0.42, 0.55, 0.68, 0.8, 0.92], 4)
_JUMPS = np.tile([0.0, 0.35, 0.7, 1.0], 8)
"""The valves to try: bands as shares of the output's swing, and jumps as shares of the band."""


class Stall(NamedTuple):
    travel: float
    """The furthest that the output went while the process value stood still."""
    share: float
    """Of all the output's travel, that during which the process value stood still."""
    error: float
    """The mean control error during the furthest travel, in ranges of the process value."""


def stall(output: FloatArray, pv: FloatArray, error: FloatArray, stride: int) -> Stall:
    """Yamashita (2006): stretches in which the output moves and the process value does not."""
    span = np.ptp(pv) or 1e-300
    moves = abs(output[stride:] - output[:-stride])
    share = moves[abs(pv[stride:] - pv[:-stride]) <= _STILL_SHARE / 2 * span].sum() / (moves.sum() or 1)
    # Row i is the stretch that starts at i.
    stretches = np.triu(pv[None, :] - pv[:, None])
    still = np.maximum.accumulate(stretches, axis=1) - np.minimum.accumulate(stretches, axis=1)
    travels = np.triu(abs(output[None, :] - output[:, None])) * (still <= _STILL_SHARE * span)
    start, end = divmod(int(travels.argmax()), len(pv))
    return Stall(float(travels[start, end]), float(share), float(abs(error[start : end + 1].mean()) / span))


def push(output: FloatArray, pv: FloatArray) -> tuple[float, float]:
    """The furthest travel of the output while the process value shows only noise about one level.

    It is given as it is, and in units of the travel that the output's own jitter would add up to.
    """
    pv = pv - pv.mean()
    noise, jitter = (
        1.48 * np.median(abs(steps - np.median(steps))) for steps in (np.diff(pv), np.diff(output))
    )
    start, end = np.triu_indices(len(pv), _LEAST_STRETCH)
    count, sums, squares = end + 1 - start, np.cumsum([0, *pv]), np.cumsum([0, *pv**2])
    variance = (squares[end + 1] - squares[start]) / count - ((sums[end + 1] - sums[start]) / count) ** 2
    travel = abs(output[end] - output[start]) * (variance <= noise**2 + 1e-9 * pv.var())
    return float(travel.max()), float((travel / np.sqrt(count)).max() / (jitter + 1e-4 * np.ptp(output)))


class ValveFit(NamedTuple):
    band: float
    prediction_gain: float
    """The share of a linear model's one-step error that the best sticky valve removes."""
    least_gain: float
    """The same in the worse half of the window, so that one odd event does not count."""
    sticky_fit: float
    """The share of the process value's variance that the best sticky valve explains."""
    free_fit: float
    """The same for a valve that follows the output."""


def fit_valve(output: FloatArray, pv: FloatArray, swing: float) -> ValveFit:
    """A search over sticky valves in front of a linear process (Jelali 2008)."""
    valves, count = _positions(output, swing * _BANDS, swing * _BANDS * _JUMPS), len(pv) - _LAGS

    def past(values: FloatArray) -> FloatArray:
        # Never the present output, which the controller has computed from the present process value.
        return np.stack([values[..., lag : lag + count] for lag in range(_LAGS)], axis=-1)

    linear = np.linalg.qr(np.column_stack([np.ones(count), np.arange(count), past(pv), past(output)]))[0]
    errors, extra = (x - linear @ (linear.T @ x) for x in (pv[_LAGS:], past(valves)))
    normal = extra.transpose(0, 2, 1) @ extra + 1e-9 * swing**2 * np.eye(_LAGS)
    left = errors - (extra @ np.linalg.solve(normal, (errors @ extra)[..., None]))[..., 0]
    before, after = (np.add.reduceat(x * x, [0, count // 2], axis=-1) + 1e-300 for x in (errors, left))
    best = int(after.sum(axis=1).argmin())
    by_chance = 2 * _LAGS / count
    return ValveFit(
        float(swing * _BANDS[best]),
        float(1 - after[best].sum() / before.sum()) - by_chance,
        float((1 - after[best] / before).min()) - by_chance,
        _explained(valves, pv),
        _explained(output[None], pv),
    )


def _positions(output: FloatArray, bands: FloatArray, jumps: FloatArray) -> FloatArray:
    """Valves by time, in the model of He and others (2007)."""
    static, kinetic = (bands + jumps) / 2, (bands - jumps) / 2
    positions, position = np.empty((len(output), len(bands))), np.full(len(bands), output[0])
    for index, value in enumerate(output.tolist()):
        force = value - position
        positions[index] = position = np.where(
            abs(force) > static, value - np.copysign(kinetic, force), position
        )
    return positions.T


def _explained(inputs: FloatArray, pv: FloatArray) -> float:
    """The largest squared correlation with any of the inputs, at any short delay."""
    delayed = np.vstack([inputs[:, lag : len(pv) - _LAGS + 1 + lag] for lag in range(_LAGS)])
    delayed, pv = delayed - delayed.mean(axis=1, keepdims=True), pv[_LAGS - 1 :] - pv[_LAGS - 1 :].mean()
    return float(((delayed @ pv) ** 2 / ((delayed * delayed).sum(axis=1) * (pv @ pv) + 1e-300)).max())
