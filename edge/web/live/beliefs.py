"""A monitor's beliefs over time, as graphs: one per alarm with its thresholds, then one per node."""

from collections.abc import Mapping
from itertools import starmap
from typing import NamedTuple

import numpy as np

from edge.alarms.spec import AlarmSpec
from edge.control.status import AlarmReport
from edge.core.arrays import FloatArray
from edge.web.charts import Graph, Polyline, curve
from edge.web.live.summary import plain
from edge.workbench.history.curves import Curves

MIN_DRAWN_PROBABILITY = 0.05


class BeliefSeries(NamedTuple):
    x: FloatArray
    beliefs: Curves


def alarm_graphs(series: BeliefSeries, alarms: Mapping[str, AlarmReport | AlarmSpec]) -> list[Graph]:
    graphs = []
    for name, alarm in alarms.items():
        by_state = series.beliefs.get(alarm.node or "", {})
        if by_state.keys() >= set(alarm.states) and alarm.node:
            chance = np.sum([by_state[state] for state in alarm.states], axis=0)
            levels = [("raise", alarm.raise_above or 0.0), ("clear", alarm.clear_below or 0.0)]
            graphs.append(
                Graph(f"Chance of {plain(name)}", [curve(plain(name), series.x, chance)], True, levels)
            )
    return graphs


def node_graphs(series: BeliefSeries) -> list[Graph]:
    """An unlikely state's curve is empty and not left out, so that the others keep their colours."""

    def state_curve(state: str, y: FloatArray) -> Polyline:
        return (
            curve(plain(state), series.x, y)
            if (y >= MIN_DRAWN_PROBABILITY).any()
            else Polyline(plain(state), [])
        )

    return [Graph(node, [*starmap(state_curve, states.items())]) for node, states in series.beliefs.items()]
