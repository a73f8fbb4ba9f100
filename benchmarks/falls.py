"""How well the fall profile does on public recordings.

python -m benchmarks.falls [--data FOLDER] [subjects] [sets] [devices] [feet]

FOLDER holds sisfall/, sfu/ and gaitndd/, each with its index.csv.
"""

import argparse
import csv
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from edge.cli.tables import print_table
from edge.core.messages import Event
from edge.evaluation.index import Trial, read_index
from edge.evaluation.parallel import in_turn
from edge.evaluation.trials import Method, run_trial
from edge.monitor.monitor import Monitor
from edge.profiles.loading import load_profile
from edge.recordings.columns import Columns
from edge.recordings.reader import read_recording
from edge.workbench.parameters.cases import read_cases
from edge.workbench.parameters.documents import unfitted
from edge.workbench.parameters.fitting import fit_profile
from edge.workbench.parameters.folds import cross_validate
from edge.workbench.parameters.targets import targets_of
from firmware_bridge.samples import FloatArray, Samples

SETS = ("sisfall", "sfu")
PROFILE = load_profile("fall")
METHOD = Method(("fall",), Columns())
HEADINGS = ["Data", "Judged by", "Falls caught", "Others quiet"]

ENDINGS = {
    "both feet empty in mid-stride": {0.05: (0, 0)},
    "both feet empty over half a second": {0.5: (0, 0)},
    "sitting down at once": {0.05: (0.15, 0.15)},
    "sitting for 2 s, then lifting the feet": {0.3: (0.15, 0.15), 2.3: (0.15, 0.15), 2.4: (0, 0)},
    "shoes off while standing": {0.3: (0.55, 0.55), 3: (0.55, 0.55), 3.1: (0, 0.9), 5: (0, 0.9), 5.1: (0, 0)},
}
"""Seconds after the walk is cut, and the load on each foot as a share of its range."""


def rows_of(path: Path) -> Samples:
    chunks = list(read_recording(path))
    t, values = np.concatenate([c.t for c in chunks]), np.concatenate([c.values for c in chunks])
    return Samples(t, chunks[0].channels, values)


def falls_raised(monitor: Monitor, rows: Samples) -> list[Event]:
    events = monitor.feed(rows).events + monitor.finish().events
    return [event for event in events if (event.alarm, event.event) == ("fall", "raised")]


def scores(judged: Iterable[tuple[Trial, bool]]) -> list[str]:
    counts = Counter((trial.is_normal, alarmed) for trial, alarmed in judged)
    shares = [(counts[normal, not normal], counts[normal, True] + counts[normal, False]) for normal in (0, 1)]
    return [f"{right} of {total} ({right / total:.1%})" for right, total in shares]


def plain_rule(rows: Samples) -> bool:
    """The highest peak is over 2 g, and gravity turns by over 45 degrees from before it to after it."""
    sizes_g = np.linalg.norm(rows.values, axis=1)
    since_s = rows.t - rows.t[sizes_g.argmax()]
    before, after = (rows.values[(start <= since_s) & (since_s < start + 1)] for start in (-2, 1))
    if sizes_g.max() <= 2 or not len(before) or not len(after):
        return False
    a, b = before.mean(axis=0), after.mean(axis=0)
    return bool(a @ b / np.linalg.norm(a) / np.linalg.norm(b) < np.cos(np.radians(45)))


def subjects(data: Path) -> None:
    trials = {name: read_index(data / name / "index.csv") for name in SETS}
    outcomes = cross_validate(PROFILE, [t for name in SETS for t in trials[name]], METHOD, 5, in_turn)
    alarmed = {o.trial.path: o.detection.caught or o.detection.false_alarms > 0 for o in outcomes}
    lines = []
    for name in SETS:
        lines.append([name, "fall profile", *scores((t, alarmed[t.path]) for t in trials[name])])
        lines.append([name, "plain rule", *scores((t, plain_rule(rows_of(t.path))) for t in trials[name])])
    print_table(HEADINGS, lines, "Five-fold cross-validation over subjects")
    delays_s = np.array([o.detection.delay_s for o in outcomes if o.detection.delay_s is not None])
    print(f"Delay: median {np.median(delays_s):.1f} s, {sum(delays_s > 3)} of {len(delays_s)} over 3 s")
    print("Wrong:", *(o.trial.file for o in outcomes if alarmed[o.trial.path] == o.trial.is_normal))


def sets(data: Path) -> None:
    start, lines = unfitted(PROFILE), []
    for taught, tested in (SETS, SETS[::-1]):
        targets, trials = targets_of(start), read_index(data / taught / "index.csv")
        cases = read_cases(start, trials, Columns(), targets.observations, in_turn)
        fitted = fit_profile(start, cases, targets, in_turn).profile
        outcomes = [run_trial(fitted, trial, METHOD) for trial in read_index(data / tested / "index.csv")]
        judged = ((o.trial, o.detection.caught or o.detection.false_alarms > 0) for o in outcomes)
        lines.append([tested, f"tables fitted to {taught}", *scores(judged)])
    print_table(HEADINGS, lines, "Across data sets")


