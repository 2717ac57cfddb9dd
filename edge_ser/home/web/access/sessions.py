"""Browser sessions, stored on the server so that a logout also invalidates a copied cookie."""

import hmac
import secrets
import threading
import time
from contextlib import suppress
from typing import Literal

import msgspec

from edge_ser.errors import EdgeSerError
from edge_ser.home.system.data_directory import DataDirectory

SESSION_LIFETIME_S = 90 * 86_400
_MAX_SESSIONS = 100


class _SessionFile(msgspec.Struct):
    format_version: Literal[1]
    expiry_s: dict[str, float]  # By the digest of each cookie, oldest first.


class SessionStore:
    """Each session is keyed by the secret that opened it, so a new secret invalidates them all."""

    def __init__(self, directory: DataDirectory) -> None:
        self._directory, self._path = directory, directory.path / "sessions.json"
        self._lock = threading.Lock()
        self._expiry_s: dict[str, float] = {}
        with suppress(OSError, ValueError, msgspec.DecodeError):  # Start without sessions.
            content = msgspec.json.decode(self._path.read_bytes(), type=_SessionFile)
            self._expiry_s = content.expiry_s

    def open(self, secret: str) -> str:
        """Start a session, and return the value of its cookie."""
        cookie = secrets.token_urlsafe()
        with self._lock:
            self._expiry_s[_compute_digest(secret, cookie)] = time.time() + SESSION_LIFETIME_S
            self._expiry_s = dict(list(self._expiry_s.items())[-_MAX_SESSIONS:])
            self._save()
        return cookie

    def is_open(self, secret: str, cookie: str) -> bool:
        return time.time() < self._expiry_s.get(_compute_digest(secret, cookie), 0)

    def close(self, secret: str, cookie: str) -> None:
        with self._lock:
            if self._expiry_s.pop(_compute_digest(secret, cookie), None):
                self._save()

    def _save(self) -> None:
        try:
            self._directory.write(self._path, msgspec.json.encode(_SessionFile(1, self._expiry_s)))
        except (OSError, EdgeSerError):
            # On a full disk, the stale file would restore a closed session at the next start.
            with suppress(OSError):
                self._path.unlink()


def _compute_digest(secret: str, cookie: str) -> str:
    return hmac.digest(secret.encode(), cookie.encode(), "sha256").hex()
