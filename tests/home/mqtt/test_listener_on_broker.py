"""The listener on a real mosquitto."""

import json
import re
import subprocess

import pytest

from skips import require_programs
from tests.home.harness import wait_until

from ..samples import SENTENCE
from .subscriber import (
    get_payloads,
    render_entities,
    start_and_wait_online,
    wait_for_payload,
)


def test_listener_publishes_emotion_shares_mute_and_availability(
    broker, service_factory, microphone
):
    client, service = broker.subscribe(), service_factory(mqtt=broker.settings)
    topic = start_and_wait_online(service, client)
    states = render_entities(client)
    assert (states["Emotion"], states["Neutral last hour"]) == ("no_speech", "None")

    service.wait_until_listening()
    microphone.play(SENTENCE).wait()
    label = wait_until(lambda: service.events)[0]["label"]
    wait_until(lambda: render_entities(client)["Emotion"] == label)
    assert json.loads(get_payloads(client, f"{topic}/event")[0]) == service.events[0]
    states = render_entities(client)
    shares = [states[f"{name.capitalize()} last hour"] for name in service.get_status()["events"]]
    assert sum(map(float, shares)) == pytest.approx(100, abs=0.5)

    client.publish(f"{topic}/mute/set", "ON")
    wait_until(lambda: render_entities(client)["Mute"] == "ON" and not microphone.is_recorded())
    assert render_entities(client)["Emotion"] == "None"

    client.publish("homeassistant/status", "online")
    wait_until(lambda: len(get_payloads(client, f"{topic}/availability")) == 2)

    service.stop(kill=True)
    wait_for_payload(client, f"{topic}/availability", "offline")
    client.publish(f"{topic}/mute/set", "OFF", qos=1, retain=True).wait_for_publish()
    assert start_and_wait_online(service, client) == topic
    assert service.get_status()["muted"]
    client.publish(f"{topic}/mute/set", "OFF")
    service.wait_until_listening()
    service.stop()
    wait_for_payload(client, f"{topic}/availability", "offline")


def test_listeners_with_same_special_name_share_broker(broker, service_factory, recognizer):
    client, room = broker.subscribe(), "Küche/+/# {{ 1 }}"
    first, second = (service_factory(room=room, mqtt=broker.settings) for _ in range(2))
    topics = start_and_wait_online(first, client), start_and_wait_online(second, client)
    configurations = {name: json.loads(text) for name, text in client.messages if "/config" in name}
    for name, entity in configurations.items():
        assert re.fullmatch(r"homeassistant/\w+/[\w-]+/[\w-]+/config", name, re.ASCII)
        assert entity["device"]["name"] == room
        assert ("options" in entity) == (entity.get("device_class") == "enum")
        assert not ("options" in entity and {"state_class", "unit_of_measurement"} & set(entity))
    assert len({entity["unique_id"] for entity in configurations.values()}) == len(configurations)
    assert len(configurations) == 2 * (len(render_entities(client)) + len(recognizer.sounds))

    client.publish(f"{topics[0]}/mute/set", "ON")
    wait_until(lambda: first.get_status()["muted"])
    assert not second.get_status()["muted"]


def test_listener_verifies_tls_and_password(broker_factory, service_factory, tmp_path, cli):
    require_programs("openssl", "mosquitto_passwd")
    key, certificate, users = tmp_path / "key.pem", tmp_path / "ca.pem", tmp_path / "users"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext"
    files = "-keyout", key, "-out", certificate
    subprocess.run([*request.split(), "subjectAltName=IP:127.0.0.1", *files], check=True)
    subprocess.run(["mosquitto_passwd", "-c", "-b", users, "room", "secret"], check=True)
    broker = broker_factory([f"certfile {certificate}", f"keyfile {key}", f"password_file {users}"])
    valid = {"username": "room", "password": "secret", "tls": True, "ca_file": str(certificate)}

    service = service_factory(mqtt=broker.settings | valid).start()
    wait_until(lambda: service.get_status()["mqtt"]["connected"])
    assert any("chmod o-r" in line for line in service.log)
    for invalid, advice in ({"password": "guess"}, "mqtt.password"), ({"ca_file": None}, "ca_file"):
        refused = service_factory(mqtt=broker.settings | valid | invalid).start()
        refused.wait_for_problem("mqtt", advice)
        assert advice in cli("doctor", *refused.options, status=1).stdout
        assert refused.get_status()["status"] == "listening"
        refused.stop()
