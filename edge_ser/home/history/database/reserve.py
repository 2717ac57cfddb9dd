"""A file that reserves disk space, so that erasure and a final save work on a full disk."""

import shutil
from contextlib import suppress

from edge_ser.home.system.data_directory import DataDirectory

RESERVE_BYTES = 4_000_000  # For the recorder's 10,000 pending events, and the write-ahead log.


def is_disk_full(directory: DataDirectory) -> bool:
    return shutil.disk_usage(directory.path).free < RESERVE_BYTES


def allocate_reserve(directory: DataDirectory) -> None:
    """Create or enlarge the reserve, up to a quarter of the free space."""
    with suppress(OSError):
        directory.touch(directory.reserve)
        size = directory.reserve.stat().st_size
        target_size = min(RESERVE_BYTES, (size + shutil.disk_usage(directory.path).free) // 4)
        if target_size > size:
            with directory.reserve.open("ab") as file:
                file.write(bytes(target_size - size))


def release_reserve(directory: DataDirectory) -> None:
    with suppress(OSError):
        directory.reserve.unlink()
