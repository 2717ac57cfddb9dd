"""A connection to the broker, with calls that block until it acknowledges them."""

import queue
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage

from edge_ser.home.mqtt.broker import create_client
from edge_ser.home.settings import MqttSettings

_CLOSE_TIMEOUT_S = 2
_RETAINED_DELAY_S = 0.3  # MQTT does not mark the last retained message of a subscription.
_UNUSED_TOPIC = "edge-ser/none"


class Connection:
    """Reconnects automatically, but never resends a message: the caller decides what is still due.

    One thread may use the blocking calls. They return early if the connection breaks, which the
    keepalive detects if the broker stalls.

    Args:
        will_topic: Receives "offline" at `close`, and as the last will. None for no will.
        on_ready: Called at each connection.
        on_message: Receives the topic and payload of live messages. Retained ones are excluded,
            since an old command must not undo a mute at each reconnection.
        on_problem: Receives the reason for each connection failure.
    """

    def __init__(
        self,
        settings: MqttSettings,
        client_id: str,
        will_topic: str | None,
        on_ready: Callable[[], None],
        on_message: Callable[[str, bytes], None],
        on_problem: Callable[[str], None],
    ) -> None:
        self._will_topic, self._on_live_message = will_topic, on_message
        self._acknowledged_ids: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        self._retained: dict[str, bytes] = {}
        self._client = client = create_client(settings, client_id, on_ready, on_problem)
        if will_topic:
            client.will_set(will_topic, "offline", qos=1, retain=True)
        client.on_publish = client.on_subscribe = client.on_unsubscribe = self._handle_ack
        client.on_pre_connect, client.on_message = self._handle_reconnect, self._handle_message

    @property
    def is_open(self) -> bool:
        return self._client.is_connected()

    def start(self) -> None:
        self._client.loop_start()

    def close(self, publish_offline: bool = True) -> None:
        # The broker sends the last will only when the connection breaks.
        if publish_offline and self._will_topic:
            message = self._client.publish(self._will_topic, "offline", retain=True)
            with suppress(RuntimeError):  # Not connected.
                message.wait_for_publish(_CLOSE_TIMEOUT_S)
        self._client.disconnect()

    def subscribe(self, *topics: str) -> bool:
        """Return whether the broker acknowledged the subscription."""
        return self._wait_for_ack(self._client.subscribe([(topic, 1) for topic in topics])[1])

    def read_retained(self, *topic_filters: str) -> dict[str, bytes] | None:
        """Return the retained payloads by topic, or None if the connection broke."""
        self._retained = {}
        if not self.subscribe(*topic_filters):
            return None
        time.sleep(_RETAINED_DELAY_S)
        is_complete = self._wait_for_ack(self._client.unsubscribe([*topic_filters])[1])
        return self._retained.copy() if is_complete else None

    def ping(self) -> bool:
        """Return whether the broker acknowledged a no-op, and so has read all that came before."""
        return self.is_open and self._wait_for_ack(self._client.unsubscribe(_UNUSED_TOPIC)[1])

    def publish_retained(self, topic: str, payload: bytes | str) -> None:
        """Publish a retained message, without blocking. An empty payload deletes it."""
        self._client.publish(topic, payload, retain=True)

    def publish_confirmed(self, topic: str, payload: bytes) -> bool:
        """Publish at QoS 1, and return whether the broker acknowledged it."""
        return self._wait_for_ack(self._client.publish(topic, payload, qos=1).mid)

    def _wait_for_ack(self, message_id: int | None) -> bool:
        ids = self._acknowledged_ids
        while message_id is not None and self.is_open and (received := ids.get()) is not None:
            if received == message_id:
                return True
        return False

    def _handle_ack(self, _client: Client, _data: Any, message_id: int, *_: Any) -> None:
        self._acknowledged_ids.put(message_id)

    def _handle_reconnect(self, client: Client, _data: Any) -> None:
        client.drop_out_messages()
        old_ids, self._acknowledged_ids = self._acknowledged_ids, queue.SimpleQueue()
        old_ids.put(None)  # Ends a wait on the old connection.

    def _handle_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        if message.retain:
            self._retained[message.topic] = bytes(message.payload)
        else:
            self._on_live_message(message.topic, bytes(message.payload))
