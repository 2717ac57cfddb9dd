"""The bridge and its insights, in a listener on fake sources and a real broker."""

import json
from datetime import datetime
from unittest.mock import Mock

import pytest

from edge_ser.home.history.records import Selection
from edge_ser.home.mqtt import purge
from edge_ser.home.mqtt.discovery import build_room_topic
from edge_ser.home.people.editor import HouseholdEditor
from edge_ser.home.settings import MqttSettings, Settings
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.local_time import ALL_TIME
from tests.home.harness import find_free_port, wait_until
from tests.home.mqtt.household import enrol_residents, store_speech
from tests.home.mqtt.subscriber import (
    get_state,
    parse_payloads,
    read_configurations,
    read_retained,
    render_entities,
)
from tests.home.samples import SENTENCE, make_record, make_session, read_records


@pytest.fixture
def client(broker):
    return broker.subscribe()


@pytest.fixture
def home(mqtt_home, client, data_directory, recognizer):
    """A running listener that knows Ann and Bob, and has published its insights."""
    enrol_residents(data_directory, recognizer, "Ann", "Bob")
    with mqtt_home() as home:
        wait_until(lambda: "week" in get_state(client) and is_online(client))
        yield home


@pytest.fixture
def editor(home, data_directory):
    return HouseholdEditor(data_directory, home.listener)


def is_online(client):
    return any(payload == "online" for _, payload in client.messages)


def get_episode(client):
    return get_state(client).get("episode") or {}


def test_episode_published_at_start_and_end(home, client, data_directory):
    store_speech(data_directory, "angry", -240, -120)
    home.listener.refresh()
    wait_until(lambda: get_episode(client))
    store_speech(data_directory, "angry", -120, -100)
    wait_until(lambda: get_episode(client)["speech_s"] == 35 * 3)
    store_speech(data_directory, "neutral", -100, 0)
    wait_until(lambda: not get_episode(client) and len(parse_payloads(client, "/episode")) > 1)
    began, ended = parse_payloads(client, "/episode")
    assert (began["label"], began["ongoing"], ended["ongoing"]) == ("tense", True, False)
    assert (ended["start"], ended["speech_s"]) == (began["start"], 35 * 3)


def test_erase_withdraws_episode_and_last_heard(home, editor, client, data_directory):
    def get_last_heard_s():
        heard = get_state(client)["last_heard"]
        return heard and round(datetime.fromisoformat(heard).timestamp() - get_time_ms() / 1000, -2)

    store_speech(data_directory, "neutral", -7300, -7200)
    store_speech(data_directory, "angry", -120, 0)
    home.listener.refresh()
    wait_until(lambda: parse_payloads(client, "/episode") and get_last_heard_s() == 0)
    assert editor.erase_events([ALL_TIME._replace(start_ms=get_time_ms() - 600_000)]) == 30
    wait_until(lambda: "week" in get_state(client) and get_last_heard_s() == -7200)
    assert not get_episode(client)
    assert len(parse_payloads(client, "/episode")) == 1


@pytest.mark.parametrize("bobs_label", ["neutral", "angry"])
def test_erase_other_resident_repeats_no_episode(home, editor, client, data_directory, bobs_label):
    store_speech(data_directory, bobs_label, -170, -122, speaker="Bob")
    store_speech(data_directory, "angry", -120, -40, speaker="Ann")
    home.listener.refresh()
    wait_until(lambda: parse_payloads(client, "/episode"))
    editor.erase_events([ALL_TIME], Selection("Bob", complete=True))
    store_speech(data_directory, "angry", -40, 0, speaker="Ann")
    wait_until(lambda: get_episode(client).get("speech_s") == 30 * 3)
    assert get_episode(client)["speakers"] == ["Ann"]
    assert len(parse_payloads(client, "/episode")) == 1


def test_restart_repeats_no_episode(mqtt_home, client, data_directory):
    store_speech(data_directory, "angry", -240, -100)
    with mqtt_home():
        wait_until(lambda: parse_payloads(client, "/episode") and get_episode(client))
    store_speech(data_directory, "angry", -100, -80)
    with mqtt_home():
        wait_until(lambda: get_episode(client).get("speech_s") == 40 * 3)
        store_speech(data_directory, "neutral", -80, 0)
        wait_until(lambda: len(parse_payloads(client, "/episode")) > 1)
    assert [episode["ongoing"] for episode in parse_payloads(client, "/episode")] == [True, False]


