import base64
import gzip
import json
import sys

import pytest

from edge.core.errors import InputError
from edge.recordings.capture import CaptureWriter, read_capture
from firmware_bridge.settings import SourceSettings
from hil.rig.choice import choose_rig
from hil.rig.plan import load_plan
from hil.rig.runner import run_plan
from tests.support.command import edgemon
from tests.support.rig import LEAK
from tests.support.tank import HIGH, LOW, TANK

HEAD = '{"edgemon_capture":1}\n'


def run(folder, tables=LEAK, capture='"field.capture"'):
    (folder / "tank.toml").write_text(TANK)
    (folder / "field.toml").write_text(f'profile = "tank.toml"\ncapture = {capture}\n{tables}')
    return run_plan(load_plan(folder / "field.toml"), choose_rig(), folder / "out", keep=True)


def field_capture(folder, line=lambda t, level: f"{1000 * (t + 7000):.0f},{level}\n", lost=(), **settings):
    """30 s at 10 Hz, with the level low from 10 to 16 s."""
    writer = CaptureWriter(folder / "field.capture")
    settings = {"format": "csv", "columns": ("t", "level"), "t_unit": "ms"} | settings
    writer.describe(SourceSettings("gauge", port="gauge", **settings))
    for row in range(300):
        data = b"" if row in lost else line(row / 10, LOW if 100 <= row < 160 else HIGH).encode()
        writer.add(data, row not in lost, 555 + row / 10)
    writer.close()


@pytest.mark.parametrize("name", ["field.capture", "field.capture.gz"])
def test_record_keeps_every_byte_with_its_time_and_the_rig_sends_them_again(tmp_path, name):
    (tmp_path / "gauge.py").write_text(
        "import time\nprint('t,level')\nfor n in range(16):\n"
        "    print(f'{n / 10},90' if n != 8 else '\\x07junk', flush=True); time.sleep(0.1)\ntime.sleep(9)"
    )
    port = f"exec:{sys.executable} {tmp_path / 'gauge.py'}"
    done = edgemon("record", port, tmp_path / "rows.csv", "--raw", tmp_path / name, "--seconds", 2.5)
    assert done.returncode == 0, done.stderr
    content = (tmp_path / name).read_bytes()
    lines = (gzip.decompress(content) if name.endswith("gz") else content).splitlines()
    reads = [entry for entry in map(json.loads, lines) if "data" in entry]
    sent = b"".join(base64.b64decode(entry["data"]) for entry in reads)
    assert b"0.7,90\n\x07junk\n0.9,90\n" in sent and reads[-1]["t"] > 1
    result = run(tmp_path, "", f'"{name}"')
    assert (result.folder / "evidence/device.bytes").read_bytes() == sent
    assert result.failures == [] and result.seen.rows_read == {"device": 15}


def test_bytes_that_give_no_rows_are_kept_and_need_a_format(tmp_path):
    port = "exec:sh -c 'echo ready for you; sleep 9'"
    done = edgemon(
        "record", port, tmp_path / "rows.csv", "--raw", tmp_path / "field.capture", "--seconds", 1.3
    )
    assert done.returncode == 1 and "Saved 14 bytes" in done.stderr
    with pytest.raises(InputError, match="was not recognised"):
        run(tmp_path, "")
    assert "the capture: " in run(tmp_path, "", '{ file = "field.capture", format = "jsonl" }').failures[0]


def test_events_are_timed_from_the_first_byte_and_a_lost_link_is_lost_again(tmp_path):
    field_capture(tmp_path, lost=range(200, 280))
    result = run(tmp_path, LEAK + '[[expect]]\nalarm = "sensor_fault"\nbetween_s = [20, 28]')
    assert result.failures == [] and result.delays_s[0] == pytest.approx(3, abs=0.15)
    entries = read_capture(tmp_path / "field.capture").entries
    assert [(entry.t, entry.open) for entry in entries if entry.open is not None] == [(20, False), (28, True)]


def test_rows_without_a_time_get_it_from_the_captures_timing(tmp_path):
    field_capture(tmp_path, lambda _, level: f"level:{level}\n", columns=(), t_unit="s")
    assert run(tmp_path).delays_s == [pytest.approx(3, abs=0.3)]


def test_a_capture_may_be_trimmed_saved_by_an_editor_or_cut_off_by_a_power_cut(tmp_path):
    field_capture(tmp_path)
    lines = (path := tmp_path / "field.capture").read_text().splitlines()
    path.write_text("\r\n".join([*lines[:2], "", *lines[22:-1]])[:-5], encoding="utf-8-sig")
    result = run(tmp_path)
    assert result.seen.rows_read == {"device": 279} and result.delays_s == [pytest.approx(1, abs=0.15)]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("t,level\n0,1\n", "is not a capture"),
        (HEAD, "holds no bytes"),
        (HEAD.replace("1", "2"), "a later edgemon"),
        (HEAD + '{"t": 1, "da\n{"t": 2}\n', "line 2 is damaged"),
        (HEAD + "[" * 100_000 + "\n", "line 2 is damaged"),
        (HEAD + '{"t": 1, "dta": ""}\n', 'line 2: unknown key "dta"'),
        (HEAD + '{"t": 2, "data": "QQ=="}\n{"t": 1}\n', "line 3: .* earlier"),
        (HEAD + "x" * 2**21, "1 MiB a line"),
    ],
    ids=range(8),
)
def test_a_bad_capture_is_refused(tmp_path, text, complaint):
    (tmp_path / "field.capture").write_text(text)
    with pytest.raises(InputError, match=complaint):
        run(tmp_path)
