"""The units under systemd's own checks, and against what the daemon really asks of the kernel."""

import os
import re
import signal
import socket
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.broker import Broker, wait_until
from tests.support.command import BIN, edgemon
from tests.support.daemon import Gauge, tank_config
from tests.support.tank import LOW

FOLDER = Path(__file__).parents[2] / "systemd"
UNITS = ["edgemon.service", "edgemon-web.service"]


def values(key, unit="edgemon.service"):
    return re.findall(rf"^{key}=(.*)$", (FOLDER / unit).read_text(), re.MULTILINE)


def analyze(*arguments):
    return subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)


def staged(folder, unit, old="", new=""):
    """A copy that names the command which is installed here."""
    text = (FOLDER / unit).read_text().replace("=/usr/local/bin/edgemon ", f'="{BIN}/edgemon" ')
    (folder / unit).write_text(text.replace(old, new))
    return folder / unit


@pytest.mark.parametrize("unit", UNITS)
def test_verify_is_clean_and_would_notice_a_misspelt_key(tmp_path, unit):
    clean = analyze("verify", "--recursive-errors=no", staged(tmp_path, unit))
    assert (clean.returncode, clean.stdout + clean.stderr) == (0, "")
    misspelt = staged(tmp_path, unit, "ProtectHome", "ProtectHone")
    assert analyze("verify", "--recursive-errors=no", misspelt).returncode == 1


@pytest.mark.parametrize("unit", UNITS)
def test_exposure_is_at_most_2_5_and_would_not_be_with_capabilities(tmp_path, unit):
    check = ("security", "--offline=true", "--threshold=25")
    assert analyze(*check, staged(tmp_path, unit)).returncode == 0
    assert analyze(*check, staged(tmp_path, unit, "CapabilityBoundingSet=\n", "")).returncode == 1


def test_nothing_hides_serial_ports_the_database_or_the_boot_id():
    for key in ("PrivateDevices", "ProtectClock", "DeviceAllow", "DevicePolicy", "DynamicUser", "ProcSubset"):
        assert values(key) == []
    assert values("SupplementaryGroups") == ["dialout"]


def test_the_udev_rule_never_matches_on_a_hub_above_the_device():
    assert "ATTRS{" not in (FOLDER / "70-edgemon.rules").read_text()


def test_the_daemon_waits_for_nothing_and_is_restarted_without_end():
    assert values("After") == ["network.target"]
    assert values("(?:Wants|Requires|Requisite|BindsTo)") == []
    assert (values("Restart"), values("StartLimitIntervalSec")) == (["always"], ["0"])


def test_the_page_neither_needs_the_daemon_nor_shares_its_user():
    assert values("(?:Requires|Requisite|BindsTo|PartOf)", "edgemon-web.service") == []
    assert values("User", "edgemon-web.service") != values("User")


def calls_in(names):
    calls = set()
    for name in names:
        if name.startswith("@"):
            members = re.findall(r"^ +([@\w-]+)$", analyze("syscall-filter", name).stdout, re.MULTILINE)
            calls |= calls_in(members)
        else:
            calls.add(name)
    return calls


def permitted_calls():
    calls = set()
    for line in values("SystemCallFilter"):
        named = calls_in(line.removeprefix("~").split())
        calls = calls - named if line.startswith("~") else calls | named
    return calls


def test_the_sandbox_permits_all_that_a_working_daemon_does(tmp_path):
    more = '[[notify]]\ncommand = ["tee", "told"]\n'
    for name, link in (("phone", 'topic = "phone"'), ("tool", 'command = ["sh", "-c", "echo 9; echo 9"]')):
        more += f'[[source]]\nname = "{name}"\n{link}\nformat = "csv"\ncolumns = ["level"]\n'
        more += f'[[monitor]]\nname = "{name}"\nsource = "{name}"\nprofile = "tank.toml"\n'
    with (
        Broker(tmp_path) as broker,
        closing(Gauge(tmp_path / "gauge")) as gauge,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
    ):
        config, trace = tmp_path / "site.toml", tmp_path / "trace"
        config.write_text(tank_config(tmp_path, broker, mqtt='host = "localhost"', more=more))
        systemd.bind(f"\0{tmp_path}"[:100])
        systemd.settimeout(60)
        env = {
            "NOTIFY_SOCKET": f"@{tmp_path}"[:100],
            "WATCHDOG_USEC": "400000",
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        heard = broker.subscribe()
        # With -D the daemon is the child, and the tracer ends when it does.
        command = ["strace", "-D", "-f", "-q", "-o", trace, BIN / "edgemon", "run", config]
        daemon = subprocess.Popen(command, env=os.environ | env)
        try:
            assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
            gauge.level = LOW
            heard.wait_for("tank/event", alarm="leak", event="raised")
            wait_until((tmp_path / "told").exists, "the local command")
            assert edgemon("ack", config, "tank").returncode == 0
            daemon.send_signal(signal.SIGTERM)
            assert daemon.wait(30) == 0
        finally:
            daemon.kill()
    wait_until(lambda: re.search(rf"^{daemon.pid} +\+\+\+ exited", trace.read_text(), re.MULTILINE), "strace")

    text = trace.read_text()
    made = set(re.findall(r"^\d+ +(\w+)\(", text, re.MULTILINE))
    assert made & {"adjtimex", "clock_adjtime", "clock_adjtime64"}
    # SQLite calls fchown only as root, and OpenBLAS carries on if it may not place its memory.
    assert made - permitted_calls() - {"fchown", "mbind"} == set()
    assert set(re.findall(r"socket(?:pair)?\((AF_\w+)", text)) <= set(
        values("RestrictAddressFamilies")[0].split()
    )
    written = set(re.findall(r'openat\(\w+, "([^"]+)", O_(?:WRONLY|RDWR)', text))
    expected = {path for path in written if path.startswith(f"{tmp_path}/monitor.db")}
    terminals = {path for path in written if path.startswith("/dev/pt")}
    assert terminals and written - expected - terminals == {f"{tmp_path}/gauge", "told"}
