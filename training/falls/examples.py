"""Labelled examples for the classifiers, measured by the product's own signal."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from edge.core.arrays import BoolArray, FloatArray, IntArray
from edge.evaluation.parallel import Mapper
from edge.signals.run import Availability, Run, Series
from edge.signals.wearer import jolt, jolt_features
from edge.signals.wearer.waist import Waist
from training.falls.data import AXES, LIVING, Recording
from training.falls.variants import varied

SLICE_S = 0.5
COLUMNS = (*jolt_features.FEATURES, "look", "posture", "motion")
VARIANTS = 7
"""Of each recording, beside the recording itself."""
_KEPT_LOOKS = 0.35
"""Of a variant. The looks at one jolt are much alike."""
_SAME_JOLT_S = 0.75
_BEFORE_FALL_S = 1.5
_STUMBLES = ("sisfall/D18", "kfall/T10", "sfu/nearfall", "simulated/stumble")
_SECONDS_PER_LOSS = 15.0


class Examples(NamedTuple):
    rows: FloatArray
    """With the features of `COLUMNS`."""
    labels: FloatArray
    """1 or 0, or NaN where the trial's label does not say."""
    recordings: IntArray
    versions: IntArray
    """0 for the recording itself."""
    after_s: FloatArray
    """From the trial's impact."""

    def column(self, name: str) -> FloatArray:
        return self.rows[:, COLUMNS.index(name)]

    def only(self, kept: BoolArray) -> "Examples":
        return Examples(*(field[kept] for field in self))

    @staticmethod
    def joined(parts: Sequence["Examples"]) -> "Examples":
        return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def run_of(recording: Recording) -> Run:
    t = recording.t
    edges_s = t[0] + SLICE_S * np.arange(int((t[-1] - t[0]) / SLICE_S + 1e-5) + 2)
    bounds = t.searchsorted(edges_s - 1e-6)
    readings = {axis: Series(t, values, bounds) for axis, values in zip(AXES, recording.g.T, strict=True)}
    heard = [Availability(set(AXES), set(AXES), set(), True)] * (len(edges_s) - 1)
    return Run(edges_s.tolist(), readings, heard, SLICE_S, {}, {}, {})


def _measured(waist: Waist, run: Run) -> Mapping[str, FloatArray]:
    return dict.fromkeys(COLUMNS, np.full(len(run), np.nan)) | dict(waist.measure(waist.new_state(), run))


def impact_s(waist: Waist, recording: Recording) -> float:
    """The sets give no time for a fall. It is taken to be the jolt that is hardest for the turn after it."""
    run = run_of(recording)
    found = _measured(waist, run)
    sizes = np.where(
        found["look"] > 0, found["impact_g"] * (20 + np.minimum(found["turn_before_after"], 70)), 0
    )
    if not sizes.any():
        return peak_s(recording)
    return float((run.end_s - found["seen_s"])[sizes.argmax()])


def peak_s(recording: Recording) -> float:
    return float(recording.t[np.linalg.norm(recording.g, axis=1).argmax()])


def is_mishap(recording: Recording) -> bool:
    return recording.is_fall or f"{recording.data_set}/{recording.trial.activity}".startswith(_STUMBLES)


def all_examples(waist: Waist, recordings: Sequence[Recording], mapper: Mapper) -> tuple[Examples, Examples]:
    """Looks at jolts, and last looks before a loss of signal."""
    parts = mapper(lambda at: _examples(waist, recordings[at], at), range(len(recordings)), "Measuring")
    looks, losses = (Examples.joined(kind) for kind in zip(*parts, strict=True))
    return looks, losses


def _examples(waist: Waist, original: Recording, number: int) -> tuple[Examples, Examples]:
    rng = np.random.default_rng(number)
    moment_s = impact_s(waist, original) if original.is_fall else peak_s(original)
    count = VARIANTS // 2 if original.data_set in LIVING else VARIANTS
    versions = [(original, moment_s), *(varied(original, moment_s, rng) for _ in range(count))]
    looks, losses = [], []
    for version, (recording, at_s) in enumerate(versions):
        if len(recording.t):
            run, source = run_of(recording), (number, version)
            found = _table(*_looks(waist, run, recording.is_fall, at_s), *source)
            looks.append(found.only(rng.random(len(found.rows)) < (_KEPT_LOOKS if version else 1)))
            if version < 2:
                losses.append(_table(*_losses(waist, run, is_mishap(recording), at_s, rng), *source))
    return Examples.joined(looks), Examples.joined(losses)


def _table(rows: FloatArray, labels: FloatArray, after_s: FloatArray, number: int, version: int) -> Examples:
    return Examples(rows, labels, np.full(len(rows), number), np.full(len(rows), version), after_s)


def _looks(
    waist: Waist, run: Run, is_fall: bool, moment_s: float
) -> tuple[FloatArray, FloatArray, FloatArray]:
    found = _measured(waist, run)
    looked = found["look"] > 0
    after_s = run.end_s[looked] - moment_s
    labels = np.where(is_fall & (after_s > -_BEFORE_FALL_S), np.nan, 0.0)
    labels[is_fall & (np.abs(after_s - found["seen_s"][looked]) <= _SAME_JOLT_S)] = 1
    return np.array([found[name] for name in COLUMNS]).T[looked], labels, after_s


def _losses(
    waist: Waist, run: Run, is_mishap: bool, moment_s: float, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The signal is cut at random, and more often at and soon after a fall or a stumble."""
    track, bounds = waist.track(waist.new_state(), run)
    cuts_s = rng.uniform(run.edges_s[0], run.edges_s[-1], 2 + int(len(run) * SLICE_S / _SECONDS_PER_LOSS))
    if is_mishap:
        cuts_s = moment_s + np.array([rng.uniform(*span) for span in ((-0.2, 0.5), (0.3, 2), (2, 9.5))])
    ends = np.interp(cuts_s, run.edges_s, bounds).round().astype(np.intp).clip(min=1)
    jolts = jolt.strongest(track, ends, waist.last_look_s)
    rows = np.full((len(ends), len(COLUMNS)), np.nan)
    rows[:, : len(jolt_features.FEATURES)] = jolt_features.describe(track, jolts, ends)
    return rows, np.full(len(ends), float(is_mishap)), cuts_s - moment_s
