"""A microphone on the network."""

import threading
from contextlib import ExitStack

import numpy as np

from edge_ser.audio import SAMPLE_RATE_HZ
from edge_ser.errors import EdgeSerError
from edge_ser.home.sources.protocol import AudioBlock, EndOfStreamError
from edge_ser.home.sources.transports import open_transport, translate_errors
from edge_ser.home.state import KnownMicrophone
from edge_ser.home.system.clock import get_uptime_s
from edge_ser.home.urls import redact_url

_WAKE_MARGIN_S = 0.1  # Wake this early, so that the batch's last packet is timed as it arrives.
_MIN_BLOCKING_S = 0.02  # A batch that was read faster than this had been waiting in the socket.


class NetworkSource:
    """An `AudioSource` for a URL, as 16 kHz mono.

    It has no thread. Between batches it sleeps, and the packets wait in the kernel's socket buffer.

    Raises:
        EdgeSerError: The URL does not open. No message contains more of it than `redact_url` does.
    """

    rate_hz: float = SAMPLE_RATE_HZ

    def __init__(self, url: str) -> None:
        self.name = redact_url(url)
        self._resources = ExitStack()
        try:
            with translate_errors():
                self._chunks = self._resources.enter_context(open_transport(url))
        except EdgeSerError as error:
            raise EdgeSerError(f"{self.name!r}: {error}") from None
        self._wakeup_event = threading.Event()
        self._sample_count = 0
        self._caught_up_at_s: float | None = (
            None  # When the last batch ended, if it left no backlog.
        )
        self._error: EdgeSerError | None = None

    def read(self, batch_s: float) -> AudioBlock | None:
        if self._error:
            raise self._error
        if self._caught_up_at_s is not None:
            sleep_s = self._caught_up_at_s + batch_s - _WAKE_MARGIN_S - get_uptime_s()
            if sleep_s > 0 and self._wakeup_event.wait(sleep_s):
                self._wakeup_event.clear()
                return None
        chunks, sample_count = [], 0
        started_s = arrival_s = get_uptime_s()
        try:
            with translate_errors():
                for chunk in self._chunks:
                    chunks.append(chunk)
                    sample_count, arrival_s = sample_count + len(chunk), get_uptime_s()
                    if sample_count > batch_s * self.rate_hz or self._wakeup_event.is_set():
                        break
                else:
                    raise EndOfStreamError("the sender ended the stream")
        except EdgeSerError as error:
            self._error = error  # The next call raises it, after the audio that preceded it.
        self._wakeup_event.clear()
        if not sample_count:
            return None
        self._caught_up_at_s = arrival_s if arrival_s - started_s > _MIN_BLOCKING_S else None
        self._sample_count += sample_count
        return AudioBlock(np.concatenate(chunks), self._sample_count - sample_count, arrival_s)

    def get_identity(self) -> KnownMicrophone:
        return KnownMicrophone(self.name)

    def interrupt(self) -> None:
        self._wakeup_event.set()

    def close(self) -> None:
        self._resources.close()
