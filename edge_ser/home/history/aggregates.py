"""Recomputing the tables that are derived from events, in a file of any format.

Erasure and the installer's fallback write to snapshots, which have earlier formats.
"""

import sqlite3

from edge_ser.home.history import score_moments, totals
from edge_ser.home.history.database.migrations import get_format_version
from edge_ser.home.system.local_time import QUARTER_MS, TimeRange

_FORMAT_2_SERIES_KEY = totals.SeriesKey(
    ("room", "speaker", "label", "sound", "set_aside"),
    (
        *("sources.room", "ifnull(events.speaker, '')", "events.label", totals.SOUND_SQL),
        "coalesce(mark, iif(media_playing AND ifnull(events.speaker, 'other') = 'other', "
        "'media', ''))",
    ),
)


def recount(connection: sqlite3.Connection, time_range: TimeRange) -> None:
    """Recompute the aggregates of `time_range`, after its events were changed or deleted."""
    match get_format_version(connection):
        case 1:
            _recount_format_1(connection, totals.align_range(time_range, QUARTER_MS))
        case 2:
            totals.recount(connection, time_range, _FORMAT_2_SERIES_KEY)
        case _:
            totals.recount(connection, time_range)
            score_moments.recount(connection, time_range)


def _recount_format_1(connection: sqlite3.Connection, quarters: TimeRange) -> None:
    connection.execute(
        f"DELETE FROM totals WHERE label IN labels AND {totals.IN_QUARTERS}", quarters
    )
    connection.execute(
        f"INSERT INTO totals SELECT start_ms - start_ms % {QUARTER_MS}, label, count(*), "
        "sum(duration_ms) FROM events "
        "WHERE start_ms >= ? AND start_ms < ? AND label != 'no_speech' GROUP BY 1, 2",
        quarters,
    )
