"""Speakers, sounds, media, marks and rooms, in summaries and exports."""

import csv
import itertools

import pytest

from edge_ser.home.history.recent import RecentEvents
from edge_ser.home.history.records import OTHER, Selection
from edge_ser.home.history.store import open_history
from edge_ser.home.history.totals import recount
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.local_time import ALL_TIME, MINUTE_MS, parse_range

from ..samples import make_record, make_session, parse_json_lines, read_records, store_events

EVENING = (
    (0, "neutral", 1),
    (100, "angry", 2, {"speaker": "Ann", "level_dbfs": -31.5}),
    (200, "neutral", 4, {"speaker": "=Ben", "media_playing": True, "sound": "laughter"}),
    (300, "angry", 8, {"speaker": OTHER}),
    (400, "angry", 16, {"speaker": OTHER, "media_playing": True}),
    (500, "angry", 32, {"media_playing": True}),
    (600, "no_speech", 3, {"sound": "laughter"}),
    (700, "no_speech", 3, {"sound": "scream", "media_playing": True}),
)
ANN = "--from", "2027-01-04T19:01", "--to", "2027-01-04T19:02"


@pytest.fixture
def evening(data_directory):
    store_events(data_directory, "2027-01-04T19:00", *EVENING)


@pytest.mark.parametrize(
    ("arguments", "seconds", "sounds"),
    [
        ([], (7, 8, 48), {"laughter": 2}),
        (["--speaker", "Ann"], (2, 8, 0), {}),
        (["--speaker", OTHER], (8, 0, 16), {}),
        (["--all"], (63, 0, 0), {"laughter": 2, "scream": 1}),
    ],
)
def test_daily_excluded_speech(history, evening, arguments, seconds, sounds):
    (day,) = parse_json_lines(history("--daily", "--json", *arguments))
    assert (day["speech_s"], day["other_voices_s"], day["set_aside_s"]) == seconds
    assert day["sounds"] == sounds


def test_tables_speakers_and_sounds(history, evening, caplog):
    process = history()
    header, *lines = (line.split() for line in process.stdout.splitlines())
    assert header[-2:] == ["speaker", "sound"]
    assert [line[-2:] for line in lines] == [
        *(["-", "-"], ["Ann", "-"], ["=Ben", "laughter"], ["-", "laughter"])
    ]
    assert "other voices: 0.1 min" in caplog.text
    assert "set aside as media: 0.8 min" in caplog.text
    assert len(history("--all").stdout.splitlines()) == 1 + len(EVENING)
    day = dict(zip(*map(str.split, history("--daily").stdout.splitlines()), strict=True))
    assert (day["other_voices_min"], day["laughter"]) == ("0.13", "2")


def test_export_speaker_level_and_sound(history, evening):
    table = list(csv.DictReader(history("--csv").stdout.splitlines()))
    assert [row["speaker"] for row in table] == ["", "Ann", "'=Ben", OTHER, OTHER, "", "", ""]
    assert (table[1]["level_dbfs"], table[1]["length_s"]) == ("-31.5", "2.0")
    assert table[6]["sound"] == "laughter"
    assert len(parse_json_lines(history("--json", "--speaker", OTHER))) == 2


def test_mark_and_unmark_time_range(data_directory, history, evening):
    before = history("--daily", "--json").stdout
    for _ in range(2):
        assert history("--mark", "television", *ANN).stdout == "Events marked: 1.\n"
    (day,) = parse_json_lines(history("--daily", "--json"))
    assert (day["speech_s"], day["set_aside_s"], day["shares"]["angry"]) == (5, 50, 0)
    with open_history(data_directory) as opened:
        (mark,) = opened.get_marks(ALL_TIME)
    assert mark.range == read_records(data_directory)[1].range
    assert (mark.kind, mark.speakers) == ("television", ("Ann",))
    assert history("--unmark", *ANN).stdout == "Events unmarked: 1.\n"
    assert history("--daily", "--json").stdout == before


def test_marks_erased_and_restored(data_directory, history, evening, tmp_path):
    history("--mark", "wrong", *ANN)
    history("--backup", tmp_path / "backup")
    for arguments, marks in (
        (("--erase", "--yes", *ANN), 0),
        (("--restore", tmp_path / "backup", "--include-erased"), 1),
    ):
        history(*arguments)
        with open_history(data_directory) as opened:
            assert len(opened.get_marks(ALL_TIME)) == marks


def test_selection_consistent_in_sql_totals_and_memory(data_directory, recognizer):
    start_ms = get_time_ms() - 30 * MINUTE_MS
    store_events(
        data_directory, start_ms, *EVENING, (800, "angry", 64, {"speaker": "Ann", "mark": "wrong"})
    )
    store_events(data_directory, start_ms, *EVENING[:4], room="Hall")
    recent = RecentEvents(data_directory)
    with open_history(data_directory) as history:
        counted = history.execute("SELECT * FROM totals").fetchall()
        recount(history.connection, ALL_TIME)
        assert history.execute("SELECT * FROM totals").fetchall() == counted
        for choice in itertools.product([None, "Ann", OTHER], [None, "Hall"], [False, True]):
            selection = Selection(*choice)
            selected = list(filter(selection.matches, history.iter_records(ALL_TIME)))
            assert list(history.iter_records(ALL_TIME, selection)) == selected
            speech_s = sum(one.end_s - one.start_s for one in selected if one.is_speech)
            assert (
                history.read_totals([ALL_TIME], selection)[0].speech_ms.total() == 1000 * speech_s
            )
            assert (
                sum(history.sum_speech_by_quarter(ALL_TIME, selection).values()) == 1000 * speech_s
            )
            assert recent.summarize([], recognizer.model, selection)["speech_s"] == speech_s


def test_totals_normalize_attribute_scales(data_directory):
    unit, rated = (make_session("2027-01-04", attributes=("arousal", "valence")) for _ in range(2))
    rated.scales = {"arousal": (1, 7), "valence": (1, 7)}
    events = make_record(unit, 0, length_s=1), make_record(rated, 5, length_s=3)
    events[0].attributes = {"arousal": -0.6, "valence": 0.2}
    events[1].attributes = {"arousal": 7, "valence": 4}
    with open_history(data_directory) as history:
        history.add(events, [])
        (totals,) = history.read_totals([parse_range("2027-01-04", "2027-01-04")])
    assert (totals.arousal, totals.valence) == pytest.approx((0.6, 0.05))
