"""A loop's recent readings, kept twice: the latest as they came, and hours of them as one row a slice."""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from edge.core.arrays import FloatArray, IntArray
from edge.signals.plant.loop_analysis import MIN_SAMPLES, Trace
from edge.signals.run import Run

_FINE_ROWS, _COARSE_ROWS = 600, 1440
_FINEST_S = 0.5


class Reading(NamedTuple):
    """One slice's means. Those that the loop lacks are NaN."""

    t: float
    output: float
    pv: float
    sp: float
    auto: float


def _no_rows() -> FloatArray:
    return np.empty((4, 0))


def _joined(old: FloatArray, new: FloatArray) -> FloatArray:
    """Readings keep seven digits, so that every checkpoint of them compresses well."""
    return np.hstack([old, np.vstack([new[0], new[1:].astype(np.float32)])])


class History(msgspec.Struct):
    fine: FloatArray = msgspec.field(default_factory=_no_rows)
    coarse: FloatArray = msgspec.field(default_factory=_no_rows)
    """Time, output, process value and set point."""
    held: dict[str, float] = {}
    since_s: float = math.inf
    """Earlier rows no longer count."""

    def extend(self, run: Run) -> list[Reading | None]:
        """There is a row for each reading of the process value, with the others as they then stood."""
        t, pv, bounds = run.series("pv")
        slices = np.arange(len(run)).repeat(np.diff(bounds))
        output, sp, auto = (self._held(run, name, t, slices) for name in ("command", "sp", "auto"))
        known = ~np.isnan(output)
        rows, slices = np.array([t, output, pv, sp, auto])[:, known], slices[known]
        readings: list[Reading | None] = [None] * len(run)
        if not len(slices):
            return readings
        opens_slice = np.diff(slices, prepend=-1) > 0
        starts = np.flatnonzero(opens_slice)
        counts = np.diff(starts, append=len(slices))
        # About the first, so that equal readings have exactly that mean however many they are.
        means = (
            rows[:, starts] + np.add.reduceat(rows - rows[:, starts.repeat(counts)], starts, axis=1) / counts
        )
        kept = opens_slice | (np.diff(rows[0] // _FINEST_S, prepend=0) > 0)
        self.fine, self.coarse = _joined(self.fine, rows[:4, kept]), _joined(self.coarse, means[:4])
        for index, row in zip(slices[starts].tolist(), means.T.tolist(), strict=True):
            readings[index] = Reading(*row)
        return readings

    def trim(self) -> None:
        self.fine, self.coarse = self.fine[:, -_FINE_ROWS:].copy(), self.coarse[:, -_COARSE_ROWS:].copy()

    def traces(self, until_s: float) -> list[Trace]:
        """Those with enough rows. The fine one is left out unless it shows more."""
        traces = []
        for rows, limit in ((self.fine, _FINE_ROWS), (self.coarse, _COARSE_ROWS)):
            rows = rows[:, rows[0].searchsorted(self.since_s) : rows[0].searchsorted(until_s, "right")][
                :, -limit:
            ]
            if rows.shape[1] >= MIN_SAMPLES:
                t = np.linspace(rows[0, 0], rows[0, -1], rows.shape[1])
                traces.append(Trace(t[1] - t[0], np.array([np.interp(t, rows[0], row) for row in rows[1:]])))
        is_finer = len(traces) == 2 and traces[0].step_s < 0.7 * traces[1].step_s
        return traces if is_finer else traces[-1:]

    def _held(self, run: Run, channel: str, times: FloatArray, slices: IntArray) -> FloatArray:
        t, values, _ = run.series(channel)
        values = np.concatenate([[self.held.get(channel, math.nan)], values])
        self.held[channel] = float(values[-1])
        is_live = np.array([channel in one.live for one in run.availability])
        return np.where(is_live[slices], values[t.searchsorted(times, "right")], np.nan)
