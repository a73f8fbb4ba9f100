"""The age limit and the size cap. Beliefs go first, and an undelivered event never."""

import sqlite3

from edge.storage.settings import StorageSettings

_MARKED = "SELECT occurrence FROM events WHERE verdict IS NOT NULL"
_UNSENT = "SELECT event_id FROM deliveries WHERE message IS NOT NULL"
_NEWEST = "SELECT max(seq) FROM events"
"""If it were missing, the next start would take that for a loss."""
# What may be pruned, the least precious first, and how many rows go in one step.
PRUNABLE = (
    ("belief_log", "TRUE", 1000),
    ("black_boxes", f"occurrence NOT IN ({_MARKED})", 1),
    ("deliveries", "message IS NULL", 200),
    ("journal", "TRUE", 200),
    ("black_boxes", "TRUE", 1),
    ("events", f"delivery != 'pending' AND id NOT IN ({_UNSENT}) AND seq < ({_NEWEST})", 200),
)


def prune_step(connection: sqlite3.Connection, settings: StorageSettings, running_s: int) -> bool:
    """Do a little, so that an alarm never waits long behind it, and say whether there may be more to do."""
    page_bytes, pages, free_pages = (
        connection.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_size", "page_count", "freelist_count")
    )
    allowed_pages = (settings.max_mb * 1e6 - 2 * settings.wal_bytes) / page_bytes
    too_large = pages - free_pages > 0.95 * allowed_pages
    before_s = float("inf") if too_large else running_s - settings.max_days * 86_400
    for table, condition, count in PRUNABLE:
        oldest = f"SELECT seq FROM {table} WHERE {condition} ORDER BY seq LIMIT {count}"
        if connection.execute(
            f"DELETE FROM {table} WHERE seq IN ({oldest}) AND running_s < ?", (before_s,)
        ).rowcount:
            return True
    if pages > allowed_pages and free_pages:
        # This shortens the file in place. VACUUM would need room for a second copy.
        connection.executescript("PRAGMA incremental_vacuum(500)")
        return bool(connection.execute("PRAGMA page_count").fetchone()[0] < pages)
    return False
