"""What the commands that change people or events share: the editor, and confirmation."""

import argparse
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from edge_ser.commands.home import options
from edge_ser.errors import EdgeSerError
from edge_ser.home.people.editor import HouseholdEditor
from edge_ser.home.system import control
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.support.text import escape_unprintable

log = logging.getLogger(__name__)


class RemoteListener:
    """A `ListenerLink` through the control socket. Without a running listener, it does nothing."""

    def __init__(self, directory: DataDirectory) -> None:
        self._directory = directory

    def forget(self, start_ms: int, end_ms: int, speaker: str | None, room: str | None) -> None:
        control.notify_listener(self._directory, "forget", start_ms, end_ms, speaker, room)

    def reload_adaptation(self, forgotten_name: str | None = None) -> None:
        control.notify_listener(self._directory, "reload_adaptation", forgotten_name)

    def refresh(self) -> None:
        control.notify_listener(self._directory, "refresh")


@contextmanager
def open_editor(arguments: argparse.Namespace) -> Iterator[HouseholdEditor]:
    """Yield an editor. Afterwards, if no listener runs, remove its outdated MQTT messages."""
    directory = options.resolve_data_directory(arguments)
    try:
        yield HouseholdEditor(directory, RemoteListener(directory))
    finally:  # A change that failed may have been applied in part.
        if not control.is_listener_running(directory):
            _purge_retained(arguments, directory)


def undo_latest_correction(arguments: argparse.Namespace) -> None:
    """Undo the latest rename, merge or move, and print what it was."""
    with open_editor(arguments) as editor:
        if not (correction := editor.undo_correction()):
            raise EdgeSerError(
                "no rename, merge or move to undo; enrolling, forgetting, erasing and restoring "
                "make them final"
            )
    print("Undone:", escape_unprintable(correction.description))


def prompt_confirmation(question: str) -> bool:
    """Ask `question` on standard error, and return whether the answer is yes."""
    print(escape_unprintable(question), "[y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _purge_retained(arguments: argparse.Namespace, directory: DataDirectory) -> None:
    try:
        settings = options.resolve_settings(arguments)
    except EdgeSerError as error:
        log.warning("any retained MQTT messages stay until the listener starts: %s", error)
        return
    if settings.mqtt.host:
        from edge_ser.home.mqtt.purge import purge_retained  # The client is slow to import.

        if warning := purge_retained(settings, directory):
            log.warning("%s", warning)
