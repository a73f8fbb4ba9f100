"""How well the fall profile does with the feet alone, on people whom it has not learned from.

python -m benchmarks.feet [--data FOLDER] [--profile FILE] [sessions] [spliced] [walks]
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np

from edge.cli.data.replay_options import jobs_option
from edge.cli.tables import print_table
from edge.core.arrays import FloatArray
from edge.evaluation.parallel import Mapper
from edge.monitor.monitor import Monitor, Output
from edge.profiles.loading import load_profile
from edge.profiles.profile import Profile
from training.feet import data, endings
from training.feet.data import Session, SitDown
from training.feet.learning import examples, trained
from training.feet.splices import Fold, Insoles, folds, splices

INSOLES = {
    "force": Insoles(),
    "force, 10 Hz": Insoles(rate_hz=10),
    "switches at 15 %": Insoles(0.15),
    "switches at 30 %": Insoles(0.3),
    "one foot's force": Insoles(sides=("left",)),
}
Job = tuple[Profile, Fold, Session]


def emptying_at_once(walk: FloatArray, _: Sequence[SitDown], rng: np.random.Generator) -> FloatArray:
    return endings.drawn(walk[0], {rng.uniform(0.05, 0.3): (0, 0)})


ENDINGS = {
    endings.real_sit_down: 6,
    endings.varied_sit_down: 3,
    endings.shoes_off_standing: 1,
    emptying_at_once: 5,
    endings.fall_in_mid_stride: 3,
    endings.fall_from_standing: 1,
}
"""With how often each is spliced onto each walk."""


def raised(output: Output) -> list[str]:
    return [event.alarm for event in output.events if event.event == "raised"]


def sessions(jobs: Sequence[Job], mapper: Mapper) -> None:
    def alarms(job: Job) -> dict[tuple[str, str], list[str]]:
        profile, _, session = job
        sit, loads, rng = session.sit_down, session.loads, np.random.default_rng(0)
        assert sit is not None
        # The whole session comes first, so that the feet are calibrated by the time of the sitting.
        longer = np.vstack([loads, loads[: sit.end - len(sit.loads)], sit.lengthened(60), loads[sit.end :]])
        jumps = np.flatnonzero(loads.sum(axis=1) > 1.8)
        parts = {
            "as recorded": loads,
            "sitting for a minute": longer,
            "from mid-jump": loads[rng.choice(jumps) :],
        }
        return {
            (label, part): raised(Monitor("wearer", profile).feed(insoles.read(values, 0, rng)))
            for label, insoles in INSOLES.items()
            for part, values in parts.items()
            if len(insoles.sides) == 2
        }

    found = mapper(alarms, [job for job in jobs if job[2].sit_down], "Sessions")
    lines: list[list[str | int]] = [
        [*key, *(sum(alarm in one[key] for one in found) for alarm in ("fall", "sensor_fault"))]
        for key in found[0]
    ]
    print_table(["Insoles", "Session", "fall", "sensor_fault"], lines, f"Of {len(found)} plantar sessions")


def spliced(jobs: Sequence[Job], mapper: Mapper) -> None:
    def delays(job: Job) -> list[tuple[str, str, float]]:
        profile, fold, session = job
        rng, chosen = np.random.default_rng(list(session.name.encode())), list(Counter(ENDINGS).elements())
        found = []
        for label, insoles in INSOLES.items():
            for ending, cut_s, output in splices(profile, session, fold.sits, insoles, chosen, rng):
                times = (e.t for e in output.events if (e.alarm, e.event) == ("fall", "raised"))
                found.append((ending.__name__, label, next(times, np.inf) - cut_s))
        return found

    delays_s: dict[tuple[str, str], list[float]] = defaultdict(list)
    for found in mapper(delays, [job for job in jobs if job[2].stride_s], "Splices"):
        for ending, label, delay_s in found:
            delays_s[ending, label].append(delay_s)
    lines = []
    for key in ((ending.__name__, label) for ending in ENDINGS for label in INSOLES):
        alarmed = [delay_s for delay_s in delays_s[key] if delay_s < np.inf]
        lines.append(
            [*key, f"{len(alarmed)} of {len(delays_s[key])}", f"{max(alarmed):.1f}" if alarmed else None]
        )
    print_table(["Ending", "Insoles", "Alarms", "Longest delay, s"], lines, "Spliced onto the gaitndd walks")


def walks(jobs: Sequence[Job], mapper: Mapper) -> None:
    def walked(job: Job) -> tuple[list[str], float]:
        profile, _, session = job
        output = Monitor("wearer", profile).feed(session.recorded)
        switched = Monitor("wearer", profile).feed(
            Insoles(0.3).read(session.loads, 0, np.random.default_rng(0))
        )
        alarms = [f"{session.name}: {alarm}" for alarm in raised(output)]
        alarms += [f"{session.name} with switches: {alarm}" for alarm in raised(switched)]
        stride_s = np.median([one.status["stride_s"] for one in output.slices if "stride_s" in one.status])
        return alarms, abs(stride_s / session.stride_s - 1)

    alarms, errors = zip(*mapper(walked, [job for job in jobs if job[2].stride_s], "Walks"), strict=True)
    print(f"Alarms in {len(alarms)} walks: {[alarm for found in alarms for alarm in found]}")
    print(f"Stride time within 3 %: {sum(error <= 0.03 for error in errors)}, worst {max(errors):.1%}")


PARTS = {part.__name__: part for part in (sessions, spliced, walks)}


@click.command(help=__doc__)
@click.option("--data", "folder", type=click.Path(exists=True, path_type=Path), default="../shared/data")
@click.option("--profile", "given", help="Judge this profile as it is, without cross-validation.")
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@jobs_option
def main(folder: Path, given: str | None, parts: Sequence[str], mapper: Mapper) -> None:
    groups = folds(data.sessions(folder / "plantar", mapper), data.sessions(folder / "gaitndd", mapper))
    profiles = [load_profile(given or "fall")] * len(groups)
    if not given:
        taught = examples(profiles[0], groups, mapper)
        profiles = [trained(profiles[0], [one for one in taught if one.fold is not fold]) for fold in groups]
    jobs = [(profile, fold, s) for profile, fold in zip(profiles, groups, strict=True) for s in fold.sessions]
    for name in parts or PARTS:
        PARTS[name](jobs, mapper)


if __name__ == "__main__":
    main()
