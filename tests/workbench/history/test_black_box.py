"""The real daemon raises alarms, and the command that `edgemon export` prints must raise them again."""

import json
import shlex
import shutil
from contextlib import ExitStack, closing

import pytest

from firmware_bridge.codecs.encoders import encoder_for
from firmware_bridge.samples import Samples
from hil.plant import Cycle, Valve, ValveLine
from hil.pty_port import PtyPort
from hil.wearer import Act, Wearer
from tests.support.broker import wait_until
from tests.support.command import edgemon
from tests.support.daemon import Daemon
from tests.support.tank import HIGH, LOW, TANK, rows

MONITORS = """
[[monitor]]
name = "wearer"
source = "body"
profile = "fall"

[[monitor]]
name = "mapped wearer"
source = "raw"
profile = "fall"
channels.ax = { column = "a0", scale = 0.00390625 }
channels.ay = { column = "a1", scale = 0.00390625 }
channels.az = { column = "a2", scale = 0.00390625 }

[[monitor]]
name = "valve"
source = "line"
profile = "valve"

[[monitor]]
name = "eager"
source = "gauge"
profile = "profiles/tank.toml"
alarms.leak.raise_above = 0.6

[[monitor]]
name = "sleepy"
source = "radio"
profile = "profiles/tank.toml"

[[monitor]]
name = "absent"
source = "nothing"
profile = "profiles/tank.toml"
"""
ALARMS = [
    ("wearer", "fall"),
    ("mapped wearer", "fall"),
    ("valve", "valve_failure"),
    ("eager", "leak"),
    ("wearer", "sensor_fault"),
    ("sleepy", "sensor_fault"),
]


def streams():
    wearer = Wearer([Act("walk", 100), Act("fall", 15, direction="forward")], seed=1)
    counts = [Samples(c.t, ("a0", "a1", "a2"), c.values * 256) for c in wearer.chunks(50, ("ax", "ay", "az"))]
    line = ValveLine([Valve(demand=Cycle(20))], rate_hz=5)
    healthy = line.run(100)
    line.valves[0].inject("stuck_open")
    # One low slice gives 0.66, which only the overridden threshold takes for a leak.
    levels = [rows(0, 70, level=HIGH), rows(70, 71, level=LOW), rows(71, 85, level=HIGH)]
    return {
        "body": list(wearer.chunks(50)),
        "raw": counts,
        "line": [healthy, line.run(60)],
        "gauge": levels,
        "radio": [rows(0, 3, level=HIGH)],
    }


def as_csv(chunks):
    return b"".join(map(encoder_for("csv", chunks[0].channels).encode, chunks))


def write_tank_with_its_model_apart(folder):
    folder.mkdir()
    head, rest = TANK.split("[nodes.Tank]")
    nodes, tail = rest.split("[words]")
    (folder / "net.toml").write_text(f"[nodes.Tank]{nodes}")
    (folder / "tank.toml").write_text(f'model = "net.toml"\n{head}[words]{tail}')


def raised(daemon):
    sql = "SELECT monitor, alarm, occurrence, t, probability, because FROM events WHERE event = 'raised'"
    return {(monitor, alarm): rest for monitor, alarm, *rest in daemon.query(f"{sql} ORDER BY seq DESC")}


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    write_tank_with_its_model_apart(folder / "profiles")
    sent = {name: as_csv(chunks) for name, chunks in streams().items()}
    sources = "".join(
        f'[[source]]\nname = "{name}"\nport = "{name}"\nformat = "csv"\n'
        + "timeout_s = 6\n" * (name == "radio")
        for name in [*sent, "nothing"]
    )
    with ExitStack() as stack:
        ports = {name: stack.enter_context(closing(PtyPort(folder / name))) for name in sent}
        running = stack.enter_context(Daemon(folder, f'site = "s"\n{sources}{MONITORS}'))
        for name in reversed(sent):
            ports[name].write(sent[name])
        wait_until(lambda: raised(running).keys() >= {*ALARMS, ("absent", "sensor_fault")}, "the alarms", 60)
        running.stop()
    return running


@pytest.mark.parametrize(("monitor", "alarm"), ALARMS)
def test_the_printed_command_raises_the_alarm_again_wherever_the_folder_goes(
    daemon, tmp_path, monitor, alarm
):
    occurrence, t, probability, because = raised(daemon)[monitor, alarm]
    (tmp_path / "here").mkdir()
    exported = edgemon("export", daemon.config, "--black-box", occurrence[:13], cwd=tmp_path / "here")
    assert exported.returncode == 0, exported.stderr
    shutil.move(tmp_path / "here", tmp_path / "there")

    program, *arguments = shlex.split(exported.stdout)
    replayed = edgemon(*arguments, cwd=tmp_path / "there")
    events = [json.loads(line) for line in replayed.stdout.splitlines()]
    again = next(e for e in events if (e["alarm"], e["event"]) == (alarm, "raised"))
    assert (program, replayed.stderr[:5], replayed.stderr.count("\n")) == ("edgemon", "Read ", 1)
    assert (again["monitor"], again["t"], again["probability"]) == (monitor, t, probability)
    assert probability is None or again["because"] == json.loads(because)
    [kept] = (tmp_path / "there").glob("*/events.jsonl")
    assert json.loads(kept.read_text().splitlines()[0])["occurrence"] == occurrence


def test_a_box_holds_the_stretch_before_the_alarm_and_not_the_whole_run(daemon, tmp_path):
    occurrence, alarm_t, *_ = raised(daemon)["wearer", "fall"]
    edgemon("export", daemon.config, "--black-box", occurrence, "-o", tmp_path / "box")
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "box").iterdir()} == {0o600}
    first_t = float((tmp_path / "box/samples.csv").read_text().splitlines()[1].split(",")[0])
    # Two stretches of 30 s, each of which ends with a read: up to 16 KiB, or 10 s of this fast stream.
    assert 30 <= alarm_t - first_t <= 80


def test_a_box_that_cannot_raise_its_alarm_again_says_so(daemon, tmp_path):
    result = edgemon("export", daemon.config, "--monitor", "absent", "--black-box", "last", cwd=tmp_path)
    assert result.returncode == 1
    assert "does not raise the alarm" in result.stderr


def test_an_existing_folder_is_left_alone_and_an_unknown_occurrence_is_refused(daemon, tmp_path):
    (tmp_path / "samples.csv").write_text("mine")
    taken = edgemon("export", daemon.config, "--black-box", "last", "-o", tmp_path)
    unknown = edgemon("export", daemon.config, "--black-box", "xyz", cwd=tmp_path)
    assert (taken.returncode, unknown.returncode) == (2, 2)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("samples.csv", "mine")]
