"""History and the report on the live page, on made-up days and without a daemon."""

import shutil
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from edge.storage.alarm_reader import AlarmReader
from edge.web.live.black_box import black_box_view
from tests.support.made_up_log import WEARER, occurrence, outage, store, wearer_rows
from tests.support.pages import Served
from tests.support.released import RELEASED


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, start = tmp_path_factory.mktemp("days"), datetime.now(UTC) - timedelta(hours=23)
    night = [(60 * n, "reminder", {}) for n in range(1, 480)]
    night += [(28_800, "acknowledged", {"by": "day shift"}), (28_900, "cleared", {})]
    faults = [
        event
        for n in range(30)
        for event in occurrence(
            "wearer", "sensor_fault", start + timedelta(minutes=n), (9, "cleared", {}), priority="medium"
        )
    ]
    fall = occurrence("wearer", "fall", start + timedelta(hours=9), *night)
    crash = outage(start + timedelta(hours=20), 4)
    store(folder / "monitor.db", [*wearer_rows(start, 1), *faults, *fall, crash], ["wearer"])
    (folder / "site.toml").write_text(WEARER)
    with Served("web", folder / "site.toml") as served:
        yield served


def test_a_night_of_reminders_is_one_row_and_hours_not_worn_are_a_gap(page, server):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{server.url}#view=history")
    rows = page.locator(".entry")
    expect(rows).to_have_count(32)
    expect(rows.first).to_contain_text("Monitoring was down for 4 s")
    expect(rows.nth(1)).to_contain_text(
        "Lasted 8 h 2 min · acknowledged by day shift after 8 h · 479 reminders"
    )
    expect(page.locator(".banded figcaption")).to_have_text(["Fall", "Sensor fault"])
    plot = page.locator(".plot").first
    gap = plot.locator(".unwatched").first.bounding_box()
    assert gap["width"] / plot.bounding_box()["width"] == pytest.approx(8 / 23, abs=0.01)

    expect(page.locator("h1")).to_have_text("Flat 12, Orchard House")

    rows.nth(20).scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    page.get_by_role("link", name="Health").dispatch_event("click")  # A real one would scroll first.
    expect(rows).to_have_count(0)
    page.go_back()
    expect(rows).to_have_count(32)
    assert page.evaluate("scrollY") == place > 2000


@pytest.mark.parametrize("hours", [5.9, 23, 30 * 24])
@pytest.mark.parametrize("past_midnight_s", [120, 1800])
def test_the_labels_of_any_period_stand_apart_on_a_phone(page, server, hours, past_midnight_s):
    chart = server.json("/api/curves?monitor=wearer&last_s=3600")
    end = chart["end"] // 86_400 * 86_400 + past_midnight_s
    chart |= {"start": end - 3600 * hours, "end": end}
    page.route("**/api/curves*", lambda route: route.fulfill(json=chart))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{server.url}#view=history")
    ticks = page.locator(".plot").first.locator(".tick")
    expect(ticks.nth(1)).to_be_visible()
    boxes = [tick.bounding_box() for tick in ticks.all()]
    assert all(left["x"] + left["width"] < right["x"] for left, right in pairwise(boxes))


def test_the_page_shows_the_report_that_it_saves(page, browser, server):
    page.goto(f"{server.url}#view=report&period=week")
    report = page.locator(".report")
    expect(report).to_contain_text("Fall: once. Acknowledged after 8 h.")
    page.set_viewport_size({"width": 360, "height": 700})
    assert report.locator(".scrolls").evaluate("(table) => table.scrollWidth <= table.clientWidth")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save").click()
    with browser.new_context() as context:
        saved = context.new_page()
        saved.set_content(download.value.path().read_text())
        for part in ("figcaption", ".number", "td"):
            assert saved.locator(part).all_text_contents() == report.locator(part).all_text_contents() != []


def test_a_long_shelving_is_given_to_the_hour(page, server):
    page.goto(server.url)
    said = "async () => (await import('/static/shared/words.js')).duration(61 * 3600)"
    assert page.evaluate(said) == "2 days 13 h"


def test_the_releases_black_boxes_are_drawn_with_what_happened(tmp_path):
    shutil.copyfile(RELEASED / "monitor.db", tmp_path / "monitor.db")
    reader = AlarmReader(tmp_path / "monitor.db")
    views = [black_box_view(reader, occurrence, ()) for occurrence in reader.black_box_occurrences()]
    assert [(view.zoomed.bands[0].spans[-1].label, view.problem) for view in views] == [
        ("Stuck closed", None),
        ("Fallen", None),
    ]
    tones = {span.label: span.tone for span in views[1].zoomed.bands[0].spans}
    assert len(set(tones.values())) == len(tones) >= 3
    assert views[1].zoomed.end - views[1].zoomed.start < 20
