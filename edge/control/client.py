"""Asking a running daemon, from another process. This imports nothing of the filter."""

import socket
from pathlib import Path

import msgspec

from edge.control.protocol import AskStatus, GiveCommand, Reply, Request, short_address
from edge.control.status import SiteStatus
from edge.core.errors import InputError
from edge.core.messages import Command, Event

TIMEOUT_S = 10.0


class DaemonUnreachable(Exception):
    """Says why."""


def fetch_status(socket_path: Path, timeout_s: float = TIMEOUT_S) -> SiteStatus:
    report = ask(socket_path, AskStatus(), timeout_s).report
    assert report is not None
    return report


def send_command(socket_path: Path, target: str, command: Command, via: str) -> list[Event]:
    """`via` says in the journal how it came. A command that the daemon refuses raises InputError."""
    return ask(socket_path, GiveCommand(target, command, via)).events


def ask(socket_path: Path, request: Request, timeout_s: float = TIMEOUT_S) -> Reply:
    try:
        with socket.socket(socket.AF_UNIX) as link, short_address(socket_path) as address:
            link.settimeout(timeout_s)
            link.connect(address)
            link.sendall(msgspec.json.encode(request) + b"\n")
            with link.makefile("rb") as stream:
                reply = msgspec.json.decode(stream.readline(), type=Reply)
    except (FileNotFoundError, ConnectionRefusedError):
        raise DaemonUnreachable(
            f"the daemon is not running, or its disk cannot be written: nothing listens on {socket_path}."
        ) from None
    except PermissionError:
        raise DaemonUnreachable(f"{socket_path} is open only to the daemon's user and group.") from None
    except (OSError, msgspec.DecodeError) as error:
        raise DaemonUnreachable(f"the daemon does not answer on {socket_path}: {error}.") from None
    if reply.refusal:
        raise InputError(reply.refusal)
    return reply
