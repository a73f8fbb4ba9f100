"""`valve` on simulated control valves that are unlike the one real recording: false alarms, and freezes.

python -m benchmarks.control_valves [VALVES [FIRST_SEED]]
"""

import itertools
import math
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.cli.tables import Cell, print_table
from edge.core.arrays import FloatArray
from edge.core.messages import Event
from edge.monitor.monitor import Monitor
from edge.profiles.loading import load_profile
from firmware_bridge.samples import Samples

CHANNELS = ("command", "position", "flow")
FEEDBACK = (("position", "flow"), ("position",), ("flow",))
DUTIES = ("restless", "smooth", "steps", "quiet spells")
LOGGERS = ("plain", "quantised", "dead band", "straight lines")
HEALTHY_S, FROZEN_S = 3600, 600


@dataclass(frozen=True)
class Case:
    seed: int
    duty: str
    logger: str
    poll_s: int
    lag_s: float
    dead_s: int
    travel_s: float
    gain: float
    offset: float
    backlash: float
    noise: float
    resolution: float
    """Of the logger, in per cent."""
    flow_curve: str
    flow_lag_s: float
    flow_noise: float
    dropped: float
    on_change: bool


def random_case(seed: int) -> Case:
    generator = np.random.default_rng(seed)

    def between(low: float, high: float) -> float:
        return round(low * math.pow(high / low, generator.random()), 2)

    return Case(
        seed,
        DUTIES[seed % 4],
        LOGGERS[seed // 4 % 4],
        poll_s=(1, 1, 2, 5, 10, 30, 60)[seed % 7],
        lag_s=between(0.3, 10),
        dead_s=int(between(0.5, 5)),
        travel_s=between(3, 40),
        gain=between(0.92, 1.08),
        offset=round(generator.uniform(-2, 2), 2),
        backlash=between(0.05, 2),
        noise=between(0.02, 1),
        resolution=between(0.2, 2),
        flow_curve=str(generator.choice(["linear", "equal percentage", "falling"])),
        flow_lag_s=between(0.5, 10),
        flow_noise=between(0.05, 2),
        dropped=float(generator.choice([0, 0.1])),
        on_change=generator.random() < 0.3,
    )


def lagged(values: FloatArray, lag_s: float) -> FloatArray:
    share = -math.expm1(-1 / lag_s)
    return np.array(list(itertools.accumulate(values.tolist(), lambda old, new: old + share * (new - old))))


def commands(case: Case, generator: np.random.Generator) -> FloatArray:
    seconds = HEALTHY_S + FROZEN_S

    def wander(spread: float, lag_s: float) -> FloatArray:
        values = lagged(lagged(generator.normal(size=seconds + 500), lag_s), lag_s / 5)[500:]
        return (values - values.mean()) * (spread / float(values.std()))

    swing = wander(generator.uniform(2, 8), generator.uniform(5, 60))
    jitter = generator.normal(0, generator.uniform(1, 4), seconds)
    if case.duty == "restless":
        swing += jitter
    elif case.duty == "steps":
        swing = generator.uniform(-20, 20, seconds).repeat(generator.integers(30, 400, seconds))[:seconds]
    elif case.duty == "quiet spells":
        is_busy = (np.arange(seconds) - HEALTHY_S + 100) // 900 % 2 == 0
        swing = np.where(is_busy, swing + jitter, generator.uniform(0, 0.3) * (swing + jitter))
    return (generator.uniform(30, 70) + swing).clip(0, 100).round(1)


def positions(case: Case, command: FloatArray) -> FloatArray:
    asked = 50 + case.offset + case.gain * (np.pad(command, (case.dead_s, 0), "edge")[: len(command)] - 50)
    share, fastest = -math.expm1(-1 / case.lag_s), 100 / case.travel_s
    stem, drive, stems = asked[0], asked[0], []
    for target in asked.tolist():
        drive += min(max(share * (target - drive), -fastest), fastest)
        stem = min(max(stem, drive - case.backlash / 2), drive + case.backlash / 2)
        stems.append(stem)
    return np.array(stems).clip(0, 100)


def logged(case: Case, values: FloatArray) -> FloatArray:
    """As a coarse converter gives them, or a historian that holds or interpolates between its points."""
    if case.logger == "plain":
        return values
    if case.logger == "quantised":
        return (values / case.resolution).round() * case.resolution
    kept = [0]
    for index, value in enumerate(values.tolist()):
        if abs(value - values[kept[-1]]) > case.resolution:
            kept.append(index)
    rows = np.arange(len(values))
    if case.logger == "dead band":
        return values[kept][np.searchsorted(kept, rows, "right") - 1]
    kept = sorted(
        {*kept, *(index - 1 for index in kept[1:]), len(values) - 1}
    )  # Also the point before a change.
    return np.array(np.interp(rows, kept, values[kept]))


def recording(case: Case) -> Samples:
    """The valve seizes at `HEALTHY_S`."""
    generator = np.random.default_rng([case.seed, 1])
    command = commands(case, generator)
    stem, count = positions(case, command), len(command)
    stem[HEALTHY_S:] = stem[HEALTHY_S]
    curves = {"linear": stem, "equal percentage": 100 * 30 ** (stem / 100 - 1), "falling": 100 - stem}
    supply = 1 + lagged(np.append(0, generator.normal(0, 0.5, count - 1)), 300)
    flow = lagged(curves[case.flow_curve] * supply, case.flow_lag_s)
    position = logged(case, stem + generator.normal(0, case.noise, count))
    flow = logged(case, flow + generator.normal(0, case.flow_noise, count))
    t = np.arange(0.5, count - case.poll_s, case.poll_s)
    if case.dropped:
        t = (t + generator.uniform(0, 0.3 * case.poll_s, len(t)))[generator.random(len(t)) > case.dropped]
    values = np.column_stack([command, position, flow])[t.astype(int)]
    if case.on_change:
        values[np.diff(values[:, 0], prepend=np.nan) == 0, 0] = np.nan
    return Samples(t, CHANNELS, values)


def alarms(monitor: Monitor, samples: Samples, feedback: Sequence[str]) -> list[Event]:
    channels = ("command", *feedback)
    values = samples.values[:, [CHANNELS.index(name) for name in channels]]
    events = monitor.feed(Samples(samples.t, channels, values)).events
    return [event for event in events if event.event == "raised" and event.alarm == "valve_failure"]


def main(count: int = 112, first_seed: int = 10_000) -> None:
    profile, cases = load_profile("valve"), [random_case(first_seed + n) for n in range(count)]
    recordings = [recording(case) for case in cases]
    table: list[Sequence[Cell]] = []
    for feedback, duty in itertools.product(FEEDBACK, DUTIES):
        firsts_s = []
        for case, samples in zip(cases, recordings, strict=True):
            if case.duty == duty:
                events = alarms(Monitor("valve", profile, wants_status=False), samples, feedback)
                firsts_s.append(events[0].t - HEALTHY_S if events else math.inf)
        delays_s = [delay_s for delay_s in firsts_s if 0 < delay_s < math.inf]
        false = sum(first_s <= 0 for first_s in firsts_s)
        median_s = statistics.median(delays_s or [math.nan])
        table.append((", ".join(feedback), duty, len(firsts_s), false, len(delays_s), median_s))
    headings = ("Feedback", "Command", "Valves", "Alarmed while healthy", "Caught", "Median delay, s")
    print_table(headings, table, "valve, simulated: an hour healthy, then ten minutes seized", digits=3)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
