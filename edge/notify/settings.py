"""The `[[notify]]` and `[heartbeat]` tables of a config."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from edge.core.errors import InputError
from edge.core.messages import MAX_SHELVE_S, EventKind, Priority
from edge.core.secrets import read_secret

_Words = Annotated[
    tuple[Annotated[str, msgspec.Meta(pattern=r"^[^\x00]*$")], ...], msgspec.Meta(min_length=1)
]
_Seconds = Annotated[float, msgspec.Meta(ge=0.1, le=86_400)]
_Text = Annotated[str, msgspec.Meta(pattern=r"^[^\x00]+$")]
_SCHEME = "[A-Za-z0-9]{1,32}://"
_URL = re.compile(rf"{_SCHEME}(?!.*[\s,;]{_SCHEME}).+")
"""Of a list of URLs, only the first would be used, and its service would be sent the others."""


def program_name(command: Sequence[str]) -> str:
    """Without its arguments, even if they were typed as part of it: they may hold a token."""
    return Path(command[0].strip().partition(" ")[0]).name


class NotifySettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    command: _Words | None = None
    url: str | None = None
    url_file: _Text | None = None
    url_credential: _Text | None = None
    name: Annotated[str, msgspec.Meta(min_length=1, max_length=100)] | None = None
    after_s: Annotated[float, msgspec.Meta(ge=0, le=MAX_SHELVE_S)] | None = None
    events: tuple[EventKind, ...] | None = None
    monitors: tuple[str, ...] = ()
    alarms: tuple[str, ...] = ()
    min_priority: Priority = "low"
    timeout_s: _Seconds | None = None

    def __post_init__(self) -> None:
        if [self.command, self.url, self.url_file, self.url_credential].count(None) != 3:
            raise ValueError("give one of command, url, url_file and url_credential.")
        if self.url is not None and not _URL.fullmatch(self.url.strip()):
            raise ValueError('url must be one Apprise URL, such as "ntfys://ntfy.example/topic".')
        if "://" in (self.url_file or self.url_credential or ""):  # Names are logged.
            raise ValueError("url_file and url_credential name where the URL is kept. The URL itself is url.")
        if "suppressed" in (self.events or ()):
            raise ValueError('"suppressed" is only recorded. The alarm is raised when its shelving ends.')

    @property
    def kinds(self) -> tuple[EventKind, ...]:
        if self.events is not None:
            return self.events
        if self.command and self.after_s is None:  # It may be a siren that does not read its input.
            return ("raised", "reminder")
        return ("raised", "reminder", "acknowledged", "cleared")

    @property
    def time_limit_s(self) -> float:
        return self.timeout_s or (10.0 if self.command else 30.0)

    @property
    def default_name(self) -> str:
        """Holds no secret: any part of a URL but its scheme may be one."""
        if self.url:
            return self.url.strip().partition(":")[0]
        if self.command:
            return program_name(self.command)
        return Path(self.url_file or self.url_credential or "").name

    def load_url(self, folder: Path) -> str:
        url = (self.url or read_secret(folder, self.url_file, self.url_credential, "url") or "").strip()
        if not _URL.fullmatch(url):
            raise InputError(
                f"{self.url_file or self.url_credential}: must hold one Apprise URL, on one line."
            )
        return url


class HeartbeatSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    command: _Words
    every_s: _Seconds = 60.0
    timeout_s: _Seconds = 10.0


def by_name(tables: Sequence[NotifySettings]) -> dict[str, NotifySettings]:
    """Stored deliveries find their channel by this name. Like ones are numbered from the second on."""
    named: dict[str, NotifySettings] = {}
    taken, counts = {table.name for table in tables}, Counter[str]()
    for table in tables:
        name = table.name
        while name is None or (table.name is None and (name in taken or name in named)):
            counts[base := table.default_name] += 1
            name = base if counts[base] == 1 else f"{base} {counts[base]}"
        named[name] = table
    return named
