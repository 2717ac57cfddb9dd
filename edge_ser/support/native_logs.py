"""Suppressing what C++ libraries write to standard error."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_REDIRECT_LOCK = threading.RLock()

if hasattr(os, "register_at_fork"):  # A child must inherit neither the lock nor the redirection.
    os.register_at_fork(
        before=_REDIRECT_LOCK.acquire,
        after_in_parent=_REDIRECT_LOCK.release,
        after_in_child=_REDIRECT_LOCK.release,
    )


@contextmanager
def suppress_native_logs() -> Iterator[None]:
    """Redirect descriptor 2 to the null device. TensorFlow and LiteRT have no such option."""
    with _REDIRECT_LOCK, Path(os.devnull).open("wb") as null_device:
        original_descriptor = os.dup(2)
        os.dup2(null_device.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original_descriptor, 2)
            os.close(original_descriptor)
