"""Discretizers for the wearer."""

from typing import Any

from edge.signals.base import Signal
from edge.signals.wearer.battery import Battery
from edge.signals.wearer.contact import Contact
from edge.signals.wearer.feet import Feet
from edge.signals.wearer.protection import Protection
from edge.signals.wearer.steps import Steps
from edge.signals.wearer.waist import Waist

KINDS: tuple[type[Signal[Any]], ...] = (Waist, Feet, Protection, Contact, Battery, Steps)
