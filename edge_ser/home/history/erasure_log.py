"""The log of erasures, which a restore applies to older backups.

It is a file of JSON lines beside the history, so that it outlasts damage to the history, its
deletion and a fallback. It holds times, rooms and ids, but no names and no content of events.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from edge_ser.home.history.records import EventKey, generate_id
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import TimeRange


class Erasure(msgspec.Struct, frozen=True):
    """What one erasure removed."""

    time_range: TimeRange
    room: str | None = None  # None means every room.
    person_ids: tuple[int, ...] | None = None  # None means everyone, and the listening time too.
    # Erased events that a user had moved, which older copies attribute to someone else.
    moved_keys: tuple[EventKey, ...] = ()
    includes_voice: bool = False  # Whether the people's voice prints were deleted.
    session_ids: tuple[int, ...] = ()  # The sessions that the history had.
    # An erasure from a backup applies only to `session_ids`, since it may be another home's.
    is_imported: bool = False
    id: int = msgspec.field(default_factory=generate_id)


def get_log_path(directory: DataDirectory) -> Path:
    return directory.path / "erasures.jsonl"


def read_erasures(directory: DataDirectory) -> list[Erasure]:
    """Return the logged erasures, the oldest first."""
    path = get_log_path(directory)
    return decode_erasures(path.read_bytes()) if path.exists() else []


def decode_erasures(content: bytes) -> list[Erasure]:
    """Parse the log's content, skipping any line that a power failure truncated."""
    erasures = []
    for line in content.splitlines():
        with suppress(ValueError):
            erasures.append(msgspec.json.decode(line, type=Erasure))
    return erasures


def append_erasures(directory: DataDirectory, erasures: Iterable[Erasure]) -> None:
    """Append to the log, and sync it. Raises `OSError` if it can't be written."""
    # The leading newline terminates a truncated line.
    if content := b"".join(b"\n" + msgspec.json.encode(erasure) for erasure in erasures):
        directory.touch(path := get_log_path(directory))
        with path.open("ab") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
