"""Splitting concatenated files, of which decoders read only the first."""

import io
import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, BinaryIO

# Each format's header. MP3, AAC, AC-3 and MPEG streams have none, and need no splitting.
_SIGNATURES = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        rb"R(?:IFF|IFX|F64)....WAVE",
        rb"RIFF....AVI LIST",
        rb"riff\x2e\x91\xcf\x11\xa5\xd6\x28\xdb",  # Wave64
        rb"FORM....AIF[FC]",
        rb"caff\0\x01\0\0desc",
        rb"\.snd\0\0",  # Sun AU
        rb"NIST_1A\n",
        rb"fLaC[\0\x80]\0\0\x22",
        rb"wvpk.{12}\0{4}(?!\0{4}).{5}[\x08-\x0f\x18-\x1f]",  # WavPack's initial block at index 0
        rb"TTA1\x01\0",
        rb"#!AMR(?:-WB)?\n",
        rb"OggS\0\x02\0{8}",
        rb"ftyp(?<=\0\0\0.ftyp)",
        rb"FLV\x01.\0\0\0\x09",
        rb"\x1a\x45\xdf\xa3.{1,8}\x42\x86",  # Matroska and WebM
        rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11\xa6\xd9\0\xaa",  # ASF: WMA and WMV
    )
]
_MAX_SIGNATURE_BYTES = 32
_SCAN_BYTES = 1 << 18
_MIN_PART_BYTES = 512  # An Ogg video has one signature per track, within fewer bytes.


def split_concatenated(file: BinaryIO) -> Iterable[BinaryIO]:
    """Return a view of each file within a seekable `file`. Usually that is `file` itself."""
    file.seek(0)
    header = file.read(_MAX_SIGNATURE_BYTES)
    size = file.seek(0, io.SEEK_END)
    if parse_wav_size(header) == size:
        return [file]
    offsets = [0]
    for signature in _SIGNATURES:
        if first_match := signature.search(header):
            for offset in _find_offsets(file, signature):
                if offset - offsets[-1] >= _MIN_PART_BYTES:
                    offsets.append(offset - first_match.start())
            break
    if len(offsets) == 1:
        return [file]
    offsets.append(size)
    return (io.BufferedReader(_FileSlice(file, start, end)) for start, end in pairwise(offsets))


def parse_wav_size(header: bytes) -> int:
    """Return the file size in bytes that a WAV header declares; 0 for other formats."""
    return 8 + int.from_bytes(header[4:8], "little") if header.startswith(b"RIFF") else 0


def _find_offsets(file: BinaryIO, pattern: re.Pattern[bytes]) -> list[int]:
    """Return the offsets of all matches in order. A match at a read boundary may repeat."""
    offsets: list[int] = []
    for start in range(0, file.seek(0, io.SEEK_END), _SCAN_BYTES):
        file.seek(start)
        content = file.read(_SCAN_BYTES + _MAX_SIGNATURE_BYTES)
        offsets += [start + match.start() for match in pattern.finditer(content)]
    return offsets


class _FileSlice(io.RawIOBase):
    """A read-only view of a byte range of another file."""

    def __init__(self, file: BinaryIO, start: int, end: int) -> None:
        self._file, self._start, self._size = file, start, end - start
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._start + self._position)
        content = self._file.read(max(0, min(len(buffer), self._size - self._position)))
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
