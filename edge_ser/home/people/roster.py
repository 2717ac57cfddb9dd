"""The household's people: those who have a voice print, and those who only have events."""

from contextlib import suppress
from typing import NamedTuple

from edge_ser.errors import EdgeSerError
from edge_ser.home.history.people import (
    PersonRow,
    derive_person_id,
    find_rows,
    get_name_key,
    read_people,
)
from edge_ser.home.history.records import OTHER
from edge_ser.home.history.store import read_history
from edge_ser.home.people.voices import read_voices
from edge_ser.home.system.data_directory import DataDirectory


class Person(NamedTuple):
    id: int  # A rename keeps it, and a merge keeps the target's.
    name: str
    legacy_name: str | None  # The name under which release 0.4 knew the person, if it may have.
    is_enrolled: bool  # False for someone who was forgotten, or whose enrolment did not finish.
    event_count: int = 0


def read_person_rows(directory: DataDirectory) -> dict[int, PersonRow]:
    """Return the history's people by id, or none if it is missing or unreadable."""
    with suppress(EdgeSerError), read_history(directory) as history:
        return read_people(history.connection)
    return {}


def list_enrolled_people(directory: DataDirectory) -> list[Person]:
    """Return the people who have a voice print, by name. Their events are not counted."""
    rows, people = read_person_rows(directory), []
    for name in (voice.name for voice in read_voices(directory).voices):
        # The default is the row that the person's first event will create.
        row, *_ = find_rows(rows, name) or [PersonRow(derive_person_id(name), name, name)]
        people.append(Person(row.id, name, row.legacy_name, is_enrolled=True))
    return people


def list_people(directory: DataDirectory) -> list[Person]:
    """Return everyone who has a voice print or events, by name.

    Raises:
        HistoryError: The history exists, but can't be read.
    """
    people = {get_name_key(person.name): person for person in list_enrolled_people(directory)}
    if directory.history.exists():
        with read_history(directory) as history:
            rows, counts = read_people(history.connection), history.count_events_by_speaker()
        for name in counts.keys() - {OTHER}:
            for row in find_rows(rows, name)[:1]:
                person = people.get(get_name_key(name), Person(*row[:3], is_enrolled=False))
                people[get_name_key(name)] = person._replace(event_count=counts[name])
    return [people[key] for key in sorted(people)]


def describe_forgetting(directory: DataDirectory, name: str) -> str:
    """Return a sentence on how a person's speech is counted once they are forgotten."""
    voices = read_voices(directory).voices
    if any(get_name_key(voice.name) != get_name_key(name) for voice in voices):
        return "From then on, they count as another voice, which summaries leave out."
    return (
        "Nobody else is enrolled, so from then on every voice counts as the household's, "
        "including theirs and the television's."
    )
