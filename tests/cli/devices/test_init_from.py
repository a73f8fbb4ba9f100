"""From a device's bytes to a config that reads it in g."""

import re
import termios
import threading
import time
import tomllib
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from edge.cli.devices import listener
from edge.cli.main import main
from edge.config.site import load_config
from edge.monitor.channels import ChannelMap
from firmware_bridge.sources import silence_limit_s
from firmware_bridge.stream import Stream
from tests.support import devices
from tests.support.broker import Broker
from tests.support.cable import Cable, joined

T = np.arange(200) / 50
G = np.array([0, 1, 0]) + 0.1 * np.sin(4 * np.pi * T[:, None] + [0, 1, 2])
ROWS = np.column_stack([T, G]).tolist()


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(listener, "SAMPLE_S", 0.3)


def init(folder, port, *options, profile="fall", seconds=0.8):
    arguments = [
        "init",
        profile,
        "--from",
        str(port),
        "--seconds",
        str(seconds),
        "-o",
        str(folder / "site.toml"),
    ]
    return CliRunner().invoke(main, [*arguments, *options])


@pytest.fixture
def playing():
    """Calls `send` with each read at its time, until the test ends."""
    stop, threads = threading.Event(), []

    def play(send, reads):
        def run():
            start_s = time.monotonic()
            for data, at_s in reads:
                if stop.wait(max(0, start_s + at_s - time.monotonic())):
                    return
                send(data)

        threads.append(threading.Thread(target=run))
        threads[-1].start()

    def finish():
        stop.set()
        for thread in threads:
            thread.join()

    play.finish = finish
    yield play
    finish()


def read_with(config_path, reads):
    config = load_config(config_path)
    stream, (feed,) = Stream.of(config.sources[0]), config.monitors[0].feeds
    stream.reconnect(mid_record=False)
    axes = ChannelMap({axis: feed.rules[axis] for axis in ("ax", "ay", "az")})
    return joined([axes.apply(samples) for read in reads for samples in stream.feed(*read)])


@pytest.mark.parametrize("device", [*devices.BY_ROW, *devices.BY_MESSAGE], ids=lambda device: device.__name__)
def test_the_config_reads_each_common_device_in_g_and_in_time(tmp_path, playing, device):
    reads = devices.reads_of(device, ROWS)
    with Cable(tmp_path / "port") as cable:
        playing(cable.send, reads[:12])
        result = init(tmp_path, cable.port)
        playing.finish()
    assert result.exit_code == 0, result.output
    t, values = read_with(tmp_path / "site.toml", reads)
    np.testing.assert_allclose(values[1:], G[1:], atol=0.002)
    np.testing.assert_allclose(np.diff(t[5:]), 0.02, atol=1e-5)


def test_a_phone_on_a_broker_gives_a_config_with_that_broker(tmp_path, playing):
    reads = devices.reads_of(devices.sensor_logger, ROWS)
    with Broker(tmp_path) as broker:
        phone = broker.subscribe("nothing")
        playing(lambda message: phone.publish("phones/one", message), reads)
        result = init(tmp_path, f"mqtt://127.0.0.1:{broker.port}/phones/one")
        playing.finish()
    assert result.exit_code == 0, result.output
    config = tomllib.loads((tmp_path / "site.toml").read_text())
    assert config["mqtt"] == {"host": "127.0.0.1", "port": broker.port, "tls": False}
    assert config["source"][0]["where"] == {"name": "totalacceleration"}
    np.testing.assert_allclose(read_with(tmp_path / "site.toml", reads)[1], G, atol=1e-5)


def test_the_baud_rate_is_found(tmp_path, playing):
    with Cable(tmp_path / "port") as cable:

        def send(data):
            is_right = termios.tcgetattr(cable.host_end)[4] == termios.B9600
            cable.send(data if is_right else b"\x80\xf8\0" * 5)

        playing(send, devices.reads_of(devices.mpu6050, ROWS)[:15])
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(listener, "RESET_S", 1.0)
            result = init(tmp_path, cable.port, seconds=1.5)
        playing.finish()
    assert result.exit_code == 0, result.output
    assert load_config(tmp_path / "site.toml").sources[0].baud == 9600


@pytest.mark.parametrize(
    ("profile", "line", "message"),
    [
        ("fall", "t:{t} ax:0.02 ay:0.01 az:0", "averages 0.0224, which is not gravity"),
        (
            "fall",
            "t:{slow} left:{n} right:5",
            'sends "left" 4 times a second, but profile "fall" needs at least',
        ),
        ("valve", "t:{t} position:3", "needs readings of command, position.* sends position"),
        ("valve", "{n},5,6", "--columns"),
        ("fall", "Sensor not found!", "no rows of .*Sensor not found"),
    ],
)
def test_what_is_missing_is_named_and_nothing_is_written(tmp_path, profile, line, message):
    (tmp_path / "lines").write_text(
        "".join(line.format(t=n / 50, slow=n / 4, n=n % 3) + "\n" for n in range(50))
    )
    result = init(tmp_path, f"exec:tail -n +1 -f {tmp_path / 'lines'}", profile=profile, seconds=0.5)
    assert result.exit_code == 2 and re.search(message, result.stderr)
    assert not (tmp_path / "site.toml").exists()


@pytest.mark.parametrize(
    ("lines", "notes"),
    [
        ("t:{t} ax:0.{n}\nt:{t} ay:9.8\nt:{t} az:0.1", "at 50(.1)? Hz.*ax, ay, az, in m/s²"),
        ("t:{t} ax:0 ay:1 az:0 help:0", "reads help too.*never changed.*sensor_fault"),
    ],
    ids=["an axis per line", "frozen"],
)
def test_what_was_found_is_told(tmp_path, lines, notes):
    (tmp_path / "lines").write_text("".join(lines.format(t=n / 50, n=n % 3) + "\n" for n in range(900)))
    result = init(tmp_path, f"exec:tail -n +1 -f {tmp_path / 'lines'}", seconds=0.5)
    assert result.exit_code == 0 and re.search(notes, result.stderr, re.S)


def test_a_slow_profile_gets_a_timeout_that_outlasts_its_readings(tmp_path):
    freezer = Path(__file__).parents[3] / "examples/freezer.toml"
    CliRunner().invoke(main, ["init", str(freezer), "-o", str(tmp_path / "site.toml")])
    config = load_config(tmp_path / "site.toml")
    assert silence_limit_s(config.sources[0]) >= 3 * config.monitors[0].profile.slice_s
