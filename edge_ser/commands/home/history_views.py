"""What `edge-ser history` prints: events, summaries or episodes, as a table, JSON or CSV."""

import argparse
import logging
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from edge_ser.commands.output import print_json, print_table
from edge_ser.errors import EdgeSerError
from edge_ser.home.history.export import (
    encode_csv,
    encode_json_lines,
    export_events,
    format_spreadsheet_time,
    list_stored_emotions,
)
from edge_ser.home.history.people import get_name_key, read_people
from edge_ser.home.history.records import OTHER, UNKNOWN_SOURCE, Record, Selection
from edge_ser.home.history.store import History
from edge_ser.home.history.summaries import Summary, append_uncertain, round_mean, summarize_ranges
from edge_ser.home.insights.episodes import Episode, find_episodes
from edge_ser.home.insights.headline import build_weekly_summary
from edge_ser.home.system.local_time import (
    HOUR_MS,
    TimeRange,
    list_day_ranges,
    split_range,
    to_local_datetime,
)
from edge_ser.support.tables import Row
from edge_ser.support.text import escape_unprintable, quote_text

LATEST_ROWS = 48
MAX_TABLE_ROWS = 100_000

_SUMMARY_COLUMNS = (
    *("start", "listening_s", "speech_s", "events", "local_time", "room", "other_voices_s"),
    *("set_aside_s", "arousal", "valence"),
)
_EPISODE_COLUMNS = (
    *("start", "end", "label", "speakers", "speech_s", "room", "ongoing", "mark", "local_time"),
    *("rooms", "certainty", "description"),
)

log = logging.getLogger(__name__)


def print_view(history: History, time_range: TimeRange, arguments: argparse.Namespace) -> None:
    """Print the view that `arguments` choose."""
    selection = resolve_selection(history, arguments.speaker, arguments.room)
    selection = replace(selection, complete=arguments.all)
    has_start = bool(getattr(arguments, "from"))
    if arguments.weekly:
        summary = build_weekly_summary(history, selection)
        print_json({"summary": summary}) if arguments.json else print(escape_unprintable(summary))
    elif arguments.daily or arguments.hourly:
        _print_summaries(history, time_range, selection, arguments, has_start)
    elif arguments.episodes:
        _print_episodes(history, time_range, selection, arguments, has_start)
    elif arguments.json or arguments.csv:  # An export omits no event.
        selection = replace(selection, complete=True)
        if history.find_latest_range(0, time_range, selection) == time_range:
            log.info("nothing is stored for that time")
        _write(export_events(history, time_range, "csv" if arguments.csv else "jsonl", selection))
    else:
        _print_events(history, time_range, selection, has_start)


def resolve_selection(history: History, speaker: str | None, room: str | None) -> Selection:
    """Select a speaker and a room by their names, in any case.

    Raises:
        EdgeSerError: The history has no such speaker or room.
    """
    names = sorted({row.name for row in read_people(history.connection).values()})
    return Selection(
        _resolve_name("speaker", speaker, [*names, OTHER]),
        _resolve_name("room", room, history.list_rooms()),
    )


def _resolve_name(kind: str, name: str | None, stored_names: list[str]) -> str | None:
    if name is None or name in stored_names:
        return name
    matches = [stored for stored in stored_names if get_name_key(stored) == get_name_key(name)]
    if len(matches) != 1:
        known = ", ".join(map(quote_text, stored_names)) or "none"
        raise EdgeSerError(f"the history has no {kind} {quote_text(name)}; it has {known}")
    return matches[0]


# Events


def _print_events(
    history: History, time_range: TimeRange, selection: Selection, has_start: bool
) -> None:
    row_limit = MAX_TABLE_ROWS if has_start else LATEST_ROWS
    shown = history.find_latest_range(row_limit, time_range, selection)
    if has_start and shown != time_range:
        raise EdgeSerError(f"over {MAX_TABLE_ROWS:,} events; use --csv, --json or a shorter time")
    rows = [_build_event_cells(record) for record in history.iter_records(shown, selection)]
    _print_rows(rows, is_truncated=shown != time_range)
    if not selection.complete:
        for reason, speech_ms in history.sum_excluded_speech(shown, selection).items():
            subject = "other voices" if reason == OTHER else f"set aside as {reason}"
            log.info("%s: %.1f min, which --all shows", subject, speech_ms / 60_000)
        sounds = history.read_brief_events(shown, replace(selection, sounds_only=True))
        if count := sum(sound.exclusion_reason == UNKNOWN_SOURCE for sound in sounds):
            log.info("sounds of unknown source: %d, which --all shows", count)


def _build_event_cells(record: Record) -> Row:
    speaker = UNKNOWN_SOURCE if record.is_source_unknown else record.speaker
    attributes = record.attributes if record.is_speech else {}
    return {
        "time": f"{to_local_datetime(record.start_ms):%F %T}",
        "length_s": record.end_s - record.start_s,
        "label": record.label,
        "confidence": record.confidence if record.is_speech else None,
        "room": record.session.room,
        **_drop_empty(speaker=speaker, sound=record.sound, set_aside=record.exclusion_reason),
        **{escape_unprintable(name): value for name, value in attributes.items()},
    }


# Summaries


def _print_summaries(
    history: History,
    time_range: TimeRange,
    selection: Selection,
    arguments: argparse.Namespace,
    has_start: bool,
) -> None:
    ranges = _list_summary_ranges(history, time_range, arguments.hourly)
    shown = ranges if has_start or arguments.json or arguments.csv else ranges[-LATEST_ROWS:]
    labels = append_uncertain(list_stored_emotions(history))
    rooms: Sequence[str | None] = history.list_rooms() if arguments.by_room else [selection.room]
    rows = [
        _build_summary_row(summary, room, labels)
        for room in rooms
        for summary in summarize_ranges(history, shown, replace(selection, room=room))
    ]
    if arguments.json:
        _write(encode_json_lines(rows))
    elif arguments.csv:
        sounds = history.list_sounds()
        _write_csv(rows, _SUMMARY_COLUMNS, {"shares": labels}, sounds, "sounds", "unknown_sounds")
    else:
        _print_rows(_build_summary_table(rows, arguments.hourly), is_truncated=shown != ranges)


