import dataclasses
import os
import re
from datetime import time

import pytest

from edge_ser.errors import EdgeSerError
from edge_ser.home.settings import (
    MODEL_NAMES,
    TEMPLATE,
    MqttSettings,
    RoomSettings,
    Settings,
    WebSettings,
    load_settings,
)
from edge_ser.home.state import State, load_state, save_state
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.web.passwords import hash_password, verify_password
from edge_ser.inference.model import SHIPPED_MODELS

from .mutations import FULL_SETTINGS, ROOMS_SETTINGS, mutate_settings


@pytest.fixture
def load(tmp_path):
    def load_text(text):
        (tmp_path / "settings.yaml").write_text(text)
        return load_settings(tmp_path / "settings.yaml")

    return load_text


def test_load_settings_private_defaults(load):
    assert load_settings(TEMPLATE) == load("") == Settings()
    assert Settings().web.is_local
    assert Settings().mqtt.host is Settings().retention_days is None


def test_template_has_every_key(load, tmp_path):
    for schema in Settings, WebSettings, MqttSettings:
        assert all(
            re.search(rf"^ *{f.name}:", FULL_SETTINGS + ROOMS_SETTINGS, re.M)
            for f in dataclasses.fields(schema)
        )
    settings = load(FULL_SETTINGS)
    assert settings.model == str(tmp_path / "mine.tflite")
    assert settings.mqtt.password not in repr(settings)


def test_load_settings_shipped_model_names(load):
    assert set(SHIPPED_MODELS) <= set(MODEL_NAMES)
    assert [load(f"model: {name}").model for name in ("full", "Edge")] == [
        "full",
        "edge",
    ]


def test_load_settings_keeps_scalars_as_text(load):
    settings = load("room: no\nmqtt: {username: 007, password: 0123}")
    assert (settings.room, settings.mqtt.username, settings.mqtt.password) == ("no", "007", "0123")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("microfone: USB", "did you mean 'microphone'"),
        ("web: {port: 70000}", "web.port"),
        ("retention_days: 0", "retention_days"),
        ("quiet_hours: 10pm-7am", "22:00-07:00"),
        ("quiet_hours: 8:00-08:00", "22:00-07:00"),
        ("mqtt: {host: 'mqtt://broker:1883'}", "without scheme or port"),
        ("mqtt: {host: broker..local}", "is no host"),
        ('room: "a\\ud800"', "invalid character"),
        ("mqtt: {ca_file: ca.crt}", "tls: true"),
        ("mqtt: {discovery_prefix: 'a/#'}", "discovery_prefix"),
        ("version: 2\nnew_key: 1", "upgrade edge-ser"),
        ("version: 1e9", "upgrade edge-ser"),
        ('mqtt: {tls: "\\ud800"}', "mqtt.tls: contains an invalid character"),
        ('model: "a\\0"', "model: contains an invalid character"),
        ('room: "\\U99999999"', "invalid escape"),
        ("model: ~nobody-here/mine.tflite", "home directory"),
        (f"mqtt: {{host: {'é' * 60}}}", "is no host"),
        ("web: {trusted_proxies: [proxy.local]}", "no IP address"),
        ('web: {frame_origins: ["http://a; script-src *"]}', "no origin"),
        ("rooms: [{name: Hall, microfone: USB}]", "did you mean 'microphone'"),
        ("rooms: [{microphone: USB}]", "`name`"),
        (
            "rooms: [{name: Hall, microphone: a}, {name: hall, microphone: b}]",
            "two rooms are named",
        ),
        ("rooms: [{name: A, microphone: USB}, {name: B, microphone: usb}]", "each one's port"),
        ("rooms: [{name: A, microphone: USB}, {name: B}]", "'B' needs a `microphone` or a `url`"),
        ("rooms: [{name: A, microphone: USB, url: 'tcp://a:1'}]", "one source"),
        ("rooms: [{name: A, url: 'wyoming://hall.local'}]", "no port"),
        ("rooms: [{name: A, url: 'file:///dev/zero'}]", "must begin with"),
        ("rooms: [{name: A, quiet_hours: night}]", "22:00-07:00"),
        ("microphone: USB\nrooms: [{name: A}]", "move `microphone`"),
        ("room: a\nroom: b", "'room' appears twice"),
    ],
)
def test_load_settings_invalid_value(load, text, message):
    with pytest.raises(EdgeSerError, match=rf"settings\.yaml: .*{message}"):
        load(text)


