"""Finding one's way in a network that is larger than the window, in Chromium and in Firefox."""

import pytest
import tomli_w

from tests.support.firefox import evaluate_in_firefox
from tests.support.pages import Served

LONG = "a state whose name goes on for much longer than any box would like it to"
TOUR = """(async () => {
    const until = async (found) => { while (!found()) await new Promise((wake) => setTimeout(wake, 50)); };
    const all = (selector) => [...document.querySelectorAll(selector)];
    const press = (name) => all("button").find((one) => (one.ariaLabel ?? one.textContent) === name).click();
    const isInView = (node) => {
        const [box, view] = [node, all(".viewport")[0]].map((one) => one.getBoundingClientRect());
        return box.left >= view.left && box.right <= view.right
            && box.top >= view.top && box.bottom <= view.bottom;
    };
    await until(() => all(".node").length);
    const node = all("[aria-label=Sign57]")[0];
    const place = () => (({ x, y, width }) => [x, y, width])(node.getBoundingClientRect());
    const seen = { opened: all(".node").filter(isInView).length };
    seen.text_px = 13 * place()[2] / node.offsetWidth;

    const search = all("[type=search]")[0];
    search.value = "fever";
    search.dispatchEvent(new Event("input"));
    seen.found = [isInView(node), place()];
    for (let n = 0; n < 3; n++) press("Zoom in");
    seen.zoomed = [isInView(node), place()];
    for (let n = 0; n < 3; n++) press("Zoom out");
    node.querySelector("button:last-child").click();
    await until(() => all(".finding").length);
    seen.back = place();
    seen.findings = all(".finding :first-child").map((one) => one.textContent);
    seen.cut = all(".node *").filter((one) => one.scrollWidth > one.clientWidth + 1).length;
    press("Fit");
    seen.fitted = all(".node").filter(isInView).length;
    press("Retract Sign57");
    await until(() => !all(".finding").length);

    const styles = all(".legend path").map((path) => getComputedStyle(path));
    seen.line_styles = new Set(styles.map((style) => style.stroke + style.strokeDasharray)).size;
    return { ...seen, text: document.body.textContent };
})()"""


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


@pytest.mark.parametrize("engine", ["chromium", "firefox"])
def test_it_opens_legibly_and_search_zoom_and_fit_keep_the_place(request, engine, star, tmp_path):
    if engine == "firefox":
        seen = evaluate_in_firefox(star.url, TOUR, tmp_path)
    else:
        page = request.getfixturevalue("page")
        page.set_viewport_size({"width": 1366, "height": 768})
        page.goto(star.url)
        seen = page.evaluate(TOUR)
    assert seen["opened"] >= 12 and seen["text_px"] >= 11
    (is_found, before), (is_kept, zoomed) = seen["found"], seen["zoomed"]
    assert is_found and is_kept and zoomed[2] > 1.9 * before[2]
    assert seen["back"] == pytest.approx(before, abs=2)
    assert (seen["findings"], seen["cut"]) == ([f"Sign57 = {LONG}"], 0)
    assert (seen["fitted"], seen["line_styles"]) == (101, 40)
    assert "Signs of one cause" in seen["text"] and "Fever at night" in seen["text"]
