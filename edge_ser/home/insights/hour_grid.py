"""The hours of some local days, with the time listened in each."""

from collections.abc import Sequence
from datetime import date
from time import localtime
from typing import cast

import numpy as np

from edge_ser.home.history.records import Selection
from edge_ser.home.history.store import History
from edge_ser.home.insights.mood_history import compute_day_ordinals
from edge_ser.home.system.local_time import HOUR_MS, TimeRange, get_midnight_ms


class HourGrid:
    """Each array is shaped `(hours,)`.

    Args:
        days: Ordinals of local dates.
        since_ms: Earlier hours count as not listened, as for a resident who was not yet enrolled.

    Attributes:
        day: The ordinal of each hour's date.
        hour: Its hour of the day, from 0 to 23.
        listening_s: The time in which any room of the selection listened.
        listening_s_by_room: That of each room that listened at all.
    """

    def __init__(self, history: History, days: range, selection: Selection, since_ms: int) -> None:
        self.start_ms = np.arange(*convert_days(days), HOUR_MS)
        self.day = compute_day_ordinals(self.start_ms)
        self.hour = np.array([localtime(s).tm_hour for s in (self.start_ms // 1000).tolist()])
        ranges = cast("Sequence[TimeRange]", np.add.outer(self.start_ms, [0, HOUR_MS]))

        def read_listening_s(room: str | None) -> np.ndarray:
            return np.array(history.sum_listening_ms(ranges, room)) / 1000

        rooms = [selection.room] if selection.room else history.list_rooms()
        by_room = {room: read_listening_s(room) for room in rooms}
        any_room_s = by_room[rooms[0]] if len(rooms) == 1 else read_listening_s(None)
        self._daily_s = np.bincount(self.day - days.start, any_room_s)
        is_counted = self.start_ms + HOUR_MS > since_ms
        self.listening_s = any_room_s * is_counted
        self.listening_s_by_room = {room: s * is_counted for room, s in by_room.items() if s.any()}

    def select(self, time_range: TimeRange) -> slice:
        """Return the hours that start in `time_range`."""
        return slice(*np.searchsorted(self.start_ms, time_range))

    def list_listening_days(self) -> np.ndarray:
        """Return the ordinals of the days with any listening."""
        return np.unique(self.day[self.listening_s > 0])

    def count_listening_days(self, time_range: TimeRange) -> float:
        """Return the days listened in `time_range`, with a part of a day as a fraction.

        A full day is as long as those of the grid's upper quartile, which allows for quiet hours.
        """
        hours = self.select(time_range)
        if not self.listening_s[hours].any():
            return 0.0
        full_day_s = np.quantile(self._daily_s[self._daily_s > 0], 0.75, method="higher")
        daily_s = np.bincount(self.day[hours] - self.day[0], self.listening_s[hours])
        return round(float(np.minimum(daily_s / full_day_s, 1).sum()), 3)

    def tabulate(self, values: np.ndarray, hours: slice) -> np.ndarray:
        """Arrange the `hours` of `values` as `(days, hours of the day)`."""
        row = self.day[hours] - self.day[hours.start]
        cells = np.bincount(24 * row + self.hour[hours], values[hours], 24 * (row[-1] + 1))
        return cells.reshape(-1, 24)


def convert_days(days: range) -> TimeRange:
    """Return the time that a range of date ordinals spans."""
    return TimeRange(*(get_midnight_ms(date.fromordinal(day)) for day in (days.start, days.stop)))
