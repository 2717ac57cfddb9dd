"""Marking events, and moving them to another person.

Each edit stores its time, so that a merge of two histories keeps the later one.
"""

import sqlite3
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from edge_ser.errors import EdgeSerError
from edge_ser.home.history.aggregates import recount
from edge_ser.home.history.database import transaction
from edge_ser.home.history.database.rows import iter_batches
from edge_ser.home.history.records import MARKS, EventKey, generate_id
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.local_time import TimeRange

_HAS_KEY = "start_ms = :start_ms AND source = :source"


def set_mark(
    connection: sqlite3.Connection, keys: Iterable[EventKey], kind: str | None, label: str | None
) -> int:
    """Mark events or, for a `kind` of None, unmark them. Return the number of events affected.

    Raises:
        EdgeSerError: `kind` is not one of MARKS.
    """
    if kind not in (*MARKS, None):
        raise EdgeSerError(f"a mark is {' or '.join(MARKS)}, not {kind!r}")
    values = {"kind": kind, "id": kind and generate_id(), "label": label}
    statement = (
        "UPDATE events SET mark = :kind, mark_id = :id, mark_label = :label, "
        f"marked_ms = max(:time_ms, ifnull(marked_ms, 0) + 1) WHERE {_HAS_KEY} "
        "AND ifnull(:kind, mark) NOT NULL"
    )
    return _update_events(connection, statement, dict.fromkeys(keys, values))


def read_person_ids(
    connection: sqlite3.Connection, keys: Iterable[EventKey]
) -> dict[EventKey, int]:
    """Return `events.person` for each of `keys` that exists."""
    query = "SELECT person FROM events WHERE start_ms = ? AND source = ?"
    return {key: row[0] for key in keys if (row := connection.execute(query, key).fetchone())}


def set_person_ids(connection: sqlite3.Connection, person_ids: Mapping[EventKey, int]) -> int:
    """Assign each event to a value of `events.person`, and return the number of events found."""
    statement = (
        "UPDATE events SET person = :person, "
        f"moved_ms = max(:time_ms, ifnull(moved_ms, 0) + 1) WHERE {_HAS_KEY}"
    )
    values = {key: {"person": person_id} for key, person_id in person_ids.items()}
    return _update_events(connection, statement, values)


def _update_events(
    connection: sqlite3.Connection, statement: str, values: Mapping[EventKey, dict[str, Any]]
) -> int:
    updated_count, time_ms = 0, get_time_ms()
    for keys in _split_keys(connection, sorted(values)):
        rows = (
            {"start_ms": key[0], "source": key[1], "time_ms": time_ms, **values[key]}
            for key in keys
        )
        with transaction(connection):
            updated_count += connection.executemany(statement, rows).rowcount
            recount(connection, TimeRange(keys[0][0], keys[-1][0] + 1))
    return updated_count


def _split_keys(connection: sqlite3.Connection, keys: list[EventKey]) -> Iterator[list[EventKey]]:
    """Split sorted keys into groups whose time ranges hold few events, to keep recounts short."""
    if not keys:
        return
    end = 0
    for batch in iter_batches(connection, TimeRange(keys[0][0], keys[-1][0] + 1)):
        start, end = end, bisect_left(keys, (batch.end_ms,))
        if start < end:
            yield keys[start:end]
