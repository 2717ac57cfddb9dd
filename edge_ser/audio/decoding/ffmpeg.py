"""Decoding compressed audio, and the audio tracks of videos, with FFmpeg through PyAV."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from types import SimpleNamespace
from typing import Any, BinaryIO

import av

from edge_ser.audio.block import DAMAGE, FILE_BLOCK_S, LIVE_BLOCK_S, Block
from edge_ser.audio.decoding.multitrack import MultitrackDecoder, count_channels
from edge_ser.audio.decoding.timeline import Timeline
from edge_ser.audio.decoding.track import TrackDecoder, find_decodable_streams
from edge_ser.audio.samples import MAX_CHANNELS
from edge_ser.errors import EdgeSerError

log = logging.getLogger(__name__)

# Playlists and scripts name other files and URLs, so neither they nor any protocol is allowed.
_OPTIONS = {
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,eac3,flac,flv,loas,matroska,mov,"
    "mp3,mpeg,mpegts,nistsphere,ogg,tta,w64,wav,wv",
    "protocol_whitelist": "none",
}
# With FFmpeg's defaults, opening a stream buffers up to 5 s, and 32 packets of a 16-bit WAV.
LOW_LATENCY_OPTIONS = {"analyzeduration": "500000", "max_probe_packets": "1"}
_DURATION_TOLERANCE_S = 0.5


def iter_blocks(file: BinaryIO, ignore_length: bool, is_pipe: bool) -> Iterator[Block]:
    """Yield the audio on a player's timeline. Several tracks become the channels of one signal.

    Args:
        file: A seekable file, which is read from its start, or a pipe.
        ignore_length: Whether to read a WAV beyond the length in its header.
        is_pipe: Whether `file` is a pipe, whose audio is yielded as it arrives.

    Raises:
        EdgeSerError: The format is unknown, or there is no decodable audio track.
    """
    options = _OPTIONS | ({"ignore_length": "1"} if ignore_length else {})
    if is_pipe and not _has_undeclared_streams(file):
        options |= LOW_LATENCY_OPTIONS
    wrap = _wrap_pipe if is_pipe else _wrap_file
    with wrap(file) as source, _open_container(source, options) as container:
        yield from _decode_container(container, LIVE_BLOCK_S if is_pipe else FILE_BLOCK_S)


def _has_undeclared_streams(pipe: BinaryIO) -> bool:
    """Detect FLV and MPEG-PS, in which a short probe would miss a track that starts late."""
    return hasattr(pipe, "peek") and pipe.peek(4).startswith((b"FLV", b"\0\0\1\xba"))


@contextmanager
def _wrap_file(file: BinaryIO) -> Iterator[Any]:
    """Hide the file's name, so that its content decides the format."""
    file.seek(0)
    yield SimpleNamespace(read=file.read, seek=file.seek, tell=file.tell)


@contextmanager
def _wrap_pipe(pipe: BinaryIO) -> Iterator[Any]:
    """Return partial reads, and re-raise a Ctrl-C, which PyAV would swallow in a callback."""
    read_available = getattr(pipe, "read1", pipe.read)
    interrupts: list[KeyboardInterrupt] = []

    def read(size: int) -> bytes:
        try:
            return b"" if interrupts else read_available(size)
        except KeyboardInterrupt as interrupt:
            interrupts.append(interrupt)
            return b""

    try:
        yield SimpleNamespace(read=read)
    finally:
        if interrupts:
            raise interrupts[0]


def _open_container(source: Any, options: dict[str, str]) -> Any:
    try:
        return av.open(source, "r", container_options=options)
    except av.FFmpegError:
        raise EdgeSerError(
            "not readable as audio; "
            "if another program plays it, convert it with: ffmpeg -i INPUT output.wav"
        ) from None


def _decode_container(container: Any, block_s: float) -> Iterator[Block]:
    streams, timeline = _select_streams(container), Timeline(container)
    decoder = (
        TrackDecoder(block_s, timeline)
        if len(streams) == 1
        else MultitrackDecoder(container, streams, block_s)
    )
    try:
        for packet in container.demux(streams):
            yield from decoder.decode(packet)
        is_truncated = (
            _get_audio_duration_s(container) > timeline.position_s + _DURATION_TOLERANCE_S
        )
    except av.FFmpegError:
        is_truncated = True
    yield from decoder.flush()
    if is_truncated:
        yield DAMAGE


def _select_streams(container: Any) -> list[Any]:
    """Return the first decodable streams that together have at most `MAX_CHANNELS` channels."""
    streams = find_decodable_streams(container)
    count = max(1, sum(total <= MAX_CHANNELS for total in accumulate(map(count_channels, streams))))
    if count < len(streams):
        message = "read only the first %d of %d audio tracks, since the limit is %d channels"
        log.warning(message, count, len(streams), MAX_CHANNELS)
    return streams[:count]


def _get_audio_duration_s(container: Any) -> float:
    """Return the duration that a single-stream Matroska or MP4 file declares; otherwise 0."""
    if len(container.streams) > 1 or not container.format.name.startswith(("matroska", "mov")):
        return 0
    # Matroska declares the end time, which includes the time before the first packet.
    return ((container.duration or 0) - max(0, container.start_time or 0)) / av.time_base
