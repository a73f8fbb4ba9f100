"""Signals for valves, pumps and lines."""

from typing import Any

from edge.signals.base import Signal
from edge.signals.plant.line import SharedFlow
from edge.signals.plant.loop import ControlLoop
from edge.signals.plant.process import Deviation
from edge.signals.plant.valve import ValveFeedback

KINDS: tuple[type[Signal[Any]], ...] = (ValveFeedback, SharedFlow, Deviation, ControlLoop)
