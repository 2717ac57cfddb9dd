"""Inserting events, with their sessions, people, listening times and aggregates."""

import sqlite3
import struct
from bisect import bisect
from collections.abc import Mapping, Sequence

from edge_ser.home.history import score_moments, totals
from edge_ser.home.history.database import transaction
from edge_ser.home.history.database.rows import add_span, insert_missing
from edge_ser.home.history.people import NOBODY_ID, UNKNOWN_ID, ensure_person, read_speaker_names
from edge_ser.home.history.records import Record, Span
from edge_ser.home.history.sessions import delete_replayed, insert_session
from edge_ser.home.system.local_time import TimeRange
from edge_ser.inference.prediction import NO_SPEECH

ADJOINING_GAP_MS = 1500  # The longest pause between a sound and the turn that it belongs to.
_ATTRIBUTION_MARGIN_MS = 20_000  # Exceeds an utterance, the gap and a sound together.


def insert_events(
    connection: sqlite3.Connection, records: Sequence[Record], spans: Sequence[Span]
) -> None:
    """Store events and listening times in one transaction. See `History.add`."""
    sessions = {item.session.id: item.session for item in (*records, *spans)}
    with transaction(connection):
        for span in spans:
            if span.session.recording:
                delete_replayed(connection, span)
        for session in sessions.values():
            insert_session(connection, session)
        speakers = dict.fromkeys(record.speaker for record in records if record.speaker)
        person_ids = {name: ensure_person(connection, name) for name in speakers}
        for record in records:
            row = _build_row(record, person_ids)
            if insert_missing(connection, "events", list(row), [list(row.values())]):
                totals.count_event(connection, record.key)
        for session_id in {record.session.id for record in records}:
            inserted = [record for record in records if record.session.id == session_id]
            starts_ms = [record.start_ms for record in inserted]
            time_range = TimeRange(min(starts_ms), max(starts_ms) + 1)
            _attribute_sounds(connection, inserted, time_range)
            score_moments.update_hours(connection, time_range, session_id)
        for span in spans:
            add_span(connection, span.session.id, span.range)


def _attribute_sounds(
    connection: sqlite3.Connection, records: list[Record], time_range: TimeRange
) -> None:
    """Give each sound near one session's new `records` the speaker of the adjoining turn.

    The preceding turn has priority over the following one.
    """
    session_id, margin_ms = records[0].session.id, _ATTRIBUTION_MARGIN_MS
    rows = connection.execute(
        f"SELECT start_ms, start_ms + duration_ms, person, label != '{NO_SPEECH}' FROM events "
        "WHERE start_ms BETWEEN ? AND ? AND source = ? ORDER BY start_ms",
        (time_range.start_ms - margin_ms, time_range.end_ms + margin_ms, session_id),
    ).fetchall()
    turns = [row[:3] for row in rows if row[3] and row[2] != NOBODY_ID]
    speakers = {}
    for start_ms, end_ms, person_id, is_speech in rows:
        if is_speech or person_id not in (NOBODY_ID, UNKNOWN_ID):
            continue
        index = bisect(turns, (start_ms,))
        for turn_start_ms, turn_end_ms, turn_person_id in turns[max(index - 1, 0) : index + 1]:
            if max(start_ms - turn_end_ms, turn_start_ms - end_ms) <= ADJOINING_GAP_MS:
                connection.execute(
                    "UPDATE events SET person = ? WHERE start_ms = ? AND source = ?",
                    (turn_person_id, start_ms, session_id),
                )
                speakers[start_ms] = read_speaker_names(connection)[turn_person_id]
                break
    if speakers:
        totals.recount(connection, TimeRange(min(speakers), max(speakers) + 1))
        for record in records:
            if record.start_ms in speakers:
                record.speaker, record.is_source_unknown = speakers[record.start_ms], False


def _build_row(record: Record, person_ids: Mapping[str, int]) -> dict[str, object]:
    session, attributes = record.session, record.attributes
    no_person_id = UNKNOWN_ID if record.is_source_unknown else NOBODY_ID
    row = {
        "start_ms": record.start_ms,
        "source": session.id,
        "duration_ms": record.end_ms - record.start_ms,
        "label": record.label,
        "confidence": record.confidence,
        "scores": _pack_values(session.labels, record.scores),
        "attributes": _pack_values(session.attributes, attributes) if attributes else None,
        "person": person_ids[record.speaker] if record.speaker else no_person_id,
        "level_dbfs": record.level_dbfs,
        "sound": record.sound,
        "media_playing": record.media_playing,
        "mark": record.mark,
        "offsets": record.offsets,
    }
    if {"arousal", "valence"} <= attributes.keys():
        for name in "arousal", "valence":
            minimum, maximum = session.scales.get(name, (-1, 1))
            fraction = (attributes[name] - minimum) / (maximum - minimum)
            row[name] = round(totals.ATTRIBUTE_STEPS * (2 * fraction - 1))
    return row


def _pack_values(names: Sequence[str], values: Mapping[str, float]) -> bytes:
    return struct.pack(f"<{len(names)}d", *map(values.get, names))
