"""`edgemon model explore` in Chromium. The umbrella's beliefs are the textbook's."""

import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from playwright.sync_api import expect

from tests.support.broker import wait_until
from tests.support.command import edgemon
from tests.support.pages import Served

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def umbrella_server():
    with Served("model", "explore", EXAMPLES / "umbrella.toml") as server:
        yield server


@pytest.fixture
def umbrella(umbrella_server, page):
    umbrella_server.json("/api/state", {"action": "reset"})
    page.goto(umbrella_server.url)
    return umbrella_server


def state(page, node, name):
    return page.get_by_role("group", name=node, exact=True).locator("> button").filter(has_text=name)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def expect_slice(page, number):
    expect(page.locator("#slice")).to_have_text(f"Slice {number}")


def test_findings_and_steps_give_the_textbook_beliefs(page, umbrella):
    rain = state(page, "Rain", "yes")
    expect(rain).to_contain_text("50.0%")
    state(page, "Umbrella", "yes").click()
    expect(rain).to_contain_text("81.8%")
    press(page, "Next slice")
    expect(rain).to_contain_text("88.3%")
    page.get_by_label("Slices to advance").fill("48")
    press(page, "Advance")
    expect_slice(page, 50)
    expect(rain).to_contain_text("89.7%")

    state(page, "Umbrella", "yes").click()
    expect(rain).to_contain_text("65.9%")  # 0.3 + 0.4 × 0.896746
    press(page, "Reset")
    expect_slice(page, 1)
    expect(rain).to_contain_text("50.0%")


def test_a_finding_in_slice_0_says_how_things_began(page, umbrella):
    press(page, "Reset to slice 0")
    expect_slice(page, 0)
    state(page, "Rain", "yes").click()
    expect(state(page, "Umbrella", "yes")).to_contain_text("90.0%")
    press(page, "Next slice")
    expect_slice(page, 1)
    expect(state(page, "Rain", "yes")).to_contain_text("70.0%")


def test_the_keyboard_alone_sets_a_finding_that_lasts_one_slice(page, umbrella):
    page.get_by_label("Keep the findings").press("Space")
    seen = state(page, "Umbrella", "yes")
    for _ in range(7):  # Past the search, the zoom buttons and the states of Rain.
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(seen).to_have_attribute("aria-pressed", "true")
    expect(seen).to_be_focused()
    page.get_by_role("button", name="Next slice").press("Enter")
    expect(state(page, "Rain", "yes")).to_contain_text("62.7%")  # 0.3 + 0.4 × 0.818182
    expect(seen).to_have_attribute("aria-pressed", "false")


def test_a_long_advance_shows_progress_and_stops(page, umbrella):
    page.get_by_label("Slices to advance").fill("10000000")
    page.get_by_role("button", name="Advance").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.get_by_role("button", name="Stop").dispatch_event("click", {"detail": 2})  # Half a double click.
    with page.expect_response("**/api/curves*"):
        pass
    assert umbrella.json("/api/state")["activity"] == "advancing"
    page.keyboard.press("Enter")
    expect(page.get_by_role("progressbar")).to_be_hidden()
    stopped = umbrella.json("/api/state")
    assert stopped["activity"] == "idle" and 1 < stopped["slice"] < 10_000_000
    expect_slice(page, f"{stopped['slice']:,}")


def test_the_saved_plot_holds_the_picked_nodes(page, umbrella):
    state(page, "Umbrella", "yes").click()
    press(page, "Next slice")
    page.get_by_role("group", name="Nodes to plot").get_by_role("button", name="Umbrella").click()
    expect(page.get_by_role("img")).to_have_count(2)
    saved = {}
    for kind in ("Gnuplot", "PNG"):
        with page.expect_download() as download:
            press(page, kind)
        saved[kind] = download.value.path()
    assert saved["PNG"].read_bytes().startswith(b"\x89PNG")
    with zipfile.ZipFile(saved["Gnuplot"]) as archive:
        assert archive.namelist() == ["beliefs.plt", "beliefs.dat"]
        table = np.loadtxt(archive.open("beliefs.dat"))
    expected = [[0, 0.5, 0.55], [1, 0.818182, 1], [2, 0.883357, 1]]
    np.testing.assert_allclose(table[:, [0, 1, 3]], expected, atol=1e-6)


