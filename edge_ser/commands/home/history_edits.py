"""The actions of `edge-ser history` that mark, move or erase events."""

import argparse
import logging
import sys
from dataclasses import replace

from edge_ser.commands.home.editing import RemoteListener, open_editor, prompt_confirmation
from edge_ser.commands.home.history_views import resolve_selection
from edge_ser.errors import EdgeSerError
from edge_ser.home.history.records import EventKey, Selection
from edge_ser.home.history.store import History, read_history
from edge_ser.home.insights.episodes import find_episode
from edge_ser.home.people.editor import HouseholdEditor
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import (
    MINUTE_MS,
    TimeRange,
    parse_ranges,
    parse_time_ms,
    to_local_datetime,
)
from edge_ser.support.text import escape_unprintable

log = logging.getLogger(__name__)


def edit_events(directory: DataDirectory, arguments: argparse.Namespace) -> None:
    """Run `--mark`, `--unmark` or `--move-to`."""
    with read_history(directory) as history:
        keys, label = _find_targets(history, arguments)
    editor = HouseholdEditor(directory, RemoteListener(directory))
    if arguments.move_to:
        correction = editor.move_events(keys, arguments.move_to)
        print(escape_unprintable(correction.description))
        log.info("to undo it, run: edge-ser history --undo")
    elif arguments.mark:
        print(f"Events marked: {editor.mark_events(keys, arguments.mark, label):,}.")
    else:
        print(f"Events unmarked: {editor.unmark_events(keys):,}.")


def erase_events(directory: DataDirectory, arguments: argparse.Namespace) -> None:
    """Run `--erase`. Without `--yes`, only the events that the user confirmed are erased."""
    ranges = parse_ranges(getattr(arguments, "from"), arguments.to)
    selection, token = Selection(arguments.speaker, arguments.room), None
    if (arguments.speaker or arguments.room) and directory.history.exists():
        selection = _resolve_known_names(directory, arguments)
    if not arguments.yes:
        editor = HouseholdEditor(directory, RemoteListener(directory))
        count, token = editor.preview_erasure(ranges, selection)
        question = (
            f"Erase {count:,} events {_describe_scope(ranges, selection, arguments)} for good?"
        )
        if not sys.stdin.isatty():
            raise EdgeSerError(f"{question} Add --yes to confirm")
        if not prompt_confirmation(question):
            raise EdgeSerError("nothing was erased")
    with open_editor(arguments) as editor:
        print(f"Events erased: {editor.erase_events(ranges, selection, token):,}.")


def _resolve_known_names(directory: DataDirectory, arguments: argparse.Namespace) -> Selection:
    """Resolve each name that the history has. Its copies may still have the others."""
    speaker, room = arguments.speaker, arguments.room
    try:
        with read_history(directory) as history:
            room = resolve_selection(history, None, room).room
            speaker = resolve_selection(history, speaker, None).speaker
    except EdgeSerError as error:
        log.warning("%s", error)
    return Selection(speaker, room)


def _find_targets(
    history: History, arguments: argparse.Namespace
) -> tuple[list[EventKey], str | None]:
    """Return the keys of the events that the options name, and their episode's label if any."""
    selection = resolve_selection(history, arguments.speaker, arguments.room)
    if arguments.episode:
        time_ms = parse_time_ms(arguments.episode)
        # Tables give an episode's start to the minute.
        if not (
            episode := find_episode(history, TimeRange(time_ms, time_ms + MINUTE_MS), selection)
        ):
            raise EdgeSerError(
                f"no episode at {arguments.episode}; see: edge-ser history --episodes"
            )
        return list(episode.event_keys), episode.label
    if arguments.event:
        time_ms = parse_time_ms(arguments.event)
        # Tables give an event's start to the second, and exports to the millisecond.
        ranges = [TimeRange(time_ms, time_ms + (1 if time_ms % 1000 else 1000))]
    else:
        ranges = parse_ranges(getattr(arguments, "from"), arguments.to)
    selection = replace(selection, complete=True)
    keys = [key for time_range in ranges for key in history.list_keys(time_range, selection)]
    if arguments.event and not keys:
        raise EdgeSerError(f"no event starts at {arguments.event}; see: edge-ser history --all")
    return keys, None


def _describe_scope(
    ranges: list[TimeRange], selection: Selection, arguments: argparse.Namespace
) -> str:
    phrases = [
        selection.speaker and f"of {selection.speaker}",
        selection.room and f"in {selection.room}",
        getattr(arguments, "from") and f"from {to_local_datetime(ranges[0].start_ms):%F %H:%M}",
        arguments.to and f"to {to_local_datetime(ranges[-1].end_ms):%F %H:%M}",
    ]
    return " ".join(filter(None, phrases))
