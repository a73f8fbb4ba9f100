import json
import math
import time

import msgspec
import pytest

from edge.notify import wording
from edge.notify.apprise_child import service_for
from edge.notify.backlog import Message
from tests.notify.test_escalation import event


def message(kind, due_s=0, unanswered_s=0, **fields):
    told = {"time": "2027-01-05T09:30:12.250Z", "because": ("a hard\x1b impact", "lying still")}
    stamped = msgspec.structs.replace(event(kind, site="flat-12", **fields), **told)
    return Message("anne", stamped, "The wearer has fallen", due_s, unanswered_s)


@pytest.fixture
def berlin(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1")
        time.tzset()
        yield
    time.tzset()


def test_a_late_message_says_where_what_when_why_and_that_it_is_late(berlin):
    late = message("raised", unanswered_s=300)
    assert wording.title(late, 720) == "LATE: flat-12, wearer: fall alarm"
    assert wording.body(late, 720, "http://flat-12.local/").splitlines() == [
        "The wearer has fallen.",
        "Why: a hard\\x1b impact; lying still.",
        "At 10:30:12 CET on 5 Jan 2027.",
        "Nobody has acknowledged it for 5 min.",
        "This message is 12 min late: it could not be sent sooner.",
        "http://flat-12.local/",
    ]
    assert json.loads(wording.as_json(late, 720))["late_s"] == 720
    assert json.loads(wording.as_json(message("raised", -math.inf), 0))["late_s"] is None


def test_answers_name_the_person_and_reminders_their_count_and_age():
    answer = message("acknowledged", by="Anne", verdict="false")
    assert wording.title(answer, 1) == "flat-12, wearer: fall alarm acknowledged as false by Anne"
    reminder = message("reminder", reminders=3, age_s=180)
    assert "reminder 3" in wording.title(reminder, 1) and "3 min before" in wording.body(reminder, 1, None)


@pytest.mark.parametrize(
    ("url", "priority", "sent_as"),
    [
        ("pover://user@token", "urgent", 2),  # Pushover's emergency priority.
        ("pover://user@token", "high", 1),
        ("pover://user@token", "low", 0),
        ("pover://user@token?priority=low", "urgent", -2),
        ("gotify://127.0.0.1/token", "urgent", 10),
    ],
)
def test_an_urgent_alarm_takes_the_highest_priority_unless_the_url_sets_one(url, priority, sent_as):
    assert service_for(url, priority, None).priority == sent_as  # Nothing is sent.
