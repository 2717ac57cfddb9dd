"""The `sources` table, which holds sessions: reading, deleting, replays and clock corrections."""

import json
import sqlite3
from collections.abc import Iterable
from functools import lru_cache

from edge_ser.home.history.aggregates import recount
from edge_ser.home.history.database import transaction
from edge_ser.home.history.database.migrations import LEGACY_RECORDING_PREFIX
from edge_ser.home.history.database.rows import IN_RANGE, cut_spans, insert_missing, join_ids
from edge_ser.home.history.records import Session, Span
from edge_ser.home.system.clock import JUMP_MS, get_uptime_s
from edge_ser.home.system.local_time import ALL_TIME, MINUTE_MS, TimeRange

_COLUMNS = (
    *("origin_ms", "room", "model", "calibration", "labels", "boot_id", "uptime_ms", "id"),
    *("attributes", "recording"),
)
_JSON_COLUMNS = "labels", "attributes"


def read_sessions(
    connection: sqlite3.Connection, condition: str = "TRUE", *parameters: object
) -> dict[int, Session]:
    """Return the sessions that meet an SQL `condition` by id, the oldest first."""
    query = f"SELECT {','.join(_COLUMNS)} FROM sources WHERE {condition} ORDER BY origin_ms"
    sessions = {}
    for row in connection.execute(query, parameters).fetchall():
        session = Session(*row)
        for name in _JSON_COLUMNS:
            setattr(session, name, _parse_names(getattr(session, name)))
        sessions[session.id] = session
    return sessions


def insert_session(connection: sqlite3.Connection, session: Session) -> None:
    """Insert `session`, unless its id exists."""
    values = vars(session) | {name: json.dumps(getattr(session, name)) for name in _JSON_COLUMNS}
    insert_missing(connection, "sources", _COLUMNS, [[values[name] for name in _COLUMNS]])


def delete_empty_sessions(connection: sqlite3.Connection) -> None:
    """Delete the sessions that have neither spans nor events, so that no erased room is listed."""
    has_no_spans = "id NOT IN (SELECT source FROM spans)"
    # This may scan all events, so it runs outside the transaction.
    query = f"SELECT id FROM sources WHERE {has_no_spans} AND id NOT IN (SELECT source FROM events)"
    if ids := join_ids(row[0] for row in connection.execute(query)):
        with transaction(connection):
            connection.execute(f"DELETE FROM sources WHERE id IN ({ids}) AND {has_no_spans}")


def delete_time_range(
    connection: sqlite3.Connection, session_ids: Iterable[int], time_range: TimeRange = ALL_TIME
) -> None:
    """Delete the events and the listening time of some sessions within `time_range`."""
    session_ids = list(session_ids)
    cut_spans(connection, time_range, session_ids)
    starts_ms = connection.execute(
        f"DELETE FROM events WHERE {IN_RANGE} AND +source IN ({join_ids(session_ids)}) "
        "RETURNING start_ms",
        time_range._asdict(),
    ).fetchall()
    if starts_ms:
        recount(connection, TimeRange(min(starts_ms)[0], max(starts_ms)[0] + 1))


def find_other_replays(connection: sqlite3.Connection, session: Session) -> list[Session]:
    """Return the other sessions that replayed the same recording in the same room.

    Digests of different releases can't be compared, so such sessions match by their origin.
    """
    candidates = read_sessions(
        connection,
        "room = ? AND id != ? AND (recording = ? OR origin_ms = ?)",
        *(session.room, session.id, session.recording, session.origin_ms),
    )
    return [
        other
        for other in candidates.values()
        if _get_digest_version(other) != _get_digest_version(session)
        or (session.recording and other.recording == session.recording)
    ]


def delete_replayed(connection: sqlite3.Connection, span: Span) -> None:
    """Delete what earlier replays stored for the part of a recording that `span` covers."""
    aligned_ids = [span.session.id]
    for other in find_other_replays(connection, span.session):
        if other.origin_ms == span.session.origin_ms:
            aligned_ids.append(other.id)
        else:
            delete_time_range(connection, [other.id], TimeRange(other.origin_ms))
            connection.execute("DELETE FROM sources WHERE id = ?", [other.id])
    delete_time_range(connection, aligned_ids, span.range)


def correct_clock(
    connection: sqlite3.Connection, boot_id: str, boot_ms: int, is_final: bool
) -> None:
    """Move the sessions of a boot, now that its time is known to be `boot_ms`.

    Args:
        is_final: Whether the clock is synchronized, so that no later correction applies.
    """
    with transaction(connection):
        for session in read_sessions(connection, "boot_id = ?", boot_id).values():
            shift_ms = boot_ms + session.uptime_ms - session.origin_ms
            if abs(shift_ms) >= JUMP_MS:
                _shift_session(connection, session, shift_ms)
        if is_final:
            connection.execute("UPDATE sources SET boot_id = NULL WHERE boot_id = ?", [boot_id])


@lru_cache(maxsize=16)
def _parse_names(text: str) -> tuple[str, ...]:
    return tuple(json.loads(text))


def _get_digest_version(session: Session) -> int:
    """Return 0 for no digest (live, or release 0.3), 1 for release 0.4's, and otherwise 2."""
    if not session.recording:
        return 0
    return 1 if session.recording.startswith(LEGACY_RECORDING_PREFIX) else 2


def _shift_session(connection: sqlite3.Connection, session: Session, shift_ms: int) -> None:
    age_ms = round(1000 * get_uptime_s()) - session.uptime_ms
    before = TimeRange(session.origin_ms - MINUTE_MS, session.origin_ms + age_ms + MINUTE_MS)
    after = TimeRange(before.start_ms + shift_ms, before.end_ms + shift_ms)
    # The first pass negates the id, so that no moved row collides with one that has yet to move.
    for source, step_ms, time_range in (session.id, shift_ms, before), (-session.id, 0, after):
        connection.execute(
            "UPDATE events SET source = -source, start_ms = start_ms + ? "
            "WHERE source = ? AND start_ms BETWEEN ? AND ?",
            (step_ms, source, *time_range),
        )
        connection.execute(
            "UPDATE spans SET source = -source, start_ms = start_ms + ?, end_ms = end_ms + ? "
            "WHERE source = ?",
            (step_ms, step_ms, source),
        )
    connection.execute(
        "UPDATE sources SET origin_ms = origin_ms + ? WHERE id = ?", (shift_ms, session.id)
    )
    recount(connection, before)
    recount(connection, after)
