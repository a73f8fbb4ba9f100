"""The `[storage]` table of a config."""

from typing import Annotated, TypeAlias

import msgspec

FILE_MODE = 0o660

PathText: TypeAlias = Annotated[str, msgspec.Meta(pattern=r"^[^\x00]+$")]


class StorageSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    path: PathText = "monitor.db"
    max_mb: Annotated[float, msgspec.Meta(ge=1, le=1e7)] = 500
    max_days: Annotated[float, msgspec.Meta(gt=0, le=36_500)] = 365

    @property
    def wal_bytes(self) -> int:
        """The share of the size cap that is left to the write-ahead log."""
        return int(min(4e6, self.max_mb * 1e6 / 8))
