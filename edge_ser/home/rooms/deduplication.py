"""Counts an utterance that several microphones hear once, for the room that heard it best."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from edge_ser.audio import Floats
from edge_ser.home.rooms.fingerprint import Fingerprint, compute_fingerprint, find_match

MAX_LAG_S = 1.2  # How far two rooms' clocks may disagree: a camera's encoder delays its audio.
MAX_HOLD_S = 8.0  # Another room's utterance can last 5.5 s, and ends with a pause.
_MEMORY_S = 30.0  # For a duplicate that a network pause has delayed.
_MIN_COVERAGE = 0.5
_MIN_FLOOR_DBFS = -80.0

Payload = TypeVar("Payload")


def compute_quality(level_dbfs: float | None, floor_power: float) -> float:
    """Return how well a room heard an event: the mean of its level and its signal-to-noise ratio.

    Level alone would favour the microphone with the most gain.
    """
    has_floor = 0 < floor_power < math.inf
    floor_dbfs = 10 * math.log10(floor_power) if has_floor else _MIN_FLOOR_DBFS
    return (level_dbfs or _MIN_FLOOR_DBFS) - max(floor_dbfs, _MIN_FLOOR_DBFS) / 2


@dataclass(eq=False)
class Candidate(Generic[Payload]):
    """An event in one room. All rooms' times share one origin."""

    room: str
    start_s: float
    end_s: float
    quality: float
    samples: Floats  # 16 kHz mono.
    payload: Payload

    @cached_property
    def fingerprint(self) -> Fingerprint:
        """Computed only if another room heard something at the same time."""
        return compute_fingerprint(self.samples)


class Deduplicator(Generic[Payload]):
    """Holds each event until the other rooms have caught up with it. It is not thread-safe."""

    def __init__(self) -> None:
        self.pending: list[Candidate[Payload]] = []
        self._released: list[Candidate[Payload]] = []

    def add(self, candidate: Candidate[Payload]) -> None:
        self.pending.append(candidate)

    def release(self, now_s: float, committed_s: Mapping[str, float]) -> list[Candidate[Payload]]:
        """Return the events that are due and are no duplicates, in order of their start.

        Args:
            now_s: The present. Infinity releases everything.
            committed_s: By room, the time before which no later event of that room starts.
        """
        results = []
        for candidate in sorted(self.pending, key=lambda one: -one.quality):
            others_s = (time_s for room, time_s in committed_s.items() if room != candidate.room)
            is_complete = min(others_s, default=math.inf) >= candidate.end_s + MAX_LAG_S
            if is_complete or now_s >= candidate.end_s + MAX_HOLD_S:
                self.pending.remove(candidate)
                if self._is_unique(candidate):
                    self._released.append(candidate)
                    results.append(candidate)
        has_other_rooms = len(committed_s) > 1
        self._released = [
            one for one in self._released if has_other_rooms and one.end_s > now_s - _MEMORY_S
        ]
        return sorted(results, key=lambda one: one.start_s)

    def _is_unique(self, candidate: Candidate[Payload]) -> bool:
        """Return whether most of `candidate` is unique among the released and the better events."""
        better = (one for one in self.pending if one.quality > candidate.quality)
        rivals = [
            rival
            for rival in (*self._released, *better)
            if rival.room != candidate.room
            and rival.start_s - MAX_LAG_S < candidate.end_s
            and candidate.start_s - MAX_LAG_S < rival.end_s
        ]
        if not rivals:
            return True
        times_s = np.linspace(0, candidate.end_s - candidate.start_s, 100)
        is_covered = np.zeros(len(times_s), bool)
        for rival in rivals:
            offset_s = rival.start_s - candidate.start_s
            start_s = find_match(candidate.fingerprint, rival.fingerprint, offset_s, MAX_LAG_S)
            if start_s is not None:
                end_s = start_s + rival.end_s - rival.start_s
                is_covered |= (times_s >= start_s) & (times_s <= end_s)
        return float(is_covered.mean()) < _MIN_COVERAGE
