"""Upright or down. Upright is the direction of gravity in walking, so it follows how the unit is worn."""

import math
from typing import TYPE_CHECKING, TypeAlias

import msgspec

if TYPE_CHECKING:
    from edge.signals.wearer.waist import Waist

Vector: TypeAlias = tuple[float, float, float]

_SMOOTHING = 0.25


class PostureState(msgspec.Struct, gc=False):
    upright: Vector | None = None
    """Until the first walk it is a guess."""
    has_walked: bool = False
    walking_s: float = 0.0
    walking_gravity: Vector = (0.0, 0.0, 0.0)
    down: bool = False
    lying_s: float = 0.0
    """How long the trunk has been down, by an upright that walking has shown."""
    was_fallen: bool = False
    landed: Vector | None = None
    """Gravity when the alarm was raised, until the wearer has left that position."""


def degrees_between(a: Vector, b: Vector) -> float:
    lengths = math.hypot(*a) * math.hypot(*b)
    cosine = (a[0] * b[0] + a[1] * b[1] + a[2] * b[2]) / lengths if lengths else 1.0
    return math.degrees(math.acos(max(-1.0, min(1.0, cosine))))


def calibrate(waist: "Waist", state: PostureState, gravity: Vector, stepping_s: float, fallen: bool) -> None:
    """`stepping_s` is the length of a slice with steps, and otherwise 0."""
    if stepping_s and degrees_between(gravity, state.walking_gravity) < waist.steady_walk_degrees:
        x, y, z = (a + _SMOOTHING * (b - a) for a, b in zip(state.walking_gravity, gravity, strict=True))
        state.walking_s, state.walking_gravity = state.walking_s + stepping_s, (x, y, z)
    else:
        state.walking_s, state.walking_gravity = 0.0, gravity
    if state.walking_s >= (_fallen_calibration_s(waist, state) if fallen else waist.calibration_walk_s):
        state.upright, state.has_walked = state.walking_gravity, True
    elif state.upright is None and not fallen:  # A monitor may start afresh under an active alarm.
        state.upright = gravity


def _fallen_calibration_s(waist: "Waist", state: PostureState) -> float:
    """A fall can turn the sensor, but crawling or a seizure must not pass for walking."""
    known = state.upright if state.has_walked else None
    is_flat = known is not None and degrees_between(known, state.walking_gravity) > waist.crawl_degrees
    return waist.longest_crawl_s if is_flat else waist.fallen_calibration_walk_s


def follow(waist: "Waist", state: PostureState, gravity: Vector, slice_s: float, fallen: bool) -> float:
    """Updates `down`, and gives the lean.

    The position in which a fall ended counts as down even if it reads upright: the wearer may be sitting on
    the floor, or the unit may have been turned since the last walk.
    """
    if fallen and not state.was_fallen:
        state.landed = gravity
    elif state.landed and (
        not fallen
        or state.walking_s >= waist.calibration_walk_s
        or degrees_between(state.landed, gravity) > waist.down_degrees
    ):
        state.landed = None
    lean = degrees_between(state.upright, gravity) if state.upright else 90.0
    state.down = bool(state.landed) or lean > (waist.upright_degrees if state.down else waist.down_degrees)
    state.lying_s = state.lying_s + slice_s if state.has_walked and lean > waist.down_degrees else 0.0
    state.was_fallen = fallen
    return lean
