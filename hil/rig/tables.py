"""What the tables of a scenario file share."""

from typing import Annotated, TypeAlias

import msgspec
from msgspec import Meta

MAX_DURATION_S = 366 * 86_400

Moment: TypeAlias = Annotated[float, Meta(ge=0, le=MAX_DURATION_S)]
Duration: TypeAlias = Annotated[float, Meta(ge=0.1, le=MAX_DURATION_S)]
Percent: TypeAlias = Annotated[float, Meta(ge=0, le=100)]


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass
