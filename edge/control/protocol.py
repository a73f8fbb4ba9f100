"""The control socket's protocol: one line of JSON in, one out, and the connection ends."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import msgspec

from edge.control.status import SiteStatus
from edge.core.messages import Command, Event


class _Request(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="request"):
    pass


class AskStatus(_Request, frozen=True, tag="status"):
    pass


class GiveCommand(_Request, frozen=True, tag="command"):
    target: str
    """A monitor or a group."""
    command: Command
    via: str = "the control socket"


class SendTest(_Request, frozen=True, tag="test"):
    monitor: str
    alarm: str | None


class AskProgress(_Request, frozen=True, tag="progress"):
    event: Event


Request: TypeAlias = AskStatus | GiveCommand | SendTest | AskProgress


class Reply(msgspec.Struct, frozen=True, omit_defaults=True):
    refusal: str | None = None
    report: SiteStatus | None = None
    events: list[Event] = []
    waiting_for: list[str] = []
    """Of the database, the broker and the notification channels, those that are still busy with a test."""
    problems: list[str] = []
    """What is wrong with any of them."""
    channels: dict[str, str | None] = {}
    """Those that have tried the test, with why it failed."""


@contextmanager
def short_address(path: Path) -> Iterator[str]:
    """A socket's address holds only 107 bytes, so reach it through a descriptor of its folder."""
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)
