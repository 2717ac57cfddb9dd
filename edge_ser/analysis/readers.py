"""Reading the user's own segments from CSV, RTTM, TextGrid and Audacity label files."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from edge_ser.analysis.turn import Segment
from edge_ser.data.table import MAX_TABLE_BYTES, read_rows
from edge_ser.data.times import TIME_COLUMNS, parse_segment_times
from edge_ser.errors import EdgeSerError
from edge_ser.support.text import escape_unprintable, quote_text, read_spreadsheet_text

_PERSONS = "speaker", "talker", "participant", "person"
_COLUMNS = {
    **TIME_COLUMNS,
    **dict.fromkeys(("file", "filename", "file_name", "path", "recording"), "file"),
    **{f"{word}{suffix}": "participant" for word in _PERSONS for suffix in ("", "_id", "_name")},
    "speaker": "speaker",
}
_SPEAKER_TIERS = "speaker", "speakers", "turn", "turns"
_MAX_NAME_LENGTH, _MAX_UNREPEATED_NAMES = 40, 8

_Entry = tuple[str, Segment]  # With the name of its recording, if the file gives one.

log = logging.getLogger(__name__)


def read_segments(path: Path, recording: Path | None = None) -> list[Segment]:
    """Read the segments of an annotation file, whose extension tells its format.

    Args:
        path: A .csv, .tsv, .rttm, .TextGrid or .txt (Audacity labels) file.
        recording: Selects the segments if the file covers several recordings.

    Raises:
        EdgeSerError: The file is unreadable or invalid, or has no segment of `recording`.
    """
    if not (reader := _READERS.get(path.suffix.lower())):
        raise EdgeSerError(f"{path}: turns must be in a .csv, .tsv, .rttm, .TextGrid or .txt file")
    entries = list(reader(path))
    if not entries:
        raise EdgeSerError(f"{path}: found no turn with a start and an end")
    names = {name for name, _ in entries}
    if len(names) == 1:
        return [segment for _, segment in entries]
    stem = recording.stem if recording else ""
    stems = {stem, to_rttm_field(stem)}
    matches = {n for n in names if n and {n, PureWindowsPath(n).stem} & stems}
    if len(matches) > 1:  # Files of one name in several directories.
        matches = {n for n in matches if recording and Path(n).resolve() == recording.resolve()}
    if not matches:
        raise EdgeSerError(
            f"{path}: lists {len(names)} recordings, such as {quote_text(max(names))}, and does "
            f"not identify {quote_text(stem)} among them"
        )
    return [segment for name, segment in entries if name in matches]


def parse_segments(rows: Iterable[Sequence[Any]]) -> list[Segment]:
    """Convert `(start_s, end_s)` and `(start_s, end_s, speaker)` tuples.

    Raises:
        EdgeSerError: A tuple has another form, or its times are not a range from 0 upwards.
    """
    segments = []
    for index, row in enumerate(rows):
        try:
            start_s, end_s, speaker = (*row, None) if len(row) == 2 else row
        except (TypeError, ValueError):
            raise EdgeSerError(
                f"turns[{index}] must be (start_s, end_s) or (start_s, end_s, speaker)"
            ) from None
        name = None if speaker is None else str(speaker)
        segments.append(_build_segment(start_s, end_s, name, f"turns[{index}]"))
    return segments


def to_rttm_field(text: str) -> str:
    """Return text with underscores in place of whitespace, which separates RTTM's fields."""
    return escape_unprintable("_".join(text.split()))


def _read_csv(path: Path) -> Iterator[_Entry]:
    rows = read_rows(path, _COLUMNS, [{"start", "start_ms"}, {"end", "end_ms", "duration"}])
    if not rows:
        raise EdgeSerError(
            f"{path}: found no rows below a header with the columns start, and end or duration"
        )
    for line, row in rows.items():
        location = f"{path}, line {line}"
        start_s, end_s = parse_segment_times(row, location)
        if end_s is None or not row.get("start", row.get("start_ms")):
            raise EdgeSerError(f"{location}: the start or the end is empty; fill in both")
        speaker = row.get("speaker", row.get("participant"))
        yield row.get("file", ""), _build_segment(start_s, end_s, speaker, location)


