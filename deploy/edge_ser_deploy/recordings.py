"""Clips and noise for `evaluate` on the board, laid out to give the same clips as here."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path

from edge_ser.audio import find_recordings
from edge_ser.data import ATTRIBUTES, read_clips
from edge_ser.errors import EdgeSerError
from edge_ser.evaluation.noise import find_noise_files
from edge_ser_deploy.copying import Content, normalize_name

_NOT_ON_FAT = re.compile(r'[<>:"\\|?*\x00-\x1f]|[. ](/|$)')


def collect_clip_files(source: Path) -> tuple[str, dict[str, Content]]:
    """Return the `DATA` argument for `evaluate` on the board, and the files to copy.

    The directory and the CSV keep their names, since speaker ids derive from them.
    """
    clips, source = read_clips(source), source.resolve()
    if source.is_dir():
        data = f"clips/{source.name}"
        # A corpus may keep its ratings or votes in tables, in a directory of their own.
        tables = [*source.glob("[!.]*.csv"), *source.glob("[!.]*/[!.]*.csv")]
        is_rated = any(clip.attributes for clip in clips)
        return data, _map_destinations(
            source, find_recordings(source) + sorted(tables) * is_rated, data
        )
    directory = f"clips/{source.parent.name}"
    names = _assign_flat_names(
        dict.fromkeys(clip.path for clip in clips), used_names={normalize_name(source.name)}
    )
    files: dict[str, Content] = {f"{directory}/{name}": path for path, name in names.items()}
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(["path", "label", "speaker", *ATTRIBUTES, "start", "end"])
    for clip in clips:
        ratings = map(clip.attributes.get, ATTRIBUTES)
        times = [time_s and f"{time_s:f}" for time_s in (clip.start_s or None, clip.end_s)]
        writer.writerow([names[clip.path], clip.label, clip.speaker, *ratings, *times])
    data = f"{directory}/{source.name}"
    _check_name(data, source)
    return data, files | {data: table.getvalue().encode()}


def collect_noise_files(directory: Path) -> dict[str, Content]:
    """Return the noise recordings to copy, by path in the install directory."""
    return _map_destinations(
        directory, [p for paths in find_noise_files(directory).values() for p in paths], "noise"
    )


def _assign_flat_names(paths: Iterable[Path], used_names: set[str]) -> dict[Path, str]:
    """Return a unique relative path for each file. Its name stays, since it identifies corpora."""
    names = {}
    for number, path in enumerate(paths, 1):
        name = _NOT_ON_FAT.sub("_", path.name)
        names[path] = (
            f"{number}/{name}" if normalize_name(name) in used_names or name.isdigit() else name
        )
        used_names.add(normalize_name(name))
    return names


def _map_destinations(directory: Path, paths: list[Path], destination: str) -> dict[str, Content]:
    files: dict[str, Content] = {}
    paths_by_name: dict[str, Path] = {}
    for path in paths:
        name = f"{destination}/{path.relative_to(directory).as_posix()}"
        _check_name(name, path)
        if (duplicate := paths_by_name.setdefault(normalize_name(name), path)) != path:
            raise EdgeSerError(f"{path}: on FAT, this name equals {duplicate}; rename one")
        files[name] = path
    return files


def _check_name(name: str, source: Path) -> None:
    if _NOT_ON_FAT.search(name):
        raise EdgeSerError(f'{source}: invalid name on FAT; rename it without <>:"\\|?*')
