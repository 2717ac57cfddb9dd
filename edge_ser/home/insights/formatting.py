"""Values as household wording, shared by the page, the commands and Home Assistant."""

from collections.abc import Sequence
from datetime import date

from edge_ser.home.system.local_time import to_local_datetime


def format_duration(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    if not hours:
        return f"{minutes} min"
    return f"{hours} h {minutes} min" if minutes and hours < 10 else f"{round(seconds / 3600):,} h"


def format_clock_time(time_ms: int) -> str:
    return f"{to_local_datetime(time_ms):%H:%M}"


def format_day(day: date) -> str:
    return f"{day.day} {day:%B}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(phrases: Sequence[str]) -> str:
    """Join `phrases` as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def describe_mood(label: str, speakers: Sequence[str] = ()) -> str:
    """Word a departure from a baseline, as in "lower than usual for Ann"."""
    comparative = "lower" if label == "sad" else f"more {label}"
    return f"{comparative} than usual" + (f" for {format_list(speakers)}" if speakers else "")
