"""Attributing sounds without speech to the speaker of the adjoining turn."""

import pytest

from edge_ser.home.history.records import OTHER, Selection
from edge_ser.home.history.store import open_history
from edge_ser.home.system.local_time import ALL_TIME
from tests.home.samples import (
    make_record,
    make_session,
    parse_json_lines,
    read_records,
    store_events,
)

LAUGHTER = 10, "no_speech", 2, {"sound": "laughter", "is_source_unknown": True}


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ({7: "Ann"}, "Ann"),
        ({7: OTHER}, OTHER),
        ({13: "Ann"}, "Ann"),
        ({7: OTHER, 13: "Ann"}, OTHER),
        ({2: "Bob", 13: "Ann"}, "Ann"),
        ({6: "Ann", 14: "Ann"}, None),
    ],
)
def test_add_attributes_sound_to_adjoining_turn(data_directory, turns, expected):
    session = make_session("2027-01-04T19:00")
    events = [
        LAUGHTER,
        *((start_s, "neutral", 2, {"speaker": turns[start_s]}) for start_s in turns),
    ]
    with open_history(data_directory) as history:
        for event in sorted(events):  # One at a time, as the listener does.
            history.add([make_record(session, *event)], [])
        (sound,) = (record for record in history.iter_records(ALL_TIME) if record.sound)
        (totals,) = history.read_totals([ALL_TIME])
    assert (sound.speaker, sound.is_source_unknown) == (expected, expected is None)
    assert totals.sounds.total() == (expected == "Ann")
    assert totals.unknown_sounds.total() == (expected is None)


def test_add_ignores_turn_in_other_room(data_directory):
    store_events(data_directory, "2027-01-04", (7, "neutral", 2, {"speaker": "Ann"}), room="Hall")
    store_events(data_directory, "2027-01-04", LAUGHTER)
    assert read_records(data_directory)[1].is_source_unknown


@pytest.mark.parametrize("arguments", [[], ["--speaker", "Ann"]])
def test_history_shows_unknown_sounds_apart(data_directory, history, caplog, arguments):
    store_events(data_directory, "2027-01-04", (0, "neutral", 2, {"speaker": "Ann"}), LAUGHTER)
    (day,) = parse_json_lines(history("--daily", "--json", *arguments))
    assert (day["sounds"], day["unknown_sounds"]) == ({}, {"laughter": 1})
    assert "unknown_laughter" in history("--daily", *arguments).stdout
    history(*arguments)
    assert "sounds of unknown source: 1" in caplog.text


def test_selection_sounds_only(data_directory):
    turns = [(s, "neutral", 1, {"speaker": name, "sound": sound}) for s, name, sound in (
        (0, "Ann", None), (20, "Ann", "crying"), (30, "Bob", "scream"))]  # fmt: skip
    store_events(data_directory, "2027-01-04", LAUGHTER, *turns)
    selection = Selection("ann", sounds_only=True)
    with open_history(data_directory) as history:
        records = list(history.iter_records(ALL_TIME, selection))
    assert [record.sound for record in records] == ["laughter", "crying"]
    assert records == list(filter(selection.matches, read_records(data_directory)))
