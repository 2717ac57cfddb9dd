"""One room: its source, its stream, its pause switch and its health."""

import dataclasses
import logging
import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from edge_ser import Event, Recognizer
from edge_ser.errors import EdgeSerError
from edge_ser.home.health import HealthStatus
from edge_ser.home.rooms.detector import Detection, EventDetector
from edge_ser.home.rooms.sample_clock import RateMonitor
from edge_ser.home.rooms.signal_monitor import SignalMonitor
from edge_ser.home.settings import RoomSettings
from edge_ser.home.sources.factory import open_source
from edge_ser.home.sources.protocol import AudioBlock, AudioSource, SourceOpener, SourceRequest
from edge_ser.home.state import RoomMemory, State
from edge_ser.home.system.clock import Clock, Interval
from edge_ser.inference.model import resolve_model_path

MAX_BACKLOG_S = 5.0
SPEED_RECOVERY_S = 600.0  # A slow board catches up in each pause, which proves nothing.
MIN_RETRY_S = 2.0
MAX_RETRY_S = 30.0
UNRESPONSIVE_S = 12.0  # Longer than any source's own timeout.
_IDLE_WAIT_S = 1.0
_FIRST_BATCH_S = 0.1
_IDENTITY_INTERVAL_S = 60
_SOUND_RESOLUTION_MS = 600_000  # Each change of `last_sound_ms` is saved and published.
_PROBATION_S = 15.0  # Longer than it takes to detect invalid audio again.

log = logging.getLogger(__name__)


class _InvalidAudioError(EdgeSerError):
    """The source delivers samples, but they are not a room's sound."""


class PipelineOutput(NamedTuple):
    detections: list[Detection]
    span: tuple[float, float] | None = None  # The interval that counts as listened to.


