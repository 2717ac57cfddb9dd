"""Parsing a CSV, as spreadsheets save it, into rows of named cells."""

import csv
import io
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from edge_ser.errors import EdgeSerError
from edge_ser.support.text import read_spreadsheet_text

MAX_TABLE_BYTES = 100_000_000
EXTRA_CELLS = "surplus"  # The key of a row's cells beyond the header's last column.

Rows = dict[int, dict[str, str]]  # By line number.


def read_rows(
    csv_path: Path, names: Mapping[str, str], required_columns: Collection[set[str]]
) -> Rows:
    """Read a CSV with any usual delimiter. Title rows and blank rows are skipped.

    Args:
        csv_path: The file.
        names: Maps each snake_case heading to its column name. Any other column is keyed by a
            space followed by its heading, so that it can't collide with these names.
        required_columns: The header is the row that has a name from each of these sets.

    Returns:
        The rows below the header; none if there is no header.

    Raises:
        EdgeSerError: The file is unreadable or too large, or has a column duplicates.
    """
    text = read_spreadsheet_text(csv_path, MAX_TABLE_BYTES)
    for delimiter in ",;\t|":
        try:
            if rows := _parse_rows(text, delimiter, names, required_columns):
                return rows
        except csv.Error as error:
            raise EdgeSerError(f"{csv_path}: {error}; save it again as CSV") from None
    return {}


def _parse_rows(
    text: str, delimiter: str, aliases: Mapping[str, str], required_columns: Collection[set[str]]
) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    header: list[str] = []
    rows = {}
    for row in reader:
        cells = [cell.strip() for cell in row]
        names = [aliases.get(_to_snake_case(cell), "") for cell in cells]
        if all(choice.intersection(names) for choice in required_columns):
            if duplicates := [name for name in names if name and names.count(name) > 1]:
                raise csv.Error(f"line {reader.line_num} has two {duplicates[0]} columns")
            header = [name or f" {cell}" for name, cell in zip(names, cells, strict=True)]
        elif header and any(cells):
            named = dict(zip(header, cells + [""] * len(header), strict=False))
            rows[reader.line_num] = named | {EXTRA_CELLS: "".join(cells[len(header) :])}
    return rows


def _to_snake_case(heading: str) -> str:
    return re.sub(r"[ ()\[\]-]+", "_", heading.lower()).strip("_")
