"""Opening and querying the history. Each write updates the aggregates in its own transaction."""

import json
import sqlite3
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Literal

import numpy as np

from edge_ser.home.history import edits, sessions, totals
from edge_ser.home.history.database import connect_read_only, translate_errors
from edge_ser.home.history.database.migrations import FORMAT_VERSION, get_format_version
from edge_ser.home.history.database.rows import IN_RANGE, join_ids, read_extent, read_spans
from edge_ser.home.history.database.upgrade import connect_current, open_upgraded_copy
from edge_ser.home.history.insertion import insert_events
from edge_ser.home.history.people import SPEAKER_SQL, UNKNOWN_ID
from edge_ser.home.history.records import (
    EVERYTHING,
    EXCLUSION_REASON_SQL,
    HOUSEHOLD,
    OTHER,
    EventKey,
    Mark,
    Record,
    Selection,
    Session,
    Span,
)
from edge_ser.home.history.records import BriefEvent as BriefEvent
from edge_ser.home.history.totals import Totals
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import TimeRange
from edge_ser.inference.prediction import NO_SPEECH

_PAGE_ROWS = 1000
_RECORD_COLUMNS = (
    "start_ms, source, duration_ms, label, confidence, scores, attributes, "
    f"{SPEAKER_SQL}, level_dbfs, sound, media_playing, mark, offsets, person"
)
_MARKED_EVENTS = "events INDEXED BY marked_events WHERE mark NOT NULL"


@contextmanager
def open_history(directory: DataDirectory) -> Iterator["History"]:
    """Open the history for writing, and create or upgrade it if necessary.

    Raises:
        HistoryError: The file can't be read or written, also from within the block.
    """
    with translate_errors(directory.history), closing(connect_current(directory)) as connection:
        yield History(connection)


@contextmanager
def read_history(directory: DataDirectory) -> Iterator["History"]:
    """Open an existing history without writing, which also works on a full or read-only disk.

    Raises:
        HistoryError: The file is missing or can't be read, also from within the block.
    """
    with (
        translate_errors(directory.history),
        closing(connect_read_only(directory.history, may_checkpoint=True)) as connection,
    ):
        if get_format_version(connection) == FORMAT_VERSION:
            yield History(connection)
        else:
            with closing(open_upgraded_copy(connection)) as copy:
                yield History(copy)


