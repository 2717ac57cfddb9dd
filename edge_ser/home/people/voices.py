"""The residents' voice prints: one file each in the data directory."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from edge_ser.errors import EdgeSerError
from edge_ser.home.history.people import get_name_key, get_voice_path
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.inference.model import Model
from edge_ser.inference.voices.voice import MAX_VOICES, Voice
from edge_ser.support.atomic_write import TEMPORARY_PREFIX


class StoredVoices(NamedTuple):
    voices: list[Voice]
    faults: list[str]  # One sentence for each file that could not be used.

    def select_usable(self, model: Model) -> list[Voice]:
        return [voice for voice in self.voices if voice.fits(model)][:MAX_VOICES]

    def describe_unused(self, model: Model) -> str | None:
        """Return why any of the files goes unused with `model`."""
        notes, usable = self.faults.copy(), self.select_usable(model)
        if names := ", ".join(voice.name for voice in self.voices if voice not in usable):
            if model.voice_head_id:
                notes.append(f"The voice prints of {names} don't fit this model; enrol again.")
            else:
                notes.append(
                    f"This model can't tell voices apart, so it ignores the prints of {names}."
                )
        return " ".join(notes) or None


def read_voices(directory: DataDirectory) -> StoredVoices:
    """Return every stored voice, by name."""
    voices, faults = [], []
    for path in sorted(directory.path.glob("voice-*.json")):
        try:
            voice = Voice.from_json(path.read_bytes())
        except (EdgeSerError, OSError) as error:
            faults.append(f"{path} is set aside: {error}.")
            continue
        if path == get_voice_path(directory, voice.name):
            voices.append(voice)
        else:
            faults.append(f"{path} is set aside: it was renamed or copied; delete it.")
    return StoredVoices(sorted(voices, key=lambda voice: voice.name.casefold()), faults)


def write_voice(directory: DataDirectory, voice: Voice) -> None:
    """Store a voice print, replacing any of that name. Raises `EdgeSerError` if that fails."""
    path = get_voice_path(directory, voice.name)
    try:
        directory.write(path, voice.to_json())
    except OSError as error:
        raise EdgeSerError(f"{path}: {error.strerror}; fix that, then try again") from None


def delete_voice(directory: DataDirectory, name: str) -> str | None:
    """Overwrite and delete a voice print, its copies, and the leftovers of interrupted writes.

    Returns:
        The name as the print spelled it, or None if there was no print.
    """
    own_path, stored_name = get_voice_path(directory, name), None
    for path in directory.path.glob("voice-*.json*"):
        with suppress(EdgeSerError, OSError):
            voice = Voice.from_json(path.read_bytes())
            if get_name_key(voice.name) == get_name_key(name):
                stored_name = voice.name
                shred_file(path)
    if own_path.exists():  # It is damaged, or of a later format.
        stored_name = stored_name or name
        shred_file(own_path)
    shred_temporary_files(directory, b'{"name"')
    return stored_name


def shred_file(path: Path) -> None:
    """Overwrite a file with zeros if possible, and delete it. A missing file is no error."""
    with suppress(OSError), path.open("r+b", buffering=0) as file:
        file.write(bytes(path.stat().st_size))
        os.fsync(file.fileno())
    path.unlink(missing_ok=True)


def shred_temporary_files(directory: DataDirectory, prefix: bytes) -> None:
    """Shred the temporary files of atomic writes whose content starts with `prefix`."""
    for path in directory.path.glob(f"{TEMPORARY_PREFIX}*"):
        with suppress(FileNotFoundError), path.open("rb") as file:
            if file.read(len(prefix)) == prefix:
                shred_file(path)
