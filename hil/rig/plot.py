"""A result as a picture: the truth, the beliefs and the alarms on one time axis."""

import itertools
from collections import defaultdict

from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hil.rig.runner import Result
from hil.rig.world import Truth

MAX_NODES = 5
WORTH_DRAWING = 0.1
LETTERS_ACROSS = 170
MARKERS = {
    "raised": "^",
    "cleared": "v",
    "reminder": ".",
    "acknowledged": "o",
    "shelved": "<",
    "unshelved": ">",
}


def save_plot(result: Result) -> None:
    profile = result.plan.profile
    truth = _truth_rows(result)
    published = result.seen.beliefs[0][1] if result.seen.beliefs else {}
    nodes = [node for node in profile.publish if node in published][:MAX_NODES]
    expected = [expectation.alarm for expectation in result.plan.scenario.expectations]
    alarms = list(dict.fromkeys(expected + [timed.event.alarm for timed in result.events]))
    heights = [0.2 + 0.35 * len(truth), *[1.7] * len(nodes), 0.6 + 0.35 * len(alarms)]
    with rc_context({"text.parse_math": False, "font.size": 9}):
        figure = Figure((12, 1 + sum(heights)), layout="constrained")
        top, *middle, bottom = figure.subplots(len(heights), sharex=True, height_ratios=heights)
        figure.suptitle(f"{result.plan.name}: {'passed' if result.passed else 'FAILED'} ({result.summary})")
        _draw_truth(top, truth, result.plan.world.duration_s)
        for axes, node in zip(middle, nodes, strict=True):
            _draw_beliefs(axes, node, result)
        _draw_alarms(bottom, alarms, result)
        bottom.set(xlim=(0, result.plan.world.duration_s), xlabel="seconds")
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


def _draw_truth(axes: Axes, rows: dict[str, list[Truth]], duration_s: float) -> None:
    shades = itertools.cycle(range(8))
    colours: dict[str, int] = defaultdict(lambda: next(shades))
    for y, spans in enumerate(rows.values()):
        for _, start_s, end_s, state in spans:
            colour = colormaps["Pastel2"](colours[state])
            axes.barh(y, end_s - start_s, left=start_s, color=colour, edgecolor="white")
            roomy = (end_s - start_s) / duration_s * LETTERS_ACROSS > len(state)
            style = {"fontsize": 9} if roomy else {"fontsize": 6, "rotation": 90}
            axes.text((start_s + end_s) / 2, y, state, style, ha="center", va="center")
    _name_rows(axes, list(rows), "truth")


def _draw_beliefs(axes: Axes, node: str, result: Result) -> None:
    times = [at_s for at_s, _ in result.seen.beliefs]
    curves = {
        state: [beliefs[node][state] for _, beliefs in result.seen.beliefs]
        for state in result.seen.beliefs[0][1][node]
    }
    lines = {
        state: axes.plot(times, curve, color=f"C{index}")[0]
        for index, (state, curve) in enumerate(curves.items())
        if max(curve) > WORTH_DRAWING
    }
    for name, spec in result.plan.profile.alarms.items():
        if spec.node == node:
            lines[f"raises {name}"] = axes.axhline(spec.raise_above, color="grey", linestyle=":")
    axes.legend(lines.values(), lines.keys(), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    axes.set(ylim=(-0.03, 1.03), ylabel=f"belief in {node}")


def _draw_alarms(axes: Axes, alarms: list[str], result: Result) -> None:
    for expected in result.plan.scenario.expectations:
        start_s, end_s = expected.between_s
        y = alarms.index(expected.alarm)
        axes.barh(y, end_s - start_s, left=start_s, color="#2a9d5c30", edgecolor="#2a9d5c", label="expected")
    for at_s, event in result.events:
        colour = "crimson" if event.event == "raised" else "black"
        marker, label = MARKERS[event.event], event.event
        axes.plot(
            at_s, alarms.index(event.alarm), marker, color=colour, markersize=8, label=label, clip_on=False
        )
    handles, labels = axes.get_legend_handles_labels()
    if unique := dict(zip(labels, handles, strict=True)):
        axes.legend(unique.values(), unique.keys(), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    _name_rows(axes, alarms, "alarms")


def _name_rows(axes: Axes, names: list[str], title: str) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(max(len(names), 1) - 0.5, -0.5), ylabel=title)
