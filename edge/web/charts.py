"""Curves as a browser draws them: few enough points to send every second, with no peak or gap lost."""

import math
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from edge.core.arrays import FloatArray

STRIPS = 400


class Polyline(msgspec.Struct, frozen=True):
    name: str
    points: list[tuple[float, float | None]]
    """None is a gap."""
    is_alarming: bool = False


class Graph(msgspec.Struct, frozen=True):
    title: str
    curves: list[Polyline]
    unit: str | None = None
    """None for probabilities."""
    levels: Sequence[tuple[str, float]] = ()


class Span(msgspec.Struct, frozen=True):
    start: float
    end: float
    label: str
    tone: str
    """A class of chart.css."""


class Band(msgspec.Struct, frozen=True):
    title: str
    spans: list[Span]


class Chart(msgspec.Struct, frozen=True):
    start: float
    end: float
    graphs: list[Graph]
    bands: Sequence[Band] = ()
    details: Sequence[Graph] = ()
    """Folded away at first."""
    mark: float | None = None
    """Where the alarm was raised."""


def curve(name: str, x: FloatArray, y: FloatArray, is_alarming: bool = False) -> Polyline:
    rows = decimated_rows(x, [y])
    values = (None if math.isnan(value) else float(f"{value:.5g}") for value in y[rows].tolist())
    return Polyline(name, list(zip(x[rows].round(3).tolist(), values, strict=True)), is_alarming)


def decimated_rows(x: FloatArray, curves: Iterable[FloatArray]) -> list[int]:
    """`x` ascends. Of each strip of it: the ends, and each curve's lowest, highest and first gap."""
    if len(x) <= 2 * STRIPS:
        return list(range(len(x)))
    starts = np.unique(np.searchsorted(x, np.linspace(x[0], x[-1], STRIPS, endpoint=False)))
    kept = set()
    for y in curves:
        for start, strip in zip(starts.tolist(), np.split(y, starts[1:]), strict=True):
            gaps = np.isnan(strip)
            extremes = (np.where(gaps, np.inf, strip).argmin(), np.where(gaps, -np.inf, strip).argmax())
            kept |= {start + int(index) for index in (0, *extremes, gaps.argmax(), len(strip) - 1)}
    return sorted(kept)
