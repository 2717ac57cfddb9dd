"""Formant warping, frequency masking, segment shuffling and mixup, against speaker overfitting."""

import functools

import numpy as np
from numpy.random import Generator

from edge_ser.audio import Floats
from edge_ser.inference.frontend import get_band_power

_ENVELOPE_TERMS = 16
_WARP_COUNT = 200
_WARP_DEVIATION = 0.023
_RIPPLE_DB = 3.0


def change_voice(spectra: Floats, rng: Generator) -> None:
    """Move each formant on its own, leaving the harmonics, and add resonances."""
    power = get_band_power(spectra)
    bands = power.shape[1]
    log_gain = np.log(power + (1e-8 * power.max() + 1e-30)) @ _build_warp_matrix(
        bands, rng.integers(_WARP_COUNT)
    )
    ripple_db = np.interp(np.linspace(0, 16, bands), range(17), rng.normal(0, _RIPPLE_DB, 17))
    log_gain += ripple_db * (np.log(10) / 10)
    power *= np.exp(log_gain)


@functools.cache
def _build_warp_matrix(bands: int, seed: int) -> Floats:
    """Return the matrix from a log spectrum to the offsets that warp its envelope."""
    knots = np.pad(np.random.default_rng(seed).normal(0, _WARP_DEVIATION, 4), 1)
    positions = (np.arange(bands) + 0.5) / bands
    shifted = positions + np.interp(positions, np.linspace(0, 1, len(knots)), knots)
    terms = np.pi * np.arange(1, min(_ENVELOPE_TERMS, bands))
    before, after = np.cos(np.outer(positions, terms)), np.cos(np.outer(shifted, terms))
    return np.asarray(before @ (after - before).T * (2 / bands), np.float32)


def mask_bands(features: Floats, rng: Generator) -> None:
    bands = features.shape[1]
    for channel in range(features.shape[2]):
        low = rng.integers(bands)
        features[:, low : low + rng.integers(bands // 6 + 1), channel] = 0


def shuffle_segments(steps: int, rng: Generator) -> np.ndarray:
    """Return step indices in shuffled runs of about a syllable, so that the words are no cue."""
    runs = np.split(np.arange(steps), np.cumsum(rng.integers(3, 9, steps // 3)))
    return np.concatenate([runs[index] for index in rng.permutation(len(runs))])


def mix_up(features: Floats, targets: dict[str, Floats], fraction: float, rng: Generator) -> None:
    """Mix `fraction` of the speech rows, at most half, with another speech row, in place."""
    speech_rows = np.flatnonzero(targets["speech"].any(axis=1))
    count = min(round(fraction * len(speech_rows)), len(speech_rows) // 2)
    for row, other in zip(speech_rows[:count], speech_rows[::-1], strict=False):
        weight = rng.uniform(0, 0.5)
        # Speech blended with a pause is still speech, and a blend may hold what either corpus has.
        speech = np.maximum(targets["speech"][row], 2 * weight * targets["speech"][other])
        prior = np.maximum(targets["prior"][row], targets["prior"][other])
        for values in (features, *targets.values()):
            values[row] += weight * (values[other] - values[row])
        if "vocal" in targets:
            targets["vocal"][row] = speech
        targets["speech"][row], targets["prior"][row] = speech, prior
