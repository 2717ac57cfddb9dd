"""The audio of a clip: its samples, and a fingerprint of its content."""

import functools
import hashlib
from pathlib import Path

from edge_ser import audio
from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.data.clip import Clip
from edge_ser.errors import EdgeSerError

_BLOCK_BYTES = 1 << 17
_FINGERPRINT_DIGITS = 10  # A model file lists thousands. 40 bits keep collisions negligible.
_END_TOLERANCE_S = 0.5  # Times are often rounded up.


def read_samples(clip: Clip) -> Floats:
    """Decode a clip: the whole file, or its segment from `start_s` to `end_s`.

    The most recent segment's file is cached, so read a file's segments consecutively.

    Returns:
        16 kHz mono samples, in an array that the caller may change.

    Raises:
        EdgeSerError: The file is unreadable, or ends before the segment does.
    """
    if not clip.is_segment:
        return audio.read_audio(clip.path)
    recording = _read_cached(clip.path, clip.path.stat().st_mtime_ns if clip.path.exists() else 0)
    duration_s = len(recording) / SAMPLE_RATE_HZ
    end_s = duration_s if clip.end_s is None else clip.end_s
    samples = recording[round(clip.start_s * SAMPLE_RATE_HZ) : round(end_s * SAMPLE_RATE_HZ)]
    if not len(samples) or end_s > duration_s + _END_TOLERANCE_S:
        raise EdgeSerError(
            f"{clip.path}: lasts {duration_s:.2f} s, so it has no segment from {clip.start_s:g} "
            f"to {end_s:g} s; give start and end in seconds from the file's beginning"
        )
    return samples.copy()


@functools.lru_cache(maxsize=1)
def _read_cached(path: Path, _modified_ns: int) -> Floats:
    return audio.read_audio(path)


def compute_fingerprint(clip: Clip) -> str:
    """Return a short hash of a clip's content, which copying or renaming its file does not change.

    It covers the file's size, 128 kB each from its start, middle and end, and the segment's times.
    Nothing is decoded, so the same audio in another format has another fingerprint.

    Returns:
        Ten hexadecimal digits; "" for a file that is empty or unreadable.
    """
    try:
        size = clip.path.stat().st_size
        with clip.path.open("rb") as file:
            content, last_offset = b"", max(0, size - _BLOCK_BYTES)
            for offset in sorted({0, last_offset // 2, last_offset}):
                file.seek(offset)
                content += file.read(_BLOCK_BYTES)
    except OSError:
        return ""
    extent = f"{size} {clip.start_s:.3f} {clip.end_s or 0:.3f}".encode()
    return hashlib.sha256(extent + content).hexdigest()[:_FINGERPRINT_DIGITS] if size else ""
