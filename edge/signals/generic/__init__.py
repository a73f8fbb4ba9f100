"""Signals for any channel."""

from typing import Any

from edge.signals.base import Signal
from edge.signals.generic.expression import Expression
from edge.signals.generic.levels import Hold, Level, Trend
from edge.signals.generic.window import WindowStatistic

KINDS: tuple[type[Signal[Any]], ...] = (Level, Trend, Hold, Expression, WindowStatistic)
