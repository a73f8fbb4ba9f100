"""What a jolt was like: how hard, after what drop, from what activity, and how the wearer ended up.

Only lengths and angles are used, so the sensor may be mounted any way round. A window that reaches beyond
what has been seen is moved inside it. The windows define the features: changing one needs a new training.
"""

import itertools
from typing import TypeAlias

import numpy as np

from edge.core.arrays import FloatArray, IntArray
from edge.signals.run import Feature
from edge.signals.wearer.acceleration import (
    IS_CLIPPED,
    READINGS,
    SIZE,
    VIBRATION,
    Means,
    Track,
    degrees,
    directions,
    dots,
    lengths,
)
from edge.signals.wearer.cells import CELL_S, cell_count

_Spans: TypeAlias = tuple[IntArray, IntArray]

LOOK_BACK_S = 6.0
_GRAVITY_M_S2 = 9.81
_LIGHT_G = 0.75
_SHORTEST_WINDOW = cell_count(0.25)

_WINDOWS_S = {
    "earlier": (-LOOK_BACK_S, -2.0),
    "before": (-2.0, -1.0),
    "start": (-1.0, -0.5),
    "descent": (-0.5, -0.1),
    "landing": (0.1, 0.5),
    "settling": (0.5, 1.0),
    "after": (1.0, 2.0),
    "later": (2.0, 60.0),
}
"""From the jolt. The window `now` is the last half second."""
_WINDOWS = (*_WINDOWS_S, "now")
_NOW = cell_count(0.5)
_TURNS = (
    *itertools.pairwise(_WINDOWS),
    *((first, "now") for first in ("before", "start", "descent", "landing", "settling", "after")),
    *(("before", second) for second in ("descent", "landing", "after")),
    ("start", "landing"),
)
_PEAKS_S = {"before": (-3.0, -1.0), "descent": (-1.0, -0.25), "landing": (0.25, 1.0)}
_SWINGS_S = (0.1, 0.2, 0.4)
_SIZES_S = (-1.2, -0.9, -0.7, -0.5, -0.3, -0.1, 0.1, 0.3, 0.5, 0.8)
_IMPULSES_S = ((-1.2, -0.5), (-0.5, -0.1), (-0.1, 0.15), (-0.25, 0.45), (0.15, 0.7))
_FIRST, _LAST = cell_count(-3.25), cell_count(1.5)
"""The cells around the jolt that are taken one by one."""

FEATURES = {
    "impact_g": Feature("g", "the impact"),
    "peak_g": Feature("g", "the peak of acceleration"),
    "drop_m_s": Feature("m/s", "the speed of the drop"),
    "turn_degrees": Feature("°", "the turn of the body"),
    "shift_g": Feature("g", "the change of posture before the jolt"),
    "unrest_g": Feature("g", "the movement after the jolt"),
    "clipped": Feature(about="whether the sensor clipped in the jolt"),
    "seen_s": Feature("s", "the time seen since the jolt"),
    "share_read": Feature(about="the share of cells around the jolt that have a reading"),
    "readings": Feature(about="the readings in a cell, up to three"),
    "vibration_g": Feature("g", "the vibration in the jolt"),
    "sharpness": Feature(about="the vibration as a share of the peak"),
    "lightest_g": Feature("g", "the least weight in the drop"),
    "drop_m": Feature("m", "the depth of the drop"),
    "stop_m_s": Feature("m/s", "the speed that the landing took away"),
    "height_m": Feature("m", "the height lost"),
    "roughness_g": Feature("g", "the change from cell to cell in the jolt"),
    "sideways_g": Feature("g", "the peak across the earlier direction of gravity"),
    "upwards_g": Feature("g", "the peak along the final direction of gravity"),
    "turn_rate": Feature("°/s", "the fastest turn"),
    "turn_path_degrees": Feature("°", "all turning around the jolt"),
    "prominence": Feature(about="the peak as a multiple of those before"),
    "widest_turn_degrees": Feature("°", "the furthest turn around the jolt"),
    "turn_lead_s": Feature("s", "the time from the fastest turn to the jolt"),
    "light_s": Feature("s", "the time with little weight"),
    "rebound_g": Feature("g", "the least weight after the jolt"),
    "width_s": Feature("s", "the width of the peak"),
    "jerk_g": Feature("g", "the largest change from one cell to the next"),
    "rattle_g": Feature("g", "all vibration around the jolt"),
    "third_vibration_g": Feature("g", "the vibration of the third roughest cell"),
    "hardness": Feature(about="the vibration as a share of the swing"),
}
FEATURES |= {f"peak_{name}_g": Feature("g", f"the peak in the window {name}") for name in _PEAKS_S}
FEATURES |= {f"swing_{s * 1000:.0f}ms_g": Feature("g", f"the largest change in {s} s") for s in _SWINGS_S}
FEATURES |= {f"size_{n}_g": Feature("g", f"the size from {s} s") for n, s in enumerate(_SIZES_S[:-1], 1)}
FEATURES |= {f"turn_{a}_{b}": Feature("°", f"the turn from the window {a} to {b}") for a, b in _TURNS}
FEATURES |= {f"unrest_{name}_g": Feature("g", f"the movement in the window {name}") for name in _WINDOWS[:-1]}
FEATURES |= {f"bounce_{name}_g": Feature("g", f"the bounce in the window {name}") for name in _WINDOWS[:-1]}

