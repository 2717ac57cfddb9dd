"""Removes people from the broker's retained messages, for nodes that no listener publishes."""

import queue
import threading
from collections.abc import Collection

from msgspec.json import encode

from edge_ser.errors import EdgeSerError
from edge_ser.home.mqtt.connection import Connection
from edge_ser.home.mqtt.discovery import build_discovery_filter
from edge_ser.home.mqtt.entities import is_about_others
from edge_ser.home.mqtt.identity import (
    NODE_FILTERS,
    ROOT_TOPIC,
    Identity,
    RetainedNode,
    parse_nodes,
    read_resident_keys,
)
from edge_ser.home.settings import Settings
from edge_ser.home.state import load_state
from edge_ser.home.system.data_directory import DataDirectory

TIMEOUT_S = 5
_IMPERSONAL_KEYS = "room", "status", "muted", "media_playing"


def purge_retained(settings: Settings, directory: DataDirectory) -> str | None:
    """Remove the retained state, and the entities of everyone who is no longer enrolled.

    Call it after erasing, forgetting or renaming while no listener runs. It returns within
    `TIMEOUT_S`, and at once if `mqtt.host` is not set.

    Returns:
        A warning for the user if the broker did not confirm it.
    """
    if not settings.mqtt.host:
        return None
    try:
        _purge_own_nodes(settings, directory)
    except EdgeSerError as error:
        return (
            f"retained MQTT messages may still hold names and emotions ({error}); the listener "
            "replaces them at its next connection, or run this command again"
        )
    return None


def _purge_own_nodes(settings: Settings, directory: DataDirectory) -> None:
    identity = Identity(settings.room, load_state(directory))
    resident_keys, prefix = read_resident_keys(directory), settings.mqtt.discovery_prefix
    errors: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def purge_nodes() -> None:
        retained = connection.read_retained(*NODE_FILTERS)
        nodes = parse_nodes(retained or {})
        is_done = retained is not None and all(
            purge_node(connection, prefix, name, nodes[name], resident_keys)
            for name in identity.list_own_nodes(nodes)
        )
        errors.put(None if is_done else "the connection to the broker broke")

    connection = Connection(
        settings.mqtt,
        f"edge-ser-purge-{identity.owner}",
        will_topic=None,
        on_ready=lambda: threading.Thread(target=purge_nodes, daemon=True).start(),
        on_message=lambda _topic, _payload: None,
        on_problem=errors.put,
    )
    connection.start()
    try:
        error = errors.get(timeout=TIMEOUT_S)
    except queue.Empty:
        error = f"the broker at {settings.mqtt.host} did not answer within {TIMEOUT_S} s"
    finally:
        connection.close()
    if error:
        raise EdgeSerError(error)


def purge_node(
    connection: Connection,
    discovery_prefix: str,
    name: str,
    node: RetainedNode,
    residents: Collection[str] = (),
) -> bool:
    """Reduce a node's state to its switches, and delete the entities of all but `residents`.

    Returns:
        Whether the broker confirmed it.
    """
    configurations = connection.read_retained(build_discovery_filter(discovery_prefix, name))
    for topic, payload in (configurations or {}).items():
        if is_about_others(payload, residents):
            connection.publish_retained(topic, b"")
    state = {key: node.state[key] for key in _IMPERSONAL_KEYS if key in node.state}
    if state != node.state:
        connection.publish_retained(f"{ROOT_TOPIC}/{name}/state", encode(state))
    return configurations is not None and connection.ping()
