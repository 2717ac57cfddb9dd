"""Power-based activity detection for clean recordings."""

import numpy as np
from numpy.typing import NDArray

from edge_ser.audio import Floats

STEP_SAMPLES = 320


def compute_step_power(samples: Floats) -> Floats:
    """Return the variance of each complete 20 ms step, shaped `(n // STEP_SAMPLES,)`."""
    steps = samples[: len(samples) - len(samples) % STEP_SAMPLES].reshape(-1, STEP_SAMPLES)
    return steps.var(axis=1)


def is_active(power: Floats) -> NDArray[np.bool_]:
    """Return a mask of the active steps, shaped like `power`, which must not be empty.

    A step is active if it is within 15 dB of the peak, or both within 35 dB of the peak and 8 dB
    above the noise floor (the 10th percentile).
    """
    sorted_power = np.sort(power)
    floor, peak = sorted_power[len(power) // 10], sorted_power[-1]
    return power >= max(peak * 10**-3.5, min(floor * 10**0.8, peak * 10**-1.5))


def find_active_span(power: Floats) -> slice:
    """Return the step indices from the first active step to the last."""
    active_indices = np.flatnonzero(is_active(power))
    return slice(int(active_indices[0]), int(active_indices[-1]) + 1)


def trim_silence(samples: Floats) -> Floats:
    """Return a view of 16 kHz `samples` without leading and trailing silence."""
    if len(samples) < STEP_SAMPLES:
        return samples
    span = find_active_span(compute_step_power(samples))
    return samples[span.start * STEP_SAMPLES : span.stop * STEP_SAMPLES]
