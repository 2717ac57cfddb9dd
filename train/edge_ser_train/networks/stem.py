"""The frozen stem as training uses it: the converted network, exactly as the board runs it."""

import functools
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_ser.audio import AnyPath, Floats
from edge_ser.errors import EdgeSerError
from edge_ser.inference.frontend import FrontEnd
from edge_ser.inference.interpreter import Network
from edge_ser.inference.metadata import Stage
from edge_ser.inference.model import resolve_model_path
from edge_ser.inference.model_file import ModelFile
from edge_ser.inference.stages import FEATURES

LOG_MEL = FrontEnd(25, 10, pictures=("magnitude",), mel_bands=80, scaling="whisper")
STEM = Stage(FEATURES, LOG_MEL, stride_frames=4)
STEM_LIMIT = 6.0  # Its outputs are standard scores, clipped here so that they fit int8.
_INT8_STEP = STEM_LIMIT / 127


class Stem:
    """The stem of a `full` model. It pickles as its path, and each process loads it once."""

    def __init__(self, model: AnyPath) -> None:
        self.path = resolve_model_path(model).resolve()

    def __call__(self, features: Floats) -> Floats:
        """Convert `(frames, bands, 1)` of log-mel to `(steps, 1, width)`."""
        frame_count = len(features) - len(features) % STEM.stride_frames
        return _load_stem(self.path)[1](features[:frame_count])[self.output_name][:, np.newaxis]

    @property
    def id(self) -> str:
        """The CRC-32 of its flatbuffer."""
        return _load_stem(self.path)[0]

    @property
    def output_name(self) -> str:
        """The output that the heads read: the last layer, where a model file has several."""
        return max(_load_stem(self.path)[1].output_sizes)

    @property
    def width(self) -> int:
        return _load_stem(self.path)[1].output_sizes[self.output_name]


@functools.cache
def _load_stem(path: Path) -> tuple[str, Network]:
    flatbuffer = ModelFile.from_bytes(path.read_bytes()).stages.get("stem")
    if not flatbuffer:
        raise EdgeSerError(f"{path}: has no stem; give `full`, or a model of that kind")
    return f"{zlib.crc32(flatbuffer):08x}", Network(flatbuffer)


def to_int8(outputs: Floats) -> NDArray[np.int8]:
    """Quantise the stem's outputs, for a cache."""
    return np.rint(outputs * (1 / _INT8_STEP)).astype(np.int8)


def from_int8(stored: NDArray[np.int8]) -> Floats:
    return np.multiply(stored, _INT8_STEP, dtype=np.float32)
