import tomllib
from pathlib import Path

import numpy as np
import pytest

from edge import Filter
from edge.core.errors import InputError
from edge.monitor.monitor import Monitor
from edge.profiles.loading import load_profile, profile_from_document
from firmware_bridge.samples import Samples
from tests.support.networks import EXAMPLES, row_of_valves


def test_the_stuck_one_of_forty_valves_is_named_and_a_restart_changes_nothing():
    profile, samples = (
        load_profile(EXAMPLES / "forty-valves.toml"),
        row_of_valves(30, stuck_open=27, from_slice=5),
    )
    whole, restarted = Monitor("row", profile), Monitor("row", profile)
    whole.feed(samples[:8])
    restarted.restore(whole.save())
    output, again = whole.feed(samples[8:]), restarted.feed(samples[8:])
    [event] = output.events
    assert (event.alarm, event.event, event.because[0]) == ("valve27", "raised", "valve 27 is stuck open")
    assert set(event.because[1:]) == {"line 27 has flow", "line 28 has flow"}
    assert again.slices[-1].beliefs == output.slices[-1].beliefs
    assert output.slices[-1].status["effective_sample_size"] == 500
    assert 0 < whole.forecasts()["valve1_stuck_tomorrow"] < 0.01


def test_a_flood_of_alarms_costs_few_steps_of_the_particle_filter(monkeypatch):
    profile = load_profile(EXAMPLES / "forty-valves.toml", {"particles": 100, "slice_s": 0.1})
    samples = row_of_valves(60, stuck_open=27, from_slice=5)
    samples.values[30:, 40:] = np.random.default_rng(0).random((30, 40)) < 0.5
    steps, step = [], Filter.step
    monkeypatch.setattr(Filter, "step", lambda self, evidence: steps.append(step(self, evidence)))
    output = Monitor("row", profile).feed(Samples(samples.t / 20, samples.channels, samples.values))
    raised = [event.alarm for event in output.events if event.event == "raised"]
    assert len(raised) > 3 and "lost_track" in raised
    assert len(steps) < 3 * len(output.slices)


BITS = """
repeat = 20
particles = 200
slice_s = 1
channels.x = {}
observations."Seen{n}" = { kind = "state", feature = "x" }
nodes."Seen{n}" = { states = ["0", "1"], parents = ["Bit{n}"], table = [[0.6, 0.4], [0.4, 0.6]] }
[nodes."Bit{n}"]
states = ["0", "1"]
parents = ["Bit{n}@prev"]
initial = [0.5, 0.5]
table = [[1, 0], [0, 1]]
"""


def test_a_monitor_whose_particles_have_lost_track_raises_a_health_alarm():
    monitor = Monitor("bits", profile_from_document(tomllib.loads(BITS), Path("bits.toml")))
    output = monitor.feed(Samples(np.arange(20.0), ("x",), np.ones((20, 1))))
    assert [(event.alarm, event.event) for event in output.events] == [("lost_track", "raised")]
    assert output.slices[-1].status["effective_sample_size"] < 10


def test_a_forecast_that_particles_cannot_reach_is_refused():
    document = tomllib.loads(BITS.replace("Bit{n}@prev", "Bit{n-1}@prev"))
    document["nodes"]["Bit1"] = document["nodes"]["Bit{n}"] | {"parents": ["Bit20@prev"]}
    document["forecasts"] = {"far": {"node": "Bit1", "states": ["1"], "horizon_s": 3600}}
    with pytest.raises(InputError, match="horizon_s is at most 500"):
        profile_from_document(document, Path("bits.toml"))
