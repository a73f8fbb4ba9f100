"""What an accelerometer's readings say about their unit. Whatever a person does, they average about 1 g."""

import numpy as np

from edge.core.arrays import FloatArray, median

STANDARD_GRAVITY = 9.80665
"""In m/s²."""
ONE_G = {"g": 1.0, "m/s²": STANDARD_GRAVITY, "mg": 1000.0}


def looks_like_m_s2(usual_size: float) -> bool:
    return 7 < usual_size < 16


def gravity_size(t: FloatArray, vectors: FloatArray) -> float:
    """The usual length of half a second's mean vector, in which movement cancels out."""
    halves = np.floor((t - t[0]) * 2)
    bounds = np.concatenate([[0], (halves[1:] != halves[:-1]).nonzero()[0] + 1, [len(t)]])
    means = np.add.reduceat(vectors, bounds[:-1]) / (bounds[1:] - bounds[:-1])[:, None]
    return median(np.hypot.reduce(means, axis=1))


def unit_of(gravity: float) -> str | None:
    """The unit in which gravity has this size, give or take a cheap sensor's error."""
    return next((unit for unit, one_g in ONE_G.items() if 0.85 < gravity / one_g < 1.15), None)
