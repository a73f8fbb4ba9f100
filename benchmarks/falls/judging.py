"""Profiles that have not seen a recording, and what they make of it."""

import math
import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from edge.core.arrays import IntArray
from edge.core.messages import Event
from edge.evaluation.parallel import Mapper, in_turn
from edge.monitor.monitor import Monitor, Output
from edge.profiles.loading import load_profile, profile_from_document
from edge.profiles.profile import Profile
from training.falls.data import Recording
from training.falls.learning import Material, folds_by_person, learned, material
from training.falls.simulated import simulated_trials

T = TypeVar("T")

FOLDS = 5
LEFT_OUT = (
    ("sisfall", "harth"),
    ("sfu", "dsads"),
    ("fallalld_waist",),
    ("fallalld_neck",),
    ("kfall", "har70"),
)


class Judgement(NamedTuple):
    raised: list[Event]
    peak: float
    """The highest probability of `fall`."""
    first_look: float
    best_look: float
    """The highest log likelihood ratio that the trees gave: at a first look, and at any."""

    def times(self, alarm: str) -> list[float]:
        return [event.t for event in self.raised if event.alarm == alarm]


class Bench(NamedTuple):
    recordings: Sequence[Recording]
    cache: Path
    mapper: Mapper

    def kept(self, name: str, make: Callable[[], T]) -> T:
        path = self.cache / f"{name}.pickle"
        if not path.exists():
            path.write_bytes(pickle.dumps(make()))
        value: T = pickle.loads(path.read_bytes())
        return value

    def folds(self, scheme: str) -> IntArray:
        if scheme == "people":
            return folds_by_person(self.recordings, FOLDS)
        return np.array([[r.data_set in sets for sets in LEFT_OUT].index(True) for r in self.recordings])

    def profiles(self, scheme: str) -> list[Profile]:
        """For each recording, one that has learned nothing from its person, or from its set."""
        shipped, folds = load_profile("fall"), self.folds(scheme)

        def documents() -> list[dict[str, object]]:
            examples = self.kept("examples", lambda: material(shipped, self.recordings, self.mapper).examples)
            taught = Material(shipped, [*self.recordings, *simulated_trials()], examples)
            return self.mapper(
                lambda out: learned(taught, folds != out, in_turn).profile.document, range(FOLDS), "Learning"
            )

        profiles = [profile_from_document(one, shipped.path) for one in self.kept(scheme, documents)]
        return [profiles[fold] for fold in folds]

    def judgements(self, scheme: str) -> list[Judgement]:
        def judge_all() -> list[Judgement]:
            jobs = list(zip(self.profiles(scheme), self.recordings, strict=True))
            return self.mapper(lambda job: judged(*job), jobs, "Replaying")

        return self.kept(f"{scheme}-judged", judge_all)


def judged(profile: Profile, recording: Recording) -> Judgement:
    monitor = Monitor("wearer", profile, wants_status=False)
    return summarised(monitor.feed(recording.samples), monitor.finish())


def summarised(*outputs: Output) -> Judgement:
    slices = [piece for output in outputs for piece in output.slices]
    looks = [
        (piece.evidence.get("Look"), math.log(finding[2] / finding[1]))
        for piece in slices
        if isinstance(finding := piece.evidence.get("Jolt"), list)
    ]
    return Judgement(
        [event for output in outputs for event in output.events if event.event == "raised"],
        max((piece.probabilities["fall"] for piece in slices), default=0.0),
        max((ratio for look, ratio in looks if look == "first"), default=-math.inf),
        max((ratio for _, ratio in looks), default=-math.inf),
    )


def share(hits: Sequence[bool]) -> str:
    return f"{sum(hits)} of {len(hits)} ({np.mean(hits):.1%})"
