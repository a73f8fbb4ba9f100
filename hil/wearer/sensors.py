"""What the sensors read from a moving body, and the truth to judge a monitor by."""

import bisect
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from firmware_bridge.samples import FloatArray, Samples
from hil.wearer.body import KNOCK_LASTS_S
from hil.wearer.movement import Act, Activity, Mover
from hil.wearer.person import Person

FEET = ("left", "right")
WAIST = ("ax", "ay", "az")
CHANNELS = (*FEET, *WAIST, "battery")

FULL_SCALE_COUNTS = 1023
FULL_SCALE_G = 16
BATTERY_LASTS_S = 48 * 3600
BATTERY_CHARGES_S = 2 * 3600
RESTLESS_HZ = 14
RESTLESS_KNOTS = 20_011


@dataclass(frozen=True)
class TimedAct:
    start_s: float
    end_s: float
    activity: Activity


class Wearer:
    """The same acts and seed give the same movement at every sample rate. `noise` scales sensor noise."""

    def __init__(
        self,
        acts: Sequence[Act],
        seed: int,
        person: Person | None = None,
        noise: float = 1.0,
        battery_percent: float = 100.0,
    ) -> None:
        self.person = person or Person.random(seed)
        self._seed = seed
        self._noise = noise
        rng = np.random.default_rng([seed, 1])
        self._restless = rng.normal(size=(3, RESTLESS_KNOTS + 1))
        mover = Mover(self.person, rng)
        self.spans: list[TimedAct] = []
        self.duration_s = 0.0
        for act in acts:
            mover.perform(act, self.duration_s)
            self.spans.append(TimedAct(self.duration_s, self.duration_s + act.seconds, act.activity))
            self.duration_s += act.seconds
        self.falls = mover.falls
        self._body = mover.body
        self._body.knocks.sort(key=lambda knock: knock.start_s)
        self._battery_curve = _battery_curve(self.spans, battery_percent)

    def activity_at(self, t: float) -> Activity:
        return self.spans[bisect.bisect_right(self.spans, t, key=lambda span: span.start_s) - 1].activity

    def chunks(
        self, rate_hz: float, channels: tuple[str, ...] = CHANNELS, chunk_s: float = 60.0
    ) -> Iterator[Samples]:
        rows, chunk_rows = math.ceil(self.duration_s * rate_hz), math.ceil(chunk_s * rate_hz)
        for first in range(0, rows, chunk_rows):
            yield self.sample(np.arange(first, min(first + chunk_rows, rows)) / rate_hz, channels)

    def sample(self, t: FloatArray, channels: tuple[str, ...] = CHANNELS) -> Samples:
        """Readings at the ascending times `t`: feet in counts, waist in g, battery in per cent."""
        rng = np.random.default_rng([self._seed, 2, round(t[0] * 1e6)])
        columns = {name: self._foot(t, side, rng) for side, name in enumerate(FEET) if name in channels}
        if set(WAIST) & set(channels):
            columns |= zip(WAIST, self._waist(t, rng), strict=True)
        if "battery" in channels:
            columns["battery"] = np.interp(t, *self._battery_curve).round()
        return Samples(t, channels, np.column_stack([columns[name] for name in channels]))

    def _foot(self, t: FloatArray, side: int, rng: np.random.Generator) -> FloatArray:
        insole = self.person.insoles[side]
        sway = 1 + 0.02 * self._wander(t / 10, side)
        load = (self._body.feet[side].at(t) * sway + insole.lace_load) * self._body.shod.at(t)
        counts = insole.offset + insole.gain * load**insole.exponent
        counts += rng.normal(0, insole.noise * self._noise, len(t))
        reading: FloatArray = counts.round().clip(0, FULL_SCALE_COUNTS)
        return reading

    def _waist(self, t: FloatArray, rng: np.random.Generator) -> FloatArray:
        body, person = self._body, self.person
        worn = body.worn.at(t)
        # Off the body the unit lies on its back, and it shakes only while a hand carries it.
        pitch = np.radians(worn * body.pitch.at(t) - 90 * (1 - worn))
        roll = np.radians(worn * body.roll.at(t))
        level = np.cos(pitch)
        force_g = np.array([-np.sin(pitch), -level * np.sin(roll), level * np.cos(roll)])
        force_g *= 1 + worn * (body.support_g.at(t) - 1)
        force_g[0] += worn * body.surge_g.at(t)
        shake_g = worn * (body.restlessness_g.at(t) + 0.6 * (1 - worn))
        for axis in range(3):
            force_g[axis] += shake_g * self._wander(t, axis)
        first, last = (
            bisect.bisect(body.knocks, edge_s, key=lambda knock: knock.start_s)
            for edge_s in (t[0] - KNOCK_LASTS_S, t[-1])
        )
        for knock in body.knocks[first:last]:
            rows = slice(*t.searchsorted((knock.start_s, knock.start_s + KNOCK_LASTS_S)))
            force_g[:, rows] += np.outer(knock.peak_g, knock.shape(t[rows]))
        reading: FloatArray = person.mounting @ force_g + person.bias_g[:, None]
        reading += rng.normal(0, person.noise_g * self._noise, reading.shape)
        return reading.round(3).clip(-FULL_SCALE_G, FULL_SCALE_G)

    def _wander(self, t: FloatArray, axis: int) -> FloatArray:
        """Smooth noise that depends on the time alone, not on which other times are sampled."""
        share, knot = np.modf(t * RESTLESS_HZ)
        index = knot.astype(int) % RESTLESS_KNOTS
        knots = self._restless[axis]
        wander: FloatArray = knots[index] * (1 - share) + knots[index + 1] * share
        return wander


def _battery_curve(spans: Sequence[TimedAct], percent: float) -> tuple[list[float], list[float]]:
    """The unit charges whenever it is off the body."""
    times, levels, charging = [0.0], [percent], False
    for span in spans:
        charging = span.activity == "device_off" or (charging and span.activity != "device_on")
        percent_per_s = 100 / BATTERY_CHARGES_S if charging else -100 / BATTERY_LASTS_S
        times.append(span.end_s)
        levels.append(min(100, max(0, levels[-1] + percent_per_s * (span.end_s - span.start_s))))
    return times, levels