FEATURES |= {
    f"vibration_{name}_g": Feature("g", f"the vibration in the window {name}") for name in _WINDOWS[1:6]
}
FEATURES |= {
    f"{name}_{n}_m_s": Feature("m/s", f"the change of speed {about} from {span[0]} to {span[1]} s")
    for name, about in (
        ("lift", "against gravity"),
        ("rise", "along the final vertical"),
        ("slide", "across it"),
    )
    for n, span in enumerate(_IMPULSES_S, 1)
}

_IMPULSE_FROM, _IMPULSE_TO = np.array([[cell_count(s) - _FIRST - 1 for s in span] for span in _IMPULSES_S]).T
_WINDOW_CELLS = np.array([[cell_count(s) for s in span] for span in _WINDOWS_S.values()] + [[0, 0]])
_TURN_FROM, _TURN_TO = np.array([[_WINDOWS.index(name) for name in pair] for pair in _TURNS]).T
_SIZE_EDGES = np.array([cell_count(seconds) - _FIRST for seconds in _SIZES_S])


def outcome(track: Track, jolts: IntArray, ends: IntArray) -> tuple[FloatArray, FloatArray]:
    """How far the body has turned, and how much it moves now."""
    windows = _windows(track, jolts, ends, _seen(track, jolts, ends))
    up = directions(windows.gravity)
    return degrees(up[:, :2], up[:, -1:]).max(axis=1), windows.unrest_g[:, -1]


def _seen(track: Track, jolts: IntArray, ends: IntArray) -> _Spans:
    return np.maximum(track.first_rows(ends), jolts - cell_count(LOOK_BACK_S))[:, None], ends[:, None]


def _inside(starts: IntArray, stops: IntArray, seen: _Spans) -> _Spans:
    firsts, lasts = seen
    return (
        np.maximum(np.minimum(starts, lasts - _SHORTEST_WINDOW), firsts),
        np.minimum(np.maximum(stops, firsts + _SHORTEST_WINDOW), lasts),
    )


def _windows(track: Track, jolts: IntArray, ends: IntArray, seen: _Spans) -> Means:
    spans = jolts[:, None, None] + _WINDOW_CELLS
    spans[:, -1, 0], spans[:, -1, 1] = ends - _NOW, ends
    return track.means(*_inside(spans[..., 0], spans[..., 1], seen))


