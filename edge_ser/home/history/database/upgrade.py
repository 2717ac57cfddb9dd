"""Upgrading a history to the current format, after taking a snapshot of it."""

import logging
import math
import random
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from edge_ser.home.history.database import (
    BUSY_TIMEOUT_S,
    HistoryError,
    connect,
    connect_temporary,
    is_busy,
)
from edge_ser.home.history.database.copying import copy_database, delete_abandoned_copies
from edge_ser.home.history.database.migrations import FORMAT_VERSION, get_format_version, migrate
from edge_ser.home.system import systemd
from edge_ser.home.system.data_directory import DataDirectory

_PROGRESS_STEPS = 1_000_000
# In units of the history's size: 1 for the snapshot, 1 for the copy of the events, 2 for the log.
_FREE_SPACE_FACTOR = 4.5

log = logging.getLogger(__name__)


def connect_current(directory: DataDirectory) -> sqlite3.Connection:
    """Open the history for writing, and create or upgrade it if necessary."""
    directory.touch(directory.history)
    connection = connect(directory.history)
    if get_format_version(connection) < FORMAT_VERSION:
        connection.close()
        _upgrade_history(directory)
        connection = connect(directory.history)
    connection.execute("PRAGMA journal_mode = WAL")  # A copy, such as a backup, is not in WAL mode.
    return connection


def open_upgraded_copy(connection: sqlite3.Connection) -> sqlite3.Connection:
    """Return a temporary copy in the current format, to read a file that must not change."""
    copy = connect_temporary()
    connection.backup(copy)
    migrate(copy)
    return copy


def list_snapshots(directory: DataDirectory) -> list[Path]:
    """Return the copies that were taken before upgrades, the oldest format first."""
    paths = directory.path.glob("snapshot-format-*.sqlite3")
    return sorted(paths, key=lambda path: (len(path.name), path))


def report_progress(connection: sqlite3.Connection) -> None:
    """Notify systemd during long statements, so that its watchdog does not kill the process."""
    message = "WATCHDOG=1\nEXTEND_TIMEOUT_USEC=180000000"
    connection.set_progress_handler(lambda: systemd.notify(message), _PROGRESS_STEPS)


def _upgrade_history(directory: DataDirectory) -> None:
    # The exclusive lock ensures that nothing is written between the snapshot and the migration,
    # and that no listener of an earlier release has the file open.
    deadline_s = time.monotonic() + BUSY_TIMEOUT_S
    while True:
        try:
            with closing(connect(directory.history, exclusive=True, timeout_s=0)) as connection:
                # A new file gets small pages: each event rewrites several, which wears an SD card.
                connection.executescript("PRAGMA page_size = 1024; BEGIN EXCLUSIVE; COMMIT")
                report_progress(connection)
                if 0 < get_format_version(connection) < FORMAT_VERSION:
                    _take_snapshot(directory, connection)
                migrate(connection)
                connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not is_busy(error) or time.monotonic() > deadline_s:
                raise
        time.sleep(random.uniform(0.01, 0.1))  # The jitter separates concurrent attempts.
        with closing(connect(directory.history)) as connection:
            if get_format_version(connection) == FORMAT_VERSION:  # Another process upgraded it.
                return


def _take_snapshot(directory: DataDirectory, connection: sqlite3.Connection) -> None:
    path = directory.path / f"snapshot-format-{get_format_version(connection)}.sqlite3"
    with suppress(HistoryError):
        delete_abandoned_copies(directory)  # Each interrupted upgrade leaves one.
    required_bytes = directory.history.stat().st_size * _FREE_SPACE_FACTOR
    if shutil.disk_usage(directory.path).free < required_bytes:
        raise HistoryError(
            f"{directory.history}: upgrading it needs {math.ceil(required_bytes / 1e6)} MB of free "
            "space; free some space on the disk"
        )
    log.info("upgrading the history, which can take minutes for years of events")
    with copy_database(connection, path, directory) as temporary_path:
        directory.chown_to_owner(temporary_path)
