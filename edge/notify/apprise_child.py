"""Sends messages through Apprise, in a process of its own: it would nearly double the daemon's memory.

Loading Apprise takes seconds on a small device, so that is done once, and each message is sent by a fork.
Standard input is a socket that hands over another for each request, so no process listing shows a URL.
The answer is the cause of a failure in our own words, since Apprise's may quote the URL.
"""

import io
import json
import logging
import os
import re
import signal
import socket
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

# Each service has its own words for a priority. The first that it knows is taken.
_PRIORITY_WORDS = {"urgent": ("emergency", "max", "critical", "urgent", "high"), "high": ("high",)}
_MAIL_HEADERS = {"X-Priority": "1", "Importance": "high"}
_CAUSES = {
    r"\berror=(\d{3})\b": "the service answered with HTTP status {}",
    r"(?i)certificate": "the service's certificate is not trusted; check this device's clock",
    r"(?i)authenticat": "the service refused the login",
    r"(?i)timed out": "the service did not answer in time",
    r"(?i)connection error": "the service cannot be reached",
}
INVALID = "Apprise does not accept the URL"


def service_for(url: str, priority: str, page_url: str | None) -> Any:
    """None if the URL is not valid. What the URL itself sets is left as it is."""
    from apprise import Apprise, AppriseAsset
    from apprise.plugins import N_MGR, url_to_dict

    if not (arguments := url_to_dict(url)):  # type: ignore[no-untyped-call]
        return None
    plugin = N_MGR[arguments["schema"]]
    choices = plugin.template_args.get("priority", {}).get("values", ())
    known = choices.values() if isinstance(choices, Mapping) else choices
    if word := next((word for word in _PRIORITY_WORDS.get(priority, ()) if word in known), None):
        arguments.setdefault("priority", word)
    if priority in _PRIORITY_WORDS and arguments["schema"].startswith("mailto"):
        arguments["headers"] = _MAIL_HEADERS | arguments.get("headers", {})
    if page_url and "click" in plugin.template_args:
        arguments.setdefault("click", page_url)
    # Without images, which a phone would fetch from a third party.
    asset = AppriseAsset(app_id="edgemon", app_desc="edgemon", image_url_mask="", image_url_logo="")
    return Apprise.instantiate(arguments, asset=asset)


def send(request: Mapping[str, Any]) -> str | None:
    """Why it failed. A request without a body only checks the URL."""
    try:
        from apprise import Apprise
    except ImportError:
        return 'Apprise is not installed: install edgemon with the extra "notify"'
    details = io.StringIO()
    logging.basicConfig(stream=details, level=logging.DEBUG, format="%(levelname)s %(message).300s")
    service = service_for(request["url"], request.get("priority", "low"), request.get("page_url"))
    if service is None:
        return INVALID
    if "body" not in request or Apprise(service).notify(
        request["body"], request["title"], request["type"], body_format="text"
    ):
        return None
    errors = "\n".join(re.findall(r"^(?:WARNING|ERROR|DEBUG Socket Exception).*", details.getvalue(), re.M))
    causes = (
        cause.format(*found.groups()) for key, cause in _CAUSES.items() if (found := re.search(key, errors))
    )
    return next(causes, "the service did not take the message")


def answer(link: socket.socket) -> None:
    with link.makefile("rb") as requests:
        request = json.loads(requests.readline())
    signal.setitimer(signal.ITIMER_REAL, request["timeout_s"])  # It ends this fork, wherever that hangs.
    link.sendall(f"{send(request) or ''}\n".encode())


def serve(control: socket.socket) -> None:
    """Until the daemon has gone."""
    with suppress(ImportError):  # Each answer then says so.
        from apprise.plugins import N_MGR

        N_MGR.load_modules()  # type: ignore[no-untyped-call]
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel reaps the forks.
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as link:
            if os.fork() == 0:
                try:
                    control.close()
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    answer(link)
                finally:
                    os._exit(0)


if __name__ == "__main__":
    serve(socket.socket(fileno=0))
