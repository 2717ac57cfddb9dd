"""The live listener with its page and control socket, from start-up to a signal."""

import signal
from collections.abc import Callable

from edge_ser.home.history.records import Record
from edge_ser.home.listener import Listener
from edge_ser.home.settings import Settings
from edge_ser.home.sources.devices import import_sounddevice
from edge_ser.home.sources.process import prepare_for_audio
from edge_ser.home.system import control
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.lock import lock_directory
from edge_ser.home.web.server import start_web_server
from edge_ser.support.allocator import M_ARENA_MAX, set_allocator_option

_LOCK_TIMEOUT_S = 1  # Other commands hold the lock briefly.


def run_service(
    settings: Settings, directory: DataDirectory, on_record: Callable[[Record], None]
) -> None:
    """Listen until SIGTERM or SIGINT, calling `on_record` with each event.

    Raises:
        EdgeSerError: Another listener uses `directory`, or the settings can't be applied.
    """
    with lock_directory(directory, _LOCK_TIMEOUT_S):
        # Otherwise each thread keeps its peak allocation: 30 MB in all for the page's.
        set_allocator_option(M_ARENA_MAX, 1)
        prepare_for_audio()
        if not all(room.url for room in settings.all_rooms):
            import_sounddevice()
        listener = Listener(settings, directory, on_record)
        for signal_number in signal.SIGTERM, signal.SIGINT:
            signal.signal(signal_number, lambda *_: listener.stop())
        with control.serve_commands(directory, build_commands(listener)):
            if settings.web.enabled:
                start_web_server(listener)
            listener.run()


def build_commands(listener: Listener) -> dict[str, Callable[..., object]]:
    """Return the control socket's handlers by command name."""
    return {
        "status": lambda: listener.get_status().to_dict(),
        "mute": listener.set_muted,
        "forget": listener.forget,
        "refresh": listener.refresh,
        "start_calibration": listener.start_calibration,
        "cancel_calibration": listener.cancel_calibration,
        "undo_calibration": listener.undo_calibration,
        "start_enrolment": listener.start_enrolment,
        "cancel_enrolment": listener.cancel_enrolment,
        "reload_adaptation": listener.reload_adaptation,
    }
