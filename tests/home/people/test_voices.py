"""Enrolling, with the synthetic sentences. They exercise the code, and prove no accuracy."""

import json
import os
import pty

import pytest

from edge_ser.errors import EdgeSerError
from edge_ser.home.people import voices
from edge_ser.home.people.adaptation import Adaptation
from edge_ser.inference.model import Model
from tests.home.harness import wait_until
from tests.home.mqtt.subscriber import get_payloads, render_entities, start_and_wait_online
from tests.home.people.prints import store_voice
from tests.home.samples import SENTENCE, parse_json_lines, read_records, store_events

NAME = 'Zoë "}}/../+#'


@pytest.fixture
def voice_model(recognizer):
    return recognizer.model


def test_enroll_files_and_forget(cli, speech_file, data_directory, tmp_path, voice_model):
    data = "--data-dir", data_directory.path, "--model", voice_model.path
    assert "too little" in cli("enroll", NAME, SENTENCE, *data, status=1).stderr
    assert "is enrolled" in cli("enroll", NAME, speech_file, *data).stdout
    assert "more talk" in cli("enroll", NAME.upper(), speech_file, *data).stdout
    assert NAME in cli("enroll", "Bob", speech_file, *data, status=1).stderr
    assert [row["name"] for row in parse_json_lines(cli("enroll", "--list", "--json", *data))] == [
        NAME
    ]
    (file,) = data_directory.path.glob("voice-*")
    assert not file.stat().st_mode & 0o077

    events = parse_json_lines(cli("listen", "--input", speech_file, "--json", *data))
    assert {event["speaker"] for event in events} == {NAME}
    cli("history", "--backup", tmp_path / "backup", *data[:2])
    assert voice_model.voice_head_id.encode() not in (tmp_path / "backup").read_bytes()
    assert "Events kept" in cli("enroll", "--forget", NAME, *data).stdout
    assert not file.exists()
    assert len(read_records(data_directory)) == len(events)


def test_enroll_through_listener_mqtt(
    service_factory, broker, microphone, speech_file, cli, voice_model, speech_command_runner
):
    client, service = (
        broker.subscribe(),
        service_factory(mqtt=broker.settings, model=str(voice_model.path)),
    )
    topic = start_and_wait_online(service, client)
    service.wait_until_listening()
    assert "is enrolled" in speech_command_runner("enroll", NAME, *service.options)
    assert service.get_status()["residents"] == [NAME]
    microphone.play(SENTENCE)
    wait_until(lambda: render_entities(client).get(f"{NAME} last heard", "None") != "None")
    assert json.loads(get_payloads(client, f"{topic}/event")[-1])["speaker"] == NAME
    assert not any(voice_model.voice_head_id in text for _, text in client.messages)

    cli("enroll", "--forget", NAME, "--erase-events", *service.options)
    wait_until(lambda: not any(NAME in name for name in render_entities(client)))
    assert "Zo" not in get_payloads(client, f"{topic}/state")[-1]
    assert "Zo" not in service.request("/api/events").text


def test_enrolment_refused_or_cancelled(data_directory, voice_model):
    adaptation = Adaptation(data_directory, voice_model)
    adaptation.start_enrolment("Ann", 1)
    with pytest.raises(EdgeSerError, match="another enrolment is in progress"):
        adaptation.start_calibration(40)
    for event in adaptation.recognizer.segments(SENTENCE):
        adaptation.add(event)
    adaptation.finish_if_due()
    assert adaptation.get_status()["enrolment"]["note"].startswith(
        "Ann is not enrolled: heard only"
    )
    adaptation.start_enrolment("Ann", 40)
    adaptation.cancel("enrolment", "it was cancelled")
    assert adaptation.get_status()["enrolment"]["failed"]
    assert not list(data_directory.path.glob("*"))


def test_start_enrolment_limit(data_directory, voice_model):
    for number in range(8):
        store_voice(data_directory, f"Person {number}")
    adaptation = Adaptation(data_directory, voice_model)
    assert "enrol again" in adaptation.get_status()["enrolment"]["set_aside"]
    with pytest.raises(EdgeSerError, match="the limit"):
        adaptation.start_enrolment("Ann", 40)
    adaptation.start_enrolment("person 3", 40)
    assert adaptation.get_status()["enrolment"]["name"] == "Person 3"


def test_enroll_edge_model(cli, data_directory, speech_file):
    store_voice(data_directory, "Ann")
    data = "--data-dir", data_directory.path, "--model", "edge"
    assert "can't tell voices apart" in cli("enroll", "Bob", speech_file, *data, status=1).stderr
    assert (
        parse_json_lines(cli("listen", "--input", SENTENCE, "--json", *data))[0]["speaker"] is None
    )
    status = Adaptation(data_directory, Model("edge")).get_status()
    assert (status["can_enrol"], status["residents"], status["enrolled"]) == (False, [], ["Ann"])


def test_forget_prompts_for_events(cli, data_directory):
    data = "--data-dir", data_directory.path
    store_voice(data_directory, "Ann")
    store_events(
        data_directory,
        "2027-01-04",
        *[(n, "neutral", 1, {"speaker": name}) for n, name in enumerate(["Ann", "Bob", "Ann"])],
    )
    for answer, left in ("", 3), ("y", 1):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, f"{answer}\n".encode())
        assert "their 2 events" in cli("enroll", "--forget", "ann", *data, stdin=terminal).stderr
        os.close(keyboard)
        os.close(terminal)
        assert len(read_records(data_directory)) == left
    assert "nobody is enrolled as" in cli("enroll", "--forget", "Ann", *data, status=1).stderr


@pytest.mark.parametrize("content", [b"{", b"\xff", b'{"format_version": 99}'])
def test_delete_voice_invalid_file(data_directory, content):
    (path := store_voice(data_directory, "Ann")).write_bytes(content)
    assert (
        path.name
        in Adaptation(data_directory, Model("edge")).get_status()["enrolment"]["set_aside"]
    )
    assert path.read_bytes() == content
    assert voices.delete_voice(data_directory, "Ann") == "Ann"
    assert not path.exists()
