"""Decoding the packets of one audio track into blocks of float32."""

from collections.abc import Iterator
from typing import Any

import av
import numpy as np

from edge_ser.audio.block import DAMAGE, Block
from edge_ser.audio.decoding.timeline import Timeline, contains_tag
from edge_ser.audio.samples import BLOCK_VALUES
from edge_ser.errors import EdgeSerError


def find_decodable_streams(container: Any) -> list[Any]:
    """Return the audio streams that FFmpeg has a decoder for. Raises `EdgeSerError` if none."""
    if not container.streams.audio:
        raise EdgeSerError("it has no audio track")
    if streams := [stream for stream in container.streams.audio if stream.codec_context]:
        return streams
    raise EdgeSerError("FFmpeg has no decoder for its audio; export it as WAV, FLAC or AAC")


class TrackDecoder:
    """Decodes packets and batches their frames, whose rate and channels may change at any time.

    Args:
        block_s: The duration of a block, unless it reaches `BLOCK_VALUES` first.
        timeline: If given, gaps in the timestamps are filled with silence.
    """

    def __init__(self, block_s: float, timeline: Timeline | None = None) -> None:
        self._block_s, self._timeline = block_s, timeline
        self._frame_format: tuple[int, str, str] | None = None
        self._fifo, self._to_float32 = av.AudioFifo(), av.AudioResampler()
        self._block_samples = 0
        self._has_lost_packets = False
        self.consecutive_error_count = 0

    def decode(self, packet: Any) -> Iterator[Block]:
        """Yield the blocks that `packet` completes, with `DAMAGE` before audio after a loss."""
        try:
            frames = packet.decode()
            self.consecutive_error_count = 0
        except av.FFmpegError:
            frames = []
            self.consecutive_error_count += 1
            # Reported with the next frame, so that a partial last packet causes no warning.
            self._has_lost_packets |= not contains_tag(packet)
        if self._timeline:
            self._timeline.count_bytes(packet, is_decodable=not self.consecutive_error_count)
        for frame in frames:
            if frame.sample_rate and frame.samples:
                yield from self._append_frame(frame)

    def flush(self) -> Iterator[Block]:
        """Yield the buffered samples as one block."""
        if (frame := self._fifo.read()) is None:
            return
        try:
            for converted in self._to_float32.resample(frame):
                samples = converted.to_ndarray().reshape(converted.samples, -1)
                yield Block(samples, frame.sample_rate)
        except av.FFmpegError:
            yield DAMAGE

    def _append_frame(self, frame: Any) -> Iterator[Block]:
        is_first_frame = self._frame_format is None
        rate_hz, layout = frame.sample_rate, frame.layout
        if (frame_format := (rate_hz, layout.name, frame.format.name)) != self._frame_format:
            yield from self.flush()
            self._frame_format, self._fifo = frame_format, av.AudioFifo()
            self._to_float32 = av.AudioResampler("flt")  # It keeps the rate and the layout.
            self._block_samples = int(
                min(self._block_s * rate_hz, BLOCK_VALUES // layout.nb_channels)
            )
        gap_s = self._timeline.advance(frame) if self._timeline else 0
        if gap_s or self._has_lost_packets:
            yield from self.flush()
            if self._has_lost_packets or not is_first_frame:  # A late start is not damage.
                yield DAMAGE
            self._has_lost_packets = False
            yield from _generate_silence(round(gap_s * rate_hz), layout.nb_channels, rate_hz)
        frame.pts = None  # Otherwise the FIFO requires contiguous timestamps.
        self._fifo.write(frame)
        if self._fifo.samples >= self._block_samples:
            yield from self.flush()


def _generate_silence(length: int, channel_count: int, rate_hz: int) -> Iterator[Block]:
    block_samples = BLOCK_VALUES // channel_count
    for start in range(0, length, block_samples):
        shape = min(block_samples, length - start), channel_count
        yield Block(np.zeros(shape, np.float32), rate_hz)
