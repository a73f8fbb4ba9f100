"""Each link against a real far end: ser2net, mosquitto, a program, and bleak on a stand-in BlueZ."""

import json
import os
import random
import select
import sys
import termios
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from edge.mqtt.settings import MqttSettings
from firmware_bridge.codecs.encoders import encoder_for
from firmware_bridge.samples import Samples
from firmware_bridge.settings import SourceSettings
from firmware_bridge.sources import open_source
from firmware_bridge.transports import ble
from tests.support.bluez import ADDRESS, WITMOTION, BlueZ
from tests.support.broker import Broker, free_port, wait_until
from tests.support.cable import Cable, joined, poll_rows, poll_until
from tests.support.devices import witmotion_bluetooth
from tests.support.links import FarEnd, far_end, listening, ser2net

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:serial.rfc2217")
every_link = pytest.mark.parametrize("link", ["socket", "rfc2217", "ble", "topic", "command"])


def frames(start, count):
    """Every byte value occurs in them, those that Telnet and terminals treat specially too."""
    numbers = np.arange(start, start + count, dtype=float)
    return encoder_for("frames", ["x"]).encode(Samples(numbers / 100, ("x",), numbers[:, None]))


def read_through(source, far, start, count, damage=bytes):
    """ser2net drops what comes before it has opened its port, so this waits until a row gets through."""
    deadline_s, rows = time.monotonic() + 60, source.counters["rows"]
    for n in range(start - 600, start):
        if source.counters["rows"] > rows:
            break
        until_s = time.monotonic() + 0.1
        poll_until(source, lambda _: source.is_open)
        far.send(frames(n, 1))
        while time.monotonic() < until_s < deadline_s:
            time.sleep(0.02)
            source.poll(time.monotonic())
    far.send(damage(frames(start, count - 5)) + frames(start + count - 5, 5))
    chunks = poll_until(source, lambda chunks: chunks and chunks[-1].values[-1, 0] == start + count - 1)
    values = joined(chunks)[1].ravel()
    return values[values >= start].tolist()


def noisy(data):
    rng, damaged = random.Random(1), bytearray(data)
    for _ in range(10):
        damaged[(start := rng.randrange(len(damaged))) : start + 3] = rng.randbytes(20)
    return bytes(damaged)


@every_link
def test_a_link_carries_bursts_survives_noise_and_is_made_again_when_cut_or_half_open(
    link, tmp_path, monkeypatch
):
    with far_end(link, tmp_path, monkeypatch) as far, far.open(tmp_path) as source:
        assert read_through(source, far, 1000, 500) == list(range(1000, 1500))
        assert source.problem is None and source.timeout_s > 5

        kept = read_through(source, far, 3000, 500, noisy)
        assert 480 <= len(kept) < 500 and kept == sorted(set(kept)) and "was refused" in source.note

        far.cut()
        cuts = source.counters["disconnects"]
        poll_until(source, lambda _: source.counters["disconnects"] > cuts)
        assert source.problem
        assert read_through(source, far, 5000, 50) == list(range(5000, 5050))

        source.poll(time.monotonic() + 5)
        assert source.is_open
        source.poll(time.monotonic() + 8)
        assert "sent nothing for 8 s" in source.problem and not source.is_open
        wait_until(lambda: source.poll(time.monotonic() + 9) == [] and source.is_open)
        assert read_through(source, far, 7000, 50) == list(range(7000, 7050))
        assert source.problem is None


@pytest.mark.parametrize("scheme", ["socket", "rfc2217"])
def test_a_server_that_is_not_there_is_named_and_tried_again(scheme):
    with closing(open_source(SourceSettings("s", f"{scheme}://127.0.0.1:{free_port()}"))) as source:
        poll_until(source, lambda _: source.problem)
        assert "cannot be reached" in source.problem and "refused" in source.problem
        poll_until(source, lambda _: source.fileno() is not None)


def test_an_rfc2217_server_gets_the_baud_rate_and_passes_commands_on(tmp_path):
    with (
        Cable(tmp_path / "port") as cable,
        ser2net(tmp_path, cable, "rfc2217") as (url, _),
        closing(open_source(SourceSettings("s", url, "witmotion", baud=9600))) as source,
    ):
        poll_until(source, lambda _: select.select([cable.device_end], [], [], 0)[0])
        assert termios.tcgetattr(cable.host_end)[4] == termios.B9600
        assert os.read(cable.device_end, 5).hex() == "ffaa6988b5"


def test_a_server_that_accepts_and_never_negotiates_does_not_hold_up_the_poll():
    with listening() as server:
        source = open_source(SourceSettings("s", f"rfc2217://127.0.0.1:{server.getsockname()[1]}"))
        assert source.poll(0.0) == []
        with server.accept()[0]:
            assert source.poll(1.0) == [] and not source.is_open and source.problem is None
            source.poll(61.0)
    assert "gave no answer" in source.problem


