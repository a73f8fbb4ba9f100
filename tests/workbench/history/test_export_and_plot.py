import csv
import gzip
import io
import json
import subprocess
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner

from edge.cli.main import main
from edge.core.messages import Event
from edge.storage.database import Database
from edge.storage.records import BeliefRow, BlackBox, Checkpoint, Note, Stamp, time_label
from edge.storage.settings import StorageSettings
from edge.workbench.history.curves import Track
from firmware_bridge.samples import Samples
from tests.support.daemon import tank_config
from tests.support.tank import TANK

NINE = datetime(2020, 1, 5, 9, tzinfo=UTC)


def at(seconds):
    return time_label(NINE + timedelta(seconds=seconds))


def belief(seconds, leaking, monitor="tank"):
    return BeliefRow(monitor, at(seconds), seconds, {"Tank": {"leaking": leaking, "sound": 1 - leaking}}, {})


def event(seconds, kind, monitor="tank", because=("the level is low", "it is wet")):
    return Event(
        id=f"e{seconds}", occurrence="o", monitor=monitor, alarm="leak", event=kind, priority="high",
        probability=0.9, t=seconds, time=at(seconds), because=because,
    )  # fmt: skip


def store(*records, monitors=("tank",)):
    checkpoints = [Checkpoint(name, Stamp("", 0, 0, False), b"", {}) for name in monitors]
    with closing(Database(Path("monitor.db").absolute(), StorageSettings())) as database:
        database.commit([*records, *checkpoints], "no broker")


