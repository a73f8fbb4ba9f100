"""`edgemon web` in Chromium, against the real daemon."""

import re
import signal
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect

from tests.support.broker import Broker, wait_until
from tests.support.daemon import Daemon, Gauge, tank_config
from tests.support.pages import Served
from tests.support.tank import HIGH, LOW

MARKUP = '<img src=x onerror="alert(1)">'
SECOND_TAP = """async (button) => {
    button.scrollIntoView({ block: "center" });
    const { x, y, height } = button.getBoundingClientRect();
    const gone = new Promise((wake) => new MutationObserver(() => button.isConnected || wake())
        .observe(document.body, { childList: true, subtree: true }));
    button.click();
    await gone;
    return document.elementFromPoint(x + 20, y + height / 2)?.closest("a, button")?.textContent ?? null;
}"""


@contextmanager
def site(folder, config):
    with Daemon(folder, config) as daemon, Served("web", daemon.config) as server:
        yield daemon, server


@pytest.fixture(scope="module")
def calm_site(tmp_path_factory):
    """For tests that leave it as they found it."""
    folder = tmp_path_factory.mktemp("calm")
    with closing(Gauge(folder / "gauge")), site(folder, tank_config(folder)) as running:
        yield running


@pytest.fixture
def calm(calm_site, page):
    page.goto(calm_site[1].url)
    expect_banner(page, "All is well")
    return calm_site


def expect_banner(page, title):
    expect(page.locator("#banner h2")).to_have_text(title)


def expect_nothing_live(page, title):
    expect_banner(page, title)
    expect(page.locator("#view > div:last-child")).to_have_text("")
    expect(page.locator("#top")).to_contain_text("Not live")
    assert page.title().startswith(title)


def leak(daemon):
    return daemon.status().monitors["tank"].alarms["leak"]


def test_an_alarm_is_acknowledged_and_shelved_by_keyboard_and_found_in_history(page, gauge, tmp_path):
    with site(tmp_path, tank_config(tmp_path, monitor='alarms.leak.about = "It leaks"')) as (daemon, server):
        page.goto(server.url)
        expect_banner(page, "All is well")
        gauge.level = LOW
        expect_banner(page, "Alarm")
        card = page.get_by_role("article")
        expect(card).to_contain_text("The level is low")
        expect(page.get_by_role("figure")).to_contain_text("raise at 88%")

        for _ in range(6):  # Past four tabs and the monitor's link.
            page.keyboard.press("Tab")
        for _ in range(2):
            with page.expect_response("**/api/now*"):
                pass
        expect(page.get_by_role("button", name="Acknowledge")).to_be_focused()
        page.keyboard.press("Enter")
        expect(card).to_contain_text("Active, acknowledged")
        expect(card).to_be_focused()
        expect_banner(page, "Alarm")
        assert leak(daemon).acknowledged

        expect(page.get_by_role("button", name="Shelve")).to_be_enabled()
        for key in ("Tab", "Tab", "Enter", *["Shift+Tab"] * 4, "Enter"):
            page.keyboard.press(key)
        expect(card).to_contain_text(re.compile(r"shelved until .*\d:\d\d.* \(1 h more\)"))
        assert 3500 < leak(daemon).shelved_for_s <= 3600
        gauge.level = HIGH
        expect_banner(page, "Needs attention")
        page.get_by_role("button", name="Unshelve").click()
        expect_banner(page, "All is well")

        daemon.stop()
        expect_nothing_live(page, "Monitoring is down")
        page.get_by_role("link", name="History").click()
        expect(page.locator(".entry h3")).to_have_text(["Monitoring was stopped", "Leak · tank"])
        page.get_by_role("button", name="Events").click()
        told = ["raised", "acknowledged by someone on the page", ": shelved", "cleared", "unshelved"]
        expect(page.locator(".entry li")).to_contain_text(told)
        expect(page.get_by_role("img", name="Chance of leak")).to_be_visible()
        page.get_by_role("link", name="Black box").click()
        expect(page.get_by_role("list", name="What happened")).to_contain_text(re.compile("Sound.*Leaking"))
        page.get_by_role("button", name="All of it").click()
        graphs = page.get_by_role("img")
        expect(graphs.nth(1)).to_have_accessible_name(re.compile("evel.*: from 10 to 90"))
        # 0.896746 is where the textbook's belief settles.
        expect(graphs.first).to_have_attribute("aria-label", "Chance of leak: from 6% to 90%")

        page.get_by_role("link", name="History").click()
        page.get_by_label("Period").select_option("Between dates")
        page.get_by_label("From").fill("2001-01-01")
        page.get_by_label("To", exact=True).fill("2001-01-02")
        expect(page.get_by_text("Nothing was logged in this period")).to_be_visible()


