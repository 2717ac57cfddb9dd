"""Erasing events by age, in a way that a wrong clock can't accelerate."""

import logging

from edge_ser.errors import EdgeSerError
from edge_ser.home.history.erasure import erase
from edge_ser.home.history.store import History, read_history
from edge_ser.home.system.clock import get_time_ms, is_clock_synchronized
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import ALL_TIME, DAY_MS, TimeRange

log = logging.getLogger(__name__)


def erase_expired(directory: DataDirectory, retention_days: int) -> None:
    """Erase what is older than `retention_days`. An error is logged, and not raised."""
    cutoff_ms = get_time_ms() - retention_days * DAY_MS
    try:
        with read_history(directory) as history:
            if not is_clock_synchronized():
                # Today counts as one day, and a clock jump of any length adds another.
                cutoff_ms = min(cutoff_ms, _find_start_of_last_days(history, retention_days + 2))
        erase(directory, TimeRange(end_ms=cutoff_ms), is_logged=False)
    except EdgeSerError as error:
        log.warning("retention: %s", error)


def _find_start_of_last_days(history: History, day_count: int) -> int:
    """Return the start of the last `day_count` UTC days that have events."""
    start_ms = ALL_TIME.end_ms
    for _ in range(day_count):
        query = "SELECT max(start_ms) FROM events WHERE start_ms < ?"
        (last_ms,) = history.execute(query, [start_ms]).fetchone()
        if last_ms is None:
            return ALL_TIME.start_ms
        start_ms = last_ms - last_ms % DAY_MS
    return start_ms