def program(*command, **keys):
    return closing(open_source(SourceSettings("s", command=command, format="csv", columns=("x",), **keys)))


def test_a_program_that_does_not_flush_is_read_line_by_line_and_ends_with_its_children():
    code = "import subprocess as s; child = s.Popen(['sleep', '60']); print(child.pid); child.wait()"
    with program(sys.executable, "-SE", "-c", code) as source:
        child = int(poll_rows(source, 1)[1][0, 0])
    wait_until(lambda: not Path(f"/proc/{child}/cwd").exists(), "the program's child to end")


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        (("sh", "-c", "echo no dongle >&2; exit 3"), "ended with status 3: 'no dongle'"),
        (("./no-such-tool",), "cannot be run: No such file"),
    ],
)
def test_a_program_that_fails_says_why_and_leaks_nothing(command, problem):
    before = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
    with program(*command) as source:
        poll_until(source, lambda _: source.problem)
        assert problem in source.problem
    assert len(os.listdir("/proc/self/fd")) <= before  # noqa: PTH208


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_retained_or_repeated_message_is_no_reading_but_a_new_one_is_even_if_retained(tmp_path, protocol):
    def message(t):
        return json.dumps({"t": 1.8e9 + t, "x": t}, indent=2)

    with Broker(tmp_path) as broker:
        phone = broker.subscribe("nothing")
        phone.publish("phone", message(0), retain=True)
        far = FarEnd({"topic": "phone"}, None, None, MqttSettings(port=broker.port, protocol=protocol))
        with far.open(tmp_path, format="jsonl") as source:
            poll_until(source, lambda _: source.is_open)
            for t in (1, 2, 3, 3, 1, 2, 3, 4):
                phone.publish("phone", message(t), retain=True)
            assert poll_rows(source, 4)[1].ravel().tolist() == [1, 2, 3, 4]
    assert (source.counters["retained_messages"], source.counters["replayed_rows"]) == (1, 4)


def test_a_wildcard_names_the_channels_of_a_device_with_a_topic_per_reading(tmp_path):
    with Broker(tmp_path) as broker:
        far = FarEnd({"topic": "pump/+/state"}, None, None, MqttSettings(port=broker.port))
        with far.open(tmp_path, format="csv") as source:
            poll_until(source, lambda _: source.is_open)
            device = broker.subscribe("nothing")
            device.publish("pump/flow/state", "12.5")
            device.publish("pump/open/state", "ON")
            first, second = poll_until(source, lambda chunks: len(chunks) == 2)
    assert (first.channels, first.values[0, 0]) == (("flow",), 12.5)
    assert (second.channels, second.values[0, 1]) == (("flow", "open"), 1)


def test_a_witmotion_sensor_is_found_set_up_and_asked_for_its_battery(monkeypatch):
    with BlueZ(monkeypatch, WITMOTION) as bluez:
        assert ble.scan(0.5) == [(ADDRESS, "Clip", -60, "WitMotion")]
        with closing(open_source(SourceSettings("s", f"ble://{ADDRESS}", "witmotion"))) as source:
            poll_until(source, lambda _: len(bluez.written) >= 3)
            assert b"".join(bluez.written[:3]).hex(" ", 5) == "ffaa6988b5 ffaa030800 ffaa276400"
            bluez.send(
                bytes.fromhex("5571 6400 7b01").ljust(20, b"\0") + witmotion_bluetooth(0, 0, -1, 8), 20
            )
            assert poll_rows(source, 1)[1].tolist() == [[0, -1, 8, 50]]
        wait_until(lambda: not bluez.device["Connected"], "the sensor to be let go")


def test_a_device_out_of_range_is_named_and_one_left_connected_by_a_crash_is_taken_over(monkeypatch):
    monkeypatch.setattr(ble, "SCAN_S", 0.3)
    settings = SourceSettings("s", f"ble://{ADDRESS}")
    with BlueZ(monkeypatch) as bluez, closing(open_source(settings)) as source:
        bluez.in_range = False
        poll_until(source, lambda _: "is not in range" in (source.problem or ""))
        bluez.connect()
        poll_until(source, lambda _: source.is_open)
        assert bluez.notifying.is_set()


@pytest.mark.parametrize("link", ["socket", "topic"])
def test_a_link_that_sends_only_on_change_stays_up_in_silence_and_works_again_after_a_cut(
    link, tmp_path, monkeypatch
):
    with far_end(link, tmp_path, monkeypatch) as far, far.open(tmp_path, on_change=True) as source:
        poll_until(source, lambda _: source.is_open)
        far.cut()
        poll_until(source, lambda _: not source.link_works)
        poll_until(source, lambda _: source.is_open)
        for later_s in (3, 86_400):
            source.poll(time.monotonic() + later_s)
            assert source.link_works and source.problem is None
