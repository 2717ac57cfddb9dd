"""`edge-ser enroll`: enrol, list, rename and forget residents."""

import argparse
import logging
import sys

from edge_ser import Recognizer
from edge_ser.commands.home import editing, options, speech_input
from edge_ser.commands.output import print_json, print_table
from edge_ser.errors import EdgeSerError
from edge_ser.home.history.people import get_name_key
from edge_ser.home.people.enrolment import check_enrolment, enrol_person
from edge_ser.home.people.roster import list_people
from edge_ser.home.people.voices import read_voices
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.inference.model import Model
from edge_ser.support.text import escape_unprintable, quote_text

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_mutually_exclusive_group(required=True)
    actions.add_argument(
        "name", nargs="?", metavar="NAME", help="who talks; for a known name, the talk is added"
    )
    actions.add_argument("--list", action="store_true", help="show who is enrolled")
    actions.add_argument(
        "--rename",
        nargs=2,
        metavar=("OLD", "NEW"),
        help="rename a person, in their events too; onto an existing name, merge the two",
    )
    actions.add_argument("--undo", action="store_true", help="undo the latest rename or move")
    actions.add_argument("--forget", metavar="NAME", help="delete a voice print")
    parser.add_argument(
        "--erase-events",
        action=argparse.BooleanOptionalAction,
        help="with --forget: whether to erase that person's events too (default: ask)",
    )
    parser.add_argument("--json", action="store_true", help="with --list: a JSON line for each")
    speech_input.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.erase_events is not None and arguments.forget is None:
        raise EdgeSerError("--erase-events needs --forget")
    if arguments.list:
        _print_people(arguments)
    elif arguments.rename:
        with editing.open_editor(arguments) as editor:
            print(escape_unprintable(editor.rename_person(*arguments.rename).description))
        log.info("to undo it, run: edge-ser enroll --undo")
    elif arguments.undo:
        editing.undo_latest_correction(arguments)
    elif arguments.forget is not None:
        _forget_person(arguments)
    else:
        print(
            escape_unprintable(_enrol_person(speech_input.SpeechInput(arguments), arguments.name))
        )
    return 0


def _enrol_person(source: speech_input.SpeechInput, name: str) -> str:
    name = check_enrolment(source.directory, source.model, name)
    if source.is_listener:
        return source.run_in_listener("enrolment", name)
    events = source.collect_events(Recognizer(source.model).for_enrollment())
    note = enrol_person(source.directory, source.model, name, events)
    editing.RemoteListener(source.directory).reload_adaptation()
    return note


def _print_people(arguments: argparse.Namespace) -> None:
    directory = options.resolve_data_directory(arguments)
    stored = read_voices(directory)
    rows = [{"name": voice.name, "speech_s": voice.speech_s} for voice in stored.voices]
    if arguments.json:
        for row in rows:
            print_json(row)
    else:
        print_table(rows)
    if not rows and not stored.faults:
        log.info("nobody is enrolled; run: edge-ser enroll NAME")
    elif note := stored.describe_unused(Model(options.resolve_settings(arguments).model)):
        log.warning("%s", escape_unprintable(note))
    for person in list_people(directory):
        if not person.is_enrolled:
            name = escape_unprintable(person.name)
            log.info(
                "forgotten or never enrolled: %s; events kept: %s", name, f"{person.event_count:,}"
            )


def _forget_person(arguments: argparse.Namespace) -> None:
    directory, name = options.resolve_data_directory(arguments), arguments.forget
    with editing.open_editor(arguments) as editor:
        result = editor.forget_person(name, erase_events=bool(arguments.erase_events))
        if result.had_voice:
            print(escape_unprintable(f"The voice print of {result.name} is deleted. {result.note}"))
        kept_count = _count_events(directory, name)
        if not (result.had_voice or result.erased_count or kept_count):
            raise EdgeSerError(
                f"nobody is enrolled as {quote_text(name)}; see: edge-ser enroll --list"
            )
        may_ask = arguments.erase_events is None and kept_count and sys.stdin.isatty()
        if may_ask and editing.prompt_confirmation(
            f"Erase their {kept_count:,} events too, for good?"
        ):
            result, kept_count = editor.forget_person(name, erase_events=True), 0
    if kept_count:
        print(f"Events kept: {kept_count:,}. To erase them, add --erase-events.")
    elif arguments.erase_events or result.erased_count:
        print(f"Events erased: {result.erased_count:,}.")


def _count_events(directory: DataDirectory, name: str) -> int:
    people = list_people(directory)
    return sum(one.event_count for one in people if get_name_key(one.name) == get_name_key(name))
