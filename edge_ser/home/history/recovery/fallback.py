"""Undoing an upgrade, for the installer's fallback to the earlier release.

The installer stops the listener, and runs this module of the new release on the data directory.
"""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from edge_ser.errors import EdgeSerError
from edge_ser.home.history.aggregates import recount
from edge_ser.home.history.database import (
    DamagedHistoryError,
    check_integrity,
    connect,
    delete_database,
    rename_database,
    transaction,
    translate_errors,
)
from edge_ser.home.history.database.migrations import (
    FALLBACK_TABLE,
    LEGACY_RECORDING_PREFIX,
    get_format_version,
)
from edge_ser.home.history.database.rows import insert_missing, list_columns
from edge_ser.home.history.database.upgrade import list_snapshots, open_upgraded_copy
from edge_ser.home.history.people import SPEAKER_SQL
from edge_ser.home.history.recovery.merging import merge_histories
from edge_ser.home.history.recovery.salvage import get_damaged_path, salvage_history
from edge_ser.home.people.corrections import clear_corrections
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import ALL_TIME

# The columns of earlier formats that the current one computes differently.
_EXPRESSIONS = {
    "speaker": SPEAKER_SQL,
    "recording": f"replace(recording, '{LEGACY_RECORDING_PREFIX}', '')",
    "attribute_names": "(SELECT sources.attributes FROM sources WHERE id = source)",
}
# The earlier release's erasures and clock corrections reach the table through these.
_FALLBACK_TRIGGERS = """
CREATE TRIGGER IF NOT EXISTS erase_fallback_fields AFTER DELETE ON events BEGIN
    DELETE FROM fallback_fields WHERE (start_ms, source) = (old.start_ms, old.source);
END;
CREATE TRIGGER IF NOT EXISTS move_fallback_fields AFTER UPDATE OF start_ms, source ON events BEGIN
    UPDATE fallback_fields SET (start_ms, source) = (new.start_ms, new.source)
    WHERE (start_ms, source) = (old.start_ms, old.source);
END;
"""


def restore_snapshot(directory: DataDirectory) -> int:
    """Convert the history to the oldest snapshot's format. An interrupted call can be repeated.

    Events keep their speakers, sounds and marks. Without a snapshot, the history was not upgraded,
    and nothing happens.

    Returns:
        The number of events that the snapshot lacked.

    Raises:
        HistoryError: A file can't be read or written.
    """
    if not (paths := list_snapshots(directory)):
        return 0
    with translate_errors(directory.history):
        with (
            closing(connect(paths[0])) as snapshot,
            closing(open_upgraded_copy(snapshot)) as original,
            closing(_copy_history(directory, original)) as current,
        ):
            merge_histories(original, current)  # The history may have been damaged or deleted.
            added_count = _count_events(current) - _count_events(original)
            _write_old_format(current, snapshot)
            snapshot.execute("PRAGMA journal_mode = WAL")
        clear_corrections(directory)  # It holds names, which the earlier release can't erase.
        paths[0].replace(directory.history)  # Both are closed, so neither has a log.
        for path in paths[1:]:
            delete_database(path)
    return added_count


def _copy_history(directory: DataDirectory, original: sqlite3.Connection) -> sqlite3.Connection:
    """Return a temporary copy of the history or, if it is damaged, of its readable rows."""
    directory.touch(directory.history)
    try:
        with closing(connect(directory.history, exclusive=True)) as connection:
            check_integrity(connection)
            return open_upgraded_copy(connection)
    except sqlite3.OperationalError:
        raise
    except (sqlite3.DatabaseError, DamagedHistoryError):
        salvaged = salvage_history(directory.history, original)
        rename_database(directory.history, get_damaged_path(directory))
        return salvaged


def _count_events(connection: sqlite3.Connection) -> int:
    return int(connection.execute("SELECT count(*) FROM events").fetchone()[0])


def _write_old_format(current: sqlite3.Connection, snapshot: sqlite3.Connection) -> None:
    """Replace the rows of `snapshot` with those of `current`."""
    source_tables = {"sources": "sources", "spans": "spans", "events": "events"}
    if get_format_version(snapshot) == 1:
        snapshot.executescript(FALLBACK_TABLE + _FALLBACK_TRIGGERS)
        source_tables["fallback_fields"] = "events"
        if list_columns(snapshot, "attributes"):
            source_tables["attributes"] = (
                "(SELECT start_ms, source, attributes AS levels FROM events WHERE levels NOT NULL)"
            )
            source_tables["attribute_names"] = (
                "(SELECT id AS source, attributes AS names FROM sources WHERE names != '[]')"
            )
    with transaction(snapshot):
        for table, source_table in source_tables.items():
            columns = list_columns(snapshot, table)
            expressions = ",".join(_EXPRESSIONS.get(column, column) for column in columns)
            snapshot.execute(f"DELETE FROM {table}")
            rows = current.execute(f"SELECT {expressions} FROM {source_table}")
            insert_missing(snapshot, table, columns, rows)
        recount(snapshot, ALL_TIME)


if __name__ == "__main__":
    try:
        restore_snapshot(DataDirectory(Path(sys.argv[1])))
    except EdgeSerError as error:
        sys.exit(str(error))
