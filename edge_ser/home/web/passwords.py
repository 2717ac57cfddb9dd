"""The page's password, which is stored only as a salted hash."""

import re
import unicodedata
from contextlib import suppress
from pathlib import Path

from werkzeug.security import check_password_hash, generate_password_hash

from edge_ser.errors import EdgeSerError

MIN_LENGTH, MAX_LENGTH = 8, 200
# Of OWASP's equivalent scrypt parameters, those that need the least memory: 8 MB.
_METHOD = "scrypt:8192:8:10"
_HASH = re.compile(r"scrypt(:\d+){3}\$\w+\$[0-9a-f]+")


def hash_password(password: str) -> str:
    """Return a salted hash that includes its method.

    Raises:
        EdgeSerError: `password` is too short, too long, or has unprintable characters.
    """
    if not MIN_LENGTH <= len(password) <= MAX_LENGTH or not password.isprintable():
        raise EdgeSerError(f"choose a password of {MIN_LENGTH} to {MAX_LENGTH} visible characters")
    return generate_password_hash(_normalize(password), _METHOD)


def read_password_hash(path: Path, is_required: bool) -> str | None:
    """Return the hash stored at `path`, or None if the file is missing and not required.

    Raises:
        EdgeSerError: The file is unreadable or malformed, or is required and missing.
    """
    if not path.exists() and not is_required:
        return None
    with suppress(OSError, ValueError):
        if _HASH.fullmatch(password_hash := path.read_text().strip()):
            return password_hash
    state = "is unreadable" if path.exists() else "is missing, and a page on the network needs it"
    raise EdgeSerError(f"the password in {path} {state}; set it with `edge-ser password`")


def verify_password(password: str, password_hash: str) -> bool:
    return check_password_hash(password_hash, _normalize(password))


def _normalize(password: str) -> str:
    """Apply NFKC, since input methods encode é as either one code point or two."""
    return unicodedata.normalize("NFKC", password)
