"""Writing a backup: a copy of the history, with a table of files from the data directory."""

import sqlite3
from contextlib import closing
from pathlib import Path

from edge_ser.errors import EdgeSerError
from edge_ser.home.history.database import (
    check_integrity,
    connect,
    connect_read_only,
    translate_errors,
)
from edge_ser.home.history.database.copying import copy_database
from edge_ser.home.history.database.rows import list_columns
from edge_ser.home.history.erasure_log import get_log_path
from edge_ser.home.system.data_directory import DataDirectory

COMPLETE_BACKUP_NOTICE = (
    "This backup holds biometric data: the residents' voice prints. It also holds the settings, "
    "with any passwords in them. Keep it private."
)
SETTINGS_NAME = "settings.yaml"


def write_backup(
    directory: DataDirectory,
    path: Path,
    complete: bool = False,
    settings_path: Path | None = None,
) -> None:
    """Copy the history, in its present format, and the erasure log to a new SQLite file.

    Args:
        complete: Whether to add the voice prints, the calibrations and the settings.
        settings_path: The settings file, if there is one.

    Raises:
        EdgeSerError: `path` exists, or a file can't be read or written.
    """
    if path.exists():
        raise EdgeSerError(f"{path}: exists already; name a new file for the backup")
    with (
        translate_errors(directory.history),
        closing(connect_read_only(directory.history, may_checkpoint=True)) as connection,
    ):
        check_integrity(connection)  # Any later database error is then the copy's.
        files = _read_files(directory, complete, settings_path)
        with (
            translate_errors(path),
            copy_database(connection, path, directory) as temporary_path,
            closing(connect(temporary_path)) as copy,
        ):
            copy.execute("PRAGMA journal_mode = OFF")  # A failed copy is deleted as a whole.
            # A history that is a renamed backup has the table already.
            copy.execute("DROP TABLE IF EXISTS files")
            copy.execute("CREATE TABLE files (name TEXT PRIMARY KEY, content BLOB NOT NULL)")
            copy.executemany("INSERT INTO files VALUES (?, ?)", files.items())


def read_backup_files(backup: sqlite3.Connection) -> dict[str, bytes]:
    """Return the content of each file in a backup, by name."""
    if not list_columns(backup, "files"):
        return {}
    return dict(backup.execute("SELECT CAST(name AS TEXT), CAST(content AS BLOB) FROM files"))


def _read_files(
    directory: DataDirectory, complete: bool, settings_path: Path | None
) -> dict[str, bytes]:
    patterns = [get_log_path(directory).name, *["voice-*.json", "calibration-*.json"] * complete]
    paths = [path for pattern in patterns for path in directory.path.glob(pattern)]
    files = {path.name: path.read_bytes() for path in paths}
    if complete:
        files["NOTICE"] = COMPLETE_BACKUP_NOTICE.encode()
        if settings_path:
            files[SETTINGS_NAME] = settings_path.read_bytes()
    return files
