"""Discovery and the blueprints, in a real Home Assistant Core. See docs/home-assistant.md."""

import dataclasses
import functools
import json
import os
import shutil
import subprocess
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml

from tests.home.harness import TIMEOUT_S, find_free_port, kill_process, wait_until
from tests.home.mqtt.household import enrol_residents, store_speech
from tests.home.samples import SENTENCE, make_record, make_session

BLUEPRINTS = Path(__file__).parents[3] / "blueprints"
PYTHON = os.environ.get("HOME_ASSISTANT_PYTHON")
ROOM = "Küche"
MEDIA, MUTE = "switch.kuche_media_is_playing", "switch.kuche_mute"
STATUS, EPISODE = "sensor.kuche_status", "sensor.kuche_episode"
LAST_HEARD, WEEK = "sensor.kuche_last_heard", "sensor.kuche_this_week"
WARNING = "sensor.kuche_warning"
IDLE = {"room": ROOM, "status": "listening", "muted": False, "problems": {}}

pytestmark = [
    pytest.mark.slow_home_assistant,
    pytest.mark.skipif(not PYTHON, reason="HOME_ASSISTANT_PYTHON is not set"),
]


class HomeAssistant:
    def __init__(self, directory, broker):
        shutil.copytree(BLUEPRINTS, directory / "blueprints/automation/edge-ser")
        self._configuration, self.log = directory / "configuration.yaml", directory / "log"
        self._configuration.write_text("automation: []")
        script = Path(__file__).with_name("home_assistant_core.py")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [PYTHON, "-I", script, directory, str(broker.port), str(find_free_port())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def call(self, *command):
        print(json.dumps(command), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline() or pytest.fail(self.log.read_text()))

    def get_state(self, entity):
        return self.call("states").get(entity, {}).get("state")

    def wait_for_state(self, entity, state):
        wait_until(lambda: self.get_state(entity) == state)

    def use_blueprint(self, name, **inputs):
        blueprint = {"path": f"edge-ser/{name}.yaml", "input": inputs}
        automation = {"alias": "tested", "id": "tested", "use_blueprint": blueprint}
        self._configuration.write_text(yaml.safe_dump({"automation": [automation]}))
        self.call("automation.reload", {})
        assert self.get_state("automation.tested") == "on", self.log.read_text()

    def trigger_automation(self):
        """Run it as if its time had come, and return the notifications."""
        self.call("persistent_notification.dismiss_all", {})
        self.call("automation.trigger", {"entity_id": "automation.tested", "skip_condition": False})
        return self.call("notifications")


@pytest.fixture
def hass(broker, tmp_path):
    hass = HomeAssistant(tmp_path / "home assistant", broker)
    try:
        hass.call("states")
        yield hass
        hass.process.communicate(timeout=TIMEOUT_S)
    finally:
        kill_process(hass.process)
    loggers = ("components.mqtt", "components.automation", "helpers.template", "Traceback")
    assert not any(name in hass.log.read_text() for name in loggers), hass.log.read_text()


@pytest.fixture
def kitchen(mqtt_home):
    return functools.partial(mqtt_home, room=ROOM)


def test_entities_follow_listener(hass, kitchen):
    with kitchen() as home:
        hass.wait_for_state(STATUS, "listening")
        home.play(ROOM, SENTENCE)
        hass.wait_for_state("sensor.kuche_emotion", home.records[0].label)
        heard = datetime.fromisoformat(hass.get_state(LAST_HEARD))
        assert abs(heard.timestamp() - time.time()) < 60
        assert hass.get_state(EPISODE) == hass.get_state(WARNING) == "none"
        assert hass.get_state("sensor.kuche_talk_today_against_usual") == "unknown"
        assert hass.get_state("sensor.kuche_mood_this_week") == "unknown"
        assert hass.call("registry")["sensor.kuche_arousal"] == [ROOM, None, True]
        hass.call("switch.turn_on", {"entity_id": MUTE})
        hass.wait_for_state(STATUS, "muted")
    hass.wait_for_state(STATUS, "unavailable")


def test_entities_survive_new_card_and_model(hass, kitchen, data_directory, other_model):
    with kitchen():
        hass.wait_for_state(STATUS, "listening")
    hass.wait_for_state(STATUS, "unavailable")
    shutil.rmtree(data_directory.path)
    with kitchen(model=str(other_model)):
        hass.wait_for_state(STATUS, "listening")
        wait_until(lambda: "sensor.kuche_mood_0_last_hour" in hass.call("registry"))
        wait_until(lambda: "sensor.kuche_angry_last_hour" not in hass.call("registry"))
        assert not [entity for entity in hass.call("registry") if entity.endswith("_2")]


def test_added_rooms_become_devices_under_home(hass, kitchen, mqtt_home):
    with kitchen():
        hass.wait_for_state(WARNING, "none")
    entities_before = {*hass.call("registry")}
    with mqtt_home(ROOM, "Hall") as home:
        hass.wait_for_state("sensor.hall_status", "listening")
        hass.call("switch.turn_on", {"entity_id": MUTE})
        hass.wait_for_state(STATUS, "muted")
        assert [room.muted for room in home.listener.get_state().rooms] == [True, False]
        hass.call("switch.turn_on", {"entity_id": "switch.home_mute"})
        hass.wait_for_state("sensor.hall_status", "muted")
    registry = hass.call("registry")
    assert entities_before < registry.keys()
    assert not [entity for entity in registry if entity.endswith("_2")]
    assert registry["switch.hall_mute"] == ["Hall", "Home", False]
    assert registry[EPISODE] == ["Home", None, False]


def test_distress_blueprint_notifies_once(hass, kitchen, data_directory, recognizer):
    hass.use_blueprint("distress", episode=EPISODE, minutes=3)
    enrol_residents(data_directory, recognizer, "Ann")
    store_speech(data_directory, "angry", -270, -120, ROOM, "Ann")  # Silence since does not count.
    with kitchen():
        hass.wait_for_state(EPISODE, "tense")
        assert hass.call("notifications") == []
        store_speech(data_directory, "angry", -120, -60, ROOM, "Ann")
        (message,) = wait_until(lambda: hass.call("notifications"))
        assert message.startswith("Küche has sounded tense (Ann) since ")
    hass.wait_for_state(EPISODE, "unavailable")
    store_speech(data_directory, "angry", -60, 0, ROOM, "Ann")
    with kitchen():
        hass.wait_for_state(EPISODE, "tense")
        assert hass.call("notifications") == [message]


def test_distress_blueprint_certainty_and_wording(hass):
    now = datetime.now(UTC)
    episode = {
        "label": "sad",
        "start": (now - timedelta(minutes=5)).isoformat(),
        "end": now.isoformat(),
        "room": ROOM,
        "speakers": ["Ann"],
        "description": "lower than usual for Ann",
    }
    hass.use_blueprint("distress", episode=EPISODE)
    hass.call("set", EPISODE, "sad", episode | {"certainty": "possible"})
    assert hass.call("notifications") == []
    hass.call("set", EPISODE, "sad", episode | {"certainty": "likely"})
    assert hass.call("notifications") == [
        f"Küche has sounded lower than usual for Ann since {now - timedelta(minutes=5):%H:%M}."
    ]


def test_no_voice_blueprint(hass, kitchen, data_directory):
    since = f"{datetime.now(UTC) - timedelta(hours=2):%H:%M:%S}"  # Home Assistant's zone is UTC.
    hass.use_blueprint("no_voice", last_heard=LAST_HEARD, status=STATUS, since=since)
    store_speech(data_directory, "neutral", -3 * 3600, -3 * 3600 + 120, ROOM)
    with kitchen() as home:
        hass.wait_for_state(STATUS, "listening")
        assert hass.trigger_automation() == [f"Küche: no voice since {since[:5]}."]
        before = hass.get_state(LAST_HEARD)
        store_speech(data_directory, "neutral", -5400, -5280, ROOM)
        home.listener.refresh()
        wait_until(lambda: hass.get_state(LAST_HEARD) != before)
        assert hass.trigger_automation() == []
    hass.wait_for_state(STATUS, "unavailable")
    assert "can't tell" in hass.trigger_automation()[0]


def test_weekly_summary_blueprint(hass, kitchen, data_directory):
    today = datetime.now(UTC)
    store_speech(data_directory, "neutral", -7200, -3600, ROOM)
    with kitchen():
        wait_until(lambda: "talk" in (hass.get_state(WEEK) or ""))
        hass.use_blueprint("weekly_summary", week=WEEK, day=f"{today + timedelta(2):%a}".lower())
        assert hass.trigger_automation() == []
        hass.use_blueprint("weekly_summary", week=WEEK, day=f"{today:%a}".lower())
        assert hass.trigger_automation() == [
            "Küche. This week: 45 min of talk in 1 h of listening."
        ]
    hass.wait_for_state(WEEK, "unavailable")
    assert "listener is unavailable" in hass.trigger_automation()[0]


def test_television_blueprint_keeps_mute(hass, kitchen):
    television = "media_player.television"
    hass.use_blueprint("television", players=[television], media_switch=MEDIA)
    hass.call("set", television, "playing")
    with kitchen() as home:
        home.listener.set_muted(True)
        hass.wait_for_state(MEDIA, "on")  # It began while the listener was stopped.
        for state in "standby", "idle", "unavailable", "paused", "off":
            hass.call("set", television, state)
            hass.wait_for_state(MEDIA, "off")
            hass.call("set", television, "on")
            hass.wait_for_state(MEDIA, "on")
        assert home.listener.get_state().media_playing
        assert hass.get_state(MUTE) == "on"


def test_room_health_blueprint(hass, publisher_factory):
    def wait_for_notification(count):
        return wait_until(lambda: hass.call("notifications")[count - 1 :])[0]

    publisher = publisher_factory(state=IDLE)
    hass.wait_for_state(WARNING, "none")
    hass.use_blueprint("room_health", warnings=[WARNING], delay={"seconds": 0.1})
    rooms = {
        "the microphone is down": {"status": "microphone_fault"},
        "it has been muted for a day": {"warning": "muted_for_a_day"},
        "it has heard only hiss for a day": {"warning": "only_hiss"},
    }
    for count, (expected, room) in enumerate(rooms.items(), 1):
        publisher.publish_state(IDLE | {"rooms": [room | {"name": ROOM}]}, {})
        assert wait_for_notification(count).startswith(f"Küche: {expected}")
    publisher.close()
    assert wait_for_notification(4).startswith("Küche: the listener is down")


def test_sound_fires_own_event_entity(hass, publisher_factory, metadata):
    def get_fired_time(sound):
        return hass.call("states")[f"event.kuche_{sound}"]["attributes"].get("time")

    model = dataclasses.replace(metadata, sounds={"laughter": 0.5, "crying": 0.5})
    publisher, session = publisher_factory(model=model, state=IDLE), make_session("2027-01-04")
    hass.wait_for_state("event.kuche_crying", "unknown")
    hass.wait_for_state(STATUS, "listening")
    for fields in {"media_playing": True}, {"speaker": "other"}, {"sound": "crying"}:
        sound = make_record(session, 1, fields={"sound": "laughter"} | fields)
        publisher.publish("sound", sound)
    assert wait_until(lambda: get_fired_time("crying")) == sound.to_row()["time"]
    assert not get_fired_time("laughter")


def test_resident_sensor_survives_rename_until_forgotten(hass, publisher_factory):
    publisher, sensor = publisher_factory(state=IDLE), "sensor.kuche_zoe_mood_this_week"
    for name, mood in ('Zoë "}}', "sad"), ("Ann", "usual"):
        publisher.publish_state(IDLE | {"people": {name: {"mood_this_week": mood}}}, {name: "p1"})
        hass.wait_for_state(sensor, mood)
    publisher.publish_state(IDLE, {})
    hass.wait_for_state(sensor, None)
