"""Serializing transactions and checkpoints, against SQLite's WAL-reset bug."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from edge_ser.home.history.database import HistoryError, checkpoint, transaction
from edge_ser.home.history.database import connection as connection_module
from edge_ser.home.history.erasure import erase
from edge_ser.home.history.store import open_history
from edge_ser.home.system.local_time import parse_range
from tests.home.history.files import run_query
from tests.home.samples import make_record, make_session, read_records, store_events


def test_checkpoint_waits_for_transaction(data_directory, monkeypatch):
    monkeypatch.setattr(connection_module, "BUSY_TIMEOUT_S", 0)
    with open_history(data_directory) as writer, open_history(data_directory) as other:
        with transaction(writer.connection), pytest.raises(HistoryError, match="another writer"):
            checkpoint(other.connection, "PASSIVE")  # SQLite alone would allow it.
        assert checkpoint(other.connection, "PASSIVE")


def test_erase_concurrent_with_writer(data_directory):
    store_events(data_directory, "2027-01-04", *((index,) for index in range(100)))
    session = make_session("2027-01-05")

    def erase_in_parts():
        for second in range(1, 21):
            erase(data_directory, parse_range("2027-01-04", f"2027-01-04T00:00:{second:02}"))

    with ThreadPoolExecutor(1) as pool, open_history(data_directory) as history:
        erasing = pool.submit(erase_in_parts)
        for index in range(50):
            history.add([make_record(session, index)], [])
        erasing.result(timeout=120)
    assert len(read_records(data_directory)) == 80 + 50
    assert run_query(data_directory.history, "PRAGMA integrity_check") == [("ok",)]


def test_connect_read_only_creates_no_file(tmp_path):
    """SQLite 3.40, which Raspberry Pi OS 12 has, creates a missing `immutable` file."""
    with pytest.raises(sqlite3.OperationalError):
        connection_module.connect_read_only(tmp_path / "history.sqlite3")
    assert not list(tmp_path.iterdir())
