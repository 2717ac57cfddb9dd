"""The stored score moments around a period, from which baselines and trends are computed."""

from collections import defaultdict
from datetime import date
from typing import NamedTuple

import numpy as np

from edge_ser.home.history.records import Selection, Session
from edge_ser.home.history.store import History
from edge_ser.home.insights.departure import DailyMeans
from edge_ser.home.insights.mood_baseline import (
    REFERENCE_DAYS,
    Moments,
    MoodBaseline,
    estimate_baseline,
    select_reference,
    unpack_moments,
)
from edge_ser.home.system.local_time import DAY_MS, TimeRange, get_midnight_ms, to_local_datetime

_MIN_ROOM_UTTERANCES = 30  # With fewer, a room's baseline also uses the other rooms.
_MAX_BASELINE_HOURS = 300  # More are subsampled, which bounds the time per baseline.


class _SeriesKey(NamedTuple):
    speaker: str | None
    model: str
    room: str


class MoodHistory:
    """Holds the moments in memory, so it outlasts the connection that it was read from.

    Args:
        time_range: The period that will be asked about. The days before it are read as well.
    """

    def __init__(self, history: History, time_range: TimeRange) -> None:
        start_ms = time_range.start_ms - (REFERENCE_DAYS + 2) * DAY_MS
        rows = history.get_score_moments(TimeRange(start_ms, time_range.end_ms))
        sessions, rows_by_session = (
            history.read_sessions({row[1] for row in rows}),
            defaultdict(list),
        )
        for hour_ms, session_id, speaker, packed in rows:
            rows_by_session[session_id, speaker].append((hour_ms, packed))
        rows_by_series = defaultdict[tuple[_SeriesKey, tuple[str, ...]], list[tuple[int, bytes]]](
            list
        )
        for (session_id, speaker), own_rows in rows_by_session.items():
            if session := sessions.get(session_id):  # Else it was erased meanwhile.
                key = _SeriesKey(speaker, session.model, session.room)
                rows_by_series[key, session.labels] += own_rows
        self._series: dict[_SeriesKey, tuple[Moments, np.ndarray]] = {}
        for (key, emotions), own_rows in rows_by_series.items():
            hours_ms, blobs = zip(*sorted(own_rows), strict=True)
            days = compute_day_ordinals(np.array(hours_ms))
            self._series[key] = unpack_moments(blobs, emotions), days
        self._enrolments = defaultdict(list)
        for speaker, model, emotions, packed in history.get_reference_moments():
            self._enrolments[speaker, model].append(unpack_moments([packed], emotions))
        self._baselines: dict[tuple[_SeriesKey, int], MoodBaseline | None] = {}

    def get_baseline(self, speaker: str | None, session: Session, day: int) -> MoodBaseline | None:
        """Return a speaker's baseline for a session's model and room, on the day of that ordinal.

        It comes from the enrolment and from earlier days. The speaker None is the household.
        """
        key = _SeriesKey(speaker, session.model, session.room)
        if (key, day) not in self._baselines:
            self._baselines[key, day] = self._estimate_baseline(key, day)
        return self._baselines[key, day]

    def _estimate_baseline(self, key: _SeriesKey, day: int) -> MoodBaseline | None:
        blocks = [self._select_hours(key, day)] if key in self._series else []
        if sum(block.utterance_count.sum() for block in blocks) < _MIN_ROOM_UTTERANCES:
            other_rooms = (other for other in self._series if other[:2] == key[:2])
            blocks = [self._select_hours(other, day) for other in other_rooms]
        blocks += self._enrolments.get((key.speaker, key.model), [])
        if not blocks:
            return None
        return estimate_baseline(Moments._make(map(np.concatenate, zip(*blocks, strict=True))))

    def _select_hours(self, key: _SeriesKey, day: int) -> Moments:
        moments, days = self._series[key]
        hours = select_reference(days, day)
        step = 1 + (hours.stop - hours.start) // _MAX_BASELINE_HOURS
        return moments.select(slice(hours.start, hours.stop, step))

    def compute_daily_means(self, selection: Selection) -> dict[str | None, list[DailyMeans]]:
        """Return a series for each model and room of each speaker in `selection`."""
        series = defaultdict(list)
        for key, (moments, days) in self._series.items():
            if selection.admits(key.room, key.speaker, None):
                series[key.speaker].append(DailyMeans.from_hours(moments, days))
        return dict(sorted(series.items(), key=lambda item: item[0] or ""))


def compute_day_ordinals(times_ms: np.ndarray) -> np.ndarray:
    """Return the ordinal of the local date of each of the ascending `times_ms`."""
    first, last = (to_local_datetime(int(times_ms[index])).toordinal() for index in (0, -1))
    midnights_ms = [get_midnight_ms(date.fromordinal(day)) for day in range(first + 1, last + 1)]
    return first + np.searchsorted(midnights_ms, times_ms, "right")
