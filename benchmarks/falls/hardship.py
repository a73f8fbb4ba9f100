"""The same recordings on worse devices and links, judged by profiles that have not seen their people."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from benchmarks.falls.judging import Bench, Judgement, judged, share, summarised
from edge.cli.tables import print_table
from edge.monitor.monitor import Monitor
from edge.profiles.profile import Profile
from training.falls import variants
from training.falls.data import ACTED, Recording
from training.falls.examples import is_mishap, peak_s

Rng: TypeAlias = np.random.Generator
Trouble: TypeAlias = Callable[[Profile, Recording, Rng], Judgement]

_STAIRS = ("sisfall/D05", "sisfall/D06", "kfall/T35", "kfall/T36")
_DEVICES: dict[str, Callable[[Recording, Rng], Recording]] = {
    "as recorded": lambda r, rng: r,
    "turned, 50 Hz with jitter": lambda r, rng: variants.turned(variants.sampled(r, 50, rng), rng),
    "25 Hz": lambda r, rng: variants.sampled(r, 25, rng),
    "12.5 Hz": lambda r, rng: variants.sampled(r, 12.5, rng),
    "10 Hz": lambda r, rng: variants.sampled(r, 10, rng),
    "clipped at 2 g": lambda r, rng: variants.clipped(r, 2),
    "0.2 s lost in every 2 s": lambda r, rng: variants.kept(r, (r.t + rng.uniform(0, 2)) % 2 > 0.2),
    "falls softened by a quarter": lambda r, rng: variants.softened(r, 0.75) if r.is_fall else r,
    "turned by 90° since the last walk": lambda r, rng: _after_a_walk_at_right_angles(r, rng),
}


def _run(bench: Bench, chosen: Sequence[int], trouble: Trouble, doing: str) -> list[Judgement]:
    profiles, recordings = bench.profiles("people"), bench.recordings
    return bench.mapper(
        lambda at: trouble(profiles[at], recordings[at], np.random.default_rng(at)), chosen, doing
    )


def _numbers(bench: Bench, wanted: Callable[[Recording], bool]) -> list[int]:
    return [
        at
        for at, recording in enumerate(bench.recordings)
        if recording.data_set in ACTED and wanted(recording)
    ]


def devices(bench: Bench) -> None:
    chosen, lines = _numbers(bench, lambda r: True)[::3], []
    is_fall = np.array([bench.recordings[at].is_fall for at in chosen])
    for name, change in _DEVICES.items():
        found = _run(bench, chosen, lambda p, r, rng: judged(p, change(r, rng)), name)  # noqa: B023
        alarmed = np.array([bool(judgement.times("fall")) for judgement in found])
        lines.append([name, share(alarmed[is_fall]), share(~alarmed[~is_fall])])
    print_table(["Readings", "Falls caught", "Others quiet"], lines, "Every third trial")


def _after_a_walk_at_right_angles(recording: Recording, rng: Rng) -> Recording:
    """A drawn walk of 8 s, after which the unit takes 3 s to turn to how the trial begins."""
    first = recording.g[:20].mean(axis=0)
    across = np.cross(first, rng.normal(size=3))
    t = np.arange(-13, 0, 0.02)
    angles = np.interp(t, [-5, -2], [np.pi / 2, 0])[:, None]
    gravity = np.cos(angles) * first + np.sin(angles) * across / np.linalg.norm(across)
    walk = rng.normal(gravity * (1 + 0.25 * np.sin(11 * t) * (t < -5))[:, None], 0.01)
    return recording._replace(t=np.r_[t + recording.t[0], recording.t], g=np.vstack([walk, recording.g]))


def gaps(bench: Bench) -> None:
    troubles = {f"a gap of {s:g} s": _gap(s) for s in (0.2, 0.5, 1, 2, 5, 10)}
    troubles |= {"a reset that takes 1 s out of the clock": _gap(1, closed=True)}
    troubles |= {f"killed, and back after {s} s": _killed(s) for s in (2, 60)}
    troubles |= {
        "silence from just after the impact": _silence(lambda r, rng: peak_s(r) + rng.uniform(0.1, 1))
    }
    lines, falls = [], _numbers(bench, lambda r: r.is_fall)[::4]
    for name, trouble in troubles.items():
        raised = [{event.alarm for event in j.raised} for j in _run(bench, falls, trouble, name)]
        either = [not alarms.isdisjoint(("fall", "contact_lost")) for alarms in raised]
        lines.append([name, share(["fall" in alarms for alarms in raised]), share(either)])
    print_table(["At the impact", "fall", "fall or contact_lost"], lines, "Every fourth fall")

    at_random = _silence(lambda r, rng: r.t[0] + rng.uniform(0.2, 0.9) * (r.t[-1] - r.t[0]))
    stairs = _numbers(bench, lambda r: f"{r.data_set}/{r.trial.activity}" in _STAIRS)
    others = _numbers(bench, lambda r: not is_mishap(r))[::4]
    for name, chosen in (("on stairs", stairs), ("in any harmless trial", others)):
        lost = [bool(j.times("contact_lost")) for j in _run(bench, chosen, at_random, name)]
        print(f"contact_lost after silence at a random moment {name}: {share(lost)}")


def _prolonged(recording: Recording, until_s: float) -> Recording:
    """Trials end soon after the fall, so their last half second is repeated."""
    step_s = 1 / variants.rate_hz(recording)
    t, last = np.arange(recording.t[-1] + step_s, until_s, step_s), recording.g[-round(0.5 / step_s) :]
    return recording._replace(
        t=np.r_[recording.t, t], g=np.vstack([recording.g, np.resize(last, (len(t), 3))])
    )


def _gap(gap_s: float, closed: bool = False) -> Trouble:
    def trouble(profile: Profile, recording: Recording, rng: Rng) -> Judgement:
        """The gap holds the peak, and leaves at least the trial's first second."""
        impact_s = peak_s(recording)
        from_s = max(impact_s - rng.uniform(0, gap_s), recording.t[0] + 1)
        return judged(
            profile, variants.with_gap(_prolonged(recording, from_s + gap_s + 5), from_s, gap_s, closed)
        )

    return trouble


def _killed(downtime_s: float) -> Trouble:
    def trouble(profile: Profile, recording: Recording, rng: Rng) -> Judgement:
        """The last saved state is from up to a second before or after the impact."""
        saved_s = peak_s(recording) + rng.uniform(-1, 1)
        recording = _prolonged(recording, saved_s + downtime_s + 5)
        before, after = (Monitor("wearer", profile, wants_status=False) for _ in range(2))
        first = before.feed(variants.kept(recording, recording.t < saved_s).samples)
        after.restore(before.save(), downtime_s)
        rest = variants.kept(recording, recording.t >= saved_s + downtime_s)
        return summarised(first, after.feed(rest.samples), after.finish())

    return trouble


def _silence(moment_s: Callable[[Recording, Rng], float]) -> Trouble:
    def trouble(profile: Profile, recording: Recording, rng: Rng) -> Judgement:
        heard = variants.kept(recording, recording.t < moment_s(recording, rng))
        return judged(
            profile, heard._replace(t=np.r_[heard.t, heard.t[-1] + 4.5], g=np.vstack([heard.g, [np.nan] * 3]))
        )

    return trouble
