"""What a peak of acceleration was like: how hard, after what drop, and how the wearer ended up.

Only lengths and angles are used, so the sensor may be mounted any way round.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from edge.core.arrays import FloatArray
from edge.signals.wearer.cells import CELL_S, cell_count

Vector: TypeAlias = tuple[float, float, float]

LOOK_BACK_S = 6.0
LOOK_AHEAD_S = 1.75
_GRAVITY_M_S2 = 9.81


class Jolt(NamedTuple):
    impact_g: float
    drop_m_s: float
    turn_degrees: float
    shift_g: float
    """How much the posture was changing already, as in getting down on purpose."""
    unrest_g: float


def mean(vectors: Sequence[Vector]) -> Vector:
    x, y, z = (sum(axis) / len(vectors) for axis in zip(*vectors, strict=True))
    return x, y, z


def degrees_between(a: Vector, b: Vector) -> float:
    lengths = math.hypot(*a) * math.hypot(*b)
    cosine = (a[0] * b[0] + a[1] * b[1] + a[2] * b[2]) / lengths if lengths else 1.0
    return math.degrees(math.acos(max(-1.0, min(1.0, cosine))))


def spread(vectors: Sequence[Vector], centre: Vector) -> float:
    return sum(math.dist(vector, centre) for vector in vectors) / len(vectors)


def gravity_before(cells: Sequence[Vector], peak: int) -> Vector:
    return mean(_around(cells, peak, -LOOK_BACK_S, -2))


def measure(cells: Sequence[Vector], peak: int) -> Jolt | None:
    """None if what follows the peak is not gravity, as when the sensor has just died."""
    around = partial(_around, cells, peak)
    resting = around(1.25, 2.25)
    after = mean(resting)
    if not 0.5 < math.hypot(*after) < 1.6:
        return None
    return Jolt(
        impact_g=math.sqrt(math.hypot(*cells[peak]) * _swing_g(np.array(around(-1, 0.75)))),
        drop_m_s=_drop_m_s(around(-1.25, 0.5)),
        turn_degrees=degrees_between(gravity_before(cells, peak), after),
        shift_g=_shift_g(around(-3.25, -0.75)),
        unrest_g=spread(resting, after),
    )


def _around(cells: Sequence[Vector], peak: int, from_s: float, to_s: float) -> Sequence[Vector]:
    """A recording that starts late gives its first cells."""
    return cells[max(0, peak + cell_count(from_s)) : max(4, peak + cell_count(to_s))]


def _swing_g(cells: FloatArray) -> float:
    """The largest change from one fifth of a second to the next.

    A body that is stopped by the floor shows in it. A rap on the sensor, however sharp, hardly does.
    """
    width = cell_count(0.2)
    sums = np.cumsum(cells, axis=0)
    changes = sums[2 * width :] - 2 * sums[width:-width] + sums[: -2 * width]
    return math.sqrt((changes * changes).sum(axis=1).max()) / width


def _shift_g(cells: Sequence[Vector]) -> float:
    width = min(len(cells), cell_count(0.5))
    postures = [mean(cells[first : first + width]) for first in range(0, len(cells) - width + 1, 2)]
    return spread(postures, mean(postures))


def _drop_m_s(cells: Sequence[Vector]) -> float:
    """The most downward speed that the lack of weight can have built up."""
    speed = fastest = 0.0
    for cell in cells:
        speed = max(0.0, speed + (1 - math.hypot(*cell)) * _GRAVITY_M_S2 * CELL_S)
        fastest = max(fastest, speed)
    return fastest
