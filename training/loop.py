"""Learns the classifiers of the `loop` profile from simulated loops, and writes them into it.

python -m training.loop

No real recording takes part: the few real loops taught the trees their quirks.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple, get_args

import msgspec
import numpy as np

from edge.core.arrays import FloatArray
from edge.observations.classifier import Classifier
from edge.profiles.loading import load_profile
from edge.profiles.profile import Profile
from edge.signals.run import Availability, Run, Series
from edge.workbench.parameters.classifier import train_classifier
from edge.workbench.parameters.editing import edited
from hil.loop import Design, Loop, LoopFault, Process, random_design

REPEATS = 8
FIRST_SEED, FIRST_RESTLESS_SEED = 100_000, 200_000
"""Above those of the benchmark and the tests."""
FAULTS: dict[LoopFault | None, int] = {None: 3, "stiction": 3, "tight_tuning": 1, "disturbance": 1}
LOGS_S = (1, 3, 10, 30, 60)
TESTS_PER_LOOP = 7


class Example(NamedTuple):
    features: Mapping[str, FloatArray]
    """Of each time that the tests ran on one loop."""
    sticks: bool


def usual_loops(profile: Profile) -> Iterator[Example]:
    cases = itertools.product(range(REPEATS), get_args(Process), LOGS_S, Counter(FAULTS).elements())
    for seed, (_, process, log_s, fault) in enumerate(cases, FIRST_SEED):
        yield _example(profile, random_design(process, log_s, seed, fault), fault, seed)


def restless_loops(profile: Profile) -> Iterator[Example]:
    """Healthy ones whose load changes in frequent steps, which a sticky valve would also explain."""
    cases = itertools.product(range(REPEATS), get_args(Process), LOGS_S[1:], (100, 400))
    for seed, (_, process, log_s, every_s) in enumerate(cases, FIRST_RESTLESS_SEED):
        design = replace(random_design(process, log_s, seed), set_point_step=0, load_step=5)
        yield _example(profile, replace(design, step_every_s=max(every_s, 5 * log_s)), None, seed)


def train(profile: Profile, examples: Sequence[Example]) -> None:
    features = {name: np.concatenate([e.features[name] for e in examples]) for name in examples[0].features}
    sticks = np.array([example.sticks for example in examples for _ in example.features["loop.band"]], float)
    document = deepcopy(profile.document)
    for name, observation in profile.observations.items():
        if isinstance(observation, Classifier):
            chosen = features["loop.cycling"] == (observation.when == "loop.cycling")
            rows = np.array([features[feature] for feature in observation.features]).T[chosen]
            weights = np.array([1 - sticks, sticks]).T[chosen]
            document["observations"][name] |= train_classifier(observation, rows, weights, ("free", "sticky"))
    profile.path.write_text(edited(profile.path.read_text("utf-8"), document), "utf-8")


def _example(profile: Profile, design: Design, fault: LoopFault | None, seed: int) -> Example:
    """From the signal alone, since filtering would take most of the time. Every fifth has no set point."""
    loop, seconds = Loop(design, seed), max(9000, 300 * design.log_s)
    if fault:
        loop.inject(fault)
    samples = loop.run(seconds)
    edges_s = np.arange(0, samples.t[-1] + 2 * profile.slice_s, profile.slice_s)
    columns, bounds = zip(samples.channels, samples.values.T, strict=True), samples.t.searchsorted(edges_s)
    readings = {
        name: Series(samples.t, values, bounds) for name, values in columns if name != "sp" or seed % 5
    }
    available = [Availability(set(readings), set(readings), set(), True)] * (len(edges_s) - 1)
    run = Run(edges_s.tolist(), readings, available, profile.slice_s, profile.features, {}, {})
    signal = msgspec.structs.replace(profile.signals["loop"], every_s=(seconds / TESTS_PER_LOOP,) * 2)
    features = signal.measure(signal.new_state(), run)
    tested = ~np.isnan(features["band"])
    return Example({f"loop.{name}": values[tested] for name, values in features.items()}, fault == "stiction")


if __name__ == "__main__":
    shipped = load_profile("loop", allow_blanks=True)
    train(shipped, [*usual_loops(shipped), *restless_loops(shipped)])