def test_rename_keeps_topics(editor, broker, client):
    before = read_configurations(broker)["sensor.home_ann_last_heard"]
    editor.rename_person("Ann", "Zoe")
    wait_until(lambda: "Zoe last heard" in render_entities(client))
    assert (
        read_configurations(broker)["sensor.home_zoe_last_heard"]["unique_id"]
        == before["unique_id"]
    )
    assert not [topic for topic, payload in client.messages if "/config" in topic and not payload]


@pytest.mark.parametrize("erase_events", [False, True])
def test_forget_leaves_no_retained_name(home, editor, broker, client, data_directory, erase_events):
    store_speech(data_directory, "angry", -120, 0, speaker="Ann")
    home.listener.refresh()
    wait_until(lambda: get_episode(client).get("speakers") == ["Ann"])
    editor.forget_person("Ann", erase_events)
    wait_until(
        lambda: "Ann last heard" not in render_entities(client) and "week" in get_state(client)
    )
    wait_until(lambda: "ann" not in json.dumps(read_retained(broker)).lower())


def test_purge_retained_with_listener_stopped(
    mqtt_home, broker, client, data_directory, recognizer
):
    enrol_residents(data_directory, recognizer, "Ann", 'Zoë "Ann"')
    store_speech(data_directory, "angry", -120, 0, speaker='Zoë "Ann"')
    with mqtt_home() as home:
        wait_until(lambda: get_episode(client) and is_online(client))
    HouseholdEditor(data_directory, Mock()).forget_person('Zoë "Ann"', erase_events=True)
    assert purge.purge_retained(home.settings, data_directory) is None
    retained = read_retained(broker)
    assert "Zo" not in json.dumps(retained)
    assert "sensor.home_ann_last_heard" in read_configurations(broker)
    assert set(get_state(client)) == {"room", "status", "muted", "media_playing"}


def test_purge_retained_unreachable_broker(data_directory):
    settings = Settings(mqtt=MqttSettings("127.0.0.1", find_free_port()))
    assert "can't reach the broker" in purge.purge_retained(settings, data_directory)


def test_purge_retained_stalled_broker(broker, data_directory, monkeypatch):
    monkeypatch.setattr(purge, "TIMEOUT_S", 0.2)
    with broker.suspend():
        warning = purge.purge_retained(
            Settings(mqtt=MqttSettings(**broker.settings)), data_directory
        )
    assert "did not answer" in warning


@pytest.mark.parametrize(("switch", "field"), [("mute", "muted"), ("media_playing",) * 2])
def test_switch_for_one_room_or_all(mqtt_home, client, switch, field):
    def get_values():
        return [room[field] for room in get_state(client)["rooms"]], get_state(client)[field]

    with mqtt_home("Kitchen", "Hall") as home:
        wait_until(lambda: is_online(client))
        topic = home.listener.get_status().mqtt.topic
        client.publish(f"{build_room_topic(topic.partition('/')[2], 'Hall')}/{switch}/set", "ON")
        wait_until(lambda: get_values() == ([False, True], False))
        client.publish(f"{topic}/{switch}/set", "ON")
        wait_until(lambda: get_values() == ([True, True], True))


def test_media_switch_marks_events_and_keeps_mute(mqtt_home, client, data_directory):
    with mqtt_home() as home:
        wait_until(lambda: is_online(client))
        switch = f"{home.listener.get_status().mqtt.topic}/media_playing/set"
        client.publish(switch, "ON")
        wait_until(lambda: get_state(client)["media_playing"])
        home.play("Home", SENTENCE)
        assert wait_until(lambda: parse_payloads(client, "/event"))[0]["media_playing"]
        state = home.listener.get_state()
        assert (state.last_heard, state.last_hour["speech_s"]) == (None, 0)

        home.listener.set_muted(True)
        client.publish(switch, "OFF")
        wait_until(lambda: not get_state(client)["media_playing"])
        assert get_state(client)["muted"]
    assert read_records(data_directory)[0].exclusion_reason == "media"


def test_sound_is_published_apart_from_speech(home, client):
    sound = make_record(make_session("2027-01-04"), 0, "no_speech", fields={"sound": "laughter"})
    home.listener._mqtt.publish_event(sound)
    assert wait_until(lambda: parse_payloads(client, "/sound"))[0]["sound"] == "laughter"
    assert not parse_payloads(client, "/event")
