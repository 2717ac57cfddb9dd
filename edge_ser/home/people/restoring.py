"""Restoring the voice prints, calibrations and settings of a complete backup."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from edge_ser.home.history.backup import SETTINGS_NAME
from edge_ser.home.history.people import derive_person_id, get_name_key, get_voice_path
from edge_ser.home.history.recovery.restore import RestoreResult
from edge_ser.home.people.roster import read_person_rows
from edge_ser.home.people.voices import write_voice
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.inference.voices.voice import Voice
from edge_ser.support.atomic_write import replace_atomically

_CALIBRATION_NAME = re.compile(r"(calibration-[0-9a-f]+)-[0-9]+\.json")


def restore_voices(directory: DataDirectory, backup: RestoreResult) -> list[str]:
    """Add the prints of people who are neither enrolled nor forgotten, and return their names."""
    rows, names = read_person_rows(directory), []
    for file_name, content in backup.files.items():
        if not file_name.startswith("voice-"):
            continue
        with suppress(ValueError):  # A damaged print was unusable before the backup too.
            voice = Voice.from_json(content)
            person_id = backup.person_ids.get(
                get_name_key(voice.name), derive_person_id(voice.name)
            )
            name = rows[person_id].name if person_id in rows else voice.name
            if person_id in backup.forgotten_ids or get_voice_path(directory, name).exists():
                continue
            names.append((name, voice))
    for name, voice in names:
        write_voice(directory, replace(voice, name=name))
    return [name for name, _ in names]


def restore_calibrations(directory: DataDirectory, backup: RestoreResult) -> int:
    """Add the calibrations of models that have never had one here, and return their number."""
    names = [
        name
        for name in backup.files
        if (match := _CALIBRATION_NAME.fullmatch(name))
        and not any(directory.path.glob(f"{match[1]}-*"))
    ]
    for name in names:
        directory.write(directory.path / name, backup.files[name])
    return len(names)


def restore_settings(directory: DataDirectory, backup: RestoreResult, path: Path) -> Path | None:
    """Write the backup's settings to `path` or, if that has other settings, to the data directory.

    Returns:
        The file that was written, or None if the backup has no settings or the same ones.
    """
    content = backup.files.get(SETTINGS_NAME)
    if content is None or (path.exists() and path.read_bytes() == content):
        return None
    if path.exists():
        directory.write(path := directory.path / f"restored-{SETTINGS_NAME}", content)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replace_atomically(path) as temporary_path:
            temporary_path.write_bytes(content)
    return path
