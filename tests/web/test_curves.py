"""Curves keep their peaks and gaps on the way to the browser."""

from datetime import UTC, datetime, timedelta

import numpy as np

from edge.storage.alarm_reader import AlarmReader
from edge.storage.records import BeliefRow, time_label
from edge.web.charts import curve
from edge.web.live.history import PeriodQuery, belief_chart
from edge.workbench.history.monitors import MonitorInfo
from tests.support.made_up_log import outage, store

NOON = datetime(2020, 1, 1, 12, tzinfo=UTC)


def test_thinning_keeps_one_sample_peaks_and_gaps():
    x, y = np.arange(100_000.0), np.zeros(100_000)
    y[[12_345, 12_346, 12_347]] = 7.0, np.nan, -3.0
    points = curve("az", x, y).points
    assert len(points) < 2000 and points == sorted(points, key=lambda point: point[0])
    assert {(0, 0), (12_345, 7), (12_346, None), (12_347, -3), (99_999, 0)} <= set(points)


def test_a_weeks_curve_keeps_one_fall_and_leaves_gaps_where_nothing_was_watched(tmp_path):
    def row(minute):
        status = {"signal": "none"} if minute in (700, 701) else {}
        beliefs = {"Fallen": {"yes": float(minute == 5000)}}
        return BeliefRow("m", time_label(NOON + timedelta(minutes=minute)), 60.0 * minute, beliefs, status)

    frozen = outage(NOON + timedelta(minutes=6000, seconds=15), 30)
    rows = (row(minute) for minute in range(7 * 1440) if not 2800 < minute < 3100)
    store(tmp_path / "db", [*rows, frozen], ["m"])
    week = PeriodQuery(NOON, NOON + timedelta(days=7), monitor="m")
    [graph] = belief_chart(AlarmReader(tmp_path / "db"), week, MonitorInfo()).graphs
    points = [((x - NOON.timestamp()) / 60, y) for x, y in graph.curves[0].points]
    assert len(points) < 2000 and (points[0], points[-1]) == ((0, 0), (7 * 1440 - 1, 0))
    assert [minute for minute, y in points if y != 0] == [700, 2801.5, 5000, 6000.25]
