"""The listener: a thread for each room, and the operations of the page, MQTT and the commands."""

import dataclasses
import logging
import math
import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from edge_ser.audio import SAMPLE_RATE_HZ
from edge_ser.errors import EdgeSerError
from edge_ser.home.health import HealthStatus
from edge_ser.home.history.records import Record
from edge_ser.home.live_state import read_last_heard
from edge_ser.home.mqtt.bridge import MqttBridge
from edge_ser.home.people.adaptation import Adaptation, Task
from edge_ser.home.people.calibrations import PAUSED, SPEECH_S
from edge_ser.home.rooms.deduplication import compute_quality
from edge_ser.home.rooms.pipeline import PipelineOutput, RoomPipeline
from edge_ser.home.rooms.room_set import RoomSet
from edge_ser.home.router import EventRouter
from edge_ser.home.settings import Settings
from edge_ser.home.sources.factory import open_source
from edge_ser.home.sources.protocol import SourceOpener
from edge_ser.home.state import StateStore
from edge_ser.home.status import HomeState, HomeStatus
from edge_ser.home.status_builder import StatusBuilder
from edge_ser.home.system import systemd
from edge_ser.home.system.clock import Clock, Interval
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import TimeRange
from edge_ser.inference.interpreter import count_usable_threads
from edge_ser.inference.metadata import DERIVED_NOTE
from edge_ser.inference.model import Model

HOUSEKEEPING_S = 1.0
STATUS_TIMEOUT_S = 3.0
FROZEN_S = 5.0
HUNG_ROOM_S = 60.0  # After this, the watchdog restarts the process.
_EXPIRY_INTERVAL_S = 15
_SHUTDOWN_TIMEOUT_S = 3.0
_FROZEN_MESSAGE = "the listener is not responding; restart it"

log = logging.getLogger(__name__)


