"""The API's read-only routes."""

import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager
from datetime import date
from typing import cast

from flask import Blueprint, Response, g, request
from flask.typing import ResponseReturnValue
from prometheus_client import CONTENT_TYPE_LATEST
from werkzeug.utils import secure_filename

from edge_ser.errors import EdgeSerError
from edge_ser.home.history.backup import write_backup
from edge_ser.home.history.export import ExportFormat, export_events
from edge_ser.home.history.store import History
from edge_ser.home.insights.episodes import find_episodes
from edge_ser.home.insights.headline import build_headline
from edge_ser.home.insights.report import Report
from edge_ser.home.people.roster import list_people
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.local_time import DAY_MS, TimeRange
from edge_ser.home.web.context import (
    PERIOD_RULE,
    get_listener,
    open_history_for_reading,
    parse_date_argument,
    parse_range_arguments,
    parse_room_argument,
    parse_selection_arguments,
)
from edge_ser.home.web.downloads import OUTPUT_BUFFER_BYTES, stream_download
from edge_ser.home.web.metrics import encode_metrics
from edge_ser.support.atomic_write import TEMPORARY_PREFIX
from edge_ser.support.text import quote_text

_EXPORT_MIMETYPES = {"jsonl": "application/jsonl", "json": "application/json", "csv": "text/csv"}

api = Blueprint("api", __name__)


@api.get("/health")
def get_health() -> ResponseReturnValue:
    """The only route that needs no login. Without one, the body is only `healthy`."""
    try:
        state = get_listener().get_state()
    except EdgeSerError as error:  # The listener's lock timed out.
        details: dict[str, object] = {"status": None, "problems": {"listener": str(error)}}
    else:
        warnings = {room.name: room.warning for room in state.rooms if room.warning}
        details = {"status": state.status, "problems": state.problems, "warnings": warnings}
    is_healthy = not details["problems"]
    body = {"healthy": is_healthy, **(details if g.is_logged_in else {})}
    return body, 200 if is_healthy else 503


@api.get("/metrics")
def get_metrics() -> ResponseReturnValue:
    status = get_listener().get_status(parse_room_argument())
    return Response(encode_metrics(status), content_type=CONTENT_TYPE_LATEST)


@api.get("/api/status")
def get_status() -> ResponseReturnValue:
    return get_listener().get_status(parse_room_argument()).to_dict()


@api.get("/api/people")
def get_people() -> ResponseReturnValue:
    return [
        {"name": person.name, "enrolled": person.is_enrolled, "events": person.event_count}
        for person in list_people(get_listener().directory)
    ]


@api.get(f"/api/{PERIOD_RULE}")
def get_report(period: str) -> ResponseReturnValue:
    day, selection = parse_date_argument(), parse_selection_arguments()
    with open_history_for_reading() as history:
        return Report.build(day, period, history, get_listener().labels, selection).to_row()


@api.get("/api/headline")
def get_headline() -> ResponseReturnValue:
    with open_history_for_reading() as history:
        return {"headline": build_headline(history, parse_selection_arguments())}


@api.get("/api/episodes")
def get_episodes() -> ResponseReturnValue:
    time_range, selection = parse_range_arguments(), parse_selection_arguments()
    if not request.args.get("from"):
        end_ms = time_range.end_ms
        time_range = TimeRange(min(end_ms, get_time_ms()) - 7 * DAY_MS, end_ms)
    with open_history_for_reading() as history:
        episodes = find_episodes(history, time_range, selection, include_marked=True)
        return [episode.to_row() for episode in episodes]


@api.get("/api/events")
def download_events() -> ResponseReturnValue:
    time_range, selection = parse_range_arguments(), parse_selection_arguments(complete=True)
    file_format = cast(ExportFormat, request.args.get("format", "jsonl"))
    with_bom = "download" in request.args
    if file_format not in _EXPORT_MIMETYPES:
        raise EdgeSerError(f"`format` must be csv, json or jsonl, not {quote_text(file_format)}")

    def encode_events(history_context: AbstractContextManager[History]) -> Iterator[bytes]:
        with history_context as history:
            chunks = export_events(history, time_range, file_format, selection, with_bom)
            yield from map(str.encode, chunks)

    start, end = request.args.get("from") or "start", request.args.get("to") or date.today()
    scope = f"{selection.room or get_listener().settings.room} {selection.speaker or ''}"
    filename = secure_filename(f"edge-ser {scope} {start} to {end}.{file_format}")
    chunks = encode_events(open_history_for_reading())
    return stream_download(chunks, _EXPORT_MIMETYPES[file_format], filename)


@api.get("/api/backup")
def download_backup() -> ResponseReturnValue:
    """Send a backup. It never has the settings, which hold the passwords of URLs and of MQTT."""
    directory, is_complete = get_listener().directory, request.args.get("complete") == "yes"

    def read_backup() -> Iterator[bytes]:
        # An erasure deletes files with this prefix, in case the process is killed here.
        path = directory.path / f"{TEMPORARY_PREFIX}{secrets.token_hex(8)}"
        write_backup(directory, path, is_complete)
        with path.open("rb") as file:
            path.unlink()  # A stalled download then leaves no copy in the directory.
            while chunk := file.read(OUTPUT_BUFFER_BYTES):
                yield chunk

    filename = f"edge-ser-{'complete-' * is_complete}backup-{date.today()}.sqlite3"
    return stream_download(read_backup(), "application/vnd.sqlite3", filename)
