"""Recorded walks, cut at random moments of stepping and given other endings, as other sensors read them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edge.core.arrays import FloatArray
from edge.monitor.monitor import Monitor, Output
from edge.profiles.profile import Profile
from edge.signals.wearer.foot import SIDES
from firmware_bridge.samples import Samples
from training.feet.data import RATE_HZ, Session, SitDown, rows
from training.feet.endings import ENDING_S, Ending

_CUTS_S = (25, 120)


class Insoles(NamedTuple):
    switch_above: float | None = None
    """The load that closes a switch. Without it the sensors measure force."""
    sides: tuple[str, ...] = SIDES
    rate_hz: float = 50.0
    noise: float = 0.002
    slowness: float = 1.0
    """Stretches time, for a wearer who moves more slowly than any recorded."""

    def read(self, loads: FloatArray, first_row: int, rng: np.random.Generator) -> Samples:
        ticks = np.floor(
            np.arange(first_row - 1, first_row + len(loads)) * self.rate_hz * self.slowness / RATE_HZ
        )
        kept = np.flatnonzero(np.diff(ticks))
        felt = loads[kept][:, list(map(SIDES.index, self.sides))]
        values = (
            rng.normal(felt, self.noise) if self.switch_above is None else 1.0 * (felt > self.switch_above)
        )
        return Samples((first_row + kept) * self.slowness / RATE_HZ, self.sides, values)


class Fold(NamedTuple):
    """One person's real sit-downs, and the recordings to splice them onto. No two folds share anyone."""

    sits: list[SitDown]
    sessions: list[Session]


class Splice(NamedTuple):
    ending: Ending
    cut_s: float
    output: Output


def folds(plantar: Sequence[Session], walks: Sequence[Session]) -> list[Fold]:
    subjects = sorted({session.subject for session in plantar})
    own = [[session for session in plantar if session.subject == subject] for subject in subjects]
    return [
        Fold([s.sit_down for s in sessions if s.sit_down], [*sessions, *walks[index :: len(own)]])
        for index, sessions in enumerate(own)
    ]


def splices(
    profile: Profile,
    session: Session,
    sits: Sequence[SitDown],
    insoles: Insoles,
    endings: Sequence[Ending],
    rng: np.random.Generator,
) -> Iterator[Splice]:
    """Each ending after a cut of its own."""
    monitor, fed = Monitor("wearer", profile), 0
    for cut, index in sorted(zip(_cuts(session.loads, len(endings), rng), range(len(endings)), strict=True)):
        monitor.feed(insoles.read(session.loads[fed:cut], fed, rng))
        spliced, fed = Monitor("wearer", profile), cut
        spliced.restore(monitor.save())
        # A sensor's empty level drifts.
        empty = np.percentile(session.loads[cut - rows(10) : cut], 5, axis=0)
        loads = empty + endings[index](session.loads[cut : cut + rows(ENDING_S)] - empty, sits, rng)
        yield Splice(
            endings[index], cut * insoles.slowness / RATE_HZ, spliced.feed(insoles.read(loads, cut, rng))
        )


def _cuts(loads: FloatArray, count: int, rng: np.random.Generator) -> list[int]:
    """Rows before which each foot has been both up and down in each of the last two strides or so."""
    first, last = map(rows, _CUTS_S)
    cuts: list[int] = []
    for cut in rng.permutation(np.arange(first, last)).tolist():
        if len(cuts) == count:
            break
        halves = loads[cut - rows(3) : cut].reshape(2, -1, 2)
        is_stepping = (np.ptp(halves, axis=1) > 0.4).all() and (halves.min(axis=1) < 0.2).all()
        if is_stepping and loads[cut - rows(0.7) : cut].min() < 0.2:
            cuts.append(cut)
    return cuts
