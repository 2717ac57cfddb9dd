"""The messages from which Home Assistant creates a device for the home, and one for each room."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from edge_ser import __version__
from edge_ser.home.mqtt.entities import (
    HOME_STATE,
    Entities,
    build_controls,
    build_household_entities,
    build_live_sensors,
    build_room_state,
    build_warning_sensor,
)
from edge_ser.home.mqtt.identity import ROOT_TOPIC, make_identifier
from edge_ser.home.settings import Settings
from edge_ser.home.state import MqttNode
from edge_ser.inference.metadata import Metadata


@dataclass(frozen=True)
class _Device:
    identifier: str
    name: str
    entities: Entities
    parent: str | None = None


def build_discovery_filter(prefix: str, node: str) -> str:
    """Return the topic filter for all of a node's discovery messages."""
    return f"{prefix}/+/edge_ser_{node}/+/config"


def build_room_topic(node: str, room: str) -> str:
    return f"{ROOT_TOPIC}/{node}/rooms/{make_identifier(room)}"


def build_discovery_messages(
    settings: Settings, claimed: MqttNode, metadata: Metadata, resident_keys: Mapping[str, str]
) -> dict[str, dict[str, Any]]:
    """Return each entity's configuration, by its discovery topic.

    Args:
        claimed: The node, and the home's name when it was claimed.
        resident_keys: As `read_resident_keys` returns them.
    """
    node_id, topic = f"edge_ser_{claimed.node}", f"{ROOT_TOPIC}/{claimed.node}"
    shared = {
        "state_topic": f"{topic}/state",
        "availability_topic": f"{topic}/availability",
        "origin": {"name": "edge-ser", "sw_version": __version__},
    }
    messages = {}
    for device in _build_devices(settings, claimed, metadata, resident_keys):
        device_options = {
            "identifiers": [device.identifier],
            "name": device.name,
            "model": "edge-ser",
            "sw_version": __version__,
        } | ({"via_device": device.parent} if device.parent else {})
        for (platform, key), options in device.entities.items():
            # Home Assistant transliterates the id to ASCII.
            words = re.findall(r"\w+", f"{device.name} {options.pop('id_name', options['name'])}")
            messages[f"{settings.mqtt.discovery_prefix}/{platform}/{node_id}/{key}/config"] = {
                "unique_id": f"{node_id}_{key}",
                "default_entity_id": f"{platform}.{'_'.join(words).lower()}",
                "device": device_options,
                **shared,
                **options,
            }
    return messages


def _build_devices(
    settings: Settings, claimed: MqttNode, metadata: Metadata, resident_keys: Mapping[str, str]
) -> list[_Device]:
    """Return the home's device and, if it has several rooms, theirs.

    A room that was once the only one keeps the unique ids of its switches and health, since
    automations mean that room by them. The sensors about speech become the whole home's.
    """
    home_id, topic = f"edge_ser_{claimed.node}", f"{ROOT_TOPIC}/{claimed.node}"
    rooms = [room.name for room in settings.all_rooms]
    household = build_household_entities(topic, metadata, resident_keys)
    controls = build_controls(HOME_STATE, topic)
    if len(rooms) == 1:
        warning = build_warning_sensor(build_room_state(rooms[0]))
        return [_Device(home_id, settings.room, household | controls | warning)]
    if settings.room in rooms:
        controls = _extend_id_names(controls, "all rooms")
    if claimed.room in rooms:
        controls = _prefix_keys(controls, "home_")
    devices = [_Device(home_id, settings.room, household | controls)]
    for room in rooms:
        key, state = f"room_{make_identifier(room)}", build_room_state(room)
        sensors = build_live_sensors(state, metadata)
        if room in (claimed.room, settings.room):  # The home's sensors have those entity ids.
            sensors = _extend_id_names(sensors, "here")
        controls = build_controls(state, build_room_topic(claimed.node, room))
        controls |= build_warning_sensor(state)
        entities = _prefix_keys(controls, "" if room == claimed.room else f"{key}_")
        entities |= _prefix_keys(sensors, f"{key}_")
        devices.append(_Device(f"{home_id}_{key}", room, entities, parent=home_id))
    return devices


def _prefix_keys(entities: Entities, prefix: str) -> Entities:
    return {(platform, prefix + key): options for (platform, key), options in entities.items()}


def _extend_id_names(entities: Entities, suffix: str) -> Entities:
    return {
        key: options | {"id_name": f"{options['name']} {suffix}"}
        for key, options in entities.items()
    }
