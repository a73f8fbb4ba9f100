"""For how long each logged belief held. One is logged when it changes, so it holds until the next."""

import bisect
import dataclasses
import math
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple, TypeAlias

from edge.alarms.system import SYSTEM
from edge.storage.records import BELIEF_HEARTBEAT_S, BeliefRow
from edge.workbench.history.periods import Logged

Interval: TypeAlias = tuple[float, float]

DISK_LAG = timedelta(seconds=3 * BELIEF_HEARTBEAT_S)
"""A running monitor's newest row on the disk is younger than this."""


class HeldRow(NamedTuple):
    row: BeliefRow
    start_s: float
    end_s: float
    """Unix time."""


def unix_s(label: str) -> float:
    return datetime.fromisoformat(label).timestamp()


def downtimes(period: Logged) -> list[Interval]:
    """When the daemon was not monitoring: in order, and disjoint. One that has not ended runs to infinity."""
    found = [
        (unix_s(one.since), unix_s(one.until)) for one in period.reader.outages(period.since, period.until)
    ]
    stopped_s = None
    for note in period.reader.journal(SYSTEM, None, period.until):
        if note.kind == "stop":
            stopped_s = unix_s(note.time)
        elif note.kind == "start" and stopped_s is not None:
            found.append((stopped_s, unix_s(note.time)))
            stopped_s = None
    if stopped_s is not None:
        found.append((stopped_s, math.inf))
    since_s = period.since.timestamp() if period.since else -math.inf
    merged: list[Interval] = []
    for start_s, end_s in sorted(found):
        if merged and start_s <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end_s, merged[-1][1]))
        elif end_s > max(start_s, since_s):
            merged.append((start_s, end_s))
    return merged


def held_rows(period: Logged, slices_s: Mapping[str, float], last_s: float = 0) -> Iterator[HeldRow]:
    """Each monitor's in order, within the period. A row that outlasts a freeze comes in parts.

    `slices_s` is by monitor. A monitor's last row runs on to `last_s` at most: the next may not be on
    the disk yet.
    """
    longest = timedelta(seconds=_hold_s(max(slices_s.values(), default=0.0)))
    wider = dataclasses.replace(
        period, since=period.since and period.since - longest, until=period.until and period.until + longest
    )
    since_s = period.since.timestamp() if period.since else -math.inf
    until_s = period.until.timestamp() if period.until else math.inf
    down = [*downtimes(wider), (math.inf, math.inf)]
    down_starts_s = [start_s for start_s, _ in down]
    journal = wider.reader.journal(SYSTEM, wider.since, wider.until)
    restarts_s = sorted([*(unix_s(note.time) for note in journal if note.kind == "start"), math.inf])

    def parts(row: BeliefRow, start_s: float, next_s: float) -> Iterator[HeldRow]:
        left_s = _hold_s(slices_s.get(row.monitor, 0.0))
        next_s = min(next_s, restarts_s[bisect.bisect_right(restarts_s, start_s)])
        place = bisect.bisect_right(down_starts_s, start_s)
        while True:
            down_s, up_s = down[place]
            end_s = max(start_s, min(next_s, start_s + left_s, down_s))  # The clock may have been set back.
            if start_s < until_s and (end_s > since_s or start_s >= since_s):
                yield HeldRow(row, max(start_s, since_s), min(end_s, until_s))
            if end_s < down_s or up_s >= next_s:
                return
            start_s, left_s, place = up_s, left_s - (end_s - start_s), place + 1

    latest: dict[str, tuple[BeliefRow, float]] = {}
    for row in wider.beliefs():
        time_s = unix_s(row.time)
        if before := latest.get(row.monitor):
            yield from parts(*before, time_s)
        latest[row.monitor] = (row, time_s)
    for row, time_s in latest.values():
        yield from parts(row, time_s, last_s)


def _hold_s(slice_s: float) -> float:
    return 1.5 * BELIEF_HEARTBEAT_S + slice_s
