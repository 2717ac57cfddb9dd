"""Changes to cached log-mel crops that are cheap enough to draw afresh for each batch."""

import functools

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.inference.frontend import compute_slaney_edges_hz
from edge_ser_train.networks.stem import LOG_MEL
from edge_ser_train.voice.crops import CROP_FRAMES, LOG_MEL_STEP

_BATCH_FRAMES = 160
_LOG_MEL_PER_DB = 1 / 40
_PITCH_FACTORS = 2 ** np.linspace(-0.2, 0.75, 40)  # Emotion seldom lowers the pitch.
_ENVELOPE_SMOOTHING_HZ = 130
_HARMONICS_FADE_HZ = 1400, 2600  # Higher bands are too wide to resolve harmonics.


def perturb_crops(stored: NDArray[np.int8], rng: Generator) -> Floats:
    """Crop and equalise each row at random; shift the pitch of some, and mask bands of others."""
    count, _, bands = stored.shape
    starts = np.asarray(rng.integers(CROP_FRAMES - _BATCH_FRAMES + 1, size=count))
    cut = np.stack([crop[at : at + _BATCH_FRAMES] for crop, at in zip(stored, starts, strict=True)])
    features = np.multiply(cut, LOG_MEL_STEP, dtype=np.float32)
    # Broad changes stand for microphones and vocal effort, and narrow ones for a spot in a room.
    terms = np.arange(24)
    curves = np.cos(np.outer(terms, np.linspace(0, np.pi, bands)))
    gain_db = rng.normal(0, 0.4 + 3.5 / (1 + terms), (count, len(terms))) @ curves
    features += (gain_db * _LOG_MEL_PER_DB).astype(np.float32)[:, np.newaxis]
    for crop in features[count // 2 :]:
        crop[:] = crop @ build_pitch_shift_matrix(rng.choice(_PITCH_FACTORS))
    for crop in features[: count // 3]:
        masked = crop[:, rng.integers(bands) :][:, : rng.integers(1, 10)]
        masked[:] = masked.mean()
    return features


@functools.cache
def build_pitch_shift_matrix(factor: float) -> Floats:
    """Return the matrix that shifts the harmonics of a log-mel frame, but not its formants.

    Most training speakers are heard only in calm speech, where pitch alone would identify them.
    """
    centres_hz = compute_slaney_edges_hz(SAMPLE_RATE_HZ / 2, LOG_MEL.band_count)[1:-1]
    identity = np.eye(LOG_MEL.band_count)
    envelope = np.exp(-0.5 * ((centres_hz[:, None] - centres_hz) / _ENVELOPE_SMOOTHING_HZ) ** 2)
    harmonics = identity - envelope / envelope.sum(axis=0)
    stretch = np.stack([np.interp(centres_hz / factor, centres_hz, band) for band in identity])
    weights = np.interp(centres_hz, _HARMONICS_FADE_HZ, (1, 0))
    return (identity + harmonics @ (stretch - identity) * weights).astype(np.float32)
