"""The last hour's events, held in memory so that the live state does not depend on the disk."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from edge_ser.errors import EdgeSerError
from edge_ser.home.history.records import HOUSEHOLD, Record, Selection
from edge_ser.home.history.store import read_history
from edge_ser.home.history.summaries import compute_shares, round_mean
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import HOUR_MS, MINUTE_MS, TimeRange
from edge_ser.inference.model import Model

CURRENT_FOR_MS = MINUTE_MS


class RecentEvents:
    """Every event of the last hour, in the order of arrival."""

    def __init__(self, directory: DataDirectory) -> None:
        self._directory = directory
        self.records: list[Record] = []
        self.reload()

    def reload(self, pending: Iterable[Record] = ()) -> None:
        """Follow changes to the history. `pending` holds the events that are not yet stored."""
        # The recorder reports a history that can't be opened.
        with suppress(EdgeSerError), read_history(self._directory) as history:
            self.records = [*history.iter_records(_get_last_hour()), *pending]

    def add(self, record: Record) -> None:
        self.records.append(record)

    def discard(
        self, time_range: TimeRange, speaker: str | None = None, room: str | None = None
    ) -> None:
        """Drop the events that `erase` would erase."""
        erased = Selection(speaker, room, complete=True)
        self.records = [record for record in self.records if not erased.matches(record, time_range)]

    def expire(self) -> None:
        """Drop the events that are over an hour old."""
        last_hour = _get_last_hour()
        self.records = [record for record in self.records if last_hour.contains(record.start_ms)]

    def get_latest(self, selection: Selection) -> Record | None:
        """Return the last utterance of `selection`."""
        utterances = (record for record in reversed(self.records) if record.is_speech)
        return next(filter(selection.matches, utterances), None)

    def get_current(self, selection: Selection) -> Record | None:
        """Return the last utterance of `selection`, if it ended within CURRENT_FOR_MS."""
        latest = self.get_latest(selection)
        return latest if latest and get_time_ms() - latest.end_ms < CURRENT_FOR_MS else None

    @property
    def current(self) -> Record | None:
        return self.get_current(HOUSEHOLD)

    def summarize(
        self, labels: list[str], model: Model, selection: Selection = HOUSEHOLD
    ) -> dict[str, Any]:
        """Return the speaking time of `selection`, each label's share and each attribute's mean."""
        utterances = [one for one in self.records if one.is_speech and selection.matches(one)]
        speech_s: dict[str, float] = defaultdict(float)
        for record in utterances:
            speech_s[record.label] += record.end_s - record.start_s
        # Another model's attributes may be on another scale.
        rated = [record for record in utterances if record.session.model == model.id]
        return {
            "speech_s": round(sum(speech_s.values()), 1),
            "shares": compute_shares(speech_s, labels),
            "attributes": {name: _compute_mean(name, rated) for name in model.metadata.attributes},
        }


def _compute_mean(attribute: str, records: list[Record]) -> float | None:
    """Return an attribute's mean, weighted by speaking time."""
    total = speech_s = 0.0
    for record in records:
        if attribute in record.attributes:
            speech_s += record.end_s - record.start_s
            total += (record.end_s - record.start_s) * record.attributes[attribute]
    return round_mean(total / speech_s, 4) if speech_s else None


def _get_last_hour() -> TimeRange:
    return TimeRange(get_time_ms() - HOUR_MS, get_time_ms() + MINUTE_MS)
