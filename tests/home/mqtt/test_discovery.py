import dataclasses
import re
from pathlib import Path

import pytest

from edge_ser.data import ATTRIBUTES
from edge_ser.home.mqtt.discovery import build_discovery_messages
from edge_ser.home.settings import RoomSettings, Settings
from edge_ser.home.state import MqttNode
from edge_ser.inference.metadata import Decision, Scale
from tests.home.mqtt.subscriber import render_template

MANUAL = Path(__file__).parents[3] / "docs" / "home-assistant.md"


@pytest.fixture
def full_metadata(metadata):
    rated = {"attributes": ATTRIBUTES, "attribute_scales": (Scale(4, 1, 1, 7),) * 3}
    return dataclasses.replace(metadata, **rated, sounds={"laughter": 0.5})


def list_entities(metadata, home="Home", rooms=(), first_name=None, residents=()):
    settings = Settings(room=home, rooms=tuple(RoomSettings(name, name) for name in rooms))
    keys = {name: f"person{index}" for index, name in enumerate(residents)}
    claimed = MqttNode(first_name or home, "node")
    return list(build_discovery_messages(settings, claimed, metadata, keys).values())


def test_templates_quote_special_labels(metadata):
    label = 'a "b" }} {{ \'é😀'
    model = dataclasses.replace(metadata, labels=(label, "other"), decision=Decision())
    entity = next(entity for entity in list_entities(model) if entity["name"].startswith("A "))
    assert render_template(entity, {"last_hour": {"shares": {label: 0.25}}}) == "25.0"


def test_manual_names_real_entities(full_metadata):
    entities = [
        *list_entities(full_metadata),
        *list_entities(full_metadata, rooms=("Kitchen", "Hall"), residents=["Ann"]),
    ]
    documented = set(re.findall(r"\b\w+\.(?:home|kitchen|hall)_\w+", MANUAL.read_text()))
    assert documented
    assert documented <= {entity["default_entity_id"] for entity in entities}


def test_discovery_primary_entities(full_metadata):
    names = {
        entity["name"]
        for entity in list_entities(full_metadata, residents=["Ann"])
        if entity.get("enabled_by_default", True) and "entity_category" not in entity
    }
    assert names == {
        *("Episode", "This week", "Last heard", "Talk today against usual", "Mute"),
        *("Ann mood this week", "Ann last heard", "Ann talk today against usual"),
        "Media is playing",
    }


@pytest.mark.parametrize("home", ["Home", "Kitchen"])
def test_discovery_added_rooms_keep_unique_ids(full_metadata, home):
    before = list_entities(full_metadata, "Kitchen")
    after = list_entities(full_metadata, home, ("Hall", "Kitchen"), first_name="Kitchen")
    by_unique_id = {entity["unique_id"]: entity for entity in after}
    assert {entity["unique_id"] for entity in before} < by_unique_id.keys()
    assert len({entity["default_entity_id"] for entity in after}) == len(after) == len(by_unique_id)
    mute = by_unique_id["edge_ser_node_mute"]
    assert (mute["device"]["name"], mute["device"]["via_device"]) == ("Kitchen", "edge_ser_node")


@pytest.mark.parametrize(
    ("room", "expected"),
    [
        ({"status": "listening", "warning": None}, "none"),
        ({"status": "listening", "warning": "only_hiss"}, "only_hiss"),
        ({"status": "muted", "warning": "muted_for_a_day"}, "muted_for_a_day"),
        ({"status": "microphone_fault", "warning": None}, "microphone_fault"),
    ],
)
def test_warning_sensor_states(metadata, room, expected):
    entity = next(entity for entity in list_entities(metadata) if entity["name"] == "Warning")
    assert render_template(entity, {"rooms": [room | {"name": "Home"}]}) == expected
