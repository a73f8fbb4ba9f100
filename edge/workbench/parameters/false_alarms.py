"""Stops a wearer's false alarms from repeating, at a measured cost.

For each, a classifier gains one tree. It lowers the odds inside a box around the features of that moment,
which is drawn to hold as few of the classifier's reference cases as it can.
"""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge.core.arrays import BoolArray, FloatArray
from edge.core.errors import InputError
from edge.core.messages import Event
from edge.evaluation.index import Trial
from edge.evaluation.labels import scored_alarms
from edge.monitor.monitor import Monitor, Slice
from edge.observations.classifier import Classifier
from edge.observations.trees import Trees
from edge.profiles.loading import profile_from_document
from edge.profiles.profile import Profile
from edge.recordings.columns import Columns
from edge.recordings.replay import read_for
from edge.workbench.parameters.reference import Reference, read_reference

MOST_LOST = 0.03
"""Of the reference cases, by all personalising together."""
MOST_LOST_BY_ONE = 0.01
_SLACKS = (0.5, 0.4, 0.3, 0.2, 0.1)
"""How far a box reaches beyond the false alarm, as a share of the reference cases. The widest is best."""
_MOST_TREES = 6
"""For one recording."""
_AROUND_S = 10.0
_ALIKE_LOG_RATIO = 2.0


class Personalised(NamedTuple):
    profile: Profile
    stopped: int
    """The recordings that raised a false alarm, and no longer do."""
    lost: float
    """The share of the reference cases that it would now miss."""


class _Split(NamedTuple):
    column: int
    threshold: float
    is_above: bool

    def holds(self, rows: FloatArray) -> BoolArray:
        above = rows[:, self.column] > self.threshold
        return above if self.is_above else ~above


def personal_classifier(profile: Profile) -> str | None:
    observations = profile.observations.items()
    return next((name for name, one in observations if isinstance(one, Classifier) and one.reference), None)


def without_false_alarms(profile: Profile, trials: Sequence[Trial], columns: Columns) -> Personalised:
    """Raises `InputError` if that cannot be done safely."""
    exceptions = _Exceptions(profile)
    real = [trial for trial in trials if not trial.is_normal and _replayed(profile, trial, columns)[0]]
    stopped = 0
    for trial in (trial for trial in trials if trial.is_normal):
        for added in range(_MOST_TREES + 1):
            alarm, slices = _replayed(exceptions.profile, trial, columns)
            if alarm is None:
                stopped += added > 0
                break
            refusal = f'{trial.file}: cannot stop the false "{alarm.alarm}" at {alarm.t:g} s'
            near = [piece for piece in slices if abs(piece.t - alarm.t) <= _AROUND_S]
            if added == _MOST_TREES or not exceptions.add(near, refusal):
                raise InputError(
                    f"{refusal}: it rests on evidence that cannot be personalised "
                    f"({'; '.join(alarm.because)}). Take it out of the index to learn from the rest."
                )
    for trial in real if stopped else ():
        if _replayed(exceptions.profile, trial, columns)[0] is None:
            raise InputError(
                f"{trial.file}: this real alarm is so like a false one that stopping those would hide it. "
                "Check the verdicts."
            )
    return Personalised(exceptions.profile, stopped, exceptions.lost())


def _replayed(profile: Profile, trial: Trial, columns: Columns) -> tuple[Event | None, list[Slice]]:
    """The first alarm, and the slices in which a classifier gave evidence."""
    monitor, alarms = Monitor(profile.name, profile, wants_status=False), scored_alarms(profile)
    state = trial.path.with_name("state.bin")
    if trial.path.name == "samples.csv" and state.exists():  # A black box begins with its calibration.
        monitor.restore(state.read_bytes())
    node = profile.observations[personal_classifier(profile) or ""].node
    events, slices = [], []
    for samples in (*read_for(profile, trial.path, columns), None):
        output = monitor.finish() if samples is None else monitor.feed(samples)
        events += [event for event in output.events if event.event == "raised" and event.alarm in alarms]
        slices += [piece for piece in output.slices if node in piece.evidence]
    return next(iter(events), None), slices


