"""One labelled recording, replayed and scored under the profile's thresholds and under others."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge.core.arrays import FloatArray
from edge.core.messages import Event
from edge.evaluation.index import Trial
from edge.evaluation.sweep import THRESHOLDS, events_at
from edge.profiles.profile import Profile
from edge.recordings.columns import Columns
from edge.recordings.replay import replay
from edge.recordings.unit_checks import gravity_channels, magnitudes
from firmware_bridge.samples import Samples

GRACE_S = 10.0
"""An alarm this soon after a short fault has ended is still about that fault."""


@dataclass(frozen=True)
class Method:
    alarms: tuple[str, ...]
    """Any of these counts as a detection."""
    columns: Columns
    unscored_rows: int | None = None
    """Score row by row as well, after this many rows of each recording."""


class RowCounts(NamedTuple):
    hits: int = 0
    misses: int = 0
    false_alarms: int = 0
    quiet: int = 0


@dataclass(frozen=True)
class Detection:
    caught: bool
    delay_s: float | None
    false_alarms: int
    false_s: float
    """The healthy time that was spent in alarm."""
    rows: RowCounts


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    detection: Detection
    by_threshold: dict[float, Detection]
    normal_s: float
    """The time in which an alarm would have been false."""
    peak_probability: float
    other_alarms: tuple[str, ...]


def run_trial(profile: Profile, trial: Trial, method: Method) -> Outcome:
    events: list[Event] = []
    ends_s: list[float] = []
    probabilities: dict[str, list[float]] = {name: [] for name in method.alarms if profile.alarms[name].node}
    rows = _Rows(() if trial.is_normal else gravity_channels(profile), method.unscored_rows)
    for output in replay(profile, trial.path, method.columns, wants_status=False, wants_reasons=False):
        events += output.events
        ends_s += [piece.t for piece in output.slices]
        for name, values in probabilities.items():
            values += [piece.probabilities[name] if piece.evidence else math.nan for piece in output.slices]
        for samples in {id(piece.run_samples): piece.run_samples for piece in output.slices}.values():
            rows.add(samples)
    trial.check_span(rows.start_s, rows.end_s)

    scorer = _Scorer(trial, rows)
    arrays = {name: np.array(values) for name, values in probabilities.items()}
    swept = {
        threshold: [
            e for n, p in arrays.items() for e in events_at(threshold, n, profile.alarms[n], ends_s, p)
        ]
        for threshold in (THRESHOLDS if arrays else ())
    }
    return Outcome(
        trial,
        scorer.score([event for event in events if event.alarm in method.alarms]),
        {threshold: scorer.score(found) for threshold, found in swept.items()},
        scorer.healthy_s(rows.start_s, rows.end_s),
        max((float(np.fmax.reduce(p, initial=0.0)) for p in arrays.values()), default=0.0),
        tuple(dict.fromkeys(event.alarm for event in events if event.alarm not in method.alarms)),
    )


class _Rows:
    """What scoring needs of a recording's rows."""

    def __init__(self, axes: Sequence[str], unscored: int | None) -> None:
        self._axes, self._unscored, self._times, self._peak_g = axes, unscored, [np.empty(0)], 0.0
        self.start_s, self.end_s = math.inf, -math.inf
        self.peak_s: float | None = None
        """Of acceleration. Public sets of falls give no time for the fall, so delay counts from here."""

    def add(self, samples: Samples) -> None:
        if not len(t := samples.t):
            return
        self.start_s, self.end_s = min(self.start_s, t.item(0)), t.item(-1)
        if self._unscored is not None:
            self._times.append(t)
        if self._axes and (lengths := np.fmax(magnitudes(samples, self._axes), 0)).max() > self._peak_g:
            self._peak_g, self.peak_s = lengths.max(), t.item(lengths.argmax())

    def scored_times(self) -> FloatArray:
        return np.concatenate(self._times)[self._unscored or 0 :]


class _Scorer:
    """A recording is healthy, then unlabelled, then faulty, then healthy again. Any of these may be empty."""

    def __init__(self, trial: Trial, rows: _Rows) -> None:
        start_s, until_s = trial.fault_start_s, trial.healthy_until_s
        self._onset_s, self._end_s = rows.peak_s if start_s is None else start_s, rows.end_s
        has_row_labels = trial.is_normal or start_s is not None
        if start_s is None:
            start_s = math.inf if trial.is_normal else -math.inf if until_s is None else until_s
        self._fault_start_s, self._fault_end_s = start_s, trial.fault_end_s + GRACE_S
        self._healthy_until_s = start_s if until_s is None else until_s
        t = rows.scored_times() if has_row_labels else np.empty(0)
        self._faulty_t = t[(t >= start_s) & (t <= trial.fault_end_s)]
        self._healthy_t = t[((t <= self._healthy_until_s) & (t < start_s)) | (t > trial.fault_end_s)]

    def healthy_s(self, start_s: float, end_s: float) -> float:
        other_s = min(end_s, self._fault_end_s) - max(start_s, self._healthy_until_s)
        return max(0.0, end_s - start_s) - max(0.0, other_s)

    def score(self, events: Sequence[Event]) -> Detection:
        """An alarm that is raised in the unlabelled stretch counts only if it lasts into the fault."""
        raised, spans = sorted(event.t for event in events if event.event == "raised"), _alarm_spans(events)
        first_s, start_s, end_s = self._healthy_until_s, self._fault_start_s, self._fault_end_s
        right = [start_s for on_s, off_s in spans if first_s <= on_s < start_s < off_s]
        right += [t for t in raised if start_s <= t <= end_s]
        # A row counts as alarmed only if the alarm was already raised by its time.
        hits, false_rows = (
            sum(int(t.searchsorted(off_s) - t.searchsorted(on_s)) for on_s, off_s in spans)
            for t in (self._faulty_t, self._healthy_t)
        )
        return Detection(
            bool(right),
            right[0] - self._onset_s if right and self._onset_s is not None else None,
            sum(not first_s <= t <= end_s for t in raised),
            sum(self.healthy_s(on_s, min(off_s, self._end_s)) for on_s, off_s in spans),
            RowCounts(hits, len(self._faulty_t) - hits, false_rows, len(self._healthy_t) - false_rows),
        )


def _alarm_spans(events: Iterable[Event]) -> list[tuple[float, float]]:
    """When any of the alarms was active."""
    spans: list[tuple[float, float]] = []
    active: set[str] = set()
    for event in sorted(events, key=lambda event: event.t):
        if event.event == "raised":
            spans += [] if active else [(event.t, math.inf)]
            active.add(event.alarm)
        elif event.event == "cleared" and event.alarm in active:
            active.remove(event.alarm)
            spans[-1] = spans[-1][0], math.inf if active else event.t
    return spans
