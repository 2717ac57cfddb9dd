"""Renaming, merging, moving and undoing."""

import random
import shutil

import pytest

from edge_ser.errors import EdgeSerError
from edge_ser.home.history.aggregates import recount
from edge_ser.home.history.records import OTHER, Record, Selection, Span
from edge_ser.home.history.store import open_history
from edge_ser.home.people.editor import HouseholdEditor
from edge_ser.home.people.roster import list_people
from edge_ser.home.people.voices import read_voices
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.local_time import ALL_TIME, MINUTE_MS
from tests.home.history.files import RELEASE_0_4, find_files_with
from tests.home.people.prints import store_voice
from tests.home.samples import make_session, parse_json_lines, read_records, store_events


def store_speakers(directory, *names, time="2027-01-04T10:00"):
    events = [(10 * index, "neutral", 2, {"speaker": name}) for index, name in enumerate(names)]
    store_events(directory, time, *events)


def read_speakers(directory):
    return [record.speaker for record in read_records(directory)]


def test_rename_keeps_id_and_print(data_directory, command):
    store_voice(data_directory, "Jhon")
    store_speakers(data_directory, "Jhon", "Ann", "Jhon")
    _, jhon = list_people(data_directory)
    assert command("enroll", "--rename", "jhon", "John").stdout == "Renamed Jhon to John.\n"
    assert read_speakers(data_directory) == ["John", "Ann", "John"]
    assert list_people(data_directory)[1] == jhon._replace(name="John")
    assert [voice.name for voice in read_voices(data_directory).voices] == ["John"]


def test_rename_case_only(data_directory, editor):
    store_voice(data_directory, "ann")
    editor.rename_person("ann", "Ann")
    assert [voice.name for voice in read_voices(data_directory).voices] == ["Ann"]
    editor.undo_correction()
    assert [voice.name for voice in read_voices(data_directory).voices] == ["ann"]


@pytest.mark.parametrize(
    ("old_name", "new_name", "message"),
    [("Bob", "Rob", "nobody is named 'Bob'"), ("Ann", "Other", "other"), ("Ann", " ", "1 to 40")],
)
def test_rename_invalid_name(data_directory, command, old_name, new_name, message):
    store_speakers(data_directory, "Ann")
    assert message in command("enroll", "--rename", old_name, new_name, status=1).stderr
    assert read_speakers(data_directory) == ["Ann"]


def test_rename_frees_old_name(data_directory, editor):
    store_speakers(data_directory, "Ann")
    editor.rename_person("Ann", "Grandma")
    store_speakers(data_directory, "Ann", time="2027-01-05")
    assert editor.erase_events([ALL_TIME], Selection("Ann")) == 1
    assert read_speakers(data_directory) == ["Grandma"]


def test_merge_combines_events_and_prints(data_directory, command):
    store_voice(data_directory, "Jhon", (1.0, 0.0))
    store_voice(data_directory, "John", (0.0, 1.0))
    store_speakers(data_directory, "Jhon", "John")
    assert command("enroll", "--rename", "Jhon", "john").stdout == "Merged Jhon into John.\n"
    assert [person[1::3] for person in list_people(data_directory)] == [("John", 2)]
    (voice,) = read_voices(data_directory).voices
    assert (voice.speech_s, voice.voice_print) == (80, pytest.approx((0.707, 0.707), abs=1e-3))
    (day,) = parse_json_lines(command("history", "--daily", "--json", "--speaker", "John"))
    assert day["events"] == 2


def test_undo_merge_restores_both_people(data_directory, command):
    store_voice(data_directory, "Ann", (1.0, 0.0))
    store_voice(data_directory, "Bob", (0.0, 1.0))
    store_speakers(data_directory, "Ann", "Bob")
    before = list_people(data_directory), read_voices(data_directory)
    command("enroll", "--rename", "Ann", "Bob")
    assert command("enroll", "--undo").stdout == "Undone: Merged Ann into Bob.\n"
    assert (list_people(data_directory), read_voices(data_directory)) == before
    assert "no rename, merge or move" in command("history", "--undo", status=1).stderr


def test_undo_by_id(data_directory, editor):
    store_speakers(data_directory, "Ann")
    first, second = editor.rename_person("Ann", "Anna"), editor.rename_person("Anna", "Anne")
    with pytest.raises(EdgeSerError, match="later change first"):
        editor.undo_correction(first.id)
    assert editor.undo_correction(second.id) == second
    assert editor.undo_correction(second.id) is None
    assert read_speakers(data_directory) == ["Anna"]


def test_move_event_and_undo(data_directory, command):
    store_speakers(data_directory, "Ann", "Ann", "Bob")
    moved = command("history", "--move-to", "bob", "--event", "2027-01-04 10:00:10")
    assert moved.stdout == "Moved 1 event to Bob.\n"
    assert read_speakers(data_directory) == ["Ann", "Bob", "Bob"]
    command("history", "--undo")
    assert read_speakers(data_directory) == ["Ann", "Ann", "Bob"]


