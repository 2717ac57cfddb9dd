"""Access to the listener, the history and the request's arguments, for all handlers."""

from contextlib import AbstractContextManager, suppress
from datetime import date

from flask import current_app, request

from edge_ser.errors import EdgeSerError
from edge_ser.home.history.records import Selection
from edge_ser.home.history.store import History, open_history, read_history
from edge_ser.home.history.summaries import PERIODS
from edge_ser.home.listener import Listener
from edge_ser.home.people.editor import HouseholdEditor
from edge_ser.home.system.local_time import (
    TimeRange,
    parse_range,
    parse_ranges,
    parse_time_ms,
    to_local_datetime,
)
from edge_ser.support.text import quote_text

PERIOD_RULE = f"<any({','.join(PERIODS)}):period>"


def get_listener() -> Listener:
    listener: Listener = current_app.extensions["listener"]
    return listener


def create_editor() -> HouseholdEditor:
    return HouseholdEditor(get_listener().directory, get_listener())


def open_history_for_reading() -> AbstractContextManager[History]:
    """Open the history read-only, which also works on a full disk. Create it if it is missing."""
    directory = get_listener().directory
    return read_history(directory) if directory.history.exists() else open_history(directory)


def list_room_names(history: History) -> list[str]:
    """Return the configured rooms, followed by those that exist only in `history`."""
    configured = [room.name for room in get_listener().settings.all_rooms]
    return list(dict.fromkeys([*configured, *history.list_rooms()]))


def accepts_html() -> bool:
    return "text/html" in request.headers.get("Accept", "")


def parse_date_argument() -> date:
    text = request.args.get("date")
    return to_local_datetime(parse_time_ms(text)).date() if text else date.today()


def parse_range_arguments() -> TimeRange:
    return parse_range(request.values.get("from"), request.values.get("to"))


def parse_required_ranges() -> list[TimeRange]:
    """Return the exact ranges of `from` and `to`. The repeated hour at DST's end gives several.

    Raises:
        EdgeSerError: Either argument is missing or invalid.
    """
    start, end = request.values.get("from"), request.values.get("to")
    if not start or not end:
        raise EdgeSerError("give the time as the form fields `from` and `to`")
    return parse_ranges(start, end)


def parse_room_argument() -> str | None:
    """Return the stored spelling of the `room` argument, or None for the whole home.

    Raises:
        EdgeSerError: Neither the settings nor the history has that room.
    """
    if not (name := request.values.get("room")):
        return None
    with suppress(EdgeSerError):
        # A configured room needs no disk access, so its live state works without the history.
        if get_listener().settings.get_room(name).name == name:
            return name
    with open_history_for_reading() as history:
        names = list_room_names(history)
    matches = [known for known in names if known.casefold() == name.casefold()]
    if not matches:
        raise EdgeSerError(f"there is no room {quote_text(name)}; the rooms are {', '.join(names)}")
    return name if name in matches else matches[0]


def parse_selection_arguments(complete: bool = False) -> Selection:
    """Return the selection of the arguments `speaker`, `room` and `kind`.

    Args:
        complete: Whether to include other voices, and events that summaries exclude.

    Raises:
        EdgeSerError: `room` or `kind` is unknown.
    """
    if (kind := request.values.get("kind") or None) not in (None, "sounds"):
        raise EdgeSerError(f"`kind` must be sounds or empty, not {quote_text(str(kind))}")
    speaker = request.values.get("speaker") or None
    return Selection(speaker, parse_room_argument(), complete, sounds_only=bool(kind))