class RoomPipeline:
    """Turns one source into events, and reopens the source with back-off when it fails.

    One thread calls `process`. Any thread may call `set_paused` and `interrupt`, and read the
    attributes. All times count from `origin_s`, through every gap and change of source.

    Args:
        memory: What was saved about this room.
        origin_s: An uptime; by default the present.
        is_isolated: Whether a local microphone needs a process of its own.

    Attributes:
        health: The faults of the parts "microphone", which is any source, and "speed".
        known_microphone: The input that last delivered a signal.
        last_sound_ms: When the level last rose above the noise floor, or else the first start.
        committed_s: No later event starts before this time; infinite while there is no stream.
    """

    def __init__(
        self,
        room: RoomSettings,
        memory: RoomMemory,
        recognizer: Recognizer,
        clock: Clock,
        open_source: SourceOpener = open_source,
        origin_s: float | None = None,
        is_isolated: bool = False,
    ) -> None:
        self.room, self.recognizer, self.known_microphone = room, recognizer, memory.microphone
        self._clock, self._open_source, self._is_isolated = clock, open_source, is_isolated
        self._origin_s = clock.get_uptime_s() if origin_s is None else origin_s
        self.health = HealthStatus(f"{room.name}: ")
        self.monitor = SignalMonitor(steady_s=memory.steady_s)
        self.last_sound_ms = memory.last_sound_ms or self._get_coarse_time_ms()
        self.source: AudioSource | None = None
        self.is_paused = self._was_paused = False
        self.gap_count, self.lost_s = 0, 0.0
        self.committed_s = math.inf
        self.heartbeat_s = self.get_time_s()
        self._detector: EventDetector | None = None
        self._rate_monitor = RateMonitor()
        self._identity_interval = Interval(_IDENTITY_INTERVAL_S, clock)
        self._wakeup_event = threading.Event()
        self._failed_names: tuple[str, ...] = ()
        self._retry_delay_s = self._backlog_s = self._probation_s = self._opened_s = 0.0
        self._retry_at_s = self._span_end_s = self._last_behind_s = -math.inf
        self._is_span_open = False

    @property
    def fault(self) -> str | None:
        """Why the room is not heard, unless it is paused."""
        if self.is_paused:
            return None
        fault = self.health.faults.get("microphone")
        if not fault and self.get_time_s() - self.heartbeat_s > UNRESPONSIVE_S:
            return f"its source has not answered for {UNRESPONSIVE_S:.0f} s; check its connection"
        return fault

    def get_time_s(self) -> float:
        return self._clock.get_uptime_s() - self._origin_s

    def set_paused(self, is_paused: bool) -> None:
        """Close the source and drop the utterance in progress, or open the source again."""
        if is_paused != self.is_paused:
            self.is_paused = is_paused
            self._was_paused |= is_paused  # Audio from a pause is dropped, however late it arrives.
            self.interrupt()

    def interrupt(self) -> None:
        """End the wait in `process`."""
        self._wakeup_event.set()
        if source := self.source:
            source.interrupt()

    def open(self) -> None:
        """Open the source now, or raise EdgeSerError."""
        known = self.known_microphone
        request = SourceRequest(self.room, known, self._failed_names, self._is_isolated)
        self.source = source = self._open_source(request)
        self._opened_s = self.get_time_s()
        name = source.get_identity().name
        self.monitor.has_noise_gate = bool(known and known.name == name and known.has_noise_gate)
        self._identity_interval.expire()
        if "microphone" not in self.health.faults:
            log.info("%s: listening to %r at %.0f Hz", self.room.name, source.name, source.rate_hz)

    def process(self) -> PipelineOutput:
        """Wait for audio, usually under a second, and return what was heard in it."""
        self.heartbeat_s = self.get_time_s()
        if self.is_paused or self._was_paused:
            self._was_paused = False
            self.close()
            self.health.discard("microphone")  # It is unknown while the source is closed.
            self.health.discard("speed")
            self._retry_at_s, self._retry_delay_s = -math.inf, 0.0
            self._sleep(_IDLE_WAIT_S)
            return PipelineOutput([])
        if not (source := self.source):
            self._retry_opening()
            return PipelineOutput([])
        try:
            block = source.read(self._detector.due_s if self._detector else _FIRST_BATCH_S)
            if block is None or self._was_paused:
                return PipelineOutput([])
            return self._process_block(block, source)
        except EdgeSerError as error:
            is_invalid = isinstance(error, _InvalidAudioError)
            detections = (
                []
                if is_invalid or self._probation_s or self._was_paused
                else self.flush_detections()
            )
            self._probation_s = _PROBATION_S if is_invalid else 0.0
            self._failed_names = (*(n for n in self._failed_names if n != source.name), source.name)
            self._report_failure(f"{source.name!r}: {error}")
            self.close()
            return PipelineOutput(detections)

    def read(self) -> list[Event]:
        """Return only the events of `process`."""
        return [detection.event for detection in self.process().detections]

    def flush(self) -> list[Event]:
        """Return only the events of `flush_detections`."""
        return [detection.event for detection in self.flush_detections()]

    def flush_detections(self) -> list[Detection]:
        """End the utterance in progress."""
        return self._detector.flush() if self._detector else []

    def replace_recognizer(self, recognizer: Recognizer) -> None:
        """Use `recognizer` from the next block on. Flush first."""
        self.recognizer = recognizer
        if self._detector:
            self._detector.replace_recognizer(recognizer)

    def close(self) -> None:
        """Close the source, and drop the utterance in progress."""
        source, self.source = self.source, None
        self._detector, self._is_span_open, self.committed_s = None, False, math.inf
        self.monitor.restart()
        if source:
            source.close()

    def _get_coarse_time_ms(self) -> int:
        return self._clock.get_time_ms() // _SOUND_RESOLUTION_MS * _SOUND_RESOLUTION_MS

    def _sleep(self, duration_s: float) -> None:
        self._wakeup_event.wait(duration_s)
        self._wakeup_event.clear()

    def _retry_opening(self) -> None:
        if (remaining_s := self._retry_at_s - self.get_time_s()) > 0:
            self._sleep(min(remaining_s, _IDLE_WAIT_S))
            return
        try:
            self.open()
        except EdgeSerError as error:
            self._report_failure(str(error))

    def _report_failure(self, message: str) -> None:
        self.health.report("microphone", message)
        # Retrying costs a connection or a process, except for this process's own microphone.
        max_delay_s = MAX_RETRY_S if self.room.url or self._is_isolated else MIN_RETRY_S
        self._retry_delay_s = min(max(2 * self._retry_delay_s, MIN_RETRY_S), max_delay_s)
        self._retry_at_s = self.get_time_s() + self._retry_delay_s

    def _process_block(self, block: AudioBlock, source: AudioSource) -> PipelineOutput:
        self._check_signal(block, source)
        duration_s, detections = len(block.samples) / source.rate_hz, []
        previous = detector = self._detector
        if not detector or block.follows_gap:
            detections = self.flush_detections()
            detector = EventDetector(self.recognizer, source.rate_hz, block, self._origin_s)
            self._detector, self._rate_monitor = detector, RateMonitor()
            if previous:
                self._count_gap(max(0, detector.end_s - previous.end_s))

        started_s = self.get_time_s()
        detections += detector.process(block)
        self._check_speed(self.get_time_s() - started_s, duration_s)
        self._check_rate(block, detector)
        if detector.lost_s:
            self._count_gap(detector.lost_s)
        self.committed_s = detector.committed_s

        healthy_s = self.get_time_s() - self._opened_s
        if self.monitor.is_dead or healthy_s < self._probation_s:
            self._is_span_open = False
            return PipelineOutput([] if self._probation_s else detections)
        self._probation_s = 0.0
        self.health.clear("microphone")
        if healthy_s > MAX_RETRY_S:
            self._retry_delay_s = 0.0
        return PipelineOutput(detections, self._extend_span(detector.end_s, duration_s))

    def _count_gap(self, lost_s: float) -> None:
        self.gap_count, self.lost_s = self.gap_count + 1, self.lost_s + lost_s
        self._is_span_open = False

    def _extend_span(self, end_s: float, duration_s: float) -> tuple[float, float] | None:
        """Return the next interval of listening, which never overlaps an earlier one."""
        start_s = (
            self._span_end_s if self._is_span_open else max(self._span_end_s, end_s - duration_s)
        )
        if end_s <= start_s:
            return None
        self._span_end_s, self._is_span_open = end_s, True
        return start_s, end_s

    def _check_signal(self, block: AudioBlock, source: AudioSource) -> None:
        monitor, known = self.monitor, self.known_microphone
        monitor.add(block.samples, source.rate_hz)
        if not monitor.steady_s:
            self.last_sound_ms = self._get_coarse_time_ms()
        if monitor.is_full_scale_noise:
            raise _InvalidAudioError("it delivers only full-scale noise; check its format and gain")
        if monitor.has_timed_out and self.room.url:  # Reconnecting would only miss the next sound.
            fault = f"{source.name!r}: it delivers only zeros; check its mute switch"
            self.health.report("microphone", fault)
        elif monitor.has_timed_out:
            raise EdgeSerError("it delivers only zeros; check its mute switch, and `alsamixer`")
        if not (monitor.has_signal or monitor.has_noise_gate):
            return
        has_gate_changed = known is not None and known.has_noise_gate != monitor.has_noise_gate
        if self._identity_interval.is_due() or has_gate_changed:
            self.known_microphone = dataclasses.replace(
                source.get_identity(),
                has_noise_gate=monitor.has_noise_gate,
                setting=self.room.microphone,
            )

    def _check_rate(self, block: AudioBlock, detector: EventDetector) -> None:
        if not self.room.url or block.arrival_s is None or "speed" in self.health.faults:
            return
        timing = detector.position_s, block.arrival_s, detector.clock.origin_s
        if (ratio := self._rate_monitor.check_rate(*timing)) is not None:
            cause, advice = "faster", "that it is a live stream"
            if ratio < 1:
                cause, advice = "slower", "the network and this computer's load"
            raise _InvalidAudioError(
                f"its audio arrives {cause} than real time; check {advice} and, for raw PCM, the "
                "URL's `rate` and `channels`"
            )

    def _check_speed(self, processing_s: float, duration_s: float) -> None:
        """Count only the model's time, so that a slow disk is not blamed on it."""
        backlog_s = max(0, self._backlog_s + processing_s - duration_s)
        self._backlog_s = min(backlog_s, MAX_BACKLOG_S)
        if backlog_s > MAX_BACKLOG_S:
            self._last_behind_s = self.heartbeat_s
            is_smallest = self.recognizer.model.path == resolve_model_path("edge")
            remedy = "stop other programs" if is_smallest else "set `model: edge` in the settings"
            problem = "this computer can't keep up, so events come late and speech may be missed"
            self.health.report("speed", f"{problem}; {remedy}")
        elif self.heartbeat_s - self._last_behind_s > SPEED_RECOVERY_S:
            self.health.clear("speed")


@contextmanager
def open_pipeline(
    room: RoomSettings, state: State, recognizer: Recognizer
) -> Iterator[RoomPipeline]:
    """Open a pipeline for an interactive command.

    Raises:
        EdgeSerError: The room's source does not open.
    """
    with closing(RoomPipeline(room, state.get_room(room.name), recognizer, Clock())) as pipeline:
        pipeline.open()
        yield pipeline
