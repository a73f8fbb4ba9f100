"""Examples of unloadings, and the profile that has learned from them."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from edge.core.arrays import FloatArray
from edge.evaluation.parallel import Mapper
from edge.observations.classifier import Classifier
from edge.profiles.loading import profile_from_document
from edge.profiles.profile import Profile
from edge.signals.wearer.feet import LOADS, Feet
from edge.signals.wearer.foot import SIDES
from edge.workbench.parameters.classifier import train_classifier
from training.feet import endings
from training.feet.data import Session, rows
from training.feet.endings import Ending
from training.feet.splices import Fold, Insoles, splices

OBSERVATION = "Unloading"
_STATES = ("seat", "fall")
_FALLS = (endings.fall_in_mid_stride, endings.fall_from_standing, endings.fall_from_both_feet)
_WITH_SWITCHES: list[Ending] = [
    *[endings.varied_sit_down] * 8,
    *[endings.fall_in_mid_stride] * 8,
    endings.shoes_off_standing,
    endings.fidgeting,
]
_WITH_FORCE = [
    *_WITH_SWITCHES,
    *[endings.dropping_onto_a_seat] * 3,
    *[endings.fall_from_standing] * 2,
    *[endings.fall_from_both_feet] * 2,
]
"""Switches cannot tell the last three from their opposites."""
_EXPONENTS = (1.0, 0.75, 0.5)
_RATES_HZ = (10, 12.5, 20, 25, 50, 50, 100, 100)
_OUTFITS = [(False, False)] * 3 + [(True, False)] * 2 + [(False, True), (True, True)]
"""Whether the sensors are switches, and whether there is only one."""


class Examples(NamedTuple):
    features: FloatArray
    is_fall: list[bool]
    fold: Fold


def examples(profile: Profile, folds: Sequence[Fold], mapper: Mapper) -> list[Examples]:
    """Those of each recording."""
    names, feet_only = profile.observations[OBSERVATION].inputs(), _feet_only(profile)

    def of_session(job: tuple[int, tuple[Fold, Session]]) -> tuple[FloatArray, list[bool]]:
        seed, (fold, session) = job
        rng, features, is_fall = np.random.default_rng(seed), [], []
        for has_switches, is_alone in _OUTFITS:
            insoles = Insoles(
                rng.uniform(0.1, 0.4) if has_switches else None,
                (SIDES[rng.integers(2)],) if is_alone else SIDES,
                rng.choice(_RATES_HZ),
                rng.uniform(0, 0.01),
                rng.uniform(1.3, 2.2) if rng.random() < 0.2 else 1.0,
            )
            chosen = _WITH_SWITCHES if has_switches else _WITH_FORCE
            for ending, _, output in splices(feet_only, session, fold.sits, insoles, chosen, rng):
                for one in output.slices:
                    if one.features["feet.unloaded"][one.position] == 1:
                        features.append([one.features[name][one.position] for name in names])
                        is_fall.append(ending in _FALLS)
        return np.reshape(features, (-1, len(names))), is_fall

    jobs = [(fold, session) for fold in folds for session in fold.sessions]
    found = mapper(of_session, list(enumerate(jobs)), "Splicing")
    return [Examples(*one, fold) for one, (fold, _) in zip(found, jobs, strict=True)]


def trained(profile: Profile, taught: Sequence[Examples]) -> Profile:
    observation, document = profile.observations[OBSERVATION], copy.deepcopy(profile.document)
    assert isinstance(observation, Classifier)
    is_fall = np.concatenate([one.is_fall for one in taught])
    features, weights = np.vstack([one.features for one in taught]), np.column_stack([1.0 - is_fall, is_fall])
    document["observations"][OBSERVATION] |= train_classifier(observation, features, weights, _STATES)
    [row] = (row for row in document["nodes"]["Load"]["rows"] if row.get("when") == {"Legs": "sitting"})
    row["p"] = _seated_loads(profile, list({id(one.fold): one.fold for one in taught}.values()))
    return profile_from_document(document, profile.path)


def _seated_loads(profile: Profile, folds: Sequence[Fold]) -> dict[str, Any]:
    """Each person counts the same, and one more stands for other seats.

    Force-sensing resistors flatten as the load grows, so they show a light load as a larger share of a step.
    """
    feet = profile.signals["feet"]
    assert isinstance(feet, Feet)
    shares = [np.array([0.05, 0.2, 0.35, 0.39, 0.005, 0.005])]
    for fold in folds:
        loads = np.vstack([sit.loads[sit.seated + rows(0.5) :] for sit in fold.sits]).clip(min=0)
        totals = np.concatenate([(loads**exponent).sum(axis=1) for exponent in _EXPONENTS])
        shares.append(
            np.bincount(np.searchsorted(feet.load_edges, totals), minlength=len(LOADS)) / len(totals)
        )
    row: dict[str, Any] = {load: float(f"{p:.2g}") for load, p in zip(LOADS, np.mean(shares, 0), strict=True)}
    return row | {max(row, key=row.__getitem__): "rest"}


def _feet_only(profile: Profile) -> Profile:
    """The signal alone is several times as fast."""
    document = {
        "slice_s": profile.slice_s,
        "channels": {side: {} for side in SIDES},
        "signals": {"feet": {k: v for k, v in profile.document["signals"]["feet"].items() if k != "waist"}},
        "observations": {},
        "nodes": {"Unused": {"states": ["no", "yes"], "table": [0.5, 0.5]}},
    }
    return profile_from_document(document, profile.path)
