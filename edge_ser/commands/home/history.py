"""`edge-ser history`: its options, and the choice of an action."""

import argparse
import logging
from pathlib import Path

from edge_ser.commands.home import history_backups, history_edits, history_views, options
from edge_ser.commands.home.editing import undo_latest_correction
from edge_ser.errors import EdgeSerError
from edge_ser.home.history.records import MARKS, OTHER
from edge_ser.home.history.store import read_history
from edge_ser.home.system.local_time import parse_range

log = logging.getLogger(__name__)

# Each option that only some actions use, with those actions.
_REQUIRED_ACTIONS = {
    "by_room": ("daily", "hourly"),
    "episode": ("mark", "unmark", "move_to"),
    "event": ("mark", "unmark", "move_to"),
    "complete": ("backup",),
    "include_erased": ("restore",),
}
# Each action that would ignore some options, with those options.
_UNUSED_OPTIONS = {
    "backup": ("from", "to", "speaker", "room"),
    "restore": ("from", "to", "speaker"),
    "undo": ("from", "to", "speaker", "room"),
    "weekly": ("from", "to", "csv", "all"),
    "episode": ("from", "to"),
    "event": ("from", "to"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_mutually_exclusive_group()
    actions.add_argument("--daily", action="store_true", help="a summary for each day")
    actions.add_argument("--hourly", action="store_true", help="a summary for each hour")
    actions.add_argument("--weekly", action="store_true", help="the past week, in a few sentences")
    actions.add_argument("--episodes", action="store_true", help="the stretches of one mood")
    actions.add_argument("--mark", choices=MARKS, help="exclude events from the summaries")
    actions.add_argument("--unmark", action="store_true", help="undo --mark")
    actions.add_argument("--move-to", metavar="NAME", help=f"give events to a person or `{OTHER}`")
    actions.add_argument("--undo", action="store_true", help="undo the latest move or rename")
    actions.add_argument("--erase", action="store_true", help="erase a time, or a person's events")
    actions.add_argument("--backup", type=Path, metavar="FILE", help="copy it all to a new file")
    actions.add_argument(
        "--restore", type=Path, nargs="+", metavar="FILE", help="add what backups hold"
    )
    parser.add_argument("--from", metavar="TIME", help="such as 2027-03-14 or 2027-03-14T18:30")
    parser.add_argument("--to", metavar="TIME", help="a day counts whole")
    targets = parser.add_mutually_exclusive_group()
    targets.add_argument("--episode", metavar="TIME", help="mark or move the episode at this time")
    targets.add_argument("--event", metavar="TIME", help="mark or move the event that starts then")
    parser.add_argument("--speaker", metavar="NAME", help=f"one person only, or `{OTHER}` voices")
    parser.add_argument("--all", action="store_true", help="also other voices, and what is marked")
    rooms = parser.add_mutually_exclusive_group()
    rooms.add_argument(
        "--room",
        type=options.parse_room_name,
        metavar="NAME",
        help="one room only; with --restore, the name to store it under",
    )
    rooms.add_argument("--by-room", action="store_true", help="a summary for each room")
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="every row, as JSON lines")
    formats.add_argument("--csv", action="store_true", help="every row, as CSV")
    parser.add_argument(
        "--complete",
        action="store_true",
        help="with --backup: also voice prints (biometric data), calibrations and settings",
    )
    parser.add_argument(
        "--include-erased", action="store_true", help="with --restore: also what was erased since"
    )
    parser.add_argument("--yes", action="store_true", help="erase without asking")
    options.add_home_options(parser)


def run(arguments: argparse.Namespace) -> int:
    directory = options.resolve_data_directory(arguments)
    time_range = parse_range(getattr(arguments, "from"), arguments.to)
    _check_options(vars(arguments))
    is_edit = arguments.mark or arguments.unmark or arguments.move_to
    if arguments.restore:
        history_backups.restore_backups(directory, arguments)
    elif arguments.erase and any(directory.path.glob("*.sqlite3")):  # Copies may outlast the file.
        history_edits.erase_events(directory, arguments)
    elif not directory.history.exists():
        message = f"{directory.path}: no history yet; run `edge-ser listen`, or check --data-dir"
        if is_edit or arguments.backup or arguments.erase or arguments.undo:
            raise EdgeSerError(message)
        log.warning("%s", message)
    elif arguments.backup:
        history_backups.create_backup(directory, arguments)
    elif arguments.undo:
        undo_latest_correction(arguments)
    elif is_edit:
        history_edits.edit_events(directory, arguments)
    else:
        with read_history(directory) as history:
            history_views.print_view(history, time_range, arguments)
    return 0


def _check_options(values: dict[str, object]) -> None:
    """Refuse an option that the action would ignore, and an action that lacks one."""
    for name, value in values.items():
        if value == "":  # Such as from an unset shell variable.
            raise EdgeSerError(f"{_format_options(name)} can't be empty")
    given = {name for name, value in values.items() if value}
    for option, actions in _REQUIRED_ACTIONS.items():
        if option in given and given.isdisjoint(actions):
            raise EdgeSerError(f"{_format_options(option)} needs {_format_options(*actions)}")
    for action, unused in _UNUSED_OPTIONS.items():
        if action in given and not given.isdisjoint(unused):
            raise EdgeSerError(f"{_format_options(action)} takes no {_format_options(*unused)}")
    if given >= {"from", "to"}:
        return
    if "erase" in given and "speaker" not in given:
        raise EdgeSerError("--erase needs both --from and --to, or --speaker")
    for action in given & {"mark", "unmark", "move_to"}:
        if given.isdisjoint(("episode", "event")):
            raise EdgeSerError(
                f"{_format_options(action)} needs both --from and --to, or --episode, or --event"
            )


def _format_options(*names: str) -> str:
    return " or ".join(f"--{name.replace('_', '-')}" for name in names)
