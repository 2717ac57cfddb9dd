"""CSV output that is safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, TextIO

from edge_ser.support.text import escape_unprintable

Row = Mapping[str, Any]


def iter_csv_lines(table: Iterable[Iterable[object]]) -> Iterator[str]:
    """Lazily yield one line of CSV per row of `table`. None becomes an empty cell."""
    # `writerow` returns the result of the file's `write`, which here is the line itself.
    writer = csv.writer(SimpleNamespace(write=str), lineterminator="\n")
    for cells in table:
        yield writer.writerow([_escape_cell(c) if isinstance(c, str) else c for c in cells])


def write_csv(rows: Iterable[Row], file: TextIO) -> None:
    """Write the first row's keys as the header, then each row as it is produced."""
    for index, row in enumerate(rows):
        file.writelines(iter_csv_lines([row.values()] if index else [row, row.values()]))


@lru_cache(maxsize=256)
def _escape_cell(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    return "'" * text.lstrip().startswith(("=", "+", "-", "@")) + escape_unprintable(text)
