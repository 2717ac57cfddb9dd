"""The values that need the history: ongoing episodes, speech against usual, and the week."""

import dataclasses
import logging
import threading
from collections.abc import Callable, Collection, Sequence
from typing import Any

from edge_ser.errors import EdgeSerError
from edge_ser.home.history.records import Selection
from edge_ser.home.history.store import History, read_history
from edge_ser.home.insights.baseline import compare_speech_today
from edge_ser.home.insights.episodes import Episode, find_episodes
from edge_ser.home.insights.headline import build_weekly_summary
from edge_ser.home.insights.mood_history import MoodHistory
from edge_ser.home.insights.trend import rate_past_week
from edge_ser.home.system.clock import get_time_ms, get_uptime_s
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import DAY_MS, MINUTE_MS, TimeRange

EPISODE_INTERVAL_S = 5
_SPEECH_INTERVAL_S = 300
_WEEK_INTERVAL_S = 3600
_LOOKBACK_MS = 10 * MINUTE_MS

log = logging.getLogger(__name__)


class InsightTracker:
    """Reads the history on a thread of its own, so that no room waits for it.

    Args:
        on_episode: Receives each episode once as it begins, and once as it ends.
        on_change: Called, without the tracker's lock, when `get_values` may have changed.
    """

    def __init__(
        self,
        directory: DataDirectory,
        on_episode: Callable[[Episode], None],
        on_change: Callable[[], None],
    ) -> None:
        self._directory, self._on_episode, self._on_change = directory, on_episode, on_change
        self._residents: Collection[str] = ()
        self._values: dict[str | None, dict[str, Any]] = {}  # By resident. None is the household.
        self._ongoing: list[Episode] | None = None
        self._interrupted: list[Episode] = []  # Announced, and then erased in whole or in part.
        self._is_erased: Callable[[Episode], bool] | None = None  # Set until the next `refresh`.
        self._mood_history: MoodHistory | None = None
        self._generation = 0  # Incremented when a read in progress becomes stale.
        self._speech_due_s = self._week_due_s = 0.0
        self._lock = threading.Lock()
        self._wakeup_event, self._closed_event = threading.Event(), threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, daemon=True).start()

    def close(self) -> None:
        self._closed_event.set()
        self._wakeup_event.set()

    def notify_event(self) -> None:
        self._wakeup_event.set()

    def get_values(self, speaker: str | None = None) -> dict[str, Any]:
        """Return the state's keys for a resident or the household. Unread ones are missing."""
        with self._lock:
            values = dict(self._values.get(speaker, {}))
            if speaker is None and self._ongoing is not None:
                episode = min(self._ongoing, key=lambda one: one.label == "cheerful", default=None)
                values["episode"] = episode and self._hide_former_residents(episode).to_row()
            return values

    def set_residents(self, residents: Collection[str]) -> None:
        """Report on `residents`, and stop naming anyone else at once."""
        with self._lock:
            self._residents, self._values = residents, {}
            self._invalidate()

    def discard(self, is_erased: Callable[[Episode], bool]) -> None:
        """Withdraw the summaries, and the episodes that are being erased. Those get no end."""
        with self._lock:
            self._is_erased, self._values = is_erased, {}
            self._generation += 1
            if self._ongoing:
                self._interrupted += filter(is_erased, self._ongoing)
                self._ongoing = [episode for episode in self._ongoing if not is_erased(episode)]

    def refresh(self) -> None:
        """Read everything again, since the stored events have changed."""
        with self._lock:
            self._is_erased = None
            self._invalidate()

    def _invalidate(self) -> None:
        self._generation += 1
        self._speech_due_s = self._week_due_s = 0.0
        self._wakeup_event.set()

    def _run(self) -> None:
        while not self._closed_event.is_set():
            self._wakeup_event.clear()
            try:
                with read_history(self._directory) as history:
                    self._update(history)
            except EdgeSerError as error:  # The recorder reports it.
                log.debug("insights: %s", error)
            self._on_change()
            self._closed_event.wait(EPISODE_INTERVAL_S)
            # Only an event can begin an episode, but silence can end one.
            if not self._ongoing and not self._closed_event.is_set():
                self._wakeup_event.wait(_SPEECH_INTERVAL_S)

    def _update(self, history: History) -> None:
        with self._lock:
            generation, residents, now_s = self._generation, self._residents, get_uptime_s()
            is_speech_due, is_week_due = now_s >= self._speech_due_s, now_s >= self._week_due_s
        now_ms = get_time_ms()
        values: dict[str | None, dict[str, Any]] = {name: {} for name in (None, *residents)}
        if is_speech_due:
            days = TimeRange(now_ms - 7 * DAY_MS, now_ms + DAY_MS)
            self._mood_history = mood_history = MoodHistory(history, days)
            for name, own_values in values.items():
                own_values["talk_today"] = compare_speech_today(history, Selection(name)).to_row()
                own_values["mood_this_week"] = rate_past_week(mood_history, name)
        if is_week_due:
            values[None]["week"] = build_weekly_summary(history, speakers=residents)
        recent = TimeRange(now_ms - _LOOKBACK_MS, now_ms + MINUTE_MS)
        episodes = list(find_episodes(history, recent, mood_history=self._mood_history))
        with self._lock:
            if generation != self._generation:
                return
            self._values = {name: self._values.get(name, {}) | new for name, new in values.items()}
            if is_speech_due:
                self._speech_due_s = now_s + _SPEECH_INTERVAL_S
            if is_week_due:
                self._week_due_s = now_s + _WEEK_INTERVAL_S
            self._announce_changes(episodes)

    def _announce_changes(self, episodes: list[Episode]) -> None:
        if is_erased := self._is_erased:
            episodes = [episode for episode in episodes if not is_erased(episode)]
        previous, self._ongoing = self._ongoing or [], [one for one in episodes if one.ongoing]
        for episode in previous:
            if not _find_same(episode, self._ongoing):
                final = _find_same(episode, episodes) or episode  # A marked one is not listed.
                ended = dataclasses.replace(final, ongoing=False)
                self._on_episode(self._hide_former_residents(ended))
        for episode in self._ongoing:
            if not _find_same(episode, previous + self._interrupted):
                self._on_episode(self._hide_former_residents(episode))
        if not is_erased:
            self._interrupted = []

    def _hide_former_residents(self, episode: Episode) -> Episode:
        speakers = tuple(name for name in episode.speakers if name in self._residents)
        return dataclasses.replace(episode, speakers=speakers)


def _find_same(episode: Episode, candidates: Sequence[Episode]) -> Episode | None:
    """Return the candidate that shares an event with `episode`, whatever was added or renamed."""
    keys = set(episode.event_keys)
    same_label = (candidate for candidate in candidates if candidate.label == episode.label)
    return next((one for one in same_label if not keys.isdisjoint(one.event_keys)), None)
