"""An alarm's black box: what happened, over the signals. The beliefs come from replaying its samples."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np

from edge.core.arrays import FloatArray
from edge.core.errors import InputError
from edge.core.text import plain, sentence
from edge.monitor.monitor import Monitor, Slice
from edge.profiles.channels import ChannelSpec
from edge.profiles.loading import profile_from_document
from edge.profiles.profile import Profile
from edge.profiles.status import StatusSpec, blind_phrase
from edge.storage.alarm_reader import AlarmReader
from edge.storage.records import BlackBox
from edge.web.charts import Band, Chart, Graph, Polyline, Span, curve
from edge.web.live.beliefs import BeliefSeries, alarm_graphs, node_graphs
from edge.workbench.history.curves import Track
from edge.workbench.history.figures import likeliest
from edge.workbench.history.occurrences import Occurrence, fold

_GAP_IN_SAMPLE_PERIODS = 5
_SHORTEST_GAP_S = 0.5
_CALM_TONES = 6
_MARGIN_S, _MARGIN_SLICES = 5.0, 8
"""Around the event, when zoomed in: whichever is longer."""


class BlackBoxView(msgspec.Struct, frozen=True):
    monitor: str
    meaning: str
    time: str
    occurrence: Occurrence | None
    zoomed: Chart
    whole: Chart
    """The x of both is seconds from the alarm."""
    problem: str | None


def black_box_view(reader: AlarmReader, occurrence: str, packages: Collection[str]) -> BlackBoxView:
    if (box := reader.black_box(occurrence)) is None:
        raise InputError("This alarm has no black box. It may have been pruned, or not be on the disk yet.")
    profile, problem = None, None
    slices: list[Slice] = []
    try:
        profile = profile_from_document(box.profile, Path(box.profile_path), packages)
        monitor = Monitor(box.monitor, profile)
        is_exact = monitor.restore(box.state)
        slices, events = monitor.feed(box.samples)
        if not is_exact and not any(
            e.alarm == box.alarm and abs(e.t - box.t) < profile.slice_s for e in events
        ):
            problem = (
                "edgemon or the model has changed since, so these beliefs differ from those at the time."
            )
    except InputError as error:
        problem = f"The beliefs cannot be worked out again: {error}"
    start_s, end_s = min(float(box.samples.t[0] - box.t), -1.0), max(float(box.samples.t[-1] - box.t), 1.0)
    margin_s = max(_MARGIN_S, _MARGIN_SLICES * profile.slice_s if profile else 0.0)
    alarm = profile.alarms.get(box.alarm) if profile else None
    near_s = max(start_s, _onset_s(box, profile, slices) - margin_s)
    return BlackBoxView(
        box.monitor,
        (alarm.about if alarm else "") or sentence(plain(box.alarm)),
        box.time,
        next(iter(fold(reader.occurrence_events([occurrence]))), None),
        _chart(box, profile, slices, near_s, min(end_s, margin_s)),
        _chart(box, profile, slices, start_s, end_s),
        problem,
    )


def _onset_s(box: BlackBox, profile: Profile | None, slices: Sequence[Slice]) -> float:
    """When the alarm's probability began its rise, or its monitor's signal was lost."""
    alarm = profile.alarms.get(box.alarm) if profile else None
    if not alarm or not slices:
        return 0.0
    calm = (
        piece.t - box.t
        for piece in reversed(slices)
        if piece.t <= box.t
        and piece.evidence
        and piece.probabilities.get(box.alarm, 0.0) <= alarm.clear_below
    )
    return next(calm, -np.inf)


def _chart(
    box: BlackBox, profile: Profile | None, slices: Sequence[Slice], start_s: float, end_s: float
) -> Chart:
    signals = _signal_graphs(box, profile.channels if profile else {}, start_s, end_s)
    shown = [piece for piece in slices if start_s <= piece.t - box.t <= end_s]
    if not profile or not shown:
        return Chart(start_s, end_s, signals, mark=0.0)
    track = Track()
    for piece in shown:
        track.add(piece.t - box.t, {} if blind_phrase(profile.status, piece.status) else piece.beliefs)
    series, alarm = BeliefSeries(np.array(track.x), track.curves()), profile.alarms.get(box.alarm)
    own = {box.alarm: alarm} if alarm and alarm.node else {}
    nodes = [alarm.node] if alarm and alarm.node else profile.publish[:1]
    bands = [
        Band(node, _status_spans(node, profile, _tones(node, profile, slices), shown, box.t, start_s))
        for node in nodes
    ]
    details = node_graphs(series, profile.status, profile.alarms)
    return Chart(start_s, end_s, alarm_graphs(series, own) + signals, bands, details, mark=0.0)


def _tones(node: str, profile: Profile, slices: Sequence[Slice]) -> dict[str, str]:
    """The calm ones are few, so they go only to states that occur."""
    alarming = (state for alarm in profile.alarms.values() if alarm.node == node for state in alarm.states)
    tones = dict.fromkeys(profile.status.get(node, StatusSpec()).warn, "warning")
    tones |= dict.fromkeys(alarming, "alarm")
    seen = dict.fromkeys(likeliest(piece.beliefs[node]) for piece in slices)
    calm = (state for state in seen if state not in tones)
    return {state: f"calm{number % _CALM_TONES}" for number, state in enumerate(calm)} | tones


def _status_spans(
    node: str,
    profile: Profile,
    tones: Mapping[str, str],
    slices: Sequence[Slice],
    zero_t: float,
    start_s: float,
) -> list[Span]:
    spec = profile.status.get(node, StatusSpec())

    def label_and_tone(piece: Slice) -> tuple[str, str]:
        if reason := blind_phrase(profile.status, piece.status):
            return sentence(reason), "unwatched"
        state = likeliest(piece.beliefs[node])
        return sentence(spec.phrase(state)), tones[state]

    spans = []
    for (label, tone), run in itertools.groupby(slices, label_and_tone):
        ends_s = [piece.t - zero_t for piece in run]
        spans.append(Span(max(ends_s[0] - profile.slice_s, start_s), ends_s[-1], label, tone))
    return spans


def _signal_graphs(
    box: BlackBox, channels: Mapping[str, ChannelSpec], start_s: float, end_s: float
) -> list[Graph]:
    """The channels of one sensor share a graph, and so do others that have a unit in common."""
    t, groups = box.samples.t - box.t, dict[tuple[str, str, str], list[Polyline]]()
    for name, values in zip(box.samples.channels, box.samples.values.T, strict=True):
        if (heard := np.isfinite(values) & (t >= start_s) & (t <= end_s)).any():
            spec = channels.get(name, ChannelSpec())
            key = (spec.together or "", spec.unit, "" if spec.together or spec.unit else name)
            groups.setdefault(key, []).append(_signal(spec.about or plain(name), t[heard], values[heard]))
    return [
        Graph(
            sentence(curves[0].name if len(curves) == 1 else sensor or "readings"),
            curves,
            unit,
            is_raw=bool(sensor) and not unit,
        )
        for (sensor, unit, _), curves in groups.items()
    ]


def _signal(name: str, t: FloatArray, values: FloatArray) -> Polyline:
    pauses_s = np.diff(t)
    usual_s = float(np.median(pauses_s)) if len(pauses_s) else 0.0
    gaps = np.flatnonzero(pauses_s > max(_GAP_IN_SAMPLE_PERIODS * usual_s, _SHORTEST_GAP_S)) + 1
    return curve(name, np.insert(t, gaps, t[gaps - 1]), np.insert(values, gaps, np.nan))
