"""Erasing events from the history, and from every copy of it in the data directory."""

import json
import logging
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from edge_ser.home.history import people
from edge_ser.home.history.aggregates import recount
from edge_ser.home.history.database import (
    HistoryError,
    checkpoint,
    connect,
    connect_read_only,
    delete_database,
    is_busy,
    transaction,
    translate_errors,
)
from edge_ser.home.history.database.copying import copy_database, delete_abandoned_copies
from edge_ser.home.history.database.migrations import FORMAT_VERSION, get_format_version
from edge_ser.home.history.database.reserve import allocate_reserve, is_disk_full, release_reserve
from edge_ser.home.history.database.rows import (
    IN_RANGE,
    cut_spans,
    iter_batches,
    join_ids,
    list_columns,
    read_extent,
)
from edge_ser.home.history.database.upgrade import list_snapshots
from edge_ser.home.history.erasure_log import Erasure, append_erasures
from edge_ser.home.history.records import Selection
from edge_ser.home.history.recovery.salvage import salvage_history
from edge_ser.home.history.sessions import delete_empty_sessions
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import ALL_TIME, TimeRange

READER_TIMEOUT_S = 10
_NO_TIME = TimeRange(0, 0)

log = logging.getLogger(__name__)


def erase(
    directory: DataDirectory,
    time_range: TimeRange,
    speaker: str | None = None,
    room: str | None = None,
    is_logged: bool = True,
) -> int:
    """Erase events permanently. A running listener must first drop them from its memory.

    Args:
        speaker: A name in any case, or OTHER. Without one, the listening time is erased too.
        room: The room, or None for all.
        is_logged: Whether later restores omit these events.

    Returns:
        The number of events erased from the history or, if a copy had more, from that copy.

    Raises:
        HistoryError: A copy may remain. Everything else was erased, and the call can be repeated.
    """
    erasure = _describe_erasure(directory, time_range, speaker, room)
    return _erase_everywhere(directory, erasure, is_logged)


def erase_enrolment(directory: DataDirectory, name: str) -> None:
    """Erase what accompanied a deleted voice print, so that no restore brings either back.

    That is the enrolment's baseline and, if the person has no events, their name.

    Raises:
        HistoryError: As for `erase`.
    """
    erasure = replace(_describe_erasure(directory, _NO_TIME, name, None), includes_voice=True)
    _erase_everywhere(directory, erasure, is_logged=True)


def erase_rows(
    connection: sqlite3.Connection, directory: DataDirectory, erasure: Erasure
) -> Iterator[int]:
    """Apply `erasure` to a database of any format, and yield each batch's number of events."""
    if not (version := get_format_version(connection)):
        return
    query = "SELECT id FROM sources WHERE room = ifnull(?, room)"
    session_ids = {row[0] for row in connection.execute(query, [erasure.room])}
    condition = _build_speaker_condition(connection, erasure)
    if erasure.is_imported:
        session_ids &= set(erasure.session_ids)
    if erasure.is_imported or erasure.room is not None:
        condition += f" AND +source IN ({join_ids(session_ids)})"
    affected_ids = people.read_active_ids(connection) if version == FORMAT_VERSION else set()
    moved_keys = json.dumps(erasure.moved_keys)
    for batch in iter_batches(connection, erasure.time_range):
        with transaction(connection):
            event_count = connection.execute(
                f"DELETE FROM events WHERE {IN_RANGE} AND {condition}",
                {"moved_keys": moved_keys, **batch._asdict()},
            ).rowcount
            if erasure.person_ids is None:
                cut_spans(connection, batch, session_ids)
            if event_count:
                recount(connection, batch)
        yield event_count
        checkpoint(connection, "PASSIVE")  # This keeps the log small.
    if version == FORMAT_VERSION:
        person_ids = erasure.person_ids or ()
        is_whole_person = erasure.time_range.start_ms == ALL_TIME.start_ms and not erasure.room
        with transaction(connection):
            if erasure.includes_voice or is_whole_person:
                delete = f"DELETE FROM reference_moments WHERE person IN ({join_ids(person_ids)})"
                connection.execute(delete)
            people.delete_unused_people(connection, directory, {*affected_ids, *person_ids})
        if erasure.person_ids is None:
            delete_empty_sessions(connection)


def _describe_erasure(
    directory: DataDirectory, time_range: TimeRange, speaker: str | None, room: str | None
) -> Erasure:
    """Resolve `speaker` to ids, and list the sessions and the moved events, where readable."""
    person_ids = None if speaker is None else (people.derive_person_id(speaker),)
    erasure = Erasure(time_range, room, person_ids)
    # `_erase_everywhere` reports a history that can't be read.
    with (
        suppress(sqlite3.DatabaseError, HistoryError),
        closing(connect_read_only(directory.history, may_checkpoint=True)) as connection,
    ):
        session_ids = tuple(row[0] for row in connection.execute("SELECT id FROM sources"))
        erasure = replace(erasure, session_ids=session_ids)
        if speaker is None or get_format_version(connection) < FORMAT_VERSION:
            return erasure
        rows = people.read_people(connection)
        ids = {people.derive_person_id(speaker)} - rows.keys()  # It may be a renamed person's.
        ids |= {row.id for row in people.find_rows(rows, speaker)}
        erasure = replace(erasure, person_ids=tuple(ids))
        selection = Selection(speaker, room, complete=True)
        moved_keys = connection.execute(
            f"SELECT start_ms, source FROM events WHERE moved_ms NOT NULL AND {IN_RANGE} "
            f"AND {selection.build_condition()}",
            selection.build_parameters(time_range),
        )
        erasure = replace(erasure, moved_keys=tuple(moved_keys))
    return erasure


