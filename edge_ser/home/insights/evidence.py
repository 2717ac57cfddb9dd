"""Turns one speaker's stored events into gains for `find_stretches`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from edge_ser.home.history.records import BriefEvent, Mark, Session
from edge_ser.home.history.score_moments import compute_log_scores
from edge_ser.home.insights.detection import (
    compute_baseline_gains,
    compute_fixed_gains,
    compute_sound_gains,
)
from edge_ser.home.insights.mood_baseline import REFERENCE_DAYS
from edge_ser.home.insights.mood_history import MoodHistory, compute_day_ordinals
from edge_ser.home.insights.moods import LABELS
from edge_ser.home.system.local_time import DAY_MS
from edge_ser.inference.prediction import NO_SPEECH

MARK_LIFETIME_MS = REFERENCE_DAYS * DAY_MS
_PENALTY_PER_MARK = 0.5  # In standard deviations.
_MAX_MARKS = 3  # So that a strong departure is always found.


class Evidence(NamedTuple):
    """Each field has a row for each event."""

    start_ms: np.ndarray
    end_ms: np.ndarray
    gains: np.ndarray  # Shaped `(events, moods)`.
    has_baseline: np.ndarray


def compute_evidence(
    events: Sequence[BriefEvent],
    sessions: Mapping[int, Session],
    mood_history: MoodHistory | None = None,
    marks: Sequence[Mark] = (),
) -> Evidence:
    """Score the events of one speaker, which must be in order of time.

    Args:
        mood_history: Provides the baselines. Without one, the fixed thresholds apply.
        marks: Each "wrong" among them raises its speakers' threshold for its label from then on.
    """
    speaker = events[0].speaker
    start_ms, duration_ms, session_id = np.array([event[:3] for event in events]).T
    duration_s, day = duration_ms / 1000, compute_day_ordinals(start_ms)
    is_speech = np.array([event.label != NO_SPEECH for event in events])
    gains, has_baseline = np.full((len(events), len(LABELS)), -np.inf), np.zeros(len(events), bool)
    for own_id, own_day in set(
        zip(session_id[is_speech].tolist(), day[is_speech].tolist(), strict=True)
    ):
        rows = np.flatnonzero(is_speech & (session_id == own_id) & (day == own_day))
        session, utterances = sessions[own_id], [events[row] for row in rows.tolist()]
        packed = b"".join([event.scores for event in utterances])
        scores = np.frombuffer(packed, "<f8").reshape(len(rows), len(session.labels))
        if mood_history and (baseline := mood_history.get_baseline(speaker, session, own_day)):
            log_scores = compute_log_scores(scores, [event.offsets for event in utterances])
            gains[rows] = compute_baseline_gains(
                log_scores, duration_s[rows], session.labels, baseline
            )
            has_baseline[rows] = True
        else:
            gains[rows] = compute_fixed_gains(scores, duration_s[rows], session.labels)
    # Someone may laugh and speak in one event.
    if (rows := np.flatnonzero(~is_speech | [bool(event.sound) for event in events])).size:
        sound_gains = compute_sound_gains(
            [events[row].sound for row in rows.tolist()], duration_s[rows]
        )
        gains[rows] = np.maximum(gains[rows], sound_gains)
    own_marks = [mark for mark in marks if mark.kind == "wrong" and speaker in mark.speakers]
    if own_marks:
        gains -= _compute_penalties(start_ms, gains, own_marks)
    return Evidence(start_ms, start_ms + duration_ms, gains, has_baseline)


def _compute_penalties(
    start_ms: np.ndarray, gains: np.ndarray, marks: Sequence[Mark]
) -> np.ndarray:
    """Return what marks subtract from `gains`, shaped `(events, moods)`."""
    counts = np.zeros_like(gains)
    for mark in marks:
        if mark.label in LABELS:
            age_ms = start_ms - mark.range.end_ms
            counts[:, LABELS.index(mark.label)] += (age_ms >= 0) & (age_ms < MARK_LIFETIME_MS)
    # The runner-up is lowered as well, or the same speech would come back under its label.
    counts_of_best = np.take_along_axis(counts, gains.argmax(axis=1, keepdims=True), axis=1)
    return _PENALTY_PER_MARK * np.minimum(np.maximum(counts, counts_of_best), _MAX_MARKS)
