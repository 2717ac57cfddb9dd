"""Choosing the reader for a dataset path."""

import logging
from collections.abc import Iterable
from pathlib import Path

from edge_ser.audio import AnyPath
from edge_ser.data.clip import Clip
from edge_ser.data.directories import read_directory
from edge_ser.data.manifest import read_manifest
from edge_ser.data.podcast import find_label_file, read_podcast
from edge_ser.data.summary import summarize_clips

log = logging.getLogger(__name__)


def read_clips(source: AnyPath) -> list[Clip]:
    """Read the labels, ratings and speakers of a dataset, without decoding its audio.

    Args:
        source: A public corpus as published, a directory laid out as `EMOTION/[SPEAKER/]clip.wav`,
            or a CSV. docs/data.md describes each.

    Returns:
        At least one clip.

    Raises:
        EdgeSerError: The source is missing, empty, malformed or ambiguous.
    """
    path = Path(source)
    if label_file := find_label_file(path):
        return read_podcast(label_file)
    return read_directory(path) if path.is_dir() else read_manifest(path)


def read_and_log_clips(sources: Iterable[AnyPath]) -> list[Clip]:
    """Return the concatenated `read_clips` of all sources, and log a summary of each."""
    clips = []
    for source_clips in map(read_clips, sources):
        for line in summarize_clips(source_clips):
            log.info("%s", line)
        clips += source_clips
    return clips
