"""Time on a board without a battery clock.

The listener measures in uptime, which never jumps. The wall clock only tells when the boot was.
"""

import ctypes
import datetime
import secrets
import sys
import time
from functools import cache
from pathlib import Path

JUMP_MS = 1000
_SYNCHRONIZED_MARKER = Path("/run/systemd/timesync/synchronized")  # Touched at each sync.
_CONFIRMED_FOR_S = 2 * 3600  # systemd-timesyncd asks at least every 35 minutes.
_MAX_ERROR_FIELD = 3  # Of `struct timex`.
_UNSYNCHRONIZED_ERROR_US = 16_000_000
_BOOT_ID_PATH = Path("/proc/sys/kernel/random/boot_id")


def get_uptime_s() -> float:
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)  # It counts on through a suspend.
    return time.monotonic()


def get_time_ms() -> int:
    return round(1000 * time.time())


def is_clock_synchronized() -> bool:
    """Whether a time server has lately agreed with the clock as it now stands."""
    if _is_kernel_synchronized():
        return True
    try:
        return abs(time.time() - _SYNCHRONIZED_MARKER.stat().st_mtime) < _CONFIRMED_FOR_S
    except OSError:
        return False


def _is_kernel_synchronized() -> bool | None:
    """What any time service has told Linux; see adjtimex(2). None if that can't be read."""
    if sys.platform != "linux":
        return None
    timex = (ctypes.c_long * 64)()  # Its `modes` is 0, so the call only reads.
    if _load_libc().adjtimex(timex) < 0:
        return None
    # Not the status flag, which chrony may leave set.
    return bool(timex[_MAX_ERROR_FIELD] < _UNSYNCHRONIZED_ERROR_US)


@cache
def _load_libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def _is_clock_trusted() -> bool:
    """Whether the clock is to be trusted: unless it is known to be unsynchronised, it is."""
    if _SYNCHRONIZED_MARKER.exists():
        return True
    if (is_synchronized := _is_kernel_synchronized()) is not None:
        return is_synchronized
    return not _SYNCHRONIZED_MARKER.parent.exists()  # systemd-timesyncd runs, and is still waiting.


class Clock:
    """The listener's time source. It detects wall-clock jumps by the boot time that they imply."""

    def __init__(self) -> None:
        self.boot_id = (
            _BOOT_ID_PATH.read_text().strip() if _BOOT_ID_PATH.exists() else secrets.token_hex()
        )
        self.is_settled = _is_clock_trusted()  # From then on, times are final.
        self.boot_ms = _compute_boot_ms()

    def get_uptime_s(self) -> float:
        return get_uptime_s()

    def get_time_ms(self) -> int:
        return get_time_ms()

    def get_local_time(self) -> datetime.time:
        return datetime.datetime.fromtimestamp(self.get_time_ms() / 1000).time()

    def has_changed(self) -> bool:
        """Whether the clock has jumped or settled since the last call. It rereads the time zone."""
        time.tzset()
        # In this order, since the mark appears after the jump.
        has_settled = not self.is_settled and _is_clock_trusted()
        boot_ms = _compute_boot_ms()
        if not has_settled and abs(boot_ms - self.boot_ms) < JUMP_MS:
            return False
        self.boot_ms = boot_ms
        self.is_settled |= has_settled
        return True


def _compute_boot_ms() -> int:
    return get_time_ms() - round(1000 * get_uptime_s())


class Interval:
    """A timer that is due at once, and then every `period_s` seconds."""

    def __init__(self, period_s: float, clock: Clock | None = None) -> None:
        self._period_s, self._due_s = period_s, 0.0
        self._get_uptime_s = clock.get_uptime_s if clock else get_uptime_s

    def is_due(self) -> bool:
        """Return whether the period has elapsed and, if so, restart it."""
        if self._get_uptime_s() < self._due_s:
            return False
        self.restart()
        return True

    def restart(self) -> None:
        self._due_s = self._get_uptime_s() + self._period_s

    def expire(self) -> None:
        self._due_s = 0.0
