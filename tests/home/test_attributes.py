"""Arousal, valence and dominance in every output."""

import csv
import json

import numpy as np
import pytest
import soundfile
from matplotlib.image import imread

from edge_ser import Recognizer
from edge_ser.evaluation.metrics import compute_concordance
from edge_ser.home.history.backup import write_backup
from edge_ser.home.history.erasure import erase
from edge_ser.home.history.recovery.restore import restore_backup
from edge_ser.home.history.sessions import correct_clock
from edge_ser.home.history.store import open_history
from edge_ser.home.mqtt.discovery import build_discovery_messages
from edge_ser.home.settings import Settings
from edge_ser.home.state import MqttNode
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import DAY_MS, TimeRange

from .harness import wait_until
from .mqtt.subscriber import get_payloads, render_entities, start_and_wait_online
from .samples import (
    RATED,
    RATED_ONLY,
    RATINGS,
    SENTENCE,
    copy_with_metadata,
    make_record,
    make_session,
    parse_json_lines,
    read_records,
    store_events,
)

either_model = pytest.mark.parametrize("model", [RATED, RATED_ONLY], ids=lambda path: path.stem)


def parse_csv(text):
    return list(csv.DictReader(text.splitlines()))


def write_manifest(path, labels, factor=1):
    lines = [
        f"{clip},{label},{factor * rating['arousal']},{rating['valence']}"
        for (clip, rating), label in zip(RATINGS.items(), labels, strict=True)
    ]
    path.write_text("\n".join(["path,label,arousal,valence", *lines]))
    return path


@either_model
def test_predict_attributes_in_every_format(cli, model, tmp_path):
    soundfile.write(silence := tmp_path / "silence.wav", np.zeros(8000), 16_000)
    expected = Recognizer(model).predict_file(SENTENCE).attributes
    assert expected == pytest.approx(RATINGS[SENTENCE], abs=1)
    predict = "predict", "--model", model, SENTENCE, silence
    assert parse_json_lines(cli(*predict, "--json"))[0]["attributes"] == expected
    spoken, silent = parse_csv(cli(*predict, "--csv").stdout)
    assert {name: float(spoken[name]) for name in expected} == expected
    assert silent["arousal"] == ""
    header, spoken, silent = (line.split()[-3:] for line in cli(*predict).stdout.splitlines())
    assert dict(zip(header, map(float, spoken), strict=True)) == pytest.approx(expected, abs=0.01)
    assert silent == ["-"] * 3


@either_model
def test_listen_attributes_match_history(cli, model, speech_file, data_directory):
    data, listen = (
        ("--data-dir", data_directory.path),
        ("listen", "--input", speech_file, "--model", model),
    )
    store_events(data_directory, "2020-01-01", (0,))
    events = parse_json_lines(cli(*listen, "--json", *data))
    assert events[0]["attributes"] == pytest.approx(RATINGS[SENTENCE], abs=1)
    assert f"valence {events[0]['attributes']['valence']:.2f}" in cli(*listen).stdout
    assert parse_json_lines(cli("history", "--json", *data))[1:] == events
    unrated, first, *_ = parse_csv(cli("history", "--csv", *data).stdout)
    assert (unrated["arousal"], float(first["arousal"])) == ("", events[0]["attributes"]["arousal"])
    last_cell = cli("history", *data).stdout.split()[-1]
    assert last_cell == f"{events[-1]['attributes']['dominance']:.2f}"


def test_attributes_survive_backup_and_restore(data_directory, tmp_path):
    store_events(data_directory, "2027-01-04", (1,), (5,), attributes=("valence", "arousal"))
    before = read_records(data_directory)
    assert before[1].attributes == {"valence": 5, "arousal": 5.125}
    write_backup(data_directory, tmp_path / "backup")
    assert erase(data_directory, TimeRange(start_ms=before[1].start_ms)) == 1
    assert read_records(data_directory) == before[:1]
    restore_backup(target := DataDirectory(tmp_path / "new"), tmp_path / "backup")
    assert read_records(target) == before


def test_correct_clock_keeps_attributes(data_directory):
    session = make_session(DAY_MS, attributes=("arousal",))
    session.boot_id = "boot"
    with open_history(data_directory) as history:
        history.add([make_record(session, 1), make_record(session, 5)], [])
        correct_clock(history.connection, "boot", 9 * DAY_MS, is_final=True)
    assert [(r.start_ms - 9 * DAY_MS, r.attributes) for r in read_records(data_directory)] == [
        (1000, {"arousal": 1}),
        (5000, {"arousal": 5}),
    ]


