"""Printing results as a table or as JSON lines, with users' text escaped."""

import json
import sys
from collections.abc import Sequence

from edge_ser.support.tables import Row
from edge_ser.support.text import escape_unprintable

_PREDICTION_FIELDS = (
    "file", "label", "confidence", "start_s", "end_s", "scores", "attributes", "speaker", "sound",
    "level_dbfs",
)  # fmt: skip


def report_error(error: object) -> None:
    """Print a one-line error message to standard error."""
    print(f"edge-ser: {escape_unprintable(error)}", file=sys.stderr)


def print_json(row: Row) -> None:
    """Print one line of JSON, and flush it."""
    print(json.dumps(row), flush=True)


def print_table(rows: Sequence[Row]) -> None:
    """Print aligned columns under the first row's keys. Numbers are right-aligned."""
    if not rows:
        return
    cells = [list(rows[0]), *([_format_cell(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    columns = zip(*(row.values() for row in rows), strict=True)
    aligners = [str.ljust if any(isinstance(v, str) for v in c) else str.rjust for c in columns]
    for line in cells:
        padded = (align(c, width) for align, c, width in zip(aligners, line, widths, strict=True))
        print("  ".join(padded).rstrip())


def flatten_prediction(row: Row, with_scores: bool) -> Row:
    """Convert a prediction's fields to table columns.

    Args:
        row: Such as `{"file": path, **vars(prediction)}`.
        with_scores: Whether each emotion's score gets a column. Each attribute always does.
    """
    from edge_ser.inference.prediction import NO_SPEECH  # Lazily, to keep `--help` fast.

    columns: dict[str, object] = {}
    for name in filter(row.__contains__, _PREDICTION_FIELDS):
        value = row[name]
        if name == "scores":
            columns |= value if with_scores else {}
        elif name == "attributes":  # They are meaningless without speech.
            columns |= dict.fromkeys(value) if row["label"] == NO_SPEECH else value
        else:
            columns.setdefault(name, value)  # A user's model may have a label of this name.
    return columns


def drop_empty_columns(rows: Sequence[Row]) -> list[Row]:
    """Return the rows without the keys whose value is None in all of them."""
    names = {name for row in rows for name, value in row.items() if value is not None}
    return [{name: value for name, value in row.items() if name in names} for row in rows]


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:z.2f}"
    return "-" if value is None else escape_unprintable(value)
