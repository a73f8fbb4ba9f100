"""The real daemon, against real servers on loopback."""

import email
import email.policy
import json
import os
import select
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from aiosmtpd.controller import Controller

from edge.notify import apprise_process
from edge.notify.apprise_process import AppriseProcess
from edge.storage.reader import Reader
from tests.support.broker import free_port, wait_until
from tests.support.daemon import Daemon, tank_config
from tests.support.tank import HIGH, LOW

URGENT = 'alarms.leak.priority = "urgent"\nalarms.leak.about = "The tank leaks"'
SECRET = "s3cret-token"


@contextmanager
def mail_server(port):
    class Mailbox(list):
        async def handle_DATA(self, _server, _session, envelope):
            self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    server = Controller(Mailbox(), hostname="127.0.0.1", port=port)
    server.start()
    try:
        yield server.handler
    finally:
        server.stop()


def mail_url(port, to):
    return f"mailto://127.0.0.1:{port}?from=device@example.org&to={to}@example.org&mode=insecure"


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def ntfy(tmp_path):
    if not (program := os.environ.get("NTFY") or shutil.which("ntfy")):
        pytest.skip("there is no ntfy server: `make test` fetches it with micromamba, or name one in $NTFY")
    port = free_port()
    (tmp_path / "ntfy.yml").write_text(f'listen-http: "127.0.0.1:{port}"')
    with subprocess.Popen([program, "serve", "-c", tmp_path / "ntfy.yml"]) as server:
        try:
            wait_until(lambda: listens(port), "ntfy")
            yield port
        finally:
            server.kill()


def test_a_phone_gets_the_alarm_at_top_priority_and_then_who_answered(tmp_path, ntfy, gauge):
    def messages():
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{ntfy}/carer/json?poll=1") as reply:
            return [json.loads(line) for line in reply]

    phone = f'[[notify]]\nurl = "ntfy://127.0.0.1:{ntfy}/carer?mode=private"'
    config = 'page_url = "http://works.local:8321/"' + tank_config(tmp_path, monitor=URGENT, more=phone)
    gauge.level = LOW
    with Daemon(tmp_path, config) as daemon:
        wait_until(lambda: daemon.query("SELECT * FROM deliveries"))
        daemon.command("ack", "tank", "--by", "Zoë")
        wait_until(lambda: not daemon.status().notify["ntfy"].waiting)
    alarm, answer = messages()
    assert (alarm["title"], alarm["priority"]) == ("works, tank: leak alarm", 5)
    assert alarm["message"].startswith("The tank leaks.\nWhy: the level is low.")
    assert alarm["click"] == "http://works.local:8321/" and "icon" not in alarm
    assert answer["title"] == "works, tank: leak alarm acknowledged by Zoë" and "priority" not in answer


def test_mail_outlives_a_dead_server_and_a_kill_and_the_others_hear_of_the_failure(tmp_path, gauge):
    port = free_port()
    (tmp_path / "carer.url").write_text(f"{mail_url(port, 'anne')}&name={SECRET}\n")
    channels = '[[notify]]\nurl_file = "carer.url"\n[[notify]]\ncommand = ["sh", "-c", "cat >> told"]'
    gauge.level = LOW
    with Daemon(tmp_path, tank_config(tmp_path, monitor=URGENT, more=channels)) as daemon:
        wait_until(
            lambda: (tmp_path / "told").exists() and "notify_failure" in (tmp_path / "told").read_text()
        )
        shown = daemon.command("status", "--json").stdout
        assert json.loads(shown)["notify"]["carer.url"]["problem"] == "the service cannot be reached"
        daemon.kill()
        log = daemon.log
        with mail_server(port) as mails:
            daemon.start()
            wait_until(
                lambda: daemon.status().healthy and daemon.status().notify["carer.url"].state == "working"
            )
            daemon.stop()
    assert (mails[0]["Subject"].removeprefix("LATE: "), mails[0]["X-Priority"]) == (
        "works, tank: leak alarm",
        "1",
    )
    reader = Reader(daemon.paths.database)
    deliveries = reader.deliveries(next(reader.events("tank")).id)
    assert [(d.channel, d.state) for d in deliveries] == [("carer.url", "delivered"), ("sh", "delivered")]
    for written in (shown.encode(), (log + daemon.log).encode(), daemon.paths.database.read_bytes()):
        assert written and SECRET.encode() not in written


