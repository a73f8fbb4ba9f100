"""Curves keep their peaks and gaps on the way to the browser."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np

from edge.storage.records import BeliefRow, time_label
from edge.web.charts import curve
from edge.web.live.history import PeriodQuery, belief_chart

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)


def test_thinning_keeps_one_sample_peaks_and_gaps():
    x, y = np.arange(100_000.0), np.zeros(100_000)
    y[[12_345, 12_346, 12_347]] = 7.0, np.nan, -3.0
    points = curve("az", x, y).points
    assert len(points) < 2000 and points == sorted(points, key=lambda point: point[0])
    assert {(0, 0), (12_345, 7), (12_346, None), (12_347, -3), (99_999, 0)} <= set(points)


def test_a_weeks_curve_keeps_one_fall_and_an_outage():
    minutes = [minute for minute in range(7 * 1440) if not 3000 < minute < 3100]
    rows = [
        BeliefRow(
            "m", time_label(NOON + timedelta(minutes=n)), 60.0 * n, {"Fallen": {"yes": float(n == 5000)}}, {}
        )
        for n in minutes
    ]

    def beliefs(_, since, until):
        first, last = time_label(since), time_label(until)
        return (row for row in rows if first <= row.time < last)

    reader = SimpleNamespace(
        beliefs=beliefs, events=lambda *_: [], journal=lambda *_: [], outages=lambda *_: []
    )
    [graph] = belief_chart(reader, PeriodQuery(NOON, NOON + timedelta(days=7), monitor="m"), None).graphs
    points = [((x - NOON.timestamp()) / 60, y) for x, y in graph.curves[0].points]
    assert len(points) < 2000 and (points[0], points[-1]) == ((0, 0), (7 * 1440 - 1, 0))
    assert [minute for minute, y in points if y != 0] == [3001.5, 5000]
