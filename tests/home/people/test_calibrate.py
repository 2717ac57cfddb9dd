import json

import pytest

from edge_ser import Calibration
from edge_ser.home.people.calibrations import calibrate_household, load_recognizer
from tests.home.harness import wait_until
from tests.home.samples import SENTENCE, parse_json_lines


def test_calibrate_files_and_undo(cli, speech_file, data_directory):
    data = "--data-dir", data_directory.path

    def replay_first_event():
        event = parse_json_lines(cli("listen", "--input", SENTENCE, "--json", *data))[0]
        return event["calibration"], event["scores"]

    uncalibrated = replay_first_event()
    output = cli("calibrate", speech_file, *data).stdout
    calibrated = replay_first_event()
    assert calibrated[0] in output
    assert calibrated[1] != uncalibrated[1]
    (file,) = data_directory.path.glob("calibration-*")
    assert file.stat().st_size < 1000
    assert not file.stat().st_mode & 0o077

    assert "talk for about a minute" in cli("calibrate", SENTENCE, *data, status=1).stderr
    cli("calibrate", speech_file, SENTENCE, *data)
    cli("calibrate", "--undo", *data)
    assert replay_first_event() == calibrated
    cli("calibrate", "--undo", *data)
    assert replay_first_event() == uncalibrated
    assert "no calibration to undo" in cli("calibrate", "--undo", *data, status=1).stderr


def test_load_recognizer_other_model(cli, speech_file, data_directory, recognizer, other_model):
    calibrate_household(data_directory, recognizer.model, list(recognizer.segments(speech_file)))
    data = "--data-dir", data_directory.path, "--json"
    process = cli("listen", "--input", SENTENCE, "--model", other_model, *data)
    assert "set aside" in process.stderr
    assert parse_json_lines(process)[0]["calibration"] is None
    assert "mood 0" in parse_json_lines(cli("history", "--daily", *data))[0]["shares"]
    assert load_recognizer(data_directory, None)[0].calibration


@pytest.mark.parametrize("change", [{"format_version": 99}, {"offsets": "rubbish"}])
def test_load_recognizer_invalid_calibration(data_directory, recognizer, speech_file, change):
    calibration = Calibration.from_talk(recognizer.model, list(recognizer.segments(speech_file)))
    content = json.dumps(json.loads(calibration.to_json()) | change).encode()
    data_directory.write(
        path := data_directory.path / f"calibration-{recognizer.model.id}-1.json", content
    )
    used, note = load_recognizer(data_directory, None)
    assert used.calibration is None
    assert "set aside" in note
    assert path.read_bytes() == content


def test_calibrate_microphone(speech_command_runner, data_directory, cli):
    data = "--data-dir", data_directory.path
    cli("listen", "--mute", *data)
    assert "muted" in cli("calibrate", "--device", "vmic", *data, status=1).stderr
    cli("listen", "--unmute", *data)
    assert "choose one of" in cli("calibrate", "--device", "no such", *data, status=1).stderr
    output = speech_command_runner("calibrate", "--device", "vmic", *data)
    assert load_recognizer(data_directory, None)[0].calibration.id in output


def test_calibrate_through_listener(service, microphone, speech_command_runner, cli):
    output = speech_command_runner("calibrate", *service.options)
    assert service.get_status()["calibration"]["id"] in output
    microphone.play(SENTENCE)
    assert wait_until(lambda: service.events[-1]["calibration"]) in output
    cli("calibrate", "--undo", *service.options)
    assert service.get_status()["calibration"]["id"] is None
