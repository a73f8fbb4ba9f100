"""Profiles and saved calibration of release 0.1.0 still catch their faults."""

import tomllib
from functools import cache

import numpy as np
import pytest
import tomli_w

from edge.monitor.monitor import Monitor
from edge.profiles.loading import load_profile, profile_from_document, profile_path
from firmware_bridge.samples import Samples
from hil.plant import Cycle, Pump, Valve, ValveLine
from tests.support.plant import Watch
from tests.support.released import RELEASED
from tests.support.wearer import BOTH, FEET, WAIST, drawn, simulated, story, watch

loaded = cache(load_profile)
FITTED = RELEASED / "fitted-fall.toml"


@pytest.mark.parametrize("channels", [FEET, WAIST, BOTH], ids=["feet", "waist", "both"])
def test_the_fitted_profile_catches_a_fall_and_clears_it(channels):
    rows = simulated(channels, walk=20, stand=5, walk_=10, fall=15, get_up=20)
    output = watch(rows, monitor=Monitor("wearer", loaded(FITTED)))
    assert story(output) == ["fall raised", "fall cleared"]
    assert 35 < output.events[0].t < 45 < output.events[1].t


def test_the_fitted_profile_raises_a_second_fall_after_three_seconds_upright():
    upright, flat = (0, 0, 1), (1, 0, 0)
    keys = {
        0: upright,
        3: upright,
        3.1: (0, 0, 0.3),
        3.5: (0.2, 0, 0.2),
        3.56: (5, 0, 0),
        3.7: flat,
        20: flat,
    }
    t = np.arange(0, 10, 0.02)
    walk = Samples(t, WAIST, np.outer(1 + 0.25 * np.sin(4 * np.pi * t), upright))
    fall, rise = (drawn(WAIST, one, noise=0.01) for one in (keys, {0: flat, 2: upright}))
    output = watch(walk, fall, rise, fall, monitor=Monitor("wearer", loaded(FITTED)))
    assert story(output) == ["fall raised", "fall raised"]


def test_a_wearer_profile_with_its_network_in_a_model_file_catches_a_fall(tmp_path):
    document = tomllib.loads(FITTED.read_text())
    (tmp_path / "network.toml").write_text(tomli_w.dumps({"nodes": document.pop("nodes")}))
    profile = profile_from_document(document | {"model": "network.toml"}, tmp_path / "wearer.toml")
    output = watch(simulated(WAIST, walk=20, fall=15), monitor=Monitor("wearer", profile))
    assert story(output) == ["fall raised"]


def test_the_fitted_profile_keeps_its_fitted_table():
    rows = [row for row in loaded(FITTED).document["nodes"]["Drop"]["rows"] if row["when"]["Event"] == "fall"]
    no = rows[0]["p"]["no"]
    assert f"no = {no}" in FITTED.read_text()
    assert loaded(FITTED).network.nodes["Drop"].table[4].tolist() == pytest.approx([no, 1 - no])


@pytest.mark.parametrize("fault", ["stuck_open", "stuck_closed", "slow", "leaking"])
def test_the_copied_valve_profile_names_the_fault(fault):
    valve = Valve(4, Cycle(60))
    line = Watch(RELEASED / "copied-valve.toml", ValveLine([valve], rate_hz=2))
    assert line.run(140) == []
    valve.inject(fault)
    assert line.run(190) == ["valve_failure"]
    assert line.likeliest("Health") == fault


def test_the_copied_network_profile_finds_the_valve_from_the_shared_flow():
    settings = ["000", "110", "100", "101", "001", "111", "010", "011"]
    valves = [Valve(3, lambda t, i=i: 100.0 * int(settings[int(max(t, 0) // 30) % 8][i])) for i in range(3)]
    line = Watch(RELEASED / "copied-valve-network.toml", ValveLine(valves, rate_hz=1, sensors=("flow",)))
    assert line.run(285) == []
    valves[1].inject("stuck_closed")
    assert line.run(600) == ["valve2_failure"]


def test_the_copied_process_profile_notices_a_drop_in_flow():
    pump = Watch(RELEASED / "copied-process.toml", Pump())
    assert pump.run(500) == []
    assert pump.run(60, flow=lambda flow: 0.8 * flow) == ["process_deviation"]


def restored(profile, state):
    monitor = Monitor("upgraded", loaded(profile))
    monitor.restore((RELEASED / state).read_bytes())
    return monitor


@pytest.mark.parametrize("profile", ["fall", FITTED], ids=["shipped", "fitted"])
def test_the_feet_stay_calibrated_so_a_fall_in_the_first_strides_is_caught(profile):
    t = np.arange(0, 2.7, 0.02)
    feet = [100 + 600 * np.clip(0.4 + np.sin(2 * np.pi * (t / 1.2 + phase)), 0, 1) for phase in (0, 0.5)]
    parts = Samples(t, FEET, np.column_stack(feet)), drawn(FEET, {0: (100, 100), 10: (100, 100)}, noise=1)
    output = watch(*parts, monitor=restored(profile, "feet-state.bin"))
    assert output.slices[0].status["protection"] == "protected"
    assert story(output) == ["fall raised"]
    assert story(watch(*parts, monitor=Monitor("new", loaded(profile)))) == []


@pytest.mark.parametrize("profile", ["process", RELEASED / "copied-process.toml"], ids=["shipped", "copied"])
@pytest.mark.parametrize(("flow", "told"), [(30, []), (24, ["process_deviation raised"])])
def test_the_baseline_is_kept_so_a_fault_at_the_upgrade_is_not_learned_as_healthy(profile, flow, told):
    t = np.arange(100.0)
    rows = Samples(t, ("flow",), (flow + 0.1 * np.sin(t))[:, None])
    assert story(watch(rows, monitor=restored(profile, "process-state.bin"))) == told


@pytest.mark.parametrize("name", ["fitted-fall", "copied-valve", "copied-valve-network", "copied-process"])
def test_a_migrated_profile_that_is_saved_again_is_the_same_profile(name):
    old = loaded(RELEASED / f"{name}.toml")
    saved = profile_from_document(old.document, old.path)
    assert (saved.document, saved.network_fingerprint) == (old.document, old.network_fingerprint)


@pytest.mark.parametrize("source", [profile_path("fall"), FITTED], ids=["shipped", "fitted"])
def test_a_copy_with_its_alarm_renamed_keeps_a_fall_while_the_wearer_crawls(tmp_path, source):
    text = (
        source.read_text().replace("[alarms.fall", "[alarms.down").replace('["fall"]\nfit', '["down"]\nfit')
    )
    (tmp_path / "copy.toml").write_text(text)
    t = np.arange(0, 120, 0.02)
    bounce, rng = 1 + 0.25 * np.sin(4 * np.pi * t), np.random.default_rng(0)
    walk, crawl = (Samples(t, WAIST, rng.normal(np.outer(bounce, up), 0.01)) for up in ((0, 0, 1), (1, 0, 0)))
    upright, flat = (0, 0, 1), (1, 0, 0)
    keys = {0: upright, 0.1: (0, 0, 0.3), 0.5: (0.2, 0, 0.2), 0.56: (5, 0, 0), 0.7: flat, 8: flat}
    parts = walk[:750], drawn(WAIST, keys, noise=0.01), crawl
    assert story(watch(*parts, monitor=Monitor("wearer", load_profile(tmp_path / "copy.toml")))) == [
        "down raised"
    ]