class History:
    """A history of the current format. An event is in a time range if it starts within it."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.execute = connection.execute

    # Writing

    def add(self, records: Sequence[Record], spans: Sequence[Span]) -> None:
        """Store events and listening times in one transaction.

        A replay's span replaces what earlier replays of its recording stored. A sound without a
        speaker gets that of the adjoining turn, in `records` too.
        """
        insert_events(self.connection, records, spans)

    def mark_events(self, keys: Iterable[EventKey], kind: str, label: str | None = None) -> int:
        """Exclude events from summaries, and return their number.

        Args:
            kind: One of MARKS.
            label: The label of the episode that the events form, if any.

        Raises:
            EdgeSerError: `kind` is not one of MARKS.
        """
        return edits.set_mark(self.connection, keys, kind, label)

    def unmark_events(self, keys: Iterable[EventKey]) -> int:
        """Undo `mark_events`, and return the number of events that were marked."""
        return edits.set_mark(self.connection, keys, None, None)

    # Reading events

    def read_sessions(self, ids: Iterable[int] | None = None) -> dict[int, Session]:
        """Return the sessions with `ids`, or else all, by id and the oldest first."""
        condition = "TRUE" if ids is None else f"id IN ({join_ids(ids)})"
        return sessions.read_sessions(self.connection, condition)

    def list_model_changes(self, room: str | None = None) -> list[int]:
        """Return the times at which `room`, or else any room, started to use another model."""
        rows = self.execute(
            "SELECT origin_ms FROM (SELECT origin_ms, model, "
            "lag(model) OVER (PARTITION BY room ORDER BY origin_ms) AS previous_model "
            "FROM sources WHERE room = ifnull(?, room)) WHERE model != previous_model ORDER BY 1",
            [room],
        )
        return [origin_ms for (origin_ms,) in rows]

    def list_names(self, column: Literal["labels", "attributes"]) -> list[str]:
        """Return the labels or attributes of every model, in the order of their first use."""
        rows = self.execute(f"SELECT {column} FROM sources GROUP BY 1 ORDER BY min(origin_ms)")
        return list(dict.fromkeys(name for (names,) in rows for name in json.loads(names)))

    def iter_records(
        self, time_range: TimeRange, selection: Selection = EVERYTHING
    ) -> Iterator[Record]:
        """Yield the events in order. They are read in pages, so a slow consumer blocks nobody."""
        parameters = selection.build_parameters(time_range) | {"source": 0}
        while rows := self.execute(
            f"SELECT {_RECORD_COLUMNS} FROM events WHERE (start_ms, source) > (:start_ms, :source) "
            f"AND start_ms < :end_ms AND {selection.build_condition()} "
            f"ORDER BY start_ms, source LIMIT {_PAGE_ROWS}",
            parameters,
        ).fetchall():
            page_sessions = self.read_sessions({row[1] for row in rows})
            for row in rows:
                start_ms, session_id, duration_ms, label, confidence, scores, attributes = row[:7]
                speaker, level_dbfs, sound, media_playing, mark, offsets, person_id = row[7:]
                if not (session := page_sessions.get(session_id)):  # It was erased meanwhile.
                    continue
                offset_ms = start_ms - session.origin_ms
                yield Record(
                    session,
                    offset_ms / 1000,
                    (offset_ms + duration_ms) / 1000,
                    label,
                    confidence,
                    _unpack_values(session.labels, scores),
                    _unpack_values(session.attributes, attributes) if attributes else {},
                    speaker,
                    level_dbfs,
                    sound,
                    bool(media_playing),
                    mark,
                    offsets,
                    person_id == UNKNOWN_ID,
                )
            parameters["start_ms"], parameters["source"] = rows[-1][:2]

    def read_brief_events(
        self, time_range: TimeRange, selection: Selection = EVERYTHING
    ) -> list[BriefEvent]:
        """Return the events in order."""
        columns = (
            f"start_ms, duration_ms, source, label, {SPEAKER_SQL}, sound, {EXCLUSION_REASON_SQL}, "
            "scores, offsets, level_dbfs, mark_id"
        )
        rows = self._select(columns, time_range, selection, "ORDER BY start_ms, source")
        return list(map(BriefEvent._make, rows))

    def list_keys(self, time_range: TimeRange, selection: Selection = EVERYTHING) -> list[EventKey]:
        """Return the keys of the events in order."""
        return self._select("start_ms, source", time_range, selection, "ORDER BY 1, 2").fetchall()

    def find_latest_range(
        self, count: int, time_range: TimeRange, selection: Selection = EVERYTHING
    ) -> TimeRange:
        """Return the part of `time_range` that holds its last `count` events."""
        clause = f"ORDER BY start_ms DESC LIMIT 1 OFFSET {count:d}"
        row = self._select("start_ms", time_range, selection, clause).fetchone()
        return TimeRange(row[0] + 1, time_range.end_ms) if row else time_range

    def count_events(self, time_range: TimeRange, selection: Selection = EVERYTHING) -> int:
        return int(self._select("count(*)", time_range, selection).fetchone()[0])

    def sum_excluded_speech(self, time_range: TimeRange, selection: Selection) -> dict[str, int]:
        """Return the milliseconds of speech that `selection` omits, by mark, MEDIA or OTHER."""
        rows = self._select(
            f"ifnull(nullif({EXCLUSION_REASON_SQL}, ''), '{OTHER}'), sum(duration_ms)",
            time_range,
            Selection(selection.speaker, selection.room, complete=True),
            f"AND label != '{NO_SPEECH}' AND NOT ({selection.build_condition()}) GROUP BY 1",
        )
        return dict(rows)

    def get_marks(self, time_range: TimeRange) -> list[Mark]:
        """Return the marks in order, each limited to its events in `time_range`."""
        rows = self.execute(
            "SELECT min(start_ms), max(start_ms + duration_ms), mark, mark_id, mark_label, "
            f"json_group_array(DISTINCT {SPEAKER_SQL}) FROM {_MARKED_EVENTS} AND {IN_RANGE} "
            "GROUP BY mark_id, mark ORDER BY 1",
            time_range._asdict(),
        )
        return [
            Mark(TimeRange(start_ms, end_ms), kind, mark_id, label, tuple(json.loads(speakers)))
            for start_ms, end_ms, kind, mark_id, label, speakers in rows
        ]

    def _select(
        self, columns: str, time_range: TimeRange, selection: Selection, clause: str = ""
    ) -> sqlite3.Cursor:
        condition = f"{IN_RANGE} AND {selection.build_condition()}"
        query = f"SELECT {columns} FROM events WHERE {condition} {clause}"
        return self.execute(query, selection.build_parameters(time_range))

    # Reading aggregates

    def read_totals(
        self, ranges: Sequence[TimeRange], selection: Selection = HOUSEHOLD
    ) -> list[Totals]:
        """Return the totals of each range, which must consist of whole quarters of an hour."""
        return totals.read_totals(self.connection, ranges, selection)

    def sum_speech_by_quarter(
        self,
        time_range: TimeRange,
        selection: Selection = HOUSEHOLD,
        labels: Sequence[str] | None = None,
    ) -> dict[int, int]:
        """Return the milliseconds of speech with any of `labels`, by the start of each quarter."""
        return totals.sum_speech_by_quarter(self.connection, time_range, selection, labels)

    def get_score_moments(self, time_range: TimeRange) -> list[tuple[int, int, str | None, bytes]]:
        """Return `(hour_ms, session_id, speaker, moments)` for each hour, in order.

        A speaker has one row for each of the people who were merged into them.
        """
        return self.execute(
            f"SELECT hour_ms, source, {SPEAKER_SQL}, moments FROM score_moments "
            "WHERE hour_ms >= ? AND hour_ms < ? ORDER BY hour_ms",
            time_range,
        ).fetchall()

    def get_reference_moments(self) -> list[tuple[str | None, str, tuple[str, ...], bytes]]:
        """Return `(speaker, model_id, labels, moments)` for each enrolment and calibration."""
        rows = self.execute(f"SELECT {SPEAKER_SQL}, model, labels, moments FROM reference_moments")
        return [
            (name, model, tuple(json.loads(labels)), blob) for name, model, labels, blob in rows
        ]

    def get_first_heard(self, room: str | None = None) -> dict[str, int]:
        """Return the start of the first quarter with an event, by name or OTHER."""
        rows = self.execute(
            f"SELECT {SPEAKER_SQL} AS speaker, "
            "min((SELECT min(quarter_ms) FROM totals WHERE totals.series = series.id)) FROM series "
            "WHERE speaker NOT NULL AND room = ifnull(?, room) GROUP BY speaker",
            [room],
        )
        return dict(rows)

    def count_events_by_speaker(self) -> dict[str, int]:
        """Return the number of events of each person who has any, and of OTHER."""
        series, counts = totals.read_series(self.connection), defaultdict[str, int](int)
        for series_id, count in self.execute("SELECT series, sum(events) FROM totals GROUP BY 1"):
            if series_id in series and (speaker := series[series_id].speaker):
                counts[speaker] += count
        return dict(counts)

    def list_speakers(self) -> list[str]:
        """Return the names of the people who have events."""
        speakers = {series.speaker for series in totals.read_series(self.connection).values()}
        return sorted(speaker for speaker in speakers if speaker and speaker != OTHER)

    def list_sounds(self) -> list[str]:
        """Return the kinds of sound that have events."""
        rows = self.execute("SELECT DISTINCT sound FROM series WHERE sound != '' ORDER BY 1")
        return [sound for (sound,) in rows]

    def list_rooms(self) -> list[str]:
        return [room for (room,) in self.execute("SELECT DISTINCT room FROM sources ORDER BY 1")]

    # Reading listening times

    def list_listening_ranges(
        self, time_range: TimeRange, room: str | None = None
    ) -> list[TimeRange]:
        """Return when `room`, or else any room, was listening, as disjoint ranges in order."""
        return list(map(TimeRange._make, self._read_listening_union(time_range, room).tolist()))

    def sum_listening_ms(self, ranges: Sequence[TimeRange], room: str | None = None) -> list[int]:
        """Return, for each range, the time in which `room` or else any room was listening."""
        if not len(ranges):
            return []
        edges_ms = np.array(ranges)
        extent = TimeRange(int(edges_ms.min()), int(edges_ms.max()))
        union = self._read_listening_union(extent, room)

        def sum_elapsed_ms(times_ms: np.ndarray) -> np.ndarray:
            """For each edge, sum `edge - time` over the sorted `times_ms` before it."""
            counts = np.searchsorted(times_ms, edges_ms)
            return counts * edges_ms - np.append(0, np.cumsum(times_ms))[counts]

        return np.diff(sum_elapsed_ms(union[:, 0]) - sum_elapsed_ms(union[:, 1])).ravel().tolist()

    def get_extent(self) -> TimeRange | None:
        """Return the range from the first event or span to the last, or None if there is none."""
        return read_extent(self.connection)

    def _read_listening_union(self, time_range: TimeRange, room: str | None) -> np.ndarray:
        """Return the union of the spans, as sorted starts and ends shaped `(ranges, 2)`."""
        spans = np.array(read_spans(self.connection, time_range, room), np.int64).reshape(-1, 3)
        starts_ms, ends_ms = spans[:, 1], np.maximum.accumulate(spans[:, 2])
        is_first = np.ones(len(spans), bool)
        is_first[1:] = starts_ms[1:] > ends_ms[:-1]
        return np.column_stack([starts_ms[is_first], ends_ms[np.roll(is_first, -1)]])


def _unpack_values(names: Sequence[str], packed: bytes) -> dict[str, float]:
    return dict(zip(names, struct.unpack(f"<{len(names)}d", packed), strict=True))
