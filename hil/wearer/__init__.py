"""A simulated person with a force sensor in each shoe and an accelerometer at the waist."""

from hil.wearer.movement import Act, Activity, Direction, Fall
from hil.wearer.person import Person
from hil.wearer.sensors import CHANNELS, TimedAct, Wearer

__all__ = ["CHANNELS", "Act", "Activity", "Direction", "Fall", "Person", "TimedAct", "Wearer"]
