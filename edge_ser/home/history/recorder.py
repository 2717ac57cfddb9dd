"""Storing the listener's events, despite a full disk and corrections of the clock."""

import logging
from collections import deque
from itertools import islice

from edge_ser.errors import EdgeSerError
from edge_ser.home.health import HealthStatus
from edge_ser.home.history.database import NewerHistoryError, checkpoint, translate_errors
from edge_ser.home.history.database.reserve import allocate_reserve, release_reserve
from edge_ser.home.history.database.upgrade import connect_current, report_progress
from edge_ser.home.history.records import Record, Selection, Session, Span
from edge_ser.home.history.sessions import correct_clock
from edge_ser.home.history.store import History
from edge_ser.home.system.clock import Clock, Interval
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import TimeRange

MAX_PENDING = 10_000
_BATCH_EVENTS = 100
_RETRY_S = 3
_SPAN_SAVE_S = 60

log = logging.getLogger(__name__)


class Recorder:
    """Writes to the history. What can't be written stays `pending`, and is reported as a fault.

    The caller serializes all calls.
    """

    def __init__(self, directory: DataDirectory, clock: Clock, health: HealthStatus) -> None:
        self._directory, self._clock, self._health = directory, clock, health
        self._history: History | None = None
        self.pending: deque[Record] = deque(maxlen=MAX_PENDING)
        self.dropped_count = 0
        self._spans: deque[Span] = deque(maxlen=MAX_PENDING)
        self._last_spans: dict[int, Span] = {}  # The latest of `_spans` for each session.
        self._provisional_sessions: list[Session] = []
        self._is_clock_final = False
        self._clock_correction: tuple[int, bool] | None = None
        self._retry, self._span_save = Interval(_RETRY_S), Interval(_SPAN_SAVE_S)
        self.follow_clock()
        self._save()
        allocate_reserve(directory)

    def register_session(self, session: Session) -> None:
        """Register a session whose origin was just read from the clock, which may be wrong."""
        if not self._is_clock_final:
            session.boot_id = self._clock.boot_id
            session.uptime_ms = session.origin_ms - self._clock.boot_ms
            self._provisional_sessions.append(session)

    def follow_clock(self) -> None:
        """Move what was recorded while the clock was unsynchronized, after the clock was set."""
        if self._is_clock_final:
            return
        self._is_clock_final = self._clock.is_settled
        self._clock_correction = self._clock.boot_ms, self._is_clock_final
        for session in self._provisional_sessions:
            session.origin_ms = self._clock.boot_ms + session.uptime_ms
            session.boot_id = None if self._is_clock_final else session.boot_id

    def add_span(self, span: Span) -> None:
        """Queue a listening time, which is stored with the next event or within a minute."""
        last = self._last_spans.get(span.session.id)
        if last and last.end_s == span.start_s:
            last.end_s = span.end_s
        else:
            self._spans.append(span)
            self._last_spans[span.session.id] = span

    def add(self, record: Record) -> None:
        """Store an event now or, if that fails, once the history is writable again."""
        self.dropped_count += len(self.pending) == MAX_PENDING
        self.pending.append(record)
        self.save_if_due()

    def save_if_due(self) -> None:
        if "storage" in self._health.faults:
            is_due = self._retry.is_due()
        else:
            is_due = bool(self.pending or self._clock_correction) or self._span_save.is_due()
        if is_due:
            self._save()

    def discard(
        self, time_range: TimeRange, speaker: str | None = None, room: str | None = None
    ) -> None:
        """Drop the pending events and listening times that `erase` would erase."""
        erased = Selection(speaker, room, complete=True)
        records = (record for record in self.pending if not erased.matches(record, time_range))
        self.pending = deque(records, MAX_PENDING)
        if speaker is None:
            spans = (
                span
                for span in self._spans
                if not time_range.overlaps(span.range) or room not in (None, span.session.room)
            )
            self._spans = deque(spans, MAX_PENDING)
            self._last_spans.clear()

    def close(self) -> None:
        """Store what is pending, if necessary in the reserved disk space, and close the history."""
        self._save()
        if self.pending:
            release_reserve(self._directory)
            self._save()
        if self.pending:
            log.warning("storage: %d events could not be stored, and are lost", len(self.pending))
        if self._history:
            self._history.connection.close()

    def _save(self) -> None:
        try:
            with translate_errors(self._directory.history):
                self._write_pending()
        except NewerHistoryError:
            raise
        except EdgeSerError as error:
            self._health.report("storage", error)
            self._retry.restart()

    def _write_pending(self) -> None:
        if self._history and not self._directory.history.exists():
            # SQLite would go on writing to the deleted file.
            self._history.connection.close()
            self._history = None
        if self._history is None:
            self._history = History(connect_current(self._directory))
            report_progress(self._history.connection)
        if self._clock_correction:
            correct_clock(self._history.connection, self._clock.boot_id, *self._clock_correction)
            self._clock_correction = None
        while self.pending or self._spans:
            records = list(islice(self.pending, _BATCH_EVENTS))
            self._history.add(records, self._spans)
            self._spans.clear()
            self._last_spans.clear()
            for _ in records:
                self.pending.popleft()
            if self.pending:  # A backlog must not need space for a long log as well.
                checkpoint(self._history.connection, "PASSIVE")
        self._health.clear("storage")
