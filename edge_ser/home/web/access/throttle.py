"""Password verification with exponential back-off per client address."""

import hmac
import math
import secrets
import threading
from collections.abc import Callable
from typing import Any

from werkzeug.exceptions import TooManyRequests

from edge_ser.home.system.clock import get_uptime_s
from edge_ser.home.web.passwords import verify_password

FAILURES_BEFORE_BACKOFF = 3
MAX_BACKOFF_S = 300
_MAX_ENTRIES = 1000


class PasswordThrottle:
    def __init__(self, clock: Callable[[], float] = get_uptime_s) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._key = secrets.token_bytes()
        self._failures: dict[str, tuple[int, float]] = {}  # By address: count, end of back-off.
        self._results: dict[bytes, bool] = {}  # By digest of address, hash and password.

    def verify(self, password: str, password_hash: str, address: str) -> bool:
        """Return whether `password` matches `password_hash`.

        API clients send their password with every request, so results are cached. That avoids
        the slow hash, and an outdated password counts as one failure however often it is sent.

        Raises:
            TooManyRequests: The back-off of the client at `address` has not ended.
        """
        attempt = f"{address} {password_hash} {password}".encode()
        digest = hmac.digest(self._key, attempt, "sha256")
        with self._lock:
            failure_count, backoff_end_s = self._failures.get(address, (0, 0.0))
            if (wait_s := math.ceil(backoff_end_s - self._clock())) > 0:
                raise TooManyRequests(f"Too many tries. Wait {wait_s} s.", retry_after=wait_s)
            is_new = digest not in self._results
            is_valid = verify_password(password, password_hash) if is_new else self._results[digest]
            _store_bounded(self._results, digest, is_valid)
            if is_valid:
                self._failures.pop(address, None)
            elif is_new:
                excess = failure_count + 1 - FAILURES_BEFORE_BACKOFF
                backoff_s = min(2 ** (excess + 1), MAX_BACKOFF_S) if excess >= 0 else 0
                entry = failure_count + 1, self._clock() + backoff_s
                _store_bounded(self._failures, address, entry)
            return is_valid


def _store_bounded(entries: dict[Any, Any], key: object, value: object) -> None:
    """Store an entry, and evict the least recently stored one beyond `_MAX_ENTRIES`."""
    entries.pop(key, None)
    entries[key] = value
    if len(entries) > _MAX_ENTRIES:
        del entries[next(iter(entries))]
