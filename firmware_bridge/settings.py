"""One `[[source]]` table of a config."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, TypeAlias
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta

from firmware_bridge.modbus.registers import Register, unit_numbers
from firmware_bridge.timing.units import TimeUnit as TimeUnit

MAX_CHANNELS = 4096
MAX_SECONDS = 86_400
TIME_COLUMN = "t"
TAG = "tag"
"""How `where` names the word that leads a line of text."""

StreamFormat: TypeAlias = Literal["frames", "csv", "jsonl"]
"""Those that edgemon can also send."""
Seconds: TypeAlias = Annotated[float, Meta(ge=0.01, le=MAX_SECONDS)]
Condition: TypeAlias = str | float | bool | tuple[str | float | bool, ...]

_LOCATIONS = ("port", "topic", "command", "path")
_SERIAL_KEYS = ("port", "baud", "parity", "stop_bits")
_STREAM_KEYS = (*_SERIAL_KEYS, "topic", "command", "on_change")
_TEXT_KEYS = (*_STREAM_KEYS, "columns", "t_unit", "fields", "where")
_MODBUS_KEYS = ("units", "registers", "interval_s", "reply_timeout_s", "pause_s", "max_registers")
_KEYS_OF_FORMAT = {
    "frames": _STREAM_KEYS,
    "csv": _TEXT_KEYS,
    "jsonl": (*_TEXT_KEYS, "rows"),
    "witmotion": _STREAM_KEYS,
    "modbus": (*_SERIAL_KEYS, "command", *_MODBUS_KEYS),
    "modbus-tcp": ("port", "command", *_MODBUS_KEYS),
    "drb": ("path", "interval_s"),
}
_URL_FORMS = {
    "socket": "socket://HOST:PORT",
    "rfc2217": "rfc2217://HOST:PORT",
    "ble": "ble://AA:BB:CC:DD:EE:FF",
}


class SourceSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    port: str = ""
    format: Literal["frames", "csv", "jsonl", "witmotion", "modbus", "modbus-tcp", "drb"] = "frames"
    baud: Annotated[int, Meta(ge=50, le=12_000_000)] = 115_200
    parity: Literal["none", "even", "odd"] = "none"
    stop_bits: Literal[1, 2] = 1
    timeout_s: Seconds | None = None
    """The silence after which the source counts as dead. By default it follows the format and the link."""
    columns: tuple[str, ...] = ()
    t_unit: TimeUnit = "s"
    units: str | tuple[int, ...] = ()
    registers: dict[str, Register] = {}
    interval_s: Seconds = 1.0
    reply_timeout_s: Seconds | None = None
    pause_s: Annotated[float, Meta(ge=0, le=60)] = 0.0
    max_registers: Annotated[int, Meta(ge=1, le=125)] = 125
    path: str = ""
    topic: str = ""
    command: tuple[str, ...] = ()
    rows: str = ""
    where: dict[str, Condition] = {}
    fields: dict[str, str] = {}
    on_change: bool | None = None
    """It sends only when something happens, as a button does. By default it follows from its channels."""

    def __post_init__(self) -> None:
        self._refuse_keys_of_other_formats()
        self._check_location()
        if self.is_modbus:
            self._check_registers()
        if len(self.channels or ()) > MAX_CHANNELS:
            raise ValueError(f"has more than {MAX_CHANNELS} channels. Spread them over several ports.")
        if self.columns:
            self._check_columns()
        if self.format == "csv" and self.where.keys() - {TAG}:
            raise ValueError(f'where: a line of text is chosen by its first word. Write where.{TAG} = "A".')

    @property
    def link(self) -> str:
        """What carries it: device, socket, rfc2217, ble, topic, command or path."""
        if self.port:
            return self.port.partition("://")[0].lower() if "://" in self.port else "device"
        return next(key for key in _LOCATIONS if getattr(self, key))

    @property
    def location(self) -> str:
        """For messages. A command's arguments are left out, since they may hold a secret."""
        if self.topic or self.command:
            return f'topic "{self.topic}"' if self.topic else f'the command "{self.command[0]}"'
        return self.port or self.path

    @property
    def is_modbus(self) -> bool:
        return self.format in ("modbus", "modbus-tcp")

    @property
    def channels(self) -> tuple[str, ...] | None:
        """The channels that it will give, or None when only the device can tell."""
        if self.is_modbus:
            return tuple(
                f"{name}_{unit}" for name, entry in self.registers.items() for unit in self.units_with(entry)
            )
        return tuple(name for name in (*self.columns, *self.fields) if name != TIME_COLUMN) or None

    @property
    def gives_slices(self) -> bool:
        """Whether each read is a slice of findings, even an empty one. Monitors then see no silence."""
        return self.format == "drb"

    @property
    def may_be_silent(self) -> bool:
        """Whether it counts as alive for as long as its link is up."""
        return bool(self.on_change) and self.timeout_s is None

    def units_with(self, register: Register) -> tuple[int, ...]:
        return unit_numbers(register.units or self.units)

    def _refuse_keys_of_other_formats(self) -> None:
        for field in msgspec.structs.fields(self):
            formats = [name for name, keys in _KEYS_OF_FORMAT.items() if field.name in keys]
            if (
                formats
                and self.format not in formats
                and getattr(self, field.name) not in (field.default, {})
            ):
                choices = " or ".join(f'"{name}"' for name in formats)
                raise ValueError(
                    f'"{field.name}" does not apply to the format "{self.format}". '
                    f"Remove it, or set format to {choices}."
                )

    def _check_location(self) -> None:
        given = [key for key in _LOCATIONS if "".join(getattr(self, key)).strip()]
        if len(given) > 1:
            raise ValueError(f'give "{given[0]}" or "{given[1]}", not both.')
        if not given or "\0" in "".join(getattr(self, given[0])):
            choices = " or a ".join(f'"{key}"' for key in _LOCATIONS if key in _KEYS_OF_FORMAT[self.format])
            raise ValueError(f'the format "{self.format}" needs a {choices}.')
        if "://" in self.port:
            self._check_url()
        if self.format == "modbus-tcp" and self.link not in ("socket", "command"):
            raise ValueError('Modbus TCP needs a port such as "socket://10.0.0.7:502".')
        if self.topic and not re.fullmatch(r"((\+|[^+#/]*)/)*(#|\+|[^+#/]*)", self.topic):
            raise ValueError("topic: + must stand for a whole level, and # for all the last ones.")

    def _check_url(self) -> None:
        if self.link not in _URL_FORMS:
            raise ValueError(
                f"port: {self.link}:// is not known. Write a device file, {', '.join(_URL_FORMS.values())}."
            )
        if self.link == "ble":
            is_sound = bool(re.fullmatch(r"ble://([0-9a-f]{2}:){5}[0-9a-f]{2}", self.port, re.IGNORECASE))
        else:
            try:
                url = urlsplit(self.port)
                is_sound = bool(
                    url.hostname and url.port and not url.path.strip("/") and "@" not in url.netloc
                )
            except ValueError:
                is_sound = False
        if not is_sound:
            raise ValueError(f"port: write it as {_URL_FORMS[self.link]}.")

    def _check_columns(self) -> None:
        if self.fields:
            raise ValueError('give "columns" or "fields", not both.')
        for name, count in Counter(self.columns).items():
            if not name or name != name.strip() or "," in name:
                raise ValueError(f'columns: "{name}" is not a name. Write them like ["t", "left", "right"].')
            if count > 1:
                raise ValueError(f'columns: "{name}" is there twice. Give each column its own name.')
        if not self.channels:
            raise ValueError('columns: name at least one channel beside "t".')

    def _check_registers(self) -> None:
        if not self.registers:
            raise ValueError('names no registers. Add one: registers.flow = {table = "input", address = 0}')
        for name, register in self.registers.items():
            units = self.units_with(register)
            if not units:
                raise ValueError(f'no unit is named for the register "{name}". Add, say, units = "1-40".')
            lowest, highest = (0, 255) if self.format == "modbus-tcp" else (1, 247)
            if not lowest <= min(units) <= max(units) <= highest:
                raise ValueError(f"units: Modbus units are numbered from {lowest} to {highest}.")
            if register.width > self.max_registers:
                raise ValueError(
                    f'max_registers: "{name}" takes {register.width}, which must be read together.'
                )


class FindingsSettings(SourceSettings, frozen=True, kw_only=True):
    """Those of a `drb` source, with the model whose states its file names."""

    states: Mapping[str, Sequence[str]]
    """By node."""
    slice_s: float = 1.0
