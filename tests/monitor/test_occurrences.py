"""One alarm never hides the next, and the wearer has a say."""

import numpy as np
import pytest

from edge.core.errors import InputError
from edge.core.messages import Command
from edge.monitor.channels import merged
from edge.monitor.monitor import Monitor
from tests.support.features import small_profile
from tests.support.tank import rows

BUTTON = {"stale_s": np.inf, "on_change": True}
FALL = {"node": "N", "states": ["b", "c"], "life_safety": True, "remind_s": np.inf}
UP, DOWN, WORSE = 0, 1, 2


def monitor(**fall):
    return Monitor(
        "m",
        small_profile(
            channels={"x": {}, "y": {"stale_s": np.inf}, "help": BUTTON, "cancel": BUTTON},
            nodes={
                "N": {"states": list("abc"), "table": [0.9, 0.05, 0.05]},
                "Jolt": {"states": ["no", "yes"], "table": [0.9, 0.1]},
            },
            observations={"N": {"kind": "state", "feature": "x"}, "Jolt": {"kind": "state", "feature": "y"}},
            alarms={
                "fall": FALL
                | {"again": {"node": "Jolt", "states": ["yes"]}, "cancel": {"button": "cancel"}}
                | fall,
                "help": {"button": "help", "priority": "urgent", "life_safety": True},
            },
        ),
    )


def play(watching, *parts):
    return watching.feed(merged(parts)).events


def told(events):
    return [(event.alarm, event.event, event.t) for event in events]


def pulse(channel, start_s, stop_s):
    return merged([rows(start_s, stop_s, **{channel: 1}), rows(stop_s, stop_s + 0.1, **{channel: 0})])


@pytest.mark.parametrize("acknowledged", [False, True])
def test_a_new_sign_while_active_is_a_new_occurrence_but_the_first_jolts_are_not(acknowledged):
    watching = monitor()
    [first] = play(watching, rows(0, 20, x=DOWN), rows(0, 2, y=1), pulse("y", 4, 5))
    if acknowledged:
        watching.command(Command(command="acknowledge", verdict="false"))
    [second] = play(watching, rows(20, 60, x=DOWN), pulse("y", 30, 33))
    assert (second.event, second.t, second.because[0]) == ("raised", 31, "Jolt is yes")
    assert second.occurrence != first.occurrence
    assert not watching.alarms.status()["fall"].acknowledged


@pytest.mark.parametrize(
    ("verdict", "restarts"), [(None, [(909, 1, 908)]), ("real", [(909, 1, 908)]), ("false", [])]
)
def test_an_acknowledged_alarm_that_lasts_starts_again_unless_it_is_false(verdict, restarts):
    watching = monitor()
    play(watching, rows(0, 10, x=DOWN))
    [answer] = watching.command(Command(command="acknowledge", by="a carer", verdict=verdict))
    assert (answer.by, answer.verdict, answer.age_s) == ("a carer", verdict, 8)
    events = play(watching, rows(10, 2000, 1, x=DOWN))
    assert [(event.t, event.reminders, event.age_s) for event in events if event.restarted] == restarts


def test_a_carer_who_acknowledges_a_cancelled_fall_as_real_is_heard():
    watching = monitor()
    play(watching, rows(0, 10, x=DOWN), pulse("cancel", 5, 5.5))
    assert watching.command(Command(command="acknowledge", verdict="real")) == []  # It names no alarm.
    [answer] = watching.command(Command(command="acknowledge", alarm="fall", verdict="real", note="hip"))
    assert (answer.event, answer.verdict, answer.note) == ("marked", "real", "hip")
    assert any(event.restarted for event in play(watching, rows(10, 1000, 1, x=DOWN)))


@pytest.mark.parametrize(("then", "announced"), [(DOWN, ["raised"]), (UP, ["raised", "cleared"])])
def test_a_fall_while_shelved_is_recorded_and_announced_afterwards(then, announced):
    watching = monitor()
    play(watching, rows(0, 2, x=UP))
    watching.command(Command(command="shelve", alarm="fall", seconds=300))
    hidden = play(watching, rows(2, 10, x=UP), rows(10, 20, x=DOWN), rows(20, 100, x=then))[0]
    assert (hidden.event, hidden.t, watching.alarms.status()["fall"].active) == ("suppressed", 11, False)
    assert watching.command(Command(command="acknowledge")) == []
    unshelved, *after = play(watching, rows(100, 400, x=then))
    assert (unshelved.event, [event.event for event in after]) == ("unshelved", announced)
    assert (after[0].occurrence, after[0].age_s) == (hidden.occurrence, 290)
    assert not watching.alarms.status()["fall"].acknowledged


def test_a_graver_cause_is_announced_again():
    watching = monitor(priorities={"b": "low"})
    events = play(watching, rows(0, 5, x=DOWN), rows(5, 9, x=WORSE), rows(9, 20, x=DOWN))
    assert [(event.event, event.priority) for event in events] == [("raised", "low"), ("reminder", "high")]


def test_help_is_raised_out_of_service_lasts_until_answered_and_works_again():
    watching = monitor()
    with pytest.raises(InputError, match="cannot be shelved"):
        watching.command(Command(command="shelve", alarm="help", seconds=60))
    events = play(watching, rows(0, 30, x=UP, in_service=0), pulse("help", 5, 5.2), pulse("help", 6, 6.2))
    assert told(events) == [("help", "raised", 6)]
    assert [event.event for event in watching.command(Command(command="acknowledge"))] == [
        "acknowledged",
        "cleared",
    ]
    only_presses = [rows(at, at + 0.1, help=1) for at in (31, 50)]
    assert told(play(watching, rows(30, 60, x=UP), *only_presses)) == [
        ("help", "raised", 32),
        ("help", "raised", 51),
    ]


def test_a_stuck_help_button_calls_once_and_is_a_fault():
    events = play(monitor(), rows(0, 5, x=UP, help=0), rows(5, 100, x=UP, help=1))
    assert told([e for e in events if e.event == "raised"]) == [
        ("help", "raised", 6),
        ("sensor_fault", "raised", 66),
    ]


@pytest.mark.parametrize(
    ("presses", "cancels"),
    [
        ([(15, 15.4)], True),
        ([(40, 41.5)], True),
        ([(42, 42.4)], False),
        ([(9.5, 12)], False),
        ([(15, 25)], False),
        ([(15, 59)], False),
        ([(10.5, 10.9), (11.3, 11.6), (12, 12.3)], False),
    ],
)
def test_only_a_deliberate_click_soon_after_the_alarm_cancels_it(presses, cancels):
    clicks = (pulse("cancel", *press) for press in presses)
    events = play(monitor(), rows(0, 10, x=UP), rows(10, 60, x=DOWN), *clicks)
    answers = [(event.by, event.verdict) for event in events if event.event == "acknowledged"]
    assert answers == [("the wearer", "false")] * cancels


def test_an_alarm_is_explained_after_a_restart_with_a_longer_explanation():
    before, after = monitor(explain_s=1), monitor(explain_s=60)
    play(before, rows(0, 10, x=UP))
    after.restore(before.save())
    [raised] = play(after, rows(10, 30, x=UP), rows(30, 33, x=DOWN))
    assert (raised.t, raised.because) == (31, ("N is b",))