def picked(rows: Samples, which: FloatArray) -> Samples:
    return Samples(rows.t[which], rows.channels, rows.values[which])


def devices(data: Path) -> None:
    rng = np.random.default_rng(0)

    def sampled(rows: Samples, rate_hz: float) -> Samples:
        """With no filter against aliasing, and each time up to 40 % of a period early."""
        t = np.arange(0, rows.t[-1], 1 / rate_hz)
        return picked(rows, rows.t.searchsorted(t - rng.uniform(0, 0.4 / rate_hz, len(t))))

    def turned(rows: Samples) -> Samples:
        return Samples(rows.t, rows.channels, rows.values @ np.linalg.qr(rng.normal(size=(3, 3)))[0])

    changes: dict[str, Callable[[Samples], Samples]] = {
        "as recorded": lambda rows: rows,
        "turned, 50 Hz with jitter": lambda rows: turned(sampled(rows, 50)),
        "turned, 20 Hz with jitter": lambda rows: turned(sampled(rows, 20)),
        "0.2 s lost in every 2 s": lambda rows: picked(rows, (rows.t + rng.uniform(0, 2)) % 2 > 0.2),
        "clipped at 2 g": lambda rows: Samples(rows.t, rows.channels, rows.values.clip(-2, 2)),
    }
    lines = []
    for name in SETS:
        recordings = [(trial, rows_of(trial.path)) for trial in read_index(data / name / "index.csv")]
        for label, change in changes.items():
            judged = ((t, bool(falls_raised(Monitor("w", PROFILE), change(rows)))) for t, rows in recordings)
            lines.append([name, label, *scores(judged)])
    print_table(["Data", "Readings", *HEADINGS[2:]], lines, "The shipped tables on other devices")


def spliced(state: bytes, before: Samples, keys: dict[float, Sequence[float]]) -> float | None:
    """The delay of the alarm, if any, when the walk goes on as `keys` says."""
    low, high = np.nanpercentile(before.values, [5, 95], axis=0)
    levels = np.array([before.values[-1], *(low + np.array(loads) * (high - low) for loads in keys.values())])
    t = np.arange(1, 1500) / 100
    values = np.column_stack([np.interp(t, [0, *keys], column) for column in levels.T])
    values += np.random.default_rng(0).normal(0, 5, values.shape)
    monitor = Monitor("w", PROFILE)
    monitor.restore(state)
    events = falls_raised(monitor, Samples(before.t[-1] + t, before.channels, values))
    return events[0].t - before.t[-1] if events else None


def feet(data: Path) -> None:
    rng = np.random.default_rng(0)
    delays_s: dict[str, list[float | None]] = {ending: [] for ending in ENDINGS}
    errors, alarms = [], []
    with (data / "gaitndd/index.csv").open() as index:
        walks = list(csv.DictReader(index))
    for walk in walks:
        rows, monitor, strides_s = rows_of(data / "gaitndd" / walk["file"]), Monitor("w", PROFILE), []
        cuts = rows.t.searchsorted(np.sort(rng.uniform(35, 265, 5)))
        for start, stop in zip([0, *cuts], [*cuts, len(rows)], strict=True):
            output = monitor.feed(rows[start:stop])
            strides_s += [s.status["stride_s"] for s in output.slices if "stride_s" in s.status]
            alarms += [f"{walk['subject']}: {e.alarm}" for e in output.events if e.event == "raised"]
            before = rows[stop - 3000 : stop]
            is_stepping = np.ptp(before.values[-450:], axis=0) > 0.5 * np.ptp(rows.values[1:9000], axis=0)
            for ending, keys in ENDINGS.items() if is_stepping.all() else ():
                delays_s[ending].append(spliced(monitor.save(), before, keys))
        errors.append(abs(np.median(strides_s) / float(walk["median_stride_s"]) - 1))
    print(f"Alarms in {len(walks)} walks: {alarms}")
    print(f"Stride time within 3 %: {sum(error <= 0.03 for error in errors)}, worst {max(errors):.1%}")
    lines = []
    for ending, found in delays_s.items():
        caught = [delay_s for delay_s in found if delay_s is not None]
        lines.append([ending, f"{len(caught)} of {len(found)}", f"{max(caught):.1f}" if caught else None])
    print_table(["Spliced onto a real walk", "Alarms", "Longest delay, s"], lines)


def main() -> None:
    parts = {part.__name__: part for part in (subjects, sets, devices, feet)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("parts", nargs="*", metavar="PART")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    for name in arguments.parts or parts:
        parts[name](arguments.data)


if __name__ == "__main__":
    main()
