"""Decoding WAV, FLAC, AIFF and other lossless formats with libsndfile."""

import io
import os
from collections.abc import Generator
from types import SimpleNamespace
from typing import BinaryIO

import numpy as np
import soundfile

from edge_ser.audio.block import FILE_BLOCK_S, Block
from edge_ser.audio.samples import BLOCK_VALUES


def iter_blocks(file: BinaryIO) -> Generator[Block, None, tuple[int, bool]]:
    """Yield blocks up to the first error. Return the frame count, and whether the file ended."""
    file.seek(0)
    try:
        sound = _SequentialSoundFile(_hide_name(file))
    except soundfile.SoundFileError:
        return 0, False
    with sound:
        if sound.subtype.startswith("MPEG"):  # MP3 inside WAV, in which it may stop early.
            return 0, False
        # numpy scales integers several times as fast as libsndfile does, to the same values.
        dtype = np.int16 if sound.subtype == "PCM_16" else np.float32
        block_samples = min(FILE_BLOCK_S * sound.samplerate, BLOCK_VALUES // sound.channels)
        frame_count = 0
        while True:
            length = min(block_samples, sound.frames + 1 - frame_count)
            samples = np.empty((length, sound.channels), dtype)
            try:
                samples = sound.read(out=samples)
            except soundfile.SoundFileError:
                if sound.tell() > frame_count:
                    yield Block(samples[: sound.tell() - frame_count], sound.samplerate)
                return max(frame_count, sound.tell()), False
            if not len(samples):
                return frame_count, frame_count > 0
            frame_count += len(samples)
            yield Block(samples, sound.samplerate)


class _SequentialSoundFile(soundfile.SoundFile):
    def seekable(self) -> bool:
        return False  # Otherwise soundfile seeks after each read, which fails in unsized FLAC.


def _hide_name(file: BinaryIO) -> object:
    """Wrap `file` for soundfile, so that its content decides the format and its suffix does not."""
    if isinstance(file, io.FileIO):
        return os.dup(file.fileno())  # Faster than a Python callback for each read.
    return SimpleNamespace(read=file.read, seek=file.seek, tell=file.tell)
