import shutil
from pathlib import Path

import numpy as np
import pytest

from edge_ser.errors import EdgeSerError
from edge_ser.home.history.store import open_history
from edge_ser.home.people.adaptation import Adaptation
from edge_ser.home.people.editor import HouseholdEditor
from edge_ser.home.replay import replay
from edge_ser.home.settings import Settings
from edge_ser.home.system.local_time import ALL_TIME, parse_time_ms
from edge_ser.inference.model import Model
from tests.home.harness import wait_until
from tests.home.history.files import find_files_with
from tests.home.people.prints import store_voice
from tests.home.samples import read_records


def calibrate(adaptation, events):
    adaptation.start_calibration(sum(event.end_s - event.start_s for event in events))
    for event in events:
        adaptation.add(event)
    adaptation.finish_if_due()
    return adaptation.get_status()["calibration"]


def test_calibration_refused_keeps_previous(data_directory, recognizer, speech_file, tmp_path):
    events = list(recognizer.segments(speech_file))
    adaptation = Adaptation(
        data_directory, Model(copy := shutil.copy(recognizer.model.path, tmp_path))
    )
    Path(copy).unlink()
    calibration = calibrate(adaptation, events)
    assert calibration["id"] in calibration["note"]

    refused = calibrate(adaptation, events[:1])
    assert refused["failed"]
    assert "talk for about a minute" in refused["note"]
    assert "in use stays" in refused["note"]
    assert refused["id"] == adaptation.recognizer.calibration.id == calibration["id"]

    adaptation.undo_calibration()
    assert adaptation.recognizer.calibration is None


def test_start_calibration_without_microphone(listener_factory):
    with listener_factory(microphone="not there") as (listener, _):
        wait_until(lambda: listener.get_status().problems)
        with pytest.raises(EdgeSerError, match="the microphone does not work"):
            listener.start_calibration()


def enrol(adaptation, name, path):
    """Collect a recording for `name`, and return the events as they would be stored."""
    adaptation.start_enrolment(name, 10)
    return [adaptation.add(event) for event in adaptation.recognizer.segments(path)]


def test_enrolment_speech_is_erased_with_person(data_directory, fake_home, speech_file):
    with fake_home("Kitchen", "Hall") as home:
        home.listener.start_enrolment("Annika", 10, "Hall")
        home.play("Hall", speech_file)
        wait_until(lambda: home.listener.get_status().residents)
        assert {record.speaker for record in home.records} == {"Annika"}
        HouseholdEditor(data_directory, home.listener).forget_person("annika", erase_events=True)
        assert not read_records(data_directory)
        assert not find_files_with("Annika", data_directory.path)


def test_failed_enrolment_goes_to_recognized_resident(
    data_directory, command, fake_home, speech_file
):
    command("enroll", "Jhon", speech_file)
    with fake_home() as home:
        home.listener.start_enrolment("John", 10)
        home.play("Home", speech_file)
        wait_until(lambda: home.listener.get_status().enrolment["failed"])
    assert {record.speaker for record in read_records(data_directory)} == {"Jhon"}
    assert not find_files_with("John", data_directory.path)


def test_calibration_speech_has_speaker_and_no_offsets(
    data_directory, command, recognizer, speech_file
):
    command("enroll", "Ann", speech_file)
    adaptation = Adaptation(data_directory, recognizer.model)
    adaptation.start_calibration(10)
    event = adaptation.add(next(adaptation.recognizer.segments(speech_file)))
    assert event.speaker == "Ann"
    assert event.scores == pytest.approx(next(recognizer.segments(speech_file)).scores)


def test_reload_keeps_enrolment_of_other_person(data_directory, editor, recognizer, speech_file):
    store_voice(data_directory, "Bob")
    adaptation = Adaptation(data_directory, recognizer.model)
    enrol(adaptation, "Ann", speech_file)
    editor.forget_person("Bob", erase_events=True)
    adaptation.reload("Bob")
    assert adaptation.finish_if_due()
    assert adaptation.residents == ["Ann"]


def test_reload_ends_enrolment_of_forgotten_person(data_directory, recognizer):
    adaptation = Adaptation(data_directory, recognizer.model)
    adaptation.start_enrolment("Ann", 10)
    adaptation.reload("ann")
    assert adaptation.task is None
    assert "forgotten" in adaptation.get_status()["enrolment"]["note"]


def test_resolve_speaker_follows_rename_and_forget(
    data_directory, command, recognizer, speech_file
):
    command("enroll", "Jhon", speech_file)
    adaptation = Adaptation(data_directory, recognizer.model)
    command("enroll", "--rename", "Jhon", "John")
    adaptation.reload()
    assert adaptation.resolve_speaker("Jhon") == "John"
    command("enroll", "--forget", "John", "--erase-events")
    adaptation.reload("John")
    assert adaptation.resolve_speaker("John") == "other"


def test_score_moments_do_not_depend_on_calibration(data_directory, command, speech_file):
    list(replay(speech_file, parse_time_ms("2027-01-04T10:00"), Settings(), data_directory))
    command("calibrate", speech_file)
    list(replay(speech_file, parse_time_ms("2027-01-05T10:00"), Settings(), data_directory))
    with open_history(data_directory) as history:
        rows = history.get_score_moments(ALL_TIME) + history.get_reference_moments()
    before, after, reference = (np.frombuffer(row[-1], "<f4") for row in rows)
    assert after == pytest.approx(before, abs=1e-4)
    assert reference == pytest.approx(before, abs=1e-4)


def test_undo_calibration_deletes_baseline(data_directory, command, speech_file):
    command("calibrate", speech_file)
    command("calibrate", "--undo")
    with open_history(data_directory) as history:
        assert not history.get_reference_moments()
