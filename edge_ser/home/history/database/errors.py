"""The history's exceptions, and their translation from SQLite's."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_ser.errors import EdgeSerError


class HistoryError(EdgeSerError):
    """The history's file can't be read or written."""


class NewerHistoryError(HistoryError):
    """A later release wrote the file."""


class DamagedHistoryError(HistoryError):
    """The file is corrupt, or is not a history."""


def is_busy(error: sqlite3.Error) -> bool:
    """Return whether another connection's lock caused `error`."""
    return error.sqlite_errorname.startswith("SQLITE_BUSY")


@contextmanager
def translate_errors(path: Path) -> Iterator[None]:
    """Convert SQLite's and the file system's errors to a `HistoryError` that names `path`."""
    try:
        yield
    except (sqlite3.OperationalError, OSError) as error:
        if isinstance(error, OSError) and not error.filename:  # Such as from standard output.
            raise
        cause = error.strerror if isinstance(error, OSError) else error
        remedy = (
            "close the other program that has it open, such as an earlier release's listener"
            if "locked" in str(cause)
            else "check that the disk has free space and that this user may write there"
        )
        raise HistoryError(f"{path}: {cause}; {remedy}") from None
    except sqlite3.DatabaseError as error:
        raise DamagedHistoryError(
            f"{path}: damaged ({error}); restore an intact backup with `edge-ser history --restore`"
        ) from None
