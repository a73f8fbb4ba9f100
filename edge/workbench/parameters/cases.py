"""A recording as evidence to learn from: what the observations found, and what its labels rule out."""

import itertools
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace

import numpy as np

from edge.core.arrays import FloatArray
from edge.evaluation.index import Trial
from edge.evaluation.labels import Constraints, Possible, labels_of, scored_alarms
from edge.evaluation.parallel import Mapper
from edge.model.formats.toml import node_to_table
from edge.model.network import Evidence
from edge.observations.observer import Observer
from edge.profiles.loading import profile_from_document
from edge.profiles.profile import Profile
from edge.recordings.cells import fold
from edge.recordings.columns import Columns
from edge.recordings.reader import Recording
from edge.recordings.replay import replay
from edge.signals.run import Run


@dataclass(frozen=True)
class Case:
    trial: Trial
    evidence: list[Evidence]
    """For each slice: the labels, and the findings of the observations that are not being learned."""
    features: Mapping[str, FloatArray]
    """For each slice, the inputs of those that are."""

    def on_nodes(self, nodes: Set[str]) -> "Case":
        """Without the findings on others. Slices that shared their evidence still do."""
        distinct = {id(one): one for one in self.evidence}
        kept = {key: {n: f for n, f in one.items() if n in nodes} for key, one in distinct.items()}
        return replace(self, evidence=[kept[id(one)] for one in self.evidence])

    def observed_by(self, observer: Observer, profile: Profile) -> "Case":
        if not self.features:
            return self
        run = Run.of_features(self.features, len(self.evidence), profile.slice_s, profile.features)
        found = list(map(observer.evidence, observer.observe(run)))
        return replace(self, evidence=_all_combined(self.evidence, found))


def read_cases(
    profile: Profile, trials: Sequence[Trial], columns: Columns, learned: Sequence[str], mapper: Mapper
) -> list[Case]:
    """`learned` names the observations that the cases are to teach."""
    observations = [profile.observations[name] for name in learned]
    inputs = {name for one in observations for name in (*one.inputs(), one.when) if name}
    measuring = profile
    if learned:
        # A slice shows the features of signals only, so each input gets a signal that copies it.
        copies = {f"copy of {name}": {"kind": "expression", "formula": repr(name)} for name in sorted(inputs)}
        others = {n: table for n, table in profile.document["observations"].items() if n not in learned}
        changes = {"signals": profile.document["signals"] | copies, "observations": others}
        changes["needs"] = [list(group) for group in profile.needs]
        if blank := {name: node_to_table(profile.network.nodes[name]) for name in profile.blank_nodes}:
            changes["nodes"] = profile.document["nodes"] | blank
        measuring = profile_from_document(profile.document | changes, profile.path, profile.packages, True)

    def read(trial: Trial) -> Case:
        ends_s: list[float] = []
        evidence: list[Evidence] = []
        features: dict[str, list[float]] = {name: [] for name in inputs}
        for slices, _ in replay(measuring, trial.path, columns, wants_status=False, wants_reasons=False):
            ends_s += [piece.t for piece in slices]
            evidence += [piece.evidence for piece in slices]
            for name, values in features.items():
                copy = f"copy of {name}"
                values += [piece.features[copy].item(piece.position) for piece in slices]
        labels = _labels(profile, trial, columns, np.array(ends_s))
        return Case(trial, _all_combined(labels, evidence), {n: np.array(v) for n, v in features.items()})

    return mapper(read, trials, "Reading")


def _all_combined(earlier: Sequence[Evidence], later: Sequence[Evidence]) -> list[Evidence]:
    """Slices that share both share the result, which saves memory and lets smoothing work on it once."""
    keys = list(zip(map(id, earlier), map(id, later), strict=True))
    places = {key: index for index, key in enumerate(keys)}
    combined = {key: _combined(earlier[index], later[index]) for key, index in places.items()}
    return [combined[key] for key in keys]


def _combined(earlier: Evidence, later: Evidence) -> Evidence:
    """Likelihoods multiply, and a state takes priority over them."""
    both = {**earlier, **later}
    for node in earlier.keys() & later.keys():
        a, b = earlier[node], later[node]
        if isinstance(b, list | tuple):
            both[node] = [x * y for x, y in zip(a, b, strict=True)] if isinstance(a, list | tuple) else a
    return both


