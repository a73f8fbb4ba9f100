"""A recording as evidence to learn from: what the observations found, and what its labels rule out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.core.arrays import FloatArray
from edge.evaluation.index import Trial
from edge.evaluation.labels import Constraints, Possible, labels_of, scored_alarms
from edge.evaluation.parallel import Mapper
from edge.model.formats.toml import node_to_table
from edge.model.network import Evidence, Finding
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

    def observed_by(self, observer: Observer, profile: Profile) -> "Case":
        if not self.features:
            return self
        run = Run.of_features(self.features, len(self.evidence), profile.slice_s, profile.features)
        found = map(observer.evidence, observer.observe(run))
        return replace(self, evidence=list(map(_combined, self.evidence, found)))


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
        if blank := {name: node_to_table(profile.network.nodes[name]) for name in profile.blank_nodes}:
            changes["nodes"] = profile.document["nodes"] | blank
        measuring = profile_from_document(profile.document | changes, profile.path, profile.packages, True)

    def read(trial: Trial) -> Case:
        slices = (piece for output in replay(measuring, trial.path, columns) for piece in output.slices)
        ends_s, evidence, rows = [], [], []
        for piece in slices:
            ends_s.append(piece.t)
            evidence.append(piece.evidence)
            rows.append([piece.features[f"copy of {name}"][piece.position] for name in inputs])
        labels = _labels(profile, trial, columns, np.array(ends_s))
        return Case(
            trial, list(map(_combined, labels, evidence)), dict(zip(inputs, np.array(rows).T, strict=True))
        )

    return mapper(read, trials, "Reading")


def _combined(earlier: Evidence, later: Evidence) -> Evidence:
    """Likelihoods multiply, and a state takes priority over them."""
    both = {**earlier, **later}
    for node in earlier.keys() & later.keys():
        a, b = earlier[node], later[node]
        if isinstance(b, list):
            both[node] = [x * y for x, y in zip(a, b, strict=True)] if isinstance(a, list) else a
    return both


def _labels(profile: Profile, trial: Trial, columns: Columns, ends_s: FloatArray) -> Sequence[Evidence]:
    trial.check_span(ends_s[0] - profile.slice_s, ends_s[-1])
    masks: dict[str, FloatArray] = {}
    for constraints in _constraints(profile, trial):
        for slices, possible in _spans(constraints, trial, ends_s, profile.slice_s):
            for node, states in possible.items():
                allowed = [state in states for state in profile.network.nodes[node].states]
                mask = masks.setdefault(node, np.full((len(ends_s), len(allowed)), np.nan))
                mask[slices] = np.fmin(mask[slices], allowed)
    labelled: list[dict[str, Finding]] = [{} for _ in range(len(ends_s))]
    for node, mask in masks.items():
        said = np.flatnonzero(~np.isnan(mask[:, 0]))
        for index, row in zip(said.tolist(), mask[said].tolist(), strict=True):
            labelled[index][node] = row
    for index, node, state in _column_labels(profile, trial, columns, ends_s):
        labelled[index][node] = state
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
