"""A result as a picture: the truth, the readings, the beliefs and the alarms on one time axis."""

import itertools
from collections import defaultdict

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from edge.core.arrays import FloatArray
from edge.workbench.history.outline import Traces, by_unit
from hil.rig.runner import Result
from hil.rig.world import Truth

MAX_NODES = 5
MAX_READINGS_PANELS = 8
MAX_STATUS_ROWS = 6
MAX_SPANS = 300
TIME_UNITS = (("days", 86_400), ("hours", 3600), ("seconds", 1))
WORTH_DRAWING = 0.1
LETTERS_ACROSS = 170
MARKERS = {
    "raised": "^",
    "cleared": "v",
    "reminder": ".",
    "acknowledged": "o",
    "shelved": "<",
    "unshelved": ">",
    "suppressed": "x",
    "marked": "s",
}


def save_plot(result: Result) -> None:
    profile = result.plan.profile
    truth = _truth_rows(result)
    published = result.seen.beliefs.curves()
    nodes = [node for node in profile.publish if node in published][:MAX_NODES]
    traces = {
        name: trace for link in result.seen.links for name, trace in link.sender.outline.traces().items()
    }
    readings = by_unit(traces, profile.channels)[:MAX_READINGS_PANELS]
    words = _status_rows(result)
    expected = [_row(alarm, e.notify) for e in result.plan.scenario.expectations for alarm in e.alarms]
    happened = [timed.event.alarm for timed in result.events]
    happened += [_row(timed.event.alarm, timed.notify) for timed in result.messages]
    alarms = list(dict.fromkeys(expected + happened))
    bands = {title: rows for title, rows in (("truth", truth), ("status", words)) if rows}
    heights = [
        *(0.2 + 0.35 * len(rows) for rows in bands.values()),
        *[1.2] * len(readings),
        *[1.7] * len(nodes),
        0.6 + 0.35 * len(alarms),
    ]
    with rc_context({"text.parse_math": False, "font.size": 9}):
        figure = Figure((12, 1 + sum(heights)), layout="constrained")
        panels = iter(figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0])
        figure.suptitle(f"{result.plan.name}: {'passed' if result.passed else 'FAILED'} ({result.summary})")
        for title, rows in bands.items():
            _draw_spans(next(panels), rows, title, result.plan.world.duration_s)
        for unit, channels in readings:
            _draw_readings(next(panels), unit, channels)
        for node in nodes:
            _draw_beliefs(next(panels), node, published[node], result)
        _draw_alarms(bottom := next(panels), alarms, result)
        _label_time(bottom, result.plan.world.duration_s)
        figure.savefig(result.folder / "timeline.png", dpi=110)


def _truth_rows(result: Result) -> dict[str, list[Truth]]:
    scenario = result.plan.scenario
    spans = [
        *result.plan.world.truth,
        *(Truth(f"sensor {f.channel}", f.at_s, f.end_s, f.kind) for f in scenario.sensor_faults),
        *(Truth(f"link {f.device or ''}".strip(), f.at_s, f.end_s, f.kind) for f in scenario.link_faults),
        *(Truth("broker", outage.at_s, outage.end_s, "down") for outage in scenario.broker_outages),
    ]
    rows: dict[str, list[Truth]] = defaultdict(list)
    for span in spans:
        row = rows[span.subject]
        if row and (row[-1].state, row[-1].end_s) == (span.state, span.start_s):
            span = span._replace(start_s=row.pop().start_s)
        row.append(span._replace(end_s=min(span.end_s, result.plan.world.duration_s)))
    return rows


