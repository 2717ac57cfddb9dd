"""Atomic writes to a card that may be removed at any time."""

import contextlib
import os
import shutil
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from edge_ser.errors import EdgeSerError
from edge_ser.support.atomic_write import replace_atomically

Content = bytes | Path  # The bytes themselves, or a file to copy.
Files = Mapping[str, Content]

_CLUSTER_BYTES = 4096
_RESERVED_BYTES = 8_000_000  # For the installer's log, and for the system's own first boot.


def read_content(content: Content) -> bytes:
    """Return the bytes of `content`."""
    return content.read_bytes() if isinstance(content, Path) else content


def write_files(directory: Path, files: Files, private_names: Collection[str] = ()) -> None:
    """Write the `files` that differ from those in `directory`, in order, each atomically.

    Only the owner may read those in `private_names`.

    Raises:
        EdgeSerError: If a write fails, or if free space is insufficient; then none is written.
    """
    changed = {name: new for name, new in files.items() if not _has_content(directory / name, new)}
    required_bytes = sum(_get_size_bytes(content) + _CLUSTER_BYTES for content in changed.values())
    if (
        changed
        and (missing_bytes := required_bytes + _RESERVED_BYTES - shutil.disk_usage(directory).free)
        > 0
    ):
        raise EdgeSerError(
            f"{directory}: insufficient space; free {missing_bytes // 1_000_000 + 1} MB more, "
            "set --release, or copy fewer recordings"
        )
    for name, content in changed.items():
        _replace_file(
            directory / name, read_content(content), 0o600 if name in private_names else 0o755
        )


def remove_files(directory: Path, names: Iterable[str]) -> None:
    """Delete `names` below `directory`, their temporary files, and ancestor directories."""
    targets = {
        normalize_name(directory / f"{name}{suffix}") for name in names for suffix in ("", ".part")
    }
    # Names are matched against existing files, so that none can escape `directory`.
    for parent, _, file_names in os.walk(directory):
        for path in (Path(parent, name) for name in file_names):
            if normalize_name(path) in targets:
                path.unlink(missing_ok=True)
                with contextlib.suppress(OSError):  # It stops at the first that is not empty.
                    for ancestor in path.relative_to(directory).parents[:-1]:
                        (directory / ancestor).rmdir()


def normalize_name(name: str | Path) -> str:
    """Return `name` case-folded as on FAT, and in NFC, since macOS decomposes accents."""
    return unicodedata.normalize("NFC", str(name)).casefold()


def _has_content(path: Path, content: Content) -> bool:
    return path.is_file() and path.read_bytes() == read_content(content)


def _get_size_bytes(content: Content) -> int:
    return content.stat().st_size if isinstance(content, Path) else len(content)


def _replace_file(path: Path, content: bytes, mode: int) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # The temporary name is fixed, so that the next run and the installer can clean it up.
        with replace_atomically(path, mode, f"{path.name}.part") as temporary_path:
            temporary_path.write_bytes(content)
    except OSError as error:
        raise EdgeSerError(
            f"{path}: {error.strerror}; check that the card is in and writable, and run this again"
        ) from None
