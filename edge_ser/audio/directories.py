"""Recursive search for recordings."""

import logging
import os
from collections import deque
from pathlib import Path

from edge_ser.support.text import escape_unprintable

log = logging.getLogger(__name__)

_SUFFIXES = frozenset({
    ".aif", ".aifc", ".aiff", ".au", ".bwf", ".caf", ".rf64", ".sph", ".w64", ".wav", ".wave",
    ".ape", ".flac", ".tta", ".wv",
    ".3ga", ".aac", ".ac3", ".amr", ".awb", ".dss", ".eac3", ".m4a", ".m4b", ".m4r", ".mka", ".mp2",
    ".mp3", ".mpga", ".oga", ".ogg", ".opus", ".qta", ".spx", ".weba", ".wma",
    ".3g2", ".3gp", ".3gpp", ".asf", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4",
    ".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".vob", ".webm", ".wmv",
})  # fmt: skip


def find_recordings(directory: Path) -> list[Path]:
    """Return the sorted audio and video files below `directory`; none if it is no directory.

    Hidden names, such as macOS's `._` files, are skipped. Symbolic links are followed, but each
    directory is searched once, and links to an ancestor of `directory` are ignored.
    """
    if not os.path.isdir(directory):  # noqa: PTH112 (`Path.is_dir` raises for an overlong name.)
        return []
    paths: list[Path] = []
    visited = set(directory.resolve().parents)
    roots = deque([directory])  # Links are queued, so that a directory's real path is preferred.
    while roots:
        for parent, children, names in os.walk(roots.popleft(), onerror=_log_walk_error):
            if (real_path := Path(parent).resolve()) in visited:
                children.clear()
                continue
            visited.add(real_path)
            children[:] = sorted(name for name in children if not name.startswith("."))
            roots += filter(Path.is_symlink, (Path(parent, name) for name in children))
            paths += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in paths if path.suffix.lower() in _SUFFIXES)


def _log_walk_error(error: OSError) -> None:
    name = escape_unprintable(error.filename)
    log.warning("%s: %s; skipped this directory", name, error.strerror)