def _read_rttm(path: Path) -> Iterator[_Entry]:
    for location, line in _iter_lines(path):
        fields = line.split()
        if fields[0] != "SPEAKER":
            continue
        if len(fields) < 8:
            raise EdgeSerError(f"{location}: has {len(fields)} fields, but RTTM needs 8 or more")
        start_s, duration_s = (_parse_seconds(text, location) for text in fields[3:5])
        speaker = None if fields[7] == "<NA>" else fields[7]
        if duration_s:
            yield fields[1], _build_segment(start_s, start_s + duration_s, speaker, location)


def _read_audacity(path: Path) -> Iterator[_Entry]:
    segments = []
    for location, line in _iter_lines(path):
        if line.startswith("\\"):  # The frequency range of the previous label.
            continue
        start, end, text, *_ = *line.split(maxsplit=2), "", ""
        if _parse_seconds(start, location) != _parse_seconds(end, location):  # Not a point label.
            segments.append(_build_segment(start, end, text.partition(": ")[0], location))
    return (("", segment) for segment in _drop_free_text(segments, path))


def _read_textgrid(path: Path) -> Iterator[_Entry]:
    from praatio.utilities import errors, textgrid_io

    text = read_spreadsheet_text(path, MAX_TABLE_BYTES)
    try:
        tiers = textgrid_io.parseTextgridStr(text, includeEmptyIntervals=False)["tiers"]
        intervals = [
            (tier["name"].strip(), start, end, label)
            for tier in tiers
            if tier["class"] == "IntervalTier"
            for start, end, label in tier["entries"]
        ]
    except (errors.PraatioException, AttributeError, LookupError, TypeError, ValueError):
        raise EdgeSerError(f"{path}: not a TextGrid; save it from Praat as a text file") from None
    segments = [
        _build_segment(start, end, label, str(path))
        for name, start, end, label in intervals
        if name.lower() in _SPEAKER_TIERS
    ]
    segments = _drop_free_text(segments, path) or [
        _build_segment(start, end, name, str(path)) for name, start, end, _ in intervals
    ]
    return (("", segment) for segment in segments)


def _drop_free_text(segments: list[Segment], path: Path) -> list[Segment]:
    """Remove the speakers if they are long or mostly unique, as transcripts and numbers are."""
    names = {segment.speaker or "" for segment in segments}
    is_mostly_unique = len(names) > max(_MAX_UNREPEATED_NAMES, len(segments) / 2)
    if not is_mostly_unique and all(len(name) <= _MAX_NAME_LENGTH for name in names):
        return segments
    log.info("%s: its labels are not speakers' names, so ignored them", escape_unprintable(path))
    return [segment._replace(speaker=None) for segment in segments]


def _iter_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the location for error messages and the text of each line that is not blank."""
    for number, line in enumerate(read_spreadsheet_text(path, MAX_TABLE_BYTES).splitlines(), 1):
        if line.strip():
            yield f"{path}, line {number}", line.strip()


def _build_segment(start: object, end: object, speaker: str | None, location: str) -> Segment:
    start_s, end_s = _parse_seconds(start, location), _parse_seconds(end, location)
    if round(end_s, 3) <= round(start_s, 3):
        raise EdgeSerError(f"{location}: the end {end_s:g} s is not after the start {start_s:g} s")
    return Segment(start_s, end_s, " ".join((speaker or "").split()) or None)


def _parse_seconds(value: object, location: str) -> float:
    try:
        if 0 <= (seconds := float(str(value).replace(",", "."))) < math.inf:
            return seconds
    except ValueError:
        pass
    raise EdgeSerError(f"{location}: expected seconds from 0 up, not {quote_text(str(value))}")


_READERS = {
    ".csv": _read_csv,
    ".tsv": _read_csv,
    ".rttm": _read_rttm,
    ".textgrid": _read_textgrid,
    ".txt": _read_audacity,
}
