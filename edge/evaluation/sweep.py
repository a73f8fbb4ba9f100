"""The events that other thresholds would have given on the same probabilities, hold times included."""

import itertools
from collections.abc import Sequence

import msgspec
import numpy as np

from edge.alarms.alarm import Grounds
from edge.alarms.board import AlarmBoard
from edge.alarms.spec import AlarmSpec
from edge.core.arrays import FloatArray
from edge.core.messages import Event

THRESHOLDS = (0.2, 0.35, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999)


def events_at(
    threshold: float, name: str, spec: AlarmSpec, ends_s: Sequence[float], probabilities: FloatArray
) -> list[Event]:
    """`probabilities` is NaN for a slice without evidence."""
    if not (above := probabilities >= threshold).any():
        return []
    clear_below = spec.clear_below if spec.clear_below < threshold else threshold / 2
    changed = msgspec.structs.replace(spec, raise_above=threshold, clear_below=clear_below)
    board, events = AlarmBoard("", {name: changed}, new_id=str), []
    # An alarm can only change where the probability crosses a threshold, or while a hold time runs.
    zones = above + 2 * (probabilities <= clear_below) + 4 * np.isnan(probabilities)
    changes = (zones[1:] != zones[:-1]).nonzero()[0] + 1
    for start, stop in itertools.pairwise([0, *changes.tolist(), len(zones)]):
        for index in range(start, stop):
            probability = None if zones[start] == 4 else probabilities.item(index)
            events += board.judge_probability(name, probability, ends_s[index], lambda _: Grounds(()))
            if board.state.alarms[name].crossed_s is None:
                break
    return events
