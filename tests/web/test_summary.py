"""When the page may say that all is well."""

import pytest
from msgspec.structs import replace

from edge.control.status import AlarmReport, MonitorReport, SiteStatus, SourceReport
from edge.core.channel_status import ChannelStatus
from edge.profiles.loading import load_profile
from edge.web.live.summary import Headline, headline, summarize

SHOES = SourceReport(
    format="csv", location="tty", live=True, silent_s=0.0, problem=None, samples=9, counters={}
)
FALL = AlarmReport(
    active=False,
    acknowledged=True,
    shelved=False,
    holds=False,
    probability=0.001,
    occurrence=None,
    priority="urgent",
    because=(),
    about="Fallen",
    life_safety=True,
    node="Status",
    states=("fallen",),
    raise_above=0.8,
    clear_below=0.1,
    shelved_for_s=None,
    raised_ago_s=None,
    action=None,
)
FAULT = replace(
    FALL, about="A sensor has failed", life_safety=False, node=None, priority="medium", probability=None
)
TABLE = (
    load_profile("process").status
    | load_profile("fall", {"status": {"Status": {"warn": ["sitting"]}}}).status
)
DEAD_FOOT = {"left": ChannelStatus(state="never_heard", expected=True, about="the left foot sensor")}
SPLIT = {"Status": {"stopped": 0.3, "walking": 0.3, "fallen": 0.4}}
ACTIVE = {"active": True, "holds": True}


def wearer(fall=(), fault=(), **changes):
    monitor = MonitorReport(
        about="",
        alarms={"fall": replace(FALL, **dict(fall)), "sensor_fault": replace(FAULT, **dict(fault))},
        t=10.0,
        profile="fall",
        sources=("shoes",),
        slice_s=0.5,
        slice_age_s=0.1,
        has_evidence=True,
        status={"protection": "protected"},
        beliefs={"Status": {"stopped": 0.9, "fallen": 0.1}},
    )
    return replace(monitor, **changes)


def said(monitors, shoes=SHOES, problems=()):
    report = SiteStatus(
        site="flat",
        time="",
        uptime_s=10.0,
        healthy=not problems,
        problems=list(problems),
        outbox=0,
        broker=None,
        sources={"shoes": shoes},
        t={},
        counters={},
        monitors=monitors,
        status_tables=(TABLE,),
    )
    return headline(report, {name: summarize(monitor, report) for name, monitor in monitors.items()})


def test_a_watched_wearer_is_well():
    assert said({"wearer": wearer()}) == Headline("ok", "All is well", ["wearer: At rest"])


@pytest.mark.parametrize(
    ("monitor", "level", "words"),
    [
        (wearer(ACTIVE), "alarm", "Fallen"),
        (wearer(ACTIVE | {"shelved": True}), "alarm", "Fallen"),
        (wearer({"acknowledged": False}), "alarm", "ended, not yet acknowledged"),
        (wearer({"acknowledged": False, "life_safety": False}), "warning", "ended, not yet acknowledged"),
        (wearer({"holds": True, "shelved": True}), "alarm", "Fallen (shelved)"),
        (wearer({"holds": True, "life_safety": False}, quiet=True), "alarm", "held back"),
        (wearer(ACTIVE, ACTIVE, has_evidence=False), "alarm", "Fallen"),
        (wearer(ACTIVE | {"marked_false": True}), "alarm", "Fallen (marked as a false alarm)"),
        (wearer({"probability": 0.4}, beliefs=SPLIT), "warning", "suspected"),
        (wearer({"shelved": True}), "warning", "is shelved"),
        (wearer({"probability": 0.6}), "warning", "suspected"),
        (wearer(beliefs={"Status": {"sitting": 1.0}}), "warning", "Sitting"),
        (wearer(channels=DEAD_FOOT), "warning", "The left foot sensor has never been heard"),
        (wearer(status={"signal": "none"}), "unwatched", "No signal"),
        (wearer(fault=ACTIVE), "warning", "A sensor has failed"),
        (wearer(fault={"holds": True}, has_evidence=False), "unwatched", "No signal"),
        (wearer({"probability": None}), "unwatched", "first readings"),
        (wearer(slice_age_s=60.0), "unwatched", "not being judged"),
        (wearer(status={"protection": "not_worn"}), "unwatched", "not being worn"),
        (wearer(status={"protection": "calibrating"}), "unwatched", "Calibrating"),
        (wearer(status={"baseline": "learning"}), "unwatched", "learning"),
        (wearer(status={"service": "out_of_service"}), "unwatched", "Out of service"),
    ],
)
def test_any_doubt_about_one_monitor_is_the_headline(monitor, level, words):
    result = said({"first": wearer(), "second": monitor})
    assert result.level == level and words in result.lines[0] and result.lines[0].startswith("second")


def test_many_well_monitors_are_counted():
    assert said({name: wearer() for name in "abcd"}).lines == ["All 4 monitors are watching."]


def test_the_highest_priority_is_named_first_and_the_daemon_is_not_counted_as_a_monitor():
    def alarm(priority):
        return ACTIVE | {"life_safety": False, "priority": priority, "about": priority}

    result = said({priority: wearer(alarm(priority)) for priority in ("low", "medium", "high")})
    assert result.lines == ["high: high", "medium: medium", "low: low"]
    system = MonitorReport(about="", alarms={"disk": replace(FAULT, **alarm("high"))}, t=0.0)
    assert said({"system": system, "wearer": wearer(ACTIVE)}) == Headline(
        "alarm", "Alarm", ["wearer: Fallen", "system: high"]
    )


def test_a_silent_source_is_not_well_even_before_its_alarm():
    assert said({"wearer": wearer()}, replace(SHOES, live=False)).title == "Not being watched"


def test_a_lost_broker_is_not_well_even_before_its_alarm():
    assert said({"wearer": wearer()}, problems=["no broker"]) == Headline(
        "warning", "Needs attention", ["no broker"]
    )


def test_a_fall_is_named_before_any_number_of_valves():
    valves = {f"valve{n}": wearer(ACTIVE | {"life_safety": False, "about": "Stuck"}) for n in range(9)}
    result = said(valves | {"wearer": wearer(ACTIVE)})
    assert result == Headline(
        "alarm", "Alarms on 10 monitors", ["wearer: Fallen", "valve0: Stuck", "and 8 more to look at"]
    )
