"""Collecting speech for `calibrate` and `enroll`, from files, a room's source or the listener."""

import argparse
import logging
import time
from datetime import datetime
from pathlib import Path

from edge_ser import Event, Recognizer
from edge_ser.audio import find_recordings
from edge_ser.commands import add_model_option, parse_positive_int
from edge_ser.commands.home import options
from edge_ser.errors import EdgeSerError
from edge_ser.home.people.adaptation import Task
from edge_ser.home.people.calibrations import PAUSED, SPEECH_S, SpeechCollector
from edge_ser.home.rooms.pipeline import open_pipeline
from edge_ser.home.settings import RoomSettings
from edge_ser.home.sources.process import prepare_for_audio
from edge_ser.home.state import load_state
from edge_ser.home.system import control
from edge_ser.inference.calibration import MIN_SPEECH_S
from edge_ser.inference.model import Model

_POLL_S = 0.5
_MAX_SPEECH_S = 600

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="FILE",
        help="recordings of neutral speech, or directories of them (default: the microphone)",
    )
    parser.add_argument(
        "--seconds",
        type=parse_positive_int,
        default=SPEECH_S,
        help=f"how much speech to take from the microphone, without pauses (default: {SPEECH_S})",
    )
    parser.add_argument(
        "--room",
        type=options.parse_room_name,
        metavar="NAME",
        help="the room to talk in (default: where the listener last heard speech, or the first)",
    )
    options.add_device_option(parser)
    add_model_option(parser)
    options.add_home_options(parser)


class SpeechInput:
    """The source of speech that the command line names.

    Raises:
        EdgeSerError: An option is invalid, or the running listener uses another model.
    """

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._paths: list[Path] = arguments.paths
        self._target_s: int = arguments.seconds
        self._room_name: str | None = arguments.room
        if not MIN_SPEECH_S <= self._target_s <= _MAX_SPEECH_S:
            raise EdgeSerError(
                f"--seconds must be from {MIN_SPEECH_S:.0f} to {_MAX_SPEECH_S}, "
                f"not {self._target_s}"
            )
        self._settings = options.resolve_settings(arguments)
        self.directory = options.resolve_data_directory(arguments)
        self.model = Model(self._settings.model)
        is_running = control.is_listener_running(self.directory)
        if is_running and control.send_command(self.directory, "status")["model"] != self.model.id:
            raise EdgeSerError(
                "the listener runs another model; give its --settings, or restart it"
            )
        self.is_listener = is_running and not self._paths  # It holds the microphones.

    def collect_events(self, recognizer: Recognizer) -> list[Event]:
        """Return the utterances in the files, or else record them in the room."""
        if not self._paths:
            return self._record_events(recognizer, self._settings.get_room(self._room_name))
        files = (file for path in self._paths for file in find_recordings(path) or [path])
        return [event for file in files for event in recognizer.segments(file)]

    def run_in_listener(self, task: Task, *arguments: object) -> str:
        """Run `task` in the listener, and return its message.

        Raises:
            EdgeSerError: The task failed, or was interrupted.
        """
        directory, heard_s = self.directory, None
        control.send_command(
            directory, f"start_{task}", *arguments, self._target_s, self._room_name
        )
        try:
            # The listener ends the task at its timeout.
            while (status := control.send_command(directory, "status"))[task]["wanted_s"]:
                if (speech_s := status[task]["speech_s"]) != heard_s:
                    room = status["task_room"] if len(status["rooms"]) > 1 else None
                    _log_progress(heard_s := speech_s, status[task]["wanted_s"], room)
                time.sleep(_POLL_S)
        except KeyboardInterrupt:
            control.send_command(directory, f"cancel_{task}")
            raise
        outcome = status[task]
        if not outcome["note"] or outcome["note"] == outcome["set_aside"]:
            raise EdgeSerError(f"another command interrupted the {task}; try again")
        if outcome["failed"]:
            raise EdgeSerError(outcome["note"])
        return str(outcome["note"])

    def _record_events(self, recognizer: Recognizer, room: RoomSettings) -> list[Event]:
        self._raise_if_paused(room)
        prepare_for_audio()
        with open_pipeline(room, load_state(self.directory), recognizer) as pipeline:
            collector = SpeechCollector(self._target_s)
            _log_progress(0, self._target_s, room.name if self._settings.rooms else None)
            while not collector.is_finished:
                self._raise_if_paused(room)
                if events := pipeline.read():
                    collector.add(events)
                    _log_progress(collector.speech_s, self._target_s)
                if pipeline.fault:
                    raise EdgeSerError(f"the microphone does not work: {pipeline.fault}")
            collector.add(pipeline.flush())
            return collector.events

    def _raise_if_paused(self, room: RoomSettings) -> None:
        is_quiet = self._settings.is_quiet(datetime.now().time(), room)
        if is_quiet or load_state(self.directory).is_muted(room.name):
            raise EdgeSerError(PAUSED)


def _log_progress(heard_s: float, target_s: float, room: str | None = None) -> None:
    if heard_s:
        log.info("heard %.0f of %.0f s", heard_s, target_s)
    else:
        prefix = f"{room}: " if room else ""
        log.info("%stalk calmly, from where you usually sit; no audio is kept", prefix)