def test_the_findings_of_a_fall_give_fallen_whichever_sensors_they_are_from(page):
    waist = {"Jolt": "fall", "Blow": "yes", "Posture": "down", "Motion": "still"}
    feet = {"Unloading": "fall", "Load": "none", "Support": "none"}
    with Served("model", "explore", "fall") as server:
        page.goto(server.url)
        expect(page.locator("figcaption strong").first).to_have_text("Fallen")
        fallen = state(page, "Fallen", "yes")
        for findings in (waist, feet, waist | feet):
            expect(fallen).to_have_text(re.compile(r"yes<?0"))
            for node, found in findings.items():
                state(page, node, found).click()
            expect(page.locator(".finding")).to_have_count(len(findings))
            expect(fallen).to_have_text(re.compile(r"yes>?(9\d\.\d|100)%"))
            press(page, "Retract all")


def test_an_imported_network_is_static_until_it_is_linked(page):
    with Served("model", "explore", EXAMPLES / "pump.dne") as server:
        page.goto(server.url)
        state(page, "Bearing_prev", "worn").click()
        expect(state(page, "Bearing", "worn")).to_contain_text("99.9%")
        expect(page.get_by_role("button", name="Next slice")).to_be_hidden()

        press(page, "Temporal links…")
        page.get_by_label("Slice before").select_option("Bearing")
        press(page, "Apply")
        expect(page.get_by_role("dialog")).to_contain_text("runs the other way")
        page.get_by_label("Slice before").select_option("Bearing_prev")
        press(page, "Apply")
        state(page, "Bearing", "worn").click()
        page.get_by_label("Keep the findings").uncheck()
        press(page, "Advance")
        expect(state(page, "Bearing", "worn")).to_contain_text("99.0%")  # 0.999 ** 10
        expect(page.get_by_text("Bearing_prev is drawn as Bearing in the slice before")).to_be_visible()

        for button in ("Temporal links…", "Remove", "Apply"):
            press(page, button)
        expect(page.get_by_role("button", name="Next slice")).to_be_hidden()
        for button in ("Temporal links…", "Apply"):
            press(page, button)
        expect(page.get_by_label("Keep the findings")).not_to_be_checked()
        server.kill()
        expect(page.get_by_role("alert")).to_contain_text("out of date")


def test_a_file_of_findings_is_followed_paused_and_resumed(page, tmp_path):
    def write(text):
        (tmp_path / "next").write_text(text)
        (tmp_path / "next").replace(tmp_path / "days.drb")

    write("Umbrella yes\n")
    options = ["--drb", tmp_path / "days.drb", "--period", "0.05"]
    with Served("model", "explore", EXAMPLES / "umbrella.toml", *options) as server:
        page.goto(server.url)
        expect(state(page, "Rain", "yes")).to_contain_text("89.7%")
        rain = server.json("/api/curves")["graphs"][0]["curves"][0]["points"]
        assert rain[:3] == [[0, 0.5], [1, 0.81818], [2, 0.88336]]

        assert server.request("/api/state", {"action": "retract"}).status == 400
        press(page, "Pause")
        expect(page.get_by_role("button", name="Resume")).to_be_visible()
        paused_at = server.json("/api/state")["slice"]
        write("Umbrella maybe\n")
        page.wait_for_timeout(200)
        assert server.json("/api/state")["slice"] == paused_at
        press(page, "Resume")
        expect(page.get_by_role("button", name="Pause")).to_be_visible()
        state(page, "Rain", "no").click()
        expect(page.get_by_role("alert")).to_contain_text("Rain = no was not set")
        expect(page.get_by_role("alert")).to_contain_text("line 1: 'maybe' is not a state")
        press(page, "Pause")
        expect(page.get_by_role("button", name="Resume")).to_be_visible()
        expect(page.get_by_role("alert")).to_contain_text("line 1: 'maybe' is not a state")
        write("Umbrella no\n")
        press(page, "Resume")
        expect(state(page, "Umbrella", "no")).to_have_attribute("aria-pressed", "true")
        expect(page.get_by_role("alert")).to_be_empty()