def _status_rows(result: Result) -> dict[str, list[Truth]]:
    """The words that the scenario expects, and those that can say that the monitor is blind."""
    expected = (key for e in result.plan.scenario.expectations for key in e.status)
    blind = (key for key, spec in result.plan.profile.status.items() if spec.blind)
    rows: dict[str, list[Truth]] = {key: [] for key in (*expected, *blind)}
    ends_s = [*(timed.at_s for timed in result.statuses[1:]), result.plan.world.duration_s]
    for (start_s, status), end_s in zip(result.statuses, ends_s, strict=False):
        for key, row in rows.items():
            if isinstance(word := status.get(key), str):
                is_same = row and (row[-1].state, row[-1].end_s) == (word, start_s)
                row.append(Truth(key, row.pop().start_s if is_same else start_s, end_s, word))
    return dict([(key, row) for key, row in rows.items() if 0 < len(row) <= MAX_SPANS][:MAX_STATUS_ROWS])


def _draw_readings(axes: Axes, unit: str, traces: Traces) -> None:
    lines = [axes.plot(t, y, linewidth=0.7, marker="." * (len(t) < 100))[0] for t, y in traces.values()]
    axes.legend(lines, traces.keys(), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    axes.set(ylabel=unit or "reading")


def _label_time(axes: Axes, duration_s: float) -> None:
    name, unit_s = next(unit for unit in TIME_UNITS if duration_s >= 3 * unit[1] or unit[1] == 1)
    ticks = np.array(MaxNLocator(steps=[1, 2, 5, 10]).tick_values(0, duration_s / unit_s))
    axes.set_xticks(ticks * unit_s, [f"{tick:g}" for tick in ticks])
    axes.set(xlim=(0, duration_s), xlabel=name)


def _row(alarm: str, notify: str | None) -> str:
    return f"{alarm}, to {notify}" if notify else alarm


def _draw_spans(axes: Axes, rows: dict[str, list[Truth]], title: str, duration_s: float) -> None:
    shades = itertools.cycle(range(8))
    colours: dict[str, int] = defaultdict(lambda: next(shades))
    for y, spans in enumerate(rows.values()):
        for _, start_s, end_s, state in spans:
            colour = colormaps["Pastel2"](colours[state])
            axes.barh(y, end_s - start_s, left=start_s, color=colour, edgecolor="white")
            roomy = (end_s - start_s) / duration_s * LETTERS_ACROSS > len(state)
            style = {"fontsize": 9} if roomy else {"fontsize": 6, "rotation": 90}
            axes.text((start_s + end_s) / 2, y, state, style, ha="center", va="center")
    _name_rows(axes, list(rows), title)


def _draw_beliefs(axes: Axes, node: str, curves: dict[str, FloatArray], result: Result) -> None:
    times = np.array(result.seen.beliefs.x)
    lines = {
        state: axes.plot(times, curve, color=f"C{index}")[0]
        for index, (state, curve) in enumerate(curves.items())
        if curve.max() > WORTH_DRAWING
    }
    for name, spec in result.plan.profile.alarms.items():
        if spec.node == node:
            lines[f"raises {name}"] = axes.axhline(spec.raise_above, color="grey", linestyle=":")
    axes.legend(lines.values(), lines.keys(), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    axes.set(ylim=(-0.03, 1.03), ylabel=f"belief in {node}")


def _draw_alarms(axes: Axes, alarms: list[str], result: Result) -> None:
    for expected, alarm in ((e, alarm) for e in result.plan.scenario.expectations for alarm in e.alarms):
        start_s, end_s = expected.between_s
        y = alarms.index(_row(alarm, expected.notify))
        axes.barh(y, end_s - start_s, left=start_s, color="#2a9d5c30", edgecolor="#2a9d5c", label="expected")
    for at_s, event, notify in (*((*timed, None) for timed in result.events), *result.messages):
        colour = "crimson" if event.event == "raised" else "black"
        marker, label = MARKERS[event.event], event.event
        axes.plot(
            at_s,
            alarms.index(_row(event.alarm, notify)),
            marker,
            color=colour,
            markersize=8,
            label=label,
            clip_on=False,
        )
    handles, labels = axes.get_legend_handles_labels()
    if unique := dict(zip(labels, handles, strict=True)):
        axes.legend(unique.values(), unique.keys(), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    _name_rows(axes, alarms, "alarms")


def _name_rows(axes: Axes, names: list[str], title: str) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(max(len(names), 1) - 0.5, -0.5), ylabel=title)
