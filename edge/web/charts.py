"""Curves as a browser draws them: few enough points to send every second, with no peak or gap lost."""

import math
from collections.abc import Sequence

import msgspec

from edge.core.arrays import FloatArray
from edge.workbench.history.curves import decimated_rows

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
    is_raw: bool = False
    """Its numbers are a converter's counts, which mean nothing to a reader."""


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
    rows = decimated_rows(x, [y], STRIPS)
    values = (None if math.isnan(value) else float(f"{value:.5g}") for value in y[rows].tolist())
    return Polyline(name, list(zip(x[rows].round(3).tolist(), values, strict=True)), is_alarming)
