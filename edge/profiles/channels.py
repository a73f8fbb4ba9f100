"""What a profile says about each of its channels."""

from typing import Annotated

import msgspec

IN_SERVICE = "in_service"
LARGEST_READING = 1e30
"""Beyond any sensor, and small enough to be squared."""


class ChannelSpec(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    about: str = ""
    unit: str = ""
    min: float = -LARGEST_READING
    max: float = LARGEST_READING
    stale_s: Annotated[float, msgspec.Meta(gt=0)] = 5.0
