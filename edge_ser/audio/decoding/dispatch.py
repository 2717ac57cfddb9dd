"""Choosing a decoder for each part of a file.

libsndfile reads the lossless formats: it needs 15 MB less memory than FFmpeg, which also misreads
some of them (G.721, NMS ADPCM, DWVW). FFmpeg, through PyAV, reads everything else, and resumes
where libsndfile fails.
"""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from edge_ser.audio.block import DAMAGE, Block
from edge_ser.audio.decoding import libsndfile
from edge_ser.audio.decoding.concatenation import parse_wav_size, split_concatenated
from edge_ser.errors import EdgeSerError

# libsndfile reads Ogg and MP3 too, but may stop early in them without an error.
_LOSSY_SIGNATURES = (b"OggS", b"ID3", b"\xff")
_TAG = re.compile(rb"^TAG|ID3[\2-\4]|APETAGEX|id3 |LIST|JUNK|bext|cue |iXML|_PMX")
_MAX_PADDING_BYTES = 512
_UNKNOWN_WAV_BYTES = 0x7FFF0000  # Programs that write to a pipe declare this size, or more.


def decode_file(file: BinaryIO) -> Iterator[Block]:
    """Yield all audio of a file or pipe in blocks of bounded size, and `DAMAGE` at each loss.

    Raises:
        EdgeSerError: The file is empty, is neither audio nor video, or has no decodable track.
    """
    if not (hasattr(file, "seekable") and file.seekable()):
        yield from _decode_pipe(file)
        return
    if not file.seek(0, io.SEEK_END):
        raise EdgeSerError("the file is empty; record it again")
    for index, part in enumerate(split_concatenated(file)):
        try:
            yield from _decode_part(part)
        except EdgeSerError:
            if not index:
                raise
            yield DAMAGE


def _decode_pipe(pipe: BinaryIO) -> Iterator[Block]:
    header = pipe.peek(8) if isinstance(pipe, io.BufferedReader) else b""
    lacks_length = header.startswith(b"RF64") or parse_wav_size(header) >= _UNKNOWN_WAV_BYTES
    blocks = _decode_with_ffmpeg(pipe, ignore_length=lacks_length, is_pipe=True)
    first_block = next(blocks, DAMAGE)
    if first_block is DAMAGE and header[4:8] == b"ftyp":  # The index follows the audio.
        raise EdgeSerError("this M4A or MP4 can't be read from a pipe; save it to a file first")
    yield first_block
    yield from blocks


def _decode_part(file: BinaryIO) -> Iterator[Block]:
    file.seek(0)
    header = file.read(8)
    if header.startswith(b"OggS"):
        yield from _decode_ogg(file)
        return
    has_stale_header = _has_audio_after(file, parse_wav_size(header))
    skip_count = 0
    if not has_stale_header and not header.startswith(_LOSSY_SIGNATURES):
        skip_count, is_complete = yield from libsndfile.iter_blocks(file)
        if is_complete:
            return
    blocks = _decode_with_ffmpeg(file, has_stale_header or header.startswith(b"RF64"))
    if not skip_count:
        yield from blocks
        return
    yield DAMAGE
    with suppress(EdgeSerError):
        for samples, rate_hz in blocks:
            if len(samples) > skip_count:
                yield Block(samples[skip_count:], rate_hz)
            skip_count = max(0, skip_count - len(samples))


def _decode_ogg(file: BinaryIO) -> Iterator[Block]:
    """Fall back to libsndfile, since FFmpeg rejects some Vorbis files that players accept."""
    try:
        yield from _decode_with_ffmpeg(file)
    except EdgeSerError:
        frame_count, _ = yield from libsndfile.iter_blocks(file)
        if not frame_count:
            raise


def _decode_with_ffmpeg(
    file: BinaryIO, ignore_length: bool = False, is_pipe: bool = False
) -> Iterator[Block]:
    try:  # A lazy import, to save memory and start-up time on lossless files.
        from edge_ser.audio.decoding import ffmpeg
    except ImportError as error:
        raise EdgeSerError(
            f"not readable as WAV, FLAC or AIFF, and other formats need PyAV ({error}); "
            "run: pip install --only-binary av av"
        ) from None
    yield from ffmpeg.iter_blocks(file, ignore_length, is_pipe)


def _has_audio_after(file: BinaryIO, declared_size: int) -> bool:
    """Detect a WAV header that declares too few bytes, as a killed recorder leaves it."""
    if not declared_size:
        return False
    file.seek(declared_size)
    trailer = file.read(_MAX_PADDING_BYTES + 1)
    return len(trailer) > _MAX_PADDING_BYTES and not _TAG.search(trailer)
