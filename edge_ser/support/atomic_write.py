"""Atomic, durable file replacement."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

TEMPORARY_PREFIX = ".draft-"


@contextmanager
def replace_atomically(
    path: Path, mode: int = 0o600, temporary_name: str | None = None, sync: bool = True
) -> Iterator[Path]:
    """Yield an empty temporary file, which replaces `path` unless the block raises.

    Args:
        path: The destination. The temporary file is in the same directory.
        mode: The new file's permissions, before the umask.
        temporary_name: A fixed name for the temporary file. The default is random, which allows
            concurrent writers.
        sync: Whether to fsync the file and its directory, so that they survive a power failure.
    """
    temporary_path = path.with_name(temporary_name or f"{TEMPORARY_PREFIX}{secrets.token_hex(8)}")
    try:
        temporary_path.unlink(missing_ok=True)  # A stale file would keep its own mode.
        temporary_path.touch(mode, exist_ok=False)
        yield temporary_path
        if sync:
            _sync_path(temporary_path, os.O_WRONLY)
        temporary_path.replace(path)
        if sync:
            with suppress(OSError):  # Windows and some file systems can't sync a directory.
                _sync_path(path.parent, os.O_RDONLY)
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def write_atomically(path: Path, content: bytes, sync: bool = True) -> None:
    """Replace `path` with `content`, with the default permissions.

    With `sync=False`, the file survives a kill but not a power failure, which suits a cache.
    """
    with replace_atomically(path, 0o666, sync=sync) as temporary_path:
        temporary_path.write_bytes(content)


def _sync_path(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
