"""Sends one message through Apprise, in a process of its own: it would nearly double the daemon's memory.

The request comes on standard input, so that no process listing shows the URL. The cause of a failure goes to
standard output in our own words, since Apprise's may quote the URL.
"""

import io
import json
import logging
import re
import sys
from collections.abc import Mapping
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


if __name__ == "__main__":
    failure = send(json.load(sys.stdin.buffer))
    print(failure or "")
    sys.exit(bool(failure))
