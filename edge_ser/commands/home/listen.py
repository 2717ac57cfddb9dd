"""`edge-ser listen`"""

import argparse
import dataclasses
import logging
from collections.abc import Callable
from contextlib import suppress

from edge_ser.commands import add_model_option
from edge_ser.commands.home import options
from edge_ser.commands.output import print_json
from edge_ser.errors import EdgeSerError
from edge_ser.home.history.records import Record
from edge_ser.home.replay import replay
from edge_ser.home.settings import RoomSettings
from edge_ser.home.state import load_state, save_state
from edge_ser.home.system import control, systemd
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import parse_time_ms, to_local_datetime
from edge_ser.home.system.lock import DirectoryInUseError, lock_directory
from edge_ser.inference.prediction import NO_SPEECH
from edge_ser.support.text import escape_unprintable

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    modes = parser.add_mutually_exclusive_group()
    options.add_device_option(modes)
    modes.add_argument(
        "--input",
        metavar="FILE",
        help="replay a file at full speed, or follow a URL or - (standard input); "
        "events are stored only with --data-dir",
    )
    modes.add_argument("--mute", action="store_true", help="mute the listener, and exit")
    modes.add_argument("--unmute", action="store_true", help="unmute the listener, and exit")
    parser.add_argument(
        "--room",
        type=options.parse_room_name,
        metavar="NAME",
        help="the room that --mute, --unmute, --input or --device applies to",
    )
    parser.add_argument(
        "--start", metavar="TIME", help="when the --input began (default: it ended just now)"
    )
    parser.add_argument("--json", action="store_true", help="a JSON line for each event")
    add_model_option(parser)
    options.add_home_options(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.start and not arguments.input:
        raise EdgeSerError("--start dates a recording; give that with --input")
    if arguments.mute or arguments.unmute:
        _set_muted(arguments)
    elif arguments.input:
        _replay_input(arguments)
    elif arguments.room and not arguments.device:
        raise EdgeSerError("--room needs --mute, --unmute, --input or --device")
    else:
        from edge_ser.home.service import run_service  # A replay has no use for Flask and paho.

        settings = options.resolve_settings(arguments)
        if warning := options.check_secret_permissions(arguments, settings):
            log.warning("%s", warning)
        printer = _create_printer(arguments, with_room=len(settings.rooms) > 1)
        run_service(settings, options.resolve_data_directory(arguments), printer)
    return 0


def _replay_input(arguments: argparse.Namespace) -> None:
    settings, print_record = options.resolve_settings(arguments), _create_printer(arguments, False)
    if name := arguments.room:
        with suppress(EdgeSerError):  # A recording may be from a room that is not configured.
            name = settings.get_room(name).name
        settings = dataclasses.replace(settings, microphone=None, rooms=(RoomSettings(name),))
    directory = DataDirectory(arguments.data_dir) if arguments.data_dir else None
    start_ms = parse_time_ms(arguments.start) if arguments.start else None
    for record in replay(arguments.input, start_ms, settings, directory):
        print_record(record)


def _set_muted(arguments: argparse.Namespace) -> None:
    directory, muted = options.resolve_data_directory(arguments), arguments.mute
    while not control.is_listener_running(directory):
        # Under the lock, since a listener that starts at this moment would miss the change.
        with suppress(DirectoryInUseError), lock_directory(directory):
            state = load_state(directory)
            if arguments.room:
                settings = options.resolve_settings(arguments)
                state = state.select_rooms([room.name for room in settings.all_rooms])
                state = state.update_rooms([settings.get_room(arguments.room).name], muted=muted)
            else:
                state = dataclasses.replace(
                    state.update_rooms(list(state.rooms), muted=muted), muted=muted
                )
            save_state(directory, state)
            log.warning("no listener runs on %s; this holds for its next start", directory.path)
            break
    else:
        control.send_command(directory, "mute", muted, *filter(None, [arguments.room]))
    print("Muted." if muted else "Unmuted.")


def _create_printer(arguments: argparse.Namespace, with_room: bool) -> Callable[[Record], None]:
    def print_line(record: Record) -> None:
        time = (
            f"{record.start_s:8.2f} s"
            if arguments.input
            else f"{to_local_datetime(record.start_ms):%F %T}"
        )
        label = f"{escape_unprintable(record.label):10} {record.confidence:.2f}"
        ratings = {} if record.label == NO_SPEECH else record.attributes  # They describe speech.
        attributes = (f"{escape_unprintable(name)} {value:.2f}" for name, value in ratings.items())
        texts = record.speaker, record.sound, record.session.room if with_room else None
        extras = (escape_unprintable(text) for text in texts if text)
        print(time, label, *attributes, *extras, sep="  ", flush=True)

    if arguments.json:
        return lambda record: print_json(record.to_row())
    # The journal would be a second history, which erasing does not reach.
    return (lambda _: None) if systemd.is_stdout_journal() else print_line
