"""Enrolling a resident: their voice print, their row in the history and their first baseline."""

from collections.abc import Sequence

from edge_ser import Event, Recognizer
from edge_ser.errors import EdgeSerError
from edge_ser.home.people.baselines import store_baseline
from edge_ser.home.people.corrections import clear_corrections
from edge_ser.home.people.voices import read_voices, write_voice
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.inference.model import Model
from edge_ser.inference.voices.voice import MAX_VOICES, find_voice, normalize_name


def check_enrolment(directory: DataDirectory, model: Model, name: str) -> str:
    """Return `name` as it will be stored. Call this before any speech is collected.

    Raises:
        EdgeSerError: The name is invalid, MAX_VOICES are enrolled, or `model` has no voice head.
    """
    if not model.voice_head_id:
        raise EdgeSerError(
            f"the model {model.path.stem} can't tell voices apart; enrolling needs `model: full`"
        )
    name, voices = normalize_name(name), read_voices(directory).voices
    if enrolled := find_voice(voices, name):
        return enrolled.name
    if len(voices) >= MAX_VOICES:
        raise EdgeSerError(
            f"{MAX_VOICES} people are enrolled, which is the limit; forget one first"
        )
    return name


def enrol_person(directory: DataDirectory, model: Model, name: str, events: Sequence[Event]) -> str:
    """Store a new voice, or add speech to a stored one, and return a message for the user.

    Args:
        events: The person's speech, from `Recognizer.for_enrollment`.

    Raises:
        EdgeSerError: The speech is refused, or the print can't be stored.
    """
    name = check_enrolment(directory, model, name)
    usable = read_voices(directory).select_usable(model)
    voice = Recognizer(model, voices=usable).enroll_talk(name, events)
    write_voice(directory, voice)
    clear_corrections(directory)  # Undoing one would restore an outdated print.
    store_baseline(directory, model.id, events, name=voice.name)
    verb = "has more talk, and is now known" if find_voice(usable, name) else "is enrolled,"
    return f"{voice.name} {verb} from {voice.speech_s:.0f} s of speech."