def _list_summary_ranges(history: History, time_range: TimeRange, hourly: bool) -> list[TimeRange]:
    """Return the days or hours that overlap both `time_range` and the history's extent."""
    if not (extent := history.get_extent()) or not extent.overlaps(time_range):
        return []
    overlap = TimeRange(max(extent[0], time_range[0]), min(extent[1], time_range[1]))
    first_day, last_day = (to_local_datetime(time_ms).date() for time_ms in overlap)
    ranges = list_day_ranges(first_day, last_day + timedelta(1))
    if hourly:
        ranges = [hour for day in ranges for hour in split_range(day, HOUR_MS)]
    return list(filter(overlap.overlaps, ranges))


def _build_summary_row(summary: Summary, room: str | None, labels: list[str]) -> Row:
    totals = summary.totals
    return summary.to_row(labels) | {
        "room": room,
        "other_voices_s": totals.other_voices_ms / 1000,
        "set_aside_s": totals.excluded_ms / 1000,
        "sounds": dict(totals.sounds),
        "unknown_sounds": dict(totals.unknown_sounds),
        "arousal": round_mean(totals.arousal),
        "valence": round_mean(totals.valence),
    }


def _build_summary_table(rows: list[Row], hourly: bool) -> list[Row]:
    times = [name for name in ("other_voices", "set_aside") if any(r[f"{name}_s"] for r in rows)]
    start_length = len("2027-03-14T18:00" if hourly else "2027-03-14")
    sound_columns = [
        (escape_unprintable(prefix + sound), key, sound)
        for prefix, key in (("", "sounds"), ("unknown_", "unknown_sounds"))
        for sound in sorted({sound for row in rows for sound in row[key]})
    ]
    return [
        {
            "start": row["start"][:start_length].replace("T", " "),
            **_drop_empty(room=row["room"]),
            "listening_h": row["listening_s"] / 3600,
            **{f"{name}_min": row[f"{name}_s"] / 60 for name in ("speech", *times)},
            **{
                f"{escape_unprintable(label)}_%": None if share is None else round(100 * share)
                for label, share in row["shares"].items()
            },
            **{column: row[key].get(sound, 0) for column, key, sound in sound_columns},
        }
        for row in rows
    ]


# Episodes


def _print_episodes(
    history: History,
    time_range: TimeRange,
    selection: Selection,
    arguments: argparse.Namespace,
    has_start: bool,
) -> None:
    episodes = find_episodes(history, time_range, replace(selection, complete=False), arguments.all)
    if arguments.json:
        _write(encode_json_lines(episode.to_row() for episode in episodes))
    elif arguments.csv:
        rows = (
            one.to_row() | {"speakers": ", ".join(one.speakers), "rooms": ", ".join(one.rooms)}
            for one in episodes
        )
        _write_csv(rows, _EPISODE_COLUMNS, {}, history.list_sounds(), "sounds")
    else:
        cells = list(map(_build_episode_cells, episodes))
        shown = cells if has_start else cells[-LATEST_ROWS:]
        _print_rows(shown, len(shown) < len(cells), "no episode in that time")


def _build_episode_cells(episode: Episode) -> Row:
    start, end = map(to_local_datetime, episode.range)
    end_text = f"{end:%H:%M}" if end.date() == start.date() else f"{end:%F %H:%M}"
    return {
        "start": f"{start:%F %H:%M}",
        "end": "now" if episode.ongoing else end_text,
        "label": episode.label,
        **_drop_empty(certainty=episode.certainty),
        "description": episode.description,
        "speech_min": episode.speech_s / 60,
        "room": ", ".join(episode.rooms),
        **_drop_empty(
            speakers=", ".join(episode.speakers),
            sounds=", ".join(f"{count} {sound}" for sound, count in episode.sounds.items()),
            mark=episode.mark,
        ),
    }


# Output


def _drop_empty(**cells: object) -> Row:
    """Return the cells that have a value, so that a table has no empty column."""
    return {name: value for name, value in cells.items() if value}


def _print_rows(
    rows: list[Row], is_truncated: bool, empty_message: str = "nothing is stored for that time"
) -> None:
    columns = dict.fromkeys(name for row in rows for name in row)
    print_table([columns | dict(row) for row in rows])
    if is_truncated:
        log.info("these are the last %d; for more, use --from, --json or --csv", len(rows))
    elif not rows:
        log.info("%s", empty_message)


def _write_csv(
    rows: Iterable[Row],
    columns: Sequence[str],
    nested: Mapping[str, Sequence[str]],
    sounds: Sequence[str],
    *sound_keys: str,
) -> None:
    """Write rows as CSV, with a column for each of `sounds` under each of `sound_keys`."""
    zeros = dict.fromkeys(sounds, 0)
    complete_rows = (
        {
            **row,
            "local_time": format_spreadsheet_time(row["start"]),
            **{key: zeros | row[key] for key in sound_keys},
        }
        for row in rows
    )
    _write(encode_csv(complete_rows, columns, {**nested, **dict.fromkeys(sound_keys, sounds)}))


def _write(chunks: Iterable[str]) -> None:
    """Write to standard output in UTF-8, whatever the locale."""
    sys.stdout.buffer.writelines(chunk.encode() for chunk in chunks)
