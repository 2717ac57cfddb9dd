"""Reading a recording, given as a path, an open file or bytes, at 16 kHz."""

import io
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from edge_ser.audio.block import DAMAGE, Block
from edge_ser.audio.conversion import downmix_blocks, resample_blocks
from edge_ser.audio.decoding import decode_file
from edge_ser.audio.samples import Floats
from edge_ser.errors import EdgeSerError
from edge_ser.support.text import escape_unprintable

log = logging.getLogger(__name__)

EXAMPLE = Path(__file__).parents[1] / "assets" / "example.flac"

AnyPath = str | os.PathLike[str]
Recording = AnyPath | BinaryIO | bytes | bytearray  # A path, an open file, or a file's content.


def iter_file_blocks(recording: Recording) -> Iterator[Floats]:
    """Yield a recording as 16 kHz mono blocks, in constant memory.

    The channel or track that contains speech is selected. A late start, timestamp gaps and damage
    become silence, so sample indices match a player's times. Gaps and damage log one warning.

    Args:
        recording: The path of an audio or video file or a pipe; such a file opened in binary
            mode, which is read from its start and left open; or its content. A pipe's audio is
            yielded as it arrives.

    Raises:
        EdgeSerError: The recording can't be opened or decoded, or contains no samples. The
            message starts with its name.
    """
    return _read_blocks(recording, downmix_blocks)


def iter_file_channels(recording: Recording) -> Iterator[Floats]:
    """Like `iter_file_blocks`, but yield non-empty `(n, channels)` blocks without downmixing.

    The columns are the channels of every audio track, in file order and aligned in time. Their
    number changes between blocks only in concatenated files.
    """
    return _read_blocks(recording, resample_blocks)


def read_audio(recording: Recording) -> Floats:
    """Return a recording as one 16 kHz mono array. See `iter_file_blocks`."""
    return np.concatenate(list(iter_file_blocks(recording)))


def measure_duration_s(path: Path) -> float:
    """Return a file's duration by decoding it; 0 for a pipe or an unreadable file."""
    if path.is_file():
        with suppress(OSError, EdgeSerError), _open_recording(path) as file:
            # The length in a header may be missing or wrong.
            return sum(len(samples) / rate_hz for samples, rate_hz in decode_file(file))
    return 0


def _read_blocks(
    recording: Recording, convert: Callable[[Iterable[Block]], Iterator[Floats]]
) -> Iterator[Floats]:
    name = _get_display_name(recording)
    try:
        with _open_recording(recording) as file:
            yield from convert(_report_damage(decode_file(file), name))
    except OSError as error:
        raise EdgeSerError(f"{name}: {error.strerror or error}; check the path") from None
    except EdgeSerError as error:
        raise EdgeSerError(f"{name}: {error}") from None


def _is_path(recording: object) -> bool:
    if isinstance(recording, bytes):  # No path contains a zero byte, and every recording does.
        return bool(recording) and b"\0" not in recording
    return isinstance(recording, str | os.PathLike)


def _get_display_name(recording: Any) -> str:
    name: Any = recording if _is_path(recording) else getattr(recording, "name", None)
    return os.fsdecode(name) if _is_path(name) else "the recording"


@contextmanager
def _open_recording(recording: Any) -> Iterator[BinaryIO]:
    if _is_path(recording):
        if "\0" in os.fsdecode(recording):
            raise EdgeSerError("a path can't contain a zero byte")
        with io.FileIO(recording) as file:
            yield file if file.seekable() else io.BufferedReader(file)
    elif isinstance(recording, bytes | bytearray | memoryview):
        yield io.BytesIO(recording)
    elif not hasattr(recording, "read"):
        raise EdgeSerError(
            f"expected a path, an open file or its bytes, not {type(recording).__name__}; "
            "pass an array of samples to predict"
        )
    elif isinstance(recording, io.TextIOBase) or getattr(recording, "closed", False):
        raise EdgeSerError("the file must be open, in binary mode ('rb')")
    else:
        yield recording


def _report_damage(blocks: Iterable[Block], name: str) -> Iterator[Block]:
    """Remove the `DAMAGE` sentinels, and log one warning at the end if there were any."""
    time_s, first_damage_s = 0.0, None
    for block in blocks:
        if block is not DAMAGE:
            time_s += len(block.samples) / block.rate_hz
            yield block
        elif first_damage_s is None:
            first_damage_s = time_s
    if not time_s:
        raise EdgeSerError("it contains no samples that can be decoded; record it again")
    if first_damage_s is None:
        return
    name = escape_unprintable(name)
    if time_s - first_damage_s < 0.01:
        log.warning("%s: the recording is truncated after %.1f s", name, time_s)
    else:
        log.warning("%s: found damage or a gap, first at %.1f s", name, first_damage_s)
