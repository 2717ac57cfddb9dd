"""Sums of the events by quarter of an hour, from which years are summarized quickly."""

import sqlite3
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from edge_ser.home.history.people import SPEAKER_SQL
from edge_ser.home.history.records import (
    EXCLUSION_REASON_SQL,
    OTHER,
    UNKNOWN_SOURCE,
    EventKey,
    Selection,
)
from edge_ser.home.system.local_time import QUARTER_MS, TimeRange
from edge_ser.inference.prediction import NO_SPEECH

ATTRIBUTE_STEPS = 1000  # Arousal and valence are summed as integer thousandths.
IN_QUARTERS = "quarter_ms >= ? AND quarter_ms < ?"
SOUND_SQL = "ifnull(events.sound, '')"

_EVENTS = "events CROSS JOIN sources ON sources.id = source"
_SPEECH_MS = f"duration_ms * (events.label != '{NO_SPEECH}')"


class Series(NamedTuple):
    """The fields by which events are grouped for summing."""

    room: str
    speaker: str | None
    label: str
    sound: str  # "" for none.
    exclusion_reason: str  # "" for none.


class SeriesKey(NamedTuple):
    """The columns of the `series` table, and the expressions that compute them from an event."""

    columns: tuple[str, ...]
    expressions: tuple[str, ...]


SERIES_KEY = SeriesKey(
    ("room", "person", "label", "sound", "exclusion_reason"),
    ("sources.room", "events.person", "events.label", SOUND_SQL, EXCLUSION_REASON_SQL),
)


@dataclass
class Totals:
    """The sums of a selection's events in a time range. An event counts where it starts."""

    events: int = 0  # Utterances; a sound without speech is none.
    speech_ms: Counter[str] = field(default_factory=Counter)  # By label.
    speech_ms_by_speaker: Counter[str] = field(default_factory=Counter)
    sounds: Counter[str] = field(default_factory=Counter)
    rated_ms: int = 0  # The speech that has arousal and valence.
    arousal_sum: int = 0
    valence_sum: int = 0
    # What the selection omits:
    other_voices_ms: int = 0
    excluded_ms: int = 0  # Speech that is marked, or was heard while media was playing.
    unknown_sounds: Counter[str] = field(default_factory=Counter)  # The same for every speaker.

    @property
    def arousal(self) -> float | None:
        """The mean over the speaking time, from -1 to 1."""
        return self.arousal_sum / self.rated_ms / ATTRIBUTE_STEPS if self.rated_ms else None

    @property
    def valence(self) -> float | None:
        """The mean over the speaking time, from -1 to 1."""
        return self.valence_sum / self.rated_ms / ATTRIBUTE_STEPS if self.rated_ms else None


def read_series(connection: sqlite3.Connection, room: str | None = None) -> dict[int, Series]:
    """Return the series of one room or of all, by id."""
    rows = connection.execute(
        f"SELECT id, room, {SPEAKER_SQL}, label, sound, exclusion_reason FROM series "
        "WHERE room = ifnull(?, room)",
        [room],
    )
    return {row[0]: Series(*row[1:]) for row in rows}


def read_totals(
    connection: sqlite3.Connection, ranges: Sequence[TimeRange], selection: Selection
) -> list[Totals]:
    """Return the totals of the quarters that begin in each of `ranges`."""
    series = read_series(connection, selection.room)
    selected_ids = _select_series(series, selection)
    query = (
        "SELECT series, sum(events), sum(speech_ms), sum(rated_ms), sum(arousal_sum), "
        f"sum(valence_sum) FROM totals WHERE series IN ({','.join(map(str, series))}) "
        f"AND {IN_QUARTERS} GROUP BY series"
    )
    results = [Totals() for _ in ranges]
    for time_range, totals in zip(ranges, results, strict=True):
        rows = connection.execute(query, time_range)
        for series_id, event_count, speech_ms, rated_ms, arousal_sum, valence_sum in rows:
            _, speaker, label, sound, reason = series[series_id]
            if series_id not in selected_ids:
                if reason == UNKNOWN_SOURCE:
                    totals.unknown_sounds[sound] += event_count
                elif reason and selection.admits_speaker(speaker):
                    totals.excluded_ms += speech_ms
                elif speaker == OTHER and not reason:
                    totals.other_voices_ms += speech_ms
                continue
            if sound:
                totals.sounds[sound] += event_count
            if label != NO_SPEECH:
                totals.events += event_count
                totals.speech_ms[label] += speech_ms
                if speaker:
                    totals.speech_ms_by_speaker[speaker] += speech_ms
                totals.rated_ms += rated_ms
                totals.arousal_sum += arousal_sum
                totals.valence_sum += valence_sum
    return results


