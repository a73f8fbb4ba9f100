import subprocess
import time
from contextlib import contextmanager, suppress

import pytest
import serial

from firmware_bridge.stream import Stream
from tests.support.rig import HIL, edgemon_hil


def recording(folder, rows):
    path = folder / "walk.csv"
    path.write_text("t,left,right\n" + "".join(f"{row / 100},{row},{-row}\n" for row in range(rows)))
    return path


@contextmanager
def playing(*arguments):
    with subprocess.Popen([HIL, "play", *arguments], stdout=subprocess.PIPE, text=True) as player:
        try:
            yield player, player.stdout.readline().strip()
        finally:
            player.kill()


def read_to_the_end(path):
    data = b""
    with serial.Serial(path, timeout=30) as port, suppress(OSError):
        while True:
            data += port.read(port.in_waiting or 1)
    return data


@pytest.mark.parametrize("wire_format", ["csv", "frames"])
def test_a_late_reader_gets_every_row(tmp_path, wire_format):
    link = tmp_path / "shoes"
    link.symlink_to("/dev/pts/99999")
    with playing(recording(tmp_path, 8000), "--speed", "inf", "--format", wire_format, "--link", link) as (
        player,
        path,
    ):
        assert path == str(link)
        time.sleep(0.4)
        chunks = Stream(wire_format).feed(read_to_the_end(path), 0.0)
        assert player.wait(30) == 0
    assert [row for chunk in chunks for row in chunk.values.tolist()] == [[row, -row] for row in range(8000)]
    assert not link.is_symlink()


def test_by_default_it_sends_csv_no_faster_than_it_was_recorded(tmp_path):
    with playing(recording(tmp_path, 101)) as (_, path):
        opened_s = time.monotonic()
        data = read_to_the_end(path)
        assert time.monotonic() - opened_s > 1
    assert data.startswith(b"t,left,right\n0.0,0,0\n0.01,1,-1\n")


def test_a_link_never_replaces_a_file(tmp_path):
    path = recording(tmp_path, 10)
    run = edgemon_hil("play", path, "--link", path)
    assert run.returncode == 2
    assert "Choose another name" in run.stderr
    assert path.read_text().startswith("t,left")


@pytest.mark.parametrize(
    ("options", "wanted"), [((), b"t,ax,ay,az,spin\n0.0,0,0,1,7\n"), (("--as-is",), b",9.80665,7")]
)
def test_a_recording_is_sent_in_the_units_that_replay_reads_it_in(tmp_path, options, wanted):
    rows = "".join(f"{20 * row},0,0,9.80665,7\n" for row in range(50))
    (tmp_path / "phone.csv").write_text(f"time [ms],ax [m/s²],ay [m/s²],az [m/s²],spin\n{rows}")
    with playing(tmp_path / "phone.csv", "--speed", "inf", *options) as (_, path):
        assert wanted in read_to_the_end(path)


def test_a_capture_is_sent_byte_for_byte(tmp_path):
    (tmp_path / "it.capture").write_text(
        '{"edgemon_capture":1}\n{"t":0,"data":"AP8K"}\n{"t":0.1,"data":"QQ=="}\n'
    )
    with playing(tmp_path / "it.capture") as (_, path):
        assert read_to_the_end(path) == b"\0\xff\nA"
