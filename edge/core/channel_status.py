"""One channel's health, as `edgemon status --json` gives it."""

from typing import Literal, TypeAlias

import msgspec

ChannelState: TypeAlias = Literal["working", "silent", "faulty", "never_heard"]


class ChannelStatus(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    state: ChannelState
    expected: bool = False
    """False for one that the monitor can do without, and that nothing says is wired."""
    about: str = ""
    unit: str = ""
    rate_hz: float | None = None
    reading: float | None = None
    """The latest, while it is being heard."""