class _Exceptions:
    """The trees that a classifier has beyond its `rounds`."""

    def __init__(self, profile: Profile) -> None:
        self.profile, self._name = profile, personal_classifier(profile) or ""
        classifier = self._classifier
        self._reference: Reference = read_reference(classifier.reference or "", profile.path.parent)
        if len(classifier.trees) != 1 or not {*self._reference.features} <= {*classifier.features}:
            raise InputError(f'{classifier.reference}: is not the reference of observation "{self._name}".')
        [self._state] = classifier.trees
        self._columns = [classifier.features.index(name) for name in self._reference.features]
        self._cases = np.full((len(self._reference.rows), len(classifier.features)), np.nan)
        self._cases[:, self._columns] = self._reference.rows

    @property
    def _classifier(self) -> Classifier:
        classifier = self.profile.observations[self._name]
        assert isinstance(classifier, Classifier)
        return classifier

    def lost(self, *more: str) -> float:
        classifier = self._classifier
        lines = [*classifier.trees[self._state].strip().splitlines()[classifier.rounds :], *more]
        if not lines:
            return 0.0
        lowered = classifier.weight * Trees("\n".join(lines), len(classifier.features))(self._cases)
        return float(np.mean(self._reference.margins + lowered < 0))

    def add(self, slices: Sequence[Slice], refusal: str) -> bool:
        """Makes the strongest evidence in these slices say nothing. False if none speaks for the alarm."""
        classifier = self._classifier
        if not slices:
            return False
        rows = np.array([[s.features[name][s.position] for name in classifier.features] for s in slices])
        other = next(state for state in classifier.shares if state != self._state)
        ratios = np.diff(classifier.log_likelihoods((other, self._state))(rows))[:, 0]
        if ratios.max() <= 0:
            return False
        alike, lowering = rows[ratios >= ratios.max() - _ALIKE_LOG_RATIO], ratios.max() / classifier.weight
        allowed = min(self.lost() + MOST_LOST_BY_ONE, MOST_LOST)
        for slack in _SLACKS:
            line = _line(self._box(alike, slack, ratios.max()), -math.ceil(100 * lowering + 1) / 100)
            if (lost := self.lost(line)) <= allowed:
                document = copy.deepcopy(self.profile.document)
                trees = document["observations"][self._name]["trees"]
                trees[self._state] = f"{trees[self._state].strip()}\n{line}\n"
                self.profile = profile_from_document(document, self.profile.path, self.profile.packages)
                return True
        raise InputError(
            f"{refusal}: it is so like real cases that {lost:.1%} of those on record would then be missed, "
            f"and the limit is {allowed:.1%}. Take it out of the index to learn from the rest."
        )

    def _box(self, inside: FloatArray, slack: float, lowering: float) -> list[_Split]:
        """Drawn on every second case, so that the other half keeps the measured loss honest."""
        splits = []
        for column in self._columns:
            values = np.sort(self._cases[:, column])
            low, high = values.searchsorted([inside[:, column].min(), inside[:, column].max()]) / len(values)
            if low > slack:
                splits.append(_Split(column, float(f"{np.quantile(values, low - slack):.4g}"), True))
            if high < 1 - slack:
                splits.append(_Split(column, float(f"{np.quantile(values, high + slack):.4g}"), False))
        splits = [split for split in splits if split.holds(inside).all()] or [_Split(0, -1e30, True)]
        cases, box = self._cases[::2], []
        at_risk = 0.2 + (self._reference.margins[::2] < lowering)
        for _ in range(self._classifier.depth):
            box.append(splits[np.argmin([at_risk @ split.holds(cases) for split in splits])])
            at_risk = at_risk * box[-1].holds(cases)
        return box


def _line(box: Sequence[_Split], value: float) -> str:
    """A tree with one split for each level, and one leaf that is not 0."""
    splits = [f"{s.column + 1} {s.threshold}" for level, s in enumerate(box) for _ in range(2**level)]
    inside = sum(split.is_above << level for level, split in enumerate(reversed(box)))
    return " ".join([*splits, *(str(value) if leaf == inside else "0" for leaf in range(2 ** len(box)))])
