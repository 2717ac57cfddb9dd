"""Writing an analysis as CSV, JSON lines, RTTM, a Praat TextGrid, ELAN or Audacity labels."""

import json
import mimetypes
import os
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

from edge_ser.analysis.readers import to_rttm_field
from edge_ser.analysis.turn import Turn
from edge_ser.errors import EdgeSerError
from edge_ser.inference.prediction import NO_SPEECH
from edge_ser.support.tables import iter_csv_lines
from edge_ser.support.text import escape_unprintable

if TYPE_CHECKING:
    from edge_ser.analysis.result import Analysis

_UNKNOWN_SPEAKER = "unknown"

Formatter = Callable[["Analysis", Path], str]  # From an analysis and its destination to the text.


def get_formatter(path: Path) -> Formatter:
    """Return the formatter for a path's extension.

    Raises:
        EdgeSerError: No format has that extension.
    """
    if formatter := _FORMATTERS.get(path.suffix.lower()):
        return formatter
    raise EdgeSerError(f"{path}: must end in .csv, .jsonl, .rttm, .TextGrid, .eaf or .txt")


def _format_csv(analysis: "Analysis", _: Path) -> str:
    rows = (row.values() for row in analysis.to_rows())
    return "".join(iter_csv_lines([analysis.columns, *rows]))


def _format_json_lines(analysis: "Analysis", _: Path) -> str:
    return "".join(f"{json.dumps(record)}\n" for record in analysis.to_records())


def _format_rttm(analysis: "Analysis", destination: Path) -> str:
    file_id = to_rttm_field((analysis.path or destination).stem)
    return "".join(
        f"SPEAKER {file_id} 1 {turn.start_s:.3f} {turn.end_s - turn.start_s:.3f} <NA> <NA> "
        f"{to_rttm_field(turn.speaker or _UNKNOWN_SPEAKER)} <NA> <NA>\n"
        for turn in analysis.turns
        if turn.label != NO_SPEECH or turn.sound
    )


def _format_audacity(analysis: "Analysis", _: Path) -> str:
    return "".join(
        f"{turn.start_s:.6f}\t{turn.end_s:.6f}\t{_get_speaker(turn)}: {_describe_turn(turn)}\n"
        for turn in analysis.turns
    )


def _format_textgrid(analysis: "Analysis", _: Path) -> str:
    from praatio.utilities import textgrid_io

    extent = {"xmin": 0, "xmax": max([analysis.duration_s, *(t.end_s for t in analysis.turns)])}
    tiers = [
        {
            "class": "IntervalTier",
            "name": name,
            "entries": [(turn.start_s, turn.end_s, _describe_turn(turn)) for turn in turns],
            **extent,
        }
        for name, turns in _assign_tiers(analysis.turns).items()
    ]
    return textgrid_io.getTextgridAsStr({"tiers": tiers, **extent}, "long_textgrid", True)


def _format_elan(analysis: "Analysis", destination: Path) -> str:
    from pympi import Elan

    document = Elan.Eaf(author="edge-ser")
    document.remove_tier("default")
    if analysis.path:
        media = analysis.path.resolve()
        relative = Path(os.path.relpath(media, destination.resolve().parent)).as_posix()
        media_type = mimetypes.guess_type(media)[0] or "unknown"
        document.add_linked_file(media.as_uri(), escape_unprintable(f"./{relative}"), media_type)
    for name, turns in _assign_tiers(analysis.turns).items():
        document.add_tier(name, part=_get_speaker(turns[0]) if turns else None)
        for turn in turns:
            start_ms, end_ms = round(1000 * turn.start_s), round(1000 * turn.end_s)
            document.add_annotation(name, start_ms, end_ms, _describe_turn(turn))
    document.properties = [("lastUsedAnnotation", document.maxaid)]  # ELAN numbers on from it.
    root = Elan.to_adocument(document, pretty=True)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True).decode()


def _assign_tiers(turns: Iterable[Turn]) -> dict[str, list[Turn]]:
    """Return one or more tiers per speaker, since the intervals of a tier must not overlap."""
    tiers: dict[str, list[Turn]] = {}
    for turn in turns:
        for number in count(1):
            tier = tiers.setdefault(_get_speaker(turn) + f" ({number})" * (number > 1), [])
            if not tier or tier[-1].end_s <= turn.start_s:
                tier.append(turn)
                break
    return tiers or {_UNKNOWN_SPEAKER: []}


def _get_speaker(turn: Turn) -> str:
    return escape_unprintable(turn.speaker or _UNKNOWN_SPEAKER)


def _describe_turn(turn: Turn) -> str:
    return escape_unprintable(f"{turn.label}, {turn.sound}" if turn.sound else turn.label)


_FORMATTERS: dict[str, Formatter] = {
    ".csv": _format_csv,
    ".jsonl": _format_json_lines,
    ".rttm": _format_rttm,
    ".textgrid": _format_textgrid,
    ".eaf": _format_elan,
    ".txt": _format_audacity,
}
