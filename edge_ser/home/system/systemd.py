"""Notifications to systemd; see sd_notify(3)."""

import os
import socket
import sys
from contextlib import suppress


def notify(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection:
            connection.setblocking(False)
            connection.sendto(
                message.encode(), "\0" + address[1:] if address[0] == "@" else address
            )


def is_stdout_journal() -> bool:
    output = os.fstat(sys.stdout.fileno())
    return os.environ.get("JOURNAL_STREAM") == f"{output.st_dev}:{output.st_ino}"


def notify_watchdog() -> None:
    notify("WATCHDOG=1")