def sum_speech_by_quarter(
    connection: sqlite3.Connection,
    time_range: TimeRange,
    selection: Selection,
    labels: Sequence[str] | None = None,
) -> dict[int, int]:
    """Return the milliseconds of speech with any of `labels`, by the start of each quarter."""
    series = read_series(connection)
    ids = ",".join(
        str(series_id)
        for series_id in _select_series(series, selection)
        if labels is None or series[series_id].label in labels
    )
    query = (
        f"SELECT quarter_ms, sum(speech_ms) FROM totals WHERE series IN ({ids}) "
        f"AND {IN_QUARTERS} GROUP BY quarter_ms"
    )
    return dict(connection.execute(query, time_range))


def count_event(connection: sqlite3.Connection, key: EventKey) -> None:
    """Add an event that was just inserted to the totals."""
    _add_events(connection, SERIES_KEY, "start_ms = ? AND source = ?", key)


def recount(
    connection: sqlite3.Connection, time_range: TimeRange, series_key: SeriesKey = SERIES_KEY
) -> None:
    """Recompute the quarters that overlap `time_range`, after their events changed."""
    quarters = align_range(time_range, QUARTER_MS)
    connection.execute(
        f"DELETE FROM totals WHERE series IN (SELECT id FROM series) AND {IN_QUARTERS}", quarters
    )
    _add_events(connection, series_key, "start_ms >= ? AND start_ms < ?", quarters)
    connection.execute(
        "DELETE FROM series WHERE NOT EXISTS (SELECT * FROM totals WHERE totals.series = id)"
    )


def align_range(time_range: TimeRange, step_ms: int) -> TimeRange:
    """Extend both ends of `time_range` to multiples of `step_ms`."""
    start_ms, end_ms = time_range
    return TimeRange(start_ms - start_ms % step_ms, end_ms + -end_ms % step_ms)


def _select_series(series: dict[int, Series], selection: Selection) -> set[int]:
    return {
        series_id
        for series_id, (room, speaker, _, _, reason) in series.items()
        if selection.admits(room, speaker, reason)
    }


def _add_events(
    connection: sqlite3.Connection, key: SeriesKey, condition: str, parameters: tuple[int, int]
) -> None:
    expressions = ",".join(key.expressions)
    connection.execute(
        f"INSERT OR IGNORE INTO series ({','.join(key.columns)}) "
        f"SELECT DISTINCT {expressions} FROM {_EVENTS} WHERE {condition}",
        parameters,
    )
    columns = ",".join(f"series.{column}" for column in key.columns)
    connection.execute(
        f"INSERT INTO totals SELECT series.id, start_ms - start_ms % {QUARTER_MS}, count(*), "
        f"sum({_SPEECH_MS}), sum({_SPEECH_MS} * (arousal NOT NULL)), "
        f"sum({_SPEECH_MS} * ifnull(arousal, 0)), sum({_SPEECH_MS} * ifnull(valence, 0)) "
        f"FROM {_EVENTS} CROSS JOIN series ON ({columns}) = ({expressions}) "
        f"WHERE {condition} GROUP BY 1, 2 ON CONFLICT DO UPDATE SET "
        "events = events + excluded.events, speech_ms = speech_ms + excluded.speech_ms, "
        "rated_ms = rated_ms + excluded.rated_ms, "
        "arousal_sum = arousal_sum + excluded.arousal_sum, "
        "valence_sum = valence_sum + excluded.valence_sum",
        parameters,
    )