def _erase_everywhere(directory: DataDirectory, erasure: Erasure, is_logged: bool) -> int:
    errors, counts = [], [0]

    @contextmanager
    def collect_errors(path: Path) -> Iterator[None]:
        try:
            with translate_errors(path):
                yield
        except HistoryError as error:
            errors.append(error)

    if not directory.path.exists():
        return 0
    if uses_reserve := directory.reserve.exists() and is_disk_full(directory):
        release_reserve(directory)
    if is_logged:
        _log_erasure(directory, erasure)
    with collect_errors(directory.path):
        delete_abandoned_copies(directory)
    for path in sorted(directory.path.glob("damaged-*.sqlite3")):
        with collect_errors(path):
            _replace_with_salvaged(directory, path)
    copies = *directory.path.glob("salvaged-*.sqlite3"), *list_snapshots(directory)
    for path in filter(Path.exists, (*copies, directory.history)):
        with collect_errors(path):
            counts.append(_erase_file(directory, path, erasure))
    if uses_reserve:
        allocate_reserve(directory)
    if errors:
        raise errors[-1]
    return counts[-1] if directory.history.exists() else max(counts)


def _log_erasure(directory: DataDirectory, erasure: Erasure) -> None:
    """Log `erasure` without its future part, so that it can't apply to later recordings."""
    latest_ms = get_time_ms()
    with (
        suppress(sqlite3.DatabaseError, HistoryError),
        closing(connect_read_only(directory.history, may_checkpoint=True)) as connection,
    ):
        latest_ms = max(latest_ms, (read_extent(connection) or _NO_TIME).end_ms)
    start_ms, end_ms = erasure.time_range
    time_range = TimeRange(start_ms, max(start_ms, min(end_ms, latest_ms)))
    try:
        append_erasures(directory, [replace(erasure, time_range=time_range)])
    except OSError as error:  # A full disk must not prevent the erasure.
        log.warning(
            "the erasure can't be logged (%s), so restoring an older backup would undo it; "
            "free some space, and erase again",
            error.strerror,
        )


def _build_speaker_condition(connection: sqlite3.Connection, erasure: Erasure) -> str:
    if erasure.person_ids is None:
        return "TRUE"
    if get_format_version(connection) == FORMAT_VERSION:
        condition = f"person IN ({join_ids(erasure.person_ids)})"
    else:
        connection.create_function("derive_person_id", 1, people.derive_person_id)
        condition = (
            f"speaker NOT NULL AND derive_person_id(speaker) IN ({join_ids(erasure.person_ids)})"
        )
        if list_columns(connection, "fallback_fields"):
            keys = f"SELECT start_ms, source FROM fallback_fields WHERE {condition}"
            condition = f"(start_ms, source) IN ({keys})"
        elif "speaker" not in list_columns(connection, "events"):
            condition = "FALSE"
    keys = "SELECT value ->> 0, value ->> 1 FROM json_each(:moved_keys)"
    return f"({condition} OR (start_ms, source) IN ({keys}))"


def _replace_with_salvaged(directory: DataDirectory, damaged_path: Path) -> None:
    """Keep only the readable rows of a damaged file, from which nothing can be erased reliably."""
    path = damaged_path.with_name(damaged_path.name.replace("damaged-", "salvaged-", 1))
    with (
        closing(salvage_history(damaged_path)) as salvaged,
        copy_database(salvaged, path, directory) as temporary_path,
    ):
        directory.chown_to_owner(temporary_path)
    delete_database(damaged_path)


def _erase_file(directory: DataDirectory, path: Path, erasure: Erasure) -> int:
    erased_count = 0
    try:
        with closing(connect(path)) as connection:
            if list_columns(connection, "files"):  # A complete backup was copied into place.
                with transaction(connection):
                    connection.execute("DROP TABLE files")
            for event_count in erase_rows(connection, directory, erasure):
                erased_count += event_count
            if (
                erased_count
                and erasure.person_ids
                and get_format_version(connection) < FORMAT_VERSION
            ):
                # Each event held the name, and page splits may have left copies of it.
                with suppress(sqlite3.OperationalError):  # It needs free space.
                    connection.execute("VACUUM")
            _truncate_log(connection, path)
    except sqlite3.OperationalError as error:
        if is_busy(error) or not is_disk_full(directory):
            raise
        # Writing in place needs no space, but a power failure could then damage the file.
        with closing(connect(path, exclusive=True)) as connection:
            connection.execute("PRAGMA journal_mode = MEMORY")
            erased_count += sum(erase_rows(connection, directory, erasure))
            with suppress(sqlite3.OperationalError):  # Otherwise the next writer does it.
                connection.execute("PRAGMA journal_mode = WAL")
    return erased_count


def _truncate_log(connection: sqlite3.Connection, path: Path) -> None:
    """Checkpoint and empty the write-ahead log. Until then, both files hold the erased rows."""
    connection.execute("PRAGMA busy_timeout = 100")  # The listener can't write during a wait.
    deadline_s = time.monotonic() + READER_TIMEOUT_S
    while not checkpoint(connection, "TRUNCATE"):
        if time.monotonic() > deadline_s:
            raise HistoryError(
                f"{path}: the events no longer show, but stay on the disk while another program, "
                "such as a backup, is reading; let it finish or stop it, then erase again"
            )
        time.sleep(0.1)
