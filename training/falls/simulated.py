"""Trials of the simulated wearer. They only teach, and count in no figure.

They add what the public sets lack: falls from running and after getting up, and taking the unit off.
"""

from pathlib import Path

import numpy as np

from edge.evaluation.index import Trial
from hil.wearer import Act, Wearer
from hil.wearer.movement import Activity
from training.falls.data import AXES, Recording

SIMULATED = "simulated"
_FIRST_SEED = 100_000
"""Far from those of tests and scenarios."""
_RATE_HZ = 100
_PEOPLE = 20
_TRIALS: list[tuple[Activity, ...]] = [
    ("walk", "fall"),
    ("stand", "fall"),
    ("stand", "fall"),
    ("run", "fall"),
    ("shuffle", "fall"),
    ("sit", "fall"),
    ("sit", "stand", "fall"),
    ("walk", "stumble"),
    ("walk", "sit", "lie"),
    ("stand", "lie", "walk"),
    ("run", "sit", "stand"),
    ("walk", "device_off", "device_on"),
]


def simulated_trials() -> list[Recording]:
    recordings = []
    for seed, activities in enumerate(_TRIALS * _PEOPLE, _FIRST_SEED):
        wearer = Wearer([Act(activity, 12) for activity in activities], seed)
        samples = wearer.sample(np.arange(0, wearer.duration_s, 1 / _RATE_HZ), AXES)
        label = "fall" if wearer.falls else "normal"
        trial = Trial(path=Path(), file="", label=label, subject=str(seed), activity=activities[-1])
        recordings.append(Recording(SIMULATED, trial, samples.t, samples.values))
    return recordings
