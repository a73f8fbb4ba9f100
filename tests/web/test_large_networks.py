"""Finding one's way in a network that is larger than the window, in Chromium and in Firefox."""

import pytest
import tomli_w
from playwright.sync_api import expect

from tests.support.pages import Served

LONG = "a state whose name goes on for much longer than any box would like it to"
IN_VIEW = """() => {
    const view = document.querySelector(".viewport").getBoundingClientRect();
    const holds = ({ left, right, top, bottom }) =>
        left >= view.left && right <= view.right && top >= view.top && bottom <= view.bottom;
    return [...document.querySelectorAll(".node")].filter((node) => holds(node.getBoundingClientRect())).length;
}"""


@pytest.fixture(scope="module")
def star(tmp_path_factory):
    """Shaped like Pathfinder: one lasting cause with many states, and a hundred signs."""
    cause = {"states": [f"s{n}" for n in range(40)], "parents": ["Cause@prev"], "initial": [0.025] * 40}
    sign = {"states": ["no", "yes"], "parents": ["Cause"], "rows": [{"p": [0.5, 0.5]}]}
    nodes = {"Cause": cause | {"rows": [{"copy": "Cause@prev"}]}} | {f"Sign{n}": sign for n in range(100)}
    nodes["Sign57"] = sign | {"states": ["no", LONG], "title": "Fever at night"}
    path = tmp_path_factory.mktemp("star") / "star.toml"
    path.write_text(tomli_w.dumps({"about": "Signs of one cause", "nodes": nodes}))
    with Served("model", "explore", path) as server:
        yield server


@pytest.mark.parametrize("engine", ["browser", "firefox"])
def test_it_opens_legibly_and_search_zoom_and_fit_keep_the_place(request, engine, star):
    star.json("/api/state", {"action": "reset"})
    page = request.getfixturevalue(engine).new_page(viewport={"width": 1366, "height": 768})
    page.goto(star.url)
    expect(page.get_by_text("Signs of one cause")).to_be_visible()
    node = page.get_by_role("group", name="Sign57", exact=True)
    assert page.evaluate(IN_VIEW) >= 12
    assert node.get_by_role("button").first.bounding_box()["height"] >= 16.9  # 20 px hold 13 px of text.

    page.get_by_role("searchbox").fill("fever")
    expect(node).to_be_in_viewport(ratio=0.99)
    expect(node).to_contain_text("Fever at night")
    assert node.get_by_text(LONG).evaluate("(name) => name.scrollWidth <= name.clientWidth")
    before = node.bounding_box()
    for button in ["Zoom in"] * 3:
        page.get_by_role("button", name=button).click()
    expect(node).to_be_in_viewport(ratio=0.99)
    assert node.bounding_box()["width"] > 1.9 * before["width"]
    for button in ["Zoom out"] * 3:
        page.get_by_role("button", name=button).click()
    assert node.bounding_box() == pytest.approx(before, abs=2)

    node.get_by_text(LONG).click()
    findings = page.get_by_role("group", name="Findings")
    expect(findings).to_contain_text(f"Sign57 = {LONG}")
    assert node.bounding_box() == pytest.approx(before, abs=2)
    page.get_by_role("button", name="Fit").click()
    assert page.evaluate(IN_VIEW) == 101
    findings.get_by_role("button", name="Retract Sign57").click()
    expect(findings).to_contain_text("No findings")

    styles = page.locator(".legend path").evaluate_all(
        "(paths) => paths.map(getComputedStyle).map((style) => style.stroke + style.strokeDasharray)"
    )
    assert len(set(styles)) == 40
    page.close()
