"""A recording as another body, device or link might have given it."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.spatial.transform import Rotation

from edge.core.arrays import FloatArray
from training.falls.data import Recording

RATES_HZ = (10, 12.5, 20, 25, 50, 1000)
_RATE_SHARES = (0.08, 0.08, 0.1, 0.1, 0.19, 0.45)


def rate_hz(recording: Recording) -> float:
    return float(1 / np.median(np.diff(recording.t[:200])))


def kept(recording: Recording, rows: np.ndarray) -> Recording:
    return recording._replace(t=recording.t[rows], g=recording.g[rows])


def turned(recording: Recording, rng: np.random.Generator) -> Recording:
    return recording._replace(g=recording.g @ np.linalg.qr(rng.normal(size=(3, 3)))[0])


def clipped(recording: Recording, range_g: float) -> Recording:
    return recording._replace(g=recording.g.clip(-range_g, range_g))


def sampled(recording: Recording, hz: float, rng: np.random.Generator, filtered: bool = False) -> Recording:
    """With jitter, and by default with no filter against aliasing."""
    t, width = recording.t, round(rate_hz(recording) / hz)
    if filtered and width > 1:
        recording = recording._replace(g=uniform_filter1d(recording.g, width, axis=0))
    wanted = np.arange(t[0] + rng.uniform(0, 1 / hz), t[-1], 1 / hz)
    return kept(recording, np.unique(t.searchsorted(wanted - rng.uniform(0, 0.2 / hz, len(wanted)))))


def softened(recording: Recording, factor: float) -> Recording:
    """Everything but the slow turn of gravity is multiplied by `factor`."""
    slow = gaussian_filter1d(recording.g, 0.15 * rate_hz(recording), axis=0, truncate=2.5)
    gravity = slow / np.linalg.norm(slow, axis=1, keepdims=True).clip(min=1e-6)
    return recording._replace(g=gravity + factor * (recording.g - gravity))


def shifted(recording: Recording, moment_s: float, rng: np.random.Generator) -> Recording:
    """The landing turns the unit against the body, as it does a pendant or a loose clip."""
    share = np.clip((recording.t - moment_s) / 0.4 + 0.5, 0, 1)
    after = recording.g[min(recording.t.searchsorted(moment_s + 1), len(share) - 1)]
    axis = np.cross(
        after, recording.g[max(recording.t.searchsorted(moment_s - 2), 0)] + rng.normal(0, 0.4, 3)
    )
    turn = Rotation.from_rotvec(np.outer(share, axis / np.linalg.norm(axis) * rng.uniform(-0.3, 1.2)))
    return recording._replace(g=turn.apply(recording.g))


def with_gap(recording: Recording, from_s: float, gap_s: float, closed: bool = False) -> Recording:
    """A device that resets loses its clock too, so that the gap is closed up."""
    rest = kept(recording, (recording.t < from_s) | (recording.t >= from_s + gap_s))
    return rest._replace(t=rest.t - gap_s * (rest.t >= from_s)) if closed else rest


def varied(recording: Recording, moment_s: float, rng: np.random.Generator) -> tuple[Recording, float]:
    """At random, with gaps and late starts aimed at `moment_s`. Also gives that moment's new time."""
    slower = rng.uniform(0.85, 1.25)
    recording = softened(recording, rng.uniform(0.65, 1.15) if recording.is_fall else rng.uniform(0.85, 1.2))
    recording, moment_s = recording._replace(t=recording.t * slower), moment_s * slower
    if recording.is_fall and rng.random() < 0.3:
        recording = shifted(recording, moment_s, rng)
    recording = turned(recording, rng)
    miscalibrated: FloatArray = recording.g * rng.normal(1, 0.025, 3) + rng.normal(0, 0.03, 3)
    recording = clipped(recording._replace(g=miscalibrated), rng.choice([2, 4, 16], p=[0.25, 0.25, 0.5]))
    if (hz := rng.choice(RATES_HZ, p=_RATE_SHARES)) < rate_hz(recording):
        recording = sampled(recording, hz, rng, filtered=rng.random() < 0.5)
    noise_g = rng.normal(0, rng.uniform(0, 0.01), recording.g.shape)
    recording = recording._replace(g=recording.g + noise_g)
    if rng.random() < 0.25 and recording.t[-1] - recording.t[0] < 60:
        recording = kept(recording, recording.t >= moment_s - rng.uniform(1.5, 4))
    match rng.choice(["whole", "gap", "reset", "lossy"], p=[0.7, 0.17, 0.05, 0.08]):
        case "gap" | "reset" as kind:
            gap_s = rng.uniform(0.2, 1.5 if kind == "gap" else 3)
            from_s = moment_s - gap_s * rng.uniform(0, 1)
            recording = with_gap(recording, from_s, gap_s, closed=kind == "reset")
            moment_s = from_s if kind == "reset" else moment_s
        case "lossy":
            phase = (recording.t + rng.uniform(0, 3)) % rng.uniform(1, 3)
            recording = kept(recording, phase > rng.uniform(0.1, 0.4))
    return recording, moment_s
