"""What the generic signals share: one feature, which the profile describes."""

from collections.abc import Mapping
from typing import ClassVar

from edge.signals.base import SOLE, Signal, State
from edge.signals.run import Feature


class SoleFeature(Signal[State], frozen=True, kw_only=True):
    holds: ClassVar[bool] = False
    """Whether it has a value in a slice in which its inputs have none."""

    unit: str = ""
    about: str = ""

    def features(self) -> Mapping[str, Feature]:
        return {SOLE: Feature(self.unit, self.about)}

    def state_settings(self) -> object:
        return [getattr(self, key) for key in self.__struct_fields__ if key not in ("unit", "about")]
