"""The main job: a recorded walk goes through a pty, and a subscriber on a real broker is told."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from edge.monitor.monitor import Monitor
from edge.profiles.loading import profile_from_document
from edge.storage.reader import Reader
from hil.pty_port import PtyPort
from tests.support.broker import wait_until
from tests.support.daemon import Daemon
from tests.support.shared import shared

CONFIG = """
site = "flat-12"

[storage]
path = "monitor.db"        # relative to this file

[mqtt]
host = "127.0.0.1"
port = {broker}

[[source]]
name = "shoes"
port = "{port}"
baud = 115200
format = "csv"
columns = ["t", "left", "right"]

[[monitor]]
name = "wearer"
source = "shoes"
profile = "fall"
"""


@pytest.fixture(scope="module")
def walk():
    folder = shared("data/gaitndd")
    return np.loadtxt(next(folder.glob("control1.csv*")), delimiter=",", skiprows=1)


@pytest.fixture
def shoes(tmp_path):
    with closing(PtyPort(tmp_path / "shoes")) as port:
        yield port


def stream(port, rows):
    port.write("".join(f"{t:.4f},{left:g},{right:g}\n" for t, left, right in rows).encode())


def test_a_whole_walk_is_logged_and_its_sudden_end_is_a_sensor_fault_and_no_fall(
    tmp_path, broker, shoes, walk
):
    heard = broker.subscribe()
    with Daemon(tmp_path, CONFIG.format(broker=broker.port, port=shoes.path)) as daemon:
        assert heard.wait_for("edgemon/flat-12/status") == "online"
        stream(shoes, walk)
        fault = heard.wait_for("edgemon/flat-12/wearer/event")
        assert (fault["alarm"], fault["event"], fault["probability"]) == ("sensor_fault", "raised", None)
        assert fault["t"] > walk[-1, 0]
        assert daemon.status().sources["shoes"].samples == len(walk)
        daemon.stop()

    assert heard.values("/event") == [fault]
    assert heard.values("edgemon/flat-12/status") == ["online", "offline"]
    assert daemon.query("SELECT id FROM events") == [(fault["id"],)]
    sql = "SELECT t, probability FROM beliefs WHERE node = 'Status' AND state = 'walking'"
    t, walking = np.array(daemon.query(sql)).T
    assert np.diff(t).max() < 61 and t[-1] > walk[-1, 0] - 61
    assert np.interp(np.arange(walk[0, 0] + 20, walk[-1, 0] - 61), t, walking).mean() > 0.5


def test_feet_that_unload_in_mid_stride_raise_a_fall_within_ten_seconds(tmp_path, broker, shoes, walk):
    before = walk[walk[:, 0] < walk[0, 0] + 60]
    fell_s = before[-1, 0]
    swing_level = np.percentile(before[:, 1:], 10, axis=0)
    floor = np.column_stack([fell_s + np.arange(1, 3600) / 300, np.tile(swing_level, (3599, 1))])
    heard = broker.subscribe()
    with Daemon(tmp_path, CONFIG.format(broker=broker.port, port=shoes.path)) as daemon:
        heard.wait_for("wearer/alarm/fall", active=False)
        stream(shoes, np.vstack([before, floor]))
        fall = heard.wait_for("edgemon/flat-12/wearer/event", alarm="fall")
        belief = heard.wait_for("edgemon/flat-12/wearer/belief")
        wait_until(lambda: any("protection" in state for state in heard.values("wearer/state")))
        late_comer = broker.subscribe()
        state = late_comer.wait_for("edgemon/flat-12/wearer/alarm/fall")
        assert "protection" in late_comer.wait_for("edgemon/flat-12/wearer/state")
        daemon.stop()

    assert fell_s < fall["t"] <= fell_s + 10
    assert (fall["monitor"], fall["event"], fall["priority"]) == ("wearer", "raised", "urgent")
    assert fall["probability"] > 0.5 and fall["because"] and fall["time"].endswith("Z")
    assert [(m.qos, m.retained) for m in heard.messages if m.topic.endswith("/event")][:1] == [(1, False)]
    assert not late_comer.values("/event", alarm="fall")
    assert (state["active"], state["acknowledged"], state["shelved"]) == (True, False, False)
    assert state["occurrence"] == fall["occurrence"]
    assert sum(belief["beliefs"]["Status"].values()) == pytest.approx(1)
    box = Reader(daemon.paths.database).black_box(fall["occurrence"])
    replay = Monitor("wearer", profile_from_document(box.profile, Path(box.profile_path)))
    replay.restore(box.state)
    again = replay.feed(box.samples).events[0]
    assert (again.alarm, again.t, again.probability) == ("fall", fall["t"], fall["probability"])
    assert {"t", "beliefs", "status", "forecasts"} == set(belief)
