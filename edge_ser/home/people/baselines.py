"""Storing the first baseline of a person or the household, from an enrolment or a calibration.

The print or calibration works without it, so a history that can't be written is only logged.
"""

import logging
from collections.abc import Sequence

from edge_ser import Event
from edge_ser.home.history.database import HistoryError, transaction
from edge_ser.home.history.people import NOBODY_ID, ensure_person
from edge_ser.home.history.score_moments import add_reference
from edge_ser.home.history.store import open_history
from edge_ser.home.system.data_directory import DataDirectory

log = logging.getLogger(__name__)


def store_baseline(
    directory: DataDirectory,
    model_id: str,
    events: Sequence[Event],
    name: str | None = None,
    calibration_id: str | None = None,
) -> None:
    """Store the moments of uncalibrated `events`, for a person or else for a calibration."""
    try:
        with open_history(directory) as history, transaction(connection := history.connection):
            person_id = ensure_person(connection, name, is_enrolling=True) if name else NOBODY_ID
            if scores := [event.scores for event in events if event.scores]:
                add_reference(connection, person_id, model_id, scores, calibration_id)
    except HistoryError as error:
        log.warning("the baseline was not stored: %s", error)


def delete_baseline(directory: DataDirectory, calibration_id: str) -> None:
    """Delete the household's baseline from one calibration."""
    if not directory.history.exists():
        return
    try:
        with open_history(directory) as history, transaction(history.connection):
            history.execute("DELETE FROM reference_moments WHERE calibration = ?", [calibration_id])
    except HistoryError as error:
        log.warning("the baseline was not deleted: %s", error)
