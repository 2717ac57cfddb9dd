"""Changes to the voice head's crops."""

import numpy as np
import pytest
from scipy.signal import find_peaks

from edge_ser.audio import SAMPLE_RATE_HZ
from edge_ser_train.networks.stem import LOG_MEL
from edge_ser_train.voice.variation import build_pitch_shift_matrix

_BAND_SPACING_HZ = 37.2  # Below 1 kHz.


def synthesize_vowel(pitch_hz, formant_hz):
    """The log-mel of harmonics under one resonance."""
    harmonics_hz = np.arange(pitch_hz, 7000, pitch_hz)
    gains = 1 / (1 + ((harmonics_hz - formant_hz) / 400) ** 2)
    waves = np.sin(2 * np.pi * np.outer(np.arange(4000) / SAMPLE_RATE_HZ, harmonics_hz))
    return LOG_MEL.compute_features((waves @ gains).astype(np.float32))[..., 0].mean(axis=0)


def find_peak_bands(log_mel):
    return find_peaks(log_mel, prominence=0.1)[0].tolist()


@pytest.mark.parametrize("factor", [0.88, 1.25, 1.6])
def test_pitch_shift_preserves_formant(factor):
    shifted, expected = (
        synthesize_vowel(170, 900) @ build_pitch_shift_matrix(factor),
        synthesize_vowel(170 * factor, 900),
    )
    assert find_peak_bands(shifted)[:3] == pytest.approx(find_peak_bands(expected)[:3], abs=1)
    envelope = np.convolve(shifted, np.hanning(21), "same")
    assert envelope.argmax() == pytest.approx(900 / _BAND_SPACING_HZ - 1, abs=3)
