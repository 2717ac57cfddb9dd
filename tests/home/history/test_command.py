import csv
import io
import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date, timedelta

import pandas as pd
import pytest

from edge_ser.home.history.export import export_events
from edge_ser.home.history.records import Record, Span
from edge_ser.home.history.store import open_history
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import (
    ALL_TIME,
    MINUTE_MS,
    format_iso,
    get_midnight_ms,
    parse_time_ms,
    to_local_datetime,
)
from tests.home.samples import make_record

from ..samples import make_session, parse_json_lines, read_records, store_events
from .files import run_query


def test_daily_shares_and_listening_time(data_directory, history):
    store_events(
        data_directory, "2027-01-04T10:00", (0, "neutral", 1), (5, "neutral", 1), (9, "angry", 6)
    )
    store_events(data_directory, "2027-01-05T23:30")
    store_events(data_directory, "2027-01-08T10:00", (0, "uncertain"))
    spoken, silent, after_midnight, off, last = parse_json_lines(history("--daily", "--json"))
    assert spoken["shares"] == {"neutral": 0.25, "angry": 0.75, "uncertain": 0}
    assert (spoken["events"], spoken["speech_s"], spoken["listening_s"]) == (3, 8, 3600)
    assert silent["listening_s"] == after_midnight["listening_s"] == 1800
    assert off["listening_s"] == off["speech_s"] == silent["speech_s"] == 0
    assert silent["shares"]["angry"] is None
    assert last["shares"]["uncertain"] == 1
    assert history("--daily").stdout.splitlines()[1].split() == [
        *("2027-01-04", "1.00", "0.13", "25", "75", "0")
    ]


@pytest.mark.parametrize(("day", "hours"), [("2027-03-28", 23), ("2027-10-31", 25)])
def test_daily_daylight_saving(data_directory, history, day, hours):
    store_events(
        data_directory, day, (hours * 3600 - 60,), (hours * 3600 + 60,), listening_s=30 * 3600
    )
    days = parse_json_lines(history("--daily", "--json"))
    assert [row["events"] for row in days] == [1, 1]
    assert days[0]["listening_s"] == hours * 3600
    hourly = parse_json_lines(history("--hourly", "--json", "--from", day, "--to", day))
    assert len({row["start"] for row in hourly}) == hours


@pytest.mark.parametrize("start", ["2027-03-28T01:50", "2027-10-31T02:50"])
def test_format_iso_daylight_saving(start):
    first_ms = parse_time_ms(start)
    for time_ms in range(first_ms, first_ms + 20 * MINUTE_MS, 4999):
        assert format_iso(time_ms) == to_local_datetime(time_ms).isoformat(timespec="milliseconds")


def test_export_all_events_escaped(data_directory, history):
    store_events(
        data_directory, "2027-01-04", *((3 * number,) for number in range(2100)), room="=1+1"
    )
    store_events(data_directory, "2027-01-05", (0, "room"), labels=("room", "@other"))
    assert len({row["time"] for row in parse_json_lines(history("--json"))}) == 2101
    table = list(csv.DictReader(io.StringIO(history("--csv").stdout)))
    assert len(table) == 2101
    assert (table[0]["room"], table[0]["neutral"], table[0]["'@other"]) == ("'=1+1", "0.5", "")
    assert (table[-1]["room"], table[-1]["scores.room"]) == ("Kitchen", "0.5")
    assert len(history().stdout.splitlines()) == 1 + 48


def test_export_closed_pipe(data_directory):
    store_events(data_directory, "2027-01-04", *((3 * number,) for number in range(2000)))
    command = (
        sys.executable,
        "-m",
        "edge_ser",
        "history",
        "--json",
        "--data-dir",
        data_directory.path,
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    "arguments", [("--from", "04/01/2027"), ("--from", "2027-01-05", "--to", "2027-01-04")]
)
def test_history_invalid_time(history, arguments):
    assert arguments[1] in history(*arguments, status=1).stderr


