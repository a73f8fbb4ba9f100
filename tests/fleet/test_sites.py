"""What the fleet view makes of messages, in virtual time."""

import pytest

from edge.fleet import sites as sites_module
from edge.fleet.client import Snapshot
from edge.fleet.rows import rows
from edge.fleet.sites import Sites
from tests.support.fleet import CALM, alarm_state, health

NOON = 1_800_000_000


def receive(sites, messages, at_s=0.0):
    for topic, payload in messages.items():
        sites.receive(f"edgemon/{topic}", payload, at_s, NOON + at_s)
    return sites


def home(fall=CALM, sent_unix_s=NOON):
    return {"home/status": b"online", "home/wearer/alarm/fall": fall, "home/health": health(sent_unix_s)}


def table(sites, at_s=0.0, connected=True):
    return [
        row.cells for row in rows(Snapshot("broker", connected, None, sites.views(at_s, connected), None))
    ]


def states(sites, at_s=0.0):
    return [view.state for view in sites.views(at_s, True)]


def test_waiting_alarms_and_offline_devices_come_first():
    messages = {f"{name}/status": b"online" for name in "abcdefh"} | {
        "g/status": b"offline",
        "a/wearer/state": b'{"protection": "not_worn"}',
        "b/wearer/alarm/low_battery": alarm_state(priority="low", shelved=True),
        "c/health": health(NOON, ["the disk is full"], monitors=()),
        "d/wearer/alarm/fall": alarm_state(acknowledged=True),
        "e/wearer/alarm/sensor_fault": alarm_state(priority="medium"),
        "f/wearer/alarm/fall": alarm_state(active=False),
        "h/wearer/alarm/fall": alarm_state(),
    }
    shown = table(receive(Sites(), messages))
    assert [cells[:2] for cells in shown[:7]] == [
        ("ALARM", "h"), ("ENDED", "f"), ("ALARM", "e"), ("OFFLINE", "g"),
        ("acknowledged", "d"), ("PROBLEM", "c"), ("shelved", "b"),
    ]  # fmt: skip
    assert shown[7] == ("online", "a", "", "", "wearer: not_worn")


def test_the_values_of_an_offline_site_are_not_live():
    sites = receive(Sites(), home(alarm_state()) | {"home/wearer/state": b'{"protection": "protected"}'})
    assert table(sites, connected=False)[0][0] == "ALARM?"
    receive(sites, {"home/status": b"offline"})
    assert table(sites)[0] == ("ALARM?", "home", "wearer/fall", "urgent", "last known: a hard impact")
    assert "protected" not in str(table(sites))


def test_a_site_whose_health_stops_changing_is_silent_whatever_its_status_says():
    sites = receive(Sites(), home())
    receive(sites, home(), at_s=30)
    assert (states(sites, 34), states(sites, 36)) == (["online"], ["silent"])


@pytest.mark.parametrize("clock_error_s", [-86_400, 86_400])
def test_a_health_message_of_another_day_counts_only_once_it_has_been_renewed(clock_error_s):
    sites = receive(Sites(), home(sent_unix_s=NOON + clock_error_s))
    assert states(sites) == ["silent"]
    receive(sites, {"home/health": health(NOON + clock_error_s + 10)}, at_s=10)
    assert states(sites, 10) == ["online"]


def test_after_a_reconnect_a_site_stays_in_view_until_it_has_spoken():
    sites = receive(Sites(), home(alarm_state()) | {"home/removed/alarm/fall": alarm_state()})
    sites.outdate()
    assert [cells[0] for cells in table(sites)] == ["ALARM?", "ALARM?", "MISSING"]
    receive(sites, {"home/status": b"online"})
    assert [cells[0] for cells in table(sites)] == ["ALARM?", "ALARM?", "online"]
    receive(sites, home(alarm_state()))
    assert [cells[:3] for cells in table(sites)] == [("ALARM", "home", "wearer/fall"), ("online", "home", "")]


def test_erased_alarms_and_sites_go_away_unless_the_site_is_expected():
    sites = receive(Sites(), home() | {"home/wearer/alarm/old": alarm_state()})
    assert [cells[0] for cells in table(receive(sites, {"home/wearer/alarm/old": b""}))] == ["online"]
    assert states(receive(sites, {"home/status": b""})) == []
    assert states(receive(Sites(["home"]), {"home/status": b""})) == ["missing"]


def test_a_site_whose_alarm_states_never_came_is_not_well():
    [view] = receive(Sites(), {"home/status": b"online", "home/health": health(NOON)}).views(0, True)
    assert not view.is_well and "no alarm states for 1 of its monitors" in view.problems[0]


@pytest.mark.parametrize("topic", ["home/wearer/alarm/fall", "home/health", "home/wearer/state"])
@pytest.mark.parametrize(
    "payload",
    [b"\xff\xfe", b"null", b"[" * 10_000, b'{"x":' * 100_000, b'{"active": 1}', alarm_state(priority=7)],
    ids=range(6),
)
def test_a_malformed_payload_is_reported_and_hides_no_alarm(topic, payload):
    good = home(alarm_state()) | {"home/wearer/state": b"{}"}
    sites = receive(receive(Sites(), good), {topic: payload})
    alarm, site = table(sites)
    assert alarm[0].startswith("ALARM") and site[4] == f"cannot read the message on edgemon/{topic}"
    assert [cells[0] for cells in table(receive(sites, good))] == ["ALARM", "online"]


def test_controls_are_spelt_out_and_long_text_is_cut():
    reasons = ["\x1b[2J\x9b\n\u202e", "x" * 5000]
    [details, _] = (cells[4] for cells in table(receive(Sites(), home(alarm_state(because=reasons)))))
    assert details.startswith(r"\x1b[2J\x9b\n\u202e; xxx") and len(details) < 400


def test_a_flood_of_names_is_bounded_and_reported(monkeypatch):
    monkeypatch.setattr(sites_module, "MAX_SITES", 3)
    monkeypatch.setattr(sites_module, "MAX_TOPICS_PER_SITE", 5)
    sites = receive(Sites(), {f"{n}/status": b"online" for n in range(9)})
    views = receive(sites, {f"0/wearer/alarm/{n}": alarm_state() for n in range(9)}).views(0, True)
    assert sites.overflowed and len(views) == 3
    assert len(views[0].alarms) == 5 and "more than 5 topics" in views[0].problems[0]
