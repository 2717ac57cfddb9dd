"""Reading users' text files, and escaping users' text for display."""

from pathlib import Path

from edge_ser.errors import EdgeSerError

_MAX_QUOTED_CHARACTERS = 60


def read_text(path: Path, max_bytes: int) -> str:
    """Read a UTF-8 file. Raises `EdgeSerError` if it is unreadable, too large or not UTF-8."""
    try:
        return _read_bytes(path, max_bytes).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise EdgeSerError(f"{path}: not UTF-8 text; save it again as UTF-8") from None


def read_spreadsheet_text(path: Path, max_bytes: int) -> str:
    """Like `read_text`, but also accept Excel's other encodings: UTF-16 and Windows-1252."""
    # Unlike statistical detectors, UnicodeDammit never misreads valid UTF-8.
    from bs4 import UnicodeDammit

    content = _read_bytes(path, max_bytes)
    return UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


def _read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise EdgeSerError(f"{path}: {error.strerror}; check the path") from None
    if len(content) > max_bytes:
        raise EdgeSerError(f"{path}: larger than the limit of {max_bytes:,} bytes")
    return content


def quote_text(text: str) -> str:
    """Return the `repr` of `text`, truncated to 60 characters for a one-line error message."""
    return repr(text[:_MAX_QUOTED_CHARACTERS]) + "..." * (len(text) > _MAX_QUOTED_CHARACTERS)


def escape_unprintable(value: object) -> str:
    """Return `str(value)` with newlines, terminal control codes and surrogates escaped."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
