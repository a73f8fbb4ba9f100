"""All that the feet's signal remembers."""

import math

import msgspec

from edge.signals.wearer.foot import Foot
from edge.signals.wearer.unloading import UnloadingState


class FeetState(msgspec.Struct, gc=False):
    feet: tuple[Foot, Foot] = msgspec.field(default_factory=lambda: (Foot(), Foot()))
    acted_s: float = -math.inf
    shoes_off: bool = False
    """Whether both feet were at rest and bore no weight when the waist began to step without them."""
    impossible_s: dict[str, float] = {}
    """Since when each side has read far outside its span."""
    strides_s: list[float] = []
    pace: str = "normal"
    totals: list[float] = []
    """The load on both feet together, in the last few cells."""
    total: float = math.nan
    """Its median in the last slice."""
    graded: bool = False
    """Whether the sensors measure force. Switches cannot tell sitting from standing."""
    landed_s: float = -math.inf
    unloading: UnloadingState = msgspec.field(default_factory=UnloadingState)
