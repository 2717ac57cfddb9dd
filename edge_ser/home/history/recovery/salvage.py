"""Copying the readable rows of a damaged history."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from edge_ser.home.history import people
from edge_ser.home.history.aggregates import recount
from edge_ser.home.history.database import (
    DamagedHistoryError,
    connect_read_only,
    connect_temporary,
    transaction,
)
from edge_ser.home.history.database.migrations import get_format_version, migrate
from edge_ser.home.history.database.rows import add_span, insert_missing, list_columns
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import ALL_TIME, QUARTER_MS, TimeRange

_PRIMARY_KEYS = {
    "sources": "id",
    "events": "start_ms, source",
    "spans": "end_ms, source",
    "people": "id",
    "reference_moments": "id",
    "attribute_names": "source",  # Format 1 only.
    "attributes": "start_ms, source",  # Format 1 only.
}
_MAX_KEY = 2**47  # Above every time and id.
_PAGE_ROWS = 1000
_DELETE_INVALID_ROWS = """
DELETE FROM sources WHERE typeof(origin_ms) != 'integer' OR NOT json_valid(labels);
DELETE FROM spans WHERE typeof(start_ms) != 'integer';
DELETE FROM events WHERE typeof(duration_ms) != 'integer' OR typeof(label) != 'text';
"""
# An event whose session is lost keeps its time and label, but not its scores, which have no names.
_REPAIR_REFERENCES = """
INSERT INTO sources (id, origin_ms, room, model, labels, uptime_ms)
SELECT source, min(start_ms),
    (SELECT iif(count(DISTINCT room) = 1, min(room), 'unknown') FROM sources), 'unknown', '[]', 0
FROM events WHERE source NOT IN (SELECT id FROM sources) GROUP BY source;
DELETE FROM spans WHERE source NOT IN (SELECT id FROM sources);
UPDATE events SET scores = zeroblob(8 * json_array_length(labels)) FROM sources
WHERE id = source AND (typeof(scores) != 'blob' OR length(scores) != 8 * json_array_length(labels));
UPDATE events SET attributes = NULL FROM sources
WHERE id = source AND length(events.attributes) != 8 * json_array_length(sources.attributes);
UPDATE events SET offsets = NULL WHERE 2 * length(offsets) != length(scores);
UPDATE events SET person = 0 WHERE typeof(person) != 'integer';
DELETE FROM people WHERE typeof(name) != 'text';
"""

Rows = list[tuple[Any, ...]]


def get_damaged_path(directory: DataDirectory) -> Path:
    """Return a new path under which to keep a damaged history."""
    return directory.path / f"damaged-{get_time_ms()}-{directory.history.name}"


def salvage_history(path: Path, backup: sqlite3.Connection | None = None) -> sqlite3.Connection:
    """Return a temporary history of the current format, with the readable rows of `path`.

    Args:
        path: The damaged file, which is not changed.
        backup: A history of the current format, which supplies lost sessions and names.
    """
    salvaged = connect_temporary()
    try:
        with closing(connect_read_only(path)) as damaged:
            migrate(salvaged, get_format_version(damaged) or 1)
            for table in _PRIMARY_KEYS:
                _copy_table(damaged, salvaged, table)
    except sqlite3.OperationalError:  # The disk is at fault, and not the file.
        salvaged.close()
        raise
    except (sqlite3.DatabaseError, DamagedHistoryError):  # Even its schema is unreadable.
        migrate(salvaged, recount=False)
    salvaged.executescript(_DELETE_INVALID_ROWS)
    migrate(salvaged, recount=False)
    if backup:
        used_ids = {row[0] for row in salvaged.execute("SELECT DISTINCT source FROM events")}
        used_ids |= {row[0] for row in salvaged.execute("SELECT source FROM spans")}
        columns = list_columns(backup, "sources")
        rows = backup.execute(f"SELECT id, {','.join(columns)} FROM sources")
        insert_missing(salvaged, "sources", columns, (r[1:] for r in rows if r[0] in used_ids))
    salvaged.executescript(_REPAIR_REFERENCES)
    with transaction(salvaged):
        _restore_lost_spans(salvaged)
        recount(salvaged, ALL_TIME)
        _restore_lost_people(salvaged, people.read_people(backup) if backup else {})
    return salvaged


def _copy_table(damaged: sqlite3.Connection, salvaged: sqlite3.Connection, table: str) -> None:
    if columns := list_columns(damaged, table):
        salvaged.execute(f"CREATE TABLE IF NOT EXISTS {table} ({','.join(columns)})")
        with transaction(salvaged):
            insert_missing(salvaged, table, columns, _iter_readable_rows(damaged, table))


def _iter_readable_rows(damaged: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    """Yield a table's rows in key order, skipping the pages that can't be read."""
    key, key_size = _PRIMARY_KEYS[table], _PRIMARY_KEYS[table].count(",") + 1

    def read_after(last_key: tuple[int, ...], row_count: int = 1) -> Rows | None:
        """Return rows that are prefixed with their keys, or None if they are damaged."""
        with suppress(sqlite3.DatabaseError):
            rows = damaged.execute(
                f"SELECT {key}, * FROM {table} WHERE ({key}) > ({','.join('?' * key_size)}) "
                f"ORDER BY {key} LIMIT {row_count}",
                last_key,
            ).fetchall()
            keys = [row[:key_size] for row in rows]
            are_valid = all(type(n) is int and abs(n) < _MAX_KEY for one in keys for n in one)
            if are_valid and (not keys or keys[-1] > last_key):
                return rows
        return None

    def make_key(value: int) -> tuple[int, ...]:
        return (value, -_MAX_KEY)[:key_size]

    last_key, row_count = make_key(-1), _PAGE_ROWS
    while (rows := read_after(last_key, row_count)) != []:
        if rows:
            yield from (row[key_size:] for row in rows)
            last_key, row_count = rows[-1][:key_size], min(2 * row_count, _PAGE_ROWS)
        elif row_count > 1:
            row_count //= 2
        elif value := _find_next_readable(
            last_key[0], lambda n: read_after(make_key(n)) is not None
        ):
            last_key = make_key(value)
        else:
            return


def _find_next_readable(unreadable: int, is_readable: Callable[[int], bool]) -> int | None:
    """Return the first readable key after `unreadable`. The step grows slowly, to skip few."""
    step = 1
    while not is_readable(readable := unreadable + step):
        if readable > _MAX_KEY:
            return None
        unreadable, step = readable, step + 1 + step // 16
    while readable - unreadable > 1:
        middle = (unreadable + readable) // 2
        unreadable, readable = (unreadable, middle) if is_readable(middle) else (middle, readable)
    return readable


def _restore_lost_spans(salvaged: sqlite3.Connection) -> None:
    """Where a session's listening times are lost, it listened at least while it had events."""
    for session_id, start_ms, end_ms in salvaged.execute(
        "SELECT source, min(start_ms), max(start_ms + duration_ms) FROM events "
        f"WHERE source NOT IN (SELECT source FROM spans) GROUP BY source, start_ms / {QUARTER_MS}"
    ).fetchall():
        add_span(salvaged, session_id, TimeRange(start_ms, end_ms))


def _restore_lost_people(salvaged: sqlite3.Connection, known: dict[int, people.PersonRow]) -> None:
    """Give each person who has events a row: from `known`, or else with a placeholder name."""
    ids = sorted(i for i in people.read_active_ids(salvaged) if i > people.UNKNOWN_ID)
    rows = (known.get(i, people.PersonRow(i, f"Person {n}")) for n, i in enumerate(ids, 1))
    people.import_people(salvaged, {row.id: row for row in rows})
