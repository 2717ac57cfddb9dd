"""A local microphone in a child process.

PortAudio finds a newly attached device only when it restarts, and a restart closes every stream of
the process. So each local microphone after the first gets a process, and a PortAudio, of its own.
"""

import signal
import subprocess
import sys
from contextlib import closing, suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from edge_ser.errors import EdgeSerError
from edge_ser.home.sources.microphone import open_microphone
from edge_ser.home.sources.protocol import AudioBlock, SourceRequest
from edge_ser.home.state import KnownMicrophone

_START_TIMEOUT_S = 30  # A slow board needs several seconds for the imports.
_READ_TIMEOUT_S = 5
_EXIT_TIMEOUT_S = 2


class IsolatedMicrophone:
    """An `AudioSource` that forwards each `read` to a `Microphone` in a child process."""

    def __init__(self, request: SourceRequest) -> None:
        self._connection, child_connection = Pipe()
        with child_connection:
            descriptor = child_connection.fileno()
            command = sys.executable, "-P", "-m", __name__, str(descriptor)
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, pass_fds=[descriptor]
            )
        try:
            self._device, self.rate_hz = self._call(request, _START_TIMEOUT_S)
        except BaseException:
            self.close()
            raise
        self.name: str = self._device.label

    def read(self, batch_s: float) -> AudioBlock | None:
        return self._call(batch_s, _READ_TIMEOUT_S)

    def get_identity(self) -> KnownMicrophone:
        return self._device.get_identity()

    def interrupt(self) -> None:
        """Do nothing: the child's `read` returns within about a second."""

    def close(self) -> None:
        self._connection.close()
        try:
            self._process.wait(_EXIT_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _call(self, argument: object, timeout_s: float) -> Any:
        try:
            self._connection.send(argument)
            if not self._connection.poll(timeout_s):
                raise EdgeSerError(f"its driver gave no answer in {timeout_s} s; check its plug")
            reply = self._connection.recv()
        except (EOFError, OSError):
            raise EdgeSerError("its capture process ended; check its plug") from None
        if isinstance(reply, EdgeSerError):
            raise reply
        return reply


def _serve_microphone(connection: Connection) -> None:
    """Answer the parent until it closes the connection, which also happens if it is killed."""
    for signal_number in signal.SIGINT, signal.SIGTERM:  # They go to the whole process group.
        signal.signal(signal_number, signal.SIG_IGN)
    with suppress(EOFError, OSError):
        try:
            with closing(open_microphone(connection.recv())) as microphone:
                connection.send((microphone.device, microphone.rate_hz))
                while True:
                    connection.send(microphone.read(connection.recv()))
        except EdgeSerError as error:
            connection.send(error)


if __name__ == "__main__":
    _serve_microphone(Connection(int(sys.argv[1])))
