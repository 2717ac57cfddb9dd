import shutil
import signal
import subprocess
import sys

import pytest

from edge_ser.errors import EdgeSerError
from edge_ser.home.history import erasure
from edge_ser.home.history.database import rows as rows_module
from edge_ser.home.history.database.copying import copy_database
from edge_ser.home.history.database.upgrade import list_snapshots
from edge_ser.home.history.erasure import erase
from edge_ser.home.history.retention import erase_expired
from edge_ser.home.history.store import open_history
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.local_time import (
    ALL_TIME,
    DAY_MS,
    MINUTE_MS,
    parse_range,
    parse_ranges,
    parse_time_ms,
)

from ..samples import parse_json_lines, read_records, store_events
from .files import RELEASE_0_3, damage_table, find_files_with, install_release, run_query

ERASE = "--erase", "--yes", "--from", "2027-01-04T10:10", "--to", "2027-01-04T10:20"


@pytest.fixture
def secret(data_directory):
    store_events(data_directory, "2027-01-04T10:00", (0,), (600, "secret"), (1199,), (1200,))


def test_erase_time_range(data_directory, history, secret):
    question = history("--erase", *ERASE[2:], status=1).stderr
    assert "Erase 2 events from 2027-01-04 10:10 to 2027-01-04 10:20" in question
    assert "--yes" in question
    assert "both --from and --to" in history("--erase", "--yes", status=1).stderr
    assert len(read_records(data_directory)) == 4
    with open_history(
        data_directory
    ):  # As a running listener would, this keeps the log from going away.
        assert history(*ERASE).stdout == "Events erased: 2.\n"
        assert not find_files_with("secret", data_directory.path)
    assert [record.start_s for record in read_records(data_directory)] == [0, 1200]
    (day,) = parse_json_lines(history("--daily", "--json"))
    assert (day["events"], day["listening_s"]) == (2, 3000)


def test_erase_blocked_by_reader(data_directory, history, secret, monkeypatch):
    monkeypatch.setattr(erasure, "READER_TIMEOUT_S", 0)
    with open_history(data_directory) as reader:
        reader.execute("BEGIN")
        assert reader.count_events(ALL_TIME) == 4
        assert "erase again" in history(*ERASE, status=1).stderr
        reader.execute("COMMIT")
        history(*ERASE)
        assert not find_files_with("secret", data_directory.path)


def test_erase_damaged_copy(data_directory, history, secret):
    damaged = shutil.copy(data_directory.history, data_directory.path / "damaged-1-history.sqlite3")
    damage_table(damaged, "spans")
    (data_directory.path / "damaged-2-history.sqlite3").write_bytes(b"a secret" * 1000)
    history(*ERASE)
    assert not find_files_with("secret", data_directory.path)
    assert run_query(
        data_directory.path / "salvaged-1-history.sqlite3", "SELECT count(*) FROM events"
    ) == [(2,)]


def test_erase_temporary_file_of_killed_backup(data_directory, history, secret, tmp_path):
    (other_directory := tmp_path / "stick").mkdir()
    kill = "import os; os.fsync = lambda _: os.kill(os.getpid(), 9); import edge_ser.__main__"
    for target in other_directory, data_directory.path:
        arguments = "history", "--data-dir", data_directory.path, "--backup", target / "backup"
        assert (
            subprocess.run([sys.executable, "-c", kill, *arguments]).returncode == -signal.SIGKILL
        )
    assert find_files_with("secret", other_directory)
    history(*ERASE)
    assert not find_files_with("secret", data_directory.path, other_directory)
    assert {file.name for file in data_directory.path.iterdir()} == {
        "history.sqlite3",
        "erasures.jsonl",
    }


def test_erase_keeps_backup_in_progress(data_directory, secret, tmp_path):
    with (
        open_history(data_directory) as one,
        copy_database(one.connection, tmp_path / "backup", data_directory),
    ):
        erase(data_directory, parse_range("2020-01-01", "2020-01-02"))
    assert run_query(tmp_path / "backup", "SELECT count(*) FROM events") == [(4,)]