def run(*arguments, status=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def table(*arguments):
    return list(csv.DictReader(io.StringIO(run("export", *arguments).stdout)))


def texts(svg):
    return [element.text for element in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")]


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """A daemon in a zone two hours east, which ran from 11:00:00 to 11:02:10 and again from 11:10."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "site.toml").write_text(tank_config(tmp_path))
    (tmp_path / "slow.toml").write_text(TANK)
    (tmp_path / "low.csv").write_text("t,level\n" + "".join(f"{n / 2},10\n" for n in range(8)))
    beliefs = [belief(0, 0.125), belief(60, 0.125), belief(100, 0.875), belief(600, 0.25)]
    notes = [Note(at(130), "stop", "system", "stopped"), Note(at(599), "start", "system", "started")]
    store(*beliefs, *notes, event(100, "raised"), event(600, "cleared"))
    with monkeypatch.context() as zone:
        zone.setenv("TZ", "EET-2")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize("source", ["site.toml", "monitor.db"])
def test_events_come_as_csv_from_a_config_or_its_database(source):
    first, second = table(source)
    assert (first["time"], first["event"], second["event"]) == (
        "2020-01-05T09:01:40.000Z",
        "raised",
        "cleared",
    )
    assert first["because"] == "the level is low; it is wet"


@pytest.mark.parametrize(
    ("since", "until"),
    [("2020-01-05 11:01", "2020-01-05 11:10"), ("2020-01-05T09:01Z", "2020-01-05T10:10+01:00")],
)
def test_a_period_is_in_local_time_unless_it_names_a_zone_and_leaves_out_its_end(since, until):
    rows = table("site.toml", "--table", "beliefs", "--since", since, "--until", until)
    leaking = [(row["t"], row["probability"]) for row in rows if row["state"] == "leaking"]
    assert leaking == [("60.0", "0.125"), ("100.0", "0.875")]


def test_a_period_may_be_given_as_how_long_ago():
    store(
        *(Note(time_label(datetime.now(UTC) - timedelta(hours=h)), "gap", "tank", f"{h} h") for h in (3, 1))
    )
    assert [row["message"] for row in table("site.toml", "--table", "journal", "--since", "2h")] == ["1 h"]


def test_the_suffix_chooses_json_lines_and_compression():
    run("export", "site.toml", "--table", "beliefs", "-o", "out.jsonl.gz")
    with gzip.open("out.jsonl.gz", "rt") as file:
        assert json.loads(next(file))["beliefs"] == {"Tank": {"leaking": 0.125, "sound": 0.875}}


def test_names_and_reasons_stay_text_in_a_spreadsheet_and_unchanged_in_json():
    store(event(700, "raised", "=1+1", ("@SUM(A1)", "-x")), monitors=["=1+1"])
    [row] = table("site.toml", "--monitor", "=1+1")
    line = json.loads(run("export", "site.toml", "--monitor", "=1+1", "--format", "jsonl").stdout)
    assert (row["monitor"], row["because"]) == ("'=1+1", "'@SUM(A1); '-x")
    assert (line["monitor"], line["because"]) == ("=1+1", ["@SUM(A1)", "-x"])


def test_a_period_of_a_recording_has_the_beliefs_of_a_replay_from_its_start():
    [leaking, _sound] = table("slow.toml", "low.csv", "--table", "beliefs", "--since", "2", "--until", "3")
    assert (leaking["time"], leaking["t"]) == ("", "2.0")
    assert float(leaking["probability"]) == pytest.approx(0.883, abs=5e-4)  # The textbook's second day.
    assert [row["t"] for row in table("slow.toml", "low.csv")] == ["2.0"]
    assert [row["t"] for row in table("slow.toml", "low.csv", "--set", "alarms.leak.raise_above=0.8")] == [
        "1.0"
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("export site.toml --monitor tnak", 'Did you mean "tank"'),
        ("export site.toml --since 05/01/2020", "write a time as"),
        ("export site.toml --since 1h --until 2h", "must be earlier"),
        ("export site.toml -o out.xlsx", ".csv or .jsonl"),
        ("export site.toml -o low.csv", "exists already"),
        ("export site.toml --set a=1", "for a RECORDING"),
        ("export low.csv", "goes with its profile"),
        ("export nothing.toml", "No such file"),
        ("export slow.toml low.csv --since 2h", "in seconds"),
        ("export slow.toml low.csv --table journal", "only a database"),
        ("export slow.toml site.toml -o out.csv", "no time column"),
        ("plot site.toml -o out.pdf", ".png, .svg"),
        ("plot site.toml -o out.png --node Tnak", 'Did you mean "Tank"'),
        ("plot site.toml -o out.png --since 1h", "no beliefs in this period"),
        ("plot slow.toml low.csv -o out.png --since 99", "no slice in this period"),
    ],
)
def test_bad_input_is_explained_and_leaves_no_file(tmp_path, arguments, message):
    before = (tmp_path / "low.csv").read_text()
    assert message in run(*arguments.split(), status=2).stderr
    assert not list(tmp_path.glob("out.*")) and (tmp_path / "low.csv").read_text() == before


def test_a_plot_shows_thresholds_events_and_the_local_clock():
    run("plot", "site.toml", "-o", "out.svg")
    expected = {"raise at 0.88", "clear at 0.2", "leak raised", "leak cleared", "leaking", "time, EET"}
    assert expected <= set(texts("out.svg"))
    assert any(text.startswith("11:0") for text in texts("out.svg"))


def test_a_logged_belief_holds_until_the_next_but_not_while_the_daemon_was_stopped():
    run("plot", "monitor.db", "--since", "2020-01-05 11:01:10", "-o", "out.plt")
    x, leaking, _ = np.loadtxt("out.dat").T
    points = list(zip(x - NINE.timestamp() - 7200, leaking, strict=True))
    assert points[:4] == [(70, 0.125), (100, 0.125), (100, 0.875), (130, 0.875)]
    assert np.isnan(points[4][1]) and points[5] == (600, 0.25)


def test_a_crowd_of_events_shares_a_label_that_names_the_raise():
    store(event(300, "reminder"), event(301, "raised"), event(302, "acknowledged"))
    run("plot", "site.toml", "-o", "out.svg")
    assert "leak raised +2" in texts("out.svg")


def test_a_site_with_several_monitors_needs_one_named():
    store(belief(0, 0.5, "pump"), monitors=["pump"])
    assert "pump, tank" in run("plot", "site.toml", "-o", "out.svg", status=2).stderr
    run("plot", "site.toml", "--monitor", "pump", "-o", "out.svg")
    assert "pump" in texts("out.svg")


def test_a_recording_is_plotted_as_a_png(tmp_path):
    run("plot", "slow.toml", "low.csv", "-o", "out.png")
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_a_long_track_stays_small_and_keeps_its_peak_and_its_gap():
    track = Track()
    for second in range(70_000):
        leaking = 0.97 if second == 12_345 else 0.01 + second % 7 / 1000
        track.add(second, {} if 30_000 <= second < 31_000 else {"Tank": {"leaking": leaking}})
    x, curve = np.array(track.x), track.curves()["Tank"]["leaking"]
    assert len(x) < 25_000
    assert (x[0], x[np.nanargmax(curve)], x[-1]) == (0, 12_345, 69_999)
    gap = x[np.isnan(curve)]
    assert gap.min() == 30_000
    assert 30_900 < gap.max() < 31_000


def test_a_recordings_readings_are_drawn_with_their_one_spike_and_their_gap():
    rows = (f"{n / 100},{97 if n == 123_457 else 60}\n" for n in range(200_000) if not 50_000 < n < 60_000)
    Path("long.csv").write_text("t,level\n" + "".join(rows))
    run("plot", "slow.toml", "long.csv", "--since", "100", "-o", "tank.plt")
    t, level = np.loadtxt("tank.readings.dat").T
    assert len(t) < 10_000 and 99 <= t[0] <= 100
    assert t[level == 97].tolist() == [1234.57] and t[np.isnan(level)].tolist() == [600]
    drawn = subprocess.run(["gnuplot", "tank.plt"], capture_output=True, text=True, check=True)
    assert "Readings" in drawn.stdout
    run("plot", "slow.toml", "low.csv", "--no-readings", "-o", "bare.svg")
    assert "Readings" not in texts("bare.svg")


def test_a_databases_readings_are_those_of_its_black_boxes_at_their_wall_time():
    samples = Samples(np.array([98.0, 99.0, 100.0]), ("level",), np.array([[90.0], [50.0], [10.0]]))
    store(BlackBox("o", "tank", "leak", at(100), 100, "tank.toml", {}, b"", samples))
    run("plot", "site.toml", "-o", "tank.plt")
    local_s = NINE.timestamp() + 2 * 3600
    assert (np.loadtxt("tank.readings.dat") - [local_s, 0]).tolist() == [[98, 90], [99, 50], [100, 10]]
