"""Restoring a backup's events. This works beside a running listener, and removes nothing."""

import logging
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from edge_ser.errors import EdgeSerError
from edge_ser.home.history import people
from edge_ser.home.history.aggregates import recount
from edge_ser.home.history.backup import read_backup_files
from edge_ser.home.history.database import (
    DamagedHistoryError,
    check_integrity,
    connect_read_only,
    rename_database,
    transaction,
    translate_errors,
)
from edge_ser.home.history.database.copying import copy_database
from edge_ser.home.history.database.migrations import get_format_version
from edge_ser.home.history.database.rows import iter_batches, join_ids
from edge_ser.home.history.database.upgrade import open_upgraded_copy
from edge_ser.home.history.erasure import erase_rows
from edge_ser.home.history.erasure_log import (
    Erasure,
    append_erasures,
    decode_erasures,
    get_log_path,
    read_erasures,
)
from edge_ser.home.history.recovery.merging import merge_histories
from edge_ser.home.history.recovery.salvage import get_damaged_path, salvage_history
from edge_ser.home.history.sessions import read_sessions
from edge_ser.home.history.store import open_history
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import ALL_TIME
from edge_ser.home.system.lock import DirectoryInUseError, lock_directory

log = logging.getLogger(__name__)


class RestoreResult(NamedTuple):
    restored_count: int
    omitted_count: int  # The backup's events that were erased after it was made.
    files: dict[str, bytes]  # See `read_backup_files`.
    person_ids: dict[str, int]  # The id of each of the backup's people, by name key.
    forgotten_ids: set[int]  # The people whose voice prints were deleted after it was made.


def import_erasures(directory: DataDirectory, path: Path) -> set[int]:
    """Add a backup's erasures to the log, so that they apply to older backups. Return their ids.

    Raises:
        EdgeSerError: `path` is not a readable backup, or the log can't be written.
    """
    if not path.is_file():
        raise EdgeSerError(f"{path}: no such file; check the path")
    log_path = get_log_path(directory)
    with translate_errors(path), closing(connect_read_only(path)) as connection:
        erasures = decode_erasures(read_backup_files(connection).get(log_path.name, b""))
    with translate_errors(log_path):
        known_ids = {erasure.id for erasure in read_erasures(directory)}
        missing = (erasure for erasure in erasures if erasure.id not in known_ids)
        append_erasures(directory, (replace(erasure, is_imported=True) for erasure in missing))
    return {erasure.id for erasure in erasures}


def restore_backup(
    directory: DataDirectory, path: Path, room: str | None = None, include_erased: bool = False
) -> RestoreResult:
    """Add what a backup has and the history lacks. A damaged history is first salvaged.

    Args:
        path: A backup of any format, which may be another listener's.
        room: The room under which to store all of the backup's sessions.
        include_erased: Whether to restore what was erased after the backup was made.

    Raises:
        EdgeSerError: The backup can't be read, or the history can't be written.
    """
    applied_ids = import_erasures(directory, path)
    with translate_errors(path), closing(connect_read_only(path)) as connection:
        check_integrity(connection)
        if not get_format_version(connection):
            raise EdgeSerError(f"{path}: an empty file, and not a backup; check the path")
        files, donor = read_backup_files(connection), open_upgraded_copy(connection)
    with closing(donor), translate_errors(directory.history):
        if _is_damaged(directory):
            _replace_damaged(directory, donor)
        erasures = [] if include_erased else read_erasures(directory)
        erasures = [erasure for erasure in erasures if erasure.id not in applied_ids]
        donor_people = people.read_people(donor)
        with open_history(directory) as history:
            known_ids = set(people.read_people(history.connection))
            erasures = [_match_by_name(erasure, donor_people, known_ids) for erasure in erasures]
            if room is not None:
                session_ids = list(read_sessions(donor))
                _rename_room(donor, session_ids, room)
                _rename_room(history.connection, session_ids, room)
            omitted_count = sum(sum(erase_rows(donor, directory, one)) for one in erasures)
            restored_count = merge_histories(donor, history.connection)
    person_ids = {
        people.get_name_key(row.name): row.id
        for row in donor_people.values()
        if not row.merged_into
    }
    forgotten_ids = {i for one in erasures if one.includes_voice for i in one.person_ids or ()}
    return RestoreResult(restored_count, omitted_count, files, person_ids, forgotten_ids)


def _match_by_name(
    erasure: Erasure, donor_people: dict[int, people.PersonRow], known_ids: set[int]
) -> Erasure:
    """Extend a local erasure to the backup's unknown people who have an erased name."""
    if erasure.person_ids is None or erasure.is_imported:
        return erasure
    ids = [
        row.id
        for row in donor_people.values()
        if row.id not in known_ids and people.derive_person_id(row.name) in erasure.person_ids
    ]
    return replace(erasure, person_ids=(*erasure.person_ids, *ids))


def _rename_room(connection: sqlite3.Connection, session_ids: list[int], room: str) -> None:
    condition = f"id IN ({join_ids(session_ids)})"
    if not read_sessions(connection, condition):
        return
    with transaction(connection):
        connection.execute(f"UPDATE sources SET room = ? WHERE {condition}", [room])
    # Even if no room changed: an interrupted call may have left this undone.
    for batch in iter_batches(connection, ALL_TIME):
        with transaction(connection):
            recount(connection, batch)


def _is_damaged(directory: DataDirectory) -> bool:
    if not directory.history.exists():
        return False
    try:
        with (
            translate_errors(directory.history),
            closing(connect_read_only(directory.history, may_checkpoint=True)) as connection,
        ):
            check_integrity(connection)
    except DamagedHistoryError:
        return True
    return False


def _replace_damaged(directory: DataDirectory, backup: sqlite3.Connection) -> None:
    damaged_path = get_damaged_path(directory)
    try:
        with (
            lock_directory(directory),
            closing(salvage_history(directory.history, backup)) as salvaged,
        ):
            (count,) = salvaged.execute("SELECT count(*) FROM events").fetchone()
            with copy_database(salvaged, directory.history, directory) as temporary_path:
                directory.chown_to_owner(temporary_path)
                rename_database(directory.history, damaged_path)
    except DirectoryInUseError:
        raise EdgeSerError(
            f"{directory.history}: damaged; stop the listener, then restore again"
        ) from None
    log.warning(
        "the history was damaged, and is kept as %s; events saved: %d", damaged_path.name, count
    )
