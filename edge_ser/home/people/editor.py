"""Every change that a user makes to people and stored events, for the page and the commands."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from edge_ser.errors import EdgeSerError
from edge_ser.home.history.database import translate_errors
from edge_ser.home.history.erasure import erase, erase_enrolment
from edge_ser.home.history.records import EVERYTHING, OTHER, EventKey, Selection
from edge_ser.home.history.store import open_history, read_history
from edge_ser.home.people import renaming
from edge_ser.home.people.corrections import Correction, clear_corrections, read_corrections
from edge_ser.home.people.roster import describe_forgetting
from edge_ser.home.people.voices import delete_voice
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import ALL_TIME, MINUTE_MS, TimeRange
from edge_ser.inference.voices.voice import normalize_name

_MAX_STORAGE_DELAY_MS = 20_000  # From the start of an utterance until it is stored.


class ListenerLink(Protocol):
    """The running listener, whose memory, queues and MQTT messages must follow each change."""

    def forget(self, start_ms: int, end_ms: int, speaker: str | None, room: str | None) -> None:
        """Drop the events that are about to be erased."""

    def reload_adaptation(self, forgotten_name: str | None = None) -> None:
        """Read the voices and calibrations again, and then `refresh`."""

    def refresh(self) -> None:
        """Read again what is derived from the history."""


class ErasurePreview(NamedTuple):
    event_count: int
    token: str  # For `erase_events`.


class ForgetResult(NamedTuple):
    name: str
    had_voice: bool
    erased_count: int
    note: str  # From `describe_forgetting`.


class HouseholdEditor:
    """Applies a change to the data directory, and tells the listener.

    Every method raises `EdgeSerError`, with a message for the user, if it can't.
    """

    def __init__(self, directory: DataDirectory, listener: ListenerLink) -> None:
        self._directory, self._listener = directory, listener

    # Corrections

    def rename_person(self, old_name: str, new_name: str) -> Correction:
        """Rename a person or, if someone else has `new_name`, merge them into that person."""
        with self._reloading():
            correction = renaming.rename_person(self._directory, old_name, new_name)
        renaming.rename_late_events(self._directory, old_name, new_name)
        return correction

    def move_events(self, keys: Iterable[EventKey], speaker: str) -> Correction:
        """Attribute events to an existing person, or to OTHER."""
        with self._refreshing():
            return renaming.move_events(self._directory, keys, speaker)

    def get_latest_correction(self) -> Correction | None:
        return next(reversed(read_corrections(self._directory)), None)

    def undo_correction(self, correction_id: int | None = None) -> Correction | None:
        """Undo the latest correction and return it. See `renaming.undo_correction`."""
        with self._reloading():
            return renaming.undo_correction(self._directory, correction_id)

    def mark_events(self, keys: Iterable[EventKey], kind: str, label: str | None = None) -> int:
        """See `History.mark_events`."""
        with self._refreshing(), open_history(self._directory) as history:
            return history.mark_events(keys, kind, label)

    def unmark_events(self, keys: Iterable[EventKey]) -> int:
        """See `History.unmark_events`."""
        with self._refreshing(), open_history(self._directory) as history:
            return history.unmark_events(keys)

    # Erasure

    def forget_person(self, name: str, erase_events: bool) -> ForgetResult:
        """Delete a person's voice print, if there is one, and optionally all their events."""
        name = normalize_name(name)
        with self._reloading(forgotten_name=name):
            stored_name = delete_voice(self._directory, name)
            clear_corrections(self._directory)
        with self._refreshing():
            erase_enrolment(self._directory, name)
        erased_count = self.erase_events([ALL_TIME], Selection(name)) if erase_events else 0
        note = describe_forgetting(self._directory, name)
        return ForgetResult(stored_name or name, stored_name is not None, erased_count, note)

    def preview_erasure(
        self, ranges: Sequence[TimeRange], selection: Selection = EVERYTHING
    ) -> ErasurePreview:
        """Count the events that `erase_events` would erase now."""
        time_ms, erased = get_time_ms(), _select_all(selection)
        # The cutoff follows every event that is counted, and precedes those yet to be stored.
        cutoff_ms = time_ms - _MAX_STORAGE_DELAY_MS
        if self._directory.history.exists():
            with read_history(self._directory) as history:
                for time_range in ranges:
                    after_last = history.find_latest_range(0, time_range, erased)
                    if after_last != time_range:
                        cutoff_ms = max(cutoff_ms, after_last.start_ms)
                extent = history.get_extent()
                if extent and extent.end_ms > time_ms + MINUTE_MS:  # Dated in the future.
                    cutoff_ms = extent.end_ms
        count = self._count_events(_clip_ranges(ranges, cutoff_ms), erased)
        return ErasurePreview(count, f"{_compute_digest(ranges, erased)}_{cutoff_ms}_{count}")

    def erase_events(
        self,
        ranges: Sequence[TimeRange],
        selection: Selection = EVERYTHING,
        token: str | None = None,
    ) -> int:
        """Erase events permanently, and return their number.

        Args:
            selection: The speaker and the room. Marked events and other voices are included.
            token: From `preview_erasure`. It limits the erasure to what the preview counted.
        """
        erased = _select_all(selection)
        if token is not None:
            ranges = self._check_token(ranges, erased, token)
        erased_count = 0
        with self._refreshing():
            for time_range in ranges:
                self._listener.forget(*time_range, erased.speaker, erased.room)
                clear_corrections(self._directory)
                erased_count += erase(self._directory, time_range, erased.speaker, erased.room)
        return erased_count

    def _check_token(
        self, ranges: Sequence[TimeRange], selection: Selection, token: str
    ) -> list[TimeRange]:
        """Return the parts of `ranges` that were previewed."""
        try:
            digest, cutoff_ms, confirmed_count = map(int, token.split("_"))
        except ValueError:
            digest = cutoff_ms = confirmed_count = -1
        if digest != _compute_digest(ranges, selection):
            raise EdgeSerError("nothing was erased: this is not what was previewed; preview again")
        clipped = _clip_ranges(ranges, cutoff_ms)
        if (count := self._count_events(clipped, selection)) > confirmed_count:
            raise EdgeSerError(
                f"nothing was erased: that time now has {count:,} events, and not "
                f"{confirmed_count:,}; confirm again"
            )
        return clipped

    def _count_events(self, ranges: Sequence[TimeRange], selection: Selection) -> int:
        if not self._directory.history.exists():
            return 0
        with read_history(self._directory) as history:
            return sum(history.count_events(time_range, selection) for time_range in ranges)

    @contextmanager
    def _refreshing(self) -> Iterator[None]:
        try:
            with translate_errors(self._directory.path):
                yield
        finally:
            self._listener.refresh()

    @contextmanager
    def _reloading(self, forgotten_name: str | None = None) -> Iterator[None]:
        try:
            with translate_errors(self._directory.path):
                yield
        finally:
            self._listener.reload_adaptation(forgotten_name)


def _select_all(selection: Selection) -> Selection:
    """Include excluded events. Raises `EdgeSerError` if the speaker is no valid name."""
    speaker = selection.speaker
    if speaker is not None and selection.speaker_key != OTHER:
        speaker = normalize_name(speaker)
    return Selection(speaker, selection.room, complete=True)


def _compute_digest(ranges: Sequence[TimeRange], selection: Selection) -> int:
    return zlib.crc32(ascii([*map(tuple, ranges), selection.speaker_key, selection.room]).encode())


def _clip_ranges(ranges: Sequence[TimeRange], cutoff_ms: int) -> list[TimeRange]:
    return [TimeRange(start, min(end, cutoff_ms)) for start, end in ranges if start < cutoff_ms]
