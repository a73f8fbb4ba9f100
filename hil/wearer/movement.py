"""How each activity moves the body.

Levels and durations follow public recordings of foot force in walking and sitting down, and of waist
acceleration in acted falls and daily life. None of them has foot force during a fall: there, the feet simply
carry what the waist's free fall leaves them.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias, assert_never

import numpy as np

from hil.wearer.body import Body, Knock
from hil.wearer.person import Person

Activity: TypeAlias = Literal[
    "walk", "run", "shuffle", "stand", "sit", "lift_feet", "lie", "stumble", "fall", "collapse", "floor",
    "get_up", "shoes_off", "shoes_on", "device_off", "device_on",
]  # fmt: skip
Direction: TypeAlias = Literal["forward", "backward", "left", "right"]
Posture: TypeAlias = Literal["upright", "seated", "lying", "floor"]

LYING_DEGREES: dict[Direction, tuple[float, float]] = {
    "forward": (88, 0),
    "backward": (-85, 0),
    "left": (0, 85),
    "right": (0, -85),
}


@dataclass(frozen=True)
class Act:
    activity: Activity
    seconds: float
    """Includes the move into it, such as standing up before a walk."""
    direction: Direction | None = None
    """Which way a fall, a collapse or lying down goes. None leaves it to the seed."""


@dataclass(frozen=True)
class Fall:
    start_s: float
    down_s: float
    """When the body reaches the floor."""
    end_s: float
    """When the wearer begins to get up, or infinity."""
    kind: Literal["fall", "collapse"]


@dataclass(frozen=True)
class Gait:
    stride_s: float
    stance_share: float
    stance_loads: tuple[float, float, float]
    """Body weights after heel strike, in mid-stance and at push-off."""
    swing_load: float
    bounce_g: float
    heel_g: float


class Mover:
    """Performs acts one after another. Each method takes the time it starts; moves return when they end."""

    def __init__(self, person: Person, rng: np.random.Generator) -> None:
        self.body = Body()
        self.falls: list[Fall] = []
        self._person = person
        self._rng = rng
        self._posture: Posture = "upright"
        self._worn = True
        self._next_foot = 0
        stride_s, stance, vigour = person.stride_s, person.stance_share, person.vigour
        self._walk = Gait(stride_s, stance, (1.08, 0.85, 1.05), 0.0, 0.28 * vigour, 0.7 * vigour)
        self._run = Gait(0.68 * stride_s, 0.38, (1.7, 2.2, 1.3), 0.0, 1.0, 2.8 * vigour)
        self._shuffle = Gait(0.85 * stride_s, 0.75, (0.8, 0.88, 0.8), 0.1, 0.05, 0.08)

    def perform(self, act: Act, t: float) -> None:
        end_s = t + act.seconds
        match act.activity:
            case "walk" | "run" | "shuffle":
                gait = {"walk": self._walk, "run": self._run, "shuffle": self._shuffle}[act.activity]
                self._step(self._rise(t), end_s, gait)
            case "stand" | "get_up":
                self._stand(self._rise(t), end_s)
            case "sit":
                self._fidget(self._sit_down(t), end_s)
            case "lift_feet":
                self._load_feet(self._sit_down(t), self._between(0.5, 1.5), 0, 0)
            case "lie":
                self._rest(self._lie_down(t, act.direction), end_s)
            case "stumble":
                self._step(self._stumble(self._rise(t)), end_s, self._walk)
            case "fall":
                self._struggle(self._fall(t, act.direction), end_s)
            case "collapse":
                self._collapse(t, act.direction)
            case "floor":
                self._struggle(t if self._posture == "floor" else self._lie_down(t, act.direction), end_s)
            case "shoes_off" | "shoes_on":
                self._change_shoes(self._sit_down(t), on=act.activity == "shoes_on")
            case "device_off" | "device_on":
                self._change_device(t, on=act.activity == "device_on")
                if self._posture == "upright":
                    self._stand(t, end_s)
            case _:
                assert_never(act.activity)

    def _step(self, t: float, end_s: float, gait: Gait) -> None:
        body, person = self.body, self._person
        self._lean(t, 0.6, self._between(0, 8), 0)
        body.restlessness_g.move(t, (0.3, 0.02 + 0.2 * gait.bounce_g))
        while t < end_s:
            foot, self._next_foot = self._next_foot, 1 - self._next_foot
            side = 1 - 2 * foot
            spread, effort = self._rng.normal(1, (person.stride_spread, 0.05)).tolist()
            step_s = gait.stride_s / 2 * (1 + side * person.limp) * spread
            stance_s = gait.stride_s * gait.stance_share * spread
            heel, middle, toe = (effort * load for load in gait.stance_loads)
            shape = ((0.2, heel), (0.5, middle), (0.78, toe), (1, gait.swing_load))
            body.feet[foot].move(t, *((share * stance_s, load) for share, load in shape))
            bounce_g, heel_g = effort * gait.bounce_g, effort * gait.heel_g
            body.support_g.move(t, (0.25 * step_s, 1 + bounce_g), (0.75 * step_s, 1 - bounce_g))
            body.surge_g.move(t, (0.2 * step_s, -0.5 * bounce_g), (0.8 * step_s, 0.5 * bounce_g))
            self._knock(t, (-0.6 * heel_g, 0.5 * side * heel_g, heel_g), 9)
            t += step_s

    def _stand(self, t: float, end_s: float) -> None:
        self._settle(t, 0.012)
        shift_s = 0.5
        while t < end_s:
            left = self._between(0.3, 0.7)
            self._load_feet(t, shift_s, left, 1 - left)
            self._lean(t, 1.5, self._between(-3, 10), 10 * (left - 0.5))
            shift_s = self._between(0.7, 2)
            t += self._between(2, 12)

    def _fidget(self, t: float, end_s: float) -> None:
        while t < end_s:
            self._load_feet(t, 1, *(self._person.seated_load * self._between(0.7, 1.3) for _ in range(2)))
            self._lean(t, 2, self._between(-35, -5), self._between(-6, 6))
            self._stir(t, 1.5, 0.04, then_g=0.005)
            t += self._between(15, 180)

    def _rest(self, t: float, end_s: float) -> None:
        while (t := t + self._between(300, 3600)) < end_s - 5:
            self._lean(t, 2.5, *self._lying_angles(self._sleeping_side()))
            self._stir(t, 2.5, 0.15, then_g=0.003)

    def _struggle(self, t: float, end_s: float) -> None:
        while (t := t + self._between(5, 40)) < end_s - 3:
            self._stir(t, self._between(1, 3), 0.06, then_g=0.004)
            self.body.feet[self._rng.integers(2)].move(t, (0.5, self._between(0, 0.05)), (1.5, 0))

    def _rise(self, t: float) -> float:
        if self._posture == "upright":
            return t
        t = self._sit_down(t)
        rise_s = self._between(1.1, 1.7) / self._person.vigour
        self.body.pitch.move(t, (0.4 * rise_s, 25), (rise_s, 3))
        self.body.support_g.move(t, (0.45 * rise_s, 1.2), (0.8 * rise_s, 0.85), (rise_s, 1))
        self._load_feet(t, 0.5 * rise_s, 0.55, 0.55)
        self._stir(t, rise_s, 0.05, then_g=0.012)
        self._posture = "upright"
        return t + rise_s

    def _sit_down(self, t: float) -> float:
        """Reach a seat from any posture. From the floor, that is kneeling."""
        body, load, vigour = self.body, self._person.seated_load, self._person.vigour
        came_from, self._posture = self._posture, "seated"
        if came_from == "seated":
            return t
        if came_from != "upright":
            if self.falls and self.falls[-1].end_s == math.inf:
                self.falls[-1] = replace(self.falls[-1], end_s=t)
            move_s = self._between(*((2.5, 4) if came_from == "floor" else (1.3, 2.2))) / vigour
            self._lean(t, move_s, 10, 0)
            self._load_feet(t + 0.7 * move_s, 0.3 * move_s, load, load)
            self._stir(t, move_s, 0.12, then_g=0.01)
            return t + move_s
        self._settle(t, 0.04)
        self._load_feet(t, 0.4, 0.5, 0.5)
        t += self._between(0.2, 1.2)
        # Most people lower themselves, and now and then someone drops into the chair.
        drop = self._between(0, 1) ** 2
        down_s = (1.5 - 0.9 * drop) / vigour
        body.pitch.move(t, (0.6 * down_s, 22), (down_s + 0.6, self._between(-30, -8)))
        body.support_g.move(
            t, (0.5 * down_s, 0.9 - 0.55 * drop), (down_s, 1.1 + 0.5 * drop), (down_s + 0.3, 1)
        )
        # Both feet unload together as the seat takes the weight, and the last of it fades slowly.
        unloading_s = 0.25 + (0.9 - 0.8 * drop) * 0.6 * down_s
        for foot in body.feet:
            foot.move(t + 0.6 * down_s, (unloading_s, load + 0.04), (unloading_s + 0.8, load))
        self._knock(t + down_s, (0.3 * drop, 0, 0.15 + 2 * drop * vigour), 7)
        body.restlessness_g.move(t + down_s, (0.6, 0.005))
        return t + down_s + 0.6

    def _lie_down(self, t: float, direction: Direction | None) -> float:
        if self._posture != "lying":
            t = self._sit_down(t) + self._between(1, 3)
        down_s = self._between(1.2, 2.5) / self._person.vigour
        self._lean(t, down_s, *self._lying_angles(direction or self._sleeping_side()))
        self._load_feet(t, 0.5 * down_s, 0, 0)
        self._stir(t, down_s, 0.09, then_g=0.003)
        self._knock(t + 0.9 * down_s, (self._between(0.1, 0.6), self._between(-0.4, 0.4), 0), 4)
        self._posture = "lying"
        return t + down_s

    def _stumble(self, t: float) -> float:
        """A foot catches, and a few quick, heavy steps save the day."""
        self._knock(t, (-self._between(0.8, 1.8), self._between(-0.5, 0.5), 0.5), 10)
        self.body.support_g.move(t, (0.2, self._between(0.3, 0.6)))
        heel_g = self._between(1.5, 4.5)
        catching = Gait(0.55 * self._person.stride_s, 0.5, (1.6, 1.3, 1.1), 0.0, 0.75, heel_g)
        saved_s = t + 0.25 + self._between(0.6, 1.3)
        self._next_foot = 1 - self._next_foot
        self._step(t + 0.25, saved_s, catching)
        self._lean(t, 0.45, self._between(20, 40), self._between(-12, 12))
        return saved_s

    def _fall(self, t: float, direction: Direction | None) -> float:
        body = self.body
        drop_s = self._between(0.55, 0.9)
        pitch, roll = self._go_down(t, drop_s, direction, "fall")
        self._lean(t, drop_s + 0.25, pitch, roll)
        self._load_feet(t, self._between(0.4, 0.9) * drop_s, 0, 0)
        body.surge_g.move(t, (0.2, 0))
        lightest_g = self._between(0.2, 0.7)
        body.support_g.move(t, (0.8 * drop_s, lightest_g), (drop_s + 0.08, 2.2), (drop_s + 0.4, 1))
        body.restlessness_g.move(t, (drop_s, 0.3), (drop_s + self._between(0.8, 2), 0.004))
        # The floor pushes straight up, which is along these body axes once the wearer lies.
        pitch, roll = math.radians(pitch), math.radians(roll)
        up = np.array([-math.sin(pitch), -math.cos(pitch) * math.sin(roll), math.cos(pitch) * math.cos(roll)])
        peak_g = self._rng.lognormal(math.log(4.2), 0.5)
        for after_s, share in ((0, 1), (self._between(0.12, 0.3), self._between(0.15, 0.5))):
            forward, left, upward = share * peak_g * (up + self._rng.normal(0, 0.3, 3))
            self._knock(t + drop_s + after_s, (forward, left, upward), self._between(7, 13))
        return t + drop_s

    def _collapse(self, t: float, direction: Direction | None) -> None:
        """Sliding down a wall or a piece of furniture: no free fall and no impact."""
        sink_s = self._between(2.5, 5)
        self._settle(t, 0.05)
        if self._posture == "upright":
            self._load_feet(t, 0.4, 0.5, 0.5)
        self._lean(t + 0.3 * sink_s, 0.7 * sink_s, *self._go_down(t, sink_s, direction, "collapse"))
        self._load_feet(t + 0.4, sink_s - 0.4, 0, 0)
        self.body.support_g.move(t, (0.3 * sink_s, 0.9), (0.9 * sink_s, 1.12), (sink_s, 1))
        self._stir(t, sink_s, 0.08, then_g=0.003)

    def _go_down(
        self, t: float, takes_s: float, direction: Direction | None, kind: Literal["fall", "collapse"]
    ) -> tuple[float, float]:
        if self._posture != "floor":
            self.falls.append(Fall(t, t + takes_s, math.inf, kind))
        self._posture = "floor"
        return self._lying_angles(direction or list(LYING_DEGREES)[self._rng.integers(4)])

    def _change_shoes(self, t: float, on: bool) -> None:
        self.body.pitch.move(t, (1.2, 35), (4, 35), (5.5, -12))
        self._stir(t, 5.5, 0.07, then_g=0.005)
        for foot, after_s in zip(self.body.feet, (0.5, 2.5), strict=True):
            foot.move(t + after_s, (0.4, 0), (1, self._between(0.1, 0.3)), (1.6, self._person.seated_load))
        self.body.shod.move(t + (0 if on else 3.5), (1, float(on)))

    def _change_device(self, t: float, on: bool) -> None:
        if on != self._worn:
            self.body.worn.move(t + 0.5, (2, float(on)))
            if not on:
                self._knock(t + 2.5, (self._between(0.3, 1.5), 0, self._between(0, 0.5)), 22)
            self._worn = on

    def _sleeping_side(self) -> Direction:
        sides: tuple[Direction, ...] = ("backward", "left", "right")
        return sides[self._rng.integers(3)]

    def _lying_angles(self, direction: Direction) -> tuple[float, float]:
        pitch, roll = LYING_DEGREES[direction]
        return pitch + self._between(-18, 12), roll + self._between(-15, 15)

    def _lean(self, t: float, takes_s: float, pitch: float, roll: float) -> None:
        self.body.pitch.move(t, (takes_s, pitch))
        self.body.roll.move(t, (takes_s, roll))

    def _load_feet(self, t: float, takes_s: float, left: float, right: float) -> None:
        self.body.feet[0].move(t, (takes_s, left))
        self.body.feet[1].move(t, (takes_s, right))

    def _settle(self, t: float, restlessness_g: float) -> None:
        self.body.support_g.move(t, (0.3, 1))
        self.body.surge_g.move(t, (0.3, 0))
        self.body.restlessness_g.move(t, (0.6, restlessness_g))

    def _stir(self, t: float, lasts_s: float, size_g: float, then_g: float) -> None:
        self.body.restlessness_g.move(t, (0.3 * lasts_s, size_g), (lasts_s, size_g), (lasts_s + 0.5, then_g))

    def _knock(self, t: float, peak_g: tuple[float, float, float], ring_hz: float) -> None:
        if self._worn:
            self.body.knocks.append(Knock(t, peak_g, ring_hz))

    def _between(self, low: float, high: float) -> float:
        return low + (high - low) * self._rng.random()
