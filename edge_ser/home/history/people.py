"""The `people` table. Events refer to a person by id, so a rename or a merge rewrites no event.

Functions that write must be called inside a transaction.
"""

import hashlib
import secrets
import sqlite3
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from edge_ser.home.system.data_directory import DataDirectory

OTHER = "other"  # The speaker of a voice that is not enrolled.

# Values of `events.person` that have no row.
NOBODY_ID = 0  # Nobody was enrolled.
OTHER_ID = 1
UNKNOWN_ID = 2  # People were enrolled, but the sound could not be attributed.
_ID_OFFSET = 2**44

# `Record.speaker` for a row of `events`.
SPEAKER_SQL = f"iif(person = {OTHER_ID}, '{OTHER}', (SELECT name FROM people WHERE id = person))"


class PersonRow(NamedTuple):
    """A person, or an alias that a merge left. An alias has the name of its person."""

    id: int
    name: str
    legacy_name: str | None = (
        None  # The first name of a person who was not enrolled by 0.5 or later.
    )
    merged_into: int | None = None  # For an alias: its person's id.


def get_name_key(name: str) -> str:
    """Return a key that is equal for names that differ only in case, spacing or composition."""
    return " ".join(unicodedata.normalize("NFC", name).split()).casefold()


def derive_person_id(name: str) -> int:
    """Return the default id for a name, which links a person to files that hold only names."""
    if get_name_key(name) == OTHER:
        return OTHER_ID
    return _ID_OFFSET + int(_hash_name(name)[:11], 16)


def get_voice_path(directory: DataDirectory, name: str) -> Path:
    """Return the path of a person's voice print, which exists while they are enrolled."""
    return directory.path / f"voice-{_hash_name(name)[:16]}.json"


def read_people(connection: sqlite3.Connection) -> dict[int, PersonRow]:
    """Return every person and alias by id."""
    rows = connection.execute("SELECT id, name, legacy_name, merged_into FROM people")
    return {row[0]: PersonRow(*row) for row in rows}


def read_speaker_names(connection: sqlite3.Connection) -> dict[int, str]:
    """Return the speaker for each value of `events.person` that has one."""
    return {OTHER_ID: OTHER, **dict(connection.execute("SELECT id, name FROM people"))}


def find_rows(people: dict[int, PersonRow], name: str) -> list[PersonRow]:
    """Return the person of that name followed by their aliases, or an empty list."""
    key = get_name_key(name)
    rows = (row for row in people.values() if get_name_key(row.name) == key)
    return sorted(rows, key=lambda row: row.merged_into is not None)


def update_people(
    connection: sqlite3.Connection, rows: Iterable[PersonRow] = (), deleted_ids: Iterable[int] = ()
) -> None:
    """Insert or replace `rows`, and delete `deleted_ids`."""
    people = read_people(connection) | {row.id: row for row in rows}
    for person_id in deleted_ids:
        people.pop(person_id, None)
    # Truncating zeroes every page. Deleting single rows can leave copies from page splits.
    connection.execute("DELETE FROM people")
    connection.executemany(
        "INSERT INTO people (id, name, legacy_name, merged_into, name_key) VALUES (?,?,?,?,?)",
        [(*row, get_name_key(row.name)) for row in people.values()],
    )


def ensure_person(connection: sqlite3.Connection, name: str, is_enrolling: bool = False) -> int:
    """Return the id of a name or of OTHER, and insert a person if there is none.

    Args:
        is_enrolling: Whether this release enrols the person, who then gets no `legacy_name`.
            An existing person takes the spelling of `name`.
    """
    if get_name_key(name) == OTHER:
        return OTHER_ID
    people = read_people(connection)
    if rows := find_rows(people, name):
        if is_enrolling and rows[0].name != name:
            update_people(connection, [row._replace(name=name) for row in rows])
        return rows[0].id
    person_id, legacy_name = derive_person_id(name), None if is_enrolling else name
    if person_id in people:  # Someone who was renamed has this id, and this `legacy_name`.
        person_id, legacy_name = _ID_OFFSET + secrets.randbits(44), None
    update_people(connection, [PersonRow(person_id, name, legacy_name)])
    return person_id


def rename_person(connection: sqlite3.Connection, old_name: str, new_name: str) -> list[PersonRow]:
    """Rename a person or, if another one has `new_name`, merge them into that one.

    Returns:
        The changed rows as they were, which `update_people` restores.
    """
    ensure_person(connection, old_name)
    people = read_people(connection)
    rows, target_rows = find_rows(people, old_name), find_rows(people, new_name)
    if target_rows in ([], rows):
        changed = [row._replace(name=new_name) for row in rows]
    else:
        target = target_rows[0]
        changed = [row._replace(name=target.name, merged_into=target.id) for row in rows]
    update_people(connection, changed)
    return rows


def import_people(connection: sqlite3.Connection, donors: dict[int, PersonRow]) -> None:
    """Insert another history's unknown ids. One whose name exists becomes an alias."""
    people = read_people(connection)
    for row in sorted(donors.values(), key=lambda row: row.merged_into is not None):
        if row.id in people:
            continue
        name = people[row.merged_into].name if row.merged_into in people else row.name
        if rows := find_rows(people, name):
            people[row.id] = row._replace(name=rows[0].name, merged_into=rows[0].id)
        else:
            people[row.id] = row._replace(merged_into=None)
    update_people(connection, people.values())


def read_active_ids(connection: sqlite3.Connection) -> set[int]:
    """Return the values of `events.person` that occur."""
    return {person_id for (person_id,) in connection.execute("SELECT person FROM series")}


def delete_unused_people(
    connection: sqlite3.Connection, directory: DataDirectory, candidate_ids: Iterable[int]
) -> None:
    """Delete those of `candidate_ids` who have neither events nor a voice print."""
    people, active_ids = read_people(connection), read_active_ids(connection)
    for name in {people[person_id].name for person_id in people.keys() & set(candidate_ids)}:
        ids = [row.id for row in find_rows(people, name)]
        if active_ids.isdisjoint(ids) and not get_voice_path(directory, name).exists():
            update_people(connection, deleted_ids=ids)
            connection.executemany("DELETE FROM reference_moments WHERE person = ?", zip(ids))


def _hash_name(name: str) -> str:
    return hashlib.sha256(get_name_key(name).encode()).hexdigest()