def _labels(profile: Profile, trial: Trial, columns: Columns, ends_s: FloatArray) -> Sequence[Evidence]:
    trial.check_span(ends_s[0] - profile.slice_s, ends_s[-1])
    masks: dict[str, FloatArray] = {}
    cuts = {0, len(ends_s)}
    for constraints in _constraints(profile, trial):
        for slices, possible in _spans(constraints, trial, ends_s, profile.slice_s):
            cuts.update(slices.indices(len(ends_s))[:2])
            for node, states in possible.items():
                allowed = [state in states for state in profile.network.nodes[node].states]
                mask = masks.setdefault(node, np.full((len(ends_s), len(allowed)), np.nan))
                mask[slices] = np.fmin(mask[slices], allowed)
    labelled: list[Evidence] = []
    for start, stop in itertools.pairwise(sorted(cuts)):
        # As tuples, for which the filter keeps what it has prepared.
        said = {node: tuple(mask[start].tolist()) for node, mask in masks.items() if mask[start, 0] >= 0}
        labelled += [said] * (stop - start)
    for index, node, state in _column_labels(profile, trial, columns, ends_s):
        labelled[index] = {**labelled[index], node: state}
    return labelled


def _constraints(profile: Profile, trial: Trial) -> list[Constraints]:
    given = labels_of(profile).index
    by_activity = [given[trial.activity]] if trial.activity in given.keys() - {trial.label} else []
    return [given.get(trial.label) or _implied(profile, trial), *by_activity]


def _implied(profile: Profile, trial: Trial) -> Constraints:
    """What a label says when the profile does not spell it out: the alarm's states hold, or do not."""
    specs = [profile.alarms[name] for name in scored_alarms(profile)]
    healthy: Possible = {}
    for spec in specs:
        if spec.node:
            states = healthy.get(spec.node, profile.network.nodes[spec.node].states)
            healthy[spec.node] = tuple(state for state in states if state not in spec.states)
    if trial.is_normal:
        return Constraints(throughout=healthy)
    # Among several alarms, the label does not say whose fault it was.
    faulty = {spec.node: spec.states for spec in specs if spec.node and len(specs) == 1}
    if trial.fault_start_s is None:
        return Constraints(before=healthy, last=faulty)
    return Constraints(before=healthy, during=faulty)


def _spans(
    constraints: Constraints, trial: Trial, ends_s: FloatArray, slice_s: float
) -> Iterator[tuple[slice, Possible]]:
    """An unlabelled stretch is left free, and so is a slice in which the fault starts or ends."""
    start_s, until_s = trial.fault_start_s, trial.healthy_until_s
    healthy_s = start_s if until_s is None else until_s
    healthy = slice(0, None if healthy_s is None else ends_s.searchsorted(healthy_s, "right"))
    yield healthy if trial.is_normal else slice(None), constraints.throughout
    yield slice(0, 1), constraints.first
    yield slice(-1, None), constraints.last
    if healthy_s is not None:
        yield healthy, constraints.before
    if start_s is not None:
        first, stop = ends_s.searchsorted(start_s + slice_s), ends_s.searchsorted(trial.fault_end_s, "right")
        yield slice(first, stop), constraints.during


def _column_labels(
    profile: Profile, trial: Trial, columns: Columns, ends_s: FloatArray
) -> Iterator[tuple[int, str, str]]:
    """Slice, node and state of each filled cell in a column that is named as a hidden node."""
    taken = {fold(name) for name in (*profile.channels, *columns.names.values(), *profile.measured_nodes)}
    states = {name: node.states for name, node in profile.network.nodes.items() if fold(name) not in taken}
    recording = Recording(trial.path, list(states), columns, states=states)
    for samples in recording if recording.channels else ():
        slices = ends_s.searchsorted(samples.t + 1e-6, "right").clip(max=len(ends_s) - 1)
        for row, column in np.argwhere(~np.isnan(samples.values)):
            node = samples.channels[column]
            yield int(slices[row]), node, states[node][int(samples.values[row, column])]
