"""Reading alarms by occurrence, for the page and the report."""

import json
from collections.abc import Sequence
from datetime import datetime

import msgspec

from edge.core.messages import AlarmStatus, Event
from edge.storage import rows
from edge.storage.reader import Reader
from edge.storage.records import time_label


class AlarmReader(Reader):
    def logged_period(self) -> tuple[datetime, datetime] | None:
        """From the oldest belief that is kept to the newest."""
        [(first, last)] = self._query(
            "SELECT (SELECT min(time) FROM belief_log), (SELECT max(time) FROM belief_log)"
        )
        return (datetime.fromisoformat(first), datetime.fromisoformat(last)) if first else None

    def occurrences(
        self, monitor: str | None, since: datetime, until: datetime, limit: int = -1
    ) -> list[str]:
        """Those that reach into the period, the most recently begun first. A late verdict does not count."""
        sql = """
            SELECT occurrence FROM events WHERE monitor = coalesce(?1, monitor) AND occurrence IN (
                SELECT occurrence FROM events NOT INDEXED WHERE time >= ?2 AND event != 'marked'
                UNION SELECT json_extract(value, '$.occurrence') FROM checkpoints, json_each(alarms)
                WHERE json_extract(value, '$.active'))
            GROUP BY occurrence HAVING min(time) < ?3 ORDER BY min(seq) DESC LIMIT ?4
        """
        return [found for (found,) in self._query(sql, monitor, time_label(since), time_label(until), limit)]

    def occurrence_events(self, occurrences: Sequence[str]) -> list[tuple[Event, int]]:
        """Their events, each with a count. The last reminder stands for all of them."""
        sql = (
            "SELECT max(seq) AS last, count(*), * FROM events "
            "WHERE occurrence IN (SELECT value FROM json_each(?)) "
            "GROUP BY occurrence, iif(event = 'reminder', NULL, seq) ORDER BY last"
        )
        found = self._query(sql, json.dumps(occurrences))
        return list(self._decoded(lambda row: (rows.event_from(row[2:]), row[1]), found))

    def open_alarms(self) -> list[tuple[str, str, AlarmStatus]]:
        """Those that were active or unacknowledged when last saved, after their monitor and name."""
        sql = (
            "SELECT monitor, key, value FROM checkpoints, json_each(alarms) "
            "WHERE json_extract(value, '$.active') OR NOT json_extract(value, '$.acknowledged')"
        )
        return [
            (monitor, name, msgspec.json.decode(status, type=AlarmStatus))
            for monitor, name, status in self._query(sql)
        ]
