"""A shipped profile watching simulated plant."""

from functools import cache

from edge.monitor.monitor import Monitor
from edge.profiles.loading import load_profile
from hil.plant import VALVE_SENSORS, Cycle, Valve, ValveLine

shipped = cache(load_profile)


class Watch:
    def __init__(self, profile, plant=None, **overrides):
        self.plant, self.events = plant, []
        self.monitor = Monitor("test", load_profile(profile, overrides) if overrides else shipped(profile))

    def feed(self, samples):
        """The alarms that these samples raise."""
        events = self.monitor.feed(samples).events
        self.events += events
        return [event.alarm for event in events if event.event == "raised"]

    def run(self, seconds, **changes):
        """A change gives a channel's new values as a function of the simulated ones, or as a number."""
        samples = self.plant.run(seconds)
        for channel, change in changes.items():
            column = samples.channels.index(channel)
            samples.values[:, column] = change(samples.values[:, column]) if callable(change) else change
        return self.feed(samples)

    def active(self):
        return {name for name, status in self.monitor.alarms.status().items() if status.active}

    def belief(self, node):
        return self.monitor.latest.beliefs[node]

    def likeliest(self, node):
        return max(self.belief(node), key=self.belief(node).get)

    def history(self, alarm):
        return [e.event for e in self.events if e.alarm == alarm and e.event in ("raised", "cleared")]

    @property
    def status(self):
        return self.monitor.latest.status


def watched_valve(
    sensors=VALVE_SENSORS, demand=None, travel_s=4, rate_hz=2, limits=None, profile="valve", **line
):
    valve = Valve(travel_s, demand or Cycle(60))
    valve.stem = valve.demand(0)
    overrides = {"signals": {"valve": {"limits": limits}}} if limits else {}
    return valve, Watch(profile, ValveLine([valve], rate_hz, sensors=sensors, **line), **overrides)
