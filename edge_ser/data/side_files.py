"""Reading speakers and ratings from the tables that publishers ship with the audio."""

import csv
import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from edge_ser.data.clip import ATTRIBUTES, Clip
from edge_ser.data.ratings import read_ratings
from edge_ser.data.table import read_rows
from edge_ser.errors import EdgeSerError

log = logging.getLogger(__name__)

_CLIENT_ID_CHARACTERS = 12
_EMOTALE_RATERS = ("a1", "a2", "a3")


def add_common_voice_speakers(clips: list[Clip]) -> list[Clip]:
    """Return the clips with a prefix of validated.tsv's `client_id` as their speaker."""
    speakers = {}
    for table in find_side_files(clips, "validated.tsv"):
        # Streamed, since a language's table can exceed `MAX_TABLE_BYTES`. It has no quoting.
        with table.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE, restval=""):
                stem = row.get("path", "").removesuffix(".mp3")
                speakers[stem] = row.get("client_id", "")[:_CLIENT_ID_CHARACTERS]
    return [replace(clip, speaker=speakers.get(clip.path.stem, "")) for clip in clips]


def add_emotale_ratings(clips: list[Clip]) -> list[Clip]:
    """Return the clips with the mean ratings in annotations.csv, from 1 to 5."""
    ratings: dict[str, dict[str, float]] = {}
    for table in find_side_files(clips, "annotations.csv"):
        try:
            ratings |= _read_mean_ratings(table)
        except EdgeSerError as error:  # The emotions in the file names are still usable.
            log.warning("read no ratings: %s", error)
    return [replace(clip, attributes=ratings.get(clip.path.stem, {})) for clip in clips]


def _read_mean_ratings(table: Path) -> dict[str, dict[str, float]]:
    ratings_by_stem: dict[str, list[dict[str, float]]] = {}
    for rater in _EMOTALE_RATERS:
        columns = {"file": "path", **{f"{rater}_{name[0]}": name for name in ATTRIBUTES}}
        rows = read_rows(table, columns, required_columns=[{"path"}, {*ATTRIBUTES}])
        for line, ratings in read_ratings(table, rows).items():
            ratings_by_stem.setdefault(Path(rows[line]["path"]).stem, []).append(ratings)
    return {
        stem: {
            name: fmean(values)
            for name in ATTRIBUTES
            if (values := [ratings[name] for ratings in raters if name in ratings])
        }
        for stem, raters in ratings_by_stem.items()
    }


def find_side_files(clips: list[Clip], name: str) -> Iterator[Path]:
    """Yield the files at the relative path `name` in the clips' directories and their parents."""
    parents = {clip.path.parent for clip in clips}
    directories = {directory for parent in parents for directory in (parent, parent.parent)}
    return filter(Path.is_file, sorted(directory / name for directory in directories))
