"""Streaming sample rate conversion to 16 kHz."""

from numbers import Real

import numpy as np
import soxr

from edge_ser.audio.samples import Floats
from edge_ser.errors import EdgeSerError

SAMPLE_RATE_HZ = 16_000
MIN_RATE_HZ, MAX_RATE_HZ = 8_000, 192_000

_CHUNK_SAMPLES = 1 << 14  # With larger chunks, soxr spends half its time on page faults.


class Resampler:
    """Resamples successive blocks of one recording from `rate_hz` to 16 kHz."""

    def __init__(self, rate_hz: float, channel_count: int = 1) -> None:
        self._stream = None
        if validate_rate_hz(rate_hz) != SAMPLE_RATE_HZ:
            self._stream = soxr.ResampleStream(rate_hz, SAMPLE_RATE_HZ, channel_count)
        self._dc_offset: Floats | None = None

    def resample(self, block: Floats, last: bool = False) -> Floats:
        """Resample `(n,)` or `(n, channels)` samples. `last` flushes the filter's delay."""
        if self._stream is None:
            return block
        if not len(block):
            return self._stream.resample_chunk(block, last=last)
        if self._dc_offset is None:
            # An offset would cause a click at each end. `mean` is four times as slow as `einsum`.
            self._dc_offset = np.einsum("i...->...", block) / np.float32(len(block))
        parts = []
        for start in range(0, len(block), _CHUNK_SAMPLES):
            end = start + _CHUNK_SAMPLES
            chunk = block[start:end] - self._dc_offset
            parts.append(self._stream.resample_chunk(chunk, last=last and end >= len(block)))
        return np.concatenate(parts)


def validate_rate_hz(rate_hz: object) -> float:
    """Return `rate_hz` as a float, or raise `EdgeSerError` unless it is from 8,000 to 192,000."""
    if not isinstance(rate_hz, int | float | Real):  # The concrete types are faster to check.
        raise EdgeSerError(
            f"the sample rate must be a number in Hz, such as 16000, not {rate_hz!r:.40}"
        )
    if not MIN_RATE_HZ <= float(rate_hz) <= MAX_RATE_HZ:
        raise EdgeSerError(
            f"a sample rate of {rate_hz} Hz is outside the limit of "
            f"{MIN_RATE_HZ} to {MAX_RATE_HZ} Hz; resample the audio"
        )
    return float(rate_hz)
