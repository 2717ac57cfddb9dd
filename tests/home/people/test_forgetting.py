"""Forgetting and erasing, checked against every byte of the data directory and the broker."""

import json
import shutil
import signal
import subprocess
import sys

import pytest

from edge_ser.errors import EdgeSerError
from edge_ser.home.history.records import Selection
from edge_ser.home.people.roster import list_people
from edge_ser.home.settings import MqttSettings
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.local_time import DAY_MS, HOUR_MS, TimeRange, parse_ranges
from tests.home.harness import wait_until
from tests.home.history.files import RELEASE_0_4, find_files_with
from tests.home.mqtt.subscriber import read_retained
from tests.home.people.prints import store_voice
from tests.home.samples import read_records, store_events

FORGET = "enroll", "--erase-events", "--forget"


def store_speaker(directory, name, time="2027-01-04", count=1):
    events = [(3 * index, "neutral", 2, {"speaker": name}) for index in range(count)]
    store_events(directory, time, *events)


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_forget_erases_every_spelling_from_every_file(data_directory, command, is_upgraded):
    data_directory.create()
    for pattern in "history.*", "voice-*":
        shutil.copy(next(RELEASE_0_4.glob(pattern)), data_directory.path)
    if is_upgraded:
        store_speaker(data_directory, "Zoë", count=500)
    erased_count = 8 + 500 * is_upgraded
    assert f"Events erased: {erased_count}." in command(*FORGET, "zoË").stdout
    for text in "ZOË", "zoë", "Zoë", "voice_print":
        assert not find_files_with(text, data_directory.path)
    assert [person.name for person in list_people(data_directory)] == ["Jhon"]


def test_forget_erases_former_name_from_snapshot(data_directory, command):
    data_directory.create()
    shutil.copy(RELEASE_0_4 / "history.sqlite3", data_directory.path)
    command("enroll", "--rename", "Jhon", "John")
    assert "snapshot-format-2.sqlite3" in find_files_with("Jhon", data_directory.path)
    command(*FORGET, "John")
    for text in "Jhon", "jhon", "John", "john":
        assert not find_files_with(text, data_directory.path)


def test_forget_erases_prints_kept_for_undo(data_directory, command):
    for name in "Annika", "Bob":
        store_voice(data_directory, name)
    command("enroll", "--rename", "Annika", "Bob")
    command(*FORGET, "Bob")
    assert not find_files_with("voice_print", data_directory.path)
    assert not find_files_with("Annika", data_directory.path)


def test_forget_deletes_print_of_killed_enrolment(data_directory, command):
    script = (
        "import os, sys; from pathlib import Path; from tests.home.people.prints import *; "
        "from edge_ser.home.system.data_directory import *; "
        "os.fsync = lambda _: os.kill(os.getpid(), 9); "
        "store_voice(DataDirectory(Path(sys.argv[1])), 'Annika')"
    )
    process = subprocess.run([sys.executable, "-c", script, data_directory.path], timeout=120)
    assert process.returncode == -signal.SIGKILL
    assert find_files_with("Annika", data_directory.path)
    command(*FORGET, "Annika", status=1)  # She was never enrolled.
    assert not find_files_with("Annika", data_directory.path)


def test_forget_deletes_copied_print(data_directory, command):
    path = store_voice(data_directory, "Annika")
    shutil.copy(path, path.with_stem(f"{path.stem} (copy)"))
    command(*FORGET, "Annika")
    assert not find_files_with("Annika", data_directory.path)


def test_forget_keeps_events_until_erased(data_directory, command):
    store_voice(data_directory, "Annika")
    store_speaker(data_directory, "Annika")
    command("enroll", "--forget", "Annika", "--no-erase-events")
    assert [person[3:] for person in list_people(data_directory)] == [(False, 1)]
    command(*FORGET, "Annika")
    assert not find_files_with("Annika", data_directory.path)


def test_forget_describes_later_speech(data_directory, command):
    for name in "Ann", "Bob":
        store_voice(data_directory, name)
    assert "count as another voice" in command(*FORGET, "Ann").stdout
    assert "every voice counts as the household's" in command(*FORGET, "Bob").stdout


def test_forget_purges_broker_with_listener_stopped(
    data_directory, command, fake_home, broker, speech_file, tmp_path
):
    (settings := tmp_path / "settings.yaml").write_text(json.dumps({"mqtt": broker.settings}))
    command("enroll", "Annika", speech_file)
    client = broker.subscribe()
    with fake_home(mqtt=MqttSettings(**broker.settings)) as home:
        home.play("Home", speech_file)
        wait_until(lambda: any('"speaker":"Annika"' in text for _, text in client.messages))
    assert "Annika" in str(read_retained(broker))
    command(*FORGET, "Annika", "--settings", settings)
    assert "annika" not in str(read_retained(broker)).lower()
    assert not find_files_with("nnika", data_directory.path)


def test_erase_snapshot_without_history(data_directory, command):
    data_directory.create()
    shutil.copy(RELEASE_0_4 / "history.sqlite3", data_directory.path)
    read_records(data_directory)  # The upgrade takes a snapshot.
    data_directory.history.unlink()
    erased = command("history", "--erase", "--yes", "--speaker", "jhon")
    assert erased.stdout == "Events erased: 2.\n"
    assert not find_files_with("Jhon", data_directory.path)


def test_erase_with_token_keeps_later_events(data_directory, editor):
    now_ms = get_time_ms()
    ranges = [TimeRange(now_ms - DAY_MS, now_ms + DAY_MS)]
    store_events(data_directory, now_ms - HOUR_MS, (0,), (10,))
    preview = editor.preview_erasure(ranges)
    store_events(data_directory, now_ms - 3000, (0,), listening_s=3)  # In flight at the preview.
    assert editor.erase_events(ranges, token=preview.token) == preview.event_count == 2
    assert editor.erase_events(ranges, token=preview.token) == 0
    assert len(read_records(data_directory)) == 1


@pytest.mark.parametrize("change", ["range", "speaker", "events", "token"])
def test_erase_with_token_refuses_change(data_directory, editor, change):
    store_speaker(data_directory, "Ann")
    ranges, selection = parse_ranges("2027-01-04", "2027-01-04"), Selection("Ann")
    token = editor.preview_erasure(ranges, selection).token
    if change == "range":
        ranges = parse_ranges("2027-01-01", "2027-01-04")
    elif change == "speaker":
        selection = Selection()
    elif change == "events":
        store_speaker(data_directory, "Ann")
    else:
        token = "1_2"
    with pytest.raises(EdgeSerError, match="nothing was erased"):
        editor.erase_events(ranges, selection, token)
    assert read_records(data_directory)
