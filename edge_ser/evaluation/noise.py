"""Mixing speech with noise and room responses, for training and evaluation."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator

from edge_ser.audio import SAMPLE_RATE_HZ, Floats, find_recordings
from edge_ser.audio.activity import trim_silence
from edge_ser.errors import EdgeSerError

NoiseSource = Callable[[int, Generator], Floats]  # From a count of samples to that much noise.


def compute_speech_power(speech: Floats) -> float:
    """Return the power that an SNR refers to, without leading and trailing silence."""
    return float(trim_silence(speech).var())


def mix(speech: Floats, noise: Floats, snr_db: float, power: float | None = None) -> Floats:
    """Add equally long `noise` at `snr_db`. `power` is `compute_speech_power`, if known."""
    noise_power = (compute_speech_power(speech) if power is None else power) * 10 ** (-snr_db / 10)
    gain = (noise_power / max(float(noise.var()), 1e-20)) ** 0.5
    return speech + noise * gain


def reverberate(speech: Floats, response: Floats) -> Floats:
    """Convolve speech with a room's impulse response, keeping its length and timing."""
    size = 4096 * ((len(speech) + len(response)) // 4096 + 1)
    spectrum = np.fft.rfft(speech, size, norm="ortho") * np.fft.rfft(response, size, norm="ortho")
    direct = int(np.abs(response).argmax())
    reverberant = np.fft.irfft(spectrum, size, norm="forward")[direct : direct + len(speech)]
    return (reverberant / np.sqrt(np.square(response).sum())).astype(np.float32, copy=False)


def find_noise_files(directory: Path) -> dict[str, list[Path]]:
    """Return recordings by kind: each subdirectory is a kind, and so is each top-level file.

    Raises:
        EdgeSerError: The directory has no recordings.
    """
    kinds: dict[str, list[Path]] = {}
    for path in find_recordings(directory):
        top, *nested = path.relative_to(directory).parts
        kinds.setdefault(top if nested else path.stem, []).append(path)
    if not kinds:
        raise EdgeSerError(f"{directory}: no audio files below this directory; check the path")
    return kinds


def draw_random_segment(recording: Floats, count: int, rng: Generator) -> Floats:
    """Return `count` samples from a random offset, looping; a silent segment is redrawn."""
    for _ in range(20):
        start = int(rng.integers(len(recording)))
        looped = np.concatenate([recording[start : start + count], recording[: min(start, count)]])
        segment = np.resize(looped, count)
        if segment.var() > 1e-9:
            break
    return segment


def generate_white_noise(count: int, rng: Generator) -> Floats:
    """Return `count` samples of white Gaussian noise."""
    return rng.standard_normal(count, np.float32)


def generate_tone(frequency_hz: np.ndarray) -> Floats:
    """Return a sine wave with the given instantaneous frequency for each sample."""
    cycles = np.cumsum(frequency_hz / SAMPLE_RATE_HZ)
    return np.sin((cycles - np.floor(cycles)).astype(np.float32) * np.float32(2 * np.pi))


def generate_whistle(count: int, rng: Generator) -> Floats:
    """Return a kettle's whistle: a rising tone with vibrato, plus weak white noise."""
    time_s = np.arange(count) / SAMPLE_RATE_HZ
    glide_hz = rng.uniform(1200, 2400) + rng.uniform(200, 900) * time_s / (time_s + 2)
    vibrato = 1 + 0.01 * np.sin(2 * np.pi * rng.uniform(3, 8) * time_s)
    return generate_tone(glide_hz * vibrato) + 0.05 * generate_white_noise(count, rng)
