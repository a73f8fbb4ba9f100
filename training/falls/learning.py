"""The profile that has learned from some recordings.

The trees come first. The chances in the nodes `Jolt` and `Contact` are then fitted to how trees score people
whom they were not grown on, so that the probabilities hold for a new wearer.
"""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import msgspec
import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit

from edge.core.arrays import BoolArray, FloatArray, IntArray
from edge.evaluation.parallel import Mapper
from edge.observations.classifier import Classifier
from edge.profiles.loading import profile_from_document
from edge.profiles.profile import Profile
from edge.signals.wearer import jolt_features
from edge.signals.wearer.waist import LOOKS, Waist
from edge.workbench.parameters.classifier import train_classifier
from edge.workbench.parameters.reference import Reference
from training.falls.data import ACTED, Recording
from training.falls.examples import Examples, all_examples
from training.falls.simulated import simulated_trials

FEATURES = [f"waist.{name}" for name in jolt_features.FEATURES]
STATES = {"Jolt": ("harmless", "fall"), "LastSeen": ("kept", "lost")}
INNER_FOLDS = 2
LOOK_LOG_ODDS = {"first": -0.5, "second": 0.0, "later": -1.0}
UPRIGHT_LOG_ODDS = -0.5
"""Added to the fitted level. Fitting these too made the results vary more between folds, and no better."""
FALSE_LOSSES = 0.02
"""The share of harmless losses of signal that may raise `contact_lost`."""
_ORIGINAL_WEIGHT = 3.0
_WRONG_LABELS = 0.003
"""Some near-falls end on the floor. Without this allowance those few would set the level."""
_REFERENCE_FEATURES = (
    *("impact_g", "peak_g", "drop_m_s", "stop_m_s", "lightest_g", "turn_degrees", "turn_rate", "shift_g"),
    *(
        "vibration_g",
        "sideways_g",
        "rebound_g",
        "turn_before_descent",
        "bounce_before_g",
        "unrest_settling_g",
    ),
)

Trees: TypeAlias = dict[str, dict[str, Any]]
"""The learned keys, by observation."""


class Material(NamedTuple):
    profile: Profile
    recordings: Sequence[Recording]
    examples: Mapping[str, Examples]
    """By observation."""


class Learned(NamedTuple):
    profile: Profile
    reference: Reference


def material(profile: Profile, recordings: Sequence[Recording], mapper: Mapper) -> Material:
    waist = profile.signals["waist"]
    assert isinstance(waist, Waist)
    recordings = [*recordings, *simulated_trials()]
    looks, losses = all_examples(waist, recordings, mapper)
    return Material(profile, recordings, {"Jolt": looks, "LastSeen": losses})


def folds_by_person(recordings: Sequence[Recording], count: int) -> IntArray:
    people = {person: number for number, person in enumerate(sorted({r.person for r in recordings}))}
    return np.array([people[recording.person] % count for recording in recordings])


def learned(taught: Material, chosen: BoolArray, mapper: Mapper) -> Learned:
    """From the chosen public recordings, and the simulated ones."""
    chosen = np.pad(chosen, (0, len(taught.recordings) - len(chosen)), constant_values=True)
    folds = folds_by_person(taught.recordings, INNER_FOLDS)
    held_out = [chosen & (folds == fold) for fold in range(INNER_FOLDS)]
    grown_on = [chosen, *(chosen & ~out for out in held_out)]
    final, *inner = mapper(lambda used: _grown(taught, used), grown_on, "Growing trees")
    return _assembled(taught, final, list(zip(inner, held_out, strict=True)))


def _grown(taught: Material, chosen: BoolArray) -> Trees:
    trees = {}
    for name, examples in taught.examples.items():
        used = examples.only(chosen[examples.recordings] & ~np.isnan(examples.labels))
        weights = np.where(used.versions == 0, _ORIGINAL_WEIGHT, 1.0)[:, None]
        weights = weights * np.column_stack([1 - used.labels, used.labels])
        observation = _classifier(taught, name, {})
        trees[name] = train_classifier(observation, used.rows[:, : len(FEATURES)], weights, STATES[name])
    return trees


