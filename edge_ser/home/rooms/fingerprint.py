"""Acoustic fingerprints, which tell whether two microphones heard the same sound.

The thresholds were chosen on the tuning split of `benchmarks/deduplication.py`.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge_ser.audio import SAMPLE_RATE_HZ, Floats

MIN_CORRELATION_SCORE = 0.24
MAX_LEVEL_CONTRAST_DB = 4.6
_HOP_S = 0.02
_WINDOW = np.hanning(1024).astype(np.float32)
_BINS = slice(8, 200)  # 125 Hz to 3.1 kHz, which G.711 carries too.
_BINS_PER_BAND = 2
_ONSET_FRAMES = 3
_SMOOTHING_FRAMES = 5
_MIN_OVERLAP_FRAMES = 10
_CONTRAST_FLOOR = 0.3  # Of a band's mean power. It masks the rooms' different noise floors.


class Fingerprint(NamedTuple):
    onsets: Floats  # (frames, bands)
    power: Floats  # (frames, bands), smoothed over time.


def compute_fingerprint(samples: Floats) -> Fingerprint:
    """Return the fingerprint of 16 kHz mono `samples`, shaped `(n,)`.

    A rise in log power is independent of gain and of a room's frequency response, and
    reverberation, which smears decays, leaves it intact. Removing each frame's mean leaves the
    pattern of harmonics and formants, so two talkers do not match by their rhythm alone.
    """
    frames = sliding_window_view(np.pad(samples, len(_WINDOW) // 2), len(_WINDOW))
    spectra = np.fft.rfft(frames[:: round(_HOP_S * SAMPLE_RATE_HZ)] * _WINDOW)[:, _BINS]
    power = (np.abs(spectra) ** 2).reshape(len(spectra), -1, _BINS_PER_BAND).sum(axis=2) + 1e-15
    log_power = np.log(power + power.mean(axis=0))  # The mean masks the noise floor.
    onsets = np.zeros_like(power)
    onsets[_ONSET_FRAMES:] = np.maximum(0, log_power[_ONSET_FRAMES:] - log_power[:-_ONSET_FRAMES])
    onsets -= onsets.mean(axis=1, keepdims=True)
    padded = np.pad(power, ((_SMOOTHING_FRAMES // 2,) * 2, (0, 0)), "edge")
    smoothed = sliding_window_view(padded, _SMOOTHING_FRAMES, axis=0).mean(axis=2)
    onsets -= onsets.mean(axis=0)
    return Fingerprint(onsets.astype(np.float32), smoothed.astype(np.float32))


def find_match(
    first: Fingerprint, second: Fingerprint, offset_s: float, max_lag_s: float
) -> float | None:
    """Return how many seconds into `first` the `second` starts, or None if they are distinct.

    Args:
        offset_s: That offset according to the rooms' clocks.
        max_lag_s: How far the clocks may disagree.
    """
    scores = _correlate(first.onsets, second.onsets)
    shifts = np.arange(len(scores)) - len(second.onsets) + 1
    scores[np.abs(_HOP_S * shifts - offset_s) > max_lag_s] = 0
    if scores.max() < MIN_CORRELATION_SCORE:
        return None
    shift = int(shifts[scores.argmax()])
    first_power, second_power = first.power[max(shift, 0) :], second.power[max(-shift, 0) :]
    count = min(len(first_power), len(second_power))
    contrast_db = _measure_level_contrast_db(first_power[:count], second_power[:count])
    return _HOP_S * shift if contrast_db <= MAX_LEVEL_CONTRAST_DB else None


def _correlate(first: Floats, second: Floats) -> np.ndarray:
    """Return a score for each shift, from `1 - len(second)` to `len(first) - 1`.

    It is the normalized cross-correlation times the square root of the overlap in seconds, so
    that unrelated sounds score alike at any overlap.
    """
    first_indices, second_indices = np.ogrid[: len(first), : len(second)]
    diagonals = (first_indices - second_indices + len(second) - 1).ravel()
    products = np.bincount(diagonals, (first @ second.T).ravel())
    first_ones, second_ones = np.ones(len(first)), np.ones(len(second))
    first_energy = np.convolve((first**2).sum(axis=1), second_ones)
    second_energy = np.convolve(first_ones, (second**2).sum(axis=1)[::-1])
    overlaps = np.convolve(first_ones, second_ones)
    scores = products * np.sqrt(_HOP_S * overlaps / (first_energy * second_energy + 1e-12))
    return np.where(overlaps < _MIN_OVERLAP_FRAMES, 0, scores)


def _measure_level_contrast_db(first: Floats, second: Floats) -> float:
    """Return the level difference at the peaks of `first`, minus that at the peaks of `second`.

    One talker has nearly the same level difference throughout. Two talkers who are each audible
    in the other's room correlate too, but each dominates their own microphone.
    """
    first_floor, second_floor = (_CONTRAST_FLOOR * one.mean(axis=0) for one in (first, second))
    difference_db = 10 * np.log10((first + first_floor) / (second + second_floor))
    weights = first / first.sum(axis=0) - second / second.sum(axis=0)
    band_weights = np.sqrt(first.mean(axis=0)) * np.sqrt(second.mean(axis=0))
    return float(np.average((difference_db * weights).sum(axis=0), weights=band_weights))