def test_names_stay_text_and_impossible_findings_change_nothing(page, tmp_path):
    markup = '<img src=x onerror="alert(1)">'
    lamp = {"states": ["__proto__", markup], "parents": [f"{markup}@prev"], "initial": [1, 0]}
    nodes = {markup: lamp | {"table": [[0, 1], [1, 0]], "title": markup, "about": f"See {markup}"}}
    (tmp_path / "blink.toml").write_text(tomli_w.dumps({"nodes": nodes}))
    with Served("model", "explore", tmp_path / "blink.toml") as server:
        page.goto(server.url)
        before = page.locator(".node").bounding_box()
        state(page, markup, "__proto__").click()
        expect(page.get_by_role("alert")).to_contain_text(f"{markup} = __proto__ was not set")
        assert page.locator(".node").bounding_box() == before
        expect(state(page, markup, markup)).to_contain_text("100%")
        state(page, markup, markup).click()
        press(page, "Advance")
        expect(page.get_by_role("alert")).to_contain_text("Stopped at slice 1")
        press(page, f"About {markup}")
        expect(page.get_by_role("dialog")).to_contain_text(f"See {markup}")
        expect(page.locator("img")).to_have_count(0)


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ({"action": "find", "node": "Snow", "state": "yes"}, 'no node "Snow"'),
        ({"action": "find", "node": "Rain", "state": "yess"}, 'Did you mean "yes"'),
        ({"action": "advance", "slices": 0, "keep_findings": True}, ">= 1"),
        ({"action": "resume", "period_s": 1}, "--drb"),
        ({"action": "link", "links": [["Rain", "Umbrella"]]}, "already has a link"),
        ({"action": "plot", "nodes": ["Snow"]}, 'no node "Snow"'),
        ({"action": "dance"}, "dance"),
        pytest.param(b"[" * 100_000, "not valid JSON", id="nested"),
        pytest.param(b" " * 270_000, "larger than", id="large"),
    ],
)
def test_a_bad_action_is_refused_with_its_cause(umbrella_server, action, cause):
    umbrella_server.json("/api/state", {"action": "reset"})
    before = umbrella_server.json("/api/state")
    response = umbrella_server.request("/api/state", action)
    assert response.status == 400 and cause in response.text
    assert umbrella_server.json("/api/state") == before


def test_a_long_run_is_plotted_in_few_points(umbrella_server):
    umbrella_server.json("/api/state", {"action": "reset"})
    umbrella_server.json("/api/state", {"action": "find", "node": "Umbrella", "state": "yes"})
    umbrella_server.json("/api/state", {"action": "advance", "slices": 5000, "keep_findings": False})
    wait_until(lambda: umbrella_server.json("/api/state")["activity"] == "idle")
    points = umbrella_server.json("/api/curves")["graphs"][0]["curves"][0]["points"]
    assert len(points) < 1700 and [1, 0.81818] in points and points[-1] == [5001, 0.5]


def test_a_link_that_makes_nothing_temporal_is_refused(tmp_path):
    coin = {"states": ["heads", "tails"], "table": [0.5, 0.5]}
    (tmp_path / "coins.toml").write_text(tomli_w.dumps({"nodes": {"A": coin, "B": coin}}))
    result = edgemon("model", "explore", tmp_path / "coins.toml", "--link", "A=B", timeout=60)
    assert result.returncode == 2 and "No node depends on A" in result.stderr


def test_a_period_must_be_a_time():
    result = edgemon("model", "explore", EXAMPLES / "umbrella.toml", "--drb", "x.drb", "--period", "nan")
    assert result.returncode == 2 and "0.01 to 86400 seconds" in result.stderr
