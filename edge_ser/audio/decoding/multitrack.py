"""Merging several audio tracks into one 16 kHz signal that has the channels of all of them."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from edge_ser.audio.block import DAMAGE, Block
from edge_ser.audio.decoding.timeline import Timeline
from edge_ser.audio.decoding.track import TrackDecoder
from edge_ser.audio.resampling import SAMPLE_RATE_HZ, Resampler
from edge_ser.audio.samples import Floats, validate_samples

# A track that is further behind the others has ended or has a gap, and is padded with silence.
_MAX_LAG_SAMPLES = 30 * SAMPLE_RATE_HZ


def count_channels(stream: Any) -> int:
    """Return the channel count that a stream declares, or 1 if it is not yet known."""
    return max(1, stream.codec_context.channels)


class MultitrackDecoder:
    """Decodes the interleaved packets of `streams`. It has the interface of `TrackDecoder`."""

    def __init__(self, container: Any, streams: list[Any], block_s: float) -> None:
        self._tracks = {
            stream.index: _Track(TrackDecoder(block_s, Timeline(container)), count_channels(stream))
            for stream in streams
        }
        self._output_index = 0

    def decode(self, packet: Any) -> Iterator[Block]:
        """Yield the samples that every track has reached after `packet`."""
        track = self._tracks[packet.stream.index]
        for block in track.decoder.decode(packet):
            if block is DAMAGE:
                yield block
                continue
            track.append(block)
            yield from self._merge_tracks(min_end_index=track.end_index - _MAX_LAG_SAMPLES)

    def flush(self) -> Iterator[Block]:
        """Yield the remaining samples, up to the end of the longest track."""
        for track in self._tracks.values():
            track.flush()
        yield from self._merge_tracks(max(track.end_index for track in self._tracks.values()))

    def _merge_tracks(self, min_end_index: int) -> Iterable[Block]:
        tracks = self._tracks.values()
        for track in tracks:
            if track.end_index < min_end_index:
                track.flush()
        end_index = max(min_end_index, min(track.end_index for track in tracks))
        if end_index <= self._output_index:
            return []
        columns = [track.pop_range(self._output_index, end_index) for track in tracks]
        self._output_index = end_index
        return [Block(np.hstack(columns), SAMPLE_RATE_HZ)]


class _Track:
    """A queue of one track's 16 kHz samples, which ends at sample `end_index` of the recording."""

    def __init__(self, decoder: TrackDecoder, channel_count: int) -> None:
        self.decoder = decoder
        self.end_index = 0
        self._samples = np.empty((0, channel_count), np.float32)
        self._resampler: Resampler | None = None
        self._rate_hz = 0.0

    def append(self, block: Block) -> None:
        channel_count = self._samples.shape[1]
        if self._resampler is None or block.rate_hz != self._rate_hz:
            self._flush_resampler()
            self._resampler, self._rate_hz = Resampler(block.rate_hz, channel_count), block.rate_hz
        # If the layout changes mid-stream, channels repeat or are dropped to keep the count.
        samples = block.samples.take(range(channel_count), axis=1, mode="wrap")
        self._enqueue(self._resampler.resample(validate_samples(samples)))

    def flush(self) -> None:
        for block in self.decoder.flush():
            if block is not DAMAGE:
                self.append(block)
        self._flush_resampler()

    def pop_range(self, start_index: int, end_index: int) -> Floats:
        """Return the samples between two indices, padded with zeros, and drop earlier ones."""
        first_index = self.end_index - len(self._samples)
        samples = self._samples[start_index - first_index : end_index - first_index]
        self._samples = self._samples[end_index - first_index :]
        return np.pad(samples, ((0, end_index - start_index - len(samples)), (0, 0)))

    def _flush_resampler(self) -> None:
        if self._resampler:
            self._enqueue(self._resampler.resample(self._samples[:0], last=True))
            self._resampler = None

    def _enqueue(self, samples: Floats) -> None:
        self._samples = np.concatenate([self._samples, samples])
        self.end_index += len(samples)
