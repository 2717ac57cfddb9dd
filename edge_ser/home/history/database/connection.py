"""Connections, transactions and checkpoints."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from edge_ser.home.history.database.errors import (
    DamagedHistoryError,
    HistoryError,
    NewerHistoryError,
    is_busy,
)
from edge_ser.home.history.database.migrations import APPLICATION_ID, FORMAT_VERSION

BUSY_TIMEOUT_S = 3
_LOCK_POLL_S = 0.001
_FILE_SUFFIXES = "-wal", "-shm", "-journal", ""

_PRAGMAS = """
PRAGMA synchronous = FULL; -- A commit survives a power failure.
PRAGMA secure_delete = ON; -- Deleted content is overwritten with zeros.
PRAGMA cache_size = 500; -- Each web thread has its own cache, on top of the system's.
"""


def connect(
    path: Path, options: str = "mode=rw", exclusive: bool = False, timeout_s: float = BUSY_TIMEOUT_S
) -> sqlite3.Connection:
    """Open a history of this or an earlier format, or an empty file.

    Args:
        options: SQLite's URI parameters.
        exclusive: Whether to lock out all other connections.
        timeout_s: How long to wait for another connection's lock.

    Raises:
        DamagedHistoryError: The file is another application's database.
        NewerHistoryError: Its format is above FORMAT_VERSION.
    """
    connection = sqlite3.connect(
        f"{path.absolute().as_uri()}?{options}",
        timeout=timeout_s,
        isolation_level=None,
        check_same_thread=False,  # A caller that shares it between threads holds a lock.
        uri=True,
    )
    try:
        if exclusive:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        application_id, version, table_count = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_schema) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if (table_count or version) and application_id != APPLICATION_ID:
            raise DamagedHistoryError(f"{path}: not an edge-ser history; check the path")
        if version > FORMAT_VERSION:
            raise NewerHistoryError(
                f"{path}: has format {version}, but this release reads up to {FORMAT_VERSION}; "
                "upgrade edge-ser"
            )
        connection.executescript(_PRAGMAS)
    except BaseException:
        connection.close()
        raise
    return connection


def connect_read_only(path: Path, may_checkpoint: bool = False) -> sqlite3.Connection:
    """Open a history for reading, even on a full or read-only disk.

    Args:
        may_checkpoint: Whether the last connection to close may remove the write-ahead log.
    """
    try:
        return connect(path, "mode=rw" if may_checkpoint else "mode=ro")
    except sqlite3.OperationalError as error:
        if is_busy(error):
            raise
    # The log's index can't be created, so no writer has the file open either.
    log_path = path.with_name(f"{path.name}-wal")
    if log_path.exists() and log_path.stat().st_size:
        return connect(path, "mode=ro&vfs=unix-none", exclusive=True)  # The index is in memory.
    return connect(path, "mode=ro&immutable=1")


def connect_temporary() -> sqlite3.Connection:
    """Open an empty database in an unlinked file, of which a kill leaves nothing."""
    connection = sqlite3.connect("", isolation_level=None, uri=True)
    connection.execute("PRAGMA cache_size = -32000")  # Up to 32 MB, it stays in memory.
    connection.execute("PRAGMA secure_delete = ON")
    return connection


def rename_database(path: Path, target: Path) -> None:
    """Rename a closed database, with its log and journal files."""
    for suffix in _FILE_SUFFIXES:
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{target}{suffix}")


def delete_database(path: Path) -> None:
    """Delete a closed database, with its log and journal files."""
    for suffix in _FILE_SUFFIXES:
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def check_integrity(connection: sqlite3.Connection) -> None:
    """Read the whole file, and raise `sqlite3.DatabaseError` if it is corrupt."""
    if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
        raise sqlite3.DatabaseError("it fails the integrity check")


@contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    """Commit the block's changes, or roll them back if it raises. Every write must use this."""
    with _lock_writers(connection), connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def checkpoint(connection: sqlite3.Connection, mode: Literal["PASSIVE", "TRUNCATE"]) -> bool:
    """Copy the write-ahead log into the database. Return False if a reader blocked that."""
    with _lock_writers(connection):
        return not connection.execute(f"PRAGMA wal_checkpoint({mode})").fetchall()[0][0]


@contextmanager
def _lock_writers(connection: sqlite3.Connection) -> Iterator[None]:
    """Serialize transactions and checkpoints, across threads and processes.

    SQLite before 3.51.3 can corrupt a database if one connection checkpoints while another commits
    (the "WAL-reset bug"). Automatic checkpoints run inside COMMIT, so the lock covers them too.
    It is on the directory, because closing a descriptor of the database would drop SQLite's locks.
    """
    (path,) = connection.execute(
        "SELECT CAST(file AS BLOB) FROM pragma_database_list WHERE name = 'main'"
    ).fetchall()[0]
    if not path:  # A temporary database has only one connection.
        yield
        return
    descriptor = os.open(Path(os.fsdecode(path)).parent, os.O_RDONLY)
    try:
        deadline_s = time.monotonic() + BUSY_TIMEOUT_S
        while not _try_lock(descriptor):
            if time.monotonic() > deadline_s:
                raise HistoryError(
                    f"{os.fsdecode(path)}: locked by another writer for over {BUSY_TIMEOUT_S} s; "
                    "try again"
                )
            time.sleep(_LOCK_POLL_S)
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
