"""Decoding a network stream that the caller has opened with PyAV."""

from collections.abc import Iterator

from av.container import InputContainer

from edge_ser.audio.block import DAMAGE, LIVE_BLOCK_S, Block
from edge_ser.audio.conversion import downmix_blocks
from edge_ser.audio.decoding.ffmpeg import LOW_LATENCY_OPTIONS
from edge_ser.audio.decoding.track import TrackDecoder, find_decodable_streams
from edge_ser.audio.samples import Floats
from edge_ser.errors import EdgeSerError

__all__ = ["LOW_LATENCY_OPTIONS", "iter_live_blocks"]

_MAX_CONSECUTIVE_ERRORS = 100


def iter_live_blocks(container: InputContainer) -> Iterator[Floats]:
    """Yield the first decodable audio track as 16 kHz mono blocks of about 0.1 s.

    Undecodable packets are skipped. Timestamps are ignored, so gaps are not filled.

    Raises:
        EdgeSerError: There is no decodable track, its rate or samples are invalid, or 100
            consecutive packets are undecodable.
        av.FFmpegError: The demuxer failed, for example on a timeout.
    """
    return downmix_blocks(block for block in _decode_stream(container) if block is not DAMAGE)


def _decode_stream(container: InputContainer) -> Iterator[Block]:
    decoder = TrackDecoder(LIVE_BLOCK_S)
    for packet in container.demux(find_decodable_streams(container)[0]):
        yield from decoder.decode(packet)
        if decoder.consecutive_error_count >= _MAX_CONSECUTIVE_ERRORS:
            raise EdgeSerError(f"{_MAX_CONSECUTIVE_ERRORS} consecutive packets are undecodable")
    yield from decoder.flush()
