"""Parsing the segment times of a CSV row."""

import re
from collections.abc import Mapping

from edge_ser.data.table import EXTRA_CELLS
from edge_ser.errors import EdgeSerError
from edge_ser.support.text import quote_text

_ALIASES = {
    "start": ("start", "start_s", "start_sec", "start_seconds", "start_time", "begin"),
    "end": ("end", "end_s", "end_sec", "end_seconds", "end_time", "stop"),
    "start_ms": ("start_ms",),
    "end_ms": ("end_ms",),
    "duration": ("duration", "duration_s"),
}
TIME_COLUMNS = {alias: name for name, aliases in _ALIASES.items() for alias in aliases}

_TIME = re.compile(
    r"(?:(?:(\d{1,3}):)?(\d{1,4}):)?((?:\d{1,9}(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?0?\d)?) ?s?"
)


def parse_segment_times(row: Mapping[str, str], location: str) -> tuple[float, float | None]:
    """Parse a row's start and end.

    Args:
        row: A row from `read_rows`, whose column names include `TIME_COLUMNS`.
        location: The prefix of error messages, such as "clips.csv, line 3".

    Returns:
        `(start_s, end_s)`. A missing start is 0, and a missing end is None.

    Raises:
        EdgeSerError: A cell is not a time, or the end is not after the start.
    """
    start, end = (name if name in row else f"{name}_ms" for name in ("start", "end"))
    start_s, end_s = _parse_time_s(row, start, location) or 0.0, _parse_time_s(row, end, location)
    if start in row and end not in row and (duration_s := _parse_time_s(row, "duration", location)):
        end_s = start_s + duration_s
    if end_s is not None and end_s <= start_s:
        raise EdgeSerError(
            f"{location}: the end is not after the start ({end_s:g} s and {start_s:g} s)"
        )
    return start_s, end_s


def _parse_time_s(row: Mapping[str, str], column: str, location: str) -> float | None:
    if not (text := row.get(column)):
        return None
    if row[EXTRA_CELLS]:
        raise EdgeSerError(
            f"{location}: has more cells than the header; put decimal commas in quotes"
        )
    if not (match := _TIME.fullmatch(text)):
        raise EdgeSerError(
            f"{location}: the {column} {quote_text(text)} is not a time within the file; write it "
            "like 83.5 or 1:23.5, or rename the column if it means something else"
        )
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
    return (3600 * hours + 60 * minutes + seconds) / (1000 if column.endswith("_ms") else 1)
