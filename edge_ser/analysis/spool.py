"""Random access to a decoded recording, in constant memory."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np

from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.errors import EdgeSerError

_BYTES_PER_SAMPLE = 4


class Spool:
    """16 kHz samples in a temporary file, from `spool_blocks`."""

    def __init__(self, file: BinaryIO, channel_count: int) -> None:
        self._file, self.channel_count = file, channel_count
        self.sample_count = file.tell() // (channel_count * _BYTES_PER_SAMPLE)
        self.duration_s = self.sample_count / SAMPLE_RATE_HZ

    def read(self, start: int, stop: int, channel: int = 0) -> Floats:
        """Return one channel's samples from index `start` to `stop`, with zeros past the end."""
        samples = np.zeros((stop - start, self.channel_count), np.float32)
        self._file.seek(start * self.channel_count * _BYTES_PER_SAMPLE)
        self._file.readinto(samples)  # type: ignore[attr-defined]
        return np.ascontiguousarray(samples[:, channel])


@contextmanager
def spool_blocks(blocks: Iterable[Floats]) -> Iterator[Spool]:
    """Write `(n,)` or `(n, channels)` blocks to an unnamed file, which the context's end deletes.

    Raises:
        EdgeSerError: The channel count changes, or the temporary directory is full.
    """
    with tempfile.TemporaryFile() as file:
        channel_count = 0
        for block in filter(len, blocks):
            count = block.size // len(block)
            if channel_count not in (0, count):
                raise EdgeSerError(f"the channel count changes from {channel_count} to {count}")
            channel_count = count
            try:
                file.write(np.ascontiguousarray(block, np.float32).data)
                file.flush()
            except OSError as error:
                raise EdgeSerError(
                    f"{tempfile.gettempdir()}: {error.strerror}; the decoded audio needs "
                    f"{230 * count} MB per hour there, so set TMPDIR to a larger directory"
                ) from None
        yield Spool(file, channel_count or 1)