def test_a_killed_daemon_leaves_its_alarm_as_last_known_and_comes_back(page, gauge, tmp_path):
    gauge.level = LOW
    with site(tmp_path, tank_config(tmp_path)) as (daemon, server):
        page.goto(server.url)
        expect_banner(page, "Alarm")
        wait_until(lambda: daemon.query("SELECT * FROM events"))
        daemon.kill()
        expect_nothing_live(page, "Monitoring is down")
        expect(page.locator("#banner")).to_contain_text("There was an alarm when contact was lost. tank")
        page.reload()
        expect(page.locator("#banner")).to_contain_text("tank: leak (active, not acknowledged)")
        daemon.start()
        expect(page.get_by_role("button", name="Acknowledge")).to_be_visible()

        stale = {"command": "acknowledge", "alarm": "leak", "occurrence": "an earlier one"}
        assert server.request("/api/command", {"monitor": "tank", "command": stale}).status == 400
        assert (
            server.request("/api/command", {"monitor": "tank", "command": {"command": "relearn"}}).status
            == 400
        )
        page.route("**/api/command", lambda route: route.abort())
        page.get_by_role("button", name="Acknowledge").click()
        expect(page.locator("#view")).to_contain_text("may not have arrived")
        assert not leak(daemon).acknowledged

        server.kill()
        expect_nothing_live(page, "No connection")


def test_a_carer_acknowledges_by_name_with_a_double_tap_and_marks_the_alarm(page, gauge, tmp_path):
    gauge.level = LOW
    page.set_viewport_size({"width": 360, "height": 700})
    with site(tmp_path, tank_config(tmp_path, more='[[notify]]\ncommand = ["false"]')) as (daemon, server):
        page.goto(server.url)
        page.get_by_role("button", name="Give your name").click()
        page.get_by_label("Your name").fill(MARKUP)
        page.keyboard.press("Enter")
        page.reload()
        card = page.get_by_role("article").filter(has_text="The level is low")
        assert card.get_by_role("button", name="Acknowledge").evaluate(SECOND_TAP) is None
        expect(card).to_contain_text(f"Acknowledged by {MARKUP} after")

        card.get_by_role("button", name="Real or false").click()
        page.get_by_label("Note").fill("It was drained")
        page.get_by_role("button", name="False alarm").click()
        expect(card).to_contain_text(f"Marked a false alarm by {MARKUP}: “It was drained”")
        marked = daemon.query("SELECT verdict, note FROM events WHERE event = 'marked'")
        assert marked == [("false", "It was drained")] and page.locator("img").count() == 0

        page.get_by_role("link", name="Health").click()
        expect(page.locator(".channel")).to_have_text(re.compile(r"Working · [\d.]+ a second10$"))
        expect(page.locator("#view")).to_contain_text(re.compile("false: (trying again|failing)"))


def test_a_chattering_alarm_says_why_it_stays_on(page, gauge, tmp_path):
    gauge.level = LOW
    with site(tmp_path, tank_config(tmp_path).replace("limit = 1000", "limit = 1")) as (_, server):
        page.goto(server.url)
        expect(page.get_by_role("article")).to_contain_text("come and gone so often")
        gauge.level = HIGH
        expect(page.get_by_role("article")).to_contain_text(re.compile("gone now, and it clears in [45] min"))


def test_a_hung_daemon_is_not_taken_for_a_calm_one(page, calm):
    daemon, server = calm
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        expect_nothing_live(page, "Monitoring is down")
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    expect_banner(page, "All is well")
    assert None in [
        y for _, y in server.json("/api/now")["cards"][0]["chart"]["graphs"][0]["curves"][0]["points"]
    ]


def test_a_connection_that_goes_quiet_is_noticed(page, calm_site):
    page.clock.install()
    page.goto(calm_site[1].url)
    expect_banner(page, "All is well")
    with page.expect_request("**/api/now*"):
        page.route("**/api/now*", lambda route: None)
    page.clock.run_for(4000)
    expect_nothing_live(page, "No connection")


def test_an_answer_that_cannot_be_drawn_does_not_leave_the_last_one_standing(page, calm):
    page.route("**/api/now*", lambda route: route.fulfill(json={"headline": {}}))
    expect_nothing_live(page, "This page has failed")


