"""Moments of each speaker's log scores, from which baselines and trends are read without events.

The calibration's offsets are removed first, so that enrolling or calibrating again does not move
the moments.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from edge_ser.home.history.people import OTHER_ID
from edge_ser.home.history.records import EXCLUSION_REASON_SQL, generate_id
from edge_ser.home.history.totals import align_range
from edge_ser.home.system.local_time import DAY_MS, HOUR_MS, TimeRange
from edge_ser.inference.prediction import NO_SPEECH

_MIN_SCORE = 1e-6


def compute_log_scores(scores: np.ndarray, offsets: Sequence[bytes | None] = ()) -> np.ndarray:
    """Return uncalibrated log scores with a mean of 0 in each row, shaped `(events, labels)`.

    Args:
        scores: Probabilities, shaped `(events, labels)`.
        offsets: Each event's stored calibration offsets, if any event has them.
    """
    log_scores = np.log(np.maximum(scores, _MIN_SCORE))
    if any(offsets):
        zeros = bytes(4 * scores.shape[1])
        packed = b"".join([event_offsets or zeros for event_offsets in offsets])
        log_scores -= np.frombuffer(packed, "<f4").reshape(scores.shape)
    return log_scores - log_scores.mean(axis=1, keepdims=True)


def pack_moments(log_scores: np.ndarray) -> bytes:
    """Serialize the moments of consecutive utterances, shaped `(events, labels)`, as `<f4`.

    The layout is the count, the sums, the upper triangle of the scatter matrix about the mean, and
    that of the successive differences. The two matrices differ where neighbours are correlated.
    """
    upper = np.triu_indices(log_scores.shape[1])
    matrices = log_scores - log_scores.mean(axis=0), np.diff(log_scores, axis=0)
    scatters = [(matrix.T @ matrix)[upper] for matrix in matrices]
    return np.concatenate(
        [[len(log_scores)], log_scores.sum(axis=0), *scatters], dtype="<f4"
    ).tobytes()


def add_reference(
    connection: sqlite3.Connection,
    person_id: int,
    model_id: str,
    scores: Sequence[Mapping[str, float]],
    calibration_id: str | None = None,
) -> None:
    """Store the first baseline of a person or, for NOBODY_ID, of the household.

    Args:
        scores: The uncalibrated scores of each utterance of an enrolment or a calibration.
        calibration_id: The household's calibration that was made from the same utterances.
    """
    moments = pack_moments(compute_log_scores(np.array([list(row.values()) for row in scores])))
    connection.execute(
        "INSERT INTO reference_moments VALUES (?, ?, ?, ?, ?, ?)",
        (generate_id(), person_id, model_id, calibration_id, json.dumps([*scores[0]]), moments),
    )


def recount(connection: sqlite3.Connection, time_range: TimeRange) -> None:
    """Recompute the hours that overlap `time_range`, after their events changed."""
    hours = align_range(time_range, HOUR_MS)
    connection.execute("DELETE FROM score_moments WHERE hour_ms >= ? AND hour_ms < ?", hours)
    update_hours(connection, hours)


def update_hours(
    connection: sqlite3.Connection, time_range: TimeRange, session_id: int | None = None
) -> None:
    """Like `recount`, for one session or for all, if events were only added. It writes less."""
    start_ms, end_ms = align_range(time_range, HOUR_MS)
    # One day at a time, which bounds the memory and skips periods without events.
    query = "SELECT start_ms FROM events WHERE start_ms >= ? AND start_ms < ? ORDER BY 1 LIMIT 1"
    while row := connection.execute(query, (start_ms, end_ms)).fetchone():
        start_ms = min(end_ms, row[0] - row[0] % HOUR_MS + DAY_MS)
        _write_hours(connection, TimeRange(row[0], start_ms), session_id)


def _write_hours(
    connection: sqlite3.Connection, time_range: TimeRange, session_id: int | None
) -> None:
    groups = defaultdict(list)
    for *key, scores, offsets in connection.execute(
        f"SELECT start_ms - start_ms % {HOUR_MS}, source, person, scores, offsets FROM events "
        "WHERE start_ms >= ? AND start_ms < ? AND source = ifnull(?, source) AND length(scores) "
        f"AND label != '{NO_SPEECH}' AND person != {OTHER_ID} AND {EXCLUSION_REASON_SQL} = '' "
        "ORDER BY start_ms",
        (*time_range, session_id),
    ):
        groups[tuple(key)].append((scores, offsets))
    for hour_key, rows in groups.items():
        packed, row_offsets = zip(*rows, strict=True)
        matrix = np.frombuffer(b"".join(packed), "<f8").reshape(len(rows), -1)
        moments = pack_moments(compute_log_scores(matrix, row_offsets))
        connection.execute(
            "INSERT INTO score_moments VALUES (?, ?, ?, ?) "
            "ON CONFLICT DO UPDATE SET moments = excluded.moments",
            (*hour_key, moments),
        )
