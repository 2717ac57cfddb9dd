"""Between stored times, in milliseconds since 1970, and this computer's time zone."""

from bisect import bisect_left
from datetime import date, datetime, time, timedelta, timezone
from functools import lru_cache
from itertools import chain
from time import localtime
from typing import NamedTuple

from edge_ser.errors import EdgeSerError
from edge_ser.support.text import quote_text

MINUTE_MS = 60_000
QUARTER_MS = 15 * MINUTE_MS  # Every time zone's days and hours begin on a quarter of an hour.
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
YEARS = range(1970, 2200)


class TimeRange(NamedTuple):
    """From the start up to, and without, the end. By default, all time."""

    start_ms: int = -(2**50)
    end_ms: int = 2**50

    def contains(self, time_ms: int) -> bool:
        return self.start_ms <= time_ms < self.end_ms

    def overlaps(self, other: "TimeRange") -> bool:
        return self.start_ms < other.end_ms and other.start_ms < self.end_ms


ALL_TIME = TimeRange()


def to_local_datetime(time_ms: int) -> datetime:
    return datetime.fromtimestamp(time_ms / 1000).astimezone()


def format_iso(time_ms: int) -> str:
    """As `to_local_datetime(…).isoformat()` to the millisecond, but several times faster."""
    offset_s = localtime(time_ms // 1000).tm_gmtoff
    rest_ms = (time_ms + 1000 * offset_s) % MINUTE_MS
    minute, zone = _format_iso_minute(time_ms - rest_ms, offset_s)
    return f"{minute}:{rest_ms / 1000:06.3f}{zone}"


@lru_cache(maxsize=1)
def _format_iso_minute(time_ms: int, offset_s: int) -> tuple[str, str]:
    timestamp = datetime.fromtimestamp(time_ms // 1000, timezone(timedelta(seconds=offset_s)))
    text, zone_index = timestamp.isoformat(timespec="minutes"), len("2027-03-14T18:30")
    return text[:zone_index], text[zone_index:]


def get_midnight_ms(day: date) -> int:
    return round(1000 * datetime.combine(day, time()).timestamp())


def get_day_range(day: date) -> TimeRange:
    """A local day, which has 23 or 25 hours when daylight saving begins or ends."""
    return TimeRange(get_midnight_ms(day), get_midnight_ms(day + timedelta(1)))


def list_day_ranges(first: date, after_last: date) -> list[TimeRange]:
    return [get_day_range(first + timedelta(number)) for number in range((after_last - first).days)]


def split_range(time_range: TimeRange, step_ms: int) -> list[TimeRange]:
    return [
        TimeRange(start, min(start + step_ms, time_range.end_ms))
        for start in range(*time_range, step_ms)
    ]


def parse_time_ms(text: str) -> int:
    """Read an ISO 8601 day or time. One that the clocks show twice is taken as the first."""
    return _parse_occurrences_ms(text)[0]


def parse_ranges(first: str | None, last: str | None) -> list[TimeRange]:
    """All the time in which the clocks showed from `first` up to `last`, in order.

    That is several ranges if an end lies in the hour that repeats when the clocks go back. Either
    end may be left open, and a last day without a time counts time_range.
    """
    starts_ms = _parse_occurrences_ms(first) if first else [ALL_TIME.start_ms]
    ends_ms = _parse_occurrences_ms(last) if last else [ALL_TIME.end_ms]
    if last and len(last.strip()) <= len("2027-03-14"):
        ends_ms = [get_day_range(to_local_datetime(ends_ms[0]).date()).end_ms]
    gaps = []
    if len(starts_ms) == 2:
        gaps.append(TimeRange(_find_clock_change_ms(*starts_ms), starts_ms[1]))
    if len(ends_ms) == 2:
        gaps.append(TimeRange(ends_ms[0], _find_clock_change_ms(*ends_ms)))
    edges = [starts_ms[0], *chain.from_iterable(sorted(gaps)), ends_ms[-1]]
    pairs = zip(edges[::2], edges[1::2], strict=True)
    pieces = (TimeRange(max(start, edges[0]), min(end, edges[-1])) for start, end in pairs)
    if not (ranges := [piece for piece in pieces if piece.start_ms < piece.end_ms]):
        raise EdgeSerError(f"{first} is not before {last}; give the earlier time first")
    return ranges


def parse_range(first: str | None, last: str | None) -> TimeRange:
    """The one range that spans `parse_ranges`, for showing. To erase, use those."""
    ranges = parse_ranges(first, last)
    return TimeRange(ranges[0].start_ms, ranges[-1].end_ms)


def _parse_occurrences_ms(text: str) -> list[int]:
    try:
        timestamp = datetime.fromisoformat(text.strip())
        if timestamp.year in YEARS:
            first_ms, second_ms = (
                round(1000 * timestamp.replace(fold=n).timestamp()) for n in (0, 1)
            )
            return [first_ms, second_ms] if second_ms > first_ms else [first_ms]
    except ValueError:
        pass
    raise EdgeSerError(f"{quote_text(text)} is no time; write it as 2027-03-14 or 2027-03-14T18:30")


def _find_clock_change_ms(before_ms: int, after_ms: int) -> int:
    """The timestamp between two others at which the offset from UTC changes."""
    offset_s = localtime(after_ms // 1000).tm_gmtoff
    times_ms = range(before_ms, after_ms + 1)
    index = bisect_left(times_ms, True, key=lambda ms: localtime(ms // 1000).tm_gmtoff == offset_s)
    return times_ms[index]
