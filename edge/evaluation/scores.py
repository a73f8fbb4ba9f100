"""The outcomes of many recordings, summed up. These shapes are the output of `edgemon evaluate --json`."""

from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from edge.evaluation.rates import Rate, per_hour, proportion
from edge.evaluation.trials import Detection, Outcome, RowCounts


class Delay(msgspec.Struct, frozen=True):
    median: float
    p95: float
    max: float


class RowScores(msgspec.Struct, frozen=True):
    f1: float | None
    false_alarm_rate: float | None
    missed_alarm_rate: float | None
    hits: int
    misses: int
    false_alarms: int
    quiet: int


class Scores(msgspec.Struct, frozen=True):
    """A score that nothing in the index can measure is None."""

    recordings: int
    sensitivity: Rate | None
    specificity: Rate | None
    false_alarms_per_hour: Rate | None
    false_time_share: float | None
    """Of the healthy time, that spent in alarm."""
    delay_s: Delay | None
    rows: RowScores | None


class Mistake(msgspec.Struct, frozen=True):
    file: str
    subject: str
    activity: str
    peak_probability: float
    other_alarms: tuple[str, ...]


class Evaluation(Scores, frozen=True):
    subjects: int
    activities: dict[str, Scores]
    thresholds: dict[float, Scores]
    missed: list[Mistake]
    false_alarms: list[Mistake]
    other_alarms: dict[str, int]
    """In how many recordings each alarm that is not scored was raised."""


def report(outcomes: Sequence[Outcome]) -> Evaluation:
    activities: dict[str, list[Outcome]] = {}
    for outcome in sorted(outcomes, key=lambda outcome: outcome.trial.activity):
        activities.setdefault(outcome.trial.activity, []).append(outcome)
    return Evaluation(
        **msgspec.structs.asdict(_scores(outcomes)),
        subjects=len({outcome.trial.subject for outcome in outcomes}),
        activities={activity: _scores(group) for activity, group in activities.items()},
        thresholds={threshold: _scores(outcomes, threshold) for threshold in outcomes[0].by_threshold},
        missed=[_mistake(o) for o in outcomes if not o.trial.is_normal and not o.detection.caught],
        false_alarms=[_mistake(o) for o in outcomes if o.detection.false_alarms],
        other_alarms=dict(Counter(alarm for outcome in outcomes for alarm in outcome.other_alarms)),
    )


def _scores(outcomes: Sequence[Outcome], threshold: float | None = None) -> Scores:
    detections = [o.detection if threshold is None else o.by_threshold[threshold] for o in outcomes]
    normal = [d for d, o in zip(detections, outcomes, strict=True) if o.trial.is_normal]
    delays = [detection.delay_s for detection in detections if detection.delay_s is not None]
    normal_s = sum(outcome.normal_s for outcome in outcomes)
    return Scores(
        len(outcomes),
        proportion(sum(detection.caught for detection in detections), len(detections) - len(normal)),
        proportion(sum(not detection.false_alarms for detection in normal), len(normal)),
        per_hour(sum(d.false_alarms for d in detections), normal_s / 3600),
        sum(detection.false_s for detection in detections) / normal_s if normal_s else None,
        Delay(*np.percentile(delays, [50, 95, 100]).round(6).tolist()) if delays else None,
        row_scores(detections),
    )


def row_scores(detections: Sequence[Detection]) -> RowScores | None:
    def share(part: float, rest: float) -> float | None:
        return part / (part + rest) if part + rest else None

    pooled = RowCounts(*map(sum, zip(*(detection.rows for detection in detections), strict=True)))
    if not any(pooled):
        return None
    return RowScores(
        share(pooled.hits, (pooled.misses + pooled.false_alarms) / 2),
        share(pooled.false_alarms, pooled.quiet),
        share(pooled.misses, pooled.hits),
        *pooled,
    )


def _mistake(outcome: Outcome) -> Mistake:
    trial = outcome.trial
    return Mistake(trial.file, trial.subject, trial.activity, outcome.peak_probability, outcome.other_alarms)
