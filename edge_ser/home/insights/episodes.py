"""Episodes: stretches of one mood. They are derived from the stored events on each request."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

from edge_ser.home.history.records import (
    EVERYTHING,
    HOUSEHOLD,
    OTHER,
    BriefEvent,
    EventKey,
    Mark,
    Selection,
    Session,
)
from edge_ser.home.history.store import History
from edge_ser.home.insights.detection import CERTAINTIES, MAX_PAUSE_MS, MIN_EVENTS, find_stretches
from edge_ser.home.insights.evidence import MARK_LIFETIME_MS, compute_evidence
from edge_ser.home.insights.formatting import describe_mood
from edge_ser.home.insights.mood_history import MoodHistory
from edge_ser.home.insights.moods import LABELS
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.local_time import DAY_MS, HOUR_MS, TimeRange, format_iso, split_range
from edge_ser.inference.prediction import NO_SPEECH

_CHUNK_MS = 2 * DAY_MS  # A week of events at once would take tens of megabytes.
_STORAGE_DELAY_MS = 10_000  # From an utterance's start until it is stored.
_MAX_MERGE_GAP_MS = 60_000
_MAX_OVERLAP_FRACTION = 0.25  # Of the events. With more, two rooms hold two conversations.


@dataclass(frozen=True)
class Episode:
    range: TimeRange  # From its first event's start to its last one's end.
    label: str  # One of LABELS.
    rooms: tuple[str, ...]  # By descending duration of its events.
    speakers: tuple[str, ...]  # Whose voices departed, likewise. Empty if nobody was enrolled.
    speech_s: float
    sounds: Mapping[str, int]
    event_keys: tuple[EventKey, ...] = field(repr=False)
    certainty: str | None = None  # One of CERTAINTIES, unless it is marked.
    has_baseline: bool = False  # Otherwise the fixed thresholds found it.
    ongoing: bool = False
    mark: str | None = None  # "television" or "wrong". Such an episode counts nowhere.
    mark_id: int | None = None

    @property
    def room(self) -> str:
        return self.rooms[0]

    @property
    def description(self) -> str:
        """Such as "lower than usual for Ann" or, without a baseline, "tense"."""
        return describe_mood(self.label, self.speakers) if self.has_baseline else self.label

    def to_row(self) -> dict[str, Any]:
        return {
            "start": format_iso(self.range.start_ms),
            "end": format_iso(self.range.end_ms),
            "label": self.label,
            "speakers": list(self.speakers),
            "speech_s": self.speech_s,
            "sounds": dict(self.sounds),
            "room": self.room,
            "ongoing": self.ongoing,
            "mark": self.mark,
            "rooms": list(self.rooms),
            "certainty": self.certainty,
            "description": self.description,
        }


def find_episodes(
    history: History,
    time_range: TimeRange,
    selection: Selection = HOUSEHOLD,
    include_marked: bool = False,
    mood_history: MoodHistory | None = None,
) -> Iterator[Episode]:
    """Yield the episodes that overlap `time_range`, uncut and in order of their starts.

    Args:
        time_range: Any range. The cost is linear in its events, which are read in chunks.
        selection: With a resident's name, the household's episodes that have that speaker.
        include_marked: Whether to include those marked as television or wrong.
        mood_history: One that covers `time_range`, to save reading it.
    """
    if not (extent := history.get_extent()):
        return
    # The extent may end at the last event's start, so it must not cut off the range's start.
    end_ms = min(time_range.end_ms, max(extent.end_ms, time_range.start_ms + 1))
    time_range = TimeRange(max(time_range.start_ms, extent.start_ms), end_ms)
    if time_range.start_ms >= end_ms:
        return
    is_resident = selection.speaker not in (None, OTHER)
    group = replace(selection, speaker=None) if is_resident else selection
    finder = _EpisodeFinder(history, time_range, group, mood_history)
    marked = finder.iter_marked() if include_marked else ()
    for episode in heapq.merge(finder.iter_detected(), marked, key=lambda one: one.range):
        if not is_resident or any(
            selection.admits(episode.room, speaker, None) for speaker in episode.speakers
        ):
            yield episode


def find_episode(
    history: History,
    time_range: TimeRange,
    selection: Selection = HOUSEHOLD,
    label: str | None = None,
) -> Episode | None:
    """Return the episode, marked or not, whose range best matches `time_range`, if any overlaps."""

    def compute_overlap(episode: Episode) -> float:
        edges_ms = sorted([*episode.range, *time_range])
        return (edges_ms[2] - edges_ms[1]) / (edges_ms[3] - edges_ms[0])

    episodes = find_episodes(history, time_range, selection, include_marked=True)
    matches = (episode for episode in episodes if label in (None, episode.label))
    return max(matches, key=compute_overlap, default=None)


class _Part(NamedTuple):
    """An episode of one or more speakers, with the events that merging needs."""

    episode: Episode
    events: list[BriefEvent]


class _EpisodeFinder:
    def __init__(
        self,
        history: History,
        time_range: TimeRange,
        selection: Selection,
        mood_history: MoodHistory | None,
    ) -> None:
        self._history, self._time_range, self._selection = history, time_range, selection
        self._sessions: dict[int, Session] = {}
        self._mood_history = mood_history or MoodHistory(history, time_range)
        self._marks = history.get_marks(
            TimeRange(time_range.start_ms - MARK_LIFETIME_MS - DAY_MS, time_range.end_ms + DAY_MS)
        )

    def iter_detected(self) -> Iterator[Episode]:
        for chunk in split_range(self._time_range, _CHUNK_MS):
            is_first = chunk.start_ms == self._time_range.start_ms
            for episode in self._detect_overlapping(chunk):
                if is_first or chunk.contains(episode.range.start_ms):
                    yield episode

    def iter_marked(self) -> Iterator[Episode]:
        """Yield an episode for each mark, even if its events would no longer be detected."""
        for mark in self._marks:
            if mark.range.overlaps(self._time_range) and (events := self._read_marked(mark)):
                label = mark.label or self._infer_label(events)
                yield replace(self._build_episode(events, label), mark=mark.kind, mark_id=mark.id)

    def _read_marked(self, mark: Mark) -> list[BriefEvent]:
        return [
            event
            for event in self._read_events(mark.range, EVERYTHING)
            if event.mark_id == mark.id
            and self._selection.admits(self._sessions[event.session_id].room, event.speaker, None)
        ]

    def _read_events(self, time_range: TimeRange, selection: Selection) -> list[BriefEvent]:
        """Read events and their sessions, without those whose session was erased meanwhile."""
        events = self._history.read_brief_events(time_range, selection)
        if new_ids := {event.session_id for event in events} - self._sessions.keys():
            self._sessions |= self._history.read_sessions(new_ids)
        return [event for event in events if event.session_id in self._sessions]

    def _infer_label(self, events: Sequence[BriefEvent]) -> str:
        """Return the mood with the most evidence, for a mark that has no label."""
        return LABELS[compute_evidence(events, self._sessions).gains.sum(axis=0).argmax()]

    def _detect_overlapping(self, chunk: TimeRange) -> list[Episode]:
        """Read a margin around `chunk`, and widen it until no episode comes near its edge."""
        margin_ms = HOUR_MS // 2
        while True:
            inner, outer = (
                TimeRange(chunk.start_ms - width_ms, chunk.end_ms + width_ms)
                for width_ms in (margin_ms, 2 * margin_ms)
            )
            episodes = [one for one in self._detect(outer) if one.range.overlaps(chunk)]
            if all(inner.contains(edge_ms) for episode in episodes for edge_ms in episode.range):
                return episodes
            margin_ms *= 4

    def _detect(self, time_range: TimeRange) -> list[Episode]:
        """Test each resident across all rooms, and the unidentified voices of each room."""
        streams = defaultdict(list)
        for event in self._read_events(time_range, self._selection):
            room = self._sessions[event.session_id].room if event.speaker in (None, OTHER) else None
            streams[event.speaker, room].append(event)
        parts = [part for events in streams.values() for part in self._detect_in_stream(events)]
        return sorted(self._merge_parts(parts), key=lambda episode: episode.range)

    def _detect_in_stream(self, events: list[BriefEvent]) -> Iterator[_Part]:
        if len(events) < MIN_EVENTS:
            return
        evidence = compute_evidence(events, self._sessions, self._mood_history, self._marks)
        for stretch in find_stretches(evidence.start_ms, evidence.end_ms, evidence.gains):
            rows = slice(stretch.first, stretch.last + 1)
            episode = self._build_episode(events[rows], stretch.label)
            is_recent = get_time_ms() - episode.range.end_ms < MAX_PAUSE_MS + _STORAGE_DELAY_MS
            episode = replace(
                episode,
                certainty=stretch.certainty,
                has_baseline=bool(evidence.has_baseline[rows].any()),
                ongoing=stretch.may_continue and is_recent,
            )
            yield _Part(episode, events[rows])

    def _merge_parts(self, parts: Iterable[_Part]) -> list[Episode]:
        merged: list[_Part] = []
        for part in sorted(parts, key=lambda part: part.episode.range):
            if earlier := next((one for one in merged if _is_same_conversation(one, part)), None):
                merged.remove(earlier)
                events, pair = sorted(earlier.events + part.events), (earlier.episode, part.episode)
                episode = replace(
                    self._build_episode(events, part.episode.label),
                    certainty=max((one.certainty for one in pair), key=CERTAINTIES.index),
                    has_baseline=any(one.has_baseline for one in pair),
                    ongoing=any(one.ongoing for one in pair),
                )
                part = _Part(episode, events)
            merged.append(part)
        return [part.episode for part in merged]

    def _build_episode(self, events: Sequence[BriefEvent], label: str) -> Episode:
        speaker_ms, room_ms = Counter[str | None](), Counter[str]()
        for event in events:
            speaker_ms[event.speaker] += event.duration_ms
            room_ms[self._sessions[event.session_id].room] += event.duration_ms
        end_ms = max(event.start_ms + event.duration_ms for event in events)
        return Episode(
            TimeRange(events[0].start_ms, end_ms),
            label,
            tuple(room for room, _ in room_ms.most_common()),
            tuple(speaker for speaker, _ in speaker_ms.most_common() if speaker),
            round(sum(one.duration_ms for one in events if one.label != NO_SPEECH) / 1000, 1),
            Counter(event.sound for event in events if event.sound),
            tuple((event.start_ms, event.session_id) for event in events),
        )


def _is_same_conversation(earlier: _Part, later: _Part) -> bool:
    first, second = earlier.episode, later.episode
    gap_ms = second.range.start_ms - first.range.end_ms
    if first.label != second.label or gap_ms > _MAX_MERGE_GAP_MS:
        return False
    if not set(first.rooms).isdisjoint(second.rooms):
        return True
    if {*first.speakers, *second.speakers} - {OTHER}:
        return False
    # Unidentified voices in two rooms have moved, unless they speak at the same time.
    neighbours = pairwise(sorted(earlier.events + later.events))
    overlap_count = sum(b.start_ms < a.start_ms + a.duration_ms for a, b in neighbours)
    return overlap_count <= _MAX_OVERLAP_FRACTION * min(len(earlier.events), len(later.events))
