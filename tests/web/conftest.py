import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.daemon import Gauge

PATIENCE_MS = 30_000
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


# Playwright's event loop would get in the way of later tests' own, so it ends with each module.
@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.fail("Chromium is not installed: run `make test`, or `apt-get install chromium`")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def page(browser):
    """Fails the test on a script's error, a breach of the content policy or a request to another host."""
    with browser.new_context() as context:
        opened, faults = context.new_page(), []
        opened.on("pageerror", faults.append)
        opened.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        opened.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        yield opened
        assert faults == []


@pytest.fixture
def gauge(tmp_path):
    with closing(Gauge(tmp_path / "gauge")) as device:
        yield device
