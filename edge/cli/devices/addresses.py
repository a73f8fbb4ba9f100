"""What a command is told to listen to: a port, a topic or a program, in one argument and a few options."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, get_args
from urllib.parse import unquote, urlsplit

import click

from edge.core.documents import convert
from edge.core.errors import InputError
from edge.mqtt.settings import MqttSettings
from firmware_bridge.settings import SourceSettings
from firmware_bridge.timing.units import TimeUnit

Command = TypeVar("Command", bound=Callable[..., None])

FORMATS = ("frames", "witmotion", "jsonl", "csv")
"""In the order in which they are tried."""
PORT_HELP = (
    "PORT is a device file, socket://HOST:PORT, rfc2217://HOST:PORT, ble://ADDRESS, "
    "mqtt://[USER@]HOST/TOPIC (mqtts:// for TLS) or 'exec:PROGRAM ARGUMENTS'."
)

_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True)
_OPTIONS = (
    click.option("--baud", type=int, help="[default: the usual ones are tried]"),
    click.option("--format", type=click.Choice(FORMATS), help="[default: told from the bytes]"),
    click.option("--columns", metavar="t,A,B", help="Names for CSV columns. t is the device's time."),
    click.option(
        "--t-unit", type=click.Choice(get_args(TimeUnit)), help="[default: told from the pace of t]"
    ),
    click.option("--password-file", type=_FILE, help="For a broker."),
    click.option("--ca-file", type=_FILE, help="For a broker with a certificate of your own."),
)


def address_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@dataclass(frozen=True)
class Address:
    settings: SourceSettings
    given: frozenset[str] | None
    """The keys that the user has set. The others may be told from the bytes. None for a config's source."""
    broker: MqttSettings | None = None
    folder: Path = field(default_factory=Path)


def parse_address(port: str, **options: Any) -> Address:
    given = {key: value for key, value in options.items() if value is not None}
    login: dict[str, str] = {key: given.pop(key) for key in ("password_file", "ca_file") if key in given}
    if "columns" in given:
        given["columns"] = [name.strip() for name in given["columns"].split(",")]
    broker = None
    where = port.rpartition("@")[2]
    if port.startswith(("mqtt://", "mqtts://")):
        broker, location = _broker_and_topic(port, login, where)
    elif login:
        raise InputError(
            f"--{next(iter(login)).replace('_', '-')} is for a port such as mqtts://USER@HOST/TOPIC."
        )
    elif port.startswith("exec:"):
        try:
            words = shlex.split(port.removeprefix("exec:"))
        except ValueError as error:
            raise InputError(f"{port}: {error}.") from None
        # In a config, a relative path would start at the config's folder.
        location = {
            "command": [
                str(Path(w).absolute()) if w and Path(w).is_file() and ("/" in w or "." in w) else w
                for w in words
            ]
        }
    else:
        location = {"port": port}
    settings = convert({"name": "sensors", "format": "csv", **location, **given}, SourceSettings, where)
    return Address(settings, frozenset(given), broker)


def _broker_and_topic(text: str, login: dict[str, str], where: str) -> tuple[MqttSettings, dict[str, Any]]:
    scheme, _, rest = text.partition("://")
    server, _, topic = rest.partition("/")
    try:
        url = urlsplit(f"//{server}")
        keys = {"host": url.hostname or "", "port": url.port, "tls": scheme == "mqtts", **login}
    except ValueError:
        topic = ""
    if not topic:
        raise InputError(f"{where}: write it as {scheme}://HOST/TOPIC, or with USER@ and :PORT.")
    if url.password is not None:
        raise InputError(
            f"{where}: other users can see a command line. Give the password with --password-file."
        )
    keys["username"] = url.username and unquote(url.username)
    return convert(keys, MqttSettings, where), {"topic": topic}
