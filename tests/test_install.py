"""A plain install, in its own environment outside the checkout."""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from hil.pty_port import PtyPort
from hil.wearer import Act, Wearer
from tests.support.broker import Broker

ROOT = Path(__file__).resolve().parents[1]


def succeed(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    succeed(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("edgemon-*.whl"))


def git_url(_folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this copy of the source is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("origin", [wheel, git_url])
def test_a_plain_install_raises_a_simulated_fall_and_has_no_heavy_library(origin, tmp_path):
    programs = tmp_path / "venv/bin"
    succeed(sys.executable, "-m", "venv", "--without-pip", programs.parent)
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    succeed(*pip, "install", "--no-compile", origin(tmp_path))
    installed = {package["name"].lower() for package in json.loads(succeed(*pip, "list", "--format=json"))}
    assert not installed & {"pgmpy", "pandas", "scipy", "matplotlib", "starlette", "amqtt"}

    wearer = Wearer([Act("walk", 30), Act("fall", 20)], seed=1)
    samples = wearer.sample(np.arange(0, 50, 0.01), ("left", "right"))
    recording = tmp_path / "fall.csv"
    np.savetxt(recording, np.c_[samples.t, samples.values], "%.2f", ",", header="t,left,right", comments="")
    replayed = json.loads(succeed(programs / "edgemon", "replay", "fall", recording, cwd=tmp_path))
    assert (replayed["alarm"], replayed["event"]) == ("fall", "raised")

    with Broker(tmp_path) as broker, closing(PtyPort(tmp_path / "shoes")) as shoes:
        heard = broker.subscribe()
        (tmp_path / "site.toml").write_text(f"""
            site = "home"
            mqtt.port = {broker.port}
            source = [{{ name = "shoes", port = "{shoes.path}", format = "csv" }}]
            monitor = [{{ name = "wearer", source = "shoes", profile = "fall" }}]
        """)
        with subprocess.Popen([programs / "edgemon", "run", "site.toml"], cwd=tmp_path) as daemon:
            try:
                heard.wait_for("edgemon/home/status")
                shoes.write(recording.read_bytes())
                assert heard.wait_for("edgemon/home/wearer/event", alarm="fall")["t"] == replayed["t"]
            finally:
                daemon.terminate()

    for program in ("edgemon", "edgemon-hil"):
        assert "Commands:" in succeed(programs / program, "--help", cwd=tmp_path)
    web = subprocess.run(
        [programs / "edgemon", "web", "site.toml"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (web.returncode, "[web]" in web.stderr) == (2, True)
