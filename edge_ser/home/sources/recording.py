"""A file, a pipe or a URL that is read once, as fast as it arrives."""

import queue
import threading
from collections.abc import Iterable

from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.home.sources.protocol import AudioBlock, EndOfStreamError
from edge_ser.home.state import KnownMicrophone
from edge_ser.home.system.clock import get_uptime_s

_QUEUE_BLOCKS = 4
_READ_TIMEOUT_S = 0.25


class RecordingSource:
    """An `AudioSource` over 16 kHz mono chunks. A thread decodes, so `read` can time out."""

    rate_hz: float = SAMPLE_RATE_HZ

    def __init__(self, name: str, chunks: Iterable[Floats]) -> None:
        self.name = name
        self._queue: queue.Queue[AudioBlock | Exception] = queue.Queue(_QUEUE_BLOCKS)
        self._is_closed = False
        threading.Thread(target=self._decode, args=[chunks], daemon=True).start()

    def read(self, batch_s: float) -> AudioBlock | None:
        try:
            item = self._queue.get(timeout=_READ_TIMEOUT_S)
        except queue.Empty:
            return None
        if isinstance(item, Exception):
            raise item
        return item

    def get_identity(self) -> KnownMicrophone:
        return KnownMicrophone(self.name)

    def interrupt(self) -> None:
        """Do nothing: `read` returns within `_READ_TIMEOUT_S`."""

    def close(self) -> None:
        self._is_closed = True
        while not self._queue.empty():  # Unblocks the thread.
            self._queue.get()

    def _decode(self, chunks: Iterable[Floats]) -> None:
        sample_count = 0
        try:
            for chunk in filter(len, chunks):
                self._queue.put(AudioBlock(chunk, sample_count, get_uptime_s()))
                sample_count += len(chunk)
                if self._is_closed:
                    return
            raise EndOfStreamError(f"{self.name}: ended")
        except Exception as error:  # `read` raises it in the caller's thread.
            self._queue.put(error)
