"""The running listener's recognizers, as calibration and enrolment adapt them to the household."""

import logging
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from edge_ser import Event, Recognizer
from edge_ser.errors import EdgeSerError
from edge_ser.home.history.people import get_name_key
from edge_ser.home.history.records import OTHER
from edge_ser.home.people.attribution import reassign_failed_enrolment, register_person
from edge_ser.home.people.calibrations import (
    SpeechCollector,
    calibrate_household,
    load_recognizer,
    undo_calibration,
)
from edge_ser.home.people.enrolment import check_enrolment, enrol_person
from edge_ser.home.people.roster import read_person_rows
from edge_ser.home.people.voices import read_voices
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.inference.model import Model
from edge_ser.inference.voices.embedding import EmbeddedEvent

Task = Literal["calibration", "enrolment"]
TASKS: tuple[Task, ...] = "calibration", "enrolment"

log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    """How the last attempt at a task ended."""

    note: str | None = None
    failed: bool = False


@dataclass
class _Attempt:
    """A task in progress. Its events may hold voice embeddings, so it is dropped when it ends."""

    task: Task
    name: str | None  # The enrolling person's.
    recognizer: Recognizer
    collector: SpeechCollector


class Adaptation:
    """Holds the recognizers to listen with, and collects speech for one task at a time.

    The caller serializes all calls. The model's file is never read again, so replacing or deleting
    it changes nothing.
    """

    def __init__(self, directory: DataDirectory, model: Model) -> None:
        self._directory, self._model = directory, model
        self._attempt: _Attempt | None = None
        self._enrolling_name: str | None = None  # Of the latest enrolment.
        self._enrolment_start_ms = 0
        self._ids_by_name: dict[str, int] = {}  # Former names too, for events that are in flight.
        self._names_by_id: dict[int, str] = {}
        self.reload()

    @property
    def task(self) -> Task | None:
        return self._attempt.task if self._attempt else None

    @property
    def recognizer(self) -> Recognizer:
        """The recognizer of the task in progress, or else `household_recognizer`."""
        return self._attempt.recognizer if self._attempt else self.household_recognizer

    @property
    def residents(self) -> list[str]:
        """The names of the people whom `household_recognizer` identifies."""
        return [voice.name for voice in self.household_recognizer.voices]

    def reload(self, forgotten_name: str | None = None) -> None:
        """Read the calibration, voices and names again. Only `forgotten_name`'s enrolment ends."""
        self.household_recognizer, calibration_note = load_recognizer(self._directory, self._model)
        stored = read_voices(self._directory)
        self._enrolled_names = [voice.name for voice in stored.voices]
        self._warnings = {
            "calibration": calibration_note,
            "enrolment": stored.describe_unused(self._model),
        }
        self._outcomes = {task: Outcome(self._warnings[task]) for task in TASKS}
        for warning in filter(None, self._warnings.values()):
            log.warning("%s", warning)
        self._reload_names()
        if (attempt := self._attempt) and attempt.name:
            attempt.name = self._get_current_name(attempt.name)
            if forgotten_name and get_name_key(forgotten_name) == get_name_key(attempt.name):
                self._attempt = None
                note = "The enrolment ended, since that person was forgotten."
                self._outcomes["enrolment"] = Outcome(note, failed=True)

    def resolve_speaker(self, speaker: str | None) -> str | None:
        """Return the current name for an event's speaker, or OTHER if they were forgotten since."""
        names = [*self.residents, self._attempt and self._attempt.name]
        if speaker is None or speaker in names:
            return speaker
        return name if (name := self._get_current_name(speaker)) in names else OTHER

    def start_calibration(self, speech_s: float) -> None:
        """Start collecting `speech_s` of speech. Raises `EdgeSerError` during an enrolment."""
        if not self._is_in_progress("calibration", None):
            voices = [replace(one, calibration=None) for one in self.household_recognizer.voices]
            self._start("calibration", None, Recognizer(self._model, voices=voices), speech_s)

    def start_enrolment(self, name: str, speech_s: float) -> None:
        """Start collecting `speech_s` of a person's speech.

        Raises:
            EdgeSerError: As for `check_enrolment`, or another task is in progress.
        """
        name = check_enrolment(self._directory, self._model, name)
        if not self._is_in_progress("enrolment", name):
            self._enrolment_start_ms = register_person(self._directory, name)
            self._reload_names()
            self._enrolling_name = name
            self._start("enrolment", name, self.household_recognizer.for_enrollment(), speech_s)

    def add(self, event: Event) -> Event:
        """Collect an event of `recognizer`, and return it with the speaker to store."""
        if self._attempt:
            self._attempt.collector.add([event])
        return self.attribute_event(event)

    def attribute_event(self, event: Event) -> Event:
        """Name the speaker of an enrolment's utterance, which may arrive after the task ended."""
        if isinstance(event, EmbeddedEvent):
            return replace(event, speaker=self._enrolling_name)
        return event

    def finish_if_due(self) -> bool:
        """End the task if it has enough speech or has timed out. Return whether it ended."""
        if not (attempt := self._attempt) or not attempt.collector.is_finished:
            return False
        events = attempt.collector.events
        try:
            if attempt.name:
                note = enrol_person(self._directory, self._model, attempt.name, events)
            else:
                note = calibrate_household(self._directory, self._model, events)
        except EdgeSerError as error:
            return self.cancel(attempt.task, error)
        self._attempt = None
        self.reload()
        self._outcomes[attempt.task] = Outcome(note)
        return True

    def cancel(self, task: Task, reason: object) -> bool:
        """End `task` without a result if it is in progress. Return whether it was."""
        if not (attempt := self._attempt) or attempt.task != task:
            return False
        self._attempt, recognizer = None, self.household_recognizer
        if name := attempt.name:
            events = attempt.collector.events
            reassign_failed_enrolment(
                self._directory, recognizer, name, events, self._enrolment_start_ms
            )
            is_resident = name in self.residents
            result = f"No talk was added for {name}" if is_resident else f"{name} is not enrolled"
            note = f"{result}: {reason}."
        else:
            remark = " The calibration in use stays." if recognizer.calibration else ""
            note = f"No new calibration: {reason}.{remark}"
        self._outcomes[task] = Outcome(note, failed=True)
        return True

    def undo_calibration(self) -> None:
        """Retire the latest calibration. Raises `EdgeSerError` if there is none."""
        note = undo_calibration(self._directory, self._model)
        self.reload()
        self._outcomes["calibration"] = Outcome(note)

    def get_status(self) -> dict[str, Any]:
        """Return the fields that the listener's status has about people and tasks."""
        calibration = self.household_recognizer.calibration
        name = self._attempt and self._attempt.name
        return {
            "calibration": {"id": calibration and calibration.id, **self._describe("calibration")},
            "enrolment": {"name": name, **self._describe("enrolment")},
            "can_enrol": bool(self._model.voice_head_id),
            "residents": self.residents,
            "enrolled": self._enrolled_names,  # Also those whose prints don't fit the model.
        }

    def _reload_names(self) -> None:
        rows = read_person_rows(self._directory).values()
        self._names_by_id = {row.id: row.name for row in rows}
        known_ids = self._ids_by_name.items()
        self._ids_by_name = {name: id_ for name, id_ in known_ids if id_ in self._names_by_id}
        self._ids_by_name |= {row.name: row.id for row in rows if not row.merged_into}

    def _get_current_name(self, name: str) -> str:
        return self._names_by_id[self._ids_by_name[name]] if name in self._ids_by_name else name

    def _is_in_progress(self, task: Task, name: str | None) -> bool:
        """Return whether this very attempt is in progress, and raise if another one is."""
        if (attempt := self._attempt) and (attempt.task, attempt.name) != (task, name):
            raise EdgeSerError(f"another {attempt.task} is in progress; wait for it, or cancel it")
        return attempt is not None

    def _start(self, task: Task, name: str | None, recognizer: Recognizer, speech_s: float) -> None:
        self._attempt = _Attempt(task, name, recognizer, SpeechCollector(speech_s))
        self._outcomes[task] = Outcome()

    def _describe(self, task: Task) -> dict[str, Any]:
        collector = self._attempt.collector if self._attempt and self.task == task else None
        return {
            "speech_s": collector and round(collector.speech_s, 1),
            "wanted_s": collector and collector.target_s,
            **self._outcomes[task]._asdict(),
            "set_aside": self._warnings[task],
        }
