import pytest

from edge.alarms.alarm import Grounds
from edge.alarms.board import AlarmBoard
from edge.alarms.lifecycle import ACTIVE, AWAITING, TRANSITIONS, Phase, Trigger
from edge.alarms.spec import AlarmSpec
from edge.core.errors import InputError
from edge.core.messages import Command


class Bench:
    """One alarm, judged once a second."""

    def __init__(self, **settings):
        self.board = AlarmBoard(
            "m", {"a": AlarmSpec(node="N", states=("s",), **settings), "health": AlarmSpec()}
        )
        self.t, self.events = 0, []

    def hold(self, probability, seconds=1):
        for _ in range(seconds):
            self.t += 1
            self.events += self.board.pass_time(self.t)
            self.events += self.board.judge_probability("a", probability, self.t, lambda _: Grounds(("why",)))
        return self

    def tell(self, command, alarm="a", **fields):
        self.events += self.board.command(Command(command=command, alarm=alarm, **fields), self.t)
        return self

    def told(self):
        return [(event.event, event.t) for event in self.events if event.alarm == "a"]

    def flags(self):
        status = self.board.status()["a"]
        return status.active, status.acknowledged, status.shelved


def test_between_the_thresholds_nothing_changes():
    assert Bench().hold(0.5).hold(0.95).hold(0.5).hold(0.05).hold(0.5).told() == [
        ("raised", 2),
        ("cleared", 4),
    ]


def test_a_hold_starts_again_when_it_is_interrupted():
    bench = Bench(raise_hold_s=2, clear_hold_s=3).hold(1, 2).hold(0).hold(1, 3).hold(0, 3).hold(1).hold(0, 4)
    assert bench.told() == [("raised", 6), ("cleared", 14)]


def test_a_fall_stays_in_view_and_is_repeated_until_acknowledged():
    bench = Bench(life_safety=True, remind_s=10).hold(1, 15).hold(0, 15)
    assert bench.flags() == (False, False, False)
    bench.tell("acknowledge").hold(0, 30)
    assert bench.told() == [
        ("raised", 1),
        ("reminder", 11),
        ("cleared", 16),
        ("reminder", 26),
        ("acknowledged", 30),
    ]
    assert bench.flags() == (False, True, False)
    assert len({event.occurrence for event in bench.events}) == 1
    assert len({event.id for event in bench.events}) == 5


@pytest.mark.parametrize("acknowledged", [False, True])
def test_a_second_fall_is_a_new_occurrence(acknowledged):
    bench = Bench().hold(1)
    first = bench.events[0].occurrence
    if acknowledged:
        bench.tell("acknowledge")
    bench.hold(0).hold(1)
    assert bench.events[-1].event == "raised"
    assert bench.events[-1].occurrence != first
    with pytest.raises(InputError, match="not the present one"):
        bench.tell("acknowledge", occurrence=first)
    assert bench.flags() == (True, False, False)


def test_a_condition_that_began_on_the_shelf_is_raised_when_the_shelving_expires():
    bench = Bench().hold(0).tell("shelve", seconds=10).hold(1, 20)
    assert bench.told() == [("shelved", 1), ("unshelved", 11), ("raised", 11)]


def test_shelving_stops_reminders_but_does_not_acknowledge():
    bench = Bench(remind_s=5).hold(1).tell("shelve", seconds=20).hold(1, 25)
    assert bench.told() == [("raised", 1), ("shelved", 1), ("unshelved", 21), ("reminder", 26)]


@pytest.mark.parametrize(("life_safety", "raised_s"), [(False, 11), (True, 1)])
def test_quiet_hours_and_group_shelving_never_hold_back_a_life_safety_alarm(life_safety, raised_s):
    quiet = Bench(life_safety=life_safety)
    quiet.board.quiet = True
    quiet.hold(1, 10).board.quiet = False
    assert quiet.hold(1).told() == [("raised", raised_s)]
    assert ("raised", raised_s) in Bench(life_safety=life_safety).hold(0, 0).tell(
        "shelve", None, seconds=11
    ).hold(1, 11).told()


@pytest.mark.parametrize(("life_safety", "raised"), [(False, 5), (True, 100)])
def test_a_chattering_alarm_stays_on_until_it_has_been_calm(life_safety, raised):
    bench = Bench(life_safety=life_safety)
    for _ in range(100):
        bench.hold(1, 3).hold(0, 3)
    assert sum(event.event == "raised" for event in bench.events) == raised
    assert bench.flags()[0] is not life_safety
    assert not bench.hold(0, 300).flags()[0]


def test_a_second_dead_sensor_calls_again_after_the_first_was_acknowledged():
    board = Bench().board
    events = board.judge_condition("health", ["left silent for 5 s"], 1)
    events += board.command(Command(command="acknowledge"), 2)
    events += board.judge_condition("health", ["left silent for 6 s"], 3)
    events += board.judge_condition("health", ["left silent for 7 s", "right silent for 5 s"], 4)
    assert [(e.event, e.t) for e in events] == [("raised", 1), ("acknowledged", 2), ("reminder", 4)]
    assert not board.status()["health"].acknowledged


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"command": "shelve"}, "seconds"), ({"command": "acknowledge", "alarm": "helth"}, '"health"')],
)
def test_a_wrong_command_names_the_cause(fields, message):
    with pytest.raises(InputError, match=message):
        Bench().board.command(Command(**fields), 0)


def test_only_a_person_ends_the_wait_and_only_the_condition_ends_an_alarm():
    assert {after for after, _ in TRANSITIONS.values()} == set(Phase)
    for (before, trigger), (after, _) in TRANSITIONS.items():
        assert (before in AWAITING and after not in AWAITING) == (trigger is Trigger.ACKNOWLEDGE)
        assert (before in ACTIVE and after not in ACTIVE) == (trigger is Trigger.END)


def test_reasons_that_trickle_in_are_one_fault_but_a_later_one_is_news():
    board = Bench().board
    events = [
        event
        for t, reasons in [(1, "a"), (20, "ab"), (100, "ab"), (200, "abc")]
        for event in board.judge_condition("health", list(reasons), t)
    ]
    assert [(e.event, e.because) for e in events] == [("raised", ("a",)), ("reminder", ("a", "b", "c"))]
