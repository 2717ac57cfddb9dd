"""Validation of a study's output paths."""

from pathlib import Path

from edge_ser.errors import EdgeSerError


def prepare_outputs(*paths: Path) -> None:
    """Create the output files' directories, so that a bad path fails before any training."""
    for path in paths:
        if path.is_dir():
            raise EdgeSerError(f"{path}: is a directory; give --results and --page file names")
        path.parent.mkdir(parents=True, exist_ok=True)
