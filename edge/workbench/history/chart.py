"""One monitor's period as a plot: each alarm's probability between its thresholds, beliefs and readings."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from edge.alarms.spec import AlarmSpec
from edge.alarms.system import SYSTEM
from edge.config.site import load_config
from edge.core.arrays import FloatArray
from edge.core.errors import InputError, suggest
from edge.core.messages import Event
from edge.profiles.profile import Profile
from edge.profiles.status import IMPLIED_STATUS
from edge.workbench.drawing.plots import MAX_PANELS, Mark, Panel, save_plot
from edge.workbench.history.black_box import ONSETS
from edge.workbench.history.curves import Curves, Track, logged_curves
from edge.workbench.history.held_rows import unix_s
from edge.workbench.history.outline import Outline, by_unit
from edge.workbench.history.periods import Logged, Period, Replayed
from firmware_bridge.samples import Samples

MAX_MARKS = 50
"""As many labels as fit side by side. Events closer together than that share one."""


def plot_period(period: Period, path: Path, nodes: Sequence[str], readings: bool = True) -> list[Path]:
    """Without `nodes`, all are drawn. Returns the files written."""
    if isinstance(period, Replayed):
        return _plot_replayed(period, path, nodes, readings)
    return _plot_logged(period, path, nodes, readings)


def _plot_replayed(period: Replayed, path: Path, nodes: Sequence[str], readings: bool) -> list[Path]:
    track, events, outline = Track(), [], Outline()
    for record in period.records(outline.add if readings else None):
        if isinstance(record, Event):
            events.append((record.t, record))
        else:
            track.add(record.t, record.beliefs)
    if not track.x:
        raise InputError(f"{period.path}: has no slice in this period. --since and --until are values of t.")
    x = np.array(track.x)
    panels = _panels(track.curves(), period.profile.alarms, nodes)
    panels += _readings_panels("Readings", outline, period.profile, len(panels))
    return save_plot(path, x, panels, "t, s", period.path.name, _marks(events, x))


def _plot_logged(period: Logged, path: Path, nodes: Sequence[str], readings: bool) -> list[Path]:
    monitor = period.monitor or _only_monitor(period)
    period = dataclasses.replace(period, monitor=monitor)
    profile = _profile_of(monitor, period.config)
    events = [(unix_s(event.time or ""), event) for event in period.events()]
    slice_s, status = (profile.slice_s, profile.status) if profile else (0, IMPLIED_STATUS)
    x, curves = logged_curves(period, slice_s, status, events[-1][0] if events else 0)
    if not len(x):
        raise InputError(f'monitor "{monitor}" has no beliefs in this period. They are stored once a minute.')
    first = datetime.fromtimestamp(x[0]).astimezone()
    offset_s = (first.utcoffset() or timedelta()).total_seconds()
    marks = [Mark(mark.x + offset_s, mark.label) for mark in _marks(events, x)]
    panels = _panels(curves, profile.alarms if profile else {}, nodes)
    if readings:
        outline = _black_box_readings(period, events, offset_s)
        panels += _readings_panels("Readings around alarms", outline, profile, len(panels))
    return save_plot(path, x + offset_s, panels, f"time, {first:%Z}", monitor, marks, clock=True)


def _black_box_readings(period: Logged, events: Sequence[tuple[float, Event]], offset_s: float) -> Outline:
    """A database holds no other readings."""
    outline, kept = Outline(), set(period.reader.black_box_occurrences())
    drawn_s = period.since.timestamp() if period.since else -math.inf
    until_s = period.until.timestamp() if period.until else math.inf
    for at_s, event in sorted(events, key=lambda pair: pair[0]):
        if (
            event.event in ONSETS
            and event.occurrence in kept
            and (box := period.reader.black_box(event.occurrence))
        ):
            t = box.samples.t - event.t + at_s
            rows = slice(t.searchsorted(drawn_s, side="right"), t.searchsorted(until_s))
            outline.add(Samples(t + offset_s, box.samples.channels, box.samples.values)[rows])
            drawn_s = t.max(initial=drawn_s)  # Boxes may overlap.
    return outline


def _readings_panels(title: str, outline: Outline, profile: Profile | None, taken: int) -> list[Panel]:
    groups = by_unit(outline.traces(), profile.channels if profile else {})
    return [
        Panel(f"{title}, {unit}" if unit else title, {}, None, traces=traces)
        for unit, traces in groups[: max(0, MAX_PANELS - taken)]
    ]


def _only_monitor(period: Logged) -> str:
    monitors = [name for name in period.reader.monitors() if name != SYSTEM]
    if len(monitors) != 1:
        raise InputError(f"a plot shows one monitor: name it with --monitor. {suggest('', monitors)}")
    return monitors[0]


def _profile_of(monitor: str, config: Path | None) -> Profile | None:
    plans = load_config(config).monitors if config else ()
    return next((plan.profile for plan in plans if plan.name == monitor), None)


def _panels(curves: Curves, alarms: Mapping[str, AlarmSpec], nodes: Sequence[str]) -> list[Panel]:
    for node in nodes:
        if node not in curves:
            raise InputError(f'--node "{node}": its beliefs are not published. {suggest(node, curves)}')
    shown = {node: curves[node] for node in nodes or curves}
    panels = []
    for name, alarm in alarms.items():
        states = shown.get(alarm.node or "", {})
        if alarm.states and states.keys() >= set(alarm.states):
            probability = np.sum([states[state] for state in alarm.states], axis=0)
            levels = {
                f"raise at {alarm.raise_above:g}": alarm.raise_above,
                f"clear at {alarm.clear_below:g}": alarm.clear_below,
            }
            panels.append(Panel(f"Alarm {name}", {"probability": probability}, levels=levels))
    return panels + [Panel(node, states) for node, states in shown.items()]


def _marks(events: Sequence[tuple[float, Event]], x: FloatArray) -> list[Mark]:
    """Where several share a mark, a raise is the one that is named."""
    places = [x.min(), x.max(), *(at for at, _ in events)]
    room = (max(places) - min(places)) / MAX_MARKS
    groups: list[list[tuple[float, Event]]] = []
    for at, event in sorted(events, key=lambda pair: pair[0]):
        if not groups or at - groups[-1][0][0] > room:
            groups.append([])
        groups[-1].append((at, event))
    marks = []
    for group in groups:
        at, event = min(group, key=lambda pair: (pair[1].event != "raised", pair[1].probability is None))
        more = f" +{len(group) - 1}" if len(group) > 1 else ""
        marks.append(Mark(at, f"{event.alarm} {event.event}{' (test)' * event.test}{more}"))
    return marks
