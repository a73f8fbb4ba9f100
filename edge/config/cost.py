"""What a profile costs on this computer, measured on made-up input."""

import functools
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from edge.inference.filter import ImpossibleEvidence
from edge.model.network import Evidence
from edge.monitor.monitor import Monitor
from edge.profiles.profile import Profile
from firmware_bridge.samples import Samples

MAX_SLICES = 300
BUDGET_S = 2.0
ROWS_PER_SLICE = 50


@dataclass(frozen=True)
class Timing:
    """Medians of processor time per slice."""

    filter_s: float
    """One step and the published beliefs, on evidence drawn from the model itself."""
    monitor_s: float
    """Signals, observations, filter and alarms, on noise."""


def measure(profile: Profile) -> Timing:
    random = np.random.default_rng(0)
    return Timing(_median_s(_filter_steps(profile, random)), _median_s(_monitor_steps(profile, random)))


def _median_s(steps: Iterator[Callable[[], object]]) -> float:
    times_s, deadline_s = [], time.monotonic() + BUDGET_S
    for step in steps:
        began_s = time.thread_time()
        step()
        times_s.append(time.thread_time() - began_s)
        if len(times_s) == MAX_SLICES or time.monotonic() > deadline_s:
            break
    return statistics.median(times_s)


def _filter_steps(profile: Profile, random: np.random.Generator) -> Iterator[Callable[[], object]]:
    running = profile.prior.fork()
    evidence: Evidence = {}

    def step() -> None:
        with suppress(ImpossibleEvidence):  # Findings drawn one by one may contradict each other.
            running.step(evidence)
        running.beliefs(profile.publish)

    while True:
        ahead = running.fork()
        ahead.step({})
        evidence = {
            node: str(random.choice(list(belief), p=list(belief.values())))
            for node, belief in ahead.beliefs(profile.observed_nodes).items()
        }
        yield step


def _monitor_steps(profile: Profile, random: np.random.Generator) -> Iterator[Callable[[], object]]:
    monitor = Monitor("timing", profile)
    channels = tuple(dict.fromkeys(channel for group in profile.needs for channel in group))
    for index in range(MAX_SLICES):
        t = (index + np.arange(ROWS_PER_SLICE) / ROWS_PER_SLICE) * profile.slice_s
        rows = Samples(t, channels, random.integers(2, size=(len(t), len(channels))).astype(float))
        yield functools.partial(monitor.feed, rows)
