"""The two ways to send a message. Each call blocks, and returns why it failed or None."""

from pathlib import Path

from edge.core.errors import InputError
from edge.notify import wording
from edge.notify.apprise_process import AppriseProcess
from edge.notify.backlog import Message
from edge.notify.program import Program
from edge.notify.settings import NotifySettings

_APPRISE_TYPES = {"raised": "failure", "reminder": "failure", "cleared": "success"}


class CommandSender:
    def __init__(self, settings: NotifySettings, folder: Path) -> None:
        self._program = Program(settings.command or (), folder, settings.time_limit_s)

    def check(self) -> str | None:
        return None if self._program.exists else "cannot be started: there is no such program"

    def send(self, message: Message, now_s: float) -> str | None:
        return self._program.run(wording.as_json(message, now_s))

    def kill(self) -> None:
        self._program.kill()


class UrlSender:
    def __init__(
        self, settings: NotifySettings, folder: Path, apprise: AppriseProcess, page_url: str | None = None
    ) -> None:
        self._settings, self._folder, self._apprise, self._page_url = settings, folder, apprise, page_url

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

    def kill(self) -> None:
        self._apprise.kill()

    def _run(self, request: dict[str, str | None]) -> str | None:
        try:  # Read each time, so that a new token needs no restart.
            url = self._settings.load_url(self._folder)
        except InputError as error:
            return str(error).rstrip(".")
        return self._apprise.ask(request | {"url": url}, self._settings.time_limit_s)
