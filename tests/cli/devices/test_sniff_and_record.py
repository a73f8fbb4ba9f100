import json
import signal
import subprocess
import threading

import numpy as np
import pytest

from edge.cli.devices import sniff
from edge.recordings.reader import read_recording
from firmware_bridge.codecs.encoders import encoder_for
from firmware_bridge.samples import Samples
from tests.support.bluez import ADDRESS, BlueZ
from tests.support.cable import Cable, joined
from tests.support.command import BIN, edgemon

WALK = Samples(np.arange(50) / 50, ("left", "right"), np.column_stack([np.arange(50.0), [7, np.nan] * 25]))


@pytest.fixture
def cable(tmp_path):
    with Cable(tmp_path / "port") as cable:
        yield cable


@pytest.mark.parametrize("wire_format", ["frames", "csv", "jsonl"])
def test_sniff_finds_the_format_channels_rate_ranges_and_errors(cable, wire_format):
    cable.send(b"\xff\x01!\n" + encoder_for(wire_format, WALK.channels).encode(WALK))
    assert json.loads(edgemon("sniff", cable.port, "--seconds", 0.3, "--json").stdout) == {
        "format": wire_format,
        "rows": 50,
        "rate_hz": pytest.approx(50),
        "channels": {
            "left": {"readings": 50, "min": 0, "max": 49, "last": 49},
            "right": {"readings": 25, "min": 7, "max": 7, "last": 7},
        },
        "errors": {"bad_records": 1},
        "problem": None,
    }


def test_sniff_numbers_the_columns_of_csv_without_a_header(cable):
    cable.send(b"1,20\n2,30\n3,10\n4,\n5,15\n")
    result = edgemon("sniff", cable.port, "--seconds", 0.3)
    assert ["column2", "10", "30", "15", "1"] in [line.split() for line in result.stdout.splitlines()]
    assert "--columns" in result.stderr


def test_sniff_takes_a_source_from_a_config(cable, tmp_path):
    (tmp_path / "site.toml").write_text(
        'site = "s"\n[[source]]\nname = "shoes"\nport = "port"\nformat = "csv"\n'
        'columns = ["t", "command", "position"]\n'
        '[[monitor]]\nname = "m"\nsource = "shoes"\nprofile = "valve"\n'
    )
    cable.send(b"1,0,0\n2,0,0\n3,0,0\n")
    result = edgemon("sniff", "shoes", "--config", tmp_path / "site.toml", "--seconds", 0.3)
    assert "csv: 3 rows at 1 Hz" in result.stdout, result.stderr


def test_sniff_shows_bytes_that_it_cannot_read_and_fails(cable):
    cable.send(b"\x1b[2J\x80\xf8" * 20)
    result = edgemon("sniff", cable.port, "--seconds", 0.3)
    assert result.returncode == 1
    assert "\\x80\\xf8" in result.stderr and "baud" in result.stderr and "\x1b" not in result.stderr


def test_a_missing_port_is_bad_input_and_leaves_no_file(tmp_path):
    result = edgemon("record", tmp_path / "absent", tmp_path / "walk.csv")
    assert result.returncode == 2 and "does not exist" in result.stderr
    assert not (tmp_path / "walk.csv").exists()


def test_ports_are_listed_by_their_most_stable_name(tmp_path, monkeypatch):
    links = {"by-id/usb-Uno": "ttyACM0", "by-path/usb-1.2": "ttyACM0", "by-path/usb-1.3": "ttyUSB0"}
    for link, device in links.items():
        (tmp_path / link).parent.mkdir(exist_ok=True)
        (tmp_path / link).symlink_to(tmp_path / device)
    monkeypatch.setattr(sniff, "STABLE_NAME_FOLDERS", (tmp_path / "by-id", tmp_path / "by-path"))
    monkeypatch.setattr(sniff, "comports", list)
    ports = [entry.port for entry in sniff.list_ports()]
    assert ports == [str(tmp_path / "by-id/usb-Uno"), str(tmp_path / "by-path/usb-1.3")]


def test_sniff_lists_a_bluetooth_device_and_reads_it(monkeypatch):
    def walk():
        if bluez.notifying.wait(30):
            bluez.send(b"A,0,0,1\r\n" * 20, 20)

    with BlueZ(monkeypatch) as bluez:
        listed = json.loads(edgemon("sniff", "--seconds", 0.5, "--json").stdout)[-1]
        assert (listed["port"], listed["description"]) == (f"ble://{ADDRESS}", "Clip, Nordic UART")
        threading.Thread(target=walk).start()
        result = edgemon("sniff", listed["port"], "--seconds", 0.5)
    assert "csv: 20 rows" in result.stdout and 'where = { tag = "A" }' in result.stdout, result.stderr


def test_a_recording_reads_back_as_it_was_sent(cable, tmp_path):
    cable.send(encoder_for("frames", WALK.channels).encode(WALK))
    assert edgemon("record", cable.port, tmp_path / "walk.csv.gz", "--seconds", 0.3).returncode == 0
    t, values = joined(list(read_recording(tmp_path / "walk.csv.gz")))
    np.testing.assert_array_equal(t, WALK.t)
    np.testing.assert_array_equal(values, WALK.values)


def test_record_never_overwrites(cable, tmp_path):
    (tmp_path / "walk.csv").write_text("precious")
    assert edgemon("record", cable.port, tmp_path / "walk.csv").returncode == 2
    assert (tmp_path / "walk.csv").read_text() == "precious"


def test_record_keeps_a_channel_that_turns_up_late_and_ends_cleanly_on_a_signal(cable, tmp_path):
    cable.send(b'{"t": 1, "a": 1}\n{"t": 2, "a": 2}\n{"t": 3, "a": 3}\n')
    command = [BIN / "edgemon", "record", cable.port, tmp_path / "run.csv", "--seconds", "60"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as recorder:
        assert "run.csv" in recorder.stderr.readline()
        cable.send(b'{"t": 4, "a": 4, "b": 5}\n')
        assert "run-2.csv" in recorder.stderr.readline()
        recorder.send_signal(signal.SIGTERM)
        assert recorder.stderr.read() == "Saved 4 rows.\n"
    assert recorder.returncode == 0
    assert (tmp_path / "run.csv").read_text() == "t,a\n1,1\n2,2\n3,3\n"
    assert (tmp_path / "run-2.csv").read_text() == "t,a,b\n4,4,5\n"
