"""What differs from one wearer and one set of sensors to the next."""

from dataclasses import dataclass

import numpy as np

from firmware_bridge.samples import FloatArray


@dataclass(frozen=True)
class Insole:
    """Reads `offset + gain * load ** exponent` counts for a load in body weights."""

    offset: float
    gain: float
    exponent: float
    """Below 1, because force-sensing resistors flatten as the load grows."""
    lace_load: float
    """What a laced shoe presses on the sensor with the foot in the air."""
    noise: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Insole":
        return cls(
            offset=rng.uniform(20, 180),
            gain=rng.uniform(380, 700),
            exponent=rng.uniform(0.7, 1.0),
            lace_load=rng.uniform(0.002, 0.02),
            noise=rng.uniform(0.5, 3),
        )


@dataclass(frozen=True, eq=False)
class Person:
    stride_s: float
    stride_spread: float
    """Standard deviation of a step's time, as a share of it."""
    stance_share: float
    limp: float
    """The share by which left steps are longer than the mean, and right steps shorter."""
    vigour: float
    """About 1 for a fit adult. A frail one moves more slowly and lands more softly."""
    seated_load: float
    """Body weights on each foot when seated. Real insoles show from 1 % on both, with a median of 7 %."""
    insoles: tuple[Insole, Insole]
    mounting: FloatArray
    """Rotates the body's axes (forward, left, up) into the accelerometer's."""
    bias_g: FloatArray
    noise_g: float

    @classmethod
    def random(cls, seed: int) -> "Person":
        rng = np.random.default_rng([seed, 0])
        frailty = rng.uniform()
        mounting, _ = np.linalg.qr(rng.normal(size=(3, 3)))
        return cls(
            stride_s=1.0 + 0.4 * frailty + rng.uniform(-0.05, 0.1),
            stride_spread=0.02 + 0.07 * frailty * rng.uniform(),
            stance_share=0.61 + 0.08 * frailty,
            limp=rng.uniform(-0.1, 0.1) * frailty,
            vigour=1.15 - 0.55 * frailty,
            seated_load=0.005 + 0.095 * rng.uniform() ** 1.6,
            insoles=(Insole.random(rng), Insole.random(rng)),
            mounting=mounting,
            bias_g=rng.normal(0, 0.025, 3),
            noise_g=rng.uniform(0.003, 0.012),
        )
