"""The two ways to send a message. Each call blocks, and returns why it failed or None."""

import sys
from pathlib import Path

import msgspec

from edge.core.errors import InputError
from edge.notify import wording
from edge.notify.backlog import Message
from edge.notify.program import Program
from edge.notify.settings import NotifySettings

_APPRISE_TYPES = {"raised": "failure", "reminder": "failure", "cleared": "success"}


class CommandSender:
    def __init__(self, settings: NotifySettings, folder: Path) -> None:
        self.program = Program(settings.command or (), folder, settings.time_limit_s)

    def check(self) -> str | None:
        return None if self.program.exists else "cannot be started: there is no such program"

    def send(self, message: Message, now_s: float) -> str | None:
        return self.program.run(wording.as_json(message, now_s))


class UrlSender:
    def __init__(self, settings: NotifySettings, folder: Path, page_url: str | None = None) -> None:
        self._settings, self._folder, self._page_url = settings, folder, page_url
        command = (sys.executable, "-P", str(Path(__file__).with_name("apprise_child.py")))
        self.program = Program(command, folder, settings.time_limit_s, explains=True)

    def check(self) -> str | None:
        """Nothing is sent."""
        return self._run({})

    def send(self, message: Message, now_s: float) -> str | None:
        event = message.event
        is_call = event.event in ("raised", "reminder")
        return self._run(
            {
                "title": wording.title(message, now_s),
                "body": wording.body(message, now_s, self._page_url),
                "type": _APPRISE_TYPES.get(event.event, "info"),
                "priority": event.priority if is_call else "low",  # Good news need not wake anyone.
                "page_url": self._page_url,
            }
        )

    def _run(self, request: dict[str, str | None]) -> str | None:
        try:  # Read each time, so that a new token needs no restart.
            url = self._settings.load_url(self._folder)
        except InputError as error:
            return str(error).rstrip(".")
        return self.program.run(msgspec.json.encode(request | {"url": url}))
