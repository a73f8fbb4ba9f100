"""Events reach the broker at least once and in order, whatever stops on the way."""

import json
import re
import signal
import time

import pytest

from edge.mqtt.limits import Limits
from tests.support.broker import Broker, wait_until
from tests.support.daemon import Daemon, tank_config
from tests.support.tank import HIGH, LOW

LEAK_EVENTS = "SELECT id FROM events WHERE alarm = 'leak' AND event != 'reminder' ORDER BY seq"


def leak(daemon):
    return daemon.status().monitors["tank"].alarms["leak"]


def cycle(daemon, gauge, times):
    for _ in range(times):
        gauge.level = LOW
        wait_until(lambda: leak(daemon).active, "a leak")
        gauge.level = HIGH
        wait_until(lambda: not leak(daemon).active, "the leak to end")


def bring_back(broker, daemon):
    """The daemon is held still until the subscriber is back, so that it misses nothing."""
    daemon.process.send_signal(signal.SIGSTOP)
    broker.start()
    heard = broker.subscribe()
    daemon.process.send_signal(signal.SIGCONT)
    return heard


def test_a_backlog_survives_kill_9_and_arrives_in_order_after_the_alarm_states(tmp_path, broker, gauge):
    broker.stop()
    with Daemon(tmp_path, tank_config(tmp_path, broker)) as daemon:
        cycle(daemon, gauge, 20)
        wait_until(lambda: len(daemon.query(LEAK_EVENTS)) == 40)
        report = daemon.status()
        assert (report.outbox, report.healthy, report.broker.connected) == (40, False, False)
        daemon.kill()

        broker.start()
        heard = broker.subscribe()
        daemon.start()
        wait_until(lambda: len(heard.values("tank/event")) >= 40 and not daemon.query("SELECT * FROM outbox"))
        assert daemon.status().outbox == 0

    assert [(event["id"],) for event in heard.values("tank/event")] == daemon.query(LEAK_EVENTS)
    topics = [message.topic for message in heard.messages]
    assert topics[0] == "edgemon/works/status"
    assert topics.index("edgemon/works/tank/alarm/leak") < topics.index("edgemon/works/tank/event")


def test_a_broker_that_restarts_empty_gets_the_states_again_and_each_event_once(tmp_path, broker, gauge):
    with Daemon(tmp_path, tank_config(tmp_path, broker, monitor="alarms.leak.remind_s = 1")) as daemon:
        wait_until(lambda: daemon.status().broker.connected)
        broker.stop()
        wait_until(lambda: not daemon.status().broker.connected)
        gauge.level = LOW
        wait_until(lambda: len(daemon.query("SELECT * FROM events WHERE event = 'reminder'")) >= 3)
        assert daemon.query("SELECT event FROM outbox") == [("raised",), ("reminder",)]
        assert daemon.status().outbox == 2

        heard = bring_back(broker, daemon)
        heard.wait_for("tank/event", event="reminder")
        late_comer = broker.subscribe()
        assert late_comer.wait_for("works/status") == "online"
        assert late_comer.wait_for("tank/alarm/leak")["active"]

    assert len(heard.values("tank/event", event="raised")) == 1
    stale = daemon.query("SELECT id FROM events WHERE delivery = 'superseded'")
    assert len(stale) >= 2 and not heard.values("tank/event", id=stale[0][0])


def test_an_event_that_the_broker_never_acknowledged_is_sent_again_with_its_id(tmp_path, broker, gauge):
    with Daemon(tmp_path, tank_config(tmp_path, broker)) as daemon:
        wait_until(lambda: daemon.status().broker.connected)
        broker.process.send_signal(signal.SIGSTOP)
        gauge.level = LOW
        [(waiting,)] = wait_until(lambda: daemon.query("SELECT id FROM outbox"))
        asked_s = time.monotonic()
        daemon.stop()
        assert time.monotonic() - asked_s < 10  # It did not wait for the keep-alive, 20 s.

        broker.restart()
        heard = broker.subscribe()
        daemon.start()
        assert heard.wait_for("tank/event", event="raised")["id"] == waiting


def test_a_killed_daemon_is_reported_offline_by_its_will(tmp_path, broker, gauge):
    heard = broker.subscribe()
    with Daemon(tmp_path, tank_config(tmp_path, broker)) as daemon:
        heard.wait_for("works/status")
        daemon.kill()
        wait_until(lambda: heard.values("works/status") == ["online", "offline"])
    assert broker.subscribe().wait_for("works/status") == "offline"


def test_mqtt_3_1_1_carries_events_and_commands(tmp_path, broker, gauge):
    heard = broker.subscribe()
    with Daemon(tmp_path, tank_config(tmp_path, broker, mqtt='protocol = "3.1.1"')):
        gauge.level = LOW
        heard.wait_for("tank/event", event="raised")
        heard.publish("edgemon/works/tank/command", {"command": "acknowledge", "alarm": "leak"})
        heard.wait_for("tank/event", event="acknowledged")
    assert "as edgemon-works (p2," in broker.log.read_text()


def test_beliefs_are_rate_limited_and_health_has_the_counters(tmp_path, broker, gauge):
    heard = broker.subscribe()
    with Daemon(tmp_path, tank_config(tmp_path, broker, mqtt="belief_interval_s = 0.5")) as daemon:
        wait_until(lambda: len(heard.values("tank/belief")) >= 4)
        published = len(heard.values("tank/belief"))
        assert published <= 1 + daemon.status().uptime_s / 0.5 + 1
        health = heard.wait_for("works/health", healthy=True)
    assert health["sources"]["gauge"]["counters"]["rows"] > 0 and health["outbox"] == 0


