"""One labelled recording, replayed and scored under the profile's thresholds and under others."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from edge.alarms.alarm import Grounds
from edge.alarms.board import AlarmBoard
from edge.core.arrays import FloatArray
from edge.core.messages import Event
from edge.evaluation.index import Trial
from edge.monitor.monitor import Slice
from edge.profiles.profile import Profile
from edge.recordings.columns import Columns
from edge.recordings.replay import replay
from edge.recordings.unit_checks import gravity_channels, magnitudes

THRESHOLDS = (0.2, 0.35, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999)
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
    sweep = _Sweep(profile, method.alarms)
    impact = _PeakAcceleration(gravity_channels(profile) if not trial.is_normal else ())
    row_times = [np.empty(0)]
    start_s, end_s, peak = math.inf, -math.inf, 0.0
    for output in replay(profile, trial.path, method.columns):
        events += output.events
        for piece in output.slices:
            sweep.judge(piece)
            impact.update(piece)
            peak = max(peak, *(piece.probabilities.get(name, 0.0) for name in method.alarms))
            if len(t := piece.samples.t):
                start_s, end_s = min(start_s, t[0]), t[-1]
                if method.unscored_rows is not None:
                    row_times.append(t)

    trial.check_span(start_s, end_s)
    scored_t = np.concatenate(row_times)[method.unscored_rows or 0 :]
    counted = [event for event in events if event.alarm in method.alarms]
    others = (event.alarm for event in events if event.alarm not in method.alarms)
    return Outcome(
        trial,
        _detection(trial, counted, impact.t, scored_t),
        {
            threshold: _detection(trial, swept, impact.t, scored_t)
            for threshold, swept in sweep.events.items()
        },
        _normal_s(trial, float(start_s), float(end_s)),
        peak,
        tuple(dict.fromkeys(others)),
    )


class _Sweep:
    """An alarm board per threshold judges the same probabilities, so that hold times apply."""

    def __init__(self, profile: Profile, alarms: Sequence[str]) -> None:
        specs = {name: profile.alarms[name] for name in alarms if profile.alarms[name].node}
        self._boards = {}
        for threshold in THRESHOLDS if specs else ():
            changed = {
                name: msgspec.structs.replace(
                    spec,
                    raise_above=threshold,
                    clear_below=spec.clear_below if spec.clear_below < threshold else threshold / 2,
                )
                for name, spec in specs.items()
            }
            self._boards[threshold] = AlarmBoard(profile.name, changed, new_id=str)
        self.events: dict[float, list[Event]] = {threshold: [] for threshold in self._boards}

    def judge(self, piece: Slice) -> None:
        for threshold, board in self._boards.items():
            for name in board.specs:
                probability = piece.probabilities[name] if piece.evidence else None
                self.events[threshold] += board.judge_probability(
                    name, probability, piece.t, lambda _: Grounds(())
                )


class _PeakAcceleration:
    """Public sets of falls give no time for the fall, so delay is counted from the peak of acceleration."""

    def __init__(self, axes: Sequence[str]) -> None:
        self._axes, self._peak_g = axes, 0.0
        self.t: float | None = None

    def update(self, piece: Slice) -> None:
        if self._axes and len(piece.samples):
            lengths = np.nan_to_num(magnitudes(piece.samples, self._axes))
            if lengths.max() > self._peak_g:
                self._peak_g, self.t = lengths.max(), float(piece.samples.t[lengths.argmax()])


def _fault_span(trial: Trial) -> tuple[float, float]:
    """When an alarm is right."""
    if trial.is_normal:
        return math.inf, math.inf
    return -math.inf if trial.fault_start_s is None else trial.fault_start_s, trial.fault_end_s + GRACE_S


def _normal_s(trial: Trial, start_s: float, end_s: float) -> float:
    fault_start_s, fault_end_s = _fault_span(trial)
    return end_s - start_s - max(0.0, min(end_s, fault_end_s) - max(start_s, fault_start_s))


def _detection(
    trial: Trial, events: Sequence[Event], impact_s: float | None, scored_t: FloatArray
) -> Detection:
    start_s, end_s = _fault_span(trial)
    raised = [event.t for event in events if event.event == "raised"]
    right = [t for t in raised if start_s <= t <= end_s]
    onset_s = impact_s if trial.fault_start_s is None else trial.fault_start_s
    delay_s = right[0] - onset_s if right and onset_s is not None else None
    return Detection(bool(right), delay_s, len(raised) - len(right), _row_counts(trial, events, scored_t))


def _row_counts(trial: Trial, events: Iterable[Event], t: FloatArray) -> RowCounts:
    """A row counts as alarmed only if the alarm was already raised by its time."""
    if trial.fault_start_s is None and not trial.is_normal:
        return RowCounts()
    changes = np.zeros(len(t) + 1)
    for event in events:
        changes[t.searchsorted(event.t)] += {"raised": 1, "cleared": -1}.get(event.event, 0)
    alarmed = changes.cumsum()[:-1] > 0
    faulty = (t >= _fault_span(trial)[0]) & (t <= trial.fault_end_s)
    cases = (faulty & alarmed, faulty & ~alarmed, ~faulty & alarmed, ~faulty & ~alarmed)
    return RowCounts(*(int(case.sum()) for case in cases))