def test_move_to_unknown_person(data_directory, command):
    store_speakers(data_directory, "Ann")
    arguments = "history", "--move-to", "Anne", "--event", "2027-01-04 10:00:00"
    assert "the names are: 'Ann'" in command(*arguments, status=1).stderr


@pytest.fixture
def quarrel_during_programme(data_directory):
    """Ann is angry from 20:20 to 20:31, and other voices are cheerful from 20:00 to 20:59."""
    labels = "neutral", "angry", "happy"
    session = make_session("2027-01-04T20:00", labels)

    def make_records(speaker, label, starts_s):
        scores = dict.fromkeys(labels, 0.01) | {label: 0.98}
        return [Record(session, s, s + 2, label, 0.98, scores, speaker=speaker) for s in starts_s]

    records = make_records("Ann", "angry", range(1200, 1860, 6))
    records += make_records(OTHER, "happy", range(3, 3540, 6))
    with open_history(data_directory) as history:
        history.add(records, [Span(session, 0, 3600)])


def test_mark_episode_leaves_other_speakers(command, quarrel_during_programme):
    before = parse_json_lines(command("history", "--episodes", "--json"))
    assert [(one["label"], one["speakers"]) for one in before] == [("tense", ["Ann"])]
    command("history", "--mark", "television", "--episode", "2027-01-04T20:25", "--speaker", OTHER)
    assert parse_json_lines(command("history", "--episodes", "--json")) == before
    (marked,) = parse_json_lines(
        command("history", "--episodes", "--json", "--all", "--speaker", OTHER)
    )
    assert (marked["label"], marked["mark"]) == ("cheerful", "television")


def test_unmark_episode(data_directory, command, quarrel_during_programme):
    before = read_records(data_directory)
    for action in ["--mark", "wrong"], ["--unmark"]:
        assert "marked: 110." in command("history", *action, "--episode", "2027-01-04T20:20").stdout
    assert read_records(data_directory) == before


def test_move_episode_to_other(data_directory, command, quarrel_during_programme):
    command("history", "--move-to", OTHER, "--episode", "2027-01-04T20:20")
    assert set(read_speakers(data_directory)) == {OTHER}
    command("history", "--undo")
    assert read_speakers(data_directory).count("Ann") == 110


def test_rename_reaches_running_listener(data_directory, fake_home):
    store_speakers(data_directory, "Jhon", time=get_time_ms() - MINUTE_MS)
    with fake_home("Kitchen") as home:
        HouseholdEditor(data_directory, home.listener).rename_person("Jhon", "John")
        assert home.listener.get_status().latest_event["speaker"] == "John"


def test_restore_old_backup_after_rename(data_directory, command, berlin_timezone):
    shutil.copytree(RELEASE_0_4, data_directory.path)
    command("enroll", "--rename", "Jhon", "John")
    command("history", "--erase", "--yes", "--from", "2026-12-23", "--to", "2026-12-23T19:01")
    command("history", "--restore", RELEASE_0_4 / "backup.sqlite3", "--include-erased")
    assert [person[1::3] for person in list_people(data_directory)] == [("John", 2), ("ZOË", 8)]


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_match_model(data_directory, editor, seed):
    """After any edits, speakers match a list, aggregates match the events, and names are gone."""
    generator, names = random.Random(seed), [f"Resident-{letter}" for letter in "ABCDEF"]
    expected, undo_stack = generator.choices([*names[:4], OTHER], k=60), []
    store_speakers(data_directory, *expected)
    for _ in range(25):
        name = generator.choice(sorted({*expected} - {OTHER}) or [None])
        action = generator.choice(["rename", "move", "move", "undo", "undo", "erase"])
        if action == "undo" and undo_stack:
            editor.undo_correction()
            expected = undo_stack.pop()
        elif action == "rename" and name:
            editor.rename_person(name, new_name := generator.choice(names))
            undo_stack.append(expected)
            expected = [new_name if speaker == name else speaker for speaker in expected]
        elif action == "move" and name:
            records = read_records(data_directory)
            indices = generator.sample(range(len(records)), 1 + len(records) // 10)
            editor.move_events([records[index].key for index in indices], name)
            undo_stack.append(expected)
            expected = [name if index in indices else one for index, one in enumerate(expected)]
        elif action == "erase" and name:
            editor.forget_person(name, erase_events=True)
            expected, undo_stack = [speaker for speaker in expected if speaker != name], []
            assert not find_files_with(name, data_directory.path)
        assert read_speakers(data_directory) == expected
    with open_history(data_directory) as history:
        aggregates = history.read_totals([ALL_TIME]), sorted(history.get_score_moments(ALL_TIME))
        recount(history.connection, ALL_TIME)
        assert aggregates == (
            history.read_totals([ALL_TIME]),
            sorted(history.get_score_moments(ALL_TIME)),
        )
