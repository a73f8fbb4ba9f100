"""The `[mqtt]` table of a config, and the secrets that it points to."""

import ipaddress
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from edge.core.errors import InputError
from edge.core.secrets import read_secret


class MqttSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    host: str = "127.0.0.1"
    port: Annotated[int, msgspec.Meta(ge=1, le=65_535)] | None = None
    protocol: Literal["5", "3.1.1", 5] = "5"
    tls: bool | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    username: str | None = None
    password_file: str | None = None
    password_credential: str | None = None
    client_id: Annotated[str, msgspec.Meta(min_length=1, max_length=128)] | None = None
    keepalive_s: Annotated[int, msgspec.Meta(ge=2, le=3600)] = 20
    belief_interval_s: Annotated[float, msgspec.Meta(ge=0, le=86_400)] = 1.0
    home_assistant: bool = False
    discovery_prefix: str = "homeassistant"

    def __post_init__(self) -> None:
        if not self.host or set(self.host) & set(" /@") or self.host.count(":") == 1:
            raise ValueError("host is a bare name or address. The port and the user have keys of their own.")
        if self.tls is False and (self.ca_file or self.cert_file):
            raise ValueError("tls = false leaves the certificates unused. Remove one or the other.")
        if self.client_id and not self.client_id.isprintable():
            raise ValueError("client_id must be printable text.")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file.")
        if self.password_file and self.password_credential:
            raise ValueError("give password_file or password_credential, not both.")
        if (self.password_file or self.password_credential) and not self.username:
            raise ValueError("a password needs a username.")
        if not re.fullmatch(r"[\w-]+(/[\w-]+)*", self.discovery_prefix):
            raise ValueError("discovery_prefix is letters, digits, - and _, with / only between them.")

    @property
    def uses_tls(self) -> bool:
        if self.tls is not None:
            return self.tls
        return bool(self.ca_file or self.cert_file) or not _is_loopback(self.host)

    @property
    def tcp_port(self) -> int:
        return self.port or (8883 if self.uses_tls else 1883)

    @property
    def address(self) -> str:
        return f"{self.host}:{self.tcp_port}"


@dataclass(frozen=True)
class Credentials:
    password: str | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None


def load_credentials(settings: MqttSettings, folder: Path) -> Credentials:
    return Credentials(load_password(settings, folder), load_tls(settings, folder))


def load_password(settings: MqttSettings, folder: Path) -> str | None:
    return read_secret(folder, settings.password_file, settings.password_credential, "password")


def load_tls(settings: MqttSettings, folder: Path) -> ssl.SSLContext | None:
    if not settings.uses_tls:
        return None
    names = (settings.ca_file, settings.cert_file, settings.key_file)
    authority, certificate, key = (folder / name if name else None for name in names)
    try:
        context = ssl.create_default_context(cafile=authority)
    except OSError as error:
        raise InputError(f"{authority}: cannot be used as ca_file: {error.strerror}.") from None
    try:
        if certificate:
            context.load_cert_chain(certificate, key, password="")  # Never prompt for a passphrase.
    except OSError as error:
        raise InputError(
            f"{certificate}: cannot be used as cert_file: {error.strerror}. "
            "It and its key must be PEM files that match, with no passphrase."
        ) from None
    return context


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
