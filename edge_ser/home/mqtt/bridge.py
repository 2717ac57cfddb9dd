"""The listener's whole interface to MQTT."""

import threading
from contextlib import suppress
from functools import partial
from typing import Any

from edge_ser.errors import EdgeSerError
from edge_ser.home.health import HealthStatus
from edge_ser.home.history.records import Record, Selection
from edge_ser.home.insights.episodes import Episode
from edge_ser.home.mqtt.identity import read_resident_keys
from edge_ser.home.mqtt.insight_tracker import InsightTracker
from edge_ser.home.mqtt.publisher import Publisher, SwitchHandler
from edge_ser.home.settings import Settings
from edge_ser.home.state import MqttNode, State
from edge_ser.home.status import HomeState
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import TimeRange
from edge_ser.inference.metadata import Metadata


class MqttBridge:
    """Publishes the listener's state and events, with insights from the history added.

    No method blocks on the broker, except `close`.

    Args:
        set_muted: Called from the network thread with the new value, and the room's name or None.
        set_media_playing: Likewise.
        health: Receives the faults of the part "mqtt".
    """

    def __init__(
        self,
        settings: Settings,
        data_directory: DataDirectory,
        saved_state: State,
        metadata: Metadata,
        set_muted: SwitchHandler,
        set_media_playing: SwitchHandler,
        health: HealthStatus,
    ) -> None:
        self._directory = data_directory
        switches = {"mute": set_muted, "media_playing": set_media_playing}
        self._publisher = Publisher(settings, saved_state, metadata, switches, health)
        publish_episode = partial(self._publisher.publish, "episode")
        self._insights = InsightTracker(data_directory, publish_episode, self._publish_merged_state)
        self._state: dict[str, Any] = {}
        self._resident_keys: dict[str, str] = {}
        self._lock = threading.RLock()

    @property
    def claimed_node(self) -> MqttNode | None:
        return self._publisher.identity.claimed

    @property
    def topic(self) -> str:
        return self._publisher.topic

    @property
    def is_connected(self) -> bool:
        return self._publisher.is_connected

    @property
    def pending_count(self) -> int:
        return len(self._publisher.pending)

    @property
    def dropped_count(self) -> int:
        return self._publisher.dropped_count

    def start(self) -> None:
        self._publisher.start()
        self._insights.start()

    def close(self) -> None:
        self._insights.close()
        self._publisher.close()

    def publish_event(self, record: Record) -> None:
        if record.is_speech:
            self._publisher.publish("event", record)
        if record.sound:
            self._publisher.publish("sound", record)
        self._insights.notify_event()

    def publish_state(self, state: HomeState) -> None:
        with self._lock:
            previous_people, self._state = self._state.get("people", {}), state.to_dict()
            if state.people.keys() != previous_people.keys():
                self._insights.set_residents(tuple(state.people))
                self._read_resident_keys()
            self._publish_merged_state()

    def refresh(self) -> None:
        """Read the history again, after its events or people have changed."""
        with self._lock:
            if self._resident_keys.keys() != self._state.get("people", {}).keys():
                self._read_resident_keys()
        self._insights.refresh()

    def discard_erased(self, time_range: TimeRange, selection: Selection) -> None:
        """Drop the queued events that are being erased, and withdraw their episodes."""
        elapsed = TimeRange(time_range.start_ms, min(time_range.end_ms, get_time_ms()))

        def is_erased(subject: Record | Episode) -> bool:
            if isinstance(subject, Record):
                return selection.matches(subject, time_range)
            return elapsed.overlaps(subject.range) and any(
                selection.admits(room, speaker, None)
                for room in subject.rooms
                for speaker in subject.speakers or [None]
            )

        self._insights.discard(is_erased)
        self._publisher.discard(is_erased)
        self._publish_merged_state()

    def _read_resident_keys(self) -> None:
        keys = self._resident_keys
        with suppress(EdgeSerError):  # The recorder reports it.
            keys = read_resident_keys(self._directory)
        self._resident_keys = {name: keys[name] for name in self._state["people"] if name in keys}

    def _publish_merged_state(self) -> None:
        with self._lock:
            if not self._state:
                return
            people = {
                name: person | self._insights.get_values(name)
                for name, person in self._state["people"].items()
            }
            state = self._state | self._insights.get_values() | {"people": people}
            self._publisher.publish_state(state, self._resident_keys)
