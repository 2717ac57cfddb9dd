"""Validation of sample arrays, and scaling to float32."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edge_ser.errors import EdgeSerError

Floats = NDArray[np.float32]

MAX_CHANNELS = 32
BLOCK_VALUES = 1 << 18  # The approximate size of the blocks in which recordings are processed.

_MAX_AMPLITUDE = 2.0**31  # Floats may be at integer scale; beyond it, powers overflow float32.
_SMALL_CHUNK_VALUES = 8192  # OpenBLAS uses threads for longer dot products.
_FLOAT32 = np.dtype(np.float32)


def as_floats(samples: ArrayLike) -> Floats:
    """Validate one chunk of a stream, and return it as float32 of the same shape.

    Args:
        samples: Numbers shaped `(n,)` or `(n, channels)`. Integers are scaled to [-1, 1] by
            their dtype. Python integers and int64 have no bit depth, and are read as 16-bit.

    Raises:
        EdgeSerError: For another shape or type, raw bytes, NaN, infinity, or integers without a
            bit depth that exceed 16 bits.
    """
    array = as_array(samples, may_infer_depth=False)
    is_ready = array.dtype == _FLOAT32 and array.ndim == 1 and _is_in_range(array)
    return array if is_ready else scale_to_float32(validate_samples(array))


def as_array(samples: ArrayLike, may_infer_depth: bool = True) -> np.ndarray:
    """Convert `samples` to an array whose dtype determines its full scale.

    Args:
        samples: Any array-like. int64, the dtype of Python integers, becomes int16 or int32.
        may_infer_depth: Whether int64 values beyond 16 bits are read as 24-bit or 32-bit,
            according to their peak. That is consistent only for a complete recording.

    Raises:
        EdgeSerError: For raw bytes, an open file, a ragged list, or an ambiguous bit depth.
    """
    array = samples if type(samples) is np.ndarray else _convert_array_like(samples)
    if array.itemsize == 8 and array.dtype.kind == "i":
        return _narrow_int64(array, may_infer_depth)
    return array


def validate_samples(array: np.ndarray) -> np.ndarray:
    """Return `array`, or raise `EdgeSerError` if its dtype, shape or values are not audio."""
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
        raise EdgeSerError(
            f"samples must be numbers shaped (n,) or (n, channels), not {array.dtype} {array.shape}"
        )
    if array.ndim == 2 and not 1 <= array.shape[1] <= MAX_CHANNELS:
        raise EdgeSerError(
            f"{array.shape[1]} channels are outside the limit of 1 to {MAX_CHANNELS}; "
            "an array must be shaped (n, channels)"
        )
    if array.dtype.kind == "f" and not _is_in_range(array):
        raise EdgeSerError("the audio contains NaN, infinite or out-of-range samples")
    return array


def scale_to_float32(array: np.ndarray) -> Floats:
    """Convert to float32, with an integer dtype's full range mapped to [-1, 1]."""
    if array.dtype.kind == "f":
        return array.astype(np.float32, copy=False)
    half_range = min(2.0 ** (8 * array.itemsize - 1), _MAX_AMPLITUDE)
    floats = np.multiply(array, 1 / half_range, dtype=np.float32)
    return floats - 1 if array.dtype.kind == "u" else floats


def _convert_array_like(samples: ArrayLike) -> np.ndarray:
    is_byte_view = isinstance(samples, memoryview) and samples.itemsize == 1
    if is_byte_view or isinstance(samples, bytes | bytearray):
        raise EdgeSerError(
            "samples must be numbers, not bytes; pass 16-bit PCM as "
            "numpy.frombuffer(data, '<i2'), and the content of a file to predict_file"
        )
    if hasattr(samples, "read"):
        raise EdgeSerError("samples must be numbers, not an open file; pass that to predict_file")
    try:
        return np.asarray(samples)
    except ValueError:
        raise EdgeSerError("samples must be shaped (n,) or (n, channels), not ragged") from None


def _narrow_int64(array: np.ndarray, may_infer_depth: bool) -> np.ndarray:
    peak = max(int(array.max(initial=0)), -int(array.min(initial=0)))
    if peak <= 2**15:
        return array.clip(max=2**15 - 1).astype(np.int16)
    if not may_infer_depth or peak > 2**31:
        raise EdgeSerError(
            f"samples of type int or int64 are read as 16-bit, but one has magnitude {peak}; "
            "pass an int32 array at its full scale, or floats from -1 to 1"
        )
    return (array << 8 if peak <= 2**23 else array).clip(max=2**31 - 1).astype(np.int32)


def _is_in_range(floats: np.ndarray) -> bool:
    # For a stream's small chunks, the energy is five times as fast to compute as the extremes.
    if floats.size <= _SMALL_CHUNK_VALUES and float(np.vdot(floats, floats)) <= _MAX_AMPLITUDE**2:
        return True
    return max(float(floats.max()), -float(floats.min())) <= _MAX_AMPLITUDE
