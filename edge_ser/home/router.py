"""Routes the rooms' events through de-duplication to the history, the live state and MQTT."""

import logging
import threading
from collections import Counter, deque
from collections.abc import Callable, Mapping

from edge_ser import Recognizer
from edge_ser.home.health import HealthStatus
from edge_ser.home.history.recorder import Recorder
from edge_ser.home.history.records import Record, Selection, Session, Span
from edge_ser.home.history.retention import erase_expired
from edge_ser.home.live_state import LiveState
from edge_ser.home.mqtt.bridge import MqttBridge
from edge_ser.home.rooms.deduplication import Candidate, Deduplicator
from edge_ser.home.rooms.detector import Detection
from edge_ser.home.settings import Settings
from edge_ser.home.system.clock import Clock, Interval
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import TimeRange

_RETENTION_INTERVAL_S = 3600
_MAX_ERASURES = 100

log = logging.getLogger(__name__)


class EventRouter:
    """Dates events by the wall clock, and passes them on. The caller serializes the calls.

    Args:
        origin_s: The uptime from which the times of events count.
    """

    def __init__(
        self,
        settings: Settings,
        directory: DataDirectory,
        recognizer: Recognizer,
        clock: Clock,
        origin_s: float,
        mqtt: MqttBridge | None,
        health: HealthStatus,
    ) -> None:
        self._settings, self._directory, self._mqtt = settings, directory, mqtt
        self._clock, self._origin_s = clock, origin_s
        self._retention_interval = Interval(_RETENTION_INTERVAL_S, clock)
        self.recorder = Recorder(directory, clock, health)  # First, since it upgrades the history.
        self.live = LiveState(directory, recognizer.model)
        self.label_counts = Counter(dict.fromkeys(self.live.labels, 0))
        self._deduplicator: Deduplicator[Record] = Deduplicator()
        # They also apply to an utterance that was in progress, or held back, when they were made.
        self._erasures: deque[tuple[Selection, TimeRange]] = deque(maxlen=_MAX_ERASURES)
        self._sessions: dict[str, tuple[Session, Recognizer]] = {}
        for room in settings.all_rooms:
            self.begin_session(room.name, recognizer)

    def begin_session(self, room: str, recognizer: Recognizer) -> None:
        """Attribute the room's next events to this recognizer's model and calibration."""
        origin_ms = self._clock.boot_ms + round(1000 * self._origin_s)
        session = Session.from_recognizer(recognizer, room, origin_ms)
        self._sessions[room] = session, recognizer
        self.recorder.register_session(session)

    def add_span(self, room: str, start_s: float, end_s: float) -> None:
        self.recorder.add_span(Span(self._sessions[room][0], start_s, end_s))

    def add(self, room: str, detection: Detection, quality: float, media_playing: bool) -> None:
        """Queue an event for `release`. Of duplicates, the highest `quality` is kept."""
        self._follow_clock()
        event, samples = detection
        record = Record.from_event(event, self._sessions[room][0], media_playing)
        self._deduplicator.add(
            Candidate(room, event.start_s, event.end_s, quality, samples, record)
        )

    @property
    def has_pending(self) -> bool:
        return bool(self._deduplicator.pending)

    def release(
        self,
        now_s: float,
        committed_s: Mapping[str, float],
        resolve_speaker: Callable[[str | None], str | None],
    ) -> list[Record]:
        """Store, publish and return the events that are due; see `Deduplicator.release`."""
        records = []
        for candidate in self._deduplicator.release(now_s, committed_s):
            record = candidate.payload
            if any(selection.matches(record, within) for selection, within in self._erasures):
                continue
            record.speaker = resolve_speaker(record.speaker)  # Renamed or forgotten meanwhile?
            self.recorder.add(record)
            self.live.recent.add(record)
            if record.label in self.label_counts:  # A sound alone is no utterance.
                self.label_counts[record.label] += 1
            if self._mqtt:
                self._mqtt.publish_event(record)
            records.append(record)
        return records

    def discard(self, time_range: TimeRange, speaker: str | None, room: str | None) -> None:
        """Drop from memory and from the queues what is being erased from the history."""
        selection = Selection(speaker, room, complete=True)
        end_ms = min(time_range.end_ms, self._clock.get_time_ms())
        self._erasures.append((selection, TimeRange(time_range.start_ms, end_ms)))
        self.recorder.discard(time_range, speaker, room)
        self.live.discard(time_range, speaker, room)
        if self._mqtt:
            self._mqtt.discard_erased(time_range, selection)

    def run_housekeeping(self) -> None:
        """Follow the clock, save what is pending, and start erasing what has expired."""
        self._follow_clock()
        self.recorder.save_if_due()
        if (days := self._settings.retention_days) and self._retention_interval.is_due():
            arguments = self._directory, days
            threading.Thread(target=erase_expired, args=arguments, daemon=True).start()

    def _follow_clock(self) -> None:
        if self._clock.has_changed():
            log.info("the clock was set")
            self.recorder.follow_clock()
            for room, (_, recognizer) in self._sessions.items():
                self.begin_session(room, recognizer)
            self.live.expire()
            self._erasures.clear()  # Their times were by the old clock.
