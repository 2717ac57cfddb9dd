"""The control socket in the data directory: one JSON line as request, and one as reply.

Whoever may open that directory may use it, so it needs neither the page nor its password.
"""

import inspect
import json
import logging
import os
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from edge_ser.errors import EdgeSerError
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.lock import is_locked

_MAX_REQUEST_BYTES = 4096
_MAX_ADDRESS_BYTES = 100
_TIMEOUT_S = 20
_POLL_S = 0.1

log = logging.getLogger(__name__)


def is_listener_running(directory: DataDirectory) -> bool:
    """Return whether a listener uses `directory`, waiting for one that starts or stops."""
    deadline_s = time.monotonic() + _TIMEOUT_S
    while not is_accepting_connections(directory):
        if not is_locked(directory):
            return False
        if time.monotonic() > deadline_s:
            break
        time.sleep(_POLL_S)
    return True


def is_accepting_connections(directory: DataDirectory) -> bool:
    if not directory.socket.exists():
        return False
    try:
        _connect(directory).close()
    except (FileNotFoundError, ConnectionRefusedError):  # A crash leaves the file behind.
        return False
    return True


def send_command(directory: DataDirectory, command: str, *arguments: object) -> Any:
    """Run a command in the listener, and return its result or raise its EdgeSerError."""
    try:
        with _connect(directory) as connection, connection.makefile("rb") as replies:
            connection.sendall(json.dumps([command, *arguments]).encode() + b"\n")
            reply = json.loads(replies.readline())
    except (OSError, json.JSONDecodeError):
        raise EdgeSerError(f"{directory.path}: its listener does not answer; restart it") from None
    if "error" in reply:
        raise EdgeSerError(reply["error"])
    return reply["result"]


def notify_listener(directory: DataDirectory, command: str, *arguments: object) -> None:
    """Pass a change on to the listener, if one runs."""
    if is_listener_running(directory):
        send_command(directory, command, *arguments)


@contextmanager
def serve_commands(
    directory: DataDirectory, commands: Mapping[str, Callable[..., object]]
) -> Iterator[None]:
    """Serve the commands on the directory's socket. The caller holds the directory's lock."""

    class Handler(socketserver.StreamRequestHandler):
        timeout = _TIMEOUT_S

        def handle(self) -> None:
            with suppress(OSError):
                if line := self.rfile.readline(_MAX_REQUEST_BYTES):
                    self.wfile.write(json.dumps(_dispatch(commands, line)).encode() + b"\n")

    directory.socket.unlink(missing_ok=True)
    with _open_address(directory) as address:
        server = socketserver.UnixStreamServer(address, Handler, bind_and_activate=False)
        server.server_bind()
    directory.socket.chmod(0o600)
    directory.chown_to_owner(directory.socket)
    server.server_activate()
    threading.Thread(target=server.serve_forever, args=[None], daemon=True).start()
    try:
        yield
    finally:
        directory.socket.unlink(missing_ok=True)


def _dispatch(commands: Mapping[str, Callable[..., object]], line: bytes) -> dict[str, object]:
    try:
        command, *arguments = json.loads(line)
        handler = commands[command]
        inspect.signature(handler).bind(*arguments)
    except (ValueError, KeyError, TypeError):
        return {"error": "the running listener is of another version; restart it"}
    try:
        return {"result": handler(*arguments)}
    except (EdgeSerError, OSError) as error:
        return {"error": str(error)}
    except Exception as error:
        log.exception("the command %r failed", command)
        return {"error": f"{command} raised {type(error).__name__} in the listener; see its log"}


def _connect(directory: DataDirectory) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(_TIMEOUT_S)
    try:
        with _open_address(directory) as address:
            connection.connect(address)
    except OSError:
        connection.close()
        raise
    return connection


@contextmanager
def _open_address(directory: DataDirectory) -> Iterator[str]:
    """Yield the socket's address: by descriptor if the path exceeds `_MAX_ADDRESS_BYTES`."""
    descriptor = os.open(directory.path, os.O_RDONLY)
    try:
        is_short = len(bytes(directory.socket)) <= _MAX_ADDRESS_BYTES
        yield (
            str(directory.socket)
            if is_short
            else f"/proc/self/fd/{descriptor}/{directory.socket.name}"
        )
    finally:
        os.close(descriptor)
