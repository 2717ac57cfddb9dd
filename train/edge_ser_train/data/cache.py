"""Decoded audio on disk, so that training reads only the samples that it needs."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import platformdirs

from edge_ser import audio
from edge_ser.audio import Floats
from edge_ser.data import Clip, read_samples
from edge_ser.support.atomic_write import write_atomically

_FULL_SCALE = 32_767
_KEY_DIGITS = 32


def get_cache_directory(kind: str) -> Path:
    """Return the subdirectory `kind` of `$EDGE_SER_CACHE`, or of the user's cache directory."""
    root = Path(os.environ.get("EDGE_SER_CACHE") or platformdirs.user_cache_dir("edge-ser"))
    (root / kind).mkdir(mode=0o700, parents=True, exist_ok=True)
    return root / kind


def get_cache_path(source: Clip | Path, kind: str) -> Path:
    """Return the path for data derived from `source`. It changes when the file does."""
    path = source.path if isinstance(source, Clip) else source
    status = path.stat()
    identity = f"{path.resolve()}:{status.st_size}:{status.st_mtime_ns}"
    if isinstance(source, Clip) and source.is_segment:
        identity += f":{source.start_s}:{source.end_s}"
    key = hashlib.sha256(os.fsencode(identity)).hexdigest()[:_KEY_DIGITS]
    return get_cache_directory(kind) / key


def compute_cache_key(*inputs: object) -> str:
    """Return a hash of JSON-like inputs, in which a `CachedAudio` stands for its source file."""
    encoded = msgspec.json.encode(inputs, enc_hook=lambda path: path.name)
    return hashlib.sha256(encoded).hexdigest()[:_KEY_DIGITS]


@dataclass(frozen=True, slots=True)
class CachedAudio:
    """A recording as 16 kHz mono int16, scaled to its peak."""

    path: Path
    length: int  # In samples.

    @classmethod
    def from_source(cls, source: Clip | Path) -> "CachedAudio":
        """Decode `source`, unless it is cached. Raises `EdgeSerError` if it is unreadable."""
        path = get_cache_path(source, "audio-1")
        if not path.exists():
            samples = read_samples(source) if isinstance(source, Clip) else audio.read_audio(source)
            samples -= samples.mean()
            samples *= _FULL_SCALE / max(np.abs(samples).max(), 1e-9)
            write_atomically(path, np.rint(samples).astype(np.int16).tobytes(), sync=False)
        return cls(path, path.stat().st_size // 2)

    def read(self, start: int = 0, count: int = -1) -> Floats:
        """Return up to `count` samples from the index `start`; by default, all."""
        with self.path.open("rb", buffering=0) as file:
            file.seek(2 * start)
            integers = np.frombuffer(file.read(2 * count if count >= 0 else -1), np.int16)
        return np.multiply(integers, 1 / _FULL_SCALE, dtype=np.float32)
