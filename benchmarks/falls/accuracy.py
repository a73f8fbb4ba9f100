"""Misses, false alarms, delay and calibration, with people or whole sets left out."""

import itertools
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.falls.judging import Bench, Judgement, share
from edge.cli.tables import print_table
from edge.core.arrays import BoolArray, FloatArray
from edge.evaluation.rates import per_hour
from training.falls.data import ACTED, LIVING, Recording
from training.falls.examples import peak_s

SCHEMES = {"people": "People left out", "sets": "Sets left out"}
_FALSE_ALARMS = (10, 23, 39, 78)
_CUT_S = 20.0
"""An alarm this soon after a gap is put down to the gap."""
_PEAKS_OF_THE_RELEASE = """
import sys
from pathlib import Path
from edge.profiles.loading import load_profile
from edge.recordings.replay import replay
profile = load_profile("fall")
for line in sys.stdin:
    print(max(s.probabilities["fall"] for out in replay(profile, Path(line.strip())) for s in out.slices))
"""


def accuracy(bench: Bench) -> None:
    for scheme, title in SCHEMES.items():
        pairs = list(zip(bench.recordings, bench.judgements(scheme), strict=True))
        lines = []
        for name, sets in ({name: (name,) for name in ACTED} | {"all": ACTED}).items():
            alarms = [(r.is_fall, bool(j.times("fall"))) for r, j in pairs if r.data_set in sets]
            caught, quiet = [a for fall, a in alarms if fall], [not a for fall, a in alarms if not fall]
            lines.append([name, share(caught), share(quiet)])
        print_table(["Set", "Falls caught", "Others quiet"], lines, title)
        for label, is_fall in (("Missed", True), ("False", False)):
            wrong = (r for r, j in pairs if r.is_fall == is_fall != bool(j.times("fall")))
            print(label, Counter(f"{r.data_set} {r.trial.activity}" for r in wrong).most_common(8))
        delays_s = np.array(
            [j.times("fall")[0] - peak_s(r) for r, j in pairs if r.is_fall and j.times("fall")]
        )
        print(
            f"Delay: median {np.median(delays_s):.1f} s;",
            *(f"{sum(delays_s > s)} over {s} s" for s in (3, 10)),
        )
        _print_calibration([(r, j) for r, j in pairs if r.data_set in ACTED])
        _print_living([(r, j) for r, j in pairs if r.data_set in LIVING])


def _print_calibration(pairs: Sequence[tuple[Recording, Judgement]]) -> None:
    peaks, is_fall = np.array([j.peak for _, j in pairs]), np.array([r.is_fall for r, _ in pairs])
    edges = (0, 0.05, 0.2, 0.5, 0.75, 0.95, 0.99, 1.01)
    bands = [(low, (low <= peaks) & (peaks < high)) for low, high in itertools.pairwise(edges)]
    lines = [[low, band.sum(), peaks[band].mean(), is_fall[band].mean()] for low, band in bands]
    print_table(["Highest probability from", "Trials", "Its mean", "Share of falls"], lines, digits=3)


def _print_living(pairs: Sequence[tuple[Recording, Judgement]]) -> None:
    lines = []
    for name, sets in ({name: (name,) for name in LIVING} | {"all": LIVING}).items():
        hours, counts = 0.0, Counter[str]()
        for recording, judgement in (pair for pair in pairs if pair[0].data_set in sets):
            steps_s = np.diff(recording.t)
            hours += steps_s[steps_s < 0.3].sum() / 3600
            starts_s, ends_s = recording.t[:-1][steps_s >= 0.3], recording.t[1:][steps_s >= 0.3] + _CUT_S
            for event in judgement.raised:
                at_cut = event.alarm != "fall" and ((starts_s < event.t) & (event.t < ends_s)).any()
                counts[event.alarm + " at a cut" * bool(at_cut)] += 1
        for alarm in sorted({"fall", *counts}):
            rate = per_hour(counts[alarm], hours / 24)
            assert rate is not None
            lines.append([name, hours, alarm, rate.count, rate.value, rate.low, rate.high])
    print_table(["Set", "Hours", "Alarm", "Raised", "Per 24 h", "Low", "High"], lines, digits=3)


def curves(bench: Bench, release: Path, picture: Path) -> None:
    acted = np.array([r.data_set in ACTED for r in bench.recordings])
    trials = [r for r in bench.recordings if r.data_set in ACTED]
    is_fall = np.array([r.is_fall for r in trials])
    fixed = {
        "Plain rule": np.array(list(map(_plain_rule, trials))),
        "Release 0.1.0": bench.kept("release", lambda: _peaks_of_the_release(release, trials)),
    }
    for name, threshold in zip(fixed, (2.0, 0.8), strict=True):
        print(name, share(fixed[name][is_fall] > threshold), share(fixed[name][~is_fall] <= threshold))
    figure = Figure((9, 4), layout="constrained")
    for axes, (scheme, title) in zip(figure.subplots(1, 2, sharey=True), SCHEMES.items(), strict=True):
        scores = np.array([(j.first_look, j.best_look, j.peak) for j in bench.judgements(scheme)])[acted]
        learned = dict(
            zip(("Trees, one look", "Trees, best of four looks", "Network"), scores.T, strict=True)
        )
        misses = {name: _misses(score, is_fall) for name, score in (fixed | learned).items()}
        lines = [[name, *(missed[count] for count in _FALSE_ALARMS)] for name, missed in misses.items()]
        print_table(["Missed, at false alarms:", *map(str, _FALSE_ALARMS)], lines, title)
        for name, missed in misses.items():
            axes.plot(
                100 * np.arange(len(missed)) / (~is_fall).sum(), 100 * missed / is_fall.sum(), label=name
            )
        axes.set(title=title, xlabel="Other trials alarmed, %", ylabel="Falls missed, %", ylim=(0, 40))
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(picture, dpi=90)


def _misses(scores: FloatArray, is_fall: BoolArray) -> FloatArray:
    """At 0, 1, 2 and more false alarms."""
    return np.array([(scores[is_fall] <= limit).sum() for limit in np.sort(scores[~is_fall])[::-1][:160]])


def _plain_rule(recording: Recording) -> float:
    """The highest peak in g, if gravity turns by over 45 degrees from before it to after it."""
    since_s = recording.t - peak_s(recording)
    before, after = (recording.g[(start <= since_s) & (since_s < start + 1)].sum(axis=0) for start in (-2, 1))
    has_turned = before @ after < np.cos(np.radians(45)) * np.linalg.norm(before) * np.linalg.norm(after)
    return float(np.linalg.norm(recording.g, axis=1).max() * has_turned)


def _peaks_of_the_release(release: Path, trials: Sequence[Recording]) -> FloatArray:
    printed = subprocess.check_output(
        [sys.executable, "-c", _PEAKS_OF_THE_RELEASE],
        input="\n".join(str(recording.trial.path.absolute()) for recording in trials),
        text=True,
        cwd=release,
        env=os.environ | {"PYTHONPATH": str(release.absolute())},
    )
    return np.array(printed.split(), float)
