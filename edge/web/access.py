"""Who may use a page: the address that it listens on, the names that it goes by, and its token."""

import ipaddress
import os
import re
import secrets
import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from edge.core.documents import read_text
from edge.core.errors import InputError

MIN_TOKEN_LENGTH = 16


@dataclass(frozen=True)
class Access:
    host: str
    port: int
    names: frozenset[str]
    """What a Host header may say, besides a loopback address and the address that the request came to."""
    token: str | None = field(repr=False)


def checked_access(host: str, port: int, token_file: Path | None, names: Sequence[str]) -> Access:
    for name in names:
        if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
            raise InputError(f'--allow-host "{name}": give a bare name, such as edgemon.example.org.')
    if token_file is None and (names or not is_loopback(host)):
        option = f"--allow-host {names[0]}" if names else f"--host {host}"
        raise InputError(
            f"{option} opens the page to other machines, so it needs a token. "
            "Add --token-file FILE; a missing file is made, with a random token."
        )
    machine = socket.gethostname()
    own_names = () if is_loopback(host) else (host, machine, f"{machine.partition('.')[0]}.local")
    known = frozenset(name.lower() for name in (*own_names, *names))
    return Access(host, port, known, _token_in(token_file) if token_file else None)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _token_in(path: Path) -> str:
    with suppress(FileExistsError), open(path, "x", opener=lambda p, flags: os.open(p, flags, 0o600)) as file:
        file.write(f"{secrets.token_urlsafe(18)}\n")
    token = read_text(path).strip()
    if not re.fullmatch(rf"[!-~]{{{MIN_TOKEN_LENGTH},256}}", token):
        raise InputError(
            f"{path}: a token is one word of {MIN_TOKEN_LENGTH} to 256 ASCII characters. "
            "Delete the file to have a random one made."
        )
    return token