class Listener:
    """Turns each room's source into stored and published events.

    One thread calls `run`, and any other may call the other public methods.

    Args:
        on_record: Called with each stored event, by one thread at a time.
    """

    def __init__(
        self,
        settings: Settings,
        directory: DataDirectory,
        on_record: Callable[[Record], None],
        open_source: SourceOpener = open_source,
        clock: Clock | None = None,
    ) -> None:
        self.settings, self.directory, self._on_record = settings, directory, on_record
        self._clock = clock or Clock()
        self._lock = threading.RLock()  # Never held while waiting for a source or the model.
        self._output_lock = threading.Lock()
        self._stop_requests: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()
        self._is_stopping = self._is_closed = False
        self._health = HealthStatus()
        room_names = [room.name for room in settings.all_rooms]
        self._store = StateStore(directory, room_names, self._health)
        self._model = Model(settings.model, count_usable_threads())
        self._adaptation = Adaptation(directory, self._model)
        self._task_room = room_names[0]  # The room that collects speech for `_adaptation`.
        recognizer = self._adaptation.recognizer
        recognizer.stream(SAMPLE_RATE_HZ)  # Refuse now a model that can't stream.
        self._origin_s = self._heartbeat_s = self._clock.get_uptime_s()
        self._rooms = RoomSet(
            settings, self._store, recognizer, self._clock, open_source, self._origin_s
        )
        self._mqtt = self._create_bridge() if settings.mqtt.host else None
        self._router = EventRouter(
            settings, directory, recognizer, self._clock, self._origin_s, self._mqtt, self._health
        )
        self._live, self.labels = self._router.live, self._router.live.labels
        self._status_builder = StatusBuilder(
            settings.room, self._rooms, self._router, self._adaptation, self._model, self._mqtt
        )
        self._expiry_interval = Interval(_EXPIRY_INTERVAL_S, self._clock)
        self._published_key: object = None
        self._committed_s = dict.fromkeys(room_names, math.inf)
        self.refresh()
        self._heartbeat_s = self._clock.get_uptime_s()  # An upgrade of the history takes a while.
        if self._model.metadata.attributes_are_derived:
            log.info(DERIVED_NOTE)

    def run(self) -> None:
        """Listen until `stop`. An unexpected exception in a room's thread is raised here."""
        if self._mqtt:
            self._mqtt.start()
        threads = []
        for name, pipeline in self._rooms.pipelines.items():
            if self._store.state.is_muted(name):
                log.info("%s: muted; unmute on the page or with `edge-ser listen --unmute`", name)
            pipeline.heartbeat_s = pipeline.get_time_s()
            threads.append(threading.Thread(target=self._run_room, args=[pipeline], daemon=True))
            threads[-1].start()
        systemd.notify("READY=1")
        try:
            while True:
                self._run_housekeeping()
                with suppress(queue.Empty):
                    if error := self._stop_requests.get(timeout=HOUSEKEEPING_S):
                        raise error
                    break
        finally:
            self._shut_down(threads)

    def stop(self) -> None:
        """End `run`. A signal handler may call this."""
        self._stop_requests.put(None)

    def set_muted(self, muted: bool, room: str | None = None) -> None:
        """Close or reopen one room's source or, for None, every room's."""
        with self._lock:
            self._rooms.set_switches(room, muted=muted)
            self._cancel_task_if_unheard()
            self._publish_state()

    def set_media_playing(self, is_playing: bool, room: str | None = None) -> None:
        """While it is set, events are marked, and count in summaries only if a resident spoke."""
        with self._lock:
            self._rooms.set_switches(room, media_playing=is_playing)
            self._publish_state()

    def forget(
        self, start_ms: int, end_ms: int, speaker: str | None = None, room: str | None = None
    ) -> None:
        """Drop from memory what is about to be erased from the history. Call `refresh` after."""
        with self._lock:
            self._router.discard(TimeRange(start_ms, end_ms), speaker, room)
            self._publish_state()

    def refresh(self) -> None:
        """Read again what is derived from the history, after it was changed."""
        times_ms = read_last_heard(
            self.directory, self._adaptation.residents, self._rooms.pipelines
        )
        with self._lock:
            self._live.last_heard_ms = times_ms
            self._live.recent.reload(self._router.recorder.pending)
            if self._mqtt:
                self._mqtt.refresh()
            self._publish_state()

    def start_calibration(self, speech_s: float = SPEECH_S, room: str | None = None) -> None:
        """Begin collecting speech. `get_status` shows the progress, and then the outcome."""
        with self._start_task(room):
            self._adaptation.start_calibration(speech_s)

    def cancel_calibration(self) -> None:
        self._cancel_task("calibration", "it was cancelled")

    def undo_calibration(self) -> None:
        with self._lock:
            self._adaptation.undo_calibration()

    def start_enrolment(
        self, name: str, speech_s: float = SPEECH_S, room: str | None = None
    ) -> None:
        """Begin collecting a resident's speech, as `start_calibration` does."""
        with self._start_task(room):
            self._adaptation.start_enrolment(name, speech_s)

    def cancel_enrolment(self) -> None:
        self._cancel_task("enrolment", "it was cancelled")

    def reload_adaptation(self, forgotten_name: str | None = None) -> None:
        """Use what another command has changed in the data directory."""
        with self._lock:
            self._adaptation.reload(forgotten_name)
        self.refresh()

    def get_state(self, room: str | None = None) -> HomeState:
        """Return how the home, or one room, sounds now and in the last hour.

        Raises:
            EdgeSerError: Another thread has held the lock for `STATUS_TIMEOUT_S`.
        """
        with self._lock_or_time_out():
            faults = self._health.faults.copy()
            if self._clock.get_uptime_s() - self._heartbeat_s > FROZEN_S:
                faults["listener"] = _FROZEN_MESSAGE
            return self._status_builder.build_state(room, faults)

    def get_status(self, room: str | None = None) -> HomeStatus:
        """Return `get_state`, with the metrics of the sources, storage and MQTT."""
        with self._lock_or_time_out():
            return self._status_builder.build_status(
                self.get_state(room), room, self._task_room, self._get_time_s()
            )

    def _get_time_s(self) -> float:
        return self._clock.get_uptime_s() - self._origin_s

    @contextmanager
    def _lock_or_time_out(self) -> Iterator[None]:
        if not self._lock.acquire(timeout=STATUS_TIMEOUT_S):
            raise EdgeSerError(_FROZEN_MESSAGE)
        try:
            yield
        finally:
            self._lock.release()

    @contextmanager
    def _start_task(self, room: str | None) -> Iterator[None]:
        """Choose the room that collects speech: by default, the last one to have heard any."""
        with self._lock:
            names = self._rooms.resolve_names(room)
            listening = [name for name in names if self._rooms.get_activity(name) == "listening"]
            latest = self._live.get_latest(listening)
            name = latest.session.room if latest else (listening or names)[0]
            if reason := self._explain_unheard(name):
                raise EdgeSerError(reason)
            is_running = self._adaptation.task is not None
            yield
            if not is_running:
                self._task_room = name

    def _explain_unheard(self, room: str) -> str | None:
        pipeline = self._rooms.pipelines[room]
        if pipeline.is_paused:
            return PAUSED
        return pipeline.fault and f"the microphone does not work: {pipeline.fault}"

    def _cancel_task(self, task: Task, reason: str) -> None:
        with self._lock:
            if self._adaptation.cancel(task, reason):
                self.refresh()

    def _cancel_task_if_unheard(self) -> None:
        if (task := self._adaptation.task) and (reason := self._explain_unheard(self._task_room)):
            self._cancel_task(task, "listening was paused" if reason == PAUSED else reason)

    def _run_room(self, pipeline: RoomPipeline) -> None:
        name, adaptation = pipeline.room.name, self._adaptation
        try:
            with closing(pipeline):
                while not self._is_stopping:
                    with self._lock:
                        is_task_room = name == self._task_room
                        recognizer = (
                            adaptation.recognizer
                            if is_task_room
                            else adaptation.household_recognizer
                        )
                    if recognizer is not pipeline.recognizer:
                        self._handle_output(pipeline, PipelineOutput(pipeline.flush_detections()))
                        pipeline.replace_recognizer(recognizer)
                        with self._lock:
                            self._router.begin_session(name, recognizer)
                    self._handle_output(pipeline, pipeline.process())
                self._handle_output(pipeline, PipelineOutput(pipeline.flush_detections()))
        except Exception as error:
            self._stop_requests.put(error)

    def _handle_output(self, pipeline: RoomPipeline, output: PipelineOutput) -> None:
        name = pipeline.room.name
        with self._lock:
            # Together with the events before it, so that no other room's release overtakes them.
            self._committed_s[name] = pipeline.committed_s
            if self._is_closed or pipeline.is_paused:
                return
            if output.span:
                self._router.add_span(name, *output.span)
            is_collecting = (
                self._adaptation.task and pipeline.recognizer is self._adaptation.recognizer
            )
            for detection in output.detections:
                quality = compute_quality(detection.event.level_dbfs, pipeline.monitor.floor_power)
                if is_collecting:  # Only this room's copy can be attributed to the person.
                    detection = detection._replace(event=self._adaptation.add(detection.event))
                    quality = math.inf
                else:
                    event = self._adaptation.attribute_event(detection.event)
                    detection = detection._replace(event=event)
                self._router.add(
                    name, detection, quality, self._store.state.rooms[name].media_playing
                )
        if self._router.has_pending:
            self._release_events(self._get_time_s())

    def _release_events(self, now_s: float) -> None:
        with self._lock:
            if self._is_closed:
                return
            records = self._router.release(
                now_s, self._committed_s, self._adaptation.resolve_speaker
            )
            for record in records:
                self._rooms.record_latency(record.session.room, self._get_time_s() - record.end_s)
            if records:
                self._publish_state()
        for record in records:
            with self._output_lock:
                self._on_record(record)

    def _run_housekeeping(self) -> None:
        now_s = self._get_time_s()
        self._release_events(now_s)
        with self._lock:
            self._heartbeat_s = self._clock.get_uptime_s()
            self._router.run_housekeeping()
            self._rooms.synchronize()
            self._save_mqtt_node()
            self._cancel_task_if_unheard()
            if self._adaptation.finish_if_due():
                self.refresh()
            if self._expiry_interval.is_due():
                self._live.expire()
                self._publish_state()
            elif self._mqtt and self._get_state_key() != self._published_key:
                self._publish_state()
        if all(now_s - one.heartbeat_s < HUNG_ROOM_S for one in self._rooms.pipelines.values()):
            systemd.notify_watchdog()

    def _shut_down(self, threads: list[threading.Thread]) -> None:
        systemd.notify("STOPPING=1")
        self._is_stopping = True
        for pipeline in self._rooms.pipelines.values():
            pipeline.interrupt()
        deadline_s = self._get_time_s() + _SHUTDOWN_TIMEOUT_S
        for thread in threads:  # A stalled source's thread is abandoned.
            thread.join(max(0, deadline_s - self._get_time_s()))
        try:
            self._release_events(math.inf)
        finally:
            with self._lock:
                self._is_closed = True
                self._router.recorder.close()
                self._rooms.synchronize()
                self._save_mqtt_node()
            if self._mqtt:
                self._mqtt.close()

    def _create_bridge(self) -> MqttBridge:
        return MqttBridge(
            self.settings,
            self.directory,
            self._store.state,
            self._model.metadata,
            self.set_muted,
            self.set_media_playing,
            self._health,
        )

    def _save_mqtt_node(self) -> None:
        node = self._mqtt and self._mqtt.claimed_node
        if node and node != self._store.state.mqtt:
            self._store.update(dataclasses.replace(self._store.state, mqtt=node))

    def _publish_state(self) -> None:
        if self._mqtt:
            self._published_key = self._get_state_key()
            self._mqtt.publish_state(self.get_state())

    def _get_state_key(self) -> object:
        """Return what changes the state without an event. It costs far less than `get_state`."""
        rooms = self._rooms
        by_room = [(rooms.get_activity(name), rooms.get_problems(name)) for name in rooms.pipelines]
        return by_room, self._health.faults.copy(), self._live.recent.current