def test_erase_snapshot(data_directory):
    install_release(RELEASE_0_3, data_directory)
    for age_days in range(3):
        store_events(data_directory, get_time_ms() - age_days * DAY_MS, (0,))
    (snapshot,) = list_snapshots(data_directory)
    counts = "SELECT (SELECT count(*) FROM events), count(*), (SELECT sum(events) FROM totals)"
    assert erase(data_directory, parse_range("2026-12-03", "2026-12-03")) == 6
    assert run_query(snapshot, f"{counts} FROM attributes") == [(6, 3, 6)]
    erase_expired(data_directory, 1)
    assert run_query(snapshot, f"{counts} FROM attributes") == [(0, 0, None)]


def test_erase_speaker_keeps_listening_time(data_directory, history, caplog):
    events = [(n, "neutral", 1, {"speaker": name}) for n, name in enumerate(["Annika", "Ben"] * 2)]
    store_events(data_directory, "2027-01-04T10:00", *events)
    assert history("--erase", "--speaker", "Anna", "--yes").stdout == "Events erased: 0.\n"
    assert "it has 'Annika', 'Ben'" in caplog.text
    assert history("--erase", "--speaker", "annika", "--yes").stdout == "Events erased: 2.\n"
    assert not find_files_with("Annika", data_directory.path)
    (day,) = parse_json_lines(history("--daily", "--json"))
    assert (day["events"], day["listening_s"]) == (2, 3600)


def test_erase_room(data_directory, history, secret):
    store_events(data_directory, "2027-01-04T10:00", (600,), room="Hall")
    assert history(*ERASE, "--room", "Kitchen").stdout == "Events erased: 2.\n"
    days = parse_json_lines(history("--daily", "--by-room", "--json"))
    assert [(day["events"], day["listening_s"]) for day in days] == [(1, 3600), (2, 3000)]


def test_erase_interrupted(data_directory, history, monkeypatch):
    store_events(
        data_directory, "2027-01-04", *((n * 43_200,) for n in range(12)), listening_s=6 * 86_400
    )
    monkeypatch.setattr(rows_module, "_BATCH_EVENTS", 4)
    monkeypatch.setattr(rows_module, "_PAUSE_S", "interrupt")
    with pytest.raises(TypeError):
        erase(data_directory, ALL_TIME)
    days = parse_json_lines(history("--daily", "--json"))
    assert [(day["events"], day["listening_s"]) for day in days] == [(2, 86_400)] * 4


def test_erase_repeated_hour(data_directory, history):
    store_events(
        data_directory, "2027-10-31T01:00", *((minute * 60,) for minute in range(5, 240, 10))
    )
    history("--erase", "--yes", "--from", "2027-10-31T02:00", "--to", "2027-10-31T02:59")
    assert {row["time"][11:13] for row in parse_json_lines(history("--json"))} == {"01", "03"}
    assert len(read_records(data_directory)) == 12


@pytest.mark.parametrize(
    ("first", "last", "minutes"),
    [
        ("02:10", "02:20", [(130, 140), (190, 200)]),
        ("01:00", "02:00", [(60, 120)]),
        ("01:00", "02:30", [(60, 150), (180, 210)]),
        ("02:30", "04:00", [(150, 180), (210, 300)]),
        ("02:10+01:00", "02:20+01:00", [(190, 200)]),
        ("02:20", "02:10", None),
    ],
)
def test_parse_ranges_repeated_hour(first, last, minutes):
    times, midnight_ms = (f"2027-10-31T{first}", f"2027-10-31T{last}"), parse_time_ms("2027-10-31")
    if not minutes:
        with pytest.raises(EdgeSerError, match="earlier time first"):
            parse_ranges(*times)
        return
    ranges = parse_ranges(*times)
    assert [tuple((ms - midnight_ms) / MINUTE_MS for ms in one) for one in ranges] == minutes
