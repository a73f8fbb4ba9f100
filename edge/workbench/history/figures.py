"""One monitor's figures for a period, as its profile's `[status]` asks for them, in one pass."""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from edge.core.text import sentence
from edge.profiles.status import StatusSpec, StatusTable, blind_phrase
from edge.storage.records import BeliefRow

Statistic: TypeAlias = Literal["hours", "count", "mean", "max", "last", "increase"]

_NUMBER = (float, int)
RESTART_SHARE = 0.5
"""A running total that falls below this share has restarted. A smaller fall is what a crash lost."""
MIN_TREND_BINS = 4
TREND_ERRORS = 3.0
"""A slope counts if it is this many standard errors."""


@dataclass
class Figure:
    title: str
    statistic: Statistic
    unit: str = ""
    worse: Literal["higher", "lower"] | None = None
    _totals: dict[int, float] = field(default_factory=dict)
    _counts: dict[int, int] = field(default_factory=dict)
    _previous: float | None = None

    @property
    def adds_up(self) -> bool:
        return self.statistic in ("hours", "count", "increase")

    @property
    def by_bin(self) -> dict[int, float]:
        return {n: total / self._counts.get(n, 1) for n, total in sorted(self._totals.items())}

    @property
    def value(self) -> float | None:
        totals = self._totals.values()
        if self.statistic in ("hours", "count"):
            return sum(totals)
        if not totals or self.statistic == "last":
            return self._previous
        return max(totals) if self.statistic == "max" else sum(totals) / (sum(self._counts.values()) or 1)

    @property
    def trend(self) -> tuple[float, float] | None:
        """The ends of a straight line through a mean's bins. They are equal if its slope may be chance."""
        if self.statistic != "mean" or len(bins := self.by_bin) < MIN_TREND_BINS:
            return None
        slope, intercept = statistics.linear_regression(list(bins), list(bins.values()))
        scatter = sum((value - intercept - slope * number) ** 2 for number, value in bins.items()) / (
            len(bins) - 2
        )
        if abs(slope) <= TREND_ERRORS * math.sqrt(scatter / (len(bins) * statistics.pvariance(bins))):
            slope, intercept = 0.0, statistics.fmean(bins.values())
        return intercept + slope * min(bins), intercept + slope * max(bins)

    def add(self, number: int, value: float) -> None:
        totals, previous, self._previous = self._totals, self._previous, value
        match self.statistic:
            case "max":
                totals[number] = max(value, totals.get(number, value))
            case "last":
                totals[number] = value
            case "mean":
                totals[number] = totals.get(number, 0.0) + value
                self._counts[number] = self._counts.get(number, 0) + 1
            case "increase":
                start = value if previous is None else 0.0 if value < RESTART_SHARE * previous else previous
                totals[number] = totals.get(number, 0.0) + max(value - start, 0.0)
            case _:
                totals[number] = totals.get(number, 0.0) + value


class MonitorFigures:
    def __init__(self, table: StatusTable) -> None:
        self._table = table
        self.watched = Figure("Watched", "hours", "h")
        self.blind_s: dict[str, float] = defaultdict(float)
        """By the reason."""
        self.latest: BeliefRow | None = None
        self._measures = {
            key: Figure(spec.title(key), spec.report, spec.unit, spec.worse)
            for key, spec in table.items()
            if spec.report and spec.report != "hours"
        }
        self._timed = {key: spec for key, spec in table.items() if spec.report == "hours"}
        self._hours: dict[tuple[str, str], Figure] = {}
        self._onsets = {
            key: {value: Figure(title, "count") for value, title in spec.count.items()}
            for key, spec in table.items()
            if spec.count
        }
        self._measured: Mapping[str, object] = {}
        self._bin = -1
        self._words: dict[str, str | None] = {}

    @property
    def hours(self) -> list[Figure]:
        return [figure for key in self._timed for (of, _), figure in self._hours.items() if of == key]

    @property
    def measures(self) -> list[Figure]:
        return [*self._measures.values(), *(f for counts in self._onsets.values() for f in counts.values())]

    def latest_words(self) -> list[tuple[str, StatusSpec, str]]:
        """Each timed word's key, spec and last value."""
        words = ((key, spec, self.latest and _word(self.latest, key)) for key, spec in self._timed.items())
        return [(key, spec, word) for key, spec, word in words if word]

    def add(self, row: BeliefRow, number: int, seconds: float) -> None:
        """A row that held for so long in the bin of this number."""
        self.latest = row
        if reason := blind_phrase(self._table, row.status):
            self.blind_s[reason] += seconds
            return
        self.watched.add(number, seconds / 3600)
        before = self._measured if number == self._bin else {}
        self._measured, self._bin = row.status, number
        for key, figure in self._measures.items():
            # A measure stands until the next, and one that stood overnight must not count for more.
            if (value := row.status.get(key)) != before.get(key) and isinstance(value, _NUMBER):
                figure.add(number, value)
        for key, spec in self._timed.items():
            if word := _word(row, key):
                if (key, word) not in self._hours:
                    self._hours[key, word] = Figure(sentence(spec.phrase(word)), "hours", "h")
                self._hours[key, word].add(number, seconds / 3600)
        for key, counts in self._onsets.items():
            if (word := _word(row, key)) != self._words.get(key):
                self._words[key] = word
                if word in counts:
                    counts[word].add(number, 1)


def likeliest(belief: Mapping[str, float]) -> str:
    return max(belief, key=belief.__getitem__)


def _word(row: BeliefRow, key: str) -> str | None:
    if key in row.beliefs:
        return likeliest(row.beliefs[key])
    return word if isinstance(word := row.status.get(key), str) else None
