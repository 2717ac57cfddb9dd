"""Whom the events of an enrolment belong to.

They are stored under the enrolling person's name at once, so that even a killed enrolment's events
can be erased by name. If it fails, they are reassigned by voice.
"""

import logging
from collections.abc import Sequence

import numpy as np

from edge_ser import Event, Recognizer
from edge_ser.home.history import edits, people
from edge_ser.home.history.database import HistoryError, transaction
from edge_ser.home.history.records import OTHER, Selection
from edge_ser.home.history.store import open_history
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import TimeRange
from edge_ser.inference.voices.embedding import EmbeddedEvent, l2_normalize
from edge_ser.inference.voices.identifier import SpeakerIdentifier

log = logging.getLogger(__name__)


def register_person(directory: DataDirectory, name: str) -> int:
    """Give an enrolling person an id, before their first event is stored.

    Returns:
        The time in ms after their last stored event. The current time would not separate the
        enrolment's events from those, since buffered audio can predate the enrolment.
    """
    if not directory.history.exists():
        return 0
    try:
        with open_history(directory) as history, transaction(history.connection):
            people.ensure_person(history.connection, name, is_enrolling=True)
            selection = Selection(name, complete=True)
            return history.find_latest_range(0, TimeRange(0), selection).start_ms
    except HistoryError as error:
        log.warning("%s", error)
        return get_time_ms()


def reassign_failed_enrolment(
    directory: DataDirectory,
    recognizer: Recognizer,
    name: str,
    events: Sequence[Event],
    start_ms: int,
) -> None:
    """Move a failed enrolment's events to whoever spoke, and delete the name if it is then unused.

    A voice that matches no resident stays under `name`, unless `name` is a resident.

    Args:
        recognizer: The household's, with the enrolled voices.
        events: The collected speech, with embeddings.
        start_ms: The result of `register_person`.
    """
    speaker = _identify_speaker(recognizer, events) or name
    if speaker == OTHER and name not in (voice.name for voice in recognizer.voices):
        speaker = name
    if not directory.history.exists():
        return
    try:
        with open_history(directory) as history:
            connection = history.connection
            if speaker != name:
                keys = history.list_keys(TimeRange(start_ms), Selection(name, complete=True))
                with transaction(connection):
                    person_id = people.ensure_person(connection, speaker)
                edits.set_person_ids(connection, dict.fromkeys(keys, person_id))
            with transaction(connection):
                rows = people.find_rows(people.read_people(connection), name)
                people.delete_unused_people(connection, directory, [row.id for row in rows])
    except HistoryError as error:
        log.warning("%s", error)


def _identify_speaker(recognizer: Recognizer, events: Sequence[Event]) -> str | None:
    embeddings = [event.embedding for event in events if isinstance(event, EmbeddedEvent)]
    if not embeddings or not recognizer.voices:
        return None
    identifier = SpeakerIdentifier(recognizer.model, recognizer.voices)
    return identifier.identify(l2_normalize(np.sum(embeddings, axis=0)))
