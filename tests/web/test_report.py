"""`edgemon report` on made-up days whose totals are known."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from edge.cli.main import main
from edge.profiles.status import StatusSpec
from edge.storage.records import BeliefRow, time_label
from edge.workbench.history.figures import Figure, MonitorFigures
from tests.support.made_up_log import (
    WEARER,
    occurrence,
    outage,
    store,
    valve_rows,
    valves_config,
    wearer_rows,
)

START = datetime(2020, 3, 2, tzinfo=UTC)
FREEZER = Path(__file__).parents[2] / "examples/freezer.toml"
MARKUP = "<script>alert(1)</script>"


def report(folder, *options, status=0):
    arguments = ["report", folder / "site.toml", "-o", folder / "report.html", *options]
    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    if status:
        return result.output
    page = (folder / "report.html").read_text()
    assert not re.search(r"<script|<link|\bsrc=|\bhref=|url\(", page)
    assert (folder / "report.html").stat().st_mode & 0o777 == 0o600
    return ElementTree.fromstring(page[page.index("<body") : page.index("</html>")])


def figures(body):
    return {figure[0].text: figure[1].text for figure in body.iter("figure")}


def cells(table):
    return [[" ".join(cell.itertext()) for cell in row] for row in table.iter("tr")]


def test_a_wearers_week(tmp_path):
    noon = START + timedelta(hours=12)
    events = [
        *occurrence("wearer", "fall", noon, (40, "acknowledged", {"by": "night shift"}),
                    (300, "cleared", {})),
        *occurrence("wearer", "fall", noon + timedelta(days=2), (20, "acknowledged", {"verdict": "real"}),
                    (30, "cleared", {}), (9e5, "marked", {"verdict": "false", "note": MARKUP})),
        *occurrence("wearer", "fall", noon + timedelta(days=3),
                    (5, "acknowledged", {"by": "the wearer", "verdict": "false"}), (9, "cleared", {})),
        *occurrence("wearer", "fall", noon + timedelta(days=8)),
        *occurrence("former", "stuck", noon),
    ]  # fmt: skip
    rows = (row for row in wearer_rows(START, 8) if not 720 < row.t / 60 - 1440 < 780)
    store(tmp_path / "monitor.db", [*rows, *events, outage(noon + timedelta(days=1), 3600)], ["wearer"])
    (tmp_path / "site.toml").write_text(WEARER)
    body = report(tmp_path, "--since", "2020-01-01T00:00Z", "--until", "2020-03-09T00:00Z")
    text, shown = " ".join(body.itertext()), figures(body)
    assert (shown["Protected"], shown["Steps"], shown["Stumbles"]) == ("111 h", "28,000", "14")
    assert re.search(r"trend from (1|0\.99\d) s to 1\.06 s", text) and "holds nothing earlier" in text
    assert "The device is not being worn: 56 h" in text and "down once, for 1 h in all" in text
    assert (
        "Fall: 3 times (2 false, 1 not marked). 1 cancelled by the wearer. "
        "Acknowledged after 30 s (median), 40 s at most."
    ) in text
    assert "Stuck of former: once. Not acknowledged." in text
    assert [row[2:] for row in cells(body.find(".//table"))[1:]] == [
        ["9 s", "After 5 s, by the wearer", "False"],
        ["30 s", "After 20 s", f"False {MARKUP}"],
        ["5 min", "After 40 s, by night shift", "Not marked"],
    ]


def test_valves_come_worst_first_with_their_wear(tmp_path):
    # It began before the period and ends after it, and a lesser alarm comes and goes meanwhile.
    failure = occurrence("valve4", "valve_failure", START - timedelta(days=1), (3e5, "cleared", {}))
    failure += occurrence("valve4", "sensor_fault", START + timedelta(hours=1), (9, "cleared", {}))
    store(tmp_path / "monitor.db", [*valve_rows(START, 600, 5), *failure], [])
    (tmp_path / "site.toml").write_text(valves_config(5))
    headings, *rows = cells(report(tmp_path, "--until", "2020-03-02T10:00:30Z").find(".//table"))
    valves = {row[0]: dict(zip(headings, row, strict=True)) for row in rows}
    assert list(valves)[:3] == ["valve4", "valve2", "valve3"]
    assert (valves["valve2"]["Last condition"], valves["valve2"]["Dead band"]) == (
        "Maintenance required",
        "6.5%",
    )
    assert valves["valve4"]["Last condition"] == "Alarm: valve failure"
    assert (valves["valve3"]["Reversals"], valves["valve3"]["Watched"]) == ("6,000", "100%")

    assert "exists already" in report(tmp_path, "--until", "2020-03-03", status=2)
    assert "nothing was logged" in report(tmp_path, "--until", "2019-01-01", status=2)
    assert 'Did you mean "valve' in report(tmp_path, "--monitor", "valv1", status=2)


def test_monitors_that_are_alone_of_their_kind_share_one_ranking(tmp_path):
    def rows(name, state):
        labels = (time_label(START + timedelta(minutes=minute)) for minute in range(46))
        return (BeliefRow(name, label, 0.0, {"Cooling": {state: 1.0}}, {}) for label in labels)

    store(tmp_path / "monitor.db", [*rows("freezer", "ok"), *valve_rows(START, 45, 1)], [])
    freezer = f'[[monitor]]\nname = "freezer"\nsource = "line"\nprofile = "{FREEZER}"'
    (tmp_path / "site.toml").write_text(valves_config(1) + freezer)
    body = report(tmp_path, "--until", "2020-03-02T00:45Z")
    [ranking] = body.iter("table")
    assert sorted(cells(ranking)[1:]) == [["freezer", "OK", "0", "100%"], ["valve1", "Good", "0", "100%"]]
    assert figures(body)["Watched"] == "45 min"


@pytest.mark.parametrize(
    ("totals", "increase"),
    [([900, 950, 1000], 100), ([900, 1000, 0, 30], 130), ([900, 1000, 990, 1010], 120)],
    ids=["steady", "replaced", "restored after a crash"],
)
def test_a_running_total_may_restart_or_slip_back(totals, increase):
    figure = Figure("Steps", "increase")
    for total in totals:
        figure.add(0, total)
    assert figure.value == increase


def test_the_hours_of_one_status_word_stand_together():
    figures = MonitorFigures(dict.fromkeys(["grade", "mode"], StatusSpec(report="hours")))
    for grade in ("good", "bad"):
        figures.add(BeliefRow("m", "", 0.0, {}, {"grade": grade, "mode": "running"}), 0, 60)
    assert [figure.title for figure in figures.hours] == ["Good", "Bad", "Running"]


def test_scatter_is_not_called_a_trend():
    figure = Figure("Stride", "mean")
    for day, stride_s in enumerate([1.0, 1.2, 1.0, 1.2, 1.0, 1.2]):
        figure.add(day, stride_s)
    assert figure.trend == pytest.approx((1.1, 1.1))
