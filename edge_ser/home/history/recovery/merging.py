"""Merging one history into another, both of the current format."""

import sqlite3

from edge_ser.home.history import people
from edge_ser.home.history.aggregates import recount
from edge_ser.home.history.database import transaction
from edge_ser.home.history.database.rows import (
    IN_RANGE,
    add_span,
    insert_missing,
    iter_batches,
    list_columns,
    read_spans,
)
from edge_ser.home.history.sessions import find_other_replays, insert_session, read_sessions
from edge_ser.home.system.local_time import ALL_TIME, TimeRange

# For each kind of edit: the column with its time, and the columns that it sets.
_EDITS = {"marked_ms": ("mark", "mark_id", "mark_label"), "moved_ms": ("person",)}


def merge_histories(donor: sqlite3.Connection, target: sqlite3.Connection) -> int:
    """Add what `donor` has and `target` lacks, and return the number of events added.

    An event that both have keeps the later mark, and the later move to a person. If the merge is
    interrupted, each batch's events and listening time are either both merged or both not.
    """
    with transaction(target):
        session_ids = _merge_sessions(donor, target)
        people.import_people(target, people.read_people(donor))
        columns = list_columns(target, "reference_moments")
        references = donor.execute(f"SELECT {','.join(columns)} FROM reference_moments")
        insert_missing(target, "reference_moments", columns, references)

    columns, added_count = list_columns(target, "events"), 0
    query = f"SELECT {','.join(columns)} FROM events WHERE {IN_RANGE} ORDER BY start_ms"
    for batch in iter_batches(donor, ALL_TIME):
        rows = [row for row in donor.execute(query, batch._asdict()) if row[1] in session_ids]
        with transaction(target):
            for session_id, start_ms, end_ms in read_spans(donor, batch):
                if session_id in session_ids:
                    add_span(target, session_id, TimeRange(start_ms, end_ms))
            event_count = insert_missing(target, "events", columns, rows)
            if _merge_edits(donor, target, batch) or event_count:
                recount(target, TimeRange(rows[0][0], rows[-1][0] + 1) if rows else batch)
        added_count += event_count
    return added_count


def _merge_sessions(donor: sqlite3.Connection, target: sqlite3.Connection) -> set[int]:
    """Insert the donor's new sessions, and return the ids of those whose rows are to be merged."""
    existing = read_sessions(target)
    sessions = [
        session
        for session in read_sessions(donor).values()
        # If the target's clock correction moved the session, its times there are the right ones.
        if existing.get(session.id, session).origin_ms == session.origin_ms
        and not any(_has_spans(target, other.id) for other in find_other_replays(target, session))
    ]
    for session in sessions:
        insert_session(target, session)
    return {session.id for session in sessions}


def _has_spans(connection: sqlite3.Connection, session_id: int) -> bool:
    query = "SELECT EXISTS (SELECT * FROM spans WHERE source = ?)"
    return bool(connection.execute(query, [session_id]).fetchone()[0])


def _merge_edits(donor: sqlite3.Connection, target: sqlite3.Connection, batch: TimeRange) -> int:
    """Copy the edits that are later than the target's, and return their number."""
    edit_count = 0
    for time_column, value_columns in _EDITS.items():
        columns = ",".join((*value_columns, time_column))
        rows = donor.execute(
            f"SELECT {columns}, start_ms, source, {time_column} FROM events "
            f"WHERE {IN_RANGE} AND {time_column} NOT NULL",
            batch._asdict(),
        )
        edit_count += target.executemany(
            f"UPDATE events SET ({columns}) = ({'?,' * len(value_columns)}?) "
            f"WHERE start_ms = ? AND source = ? AND ifnull({time_column}, 0) < ?",
            rows,
        ).rowcount
    return edit_count
