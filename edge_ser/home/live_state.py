"""How the home sounds now and in the last hour: as a whole, by room and by resident."""

from collections.abc import Collection, Iterable
from contextlib import suppress

from edge_ser.errors import EdgeSerError
from edge_ser.home.history.recent import RecentEvents
from edge_ser.home.history.records import HOUSEHOLD, Record, Selection
from edge_ser.home.history.store import History, read_history
from edge_ser.home.history.summaries import append_uncertain
from edge_ser.home.status import LatestSpeech, SpeechState
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import DAY_MS, HOUR_MS, MINUTE_MS, TimeRange, format_iso
from edge_ser.inference.model import Model
from edge_ser.inference.prediction import NO_SPEECH

LAST_HEARD_DAYS = 30
CURRENT_FOR_MS = MINUTE_MS

# The end of the latest utterance by `(speaker, room)`, where None stands for all of them.
LastHeard = dict[tuple[str | None, str | None], int]


class LiveState:
    """Answers from memory, so that it works without the disk."""

    def __init__(self, directory: DataDirectory, model: Model) -> None:
        self._model, self.labels = model, append_uncertain(model.metadata.labels)
        self.recent = RecentEvents(directory)
        self.last_heard_ms: LastHeard = {}  # Used where `recent` has no utterance.

    def expire(self) -> None:
        """Drop events that are over an hour old."""
        cutoff_ms = get_time_ms() - HOUR_MS + MINUTE_MS
        for record in self.recent.records:
            if record.start_ms < cutoff_ms and record.is_speech and HOUSEHOLD.matches(record):
                keys = (None, None), (record.speaker, None), (None, record.session.room)
                self.last_heard_ms |= dict.fromkeys(keys, record.end_ms)
        self.recent.expire()

    def discard(self, time_range: TimeRange, speaker: str | None, room: str | None) -> None:
        self.recent.discard(time_range, speaker, room)
        self.last_heard_ms = {
            key: end_ms
            for key, end_ms in self.last_heard_ms.items()
            if not time_range.contains(end_ms)
        }

    def get_latest(self, rooms: Collection[str], speaker: str | None = None) -> Record | None:
        """Return the latest utterance in these rooms, by a resident or by the household."""
        selection = Selection(speaker)
        for record in reversed(self.recent.records):
            if record.session.room in rooms and record.is_speech and selection.matches(record):
                return record
        return None

    def get_latest_by_room(self) -> dict[str, Record]:
        latest_by_room: dict[str, Record] = {}
        for record in reversed(self.recent.records):
            room = record.session.room
            if room not in latest_by_room and record.is_speech and HOUSEHOLD.matches(record):
                latest_by_room[room] = record
        return latest_by_room

    def describe_latest(
        self,
        latest: Record | None,
        is_listening: bool,
        speaker: str | None = None,
        room: str | None = None,
    ) -> LatestSpeech:
        """Describe `latest`, the latest utterance of `speaker` in `room`."""
        is_current = latest and is_listening and get_time_ms() - latest.end_ms < CURRENT_FOR_MS
        current = latest if is_current else None
        is_comparable = current and current.session.model == self._model.id
        attributes = current.attributes if current and is_comparable else {}
        heard_ms = latest.end_ms if latest else self.last_heard_ms.get((speaker, room))
        return LatestSpeech(
            emotion=current.label if current else NO_SPEECH if is_listening else None,
            attributes={name: attributes.get(name) for name in self._model.metadata.attributes},
            last_heard=format_iso(heard_ms) if heard_ms else None,
        )

    def describe(
        self, listening_rooms: Collection[str], speaker: str | None, room: str | None
    ) -> SpeechState:
        """Describe a resident or the household, in one room or in all.

        Only `listening_rooms` give the current emotion: the history may hold other rooms' events.
        """
        selection = Selection(speaker, room)
        current = self.describe_latest(
            self.get_latest(listening_rooms, speaker), bool(listening_rooms)
        )
        overall = self.describe_latest(self.recent.get_latest(selection), False, speaker, room)
        return SpeechState(
            emotion=current.emotion,
            attributes=current.attributes,
            last_heard=overall.last_heard,
            last_hour=self.recent.summarize(self.labels, self._model, selection),
        )


def read_last_heard(
    directory: DataDirectory, residents: Iterable[str], rooms: Iterable[str]
) -> LastHeard:
    """Query `LastHeard`. A history that can't be read gives none; the recorder reports it."""
    keys = [(None, None), *((name, None) for name in residents), *((None, name) for name in rooms)]
    with suppress(EdgeSerError), read_history(directory) as history:
        times_ms = {key: _find_last_heard_ms(history, Selection(*key)) for key in keys}
        return {key: time_ms for key, time_ms in times_ms.items() if time_ms}
    return {}


def _find_last_heard_ms(history: History, selection: Selection) -> int | None:
    time_range = TimeRange(get_time_ms() - LAST_HEARD_DAYS * DAY_MS, get_time_ms() + MINUTE_MS)
    if not (quarters_ms := history.sum_speech_by_quarter(time_range, selection)):
        return None
    records = history.iter_records(TimeRange(max(quarters_ms), time_range.end_ms), selection)
    return max((record.end_ms for record in records if record.is_speech), default=None)