def test_an_alarm_that_left_the_config_does_not_stay_active_on_the_broker(tmp_path, broker, gauge):
    heard = broker.subscribe()
    gauge.level = LOW
    with Daemon(tmp_path, tank_config(tmp_path, broker)) as daemon:
        heard.wait_for("tank/event", event="raised")
        daemon.stop()
        daemon.config.write_text(daemon.config.read_text().replace('name = "tank"', 'name = "cistern"'))
        daemon.start()
        wait_until(lambda: heard.values("tank/alarm/leak")[-1] == "")


def test_one_refused_topic_is_reported_and_delays_no_other_monitor(tmp_path, gauge):
    acl = tmp_path / "acl"
    acl.write_text("topic readwrite edgemon/#\ntopic deny edgemon/works/tank/event\n")
    other = '[[monitor]]\nname = "other"\nsource = "gauge"\nprofile = "tank.toml"'
    with Broker(tmp_path, ["allow_anonymous true", f"acl_file {acl}"]) as broker:
        heard = broker.subscribe()
        with Daemon(tmp_path, tank_config(tmp_path, broker, more=other)) as daemon:
            cycle(daemon, gauge, 1)
            heard.wait_for("other/event", event="cleared")
            [cause] = heard.wait_for("system/event", alarm="broker_refusal")["because"]
            assert "edgemon/works/tank/event: Not authorized" in cause
            assert daemon.query("SELECT event FROM outbox WHERE monitor = 'tank'") == [
                ("raised",),
                ("cleared",),
            ]

            acl.write_text("topic readwrite edgemon/#\n")
            broker.process.send_signal(signal.SIGHUP)
            heard.wait_for("tank/event", event="cleared")
            assert [event["event"] for event in heard.values("tank/event")] == ["raised", "cleared"]
            wait_until(lambda: daemon.status().healthy)


@pytest.mark.parametrize("stop", ["stop", "kill"])
def test_an_active_alarm_is_neither_lost_nor_raised_twice_by_a_restart(tmp_path, broker, gauge, stop):
    heard = broker.subscribe()
    gauge.level = LOW
    with Daemon(tmp_path, tank_config(tmp_path, broker)) as daemon:
        raised = heard.wait_for("tank/event", event="raised")
        wait_until(lambda: daemon.query(LEAK_EVENTS))
        getattr(daemon, stop)()
        daemon.start()
        wait_until(lambda: daemon.status().monitors["tank"].counters.get("slices", 0) > 10)
        assert (leak(daemon).active, leak(daemon).occurrence) == (True, raised["occurrence"])
        gauge.level = HIGH
        cleared = heard.wait_for("tank/event", event="cleared")
        daemon.stop()

    assert cleared["occurrence"] == raised["occurrence"] and cleared["t"] > raised["t"]
    assert daemon.query(LEAK_EVENTS) == [(raised["id"],), (cleared["id"],)]
    [(gap,)] = daemon.query("SELECT message FROM journal WHERE kind = 'gap' AND monitor = 'tank'")
    assert 0 < float(gap.split()[-2]) < 60


@pytest.mark.parametrize(
    ("limits", "mqtt", "said"),
    [
        (["max_packet_size 700"], "", "over its 700 bytes, so shortened"),
        (["max_packet_size 700"], 'protocol = "3.1.1"', "so shortened"),
        (["retain_available false", "max_qos 0"], "", "retains nothing.*only QoS 0"),
    ],
)
def test_events_get_past_a_broker_with_limits_and_the_daemon_says_what_does_not(
    tmp_path, gauge, limits, mqtt, said
):
    with Broker(tmp_path, ["allow_anonymous true", *limits]) as broker:
        heard = broker.subscribe()
        with Daemon(tmp_path, tank_config(tmp_path, broker, mqtt)) as daemon:
            wait_until(lambda: re.search(said, daemon.status().broker.problem or ""))
            cycle(daemon, gauge, 1)
            assert heard.wait_for("tank/event", event="cleared")["because"] == ["the level is low"]
            heard.wait_for("system/event", alarm="broker_refusal")
            assert heard.wait_for("works/health")["site"] == "works"
            wait_until(lambda: not daemon.status().outbox)


def test_an_event_too_large_for_the_broker_loses_its_last_reasons_and_nothing_else():
    event = {"id": "1", "alarm": "fall", "t": 72.5, "because": ["a hard impact", "x" * 700]}
    fitted = Limits(packet_bytes=700).fitted("edgemon/a/b/event", json.dumps(event).encode())
    assert json.loads(fitted) == event | {"because": ["a hard impact"]}


def test_no_name_makes_an_event_too_large_and_so_holds_up_the_next_alarm():
    event = {"id": "1", "event": "acknowledged", "site": "x" * 300, "by": "\N{OLDER WOMAN}" * 100}
    fitted = Limits(packet_bytes=700).fitted("edgemon/a/b/event", json.dumps(event).encode())
    assert json.loads(fitted) == event | {"by": ""}


def test_two_devices_with_one_client_id_are_told_so(tmp_path, broker):
    (other := tmp_path / "other").mkdir()
    with (
        Daemon(tmp_path, tank_config(tmp_path, broker)) as daemon,
        Daemon(other, tank_config(other, broker, 'client_id = "edgemon-works"').replace('"works"', '"mill"')),
    ):
        [cause] = wait_until(lambda: daemon.status().monitors["system"].alarms["broker_refusal"].because)
    assert 'Another device may have the client id "edgemon-works": give each its own site' in cause
