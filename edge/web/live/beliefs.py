"""A monitor's beliefs over time, as graphs: one per alarm with its thresholds, or one per node."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from edge.alarms.spec import AlarmSpec
from edge.control.status import AlarmReport
from edge.core.arrays import FloatArray
from edge.core.text import plain
from edge.profiles.status import StatusSpec, StatusTable
from edge.web.charts import Graph, Polyline, curve
from edge.workbench.history.curves import Curves

MIN_DRAWN_PROBABILITY = 0.05

Alarms: TypeAlias = Mapping[str, AlarmReport | AlarmSpec]


class BeliefSeries(NamedTuple):
    x: FloatArray
    beliefs: Curves


def alarm_graphs(series: BeliefSeries, alarms: Alarms) -> list[Graph]:
    graphs = []
    for name, alarm in alarms.items():
        by_state = series.beliefs.get(alarm.node or "", {})
        if by_state.keys() >= set(alarm.states) and alarm.node:
            chance = np.sum([by_state[state] for state in alarm.states], axis=0)
            levels = [("raise", alarm.raise_above or 0.0), ("clear", alarm.clear_below or 0.0)]
            graphs.append(
                Graph(f"Chance of {plain(name)}", [curve(plain(name), series.x, chance)], None, levels)
            )
    return graphs


def has_risen(graph: Graph) -> bool:
    return any((y or 0.0) >= MIN_DRAWN_PROBABILITY for one in graph.curves for _, y in one.points)


def node_graphs(series: BeliefSeries, status: StatusTable, alarms: Alarms) -> list[Graph]:
    """An unlikely state's curve is empty and not left out, so that the others keep their colours."""
    alarming = {(alarm.node, state) for alarm in alarms.values() for state in alarm.states}

    def state_curve(node: str, state: str, y: FloatArray) -> Polyline:
        name = status.get(node, StatusSpec()).phrase(state)
        if not (y >= MIN_DRAWN_PROBABILITY).any():
            return Polyline(name, [])
        return curve(name, series.x, y, (node, state) in alarming)

    return [
        Graph(node, [state_curve(node, state, y) for state, y in states.items()])
        for node, states in series.beliefs.items()
    ]
