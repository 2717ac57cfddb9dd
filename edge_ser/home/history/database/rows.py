"""Row operations that are the same in every format: batches, spans and copying."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from edge_ser.home.system.local_time import TimeRange

IN_RANGE = "start_ms >= :start_ms AND start_ms < :end_ms"
_BATCH_EVENTS = 2000
_PAUSE_S = 0.005


def iter_batches(connection: sqlite3.Connection, time_range: TimeRange) -> Iterator[TimeRange]:
    """Split `time_range` into adjacent parts with few events, pausing so that others can write."""
    query = (
        "SELECT start_ms FROM events WHERE start_ms > ? AND start_ms < ? "
        f"ORDER BY start_ms LIMIT 1 OFFSET {_BATCH_EVENTS}"
    )
    start_ms = time_range.start_ms
    while row := connection.execute(query, (start_ms, time_range.end_ms)).fetchone():
        yield TimeRange(start_ms, row[0])
        start_ms = row[0]
        time.sleep(_PAUSE_S)
    yield TimeRange(start_ms, time_range.end_ms)


def join_ids(ids: Iterable[int]) -> str:
    """Format integers as the list of an SQL `IN` operator."""
    return ",".join(f"{value:d}" for value in ids)


def list_columns(connection: sqlite3.Connection, table: str) -> list[str]:
    """Return the column names of `table`, or an empty list if it does not exist."""
    return [row[1] for row in connection.execute(f"PRAGMA table_info({table})")]


def insert_missing(
    connection: sqlite3.Connection,
    table: str,
    columns: Sequence[str],
    rows: Iterable[Sequence[Any]],
) -> int:
    """Insert the rows whose keys are new, and return their number."""
    placeholders = ",".join("?" * len(columns))
    statement = f"INSERT OR IGNORE INTO {table} ({','.join(columns)}) VALUES ({placeholders})"
    return connection.executemany(statement, rows).rowcount


def read_extent(connection: sqlite3.Connection) -> TimeRange | None:
    """Return the range from the first event or span to the last, or None if there is none."""
    start_ms, end_ms = connection.execute(
        "SELECT min(time_ms), max(time_ms) FROM (SELECT min(start_ms) AS time_ms FROM events "
        "UNION SELECT max(start_ms) + 1 FROM events "
        "UNION SELECT min(start_ms) FROM spans UNION SELECT max(end_ms) FROM spans)"
    ).fetchone()
    return None if start_ms is None else TimeRange(start_ms, end_ms)


def read_spans(
    connection: sqlite3.Connection, time_range: TimeRange, room: str | None = None
) -> list[tuple[int, int, int]]:
    """Return `(session_id, start_ms, end_ms)` of each span, clipped to `time_range`, in order."""
    return connection.execute(
        "SELECT source, max(start_ms, :start_ms), min(end_ms, :end_ms) FROM spans "
        "WHERE end_ms > :start_ms AND start_ms < :end_ms AND "
        "(:room IS NULL OR +source IN (SELECT id FROM sources WHERE room = :room)) "
        "ORDER BY start_ms",
        {"room": room, **time_range._asdict()},
    ).fetchall()


def add_span(connection: sqlite3.Connection, session_id: int, span: TimeRange) -> None:
    """Store a listening time, merged with those of its session that it touches."""
    touching = connection.execute(
        "DELETE FROM spans WHERE end_ms >= ? AND start_ms <= ? AND source = ? "
        "RETURNING start_ms, end_ms",
        (*span, session_id),
    ).fetchall()
    starts_ms, ends_ms = zip(span, *touching, strict=True)
    row = max(ends_ms), session_id, min(starts_ms)
    connection.execute("INSERT INTO spans VALUES (?,?,?)", row)


def cut_spans(
    connection: sqlite3.Connection, time_range: TimeRange, session_ids: Iterable[int]
) -> None:
    """Subtract `time_range` from the listening times of some sessions."""
    overlapping = connection.execute(
        "DELETE FROM spans WHERE end_ms > ? AND start_ms < ? "
        f"AND source IN ({join_ids(session_ids)}) RETURNING source, start_ms, end_ms",
        time_range,
    ).fetchall()
    for session_id, start_ms, end_ms in overlapping:
        if start_ms < time_range.start_ms:
            add_span(connection, session_id, TimeRange(start_ms, time_range.start_ms))
        if end_ms > time_range.end_ms:
            add_span(connection, session_id, TimeRange(time_range.end_ms, end_ms))
