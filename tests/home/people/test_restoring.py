"""Restores, together with erasures, corrections and complete backups."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from edge_ser.home.history.store import open_history
from edge_ser.home.people.roster import list_people
from edge_ser.home.people.voices import read_voices
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import DAY_MS, HOUR_MS, TimeRange
from tests.home.history.files import RELEASE_0_4, damage_table, find_files_with
from tests.home.people.prints import store_voice
from tests.home.samples import parse_json_lines, read_records, store_events

EVENTS = (0, "neutral", 2, {"speaker": "Annika"}), (600, "angry", 2, {"speaker": "Bob"})
SECOND_EVENT = "--from", "2027-01-04T10:10", "--to", "2027-01-04T10:20"
WHOLE_DAY = "--from", "2027-01-04", "--to", "2027-01-04"
FORGET_ANNIKA = "enroll", "--forget", "Annika", "--erase-events"


@pytest.fixture
def backup(data_directory, command, tmp_path):
    store_events(data_directory, "2027-01-04T10:00", *EVENTS)
    command("history", "--backup", path := tmp_path / "first.sqlite3")
    return path


@pytest.fixture
def new_card(tmp_path):
    return DataDirectory(tmp_path / "new card")


def read_speakers(directory):
    return [record.speaker for record in read_records(directory)]


def test_restore_omits_erased_time(data_directory, command, backup, caplog):
    command("history", "--erase", "--yes", *SECOND_EVENT)
    expected = command("history", "--daily", "--json").stdout
    assert command("history", "--restore", backup).stdout == "Events restored: 0.\n"
    assert "--include-erased" in caplog.text
    assert command("history", "--daily", "--json").stdout == expected


@pytest.mark.parametrize("fate", ["intact", "deleted", "damaged"])
def test_restore_omits_erased_person(data_directory, command, backup, fate):
    command(*FORGET_ANNIKA)
    if fate == "deleted":
        data_directory.history.unlink()
    elif fate == "damaged":
        damage_table(data_directory.history, "people")
    command("history", "--restore", backup)
    assert read_speakers(data_directory) == ["Bob"]
    assert not find_files_with("Annika", data_directory.path)


def test_restore_release_0_4_omits_erased_person(data_directory, command):
    data_directory.create()
    shutil.copy(RELEASE_0_4 / "history.sqlite3", data_directory.path)
    command("enroll", "--rename", "Jhon", "Annika")
    command(*FORGET_ANNIKA)
    assert command("history", "--restore", RELEASE_0_4 / "backup.sqlite3").stdout.endswith(" 0.\n")
    assert not find_files_with("Jhon", data_directory.path)


def test_restore_omits_event_that_was_moved_and_erased(data_directory, command, backup):
    command("history", "--move-to", "Annika", *SECOND_EVENT)
    command(*FORGET_ANNIKA)
    command("history", "--restore", backup)
    assert not read_records(data_directory)


def test_restore_applies_erasures_of_later_backup(command, backup, new_card, tmp_path):
    command(*FORGET_ANNIKA)
    command("history", "--backup", later := tmp_path / "later")
    command("history", "--restore", backup, later, directory=new_card)
    assert read_speakers(new_card) == ["Bob"]


def test_restore_ignores_erasures_of_other_home(command, backup, new_card, tmp_path):
    command("history", "--erase", "--yes", *WHOLE_DAY)
    command("history", "--backup", later := tmp_path / "later")
    store_events(other_home := DataDirectory(tmp_path / "other"), "2027-01-04T10:00", *EVENTS)
    command("history", "--restore", later, other_home.history, directory=new_card)
    assert read_speakers(new_card) == ["Annika", "Bob"]


def test_restore_keeps_events_recorded_after_erasure(data_directory, editor, command, new_card):
    now_ms = get_time_ms()
    store_events(data_directory, now_ms - HOUR_MS, (0,))
    editor.erase_events([TimeRange(now_ms - DAY_MS, now_ms + DAY_MS)])
    store_events(new_card, now_ms + HOUR_MS, (0,))
    assert command("history", "--restore", new_card.history).stdout == "Events restored: 1.\n"


def test_restore_keeps_later_mark_and_move(data_directory, command, backup, new_card, tmp_path):
    command("history", "--restore", backup, directory=new_card)
    command("history", "--mark", "television", *SECOND_EVENT)
    command("history", "--move-to", "other", "--event", "2027-01-04T10:00:00")
    command("history", "--backup", later := tmp_path / "later")
    for path in later, backup:
        command("history", "--restore", path, directory=new_card)
        assert read_records(new_card) == read_records(data_directory)
    (day,) = parse_json_lines(command("history", "--daily", "--json", directory=new_card))
    assert (day["speech_s"], day["other_voices_s"], day["set_aside_s"]) == (0, 2, 2)


def test_restore_keeps_later_unmark(data_directory, command, backup, tmp_path):
    command("history", "--mark", "wrong", *SECOND_EVENT)
    command("history", "--backup", marked := tmp_path / "marked")
    command("history", "--unmark", *SECOND_EVENT)
    command("history", "--restore", marked)
    assert not any(record.mark for record in read_records(data_directory))


@pytest.mark.parametrize("erased_time", [WHOLE_DAY, SECOND_EVENT])
def test_restore_new_room_after_erasing_room(data_directory, command, backup, erased_time):
    command("history", "--erase", "--yes", "--room", "Kitchen", *erased_time)
    command("history", "--restore", backup, "--room", "Home 7")
    (day,) = parse_json_lines(command("history", "--daily", "--json", "--by-room"))
    assert (day["room"], day["events"], day["listening_s"]) == ("Home 7", 2, 3600)


def test_complete_backup_restores_household(
    data_directory, command, new_card, speech_file, tmp_path
):
    (settings := tmp_path / "settings.yaml").write_text("room: Kitchen  # By the window.\n")
    command("enroll", "Annika", speech_file)
    command("calibrate", speech_file)
    arguments = "history", "--backup", tmp_path / "backup", "--complete", "--settings", settings
    assert "biometric data" in command(*arguments).stdout

    restored_settings = tmp_path / "new" / "settings.yaml"
    arguments = "history", "--restore", tmp_path / "backup", "--settings", restored_settings
    assert "Voice prints restored: Annika." in command(*arguments, directory=new_card).stdout
    assert read_voices(new_card) == read_voices(data_directory)
    assert list_people(new_card) == list_people(data_directory)
    (calibration,) = data_directory.path.glob("calibration-*")
    assert (new_card.path / calibration.name).read_bytes() == calibration.read_bytes()
    assert restored_settings.read_text() == settings.read_text()
    with open_history(new_card) as history:
        assert {row[0] for row in history.get_reference_moments()} == {"Annika", None}


def test_complete_backup_keeps_existing_settings(data_directory, command, backup, tmp_path):
    (settings := tmp_path / "settings.yaml").write_text("room: Kitchen\n")
    command("history", "--backup", tmp_path / "complete", "--complete", "--settings", settings)
    settings.write_text("room: Hall\n")
    command("history", "--restore", tmp_path / "complete", "--settings", settings)
    assert settings.read_text() == "room: Hall\n"
    assert (data_directory.path / "restored-settings.yaml").read_text() == "room: Kitchen\n"


def test_complete_backup_omits_forgotten_and_follows_rename(
    data_directory, command, backup, tmp_path
):
    for name in "Annika", "Bob":
        store_voice(data_directory, name)
    command("history", "--backup", tmp_path / "complete", "--complete")
    command("enroll", "--forget", "Annika", "--no-erase-events")
    command("enroll", "--rename", "Bob", "Robert")
    command("history", "--restore", tmp_path / "complete")
    assert [voice.name for voice in read_voices(data_directory).voices] == ["Robert"]


def test_complete_backup_unexpected_file_name(data_directory, command, backup, tmp_path):
    with closing(sqlite3.connect(backup)) as connection, connection:
        connection.execute("INSERT INTO files VALUES ('../calibration-0-1.json', '{}')")
    command("history", "--restore", backup)
    assert not list(tmp_path.rglob("calibration-*"))