def test_a_phone_that_wakes_shows_nothing_old(page, calm):
    wake = """() => {
        const anHourLater = Date.now() + 3600_000;
        Date.now = () => anHourLater;
        document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
        return document.querySelector("#banner h2").textContent;
    }"""
    assert page.evaluate(wake) == "No connection"


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("history?since=yesterday", "since"),
        ("history?since=2020-01-02T00:00:00Z&until=2020-01-01T00:00:00Z", "end after it begins"),
        ("history?last_s=nan", "last_s"),
        ("curves?monitor=tank&last_s=3e6", "up to a month"),
        ("black-box?occurrence='%20OR%201=1--", "no black box"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(calm_site, path, cause):
    response = calm_site[1].request(f"/api/{path}")
    assert response.status == 400 and cause in response.text


def test_names_stay_text_and_health_follows_sensor_and_broker(page, gauge, tmp_path):
    gauge.level = LOW
    page.set_viewport_size({"width": 360, "height": 700})
    with Broker(tmp_path) as broker:
        config = tank_config(tmp_path, broker, monitor=f"alarms.leak.about = '{MARKUP}'")
        for name in ('site = "works"', 'name = "tank"', 'name = "gauge"', 'source = "gauge"'):
            config = config.replace(name, f"{name.split()[0]} = '{MARKUP}'")
        with site(tmp_path, config) as (daemon, server):
            page.goto(server.url)
            expect(page.get_by_role("article").get_by_role("heading")).to_have_text(MARKUP)
            wait_until(lambda: daemon.query("SELECT occurrence FROM black_boxes"))
            for link, text in [
                ("Details", "Belief in Tank"),
                ("Black box", f"{MARKUP} · "),
                ("History", f"beliefs of {MARKUP}"),
                ("Report", f"Report on {MARKUP}"),
                ("Health", f"{MARKUP}: sending"),
            ]:
                page.get_by_role("link", name=link).first.click()
                expect(page.locator("#view")).to_contain_text(text)
                assert page.locator("img").count() == 0
                assert page.evaluate("document.documentElement.scrollWidth") == 360
                assert min(page.locator("a").evaluate_all("(all) => all.map((a) => a.offsetHeight)")) >= 44
                assert page.locator("h1").evaluate("(name) => name.scrollWidth <= name.clientWidth")

            expect(page.locator("#view")).to_contain_text("Broker: connected")
            gauge.silent = True
            broker.stop()
            expect(page.locator("#view")).to_contain_text("Broker: not connected")
            expect(page.locator("#view")).to_contain_text("silent for")
            expect(page.locator(".channel")).to_contain_text("Silent")
            expect(page.locator("#view")).to_contain_text("Some parts do not work")
            [card] = server.json("/api/now")["cards"]
            assert (card["blindness"], card["beliefs"]) == ("No signal from the sensors", [])


def test_five_hundred_monitors_show_the_worst_first_and_can_be_searched(page, tmp_path):
    (tmp_path / "levels.drb").write_text("Level high\n")
    (tmp_path / "low.drb").write_text("Level low\n")
    tank_config(tmp_path)
    config = 'site = "works"\n' + "".join(
        f"""
        [[source]]
        name = "{name}"
        format = "drb"
        path = "{name}.drb"
        interval_s = {interval_s}

        [[monitor]]
        name = "tank{{unit}}"
        units = "{units}"
        source = "{name}"
        column_pattern = "{{channel}}"
        profile = "tank.toml"
        """
        for name, units, interval_s in [("levels", "1-493", 5), ("low", "494-500", 0.2)]
    )
    with site(tmp_path, config) as (daemon, server):
        page.goto(server.url)
        expect_banner(page, "Alarms on 7 monitors")
        expect(page.locator(".tile").first).to_contain_text("tank494")
        search = page.get_by_role("searchbox")
        search.press_sequentially("tank25")
        expect(page.locator(".tile")).to_have_count(11)
        with page.expect_response("**/api/now*"):
            pass
        expect(search).to_be_focused()

        page.get_by_role("button", name="Acknowledge these 5").click()
        expect(page.get_by_role("button", name="Acknowledge these 2")).to_be_enabled()
        waiting = [
            m for m in daemon.status().monitors.values() if not all(a.acknowledged for a in m.alarms.values())
        ]
        assert len(waiting) == 2
        page.get_by_role("link", name="tank257").click()
        expect(page.locator("#view")).to_contain_text("Belief in Tank")
