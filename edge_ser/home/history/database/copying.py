"""Copying a database atomically, so that erasure can find the temporary file that a kill leaves."""

import fcntl
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edge_ser.home.history.database import HistoryError
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.support.atomic_write import TEMPORARY_PREFIX, replace_atomically

_LINK_PREFIX = ".link-to"
_HEADERS = b"SQLite format 3\0", bytes(16)  # SQLite writes the first page last.


@contextmanager
def copy_database(
    connection: sqlite3.Connection, path: Path, directory: DataDirectory
) -> Iterator[Path]:
    """Yield a temporary copy of a database, which replaces `path` when the block ends.

    Until then the copy is locked, and `directory` holds a symbolic link to it.
    """
    link = None
    try:
        with replace_atomically(path) as temporary_path, temporary_path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            link = directory.path / f"{_LINK_PREFIX}{temporary_path.name}"
            with suppress(OSError):  # A backup must work from a full or read-only disk.
                link.symlink_to(temporary_path.absolute())
            connection.execute("VACUUM INTO ?", [str(temporary_path.absolute())])
            yield temporary_path
    finally:
        if link:
            with suppress(OSError):
                link.unlink()


def delete_abandoned_copies(directory: DataDirectory) -> None:
    """Delete the temporary files of interrupted `copy_database` calls.

    Raises:
        HistoryError: One of them can't be deleted.
    """
    for link in list(directory.path.glob(f"{_LINK_PREFIX}*")):
        path = link.readlink()
        # A dangling link stays, since its target may be on a disk that is unplugged.
        if path.name.startswith(TEMPORARY_PREFIX) and _delete_if_abandoned(path):
            link.unlink(missing_ok=True)
    for path in directory.path.glob(f"{TEMPORARY_PREFIX}*"):
        _delete_if_abandoned(path)


def _delete_if_abandoned(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            if file.read(16) not in _HEADERS:
                return False
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()
    except (FileNotFoundError, BlockingIOError):
        return False
    except OSError as error:
        raise HistoryError(
            f"{path}: an unfinished backup may still hold the events ({error.strerror}); "
            "run `edge-ser history --erase` as the user who started it"
        ) from None
    return True
