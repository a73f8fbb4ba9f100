"""Who may use the pages. Every server here listens on loopback."""

import socket
import stat
from pathlib import Path

import pytest
from playwright.sync_api import expect

from edge.web.access import checked_access
from tests.support.command import edgemon
from tests.support.pages import Served

UMBRELLA = Path(__file__).parents[2] / "examples/umbrella.toml"
ACKNOWLEDGE = {"monitor": "tank", "command": {"command": "acknowledge"}}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    path = tmp_path_factory.mktemp("site") / "site.toml"
    path.write_text('site = "works"')
    return path


@pytest.fixture(scope="module", params=["web", "explore"])
def server(request, config):
    with Served(*(["web", config] if request.param == "web" else ["model", "explore", UMBRELLA])) as served:
        served.action = ("/api/command", ACKNOWLEDGE) if request.param == "web" else ("/api/state", {})
        yield served
        served.stop()


@pytest.fixture(scope="module")
def locked(config):
    token_file = config.with_name("token")
    with Served("web", config, "--token-file", token_file, "--allow-host", "Care.Example") as served:
        served.token_file, served.token = token_file, token_file.read_text().strip()
        yield served


def test_the_default_is_loopback_under_a_strict_content_policy(server):
    assert server.url == f"http://127.0.0.1:{server.port}/"
    response = server.request("/")
    policy = response.getheader("Content-Security-Policy")
    assert response.status == 200 and response.getheader("Cache-Control") == "no-store"
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy


def test_only_its_own_names_are_answered(server):
    own = ["localhost:9000", "LOCALHOST", f"127.0.0.1:{server.port}", "[::1]:80"]
    foreign = ["care.example", "localhost.care.example", "127.0.0.1.care.example", "x@localhost", "[", ""]
    statuses = {host: server.request("/", Host=host).status for host in own + foreign}
    assert statuses == dict.fromkeys(own, 200) | dict.fromkeys(foreign, 403)


def test_other_origins_can_neither_read_nor_act(server):
    for origin in ("https://care.example", "null", f"http://127.0.0.1:{server.port + 1}"):
        assert server.request("/", Origin=origin).status == 403
        assert server.request(*server.action, Origin=origin).status == 403
    assert server.request(*server.action, Origin=server.url.rstrip("/")).status != 403
    assert server.request("/static/shared/dom.js", Sec_Fetch_Site="cross-site").status == 403
    assert "application/json" in server.request(*server.action, Content_Type="text/plain").text


def test_a_link_from_another_site_opens_the_page(server):
    assert server.request("/", Sec_Fetch_Site="cross-site", Sec_Fetch_Mode="navigate").status == 200


def test_only_the_static_files_are_served(server):
    assert server.request("/static/../guard.py").status == 404


@pytest.mark.parametrize(
    ("command", "option"),
    [(["web"], ["--host", "0.0.0.0"]), (["model", "explore"], ["--allow-host", "care.example"])],
)
def test_reaching_further_than_loopback_needs_a_token(command, option):
    result = edgemon(*command, UMBRELLA, *option, timeout=60)
    assert result.returncode == 2 and "needs a token" in result.stderr


def test_an_open_address_also_goes_by_the_machines_name(tmp_path):
    assert socket.gethostname().lower() in checked_access("0.0.0.0", 0, tmp_path / "token", ()).names
    assert not checked_access("127.0.0.1", 0, None, ()).names


def test_a_weak_token_is_refused_and_kept(config, tmp_path):
    (tmp_path / "token").write_text("secret\n")
    result = edgemon("web", config, "--token-file", tmp_path / "token", timeout=60)
    assert result.returncode == 2 and "16 to 256" in result.stderr
    assert (tmp_path / "token").read_text() == "secret\n"


def test_a_busy_port_is_named(config, locked):
    result = edgemon("web", config, "--port", locked.port, timeout=60)
    assert result.returncode == 2 and f"port {locked.port}: Address already in use" in result.stderr


def test_a_new_token_is_private(locked):
    assert stat.S_IMODE(locked.token_file.stat().st_mode) == 0o600
    assert locked.token not in locked.url + locked.log


def test_nothing_is_read_or_done_without_the_token(locked):
    for path in ("/", "/?refused", "/api/now", "/api/history", "/static/live/main.js"):
        assert locked.request(path).status == 401
    for refused in (locked.request("/?token=%C3%A9"), locked.request("/", b"token=\xff" + b"x" * 5000)):
        assert (refused.getheader("Location"), refused.getheader("Set-Cookie")) == ("/?refused", None)
    assert locked.request("/api/command", ACKNOWLEDGE, Authorization="Bearer wrong").status == 401
    bearer = f"Bearer {locked.token}"
    assert locked.request("/", Authorization=bearer, Host="care.example").status == 200
    assert locked.request("/", Authorization=bearer, Host="other.example").status == 403


def test_a_browser_signs_in_once_and_keeps_the_link_that_was_opened(page, locked):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(f"{locked.url}#view=health")
    expect(page.get_by_role("alert")).to_be_hidden()
    page.get_by_label("Token").fill("mistyped")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not right")
    page.get_by_label("Token").fill(locked.token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Monitoring is down")
    assert page.url == f"{locked.url}#view=health" and page.evaluate("document.cookie") == ""
    assert not [address for address in addresses if "mistyped" in address or locked.token in address]
    page.context.clear_cookies()
    expect(page.get_by_role("alert")).to_contain_text("Signed out")
