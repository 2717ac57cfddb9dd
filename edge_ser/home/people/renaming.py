"""Renaming and merging people and moving events, each with an entry on the undo stack."""

from collections.abc import Iterable
from dataclasses import replace

from edge_ser.errors import EdgeSerError
from edge_ser.home.history import edits, people
from edge_ser.home.history.database import transaction
from edge_ser.home.history.people import get_name_key, get_voice_path
from edge_ser.home.history.records import OTHER, EventKey
from edge_ser.home.history.store import open_history
from edge_ser.home.people.corrections import Correction, read_corrections, write_corrections
from edge_ser.home.people.roster import Person, list_people
from edge_ser.home.people.voices import delete_voice, read_voices, write_voice
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.inference.voices.enrollment import merge_voices
from edge_ser.inference.voices.voice import Voice, find_voice, normalize_name
from edge_ser.support.text import quote_text


def rename_person(directory: DataDirectory, old_name: str, new_name: str) -> Correction:
    """Rename a person or, if someone else has `new_name`, merge them into that person.

    Raises:
        EdgeSerError: Nobody has `old_name`, `new_name` is invalid, or a file can't be written.
    """
    roster = _index_people(directory)
    person, new_name = _get_person(roster, old_name), normalize_name(new_name)
    description = f"Renamed {person.name} to {new_name}."
    if (target := roster.get(get_name_key(new_name), person)) != person:
        new_name, description = target.name, f"Merged {person.name} into {target.name}."
    stored = read_voices(directory).voices
    names = dict.fromkeys((person.name, target.name))
    voices = [voice for name in names if (voice := find_voice(stored, name))]
    with open_history(directory) as history, transaction(history.connection):
        if target != person:
            people.ensure_person(history.connection, target.name)
        rows = people.rename_person(history.connection, person.name, new_name)
        correction = Correction(
            description, person.event_count, (), tuple(rows), tuple(voices), new_name
        )
        write_corrections(directory, [*read_corrections(directory), correction])
    if find_voice(voices, person.name):
        write_voice(directory, replace(_combine_voices(directory, voices), name=new_name))
        if get_name_key(person.name) != get_name_key(new_name):
            delete_voice(directory, person.name)
    return correction


def rename_late_events(directory: DataDirectory, old_name: str, new_name: str) -> None:
    """Merge any events that a listener stored under `old_name` before it saw a rename."""
    with open_history(directory) as history, transaction(connection := history.connection):
        rows = people.find_rows(people.read_people(connection), old_name)
        if rows and get_name_key(old_name) != get_name_key(new_name):
            people.rename_person(connection, old_name, new_name)


def move_events(directory: DataDirectory, keys: Iterable[EventKey], speaker: str) -> Correction:
    """Attribute events to an existing person, or to OTHER.

    Raises:
        EdgeSerError: Nobody has that name, none of the events exists, or a file can't be written.
    """
    is_other = get_name_key(speaker) == OTHER
    speaker = OTHER if is_other else _get_person(_index_people(directory), speaker).name
    with open_history(directory) as history:
        if not (previous_ids := edits.read_person_ids(history.connection, keys)):
            raise EdgeSerError("there are no such events; they may have been erased")
        count = len(previous_ids)
        target = "other voices" if is_other else speaker
        description = f"Moved {count:,} event{'s' * (count != 1)} to {target}."
        correction = Correction(description, count, tuple(previous_ids.items()))
        with transaction(history.connection):
            person_id = people.ensure_person(history.connection, speaker)
            write_corrections(directory, [*read_corrections(directory), correction])
        edits.set_person_ids(history.connection, dict.fromkeys(previous_ids, person_id))
    return correction


def undo_correction(directory: DataDirectory, correction_id: int | None) -> Correction | None:
    """Undo the latest correction, and return it.

    Args:
        correction_id: Its id, if the caller knows it. With one that is not on the stack, nothing
            is undone and the result is None.

    Raises:
        EdgeSerError: A later correction must be undone first, or a file can't be written.
    """
    corrections = read_corrections(directory)
    if not any(correction_id in (None, correction.id) for correction in corrections):
        return None
    if correction_id not in (None, (latest := corrections.pop()).id):
        raise EdgeSerError(f"undo the later change first: {latest.description}")
    with open_history(directory) as history:
        with transaction(history.connection):
            people.update_people(history.connection, latest.previous_rows)
        edits.set_person_ids(history.connection, dict(latest.previous_person_ids))
        for voice in latest.previous_voices:
            write_voice(directory, voice)
        if latest.new_name and not find_voice(latest.previous_voices, latest.new_name):
            delete_voice(directory, latest.new_name)
        write_corrections(directory, corrections)
    return latest


def _index_people(directory: DataDirectory) -> dict[str, Person]:
    return {get_name_key(person.name): person for person in list_people(directory)}


def _get_person(roster: dict[str, Person], name: str) -> Person:
    if person := roster.get(get_name_key(name)):
        return person
    names = ", ".join(quote_text(person.name) for person in roster.values()) or "none"
    raise EdgeSerError(f"nobody is named {quote_text(name)}; the names are: {names}")


def _combine_voices(directory: DataDirectory, voices: list[Voice]) -> Voice:
    """Average one or two prints. Of two from different voice heads, return the later one."""
    by_age = sorted(voices, key=lambda voice: get_voice_path(directory, voice.name).stat().st_mtime)
    if len(by_age) == 2 and len({(one.head_id, len(one.voice_print)) for one in by_age}) == 1:
        return merge_voices(*by_age)
    return by_age[-1]
