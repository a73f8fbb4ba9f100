"""Which table entries an alarm depends on in one recording, and what happens when they are off.

Entries are ranked by the exact slope of the alarm's log odds at the deciding slice. The recording is then
replayed with each of the leading ones changed, as signals and hold times react to beliefs.
When an entry moves, the rest of its row keeps its proportions. Entries of 0 and 1 stay as they are.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edge.core.arrays import FloatArray
from edge.core.errors import InputError, suggest
from edge.inference.evidence import ImpossibleEvidence, likelihood
from edge.inference.factors import check_history_fits
from edge.inference.filter import Filter
from edge.inference.smoothing import expected_counts
from edge.model.checks import spell
from edge.model.network import Evidence, Network
from edge.profiles.profile import Profile
from edge.recordings.replay import replay


@dataclass(frozen=True)
class TableEntry:
    node: str
    initial: bool
    """Whether it is in the table for slice 0."""
    given: dict[str, str]
    state: str
    value: float
    step: float
    """How far it moves, signed so that adding it favours the alarm."""
    log_odds: float
    """What that adds to the alarm's log odds, to first order."""


@dataclass(frozen=True)
class ReplayResult:
    probability: float
    """At the deciding slice."""
    raised_t: float | None


@dataclass(frozen=True)
class Effect:
    entry: TableEntry | None
    """None for all the listed entries at once."""
    against: ReplayResult
    towards: ReplayResult


@dataclass(frozen=True)
class AlarmSensitivity:
    alarm: str
    deciding_t: float
    """When it last reaches its threshold up to the first raise, or else when it is likeliest."""
    unchanged: ReplayResult
    effects: list[Effect]


def alarm_sensitivity(
    profile: Profile, recording: Path, alarm: str | None, delta: float, relative: bool, count: int
) -> AlarmSensitivity:
    """A `relative` δ is a share of an entry's distance from 0 or 1, whichever is nearer."""
    alarm = _alarm_named(profile, alarm)
    if profile.prior.particles:
        raise InputError(
            f"{profile.path}: sensitivity needs exact inference, but this profile has particles."
        )
    deciding_t, slices, unchanged = _deciding_slice(profile, recording, alarm)
    entries = sorted(_entries(profile, alarm, slices, delta, relative), key=lambda entry: -entry.log_odds)[
        :count
    ]

    def run(changed: Sequence[TableEntry], sign: int) -> ReplayResult:
        network = _moved(profile.network, changed, sign)
        return _run(
            replace(profile, network=network, prior=Filter(network, floor=True)), recording, alarm, deciding_t
        )

    effects = [Effect(entry, run([entry], -1), run([entry], 1)) for entry in entries]
    effects.sort(key=lambda effect: effect.against.probability - effect.towards.probability)
    if len(entries) > 1:
        effects.append(Effect(None, run(entries, -1), run(entries, 1)))
    return AlarmSensitivity(alarm, deciding_t, unchanged, effects)


def _alarm_named(profile: Profile, alarm: str | None) -> str:
    believed = [name for name, spec in profile.alarms.items() if spec.node]
    if alarm is None and len(believed) == 1:
        return believed[0]
    if alarm is None or alarm not in believed:
        raise InputError(
            f"{profile.path}: --alarm must name an alarm on a belief. {suggest(alarm or '', believed)}"
        )
    return alarm


def _deciding_slice(
    profile: Profile, recording: Path, alarm: str
) -> tuple[float, list[Evidence], ReplayResult]:
    """Its time, the evidence from slice 0 up to it, and what the unchanged profile does."""
    slices: list[Evidence] = [{}]
    last_t, deciding_t, length, peak = None, 0.0, 0, -1.0
    # By the end of a raise hold no entry shows beside certainty, so the slice that starts it decides.
    holding = False
    for output in replay(profile, recording):
        raised_t = next((e.t for e in output.events if (e.alarm, e.event) == (alarm, "raised")), None)
        for one in output.slices:
            skipped = 0 if last_t is None else round((one.t - last_t) / profile.slice_s) - 1
            check_history_fits(len(slices) + skipped, 100, str(recording))
            slices += [*[{}] * skipped, one.evidence]
            last_t, probability = one.t, one.probabilities[alarm]
            if one.evidence:
                above = probability >= profile.alarms[alarm].raise_above
                if not holding and (above or probability > peak):
                    deciding_t, length, peak = one.t, len(slices), probability
                holding = above
            if one.t == raised_t:
                return deciding_t, slices[:length], ReplayResult(peak, one.t)
    if not length:
        raise InputError(
            f'{recording}: gives the profile "{profile.name}" no evidence. Use a longer recording.'
        )
    return deciding_t, slices[:length], ReplayResult(peak, None)


