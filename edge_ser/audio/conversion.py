"""Conversion of samples with any rate and channel count to 16 kHz."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike

from edge_ser.audio.block import Block
from edge_ser.audio.channels import ChannelSelector
from edge_ser.audio.resampling import Resampler
from edge_ser.audio.samples import (
    BLOCK_VALUES,
    Floats,
    as_array,
    scale_to_float32,
    validate_samples,
)
from edge_ser.errors import EdgeSerError


class Converter:
    """Converts successive blocks of one recording to 16 kHz mono float32.

    Raises:
        EdgeSerError: `rate_hz` is not a number from 8,000 to 192,000.
    """

    def __init__(self, rate_hz: float) -> None:
        self._resampler = Resampler(rate_hz)
        self._rate_hz = float(rate_hz)
        self._selector: ChannelSelector | None = None
        self._channel_count = 0

    def convert(self, block: np.ndarray, last: bool = False) -> Floats:
        """Convert the next block.

        Args:
            block: Integers or floats, shaped `(n,)` or `(n, channels)`.
            last: Whether to flush the samples that channel selection and resampling delay.

        Returns:
            Samples shaped `(m,)`, possibly empty.

        Raises:
            EdgeSerError: The channel count differs from that of earlier blocks.
        """
        return self._resampler.resample(self._downmix(block, last), last)

    def _downmix(self, block: np.ndarray, last: bool) -> Floats:
        channel_count = block.shape[1] if block.ndim == 2 else 1
        if len(block) and not self._channel_count:
            self._channel_count = channel_count
            if channel_count > 1:
                self._selector = ChannelSelector(self._rate_hz, channel_count)
        elif len(block) and channel_count != self._channel_count:
            raise EdgeSerError(
                f"the number of channels changed from {self._channel_count} to {channel_count}; "
                "flush the stream first"
            )
        if self._selector:
            return self._selector.select(block.reshape(-1, self._channel_count), last)
        return scale_to_float32(block if block.ndim == 1 else block[:, 0])


def iter_array_blocks(samples: ArrayLike, rate_hz: float) -> Iterator[Floats]:
    """Yield an array as 16 kHz mono blocks, without copying all of it at once.

    Args:
        samples: Integers or floats, shaped `(n,)` or `(n, channels)`.
        rate_hz: Their sample rate.

    Raises:
        EdgeSerError: `as_floats` rejects the samples, or `Converter` rejects the rate.
    """
    converter = Converter(rate_hz)
    for block, last in _split_array(as_array(samples)):
        yield converter.convert(block, last)


def iter_array_channels(samples: ArrayLike, rate_hz: float) -> Iterator[Floats]:
    """Like `iter_array_blocks`, but yield non-empty `(n, channels)` blocks without downmixing."""
    blocks = _split_array(as_array(samples))
    return resample_blocks(Block(b if b.ndim == 2 else b[:, None], rate_hz) for b, _ in blocks)


def downmix_blocks(blocks: Iterable[Block]) -> Iterator[Floats]:
    """Yield decoded blocks, whose rate and channel count may change, as 16 kHz mono."""
    for (rate_hz, _), group in groupby(blocks, _get_format):
        converter = Converter(rate_hz)
        yield from filter(len, (converter.convert(validate_samples(b.samples)) for b in group))
        yield converter.convert(np.empty(0, np.float32), last=True)


def resample_blocks(blocks: Iterable[Block]) -> Iterator[Floats]:
    """Yield decoded blocks as non-empty 16 kHz arrays shaped `(n, channels)`."""
    for (rate_hz, channel_count), group in groupby(blocks, _get_format):
        resampler = Resampler(rate_hz, channel_count)
        arrays = (scale_to_float32(validate_samples(block.samples)) for block in group)
        yield from filter(len, map(resampler.resample, arrays))
        if len(tail := resampler.resample(np.empty((0, channel_count), np.float32), last=True)):
            yield tail


def _get_format(block: Block) -> tuple[float, int]:
    return block.rate_hz, block.samples.shape[1]


def _split_array(array: np.ndarray) -> Iterator[tuple[np.ndarray, bool]]:
    """Yield at least one validated slice, each with a flag that marks the last."""
    if not array.ndim or not len(array):
        yield validate_samples(array), True
        return
    for start in range(0, len(array), BLOCK_VALUES):
        end = start + BLOCK_VALUES
        yield validate_samples(array[start:end]), end >= len(array)