def describe(track: Track, jolts: IntArray, ends: IntArray) -> FloatArray:
    """A row of `FEATURES` for each jolt, from the cells before the matching end."""
    firsts, lasts = seen = _seen(track, jolts, ends)
    windows = _windows(track, jolts, ends, seen)
    up = directions(windows.gravity)
    rows = jolts[:, None] + np.arange(_FIRST, _LAST)
    cells = track.cells[np.minimum(np.maximum(rows, firsts), lasts - 1)]
    sizes_g = np.where((rows >= firsts) & (rows < lasts), cells[..., SIZE], 1.0)
    postures = track.gravity(*_inside(rows[:, ::2] - _NOW // 2, rows[:, ::2] + _NOW // 2, seen))

    struck = _part(cells, -0.25, 0.3)[..., :SIZE]
    peak_g = _part(sizes_g, -0.25, 0.3).max(axis=1)
    peaks_g = [_part(sizes_g, *span).max(axis=1) for span in _PEAKS_S.values()]
    swings_g = _swings_g(_part(cells, -1.0, 0.75)[..., :SIZE])
    changes_g = lengths(np.diff(struck, axis=1))
    vibrations_g = np.sort(_part(cells, -0.75, 0.75)[..., VIBRATION], axis=1)
    sums = np.cumsum(sizes_g, axis=1)[:, _SIZE_EDGES - 1]
    named = {
        # A body that is stopped by the floor shows in the swing. A rap on the sensor hardly does.
        "impact_g": np.sqrt(peak_g * swings_g[1]),
        "peak_g": peak_g,
        "turn_degrees": degrees(up[:, 0], up[:, -1]),
        "unrest_g": windows.unrest_g[:, -1],
        "clipped": _part(cells, -1.0, 1.0)[..., IS_CLIPPED].max(axis=1),
        "seen_s": (ends - jolts) * CELL_S,
        "share_read": (_part(cells, -0.5, 0.5)[..., READINGS] > 0).mean(axis=1),
        "readings": np.minimum(cells[..., READINGS], 3).mean(axis=1),
        "vibration_g": (vibration_g := _part(cells, -0.25, 0.3)[..., VIBRATION].max(axis=1)),
        "sharpness": vibration_g / np.maximum(peak_g, 1.0),
        "lightest_g": _part(sizes_g, -1.0, 0.0).min(axis=1),
        "roughness_g": changes_g.mean(axis=1),
        "sideways_g": lengths(struck - dots(struck, up[:, 1:2])[..., None] * up[:, 1:2]).max(axis=1),
        "upwards_g": dots(struck, up[:, -1:]).max(axis=1),
        "prominence": peak_g / np.maximum(peaks_g[0], 1.0),
        "light_s": (_part(sizes_g, -1.25, 0.1) < _LIGHT_G).sum(axis=1) * CELL_S,
        "rebound_g": _part(sizes_g, 0.05, 0.7).min(axis=1),
        "width_s": (2 * _part(sizes_g, -0.5, 0.6) > 1 + peak_g[:, None]).sum(axis=1) * CELL_S,
        "jerk_g": changes_g.max(axis=1),
        "rattle_g": vibrations_g.sum(axis=1),
        "third_vibration_g": vibrations_g[:, -3],
        "hardness": vibrations_g[:, -1] / (swings_g[1] + 0.1),
        **_vertical_motion(sizes_g),
        **_turning(postures),
    }
    columns = [named[name] for name in FEATURES if name in named]
    blocks = (
        np.array([*columns, *peaks_g, *swings_g]).T,
        np.diff(sums, axis=1) / np.diff(_SIZE_EDGES),
        degrees(up[:, _TURN_FROM], up[:, _TURN_TO]),
        windows.unrest_g[:, :-1],
        windows.bounce_g[:, :-1],
        windows.vibration_g[:, 1:6],
        *_impulses_m_s(cells[..., :SIZE], directions(postures), up[:, 6:7]),
    )
    return np.hstack(blocks)


def _part(around: FloatArray, from_s: float, to_s: float) -> FloatArray:
    return around[:, cell_count(from_s) - _FIRST : cell_count(to_s) - _FIRST]


def _swings_g(vectors: FloatArray) -> list[FloatArray]:
    """The largest change from one window to the next, for each width."""
    sums = np.cumsum(vectors, axis=1)
    widths = map(cell_count, _SWINGS_S)
    return [lengths(sums[:, 2 * w :] - 2 * sums[:, w:-w] + sums[:, : -2 * w]).max(axis=1) / w for w in widths]


def _impulses_m_s(vectors: FloatArray, verticals: FloatArray, final: FloatArray) -> list[FloatArray]:
    def summed(g: FloatArray) -> FloatArray:
        sums = np.cumsum(g, axis=1)
        return (sums[:, _IMPULSE_TO] - sums[:, _IMPULSE_FROM]) * (_GRAVITY_M_S2 * CELL_S)

    lift = summed(dots(vectors, verticals.repeat(2, axis=1)[:, : vectors.shape[1]]) - 1)
    change = summed(vectors - final)
    rise = dots(change, final)
    return [lift, rise, lengths(change - rise[..., None] * final)]


def _vertical_motion(sizes_g: FloatArray) -> dict[str, FloatArray]:
    """Taking any lack of weight for a downward acceleration, and any excess for an upward one."""
    speeds = np.cumsum(1 - _part(sizes_g, -1.5, 1.0), axis=1) * (_GRAVITY_M_S2 * CELL_S)
    since_slowest = speeds - np.minimum(np.minimum.accumulate(speeds, axis=1), 0)
    dropping = since_slowest[:, : cell_count(2.0)]
    at_rest_after = speeds - speeds[:, -1:] * np.linspace(0, 1, speeds.shape[1])
    return {
        "drop_m_s": dropping.max(axis=1),
        "drop_m": dropping.cumsum(axis=1)[:, -1] * CELL_S,
        "stop_m_s": (np.maximum.accumulate(speeds, axis=1) - speeds)[:, cell_count(1.25) :].max(axis=1),
        "height_m": at_rest_after.cumsum(axis=1)[:, -1] * CELL_S,
    }


def _turning(postures: FloatArray) -> dict[str, FloatArray]:
    """`postures` is gravity over half a second, at every second cell around the jolt."""
    step = _NOW // 2
    earlier = postures[:, step // 2 : cell_count(2.25) // 2 + 1]
    up = directions(postures[:, cell_count(1.5) // 2 :])
    turns = degrees(up[:, step:], up[:, :-step])
    return {
        "shift_g": lengths(earlier - earlier.mean(axis=1, keepdims=True)).mean(axis=1),
        "turn_rate": turns.max(axis=1) / (_NOW * CELL_S),
        "widest_turn_degrees": degrees(up, up[:, :1]).max(axis=1),
        "turn_lead_s": 1.5 - turns.argmax(axis=1) * 2 * CELL_S,
        "turn_path_degrees": turns.cumsum(axis=1)[:, -1] / step,
    }
