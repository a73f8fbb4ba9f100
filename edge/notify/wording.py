"""A message in words for a person, or as JSON for a program. What matters most comes first: SMS cuts."""

import math
from datetime import datetime

import msgspec

from edge.core.messages import Event
from edge.core.text import one_line
from edge.notify.backlog import Message

LATE_S = 30.0


def as_json(message: Message, now_s: float) -> bytes:
    fields = msgspec.to_builtins(message.event, enc_hook=float)
    if (late_s := now_s - message.due_s) > LATE_S:
        fields["late_s"] = round(late_s, 1)  # Infinity, for not known, becomes null.
    return msgspec.json.encode(fields) + b"\n"


def title(message: Message, now_s: float) -> str:
    event = message.event
    marks = "TEST: " * event.test + "LATE: " * (now_s - message.due_s > LATE_S)
    place = f"{event.site}, {event.monitor}" if event.site else event.monitor
    return one_line(f"{marks}{place}: {event.alarm.replace('_', ' ')} {_what(event)}")


def body(message: Message, now_s: float, page_url: str | None) -> str:
    event, lines = message.event, []
    if event.event in ("raised", "reminder"):
        if message.about and not event.test:
            lines.append(f"{message.about.rstrip('.')}.")
        if event.because:
            lines.append(f"Why: {'; '.join(event.because)}.")
        if event.action:
            lines.append(f"Advice: {event.action}.")
    if event.time:
        lines.append(f"At {datetime.fromisoformat(event.time).astimezone():%H:%M:%S %Z on %-d %b %Y}.")
    if event.age_s:
        lines.append(f"It was raised {duration(event.age_s)} before that.")
    if message.unanswered_s:
        known = math.isfinite(message.unanswered_s)
        lines.append(
            f"Nobody has acknowledged it{f' for {duration(message.unanswered_s)}' if known else ''}."
        )
    if event.note:
        lines.append(f"Note: {event.note}")
    if (late_s := now_s - message.due_s) == math.inf:
        lines.append("This message is late: the device has restarted since.")
    elif late_s > LATE_S:
        lines.append(f"This message is {duration(late_s)} late: it could not be sent sooner.")
    return "\n".join(map(one_line, [*lines, page_url] if page_url else lines))


def duration(seconds: float) -> str:
    for unit, unit_s in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * unit_s:
            return f"{seconds / unit_s:.0f} {unit}"
    return f"{seconds:.0f} s"


def _what(event: Event) -> str:
    if event.event == "raised":
        return "alarm"
    if event.restarted:
        return "alarm again, although it was acknowledged"
    if event.event == "reminder":
        return f"alarm, reminder {event.reminders or 1}"
    verdict = f" as {event.verdict}" if event.verdict else ""
    return f"alarm {event.event}{verdict}{f' by {event.by}' if event.by else ''}"