@either_model
def test_attributes_on_page_and_mqtt(model, broker, service_factory, microphone):
    client, service = broker.subscribe(), service_factory(model=str(model), mqtt=broker.settings)
    topic = start_and_wait_online(service, client)
    assert (
        render_entities(client)["Arousal"] == render_entities(client)["Valence last hour"] == "None"
    )
    service.wait_until_listening()
    microphone.play(SENTENCE).wait()
    wait_until(lambda: service.events and render_entities(client)["Arousal"] != "None")
    (event,) = service.events
    assert json.loads(get_payloads(client, f"{topic}/event")[0]) == event
    assert json.loads(service.request("/api/events").text) == event
    assert service.get_status()["attributes"] == event["attributes"]
    for name, value in event["attributes"].items():
        for entity in name.capitalize(), f"{name.capitalize()} last hour":
            assert float(render_entities(client)[entity]) == pytest.approx(value, abs=0.01)
    for view in "/day", "/year":
        assert "On average: arousal " in service.request(view).text
    assert 'edge_ser_last_hour_attribute{name="valence"}' in service.request("/metrics").text

    service.request("/api/mute", {})
    wait_until(lambda: render_entities(client)["Arousal"] == "None")


@pytest.mark.parametrize(("model", "accuracy"), [(RATED, 100), (RATED_ONLY, None)])
def test_evaluate_concordance(cli, tmp_path, model, accuracy):
    data, clips = write_manifest(tmp_path / "rated.csv", ["", "angry"]), tmp_path / "clips.csv"
    process = cli("evaluate", data, "--model", model, "--snr", 0, "--json", "--clips", clips)
    conditions, results = parse_json_lines(process), parse_csv(clips.read_text())
    assert (conditions[0]["clips"], conditions[0]["accuracy"]) == (2, accuracy)
    assert conditions[0]["ccc"] == pytest.approx({"arousal": 1, "valence": 1}, abs=0.1)
    for condition in conditions:
        own = [row for row in results if row["noise"] == condition["noise"]]
        pairs = [(float(row["true_arousal"]), float(row["arousal"])) for row in own]
        expected = compute_concordance(*np.transpose(pairs))
        assert condition["ccc"]["arousal"] == pytest.approx(expected, abs=1e-3)


def test_evaluate_rating_scale_mismatch(cli, tmp_path):
    data = write_manifest(tmp_path / "rated.csv", ["", ""], factor=10)
    process = cli("evaluate", data, "--model", RATED, "--snr", 0)
    assert "gives arousal from 2 to 6" in process.stderr
    assert process.stdout.splitlines()[0].split()[-2:] == ["pearson_valence", "ccc_valence"]
    refusal = cli("evaluate", data, "--model", RATED, "--plots", tmp_path, status=1)
    assert "--plots draws accuracy" in refusal.stderr


def test_evaluate_seen_corpus_uses_test_partition(cli, tmp_path):
    lines = ["FileName,EmoAct,EmoVal,EmoDom,Split_Set"]
    lines += [
        f"{clip},4,4,4,{part}" for clip, part in zip(RATINGS, ["Train", "Test1"], strict=True)
    ]
    (data := tmp_path / "labels_consensus.csv").write_text("\n".join(lines))
    seen_model = copy_with_metadata(
        RATED, tmp_path / "met.tflite", seen_speakers=("msp-podcast/1",)
    )
    for model, clips in (RATED, 2), (seen_model, 1):
        process = cli("evaluate", data, "--model", model, "--snr", 0, "--json")
        assert parse_json_lines(process)[0]["clips"] == clips


def test_derived_attributes_are_labelled(cli, tmp_path):
    model = copy_with_metadata(RATED, tmp_path / "derived.tflite", attributes_are_derived=True)
    for command in ["predict"], ["listen", "--input"]:
        assert "derived" in cli(*command, SENTENCE, "--model", model).stderr
    messages = build_discovery_messages(
        Settings(), MqttNode("Home", "node"), Recognizer(model).model.metadata, {}
    )
    assert "Derived arousal" in {entity["name"] for entity in messages.values()}


def test_explain_without_emotions(cli, tmp_path):
    cli("explain", SENTENCE, "--model", RATED_ONLY, "--out", tmp_path / "a.png")
    assert imread(tmp_path / "a.png").std() > 0.1
