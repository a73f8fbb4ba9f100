"""One channel's readings in a whole run, as means over cells."""

from collections.abc import Sequence

import numpy as np

from edge.core.arrays import FloatArray
from edge.signals.run import Series
from edge.signals.wearer.cells import cell_count


def slice_cells(series: Series, edges_s: Sequence[float], slice_s: float) -> FloatArray:
    """Slices by cells, with NaN for a slice without readings.

    A cell without a reading is interpolated. A slice uses only its own readings, so runs may end anywhere.
    """
    t, values, bounds = series
    count, slices = max(1, cell_count(slice_s)), len(bounds) - 1
    if not len(t):
        return np.full((slices, count), np.nan)
    starts_s = np.add.outer(edges_s[:-1], np.arange(count) * (slice_s / count))
    firsts = np.empty(slices * count + 1, np.intp)
    firsts[:-1] = t.searchsorted(starts_s.ravel())
    firsts[::count] = bounds
    sizes = firsts[1:] - firsts[:-1]
    if sizes.all():
        means: FloatArray = np.add.reduceat(values, firsts[:-1]) / sizes
        return means.reshape(slices, count)
    first_s, last_s = t.take(bounds[:-1], mode="clip")[:, None], t[bounds[1:] - 1, None]
    middles_s = np.minimum(np.maximum(starts_s + slice_s / count / 2, first_s), last_s)
    means = np.asarray(np.interp(middles_s, t, values))
    filled = sizes.nonzero()[0]
    means.flat[filled] = np.add.reduceat(values, firsts[filled]) / sizes[filled]
    means[bounds[1:] == bounds[:-1]] = np.nan
    return means
