"""Reading a user's CSV of paths, labels, ratings, speakers and segment times."""

import logging
import os
from dataclasses import replace
from pathlib import Path

from edge_ser.data.clip import ATTRIBUTES, Clip, normalize_emotion_name, normalize_speaker_name
from edge_ser.data.corpora import find_published_speakers
from edge_ser.data.ratings import read_ratings
from edge_ser.data.table import EXTRA_CELLS, Rows, read_rows
from edge_ser.data.times import TIME_COLUMNS, parse_segment_times
from edge_ser.errors import EdgeSerError
from edge_ser.support.text import escape_unprintable, quote_text

log = logging.getLogger(__name__)

_PERSONS = ("participant", "subject", "actor", "talker", "person")
_ALIASES = {
    "path": ("path", "file", "filename", "file_name", "file_path"),
    "label": ("label", "emotion"),
    "speaker": ("speaker",),
    # A fallback for `speaker`. If both exist, it may be someone else, such as the rater.
    "participant": ("speaker_id", *_PERSONS, *(f"{word}_id" for word in _PERSONS)),
    "arousal": ("arousal", "activation"),
    "valence": ("valence", "pleasure"),
    "dominance": ("dominance",),
}
_COLUMNS = {alias: name for name, aliases in _ALIASES.items() for alias in aliases}
_COLUMNS |= TIME_COLUMNS


def read_manifest(csv_path: Path) -> list[Clip]:
    """Read a CSV whose rows have a path, relative to the CSV, and a label or a rating."""
    rows = read_rows(csv_path, _COLUMNS, required_columns=[{"path"}, {"label", *ATTRIBUTES}])
    if not rows:
        raise EdgeSerError(
            f"{csv_path}: found no clips below a header row; it needs the columns path, speaker, "
            "and label or any of arousal, valence, dominance"
        )
    _report_unused_columns(csv_path, rows)
    directory = csv_path.resolve().parent
    speakers = {line: row.get("speaker", row.get("participant", "")) for line, row in rows.items()}
    has_speakers = any(speakers.values())
    ratings = read_ratings(csv_path, rows)
    by_file: dict[Path, dict[tuple[float, float | None], Clip]] = {}
    for line, row in rows.items():
        location, label = f"{csv_path}, line {line}", row.get("label", "")
        is_filled = {
            "path": row["path"],
            "label" if "label" in row else "rating": label or ratings[line],
            "speaker": speakers[line] or not has_speakers,
        }
        for column, content in is_filled.items():
            if not content:
                raise EdgeSerError(
                    f"{location}: the {column} is empty; fill it in or delete the row"
                )
        if not label.isprintable():
            raise EdgeSerError(f"{location}: the label {label!r} has hidden characters; retype it")
        path = directory / row["path"].replace("\\", "/")
        if not os.path.isfile(path):  # noqa: PTH113  # `Path.is_file` raises on an overlong name.
            raise EdgeSerError(
                f"{location}: no file {row['path']!r}; paths are relative to the CSV"
            )
        start_s, end_s = parse_segment_times(row, location)
        clip = Clip(
            path,
            normalize_emotion_name(label),
            f"{directory.name}/{csv_path.stem}",
            normalize_speaker_name(speakers[line]),
            attributes=ratings[line],
            start_s=start_s,
            end_s=end_s,
            format="a CSV",
        )
        if by_file.setdefault(path, {}).setdefault((start_s, end_s), clip) != clip:
            raise EdgeSerError(
                f"{location}: {row['path']!r} is listed twice, differently; keep one"
            )
    published = find_published_speakers(by_file)
    # A file's segments stay together, so that it is decoded once.
    return [
        _add_published_speakers(clip, published.get(path, ()))
        for path, segments in by_file.items()
        for clip in segments.values()
    ]


def _add_published_speakers(clip: Clip, speaker_ids: tuple[str, ...]) -> Clip:
    from_name = normalize_speaker_name(speaker_ids[0].replace("/", "-")) if speaker_ids else ""
    return replace(clip, speaker=clip.speaker or from_name, published_speakers=speaker_ids)


def _report_unused_columns(csv_path: Path, rows: Rows) -> None:
    columns = next(iter(rows.values())).keys()
    known = {*_COLUMNS.values(), EXTRA_CELLS}
    if unused := [name for name in columns if name.strip() and name not in known]:
        names = ", ".join(quote_text(name.strip()) for name in unused[:10])
        log.info("%s: did not use the columns %s", escape_unprintable(csv_path), names)
