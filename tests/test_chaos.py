"""The short form of the chaos run. Its record, once tampered with, must fail the audit."""

import copy
from datetime import datetime

from msgspec.structs import replace

from benchmarks.chaos_audit import (
    Arrival,
    Fall,
    alarm_for,
    audit_alarms,
    audit_events,
    false_alarms,
    outages_at,
)
from benchmarks.chaos_run import run_chaos


def audit(record):
    return audit_alarms(record) | audit_events(record)


def withhold(record, raised):
    record.arrivals = [arrival for arrival in record.arrivals if arrival.event != raised]


def delay(record, raised):
    withhold(record, raised)
    record.arrivals.append(Arrival(raised, 0))


def reuse_id(record, raised):
    record.arrivals.append(Arrival(replace(raised, t=raised.t + 1), 0))


def raise_twice(record, raised):
    record.committed.insert(record.committed.index(raised), replace(raised, id="2", occurrence="2"))


def roll_back(record, raised):
    record.committed.remove(raised)


def publish_early(record, raised):
    record.arrivals.append(Arrival(replace(raised, id="2"), 0))


def miss_a_leak(record, raised):
    record.leaks[raised.monitor] += 1


def skip_a_step(record, raised):
    record.told["second"].remove(raised.occurrence)


TAMPERINGS = {
    skip_a_step: "urgent alarms that never reached a channel",
    withhold: "committed, but not delivered",
    delay: "out of order",
    reuse_id: "ids that stand for two events",
    raise_twice: "alarms raised or cleared twice",
    roll_back: "committed, but gone from the database",
    publish_early: "published without waiting for the commit",
    miss_a_leak: "tanks whose alarms do not match their leaks",
}


def test_no_alarm_is_lost_or_doubled_under_kills_and_faults_of_links_and_channels(tmp_path):
    record = run_chaos(tmp_path, faults=60, seed=1)
    assert {promise: found for promise, found in audit(record).items() if found} == {}
    assert record.leaks.total() >= 16 and len(record.faults) == 9

    raised = next(event for event in record.committed if event.alarm == "leak")
    raised_s = datetime.fromisoformat(raised.time).timestamp()
    assert alarm_for(Fall(raised.monitor, raised_s - 2, raised_s + 2), record) == "leak"
    assert alarm_for(Fall(raised.monitor, raised_s - 90, raised_s - 60), record) is None
    record.falls = [Fall(raised.monitor, raised_s - 2, raised_s + 2)]
    assert raised not in false_alarms(record)
    record.falls = [Fall(raised.monitor, raised_s - 90, raised_s - 60)]
    assert raised in false_alarms(record)
    killed_s, _ = record.outages[0]
    assert outages_at(Fall("wearer", killed_s - 1, 0), record)[0][0] == 1
    assert not outages_at(Fall("wearer", killed_s - 3, 0), record)
    for tamper, promise in TAMPERINGS.items():
        tampered = copy.deepcopy(record)
        tamper(tampered, raised)
        assert audit(tampered)[promise], f"the audit misses {tamper.__name__}"
