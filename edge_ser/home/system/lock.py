"""The operating system's lock on a data directory, which its one listener holds while it runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_ser.errors import EdgeSerError
from edge_ser.home.system.data_directory import DataDirectory


class DirectoryInUseError(EdgeSerError):
    def __init__(self, directory: DataDirectory) -> None:
        super().__init__(
            f"{directory.path}: a listener uses it; stop that, or use another directory"
        )


@contextmanager
def lock_directory(directory: DataDirectory, timeout_s: float = 0) -> Iterator[None]:
    """Hold the lock, or raise DirectoryInUseError. The kernel releases it at any exit."""
    from filelock import FileLock, Timeout  # It takes 40 ms to import.

    path = _get_lock_path(directory)
    directory.touch(path)
    try:
        lock = FileLock(path, mode=0o600).acquire(timeout_s)
    except Timeout:
        raise DirectoryInUseError(directory) from None
    with lock:
        yield


def is_locked(directory: DataDirectory) -> bool:
    try:
        if _get_lock_path(directory).exists():
            with lock_directory(directory):
                pass
    except DirectoryInUseError:
        return True
    except OSError:  # A read-only disk, on which no listener starts.
        pass
    return False


def _get_lock_path(directory: DataDirectory) -> Path:
    return directory.path / "listener.lock"
