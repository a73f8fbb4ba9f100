"""Debian's Firefox through WebDriver BiDi. Playwright drives only its own build."""

import json
import re
import shutil
import subprocess
from contextlib import ExitStack

import pytest
from websockets.sync.client import connect

OFFLINE = 'user_pref("network.dns.disabled", true);\nuser_pref("network.proxy.type", 0);\n'


def evaluate_in_firefox(url, expression, folder):
    """The value of `expression` on the page at `url`, in a window of 1366 by 768."""
    if (program := shutil.which("firefox-esr")) is None:
        pytest.fail("Firefox is not installed: run `make test`, or `apt-get install firefox-esr`")
    (folder / "user.js").write_text(OFFLINE)
    command = [program, "--headless", "--profile", folder, "--remote-debugging-port", "0", "about:blank"]
    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        stack.callback(process.kill)
        address = next(found[0] for line in process.stderr if (found := re.search(r"ws://\S+", line)))
        link = stack.enter_context(connect(f"{address}/session", proxy=None, open_timeout=60))

        def call(method, **params):
            link.send(json.dumps({"id": 1, "method": method, "params": params}))
            reply = json.loads(link.recv(120))
            assert reply["type"] == "success", reply
            return reply["result"]

        call("session.new", capabilities={})
        context = call("browsingContext.create", type="tab")["context"]
        call("browsingContext.setViewport", context=context, viewport={"width": 1366, "height": 768})
        call("browsingContext.navigate", context=context, url=url, wait="complete")
        expression = f"({expression}).then(JSON.stringify)"
        outcome = call(
            "script.evaluate", expression=expression, target={"context": context}, awaitPromise=True
        )
        assert outcome["type"] == "success", outcome
        return json.loads(outcome["result"]["value"])
