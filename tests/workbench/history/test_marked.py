"""From a carer's verdict to a score, through the real daemon."""

import csv
import json
import stat
from contextlib import closing

from firmware_bridge.codecs.encoders import encoder_for
from hil.pty_port import PtyPort
from hil.wearer import Act, Wearer
from tests.support.broker import wait_until
from tests.support.command import edgemon
from tests.support.daemon import Daemon

CONFIG = """
site = "flat"
source = [{name = "body", port = "body", timeout_s = 600}]
monitor = [{name = "wearer", source = "body", profile = "fall"}]
notify = [{command = ["touch", "told"], alarms = ["fall"]}]
"""


def test_a_fall_while_shelved_is_kept_can_be_marked_and_is_exported_privately_as_an_index(tmp_path):
    chunks = list(Wearer([Act("walk", 40), Act("fall", 20, direction="forward")], seed=1).chunks(50))
    encoder = encoder_for("frames", chunks[0].channels)
    with closing(PtyPort(tmp_path / "body")) as port, Daemon(tmp_path, CONFIG) as daemon:
        daemon.command("shelve", "wearer", "fall", "--for", "1h")
        for chunk in chunks:
            port.write(encoder.encode(chunk))
        [(t,)] = wait_until(lambda: daemon.query("SELECT t FROM events WHERE event = 'suppressed'"))
        wait_until(lambda: daemon.status().t["wearer"] > 58)
        assert not (tmp_path / "told").exists()
        daemon.command("unshelve", "wearer", "fall")
        wait_until((tmp_path / "told").exists)
        daemon.command("mark", "wearer", "fall", "real", "--note", "=slipped")
        daemon.stop()
    assert daemon.query("SELECT t FROM black_boxes WHERE alarm = 'fall'") == [(t,)]

    folder = tmp_path / "marked"
    assert daemon.command("export", "--marked", "-o", folder).returncode == 0
    [row] = csv.DictReader((folder / "index.csv").read_text().splitlines())
    assert (row["label"], row["subject"], row["note"]) == ("fall", "wearer", "'=slipped")
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.rglob("*")} == {0o600, 0o700}
    scored = edgemon("evaluate", "fall", folder / "index.csv", "--json")
    assert scored.returncode == 0, scored.stderr
    assert json.loads(scored.stdout)["sensitivity"]["count"] == 1
