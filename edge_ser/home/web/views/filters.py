"""Jinja filters that format values for the page."""

from collections.abc import Callable
from datetime import date, timedelta
from typing import Any

from edge_ser.home.history.records import OTHER
from edge_ser.home.insights.episodes import Episode
from edge_ser.home.insights.formatting import (
    format_clock_time,
    format_count,
    format_duration,
    format_list,
)
from edge_ser.home.insights.report import Report
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.local_time import (
    DAY_MS,
    TimeRange,
    format_iso,
    parse_time_ms,
    to_local_datetime,
)

_SOUND_NOUNS = {"laughter": "laugh", "crying": "sob"}


def format_percent(fraction: float | None) -> str:
    if fraction is None:
        return "–"
    return "<1%" if 0 < fraction < 0.005 else f"{fraction:.0%}"


def format_signed(value: float) -> str:
    """Format with two decimals, and with a sign unless the result is zero."""
    return f"{value:+.2f}" if round(value, 2) else "0.00"


def format_label(label: str) -> str:
    return label.replace("_", " ").capitalize()


def format_sentence(message: object) -> str:
    """Capitalize a message that is written for a terminal, and end it with a period."""
    text = str(message)
    return f"{text[:1].upper()}{text[1:].removesuffix('.')}."


def format_speaker(speaker: str) -> str:
    return "Other voices" if speaker == OTHER else speaker


def format_sound_count(sound: str, count: int) -> str:
    return format_count(count, _SOUND_NOUNS.get(sound, sound))


def format_long_duration(duration_s: float) -> str:
    day_count = round(1000 * duration_s / DAY_MS)
    return format_count(day_count, "day") if day_count > 2 else format_duration(duration_s)


def format_short_duration(duration_s: float) -> str:
    """Format in one unit, for a calendar cell."""
    return format_duration(duration_s) if duration_s < 3570 else f"{duration_s / 3600:.1f} h"


def format_age(start_time: str, length_s: float = 0) -> str:
    """Format the time since the end of an event that began at the ISO time `start_time`."""
    age_s = (get_time_ms() - parse_time_ms(start_time)) / 1000 - length_s
    return "just now" if age_s < 3 else f"{format_long_duration(age_s)} ago"


def format_day(day: date) -> str:
    return f"{day:%a} {day.day} {day:%b}"


def format_time_range(time_range: TimeRange) -> str:
    """Format with the year, and with the end's date if it differs from the start's."""
    start, end = (
        f"{format_day(time)} {time.year}, " for time in map(to_local_datetime, time_range)
    )
    start_time, end_time = map(format_clock_time, time_range)
    return f"{start}{start_time} to {'' if end == start else end}{end_time}"


def format_episode_times(episode: Episode, displayed_day: date | None) -> str:
    """Format an episode's range, with each date that the view does not already imply."""
    start_day, end_day = (to_local_datetime(time_ms).date() for time_ms in episode.range)
    start, end = map(format_clock_time, episode.range)
    if start_day != displayed_day:
        start = f"{format_day(start_day)}, {start}"
    if end_day != start_day:
        end = f"{format_day(end_day)}, {end}"
    return f"since {start}" if episode.ongoing else f"{start} to {end}"


def format_period(report: Report) -> str:
    first, last = report.first_day, report.next_day - timedelta(1)
    if first <= date.today() <= last:
        return "Today" if report.period == "day" else f"This {report.period}"
    return {
        "day": f"{format_day(first)} {first.year}",
        "week": f"{first.day} {first:%b} – {last.day} {last:%b %Y}",
        "month": f"{first:%B %Y}",
        "year": str(first.year),
    }[report.period]


_FUNCTIONS: list[Callable[..., Any]] = [
    *(format_age, format_clock_time, format_count, format_day, format_duration, format_iso),
    *(format_episode_times, format_label, format_list, format_long_duration, format_percent),
    *(format_period, format_sentence, format_short_duration, format_signed, format_sound_count),
    *(format_speaker, format_time_range, to_local_datetime),
]
FILTERS = {function.__name__: function for function in _FUNCTIONS}