def _entries(
    profile: Profile, alarm: str, slices: list[Evidence], delta: float, relative: bool
) -> Iterator[TableEntry]:
    """The entry of each row that matters most."""
    network, spec = profile.network, profile.alarms[alarm]
    assert spec.node is not None
    target = network.nodes[spec.node]
    seen = np.array(likelihood(target, slices[-1].get(spec.node, [1] * len(target.states)), network.source))
    inside = np.isin(target.states, spec.states)
    try:
        holds, fails = (
            expected_counts(network, [[*slices[:-1], {**slices[-1], spec.node: (seen * side).tolist()}]])
            for side in (inside, ~inside)
        )
    except ImpossibleEvidence:
        return  # Deterministic entries alone settle the alarm.
    for name, node in network.nodes.items():
        tables = [(False, node.table, holds.tables[name] - fails.tables[name])]
        if node.initial is not None:
            tables.append((True, node.initial, holds.initials[name] - fails.initials[name]))
        for initial, table, extra_uses in tables:
            parents = [parent for parent in node.parents if not (initial and parent.previous)]
            slopes = _slopes(table, extra_uses)
            steps = np.sign(slopes) * (delta * np.minimum(table, 1 - table) if relative else delta)
            gains = slopes * steps
            for case in np.argwhere(gains.max(axis=-1) > 1e-12):
                at = (*case, gains[*case].argmax())
                given = {
                    spell(p): network.nodes[p.name].states[i] for p, i in zip(parents, case, strict=True)
                }
                yield TableEntry(
                    name, initial, given, node.states[at[-1]], *(float(a[at]) for a in (table, steps, gains))
                )


def _slopes(table: FloatArray, extra_uses: FloatArray) -> FloatArray:
    """Each use of an entry multiplies a history's probability by it, so its slope is uses over value."""
    free = (table > 0) & (table < 1)
    values = np.where(free, table, 0.5)
    others = extra_uses.sum(axis=-1, keepdims=True) - extra_uses
    return np.where(free, extra_uses / values - others / (1 - values), 0.0)


def _moved(network: Network, entries: Sequence[TableEntry], sign: int) -> Network:
    nodes = dict(network.nodes)
    for entry in entries:
        node = nodes[entry.node]
        table = np.array(node.initial if entry.initial else node.table)
        parents = [parent for parent in node.parents if spell(parent) in entry.given]
        row = table[*(nodes[parent.name].states.index(entry.given[spell(parent)]) for parent in parents)]
        value, state = min(max(entry.value + sign * entry.step, 0.0), 1.0), node.states.index(entry.state)
        row[state] = 0
        row *= (1 - value) / row.sum()
        row[state] = value
        nodes[entry.node] = replace(node, initial=table) if entry.initial else replace(node, table=table)
    return replace(network, nodes=nodes)


def _run(profile: Profile, recording: Path, alarm: str, deciding_t: float) -> ReplayResult:
    probability, raised_t = None, None
    for output in replay(profile, recording):
        probability = next((s.probabilities[alarm] for s in output.slices if s.t == deciding_t), probability)
        if raised_t is None:
            raised_t = next((e.t for e in output.events if (e.alarm, e.event) == (alarm, "raised")), None)
        if probability is not None and raised_t is not None:
            break
    assert probability is not None, "the tables do not change where slices end"
    return ReplayResult(probability, raised_t)
