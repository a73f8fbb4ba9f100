"""Whether what a rig saw meets the scenario."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from edge.core.errors import suggest
from hil.rig.expectation import Expectation
from hil.rig.plan import Plan
from hil.rig.seen import Seen, Status, TimedEvent, TimedMessage, TimedStatus

ROWS_IN_TRANSIT = 3
"""The host holds back the newest rows until later ones confirm their time."""
LATE_SHARE = 0.02
"""A few rows come too late while one clock is being lined up with another."""
FILTER_LAG_S = 1.0
"""Beyond the timeout for which a slice waits for a source that has gone silent."""


class Verdict(NamedTuple):
    failures: list[str]
    """Empty if the scenario passed."""
    delays_s: list[float | None]
    """For each expectation, how long after the start of its window it was met."""


def judge(plan: Plan, seen: Seen) -> Verdict:
    expectations = plan.scenario.expectations
    problems = (problem for link in seen.links for problem in link.sender.problems())
    verdict = Verdict([*seen.errors, *problems, *_unconsumed(plan, seen)], [None] * len(expectations))
    unclaimed: list[TimedEvent | TimedMessage] = [*seen.events, *seen.messages]
    # Each event meets one expectation, so the most demanding choose first.
    for index, expected in sorted(
        enumerate(expectations),
        key=lambda pair: (pair[1].optional, len(pair[1].alarms), -len(pair[1].phrases), pair[1].between_s[1]),
    ):
        at_s, failure = (
            _find_status(expected, seen) if expected.status else _find_event(expected, seen, unclaimed)
        )
        verdict.delays_s[index] = None if at_s is None else at_s - expected.between_s[0]
        if failure and not (expected.optional and at_s is None):
            verdict.failures.append(failure)
    verdict.failures.extend(f"unexpected: {timed}" for timed in unclaimed if timed.event.event == "raised")
    return verdict


def _unconsumed(plan: Plan, seen: Seen) -> Iterator[str]:
    """Without this, a monitor that heard nothing would pass every scenario that expects no alarm."""
    if not any(seen.rows_read.values()):
        yield "there is no proof that the monitor read any samples"
        return
    for link in seen.links:
        name = link.device.name
        if (read := seen.rows_read.get(name, 0)) < link.intact_rows - ROWS_IN_TRANSIT:
            yield f'only {read:,} of the {link.intact_rows:,} intact rows from "{name}" were read'
    intact = sum(link.intact_rows - ROWS_IN_TRANSIT for link in seen.links)
    if seen.rows_filtered < (1 - LATE_SHARE) * intact:
        yield f"only {seen.rows_filtered:,} rows reached the filter"
    sent_until_s = max(link.intact_until_s for link in seen.links)
    lag_s = plan.profile.slice_s + max(link.device.timeout_s or 0 for link in seen.links) + FILTER_LAG_S
    # A real device's clock is never quite right, and nothing tells the rig by how much.
    lag_s += LATE_SHARE * sent_until_s if plan.capture or plan.firmware else 0.0
    if seen.filtered_until_s < sent_until_s - lag_s:
        yield f"only {seen.filtered_until_s:.1f} of the {sent_until_s:.1f} s sent were filtered"
    elif not seen.filtered_until_s:
        yield f"nothing was filtered: a slice of this profile lasts {plan.profile.slice_s:g} s"


def _find_event(
    expected: Expectation, seen: Seen, unclaimed: list[TimedEvent | TimedMessage]
) -> tuple[float | None, str | None]:
    match = next((timed for timed in unclaimed if _meets(timed, expected)), None)
    if match is None:
        return None, f"missed: {expected}"
    unclaimed.remove(match)
    for timed in seen.events if expected.stays else ():
        if timed.event.occurrence == match.event.occurrence and timed.event.event == "cleared":
            return match.at_s, f"did not stay: {timed}"
    return match.at_s, None


def _meets(timed: TimedEvent | TimedMessage, expected: Expectation) -> bool:
    reasons = "; ".join(timed.event.because).casefold()
    return (
        timed.event.alarm in expected.alarms
        and timed.event.event == expected.event
        and (timed.notify if isinstance(timed, TimedMessage) else None) == expected.notify
        and expected.between_s[0] <= timed.at_s <= expected.between_s[1]
        and all(phrase.casefold() in reasons for phrase in expected.phrases)
    )


def _find_status(expected: Expectation, seen: Seen) -> tuple[float | None, str | None]:
    first_s, last_s = expected.between_s
    given = {key for _, status in seen.statuses for key in status}
    for key in (key for key, value in expected.status.items() if value and key not in given):
        return None, f'missed: {expected}: the status never had "{key}". {suggest(key, sorted(given))}'
    window = _in_force(seen.statuses, first_s, last_s) if first_s <= seen.filtered_until_s else []
    right = [timed for timed in window if _holds(timed.status, expected)]
    wrong = [timed for timed in window if not _holds(timed.status, expected)]
    if not right or (expected.throughout and wrong):
        instead = ", ".join(_described(timed, expected) for timed in wrong[:3])
        return None, f"missed: {expected}: {f'it was {instead}' if wrong else 'no slice was filtered then'}"
    at_s = right[0].at_s
    for timed in _in_force(seen.statuses, at_s, math.inf) if expected.stays else ():
        if not _holds(timed.status, expected):
            return at_s, f"did not stay: {expected.what} became {_described(timed, expected)}"
    return at_s, None


def _in_force(statuses: Sequence[TimedStatus], first_s: float, last_s: float) -> list[TimedStatus]:
    before = [TimedStatus(first_s, status) for at_s, status in statuses if at_s <= first_s]
    return before[-1:] + [timed for timed in statuses if first_s < timed.at_s <= last_s]


def _holds(status: Status, expected: Expectation) -> bool:
    def holds(value: str | float | None, wanted: str | tuple[float, float]) -> bool:
        if isinstance(wanted, str):
            return value == wanted
        return isinstance(value, int | float) and wanted[0] <= value <= wanted[1]

    return all(holds(status.get(key, ""), wanted) for key, wanted in expected.status.items())


def _described(timed: TimedStatus, expected: Expectation) -> str:
    values = " and ".join(f'"{timed.status.get(key, "")}"' for key in expected.status)
    return f"{values} at {timed.at_s:.1f} s"
