"""The profile that has learned from some recordings.

The trees come first. The chances in the nodes `Jolt` and `Contact` are then fitted to how the trees score
people they were not grown on, so that the published probability holds for a new wearer.
"""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import msgspec
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from edge.core.arrays import BoolArray, FloatArray, IntArray
from edge.evaluation.parallel import Mapper
from edge.observations.classifier import Classifier
from edge.profiles.loading import profile_from_document
from edge.profiles.profile import Profile
from edge.signals.wearer import jolt_features
from edge.signals.wearer.waist import LOOKS, Waist
from edge.workbench.parameters.classifier import train_classifier
from training.falls.data import ACTED, Recording
from training.falls.examples import Examples, all_examples

FOLDS = 5
FEATURES = [f"waist.{name}" for name in jolt_features.FEATURES]
STATES = {"Jolt": ("harmless", "fall"), "LastSeen": ("kept", "lost")}
FITTED_LOOKS = ("first", "second", "later")
FALSE_LOSSES = 0.02
"""The share of harmless losses of signal that may raise `contact_lost`."""
_ORIGINAL_WEIGHT = 2.0

Trees: TypeAlias = dict[str, dict[str, Any]]
"""The learned keys, by observation."""


class Material(NamedTuple):
    profile: Profile
    recordings: Sequence[Recording]
    examples: Mapping[str, Examples]
    """By observation."""


def material(profile: Profile, recordings: Sequence[Recording], mapper: Mapper) -> Material:
    waist = profile.signals["waist"]
    assert isinstance(waist, Waist)
    looks, losses = all_examples(waist, recordings, mapper)
    return Material(profile, recordings, {"Jolt": looks, "LastSeen": losses})


def folds_by_person(recordings: Sequence[Recording]) -> IntArray:
    people = {person: number for number, person in enumerate(sorted({r.person for r in recordings}))}
    return np.array([people[recording.person] % FOLDS for recording in recordings])


def rebuilt(taught: Material, mapper: Mapper) -> Profile:
    folds = folds_by_person(taught.recordings)
    *inner, final = mapper(lambda out: grown(taught, folds != out), range(FOLDS + 1), "Growing trees")
    return assembled(taught, final, [(trees, folds == out) for out, trees in enumerate(inner)])


def grown(taught: Material, chosen: BoolArray) -> Trees:
    """From the chosen recordings."""
    trees = {}
    for name, examples in taught.examples.items():
        used = examples.only(chosen[examples.recordings] & ~np.isnan(examples.labels))
        weights = np.where(used.versions == 0, _ORIGINAL_WEIGHT, 1.0)[:, None]
        weights = weights * np.column_stack([1 - used.labels, used.labels])
        observation = _classifier(taught, name, {})
        trees[name] = train_classifier(observation, used.rows[:, : len(FEATURES)], weights, STATES[name])
    return trees


def log_ratios(taught: Material, name: str, trees: Trees, examples: Examples) -> FloatArray:
    """Of the likelihoods of the observation's two states."""
    weigh = _classifier(taught, name, trees[name]).log_likelihoods(STATES[name])
    ratios: FloatArray = np.diff(weigh(examples.rows[:, : len(FEATURES)]))[:, 0]
    return ratios


def assembled(taught: Material, final: Trees, held_out: Sequence[tuple[Trees, BoolArray]]) -> Profile:
    """`held_out` pairs trees with recordings that they were not grown on."""

    def scored(name: str) -> tuple[Examples, FloatArray]:
        examples = taught.examples[name]
        parts = [examples.only(out[examples.recordings] & (examples.versions == 0)) for _, out in held_out]
        ratios = [log_ratios(taught, name, t, part) for (t, _), part in zip(held_out, parts, strict=True)]
        return Examples.joined(parts), np.concatenate(ratios)

    document = copy.deepcopy(taught.profile.document)
    for name, learned in final.items():
        document["observations"][name] |= {"features": FEATURES} | learned
    weight, chances = _jolt_chances(taught.recordings, *scored("Jolt"))
    document["observations"]["Jolt"]["weight"] = round(weight, 2)
    for look, (down, upright) in zip(FITTED_LOOKS, chances, strict=True):
        _row(document, "Jolt", Look=look, Trunk="down")["fall"] = float(f"{down:.3g}")
        _row(document, "Jolt", Look=look)["fall"] = float(f"{upright:.3g}")
    losses, ratios = scored("LastSeen")
    chance = expit(-np.quantile(ratios[losses.labels == 0], 1 - FALSE_LOSSES))
    _row(document, "Contact", Link="lost")["lost"] = float(f"{chance:.3g}")
    return profile_from_document(document, taught.profile.path)


def _classifier(taught: Material, name: str, learned: Mapping[str, Any]) -> Classifier:
    observation = taught.profile.observations[name]
    assert isinstance(observation, Classifier)
    return msgspec.structs.replace(observation, features=tuple(FEATURES), weight=1.0, **learned)


def _row(document: dict[str, Any], node: str, **when: str) -> dict[str, Any]:
    row: dict[str, Any] = next(r["p"] for r in document["nodes"][node]["rows"] if r.get("when") == when)
    return row


def _jolt_chances(
    recordings: Sequence[Recording], looks: Examples, ratios: FloatArray
) -> tuple[float, FloatArray]:
    """The trees' weight, and the chance of a fall by look and posture, that best predict the labels.

    As in the network, a trial shows a fall unless every look at it is harmless.
    """
    kept = np.array([r.data_set in ACTED for r in recordings])[looks.recordings]
    kept &= looks.column("look") != LOOKS.index("lying")
    looks, ratios = looks.only(kept), ratios[kept]
    numbers, trials = np.unique(looks.recordings, return_inverse=True)
    is_fall = np.array([recordings[number].is_fall for number in numbers])
    kinds, is_upright = looks.column("look").astype(int) - 1, looks.column("posture") == 0

    def cost(x: FloatArray) -> float:
        surprise = np.bincount(trials, np.logaddexp(0, x[0] * ratios + x[2:][kinds] + x[1] * is_upright))
        return float(surprise[~is_fall].sum() - np.log(-np.expm1(-surprise[is_fall])).sum())

    x = minimize(cost, [0.9, 0, -2, -2, -2], bounds=[(0.3, 1), (-4, 0), *[(-6, 2)] * 3]).x
    return float(x[0]), expit(x[2:, None] + [0, x[1]])
