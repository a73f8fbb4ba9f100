import msgspec
import pytest

from edge.core.messages import Event
from edge.notify.backlog import Backlog, Message
from edge.notify.escalation import Policy, Step
from edge.notify.settings import NotifySettings, by_name


def event(kind, occurrence="1", alarm="fall", monitor="wearer", priority="urgent", **fields):
    about = {"monitor": monitor, "alarm": alarm, "priority": priority, "probability": None, "because": ()}
    return Event(
        id=f"{kind} {occurrence}", occurrence=occurrence, event=kind, t=0, time=None, **about, **fields
    )


def step(name, **keys):
    settings = NotifySettings(**keys if "command" in keys else {"url": "json://carer"} | keys)
    return Step(name, settings, set(settings.monitors))


BUZZER, ANNE, BOB = step("buzzer", command=("buzz",)), step("anne", after_s=30), step("bob", after_s=300)


def story(*happenings, steps=(BUZZER, ANNE, BOB), held=(), failing=()):
    """Who is told what at which second, given (second, event) pairs."""
    policy, told = Policy(steps, life_safety={("wearer", "fall")}), []
    policy.set_failing(failing)
    for now_s in range(2000):
        notices = [n for at_s, e in happenings if at_s == now_s for n in policy.handle(e, now_s)]
        notices += [n for due in policy.due(now_s, lambda _, s=now_s: s in held).values() for n in due]
        told += [(now_s, notice.channel, notice.event.id) for notice in notices]
    return told


def test_steps_are_told_in_turn_and_only_they_hear_how_it_ends():
    assert story(
        (0, event("raised")), (60, event("reminder")), (100, event("acknowledged")), (400, event("cleared"))
    ) == [
        (0, "buzzer", "raised 1"),
        (30, "anne", "raised 1"),
        (60, "buzzer", "reminder 1"),
        (60, "anne", "reminder 1"),
        (100, "anne", "acknowledged 1"),
        (400, "anne", "cleared 1"),
    ]


def test_a_wearer_who_cancels_in_time_calls_nobody():
    assert story((0, event("raised")), (29, event("acknowledged")), (50, event("cleared"))) == [
        (0, "buzzer", "raised 1")
    ]


@pytest.mark.parametrize(("alarm", "told"), [("fall", ["raised 1", "cleared 1"]), ("sensor_fault", [])])
def test_only_a_life_safety_alarm_escalates_after_it_has_cleared(alarm, told):
    happenings = (0, event("raised", alarm=alarm)), (10, event("cleared", alarm=alarm))
    assert story(*happenings, steps=[BOB]) == [(300, "bob", what) for what in told]


def test_a_second_fall_does_not_postpone_the_next_step():
    assert story((0, event("raised")), (200, event("raised", "2")), steps=[ANNE, BOB]) == [
        (30, "anne", "raised 1"),
        (200, "anne", "raised 2"),
        (300, "bob", "raised 2"),
    ]


def test_an_alarm_that_starts_again_escalates_again():
    happenings = (0, event("raised")), (40, event("acknowledged")), (940, event("reminder", restarted=True))
    assert story(*happenings, steps=[ANNE, BOB])[2:] == [
        (970, "anne", "reminder 1"),
        (1240, "bob", "reminder 1"),
    ]


def test_shelving_holds_a_step_back_until_it_ends():
    assert story((0, event("raised")), steps=[BOB], held=range(100, 500)) == [(500, "bob", "raised 1")]


def test_a_fall_while_shelved_reaches_nobody_until_it_is_announced():
    happenings = [
        (0, event("suppressed")),
        (9, event("cleared")),
        (99, event("raised")),
        (99, event("cleared")),
    ]
    assert story(*happenings, steps=[step("now")]) == [(99, "now", "raised 1"), (99, "now", "cleared 1")]


def test_a_program_that_asks_only_for_clears_still_gets_them():
    siren_off = step("off", command=("off",), events=("cleared",))
    assert story((0, event("raised")), (5, event("cleared")), steps=[siren_off]) == [(5, "off", "cleared 1")]


def test_no_filter_hides_a_dead_channel_but_a_siren_is_the_last_resort():
    failure = (0, event("raised", alarm="notify_failure", monitor="system", priority="high"))
    siren = step("siren", command=("on",), min_priority="urgent")
    dead, phone = step("dead"), step("phone", monitors=("wearer",))
    assert story(failure, steps=[dead, siren, phone], failing=["dead"]) == [(0, "phone", "raised 1")]
    assert story(failure, steps=[dead, siren], failing=["dead"]) == [(0, "siren", "raised 1")]


def test_a_channel_that_works_again_hears_of_one_that_is_still_dead():
    policy = Policy([step("anne"), step("bob")], life_safety=())
    policy.set_failing(["anne", "bob"])
    assert policy.handle(event("raised", alarm="notify_failure", monitor="system"), 0) == []
    policy.set_failing(["anne"])
    [[notice]] = policy.due(60, lambda _: False).values()
    assert (notice.channel, notice.event.alarm) == ("bob", "notify_failure")


def test_like_channels_are_numbered_and_named_without_their_secrets():
    tables = [{"url": "tgram://123:SECRET/9"}] * 2 + [
        {"command": ["/bin/buzz", "SECRET"]},
        {"url_file": "a/b"},
        {"command": ["curl -d @- https://pager.example/SECRET"]},
    ]
    names = by_name(msgspec.convert(tables, list[NotifySettings]))
    assert list(names) == ["tgram", "tgram 2", "buzz", "b", "curl"]


@pytest.mark.parametrize("between", [",", ", ", " ", ";", "\n"])
def test_a_list_of_urls_is_refused_but_not_a_url_within_one(between):
    NotifySettings(url="ntfys://ntfy.example/anne?click=https://flat.example/&tags=a,b")
    with pytest.raises(ValueError, match="one Apprise URL"):
        NotifySettings(url=f"ntfys://ntfy.example/anne{between}tgram://123:SECRET/9")


def attempts(events, works, seconds=100):
    backlog, tried = Backlog(), []
    for one in events:
        backlog.add(Message("channel", one, "", 0))
    for now_s in range(seconds):
        while (turn := backlog.next()) and turn[1] <= now_s:
            tried.append((now_s, turn[0].event.id))
            backlog.succeeded(turn[0]) if works(turn[0].event, now_s) else backlog.failed(turn[0], now_s)
    return tried


def test_urgent_goes_first_each_occurrence_keeps_its_order_and_old_reminders_go():
    valve = [event(kind, "v", priority="high") for kind in ("raised", "reminder", "acknowledged", "cleared")]
    tried = attempts([*valve, event("raised")], lambda *_: True)
    assert [what for _, what in tried] == ["raised 1", "raised v", "acknowledged v", "cleared v"]


@pytest.mark.parametrize(
    ("priority", "times_s"), [("high", [0, 1, 3, 7, 15, 31, 63]), ("urgent", [0, 1, 3, 7, 15, 25, 35, 45])]
)
def test_retries_back_off_until_one_succeeds(priority, times_s):
    tried = attempts([event("raised", priority=priority)], lambda _, now_s: now_s > 40)
    assert [now_s for now_s, _ in tried] == times_s


def test_a_message_that_always_fails_holds_up_no_other():
    events = [event("raised"), event("raised", "2", priority="low")]
    tried = attempts(events, lambda one, now_s: one.occurrence == "2" and now_s > 5)
    assert max(now_s for now_s, what in tried if what == "raised 2") < 30 < tried[-1][0]
    assert any(now_s > 5 and what == "raised 2" for now_s, what in tried)
