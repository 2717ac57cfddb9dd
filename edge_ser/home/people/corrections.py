"""The undo stack for renames, merges and moves.

It may hold names and voice prints, so it is no part of the history, and erasure deletes it.
"""

from contextlib import suppress
from pathlib import Path

import msgspec

from edge_ser.home.history.people import PersonRow
from edge_ser.home.history.records import EventKey, generate_id
from edge_ser.home.people.voices import shred_file, shred_temporary_files
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.inference.voices.voice import Voice

_MAX_CORRECTIONS = 20


class Correction(msgspec.Struct, frozen=True):
    """One change, with the state that undoing it restores."""

    description: str
    event_count: int
    previous_person_ids: tuple[tuple[EventKey, int], ...] = ()
    previous_rows: tuple[PersonRow, ...] = ()
    previous_voices: tuple[Voice, ...] = ()
    new_name: str | None = None  # For a rename or a merge.
    id: int = msgspec.field(default_factory=generate_id)


class _Stack(msgspec.Struct):
    corrections: list[Correction]


def read_corrections(directory: DataDirectory) -> list[Correction]:
    """Return the corrections that can be undone, the latest last."""
    with suppress(OSError, ValueError):
        return msgspec.json.decode(_get_path(directory).read_bytes(), type=_Stack).corrections
    return []


def write_corrections(directory: DataDirectory, corrections: list[Correction]) -> None:
    """Replace the stack, keeping the latest entries. Raises `OSError` if it can't be written."""
    if corrections:
        content = msgspec.json.encode(_Stack(corrections[-_MAX_CORRECTIONS:]))
        directory.write(_get_path(directory), content)
    else:
        clear_corrections(directory)


def clear_corrections(directory: DataDirectory) -> None:
    """Make every correction final."""
    shred_file(_get_path(directory))
    shred_temporary_files(directory, b'{"corrections"')


def _get_path(directory: DataDirectory) -> Path:
    return directory.path / "corrections.json"
