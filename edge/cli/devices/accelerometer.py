"""Which of a device's channels are an accelerometer's, and in what unit."""

from typing import NamedTuple

import numpy as np

from edge.core.gravity import ONE_G, unit_of
from edge.recordings.axes import AxisGroup, Naming, axis_groups, naming_of
from firmware_bridge.samples import Samples

COUNTS_PER_G = tuple(2**bits for bits in range(6, 15))


class Accelerometer(NamedTuple):
    naming: Naming
    channels: tuple[str, str, str]
    unit: str
    one_g: float


def find_accelerometer(samples: Samples, sensor: str) -> Accelerometer | None:
    """The best named three whose usual size is that of gravity. `sensor` is what else is known of them."""
    for group in candidate_axes(samples.channels, sensor):
        if group.naming > Naming.UNCLEAR:
            break
        size = usual_size(samples, group.titles)
        if unit := unit_of(size):
            return Accelerometer(*group, unit, ONE_G[unit])
        if counts := next((counts for counts in COUNTS_PER_G if 0.92 < size / counts < 1.08), None):
            return Accelerometer(*group, f"counts, {counts} to the g", counts)
    return None


def candidate_axes(channels: tuple[str, ...], sensor: str) -> list[AxisGroup]:
    """Of numbered channels, the first three, the next three and so on."""
    groups = axis_groups(channels, sensor)
    numbered = [name for name in channels if name[-1].isdigit() and name.startswith(("column", "acc", "a."))]
    for start in range(len(numbered) % 3 == 1, len(numbered) - 2, 3):  # One more is a time or a count.
        first, second, third = numbered[start : start + 3]
        groups.append(AxisGroup(naming_of(sensor + first.removeprefix("column")), (first, second, third)))
    return sorted(groups, key=lambda group: group.naming)


def usual_size(samples: Samples, axes: tuple[str, str, str]) -> float:
    """Of the mean vector, so that movement without gravity does not pass for it."""
    vectors = samples.values[:, [samples.channels.index(axis) for axis in axes]]
    # Each axis may have a line or a topic of its own, so take its latest reading.
    latest = np.maximum.accumulate(np.isfinite(vectors) * np.arange(len(vectors))[:, None])
    vectors = np.take_along_axis(vectors, latest, axis=0)
    vectors = vectors[np.isfinite(vectors).all(axis=1)]
    means = [part.mean(axis=0) for part in np.array_split(vectors, 1 + len(vectors) // 50) if len(part)]
    return float(np.median(np.hypot.reduce(means, axis=1))) if means else 0.0
