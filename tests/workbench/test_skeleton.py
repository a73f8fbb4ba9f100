import json
import tomllib
from contextlib import closing

import pytest

from edge.profiles.loading import profile_from_document
from edge.workbench.skeleton import profile_skeleton
from edge.workbench.structure.from_database import cases_from_database
from hil.pty_port import PtyPort
from tests.support.broker import Broker, wait_until
from tests.support.command import edgemon
from tests.support.daemon import Daemon
from tests.support.networks import EXAMPLES
from tests.support.shared import shared

PUMP = EXAMPLES / "pump.dne"


def profile_of(model):
    skeleton = profile_skeleton(model)
    return profile_from_document(tomllib.loads(skeleton.text), model), " ".join(skeleton.notes)


def test_a_netica_file_becomes_a_live_alarm_without_any_extra(tmp_path):
    made = edgemon("init", "--model", PUMP, "--link", "Bearing_prev=Bearing", cwd=tmp_path)
    assert made.returncode == 0, made.stderr
    for extra in ("pgmpy", "pyagrum", "matplotlib", "scipy"):
        (tmp_path / f"{extra}.py").write_text("raise ImportError")
    with Broker(tmp_path) as broker, closing(PtyPort(tmp_path / "pump")) as port:
        config = made.stdout.replace("/dev/ttyACM0", "pump").replace("# port = 1883", f"port = {broker.port}")
        subscriber = broker.subscribe()
        with Daemon(tmp_path, config, env={"PYTHONPATH": str(tmp_path)}) as daemon:
            wait_until(lambda: port.has_reader, "the daemon to open the port")
            rows = "".join(f"{t},{1.5 if t < 30 else 9.0},6\n" for t in range(40))
            port.write(f"\nt,Vibration,Current\n{rows}".encode())
            subscriber.wait_for("main/event", alarm="bearing_alarm", event="raised")
            event = subscriber.values("main/event", alarm="bearing_alarm")[0]
            daemon.stop()
    assert 30 < event["t"] < 36
    logged = cases_from_database(tmp_path / "monitor.db", ["main"], chosen=["Bearing"])
    assert logged.codes[[0, -1], 0].tolist() == [0, 1]
    assert "Vibration is severe" in json.dumps(event["because"])


def test_unlinked_slices_are_pointed_out():
    assert "add --link Bearing_prev=Bearing" in profile_of(PUMP)[1]


def test_decisions_become_inputs_and_say_so():
    profile, notes = profile_of(EXAMPLES / "valve-decision.toml")
    assert "Action" in profile.channels
    assert "decisions became measured inputs" in notes


def test_a_node_named_like_the_time_gets_another_channel(tmp_path):
    (tmp_path / "model.toml").write_text((EXAMPLES / "umbrella.toml").read_text().replace("Umbrella", "T"))
    assert profile_skeleton(tmp_path / "model.toml").channels == ("T_reading",)


@pytest.mark.parametrize("folder", ["dne", "net", "xdsl", "xmlbif"])
def test_every_public_model_gets_a_profile_that_loads(folder):
    for model in sorted(shared(f"models/public/{folder}").iterdir()):
        profile, _ = profile_of(model)
        assert profile.observations
        assert any(alarm.node for alarm in profile.alarms.values())
