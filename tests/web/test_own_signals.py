"""A black box may come from anywhere, so its profile imports only what the user has allowed."""

import json
import shlex
from contextlib import closing

import pytest

from hil.pty_port import PtyPort
from tests.profiles.test_signal_tables import OWN
from tests.support.broker import wait_until
from tests.support.command import edgemon
from tests.support.daemon import Daemon
from tests.support.pages import Served

PROFILE = """
slice_s = 1
channels.x = {}
signals.own = { kind = "own_signals:Doubled", channel = "x" }
observations.N = { kind = "state", feature = "own.twice" }
nodes.N = { states = ["low", "middle", "high"], table = [0.4, 0.3, 0.3] }
alarms.high = { node = "N", states = ["high"] }
"""
SITE = """
site = "s"
source = [{ name = "in", port = "in", format = "csv" }]
monitor = [{ name = "m", source = "in", profile = "own.toml" }]
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A stopped daemon with one black box. Importing its signal leaves the file `imported`."""
    (tmp_path / "own_signals.py").write_text(f"{OWN}\nopen({str(tmp_path / 'imported')!r}, 'w').close()")
    (tmp_path / "own.toml").write_text(PROFILE)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    config = f'signal_packages = ["own_signals"]{SITE}'
    with closing(PtyPort(tmp_path / "in")) as port, Daemon(tmp_path, config) as daemon:
        port.write(("t,x\n" + "".join(f"{t},{int(t > 5)}\n" for t in range(12))).encode())
        wait_until(lambda: daemon.status().monitors["m"].alarms["high"].active, "the alarm")
        daemon.stop()
    (tmp_path / "imported").unlink()
    return daemon


def drawn(daemon):
    [(occurrence,)] = daemon.query("SELECT occurrence FROM events WHERE alarm = 'high'")
    with Served("web", daemon.config) as served:
        return served.json(f"/api/black-box?occurrence={occurrence}")


def test_a_box_imports_its_signal_only_where_that_is_allowed(site, tmp_path):
    allowed = site.config.read_text()
    site.config.write_text(SITE)
    box = drawn(site)
    assert "signal_packages" in box["problem"] and len(box["whole"]["graphs"]) == 1
    refused = site.command("export", "--black-box", "last", "-o", tmp_path / "refused")
    assert refused.returncode == 1 and "--signal-package own_signals" in refused.stderr
    assert (tmp_path / "refused/samples.csv").read_text().startswith("t,x")
    assert not (tmp_path / "imported").exists()

    options = ("--signal-package", "own_signals", "--black-box", "last", "-o", tmp_path / "box")
    exported = edgemon("export", site.paths.database, *options)
    replayed = edgemon(*shlex.split(exported.stdout)[1:])
    assert json.loads(replayed.stdout.splitlines()[0])["alarm"] == "high"
    site.config.write_text(allowed)
    assert drawn(site)["problem"] is None
