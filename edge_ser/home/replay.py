"""`listen --input`: a file, a pipe or a URL in place of the rooms' sources."""

import hashlib
import logging
import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from edge_ser import Event, Recognizer, audio
from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.errors import EdgeSerError
from edge_ser.home.history.records import Record, Session, Span
from edge_ser.home.history.store import open_history
from edge_ser.home.people.calibrations import load_recognizer
from edge_ser.home.rooms.detector import EventDetector
from edge_ser.home.rooms.sample_clock import SampleClock
from edge_ser.home.settings import Settings
from edge_ser.home.sources.protocol import AudioBlock, AudioSource, EndOfStreamError
from edge_ser.home.sources.recording import RecordingSource
from edge_ser.home.system.clock import get_time_ms, get_uptime_s
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.urls import is_url, redact_url, validate_url
from edge_ser.inference.metadata import DERIVED_NOTE

STANDARD_INPUT = "-"
_LIVE_AFTER_S = 1.5  # A stream is live once it has not gained on the clock for this long.
_MIN_GAIN_S = 0.3
_MAX_ORIGIN_ERROR_MS = 1000
_SPAN_INTERVAL_S = 60

log = logging.getLogger(__name__)

Batch = tuple[list[Record], Span]


def replay(
    location: str | Path, start_ms: int | None, settings: Settings, directory: DataDirectory | None
) -> Iterator[Record]:
    """Yield the events of a recording or a live stream.

    Args:
        location: A file, a named pipe, a URL, or "-" for standard input.
        start_ms: When the audio began. By default a recording ended just now, and a live stream is
            dated as it arrives. Until a pipe or URL has proved to be either, its events are held.
        settings: Gives the model and, as its first room, the room.
        directory: If given, its calibration and voices apply, and each event is stored before it
            is yielded. The events replace those of an earlier replay of the same recording.

    Raises:
        EdgeSerError: The input can't be read, or the history can't be written.
    """
    if directory is None:
        batches = _iter_batches(location, start_ms, settings, Recognizer(settings.model), False)
        yield from (record for records, _ in batches for record in records)
        return
    recognizer, note = load_recognizer(directory, settings.model)
    if note:
        log.warning("%s", note)
    with open_history(directory) as history:
        for records, span in _iter_batches(location, start_ms, settings, recognizer, True):
            history.add(records, [span])
            yield from records


