"""The names of a site's topics."""

import re
from dataclasses import dataclass

from edge.core.errors import InputError

ROOT = "edgemon"
MAX_NAME_LENGTH = 100


def check_name(name: str, where: str) -> None:
    """Refuse what cannot stand as one level of a topic."""
    if (
        not name.isprintable()
        or not re.fullmatch(r"(?![$ ])[^/+#]+(?<! )", name)
        or len(name) > MAX_NAME_LENGTH
    ):
        raise InputError(
            f"{where}: the name {name[:MAX_NAME_LENGTH]!r} would break an MQTT topic. "
            f"Use 1 to {MAX_NAME_LENGTH} printable characters without / + or #, "
            "with no $ at the start and no space at either end."
        )


@dataclass(frozen=True)
class Topics:
    site: str

    @property
    def root(self) -> str:
        return f"{ROOT}/{self.site}/"

    @property
    def status(self) -> str:
        return f"{ROOT}/{self.site}/status"

    @property
    def health(self) -> str:
        return f"{ROOT}/{self.site}/health"

    def event(self, monitor: str) -> str:
        return f"{ROOT}/{self.site}/{monitor}/event"

    def alarm(self, monitor: str, alarm: str) -> str:
        return f"{ROOT}/{self.site}/{monitor}/alarm/{alarm}"

    def belief(self, monitor: str) -> str:
        return f"{ROOT}/{self.site}/{monitor}/belief"

    def state(self, monitor: str) -> str:
        return f"{ROOT}/{self.site}/{monitor}/state"

    def command(self, monitor: str) -> str:
        return f"{ROOT}/{self.site}/{monitor}/command"