def test_escalation_goes_on_across_a_kill_and_without_a_database(tmp_path, gauge):
    def told(name):
        path = tmp_path / name
        events = map(json.loads, path.read_text().splitlines() if path.exists() else ())
        return [(event["event"], event.get("by")) for event in events]

    steps = "".join(
        f'[[notify]]\ncommand = ["sh", "-c", "cat >> {name}"]\nalarms = ["leak"]\nafter_s = {after_s}\n'
        for name, after_s in (("first", 0), ("second", 3), ("third", 3600))
    )
    gauge.level = LOW
    with Daemon(tmp_path, tank_config(tmp_path, more=steps)) as daemon:
        wait_until(lambda: daemon.query("SELECT * FROM deliveries WHERE state = 'delivered'"))
        daemon.kill()
        daemon.start()
        wait_until(lambda: told("second"))
        daemon.paths.database.unlink()
        daemon.paths.database.mkdir()
        daemon.command("ack", "tank", "--by", "Bob")
        gauge.level = HIGH
        wait_until(lambda: all(told(name)[-1][0] == "cleared" for name in ("first", "second")))
    story = [("raised", None), ("acknowledged", "Bob"), ("cleared", None)]
    assert told("first") == list(dict.fromkeys(told("second"))) == story and not told("third")


def test_test_alarm_reports_each_channel_and_check_refuses_a_bad_url(tmp_path, gauge):
    port = free_port()
    channels = f"""
        [[notify]]
        url = "{mail_url(port, "anne")}"
        after_s = 300
        [[notify]]
        url = "nonesuch://{SECRET}"
        [[notify]]
        command = ["true"]
        alarms = ["sensor_fault"]
    """
    with mail_server(port) as mails, Daemon(tmp_path, tank_config(tmp_path, more=channels)) as daemon:
        tested, checked = daemon.command("test-alarm", "tank", "leak"), daemon.command("check")
    assert tested.returncode == 1 and tested.stdout.splitlines() == [
        "mailto: delivered",
        "nonesuch: FAILED: Apprise does not accept the URL",
        "true: not tried: its filters leave this alarm out",
    ]
    assert mails[0]["Subject"] == "TEST: works, tank: leak alarm"
    assert checked.returncode == 2 and 'notify "nonesuch"' in checked.stderr and SECRET not in checked.stderr


@pytest.fixture
def apprise(tmp_path):
    yield (process := AppriseProcess(tmp_path))
    process.kill()


def letter(port):
    return {"url": mail_url(port, "anne"), "title": "a leak", "body": "Now.", "type": "failure"}


def test_a_mute_service_is_given_up_at_its_limit_and_delays_no_other(apprise):
    with socket.create_server(("127.0.0.1", 0)) as mute, mail_server(port := free_port()) as mails:
        with ThreadPoolExecutor() as pool:
            hanging = pool.submit(apprise.ask, letter(mute.getsockname()[1]), 2)
            with mute.accept()[0]:
                assert apprise.ask(letter(port), 30) is None and not hanging.done()
                assert hanging.result() == "was stopped at its time limit of 2 s"
        assert [mail["Subject"] for mail in mails] == ["a leak"]


@pytest.mark.parametrize("harm", [signal.SIGKILL, signal.SIGSTOP])
def test_apprise_is_started_again_after_it_has_died_or_hung(apprise, monkeypatch, harm):
    with mail_server(port := free_port()) as mails:
        assert apprise.ask(letter(port), 30) is None
        os.kill(pid := apprise._running[0].pid, harm)
        os.waitid(os.P_PID, pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
        if harm == signal.SIGSTOP:
            with monkeypatch.context() as patch:
                patch.setattr(apprise_process, "START_S", 0)
                assert "time limit" in apprise.ask(letter(port), 0.1)
        assert apprise.ask(letter(port), 30) is None and len(mails) == 2


def test_all_urls_share_one_process_which_shows_no_secret_and_ends_with_a_killed_daemon(tmp_path, gauge):
    channels = f'[[notify]]\nurl = "{mail_url(free_port(), SECRET)}"\n' * 2
    with Daemon(tmp_path, tank_config(tmp_path, more=channels)) as daemon:
        daemon.command("test-alarm")
        [pid] = daemon.children()
        listed = Path(f"/proc/{pid}/cmdline")
        assert b"apprise_child" in listed.read_bytes() and SECRET.encode() not in listed.read_bytes()
        process = os.pidfd_open(pid)
    assert select.select([process], [], [], 30)[0]
    os.close(process)
