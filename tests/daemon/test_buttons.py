"""Buttons on a link of their own, beside the sensor that sets the timeline."""

import tomllib

import numpy as np
import pytest

from edge.config.site import config_from_document
from edge.daemon.site import Site
from firmware_bridge.samples import Samples
from tests.support.broker import Broker, wait_until
from tests.support.daemon import Daemon
from tests.support.wearer import watch

CONFIG = """
site = "flat"
source = [
  {{ name = "waist", port = "waist", format = "csv" }},
  {{ name = "button", topic = "pendant", format = "csv", columns = ["help"]{keys} }},
]
monitor = [{{ name = "wearer", profile = "fall", source = ["waist", "button"] }}]
mqtt.port = {port}
"""
NOISE = np.random.default_rng(1).normal([0, 0, 1], 0.01, (50, 3))


def config(tmp_path, keys=""):
    return config_from_document(tomllib.loads(CONFIG.format(keys=keys, port=1)), tmp_path / "site.toml")


@pytest.mark.parametrize("keys", ["", ", timeout_s = 3600"])
@pytest.mark.parametrize("waist_s", [(0, 40), (0, 2), (40, 40)], ids=["working", "dead", "never heard"])
def test_each_press_is_raised_within_a_second_and_holds_up_nothing(tmp_path, keys, waist_s):
    site, raised_s = Site(config(tmp_path, keys)), []
    for step in range(160):
        now_s, outputs = step / 4, []
        if waist_s[0] <= now_s < waist_s[1]:
            rows = Samples(900 + now_s + np.arange(10) / 40, ("ax", "ay", "az"), NOISE[step % 40 :][:10])
            outputs += site.feed("waist", rows, now_s)
            assert site.monitors["wearer"].t > 899 + now_s
        if now_s in (10, 30):
            outputs += site.feed("button", Samples(np.array([now_s]), ("help",), np.ones((1, 1))), now_s)
        events = [event for _, output in (*outputs, *site.tick(now_s)) for event in output.events]
        raised_s += [now_s for event in events if (event.alarm, event.event) == ("help", "raised")]
    assert raised_s == pytest.approx([10.5, 30.5], abs=0.5)


def test_a_silent_button_does_not_hide_that_the_sensor_lacks_its_channels(tmp_path):
    site = Site(config(tmp_path))
    rows = (Samples(np.array([n / 2]), ("x",), np.ones((1, 1))) for n in range(30))
    events = [e for one in rows for _, output in site.feed("waist", one, one.t[0]) for e in output.events]
    assert [event.alarm for event in events] == ["sensor_fault"]


def test_a_button_is_alive_while_its_link_is_up(tmp_path):
    with Broker(tmp_path) as broker, Daemon(tmp_path, CONFIG.format(keys="", port=broker.port)) as daemon:
        wait_until(lambda: daemon.status().sources["button"].live)
        carer = broker.subscribe()
        carer.publish("pendant", "ON")
        wait_until(lambda: any(b'"alarm":"help"' in message.payload for message in carer.messages))
        broker.stop()
        wait_until(lambda: daemon.status().sources["button"].problem)
    assert config(tmp_path).shared_sources == ["button"]


@pytest.mark.parametrize(("sent_s", "causes"), [(40, [("no reading from the help button",)]), (0.5, [])])
def test_a_button_that_stops_is_a_fault_only_if_it_was_polled(sent_s, causes):
    t = np.arange(3000) / 50
    values = np.column_stack([np.tile(NOISE, (60, 1)), np.where(t < sent_s, 0, np.nan)])
    output = watch(Samples(t, ("ax", "ay", "az", "help"), values))
    assert [event.because for event in output.events] == causes


def test_a_pull_cord_on_modbus_is_not_waited_for_but_must_answer(tmp_path):
    document = tomllib.loads(CONFIG.format(keys="", port=1))
    registers = {"help": {"table": "coil", "address": 0}}
    document["source"][1] = {
        "name": "button",
        "port": "bus",
        "format": "modbus",
        "units": "1",
        "registers": registers,
    }
    document["monitor"][0] |= {
        "source": "waist",
        "channels": {"help": {"source": "button", "column": "help_1"}},
    }
    loaded = config_from_document(document, tmp_path / "site.toml")
    assert [feed.on_change for feed in loaded.monitors[0].feeds] == [False, True]
    assert loaded.shared_sources == ["button"] and not loaded.sources[1].may_be_silent
