"""Voice-activity targets, from the power of a clean clip."""

import numpy as np

from edge_ser.audio import Floats
from edge_ser.audio.activity import STEP_SAMPLES, is_active

_PAUSE_STEPS = 11  # A pause of up to 0.2 s still counts as speech.


def interpolate_activity(power: Floats, sample_indices: np.ndarray) -> np.ndarray:
    """Return the activity, from 0 to 1, at `sample_indices`. It is 0 outside the clip."""
    kernel = np.ones(_PAUSE_STEPS)
    dilated = np.convolve(is_active(power), kernel) > 0
    closed = np.convolve(dilated, kernel, "valid") == _PAUSE_STEPS
    return np.interp(sample_indices / STEP_SAMPLES - 0.5, np.arange(len(power)), closed, 0, 0)


def has_low_noise_floor(power: Floats) -> bool:
    """Return whether the floor is 20 dB below the peak. If not, an active step may be noise."""
    return bool(power.max() > 100 * np.sort(power)[len(power) // 10])
