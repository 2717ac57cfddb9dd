"""`edge-ser calibrate`: calibrate the household, or undo that."""

import argparse

from edge_ser import Recognizer
from edge_ser.commands.home import speech_input
from edge_ser.commands.home.editing import RemoteListener
from edge_ser.errors import EdgeSerError
from edge_ser.home.people.calibrations import calibrate_household, undo_calibration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--undo", action="store_true", help="undo the latest calibration")
    speech_input.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.undo and arguments.paths:
        raise EdgeSerError("--undo takes no recordings")
    source = speech_input.SpeechInput(arguments)
    if source.is_listener and not arguments.undo:
        print(source.run_in_listener("calibration"))
        return 0
    if arguments.undo:
        print(undo_calibration(source.directory, source.model))
    else:
        events = source.collect_events(Recognizer(source.model))
        print(calibrate_household(source.directory, source.model, events))
    RemoteListener(source.directory).reload_adaptation()
    return 0
