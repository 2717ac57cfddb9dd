"""Rendering settings files, and applying changes to installed ones."""

import dataclasses
import random
import re

import pytest

from edge_ser.home.settings import (
    TEMPLATE,
    MqttSettings,
    RoomSettings,
    Settings,
    WebSettings,
    load_settings,
)
from edge_ser_deploy.settings import merge_values, read_values, render_settings, upgrade_settings
from edge_ser_deploy.yaml_editing import find_comments

COMMENTED_FILES = {
    "block": """# 1
room: 03  # 2
microphone: "USB #9"  # 3
# room: Old name
mqtt:  # 4
    # 5
    host: hub  # 6
    username: me
    password: 'se#cret'  # 7
    # 8
web:
    names:
    - a.example  # 9
    # 10
    - b.example
# 11""",
    "flow": "room: 03 # 1\nmqtt: {host: hub, # 2\n  username: me, password: x} # 3\nweb: {} # 4\n",
    "rooms": "rooms: # 1\n- name: Hall # 2\n  # 3\n  microphone: USB\n- {name: Bed, url: 'tcp://a:1'}"
    " # 4\n\n# 5\nretention_days: 3\n",
    "block_scalar": "room: >-\n  Hall\n\n# 1\nweb:\n# model: mine.tflite\n  port: 81\n",
    "windows": "\ufeff# Küche\r\nroom: Hall # 2\r\n",
    "json": '# 1\n{"room": "Hall", # 2\n "web": {"port": 81}}\n',
    "anchor": "room: &name Hall # 1\nmicrophone: *name\n...\n",
    "indented": "  room: Hall # 1\n",
    "comments_only": "# 1",
}
CHANGES = {
    "room": "no: #1 'Küche'",
    "model": "edge",
    "retention_days": 30,
    "web": {"port": 82, "names": ["c.example"]},
    "mqtt": {"host": "other", "tls": True},
    "rooms": [{"name": "A", "microphone": "USB"}, {"name": "B", "url": "rtsp://u:p@cam/#1"}],
}


@pytest.fixture
def upgrade(tmp_path):
    """Applies changes to a settings file with the given text, and returns the file's path."""

    def apply_changes(text, changes, replaces_all=False):
        path, changes_path = tmp_path / "settings.yaml", tmp_path / "changes.yaml"
        path.write_bytes(text.encode())
        changes_path.write_bytes(render_settings(changes, replaces_all))
        path.write_bytes(upgrade_settings(path, changes_path))
        return path

    return apply_changes


def test_render_settings_round_trip(tmp_path):
    settings = Settings(
        room="03",
        model=str(tmp_path / "mine.tflite"),
        microphone="~",
        quiet_hours="22:00-07:00",
        retention_days=9,
        web=WebSettings(False, "::", 81, ("a.example", "b.example")),
        mqtt=MqttSettings("hub", 1, "no", "#", True, str(tmp_path / "ca.crt"), "a/b"),
    )
    content = render_settings(dataclasses.asdict(settings))
    (tmp_path / "settings.yaml").write_bytes(content)
    assert load_settings(tmp_path / "settings.yaml") == settings
    for section in Settings, WebSettings, MqttSettings:
        for field in dataclasses.fields(section):
            assert re.search(rf"(?m)^ *{field.name}:", content.decode())


def test_render_settings_replaces_placeholder():
    expected = TEMPLATE.read_text().replace("  # port: 8737", "  port: 81")
    assert render_settings({"web": {"port": 81}}).decode() == expected


def test_upgrade_settings_no_change(upgrade):
    text = COMMENTED_FILES["windows"]
    assert upgrade(text, {"web": {"host": "0.0.0.0"}}).read_bytes() == text.encode()


def test_upgrade_settings_changes_one_line(upgrade):
    text = COMMENTED_FILES["block"] + "\n"
    assert upgrade(text, {"room": "Hall"}).read_text() == text.replace("room: 03", 'room: "Hall"')


@pytest.mark.parametrize("name", ["block", "flow"])
def test_upgrade_settings_new_broker_drops_credentials(upgrade, name):
    path = upgrade(COMMENTED_FILES[name], {"mqtt": {"host": "other"}})
    assert (load_settings(path).room, load_settings(path).mqtt) == ("03", MqttSettings("other"))
    assert "password" not in path.read_text()


def test_upgrade_settings_replacement_keeps_room(upgrade):
    text = "room: Hall\nretention_days: 3 # 1\nmqtt: {host: hub}\nweb: {host: 0.0.0.0}\n"
    path = upgrade(text, {"quiet_hours": "22:00-07:00", "web": {"host": "127.0.0.1"}}, True)
    assert load_settings(path) == Settings(room="Hall", quiet_hours="22:00-07:00")
    assert "# 1" in path.read_text()


def test_upgrade_settings_added_room_keeps_microphone(upgrade):
    rooms = [{"name": "Hall"}, {"name": "Bed", "url": "wyoming://bed:10600"}]
    settings = load_settings(upgrade("room: Hall\nmicrophone: USB\n", {"rooms": rooms}))
    assert settings.room == "Hall"
    assert settings.rooms == (RoomSettings("Hall", "USB"), RoomSettings(**rooms[1]))


def test_upgrade_settings_new_source_keeps_quiet_hours(upgrade):
    text = "rooms: [{name: Hall, microphone: USB, quiet_hours: 22:00-07:00}]"
    path = upgrade(text, {"rooms": [{"name": "Hall", "url": "tcp://hall:1"}]})
    assert load_settings(path).rooms == (RoomSettings("Hall", None, "tcp://hall:1", "22:00-07:00"),)


@pytest.mark.parametrize("name", COMMENTED_FILES)
def test_upgrade_settings_keeps_comments(upgrade, name):
    """For random changes, the values are the merged ones, and every comment is still there."""
    text, rng = COMMENTED_FILES[name], random.Random(name)
    old = read_values(upgrade(text, {}))
    comments = set(find_comments(text.replace("\r", ""))) - set(TEMPLATE.read_text().splitlines())
    assert comments
    for _ in range(8):
        changes = dict(rng.sample(sorted(CHANGES.items()), rng.randint(1, len(CHANGES))))
        path = upgrade(text, changes)
        assert {"version": 1} | read_values(path) == {"version": 1} | merge_values(old, changes)
        assert comments <= set(find_comments(path.read_text()))
