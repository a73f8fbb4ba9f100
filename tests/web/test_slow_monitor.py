"""The page of a user's own profile, with a call button and slices that last a minute."""

from contextlib import closing

from playwright.sync_api import expect

from hil.pty_port import PtyPort
from tests.support.daemon import Daemon
from tests.support.pages import Served

PROFILE = """
slice_s = 60
channels.heat = { about = "the thermometer", stale_s = 300 }
channels.door = { about = "the door switch", stale_s = 300 }
channels.call = { about = "the call button", stale_s = inf }
observations.Heat = { kind = "bins", feature = "heat", edges = [-10, 50] }
nodes.Heat = { states = ["cold", "warm", "hot"], table = [0.8, 0.1, 0.1] }
alarms.warm = { node = "Heat", states = ["warm"], priority = "medium" }
alarms.hot = { node = "Heat", states = ["hot"] }
alarms.call = { about = "Someone is shut in", button = "call" }
"""
SITE = """
site = "store"
source = [{ name = "in", port = "in", format = "csv", timeout_s = 300 }]
monitor = [{ name = "room", source = "in", profile = "room.toml" }]
"""


def rows(times):
    return "".join(f"{t},{-20 + t / 100},0,{int(t == 1200)}\n" for t in times).encode()


def test_from_its_first_reading_to_a_call_and_a_restart(page, tmp_path):
    (tmp_path / "room.toml").write_text(PROFILE)
    view = page.locator("#view")
    with (
        closing(PtyPort(tmp_path / "in")) as port,
        Daemon(tmp_path, SITE) as daemon,
        Served("web", daemon.config) as server,
    ):
        port.write(b"t,heat,door,call\n" + rows(range(0, 50, 10)))
        page.goto(f"{server.url}#view=health")
        expect(view).to_contain_text("Readings are arriving")
        port.write(rows(range(50, 1400, 10)))
        expect(page.locator(".channel").first).to_contain_text("Working")

        page.get_by_role("link", name="Now").click()
        call = page.get_by_role("article").filter(has_text="Someone is shut in")
        expect(call.get_by_role("button")).to_contain_text(["Acknowledge", "Real or false"])
        expect(call.get_by_role("button", name="Shelve")).to_have_count(0)
        expect(page.locator("figcaption strong")).to_have_text(["Chance of warm"])
        page.clock.set_system_time("2100-01-01")
        expect(call).to_contain_text("raised at least")

        daemon.stop()
        page.get_by_role("link", name="History").click()
        page.locator(".entry.alarm", has_text="Warm").get_by_role("link", name="Black box").click()
        expect(view).to_contain_text("Unchanged: the door switch at 0")
        thermometer = page.get_by_role("figure").filter(has_text="The thermometer")
        expect(thermometer.locator(".value")).to_contain_text(["-1", "-"])
        expect(thermometer.locator(".tick").first).to_contain_text(" min")

        daemon.start()
        assert daemon.status().monitors["room"].channels["heat"].state == "silent"