def test_history_newer_format(data_directory, history, cli, microphone):
    store_events(data_directory, "2027-01-04", (0,))
    with closing(sqlite3.connect(data_directory.history)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = data_directory.history.read_bytes()
    assert "upgrade edge-ser" in history(status=1).stderr
    assert "upgrade edge-ser" in cli("listen", "--data-dir", data_directory.path, status=1).stderr
    assert data_directory.history.read_bytes() == before


def test_create_page_size_and_journal_mode(data_directory):
    store_events(data_directory, "2027-01-04", (0,))
    assert run_query(
        data_directory.history, "SELECT * FROM pragma_page_size, pragma_journal_mode"
    ) == [(1024, "wal")]


def test_history_missing_creates_nothing(data_directory, history):
    assert history("--json").stdout == ""
    assert not data_directory.path.exists()


@pytest.mark.parametrize("arguments", [[], ["--daily"], ["--episodes"]])
def test_export_empty_csv(data_directory, history, arguments):
    store_events(data_directory, "2027-01-04", (0,))
    (header,) = history("--csv", "--from", "2030-01-01", *arguments).stdout.splitlines()
    assert header == history("--csv", *arguments).stdout.splitlines()[0]
    assert "local_time" in header


def test_export_pandas_daylight_saving(data_directory, history):
    store_events(data_directory, "2027-10-31T02:30", (0,), (3600,), room="Küche")
    events = pd.read_csv(io.StringIO(history("--csv").stdout))
    times = pd.to_datetime(events["time"], utc=True).dt.tz_convert("Europe/Berlin")
    assert times.diff()[1] == pd.Timedelta(hours=1)
    assert list(times.dt.hour) == [2, 2]
    assert set(events["room"]) == {"Küche"}


def test_episodes_marked_time_range(data_directory, history):
    scores = {"neutral": 0.02, "angry": 0.98}
    session = make_session("2027-01-01T19:41")
    records = [
        Record(session, s, s + 3, "angry", 0.98, scores, speaker="Ann") for s in range(0, 600, 5)
    ]
    with open_history(data_directory) as opened:
        opened.add(records, [Span(session, 0, 3600)])
    (episode,) = parse_json_lines(history("--episodes", "--json"))
    assert (episode["start"][:16], episode["end"][:16]) == ("2027-01-01T19:41", "2027-01-01T19:50")
    assert history("--episodes").stdout.split()[-1] == "Ann"
    assert (
        next(csv.DictReader(io.StringIO(history("--episodes", "--csv").stdout)))["speakers"]
        == "Ann"
    )
    history("--mark", "wrong", "--from", episode["start"], "--to", episode["end"])
    assert not parse_json_lines(history("--episodes", "--json"))
    assert parse_json_lines(history("--episodes", "--json", "--all"))[0]["mark"] == "wrong"


@pytest.mark.parametrize(
    "arguments",
    [
        ("--erase", "--yes", "--speaker", "", "--from", "2027-01-04", "--to", "2027-01-04"),
        ("--erase", "--yes", "--room", "Kitchen"),
        ("--mark", "wrong"),
        ("--backup", "copy", "--room", "Kitchen"),
        ("--by-room",),
        ("--move-to", "other"),
        ("--complete",),
        ("--erase", "--yes", "--speaker", "\udcff"),
        ("--weekly", "--from", "2027-01-01"),
        ("--mark", "wrong", "--episode", "2027-01-04T00:00"),
        ("--room", "Attic"),
    ],
)
def test_history_incompatible_options(data_directory, history, arguments):
    store_events(data_directory, "2027-01-04", (0,))
    before = read_records(data_directory)
    assert len(history(*arguments, status=1).stderr.splitlines()) == 1
    assert read_records(data_directory) == before


def test_edits_reach_running_listener(service_factory, history):
    service = service_factory()
    data_directory, start_ms = DataDirectory(service.data), get_time_ms() - 10 * MINUTE_MS
    store_events(
        data_directory,
        start_ms,
        (1, "angry", 2, {"speaker": "Ann"}),
        (60, "angry", 4),
        listening_s=99,
    )
    service.start().wait_until_listening()
    first = "--from", format_iso(start_ms), "--to", format_iso(start_ms + 10_000)
    for arguments, speech_s in (
        (("--mark", "wrong", *first), 4),
        (("--unmark", *first), 6),
        (("--erase", "--speaker", "Ann", "--yes"), 4),
    ):
        history(*arguments, data_directory=data_directory)
        assert service.get_status()["last_hour"]["speech_s"] == speech_s


def test_daily_listening_time_is_union_of_rooms(data_directory, history):
    store_events(data_directory, "2027-01-04", room="Hall", listening_s=20 * 3600)
    store_events(data_directory, "2027-01-04T10:00", room="Kitchen", listening_s=14 * 3600)
    assert parse_json_lines(history("--daily", "--json"))[0]["listening_s"] == 24 * 3600
    days = parse_json_lines(history("--daily", "--json", "--by-room"))
    assert [day["listening_s"] / 3600 for day in days] == [20, 14]


def test_weekly_gives_hours_listened(data_directory, history):
    yesterday_ms = get_midnight_ms(date.today() - timedelta(1))
    store_events(data_directory, yesterday_ms, (0,), listening_s=5 * 3600)
    summary = history("--weekly").stdout
    assert re.search(r"\b5 h", summary)
    assert parse_json_lines(history("--weekly", "--json")) == [{"summary": summary.strip()}]


@pytest.mark.parametrize("count", [0, 1, 501])
def test_export_json_array(data_directory, count):
    store_events(data_directory, "2027-01-04", *((3 * index,) for index in range(count)))
    with open_history(data_directory) as opened:
        assert len(json.loads("".join(export_events(opened, ALL_TIME, "json")))) == count


@pytest.mark.parametrize("view", [[], ["--json"], ["--daily", "--json"], ["--daily", "--csv"]])
def test_history_no_negative_zero(data_directory, history, view):
    session = make_session("2027-01-04", attributes=("arousal", "valence"))
    records = make_record(session, 0, length_s=1), make_record(session, 5, length_s=4)
    for record, valence in zip(records, (-0.001, -0.0), strict=True):
        record.attributes = {"arousal": 0.5, "valence": valence}
    with open_history(data_directory) as opened:
        opened.add(records, [Span(session, 0, 10)])
    assert not re.search(r"-0\.0+\b", history(*view).stdout)
