"""Parsing the arousal, valence and dominance columns of a table, on any scale."""

import logging
import re
from pathlib import Path

from edge_ser.data.clip import ATTRIBUTES
from edge_ser.data.table import EXTRA_CELLS, Rows
from edge_ser.errors import EdgeSerError

log = logging.getLogger(__name__)

_UNRATED = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_NUMBER = re.compile(r"[-+]?(\d{1,9}([.,]\d*)?|[.,]\d+)(e[-+]?0*\d|e-\d+)?")
_THOUSANDS_PATTERN = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def read_ratings(csv_path: Path, rows: Rows) -> dict[int, dict[str, float]]:
    """Return the ratings by line number and attribute. Empty and NA cells are omitted.

    Raises:
        EdgeSerError: A cell is not a number, or its separator is ambiguous.
    """
    ratings: dict[int, dict[str, float]] = {line: {} for line in rows}
    for name in ATTRIBUTES:
        texts = {line: row.get(name, "").lower().replace("−", "-") for line, row in rows.items()}
        cells = {line: text for line, text in texts.items() if text not in _UNRATED}
        if cells and not re.search(r"\d", "".join(cells.values())):
            log.warning("%s: ignored the %s column, which contains no numbers", csv_path, name)
            continue
        for line, text in cells.items():
            location = f"{csv_path}, line {line}"
            if rows[line][EXTRA_CELLS]:
                raise EdgeSerError(
                    f"{location}: has more cells than the header; put decimal commas in quotes"
                )
            if not _NUMBER.fullmatch(text):
                value = rows[line][name]
                raise EdgeSerError(
                    f"{location}: the {name} {value!r} is not a rating; write it like 3.5"
                )
            ratings[line][name] = float(text.replace(",", "."))
        if line := _find_ambiguous_separator(cells):
            raise EdgeSerError(
                f"{csv_path}, line {line}: the {name} {cells[line]!r} has a decimal or a thousands "
                "separator; save the column without thousands separators"
            )
    return ratings


def _find_ambiguous_separator(cells: dict[int, str]) -> int:
    """Return the first line whose separator may be decimal or thousands; 0 if there is none.

    `1,000` is 1 if all ratings are below 100, or if another cell uses a decimal comma.
    """
    if all(abs(float(text.replace(",", "."))) < 100 for text in cells.values()):
        return 0
    ambiguous = {line: text for line, text in cells.items() if _THOUSANDS_PATTERN.fullmatch(text)}
    decimal_marks = {mark for line in cells.keys() - ambiguous for mark in cells[line]}
    return next((line for line, text in ambiguous.items() if text[-4] not in decimal_marks), 0)
