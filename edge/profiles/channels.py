"""What a profile says about each of its channels."""

import math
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
    clips: bool = False
    """An infinite reading is the sensor at its limit, not an impossible one."""
    stale_s: Annotated[float, msgspec.Meta(gt=0)] = 5.0
    slowest_poll_s: Annotated[float, msgspec.Meta(ge=0, le=1e7)] = 0.0
    """Up to this interval, the channel's own pace lengthens `stale_s`."""
    on_change: bool = False
    """It may be sent only on change, and so goes stale only once it has shown that it is polled."""
    frozen_s: Annotated[float, msgspec.Meta(gt=0)] = math.inf
    flat_when_idle: bool = False
    """It may be a switch, or rest at its lowest reading. Neither is frozen."""
    min_hz: Annotated[float, msgspec.Meta(ge=0, le=1e6)] = 0.0
    together: str | None = None
    """Names a set of channels that make one sensor or a pair."""