def test_load_settings_mutated_files(tmp_path):
    valid_count = 0
    for seed in range(400):
        (path := tmp_path / f"{seed}.yaml").write_bytes(mutate_settings(seed))
        try:
            settings = load_settings(path)
        except EdgeSerError as error:
            assert re.fullmatch(rf"{re.escape(str(path))}: .{{1,400}}", str(error))
        else:
            valid_count += 1
            texts = settings.room, settings.model, settings.web.url, *vars(settings.mqtt).values()
            assert b"\0" not in "".join(map(str, texts)).encode()
    assert 10 < valid_count < 200


def test_is_quiet_across_midnight(load):
    settings = load("quiet_hours: 22:00-7:00, 13:00 - 14:30")
    quiet = [hour for hour in range(24) if settings.is_quiet(time(hour))]
    assert quiet == [0, 1, 2, 3, 4, 5, 6, 13, 14, 22, 23]


def test_load_settings_rooms(load):
    settings = load(ROOMS_SETTINGS)
    kitchen, bedroom, _ = settings.all_rooms
    assert (kitchen.microphone, bedroom.display_url) == ("USB", "rtsp://camera.local")
    assert settings.get_room(" bedroom") is bedroom
    assert "user:password" not in repr(settings)
    assert [settings.is_quiet(time(21, 30), room) for room in (kitchen, bedroom)] == [False, True]


def test_load_settings_single_room_of_release_0_4(load):
    settings = load("version: 1\nroom: Kitchen\nmicrophone: USB\n")
    assert settings.all_rooms == (RoomSettings("Kitchen", "USB"),)


@pytest.mark.parametrize("delimiter", "@#/?,:[] ")
@pytest.mark.parametrize(
    "template",
    [
        "rooms: [{{name: A, url: {}}}]",
        "rooms:\n- name: A\n  url: '{}'",
        "rooms: [{}]",
        "microphone: {}",
    ],
)
def test_load_settings_never_shows_url_password(load, template, delimiter):
    try:
        settings = load(template.format(f"rtsp://ann:7391{delimiter}secret@camera.local/stream"))
        text = repr(settings) + settings.all_rooms[0].display_url
    except EdgeSerError as error:
        text = str(error).partition("settings.yaml")[2]
    assert not re.search("7391|secret", text)


def test_listen_room_name_not_utf8(cli):
    process = cli("listen", "--mute", "--room", os.fsdecode(b"K\xfcche"), status=2)
    assert "not valid UTF-8" in process.stderr


def test_state_of_release_0_4(data_directory):
    content = b'{"muted":true,"installation":"ab","format_version":1,"microphone":{"name":"USB"}}'
    data_directory.write(data_directory.state, content)
    state = load_state(data_directory).select_rooms(["Kitchen", "Hall"])
    assert (state.installation, state.rooms["Kitchen"].microphone.name) == ("ab", "USB")
    assert [memory.muted for memory in state.rooms.values()] == [True, True]


def test_select_rooms_renamed_room_stays_muted():
    state = State().select_rooms(["Kitchen", "Bedroom"]).update_rooms(["Bedroom"], muted=True)
    renamed = state.select_rooms(["Kitchen", "Ann's room"])
    assert [memory.muted for memory in renamed.rooms.values()] == [False, True]
    assert not state.select_rooms(["Kitchen", "Bedroom", "Hall"]).is_muted("Hall")


def test_hash_password_salted():
    first, second = hash_password("caf\u00e9 au lait"), hash_password("caf\u00e9 au lait")
    assert first != second
    assert verify_password("cafe\u0301 au lait", first)
    assert not verify_password("cafe au lait", first)
    with pytest.raises(EdgeSerError, match="8 to 200"):
        hash_password("short")


def test_save_state_full_disk(data_directory, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    save_state(data_directory, State())
    monkeypatch.setattr(DataDirectory, "write", raise_disk_full)
    save_state(data_directory, State(muted=True))
    assert load_state(data_directory).muted


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_save_state_as_root_keeps_owner(data_directory):
    data_directory.create()
    os.chown(data_directory.path, 1234, 1234)
    save_state(data_directory, State())
    data_directory.touch(data_directory.history)
    assert {file.stat().st_uid for file in data_directory.path.iterdir()} == {1234}


def test_load_state_damaged_or_newer(data_directory):
    data_directory.write(data_directory.state, b'{"muted": fa')
    assert load_state(data_directory).muted
    data_directory.write(data_directory.state, b'{"format_version": 2}')
    with pytest.raises(EdgeSerError, match="upgrade"):
        load_state(data_directory)
