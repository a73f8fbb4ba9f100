"""The readings of a whole run, as means over cells."""

from collections.abc import Iterator, Sequence

import numpy as np

from edge.core.arrays import FloatArray
from edge.signals.run import Run
from edge.signals.wearer.cells import cell_count


def slice_cells(run: Run, channels: Sequence[str]) -> Iterator[FloatArray]:
    """For each channel, slices by cells, with NaN for a slice without readings.

    A cell without a reading is interpolated. A slice uses only its own readings, so runs may end anywhere.
    """
    slices, count = len(run), max(1, cell_count(run.slice_s))
    starts_s = np.add.outer(run.edges_s[:-1], np.arange(count) * (run.slice_s / count))
    located = None
    for t, values, bounds in map(run.series, channels):
        if not len(t):
            yield np.full((slices, count), np.nan)
            continue
        if t is not located:  # Channels of one device share their times.
            located, firsts = t, np.empty(slices * count + 1, np.intp)
            firsts[:-1] = t.searchsorted(starts_s.ravel())
            firsts[::count] = bounds
            sizes = firsts[1:] - firsts[:-1]
            filled = sizes.nonzero()[0]
        if len(filled) == len(sizes):
            yield (np.add.reduceat(values, firsts[:-1]) / sizes).reshape(slices, count)
            continue
        first_s, last_s = t.take(bounds[:-1], mode="clip")[:, None], t[bounds[1:] - 1, None]
        middles_s = np.minimum(np.maximum(starts_s + run.slice_s / count / 2, first_s), last_s)
        means = np.asarray(np.interp(middles_s, t, values))
        means.flat[filled] = np.add.reduceat(values, firsts[filled]) / sizes[filled]
        means[bounds[1:] == bounds[:-1]] = np.nan
        yield means
