"""The real daemon as a process, fed through real pseudo-terminals."""

import os
import signal
import sqlite3
import subprocess
import threading
import time
from contextlib import closing
from pathlib import Path

from edge.config.paths import locate
from edge.control.client import fetch_status
from hil.pty_port import PtyPort
from tests.support.broker import wait_until
from tests.support.command import BIN, edgemon
from tests.support.tank import HIGH, TANK


class Daemon:
    """Use as a context manager. `config` is the text of `site.toml` in `folder`."""

    def __init__(self, folder, config, env=None):
        self.folder, self.env = folder, env or {}
        self.config = folder / "site.toml"
        self.config.write_text(config)
        self.paths = locate(self.config)
        self.process = None
        self._log = folder / "daemon.log"

    @property
    def log(self):
        return self._log.read_text()

    def start(self):
        with self._log.open("w") as log:
            command = [BIN / "edgemon", "run", self.config]
            self.process = subprocess.Popen(command, stderr=log, env=os.environ | self.env)
        wait_until(lambda: "ready\n" in self.log or self.process.poll() is not None, "the daemon to start")
        assert self.process.poll() is None, self.log
        return self

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(30) == 0, self.log
        assert "Traceback" not in self.log, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()

    def children(self):
        lists = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [int(pid) for path in lists for pid in path.read_text().split()]

    def status(self):
        return fetch_status(self.paths.socket)

    def command(self, name, *arguments):
        return edgemon(name, self.config, *arguments)

    def query(self, sql, *parameters):
        with closing(sqlite3.connect(f"{self.paths.database.as_uri()}?mode=ro", uri=True)) as db:
            return db.execute(sql, parameters).fetchall()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        if self.process:
            self.kill()
            print(self.log)


class Gauge:
    """A device that sends `t,level` for the tank profile: a row every 20 ms."""

    def __init__(self, link):
        self.level, self.silent = HIGH, False
        self.port = PtyPort(link)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._send)
        self._thread.start()

    def _send(self):
        began_s = time.monotonic()
        while not self._closing.wait(0.02):
            if not self.silent:
                self.port.write(f"{time.monotonic() - began_s:.3f},{self.level}\n".encode(), patience_s=0.1)

    def close(self):
        self._closing.set()
        self._thread.join()
        self.port.close()


def tank_config(folder, broker=None, mqtt="", monitor="", more=""):
    """One monitor, `tank`, that raises `leak` soon after the level at the port `gauge` turns low."""
    (folder / "tank.toml").write_text(TANK.replace("slice_s = 1.0", "slice_s = 0.05"))
    mqtt_table = f"[mqtt]\nport = {broker.port}\n{mqtt}" if broker else ""
    return f"""
site = "works"
{mqtt_table}

[[source]]
name = "gauge"
port = "gauge"
format = "csv"
columns = ["t", "level"]

[[monitor]]
name = "tank"
source = "gauge"
profile = "tank.toml"
alarms.leak.chatter_limit = 1000
{monitor}

{more}
"""
