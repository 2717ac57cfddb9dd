"""The list of the files that `flash` wrote. A later run deletes no others."""

import re
from collections.abc import Iterable
from pathlib import Path

INVENTORY_FILE = "FILES"
CHECKSUMS_FILE = "SHA256SUMS"

_HEADER = "# Format 1. What `edge-ser flash` wrote here, and may replace or delete."


def read_inventory(directory: Path) -> set[str]:
    """Return the paths that earlier runs wrote, relative to the install `directory`."""
    if (directory / INVENTORY_FILE).is_file():
        return set(_read_text(directory / INVENTORY_FILE).split("\n")[1:]) - {""}
    if (directory / CHECKSUMS_FILE).is_file():  # Releases before 0.4 wrote no inventory.
        return set(re.findall(r"(?m)^[0-9a-f]{64}  (.+)$", _read_text(directory / CHECKSUMS_FILE)))
    return set()


def format_inventory(names: Iterable[str]) -> bytes:
    """Return the content of an inventory file that lists `names`."""
    return "\n".join([_HEADER, *sorted(names), ""]).encode(errors="surrogateescape")


def _read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="surrogateescape")
