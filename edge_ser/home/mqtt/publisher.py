"""The home on the broker: its state, its events, its switches and their discovery messages."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from msgspec.json import encode

from edge_ser.home.health import HealthStatus
from edge_ser.home.history.records import Record
from edge_ser.home.insights.episodes import Episode
from edge_ser.home.mqtt.connection import Connection
from edge_ser.home.mqtt.discovery import (
    build_discovery_filter,
    build_discovery_messages,
    build_room_topic,
)
from edge_ser.home.mqtt.identity import NODE_FILTERS, ROOT_TOPIC, Identity, parse_nodes
from edge_ser.home.mqtt.purge import purge_node
from edge_ser.home.settings import Settings
from edge_ser.home.state import State
from edge_ser.inference.metadata import Metadata

MAX_PENDING = 5000
_FLUSH_TIMEOUT_S = 2
_DISCOVERY_DELAY_S = 1

log = logging.getLogger(__name__)

SwitchHandler = Callable[[bool, str | None], None]  # Receives the room's name, or None for all.


class Message(NamedTuple):
    subtopic: str
    subject: Record | Episode


class Snapshot(NamedTuple):
    state: dict[str, Any] | None
    resident_keys: Mapping[str, str]


class Publisher:
    """Publishes from a thread of its own, so that no call blocks on the broker.

    Only events and episodes are queued. The rest is retained, and sent again at each connection.
    Each message follows a ping, since erasing can't reach the socket buffers of a stalled broker.

    Args:
        saved: Provides the installation's id, and the node that was in use before.
        switches: The handler for each switch, by its name in the command topic.
        health: Receives the faults of the part "mqtt".
    """

    def __init__(
        self,
        settings: Settings,
        saved: State,
        metadata: Metadata,
        switches: Mapping[str, SwitchHandler],
        health: HealthStatus,
    ) -> None:
        self._settings, self._metadata = settings, metadata
        self._switches, self._health = switches, health
        self.identity = Identity(settings.room, saved)
        self._birth_topic = f"{settings.mqtt.discovery_prefix}/status"
        self.pending: deque[Message] = deque(maxlen=MAX_PENDING)
        self.dropped_count = 0
        self._current = self._sent = Snapshot(None, {})
        self._announced_keys: Mapping[str, str] = {}
        self._previous_state: dict[str, Any] | None = None  # As the last run left it.
        self._must_join = self._must_announce = self._is_closing = False
        self._lock, self._wakeup_event = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._connection = self._create_connection()

    @property
    def topic(self) -> str:
        return f"{ROOT_TOPIC}/{self.identity.node}"

    @property
    def is_connected(self) -> bool:
        return self._connection.is_open

    def start(self) -> None:
        self._connection.start()
        self._thread.start()

    def publish(self, subtopic: str, subject: Record | Episode) -> None:
        """Queue a message. Beyond `MAX_PENDING`, the oldest is dropped."""
        with self._lock:
            self.dropped_count += len(self.pending) == MAX_PENDING
            self.pending.append(Message(subtopic, subject))
        self._wakeup_event.set()

    def publish_state(self, state: dict[str, Any], resident_keys: Mapping[str, str]) -> None:
        """Send the home's state if it has changed, and keep sensors for `resident_keys`."""
        if (snapshot := Snapshot(state, resident_keys)) != self._current:
            self._current = snapshot
            self._wakeup_event.set()

    def discard(self, is_erased: Callable[[Record | Episode], bool]) -> None:
        """Drop the queued messages whose subjects are being erased."""
        with self._lock:
            kept = (message for message in self.pending if not is_erased(message.subject))
            self.pending = deque(kept, MAX_PENDING)

    def close(self) -> None:
        self._is_closing = True
        self._wakeup_event.set()
        self._thread.join(_FLUSH_TIMEOUT_S)
        self._connection.close(publish_offline=self.identity.claimed is not None)

    def _create_connection(self) -> Connection:
        return Connection(
            self._settings.mqtt,
            f"edge-ser-{self.identity.owner}",
            f"{self.topic}/availability",
            self._handle_connect,
            self._handle_message,
            partial(self._health.report, "mqtt"),
        )

    def _run(self) -> None:
        while not self._is_closing:
            self._wakeup_event.wait()
            self._wakeup_event.clear()
            while self.is_connected and (send := self._select_step()):
                if self._connection.ping():
                    send()

    def _select_step(self) -> Callable[[], None] | None:
        if self._must_join:
            return self._join
        if self._current != self._sent:
            return self._send_state
        if self._must_announce or self._sent.resident_keys != self._announced_keys:
            return self._announce
        return self._send_oldest if self.pending else None

    def _join(self) -> None:
        """Claim a node, subscribe to its switches, and purge the installation's former nodes."""
        if (retained := self._connection.read_retained(*NODE_FILTERS)) is None:
            return
        nodes, will_node = parse_nodes(retained), self.identity.node
        self.identity.claim_node(nodes)
        if (node := self.identity.node) != will_node:  # A connection's last will is immutable.
            self._connection.close(publish_offline=False)
            self._connection = self._create_connection()
            self._connection.start()
        elif self._connection.subscribe(self._birth_topic, *self._build_commands()):
            self._must_join, self._must_announce, self._sent = False, True, Snapshot(None, {})
            if self._previous_state is None:
                self._previous_state = nodes[node].state if node in nodes else {}
            self._connection.publish_retained(f"{self.topic}/owner", self.identity.owner)
            prefix = self._settings.mqtt.discovery_prefix
            for former in set(self.identity.list_own_nodes(nodes)) - {node}:
                purge_node(self._connection, prefix, former, nodes[former])
            log.info("publishing under %s", self.topic)

    def _send_state(self) -> None:
        self._sent = self._current
        self._connection.publish_retained(f"{self.topic}/state", encode(self._sent.state))

    def _announce(self) -> None:
        """Send the discovery messages, and delete those of entities that no longer exist."""
        assert self.identity.claimed
        previous_keys = self._announced_keys
        self._must_announce, self._announced_keys = False, self._sent.resident_keys
        messages = build_discovery_messages(
            self._settings, self.identity.claimed, self._metadata, self._announced_keys
        )
        own = build_discovery_filter(self._settings.mqtt.discovery_prefix, self.identity.node)
        for topic in self._connection.read_retained(own) or ():
            if topic not in messages:
                self._connection.publish_retained(topic, b"")
        for topic, configuration in messages.items():
            self._connection.publish_retained(topic, encode(configuration))
        self._connection.publish_retained(f"{self.topic}/availability", "online")
        new_names = self._announced_keys.keys() - previous_keys.keys()
        if any(self._announced_keys[name] in previous_keys.values() for name in new_names):
            # After a rename, Home Assistant applies the new templates only to the next state.
            time.sleep(_DISCOVERY_DELAY_S)
            self._sent = self._sent._replace(state=None)

    def _send_oldest(self) -> None:
        with self._lock:
            if not self.pending:
                return
            message = self.pending[0]
        row, topic = message.subject.to_row(), f"{self.topic}/{message.subtopic}"
        if self._was_announced(row) or self._connection.publish_confirmed(topic, encode(row)):
            with self._lock:
                if self.pending and self.pending[0] is message:  # Else it was erased meanwhile.
                    self.pending.popleft()

    def _was_announced(self, row: Mapping[str, Any]) -> bool:
        """Return whether `row` begins the episode that was in progress before a restart."""
        previous = (self._previous_state or {}).get("episode")
        if not row.get("ongoing") or not isinstance(previous, dict):
            return False
        return all(row[key] == previous.get(key) for key in ("start", "label"))

    def _build_commands(self) -> dict[str, tuple[SwitchHandler, str | None]]:
        """Return the handler and the room of each command topic."""
        rooms: dict[str, str | None] = {self.topic: None}
        for room in self._settings.all_rooms:
            rooms[build_room_topic(self.identity.node, room.name)] = room.name
        return {
            f"{topic}/{switch}/set": (handler, room)
            for topic, room in rooms.items()
            for switch, handler in self._switches.items()
        }

    def _handle_connect(self) -> None:
        self._health.clear("mqtt")
        self._must_join = True
        self._wakeup_event.set()

    def _handle_message(self, topic: str, payload: bytes) -> None:
        value = payload.strip().upper()
        if topic == self._birth_topic and value == b"ONLINE":
            self._must_announce = True
            self._wakeup_event.set()
        elif value in (b"ON", b"OFF") and (command := self._build_commands().get(topic)):
            handler, room = command
            handler(value == b"ON", room)
