import json
import os
import re
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.support.rig import HIL, child_of


@contextmanager
def demo(folder, *options, stdout=subprocess.PIPE):
    env = os.environ | {"TMPDIR": str(folder), "TERM": "xterm"}
    with subprocess.Popen(
        [HIL, "demo", *options], env=env, stdout=stdout, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            daemon = child_of(process)
            yield process, daemon
        finally:
            process.terminate()
    assert not Path(f"/proc/{daemon}").exists()


def test_the_demo_shows_a_fall_then_a_stuck_valve_and_says_where_the_database_is(tmp_path):
    with demo(tmp_path, "--speed", "40") as (process, _):
        output, errors = process.communicate(timeout=60)
    assert (process.returncode, errors) == (0, "")
    assert re.findall(r"ALARM +(\S+): (\w+) raised", output) == [
        ("edgemon/demo/wearer/event", "fall"),
        ("edgemon/demo/valve/event", "valve_failure"),
    ]
    phones = [line for line in re.findall(r"phone +(.*)", output) if "cleared" not in line]
    assert phones[:2] == ["first carer: demo, wearer: fall alarm", "second carer: demo, wearer: fall alarm"]
    assert "first carer: demo, wearer: fall alarm acknowledged by the second carer" in phones
    assert "wearer: walking" in output
    assert "\x1b" not in output
    with closing(sqlite3.connect(output.split()[-1])) as db:
        assert db.execute("select alarm from events where event = 'raised'").fetchall() == [
            ("fall",),
            ("valve_failure",),
        ]


def test_the_demo_fails_when_the_alarms_cannot_come(tmp_path):
    with demo(tmp_path) as (process, daemon):
        process.stdout.readline()
        os.kill(daemon, signal.SIGKILL)
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 1
    assert "the daemon died" in errors


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 0), (signal.SIGTERM, 143)])
def test_on_a_terminal_it_draws_bars_serves_the_page_and_a_signal_stops_everything(tmp_path, stop, status):
    master, slave = os.openpty()
    with demo(tmp_path, "--keep-running", stdout=slave) as (process, _):
        screen = b""
        while "█".encode() not in screen:
            screen += os.read(master, 4096)
        page = re.search(rb"Page: +(http://127.0.0.1:\d+/)", screen)[1].decode()
        visit = build_opener(ProxyHandler({})).open
        assert {card["name"] for card in json.load(visit(f"{page}api/now"))["cards"]} == {"wearer", "valve"}
        process.send_signal(stop)
        _, errors = process.communicate(timeout=60)
    os.close(master)
    os.close(slave)
    assert (process.returncode, errors) == (status, "")
    with pytest.raises(OSError, match="refused"):
        visit(page)
