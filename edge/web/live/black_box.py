"""An alarm's black box as signals over beliefs. The beliefs come from replaying its samples."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from pathlib import Path

import msgspec
import numpy as np

from edge.core.arrays import FloatArray
from edge.core.errors import InputError
from edge.monitor.monitor import Monitor
from edge.profiles.channels import ChannelSpec
from edge.profiles.loading import profile_from_document
from edge.storage.reader import Reader
from edge.storage.records import BlackBox
from edge.web.charts import Chart, Graph, Polyline, curve
from edge.web.live.beliefs import BeliefSeries, alarm_graphs, node_graphs
from edge.web.live.summary import plain
from edge.workbench.drawing.plots import Mark
from edge.workbench.history.curves import Track

_GAP_IN_SAMPLE_PERIODS = 5
_SHORTEST_GAP_S = 0.5


class BlackBoxView(msgspec.Struct, frozen=True):
    monitor: str
    alarm: str
    time: str
    because: tuple[str, ...]
    chart: Chart
    """Its x is seconds from the alarm."""
    problem: str | None


def black_box_view(reader: Reader, occurrence: str, packages: Collection[str]) -> BlackBoxView:
    if (box := reader.black_box(occurrence)) is None:
        raise InputError("This alarm has no black box. It may have been pruned, or not be on the disk yet.")
    channels: Mapping[str, ChannelSpec] = {}
    beliefs, problem = [], None
    try:
        monitor = Monitor(box.monitor, profile_from_document(box.profile, Path(box.profile_path), packages))
        channels, beliefs = monitor.profile.channels, _belief_graphs(box, monitor)
    except InputError as error:
        problem = f"The beliefs cannot be worked out again: {error}"
    start_s, end_s = min(box.samples.t[0] - box.t, -1.0), max(box.samples.t[-1] - box.t, 1.0)
    graphs = _signal_graphs(box, channels) + beliefs
    chart = Chart(float(start_s), float(end_s), graphs, [Mark(0.0, f"{plain(box.alarm)} raised")])
    return BlackBoxView(box.monitor, box.alarm, box.time, _reasons(reader, box), chart, problem)


def _belief_graphs(box: BlackBox, monitor: Monitor) -> list[Graph]:
    if not monitor.restore(box.state):
        raise InputError("the model has changed since.")
    track = Track()
    for piece in monitor.feed(box.samples).slices:
        track.add(piece.t - box.t, piece.beliefs)
    series = BeliefSeries(np.array(track.x), track.curves())
    return alarm_graphs(series, monitor.profile.alarms) + node_graphs(series)


def _signal_graphs(box: BlackBox, channels: Mapping[str, ChannelSpec]) -> list[Graph]:
    """Channels that have a unit in common share a graph."""
    together: dict[tuple[str, str], list[Polyline]] = {}
    for name, values in zip(box.samples.channels, box.samples.values.T, strict=True):
        if (heard := np.isfinite(values)).any():
            unit = channels.get(name, ChannelSpec()).unit
            curves = together.setdefault((unit, "" if unit else name), [])
            curves.append(_signal(name, box.samples.t[heard] - box.t, values[heard]))
    return [
        Graph(", ".join(c.name for c in curves) + (f" ({unit})" if unit else ""), curves, False)
        for (unit, _), curves in together.items()
    ]


def _signal(name: str, t: FloatArray, values: FloatArray) -> Polyline:
    pauses_s = np.diff(t)
    usual_s = float(np.median(pauses_s)) if len(pauses_s) else 0.0
    gaps = np.flatnonzero(pauses_s > max(_GAP_IN_SAMPLE_PERIODS * usual_s, _SHORTEST_GAP_S)) + 1
    return curve(name, np.insert(t, gaps, t[gaps]), np.insert(values, gaps, np.nan))


def _reasons(reader: Reader, box: BlackBox) -> tuple[str, ...]:
    raised = datetime.fromisoformat(box.time)
    events = reader.events(box.monitor, raised, raised + timedelta(seconds=1))
    return next((event.because for event in events if event.occurrence == box.occurrence), ())
