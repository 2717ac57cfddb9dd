"""Process-wide setup that precedes opening a live source."""

import faulthandler
import logging
import os
import sys
from pathlib import Path


def prepare_for_audio() -> None:
    _disable_core_dumps()
    _suppress_native_stderr()


def _disable_core_dumps() -> None:
    """A core dump, such as systemd's watchdog requests, would write audio to the disk."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _suppress_native_stderr() -> None:
    """Move Python to a duplicate of descriptor 2, and point descriptor 2 at the null device.

    PortAudio and ALSA write dozens of lines at each retry, and have no option to prevent that.
    """
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace")
    for handler in logging.getLogger().handlers:
        if isinstance(handler, logging.StreamHandler):
            handler.setStream(sys.stderr)
    with Path(os.devnull).open("wb") as null_device:
        os.dup2(null_device.fileno(), 2)
    faulthandler.enable(sys.stderr)  # A native crash or hang still prints its Python traceback.
