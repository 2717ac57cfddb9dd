"""CREMA-D's voice-only listener votes, and attributes derived from them."""

import dataclasses
import logging
from collections.abc import Iterable
from pathlib import Path

from edge_ser.data.clip import ATTRIBUTES, Clip
from edge_ser.data.side_files import find_side_files
from edge_ser.data.table import read_rows
from edge_ser.errors import EdgeSerError

log = logging.getLogger(__name__)

_VOTES_FILE = "processedResults/tabulatedVotes.csv"
_EMOTION_BY_COLUMN = {
    "n": "neutral", "h": "happy", "s": "sad", "a": "angry", "f": "fearful", "d": "disgusted",
}  # fmt: skip
_VOICE_ONLY = "1"  # The first digit of a row's number. 2 is the face alone, and 3 is both.
_MISNAMED = {"1040_ITH_SAD_X": "1040_ITH_SAD_XX"}
# Arousal, valence and dominance from -1 to 1, as github.com/preke/PELD tabulates them.
COORDINATES = {
    "neutral": (0.0, 0.0, 0.0),
    "happy": (0.51, 0.81, 0.46),
    "sad": (-0.27, -0.63, -0.33),
    "angry": (0.59, -0.51, 0.25),
    "fearful": (0.82, -0.62, -0.43),
    "disgusted": (0.35, -0.60, 0.11),
}


def read_vote_fractions(clips: Iterable[Clip]) -> dict[Path, dict[str, float]]:
    """Return the fraction of voice-only votes for each of six emotions, by clip path.

    The votes are read from the publisher's `processedResults/`. Clips without votes are omitted.

    Raises:
        EdgeSerError: The votes file is malformed.
    """
    cremad_clips = [clip for clip in clips if clip.corpus == "cremad"]
    by_name: dict[str, dict[str, float]] = {}
    for votes_file in find_side_files(cremad_clips, _VOTES_FILE):
        by_name |= _read_votes_file(votes_file)
    names = {c.path: _MISNAMED.get(c.path.stem, c.path.stem) for c in cremad_clips}
    return {path: by_name[name] for path, name in names.items() if name in by_name}


def add_derived_attributes(clips: list[Clip]) -> list[Clip]:
    """Return the clips with the vote-weighted mean of `COORDINATES` as their attributes."""
    try:
        fractions = read_vote_fractions(clips)
    except EdgeSerError as error:  # The emotions in the file names are still usable.
        log.warning("derived no attributes: %s", error)
        return clips

    def derive_attributes(clip: Clip) -> Clip:
        attributes = {
            name: sum(
                fraction * COORDINATES[emotion][axis]
                for emotion, fraction in fractions[clip.path].items()
            )
            for axis, name in enumerate(ATTRIBUTES)
        }
        return dataclasses.replace(clip, attributes=attributes, attributes_are_derived=True)

    return [derive_attributes(clip) if clip.path in fractions else clip for clip in clips]


def _read_votes_file(votes_file: Path) -> dict[str, dict[str, float]]:
    columns = {"": "number", "filename": "name", **_EMOTION_BY_COLUMN}
    rows = read_rows(votes_file, columns, required_columns=[{name} for name in columns.values()])
    fractions = {}
    for line, row in rows.items():
        if row["number"].startswith(_VOICE_ONLY):
            try:
                votes = {emotion: int(row[emotion]) for emotion in _EMOTION_BY_COLUMN.values()}
                fractions[row["name"]] = {
                    name: n / sum(votes.values()) for name, n in votes.items()
                }
            except (ValueError, ZeroDivisionError):
                raise EdgeSerError(
                    f"{votes_file}, line {line}: contains no vote counts; download the file again"
                ) from None
    if not fractions:
        raise EdgeSerError(f"{votes_file}: contains no voice-only votes; download the file again")
    return fractions
