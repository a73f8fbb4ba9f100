"""What the page, the report and Home Assistant say about a status word, a measure or a published node."""

import re
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import msgspec

from edge.core.documents import convert
from edge.core.errors import InputError, require
from edge.core.text import plain, sentence
from edge.model.network import Network

SERVICE = "service"
"""The status word that any monitor gives while it is out of service."""


class StatusSpec(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    about: str = ""
    unit: str = ""
    words: dict[str, str] = {}
    """What to say for each value."""
    blind: tuple[str, ...] = ()
    """The values under which the monitor could not notice its fault."""
    warn: tuple[str, ...] = ()
    """The values under which all is not well, though no alarm is raised."""
    report: Literal["hours", "mean", "max", "last", "increase"] | None = None
    """A period's figure: the hours spent at each value, or a summary of a number."""
    count: dict[str, str] = {}
    """The values whose onsets the report counts, each with the count's name."""
    worse: Literal["higher", "lower"] | None = None
    """Ranks monitors in the report."""
    icon: str | None = None
    """With one, Home Assistant gets the word as a sensor."""

    def title(self, key: str) -> str:
        return self.about or sentence(plain(key))

    def phrase(self, value: str) -> str:
        return self.words.get(value) or ("OK" if value == "ok" else plain(value))


StatusTable: TypeAlias = dict[str, StatusSpec]

IMPLIED_STATUS: StatusTable = {
    SERVICE: StatusSpec(words={"out_of_service": "out of service"}, blind=("out_of_service",)),
    "signal": StatusSpec(words={"none": "no signal from the sensors"}, blind=("none",)),
}


def load_status(tables: Mapping[str, Any], network: Network, where: str) -> StatusTable:
    specs = dict(IMPLIED_STATUS)
    for key, table in tables.items():
        here = f'{where}: status "{key}"'
        if key in IMPLIED_STATUS:
            raise InputError(f"{here} is the same for every monitor, and cannot be changed.")
        specs[key] = spec = convert(table, StatusSpec, here)
        if spec.icon and not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", key):
            raise InputError(f'{here} has an icon, so its name may hold only A-Z, a-z, 0-9, "_" and "-".')
        if key in network.nodes:
            for state in (*spec.words, *spec.blind, *spec.warn, *spec.count):
                require(state, network.nodes[key].states, f"{here}: state")
    return specs


def blind_phrase(table: StatusTable, status: Mapping[str, object]) -> str | None:
    """Why a monitor with this status could not notice its fault, if that is so."""
    for key, spec in table.items():
        if spec.blind and status.get(key) in spec.blind:
            return spec.phrase(str(status[key]))
    return None