def _assembled(taught: Material, final: Trees, held_out: Sequence[tuple[Trees, BoolArray]]) -> Learned:
    """`held_out` pairs trees with recordings that they were not grown on."""

    def scored(name: str) -> tuple[Examples, FloatArray]:
        """With the log ratio of the likelihoods of the observation's two states."""
        examples, parts, ratios = taught.examples[name], [], []
        for trees, out in held_out:
            parts.append(examples.only(out[examples.recordings] & (examples.versions == 0)))
            weigh = _classifier(taught, name, trees[name]).log_likelihoods(STATES[name])
            ratios.append(np.diff(weigh(parts[-1].rows[:, : len(FEATURES)]))[:, 0])
        return Examples.joined(parts), np.concatenate(ratios)

    document = copy.deepcopy(taught.profile.document)
    for name, keys in final.items():
        document["observations"][name] |= {"features": FEATURES} | keys
    trials = _Trials(taught, *scored("Jolt"))
    level = trials.level()
    for look, log_odds in LOOK_LOG_ODDS.items():
        _row(document, "Jolt", Look=look, Trunk="down")["fall"] = _chance(level + log_odds)
        _row(document, "Jolt", Look=look)["fall"] = _chance(level + log_odds + UPRIGHT_LOG_ODDS)
    losses, ratios = scored("LastSeen")
    _row(document, "Contact", Link="lost")["lost"] = _chance(
        -np.quantile(ratios[losses.labels == 0], 1 - FALSE_LOSSES)
    )
    return Learned(profile_from_document(document, taught.profile.path), trials.reference(level))


def _chance(log_odds: float) -> float:
    return float(f"{expit(log_odds):.3g}")


def _classifier(taught: Material, name: str, keys: Mapping[str, Any]) -> Classifier:
    observation = taught.profile.observations[name]
    assert isinstance(observation, Classifier)
    return msgspec.structs.replace(observation, features=tuple(FEATURES), weight=1.0, **keys)


def _row(document: dict[str, Any], node: str, **when: str) -> dict[str, Any]:
    row: dict[str, Any] = next(r["p"] for r in document["nodes"][node]["rows"] if r.get("when") == when)
    return row


class _Trials:
    """The looks at acted trials. As in the network, a trial shows a fall unless every look is harmless."""

    def __init__(self, taught: Material, looks: Examples, ratios: FloatArray) -> None:
        kept = np.array([r.data_set in ACTED for r in taught.recordings])[looks.recordings]
        kept &= looks.column("look") != LOOKS.index("lying")
        self._looks = looks = looks.only(kept)
        offsets = np.array([LOOK_LOG_ODDS.get(look, np.nan) for look in LOOKS])[
            looks.column("look").astype(int)
        ]
        offsets += UPRIGHT_LOG_ODDS * (looks.column("posture") == 0)
        self._log_odds = taught.profile.document["observations"]["Jolt"]["weight"] * ratios[kept] + offsets
        numbers, self._trials = np.unique(looks.recordings, return_inverse=True)
        self._is_fall = np.array([taught.recordings[number].is_fall for number in numbers])
        self._threshold = logit(taught.profile.alarms["fall"].raise_above)

    def level(self) -> float:
        """The log odds of a fall under which the trials' labels are likeliest."""

        def cost(level: float) -> float:
            chances = expit(self._margins(level) + self._threshold)
            return float(-np.log(_WRONG_LABELS + np.where(self._is_fall, chances, 1 - chances)).sum())

        return float(minimize_scalar(cost, bounds=(-6, 2)).x)

    def reference(self, level: float) -> Reference:
        """The falls that are caught, each by its most telling look, as if no other look could help."""
        ranked = np.argsort(-self._log_odds)
        best = ranked[np.unique(self._trials[ranked], return_index=True)[1]]
        caught = self._is_fall & (self._margins(level) > 0)
        margins = (self._log_odds[best] + level - self._threshold).clip(min=0)
        rows = np.column_stack([self._looks.column(name) for name in _REFERENCE_FEATURES])[best[caught]]
        return Reference(tuple(f"waist.{name}" for name in _REFERENCE_FEATURES), rows, margins[caught])

    def _margins(self, level: float) -> FloatArray:
        surprise = np.bincount(self._trials, np.logaddexp(0, self._log_odds + level))
        margins: FloatArray = surprise + np.log(-np.expm1(-surprise)) - self._threshold
        return margins