class _Timeline:
    """Decides when the input began, and identifies the recording."""

    def __init__(self, start_ms: int | None, room: str) -> None:
        self._start_ms, self._room = start_ms, room
        self._hash = hashlib.sha256(repr((start_ms, room)).encode())
        self._hashed_count = 0
        self._clock: SampleClock | None = None
        self._gain_origin_s, self._gained_at_s = math.inf, get_uptime_s()
        self._is_identified = False
        self.recording: str | None = None

    def scan_file(self, path: Path, needs_identity: bool) -> None:
        """Date a file as having ended just now, before it is replayed."""
        if needs_identity:
            duration_s = sum(map(self._update_hash, audio.iter_file_blocks(path))) / SAMPLE_RATE_HZ
        else:
            duration_s = audio.measure_duration_s(path)
        self._start_ms = get_time_ms() - round(1000 * duration_s)
        self._finish_identity()

    def add(self, block: AudioBlock) -> None:
        if not self._is_identified:
            self._update_hash(block.samples)
        if self._start_ms is None and block.arrival_s is not None:
            duration_s = len(block.samples) / SAMPLE_RATE_HZ
            position_s = block.start_sample / SAMPLE_RATE_HZ + duration_s
            self._clock = self._clock or SampleClock(block.arrival_s - position_s)
            self._clock.update(position_s, duration_s, block.arrival_s)
            if self._clock.origin_s < self._gain_origin_s - _MIN_GAIN_S:
                self._gain_origin_s, self._gained_at_s = self._clock.origin_s, get_uptime_s()

    def get_origin_ms(self, has_ended: bool) -> int | None:
        """Return when the input began, or None while that is undecided."""
        if has_ended:
            self._finish_identity()
        if self._start_ms is not None:
            return self._start_ms if self._is_identified else None
        if not self._clock:
            return get_time_ms() if has_ended else None
        if not has_ended and get_uptime_s() - self._gained_at_s < _LIVE_AFTER_S:
            return None
        self._is_identified = True  # A live stream is no recording, and can't be repeated.
        return get_time_ms() - math.ceil(1000 * (get_uptime_s() - self._clock.origin_s))

    def _update_hash(self, samples: Floats) -> int:
        """Hash all of the audio or, with a given start, the first quarter second of its sound."""
        sample_count = len(samples)
        if self._start_ms is not None:
            samples = samples[samples != 0][: SAMPLE_RATE_HZ // 4 - self._hashed_count]
        self._hash.update(np.ascontiguousarray(samples).data)
        self._hashed_count += len(samples)
        if self._start_ms is not None and self._hashed_count == SAMPLE_RATE_HZ // 4:
            self._finish_identity()
        return sample_count

    def _finish_identity(self) -> None:
        if not self._is_identified:
            self._is_identified, self.recording = True, self._hash.hexdigest()[:11]


def _iter_batches(
    location: str | Path,
    start_ms: int | None,
    settings: Settings,
    recognizer: Recognizer,
    needs_identity: bool,
) -> Iterator[Batch]:
    """Yield the input as adjoining spans, each with its events."""
    if recognizer.model.metadata.attributes_are_derived:
        log.info(DERIVED_NOTE)
    room = settings.all_rooms[0].name
    timeline = _Timeline(start_ms, room)
    if start_ms is None and location != STANDARD_INPUT and Path(location).is_file():
        timeline.scan_file(Path(location), needs_identity)
    session, done_s = None, 0.0
    pending: list[Event] = []
    with closing(_open_input(location)) as source:
        for events, position_s, has_ended in _iter_events(source, recognizer, timeline):
            pending += events
            is_due = pending or has_ended or position_s > done_s + 2 * _SPAN_INTERVAL_S
            if not is_due or (origin_ms := timeline.get_origin_ms(has_ended)) is None:
                continue
            if not session or abs(origin_ms - session.origin_ms) > _MAX_ORIGIN_ERROR_MS:
                session = Session.from_recognizer(recognizer, room, origin_ms)
                _identify_session(session, timeline.recording)
            # A span ends where no later event can begin: a replay replaces span by span.
            end_s = position_s if has_ended else position_s - _SPAN_INTERVAL_S
            end_s = max([done_s, end_s, *(event.end_s for event in pending)])
            yield [Record.from_event(one, session) for one in pending], Span(session, done_s, end_s)
            pending, done_s = [], end_s


def _iter_events(
    source: AudioSource, recognizer: Recognizer, timeline: _Timeline
) -> Iterator[tuple[list[Event], float, bool]]:
    """Yield `(events, position_s, has_ended)` after each read. Times are sample counts alone."""
    empty_block = AudioBlock(np.empty(0, np.float32), 0, None)
    detector = EventDetector(recognizer, source.rate_hz, empty_block, 0)
    while True:
        try:
            block = source.read(detector.due_s)
        except EdgeSerError as error:
            if isinstance(error, EndOfStreamError) or detector.position_s:
                yield [one.event for one in detector.flush()], detector.position_s, True
            if isinstance(error, EndOfStreamError):
                return
            raise
        detections = []
        if block:
            detections = detector.process(block._replace(arrival_s=None))
            timeline.add(block)
        yield [one.event for one in detections], detector.position_s, False


def _open_input(location: str | Path) -> AudioSource:
    if isinstance(location, str) and is_url(location):
        validate_url(location)
        return RecordingSource(redact_url(location), _iter_url_chunks(location))
    if location == STANDARD_INPUT:
        # Not `sys.stdin`, whose lock the decoding thread would hold when the interpreter exits.
        standard_input = open(0, "rb", closefd=False)  # noqa: SIM115
        return RecordingSource("standard input", audio.iter_file_blocks(standard_input))
    return RecordingSource(str(location), audio.iter_file_blocks(Path(location)))


def _iter_url_chunks(url: str) -> Iterable[Floats]:
    from edge_ser.home.sources.transports import open_transport, translate_errors

    try:
        with translate_errors(), open_transport(url) as chunks:
            yield from chunks
    except EdgeSerError as error:
        raise EdgeSerError(f"{redact_url(url)}: {error}") from None


def _identify_session(session: Session, recording: str | None) -> None:
    """Give the same replay the same id, so that restoring a backup does not duplicate it."""
    if recording:
        session.recording = recording
        key = recording, session.origin_ms, session.model, session.calibration
        session.id = int(hashlib.sha256(repr(key).encode()).hexdigest()[:11], 16)  # 44 bits.
