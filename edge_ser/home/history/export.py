"""Encoding rows as CSV or JSON, in chunks, so that any number of them fits in memory."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Literal, TypeVar

import msgspec

from edge_ser.home.history.records import EVERYTHING, Selection
from edge_ser.home.history.store import History
from edge_ser.home.system.local_time import TimeRange
from edge_ser.support.tables import Row, iter_csv_lines

ExportFormat = Literal["csv", "jsonl", "json"]

_EVENT_COLUMNS = (
    *("time", "start_s", "end_s", "label", "confidence", "room", "model", "calibration"),
    *("local_time", "length_s", "speaker", "level_dbfs", "sound", "media_playing", "mark"),
)
_CHUNK_ROWS = 500

T = TypeVar("T")


def list_stored_emotions(history: History) -> list[str]:
    """Return the labels of every model in the history."""
    return history.list_names("labels")


def export_events(
    history: History,
    time_range: TimeRange,
    file_format: ExportFormat,
    selection: Selection = EVERYTHING,
    with_bom: bool = False,
) -> Iterator[str]:
    """Yield the text of an export.

    Args:
        file_format: CSV, JSON lines, or one JSON array.
        with_bom: Whether a CSV starts with a byte order mark, which tells Excel that it is UTF-8.
    """
    rows = (record.to_row() for record in history.iter_records(time_range, selection))
    if file_format != "csv":
        return encode_json_array(rows) if file_format == "json" else encode_json_lines(rows)
    rows = (row | {"local_time": format_spreadsheet_time(row["time"])} for row in rows)
    nested = {
        "scores": list_stored_emotions(history),
        "attributes": history.list_names("attributes"),
    }
    return encode_csv(rows, _EVENT_COLUMNS, nested, with_bom)


def format_spreadsheet_time(iso_time: str) -> str:
    """Truncate an ISO 8601 time to seconds and drop its offset, which spreadsheets can't parse."""
    day, time = iso_time[:10], iso_time[11:]
    return f"{day}T{time[:8] if time[5] == ':' else time[:5] + ':00'}"


def encode_json_lines(rows: Iterable[Row]) -> Iterator[str]:
    encoder = msgspec.json.Encoder()
    return (encoder.encode_lines(chunk).decode() for chunk in _iter_chunks(rows))


def encode_json_array(rows: Iterable[Row]) -> Iterator[str]:
    yield "["
    for index, chunk in enumerate(_iter_chunks(rows)):
        yield ",\n" * bool(index) + b",\n".join(map(msgspec.json.encode, chunk)).decode()
    yield "]\n"


def encode_csv(
    rows: Iterable[Row],
    columns: Sequence[str],
    nested: Mapping[str, Sequence[str]],
    with_bom: bool = False,
) -> Iterator[str]:
    """Yield a header and the rows.

    Args:
        columns: The keys whose values are cells.
        nested: For each key whose value is a mapping, the keys of that mapping. A name that is
            taken becomes `key.name`.
    """
    header = list(columns)
    for name, keys in nested.items():
        header += [f"{name}.{key}" if key in header else key for key in keys]
    table = (
        chain(map(row.get, columns), *(map(row[name].get, keys) for name, keys in nested.items()))
        for row in rows
    )
    lines = chain(["\ufeff"] * with_bom, iter_csv_lines(chain([header], table)))
    return map("".join, _iter_chunks(lines))


def _iter_chunks(items: Iterable[T]) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, _CHUNK_ROWS)):
        yield chunk
