"""Noise to train on: recorded kinds from a directory, and generated ones."""

from collections.abc import Sequence

import numpy as np
import soxr
from numpy.random import Generator

from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.audio.activity import trim_silence
from edge_ser.evaluation import noise
from edge_ser_train.data.cache import CachedAudio


def change_speed(samples: Floats, factor: float, count: int) -> Floats:
    """Return exactly `count` samples, resampled to be faster and higher by `factor`."""
    resampled = samples if factor == 1 else soxr.resample(samples, factor, 1, quality="QQ")
    return np.concatenate([resampled[:count], np.zeros(max(0, count - len(resampled)), np.float32)])


def draw_recorded(recordings: Sequence[CachedAudio], count: int, rng: Generator) -> Floats:
    """Draw `count` samples of one recording, chosen by the square root of its length."""
    weights = np.sqrt([recording.length for recording in recordings])
    recording = recordings[np.searchsorted(weights.cumsum(), rng.random() * weights.sum())]
    start = int(rng.integers(max(1, recording.length - count)))
    segment = recording.read(start, count)
    return segment if len(segment) == count else noise.draw_random_segment(segment, count, rng)


def draw_perturbed(recordings: Sequence[CachedAudio], count: int, rng: Generator) -> Floats:
    """Draw recorded noise, in some cases at another speed or reversed."""
    speed = 1.0 if rng.random() < 0.5 else 2 ** rng.uniform(-0.7, 0.7)
    segment = change_speed(draw_recorded(recordings, int(count * speed) + 1, rng), speed, count)
    return segment[::-1] if rng.random() < 0.2 else segment


def draw_babble(voices: Sequence[CachedAudio], count: int, rng: Generator) -> Floats:
    """Draw four to eight simultaneous voices, so that no single one competes with the talker."""
    babble = np.zeros(count, np.float32)
    for index in rng.integers(len(voices), size=rng.integers(4, 9)):
        babble += np.roll(draw_recorded([voices[index]], count, rng), rng.integers(count))
    return babble


def draw_single_talker(voices: Sequence[CachedAudio], count: int, rng: Generator) -> Floats:
    """Draw one clip without its silence, looped."""
    speech = trim_silence(voices[int(rng.integers(len(voices)))].read())
    return noise.draw_random_segment(speech, count, rng)


def generate_coloured(count: int, rng: Generator) -> Floats:
    """Generate noise between white and brown."""
    from scipy.signal import lfilter

    pole = rng.choice([0, 0, 0.5, 0.9, 0.99])
    return np.asarray(lfilter([1], [1, -pole], noise.generate_white_noise(count, rng)), np.float32)


def generate_paper_tones(count: int, rng: Generator) -> Floats:
    """Generate the paper's band noise, as its authors made it: three steady tones."""
    tones = [noise.generate_tone(np.full(count, hz)) for hz in rng.uniform(100, 5000, 3)]
    return np.sum(tones, axis=0, dtype=np.float32)


def generate_notes(count: int, rng: Generator) -> Floats:
    """Generate beeps, hums, glides and tunes: pitched sounds that are no voice."""
    steps = int(rng.integers(1, 12))
    position = np.linspace(0, steps, count, endpoint=False, dtype=np.float32)
    note = position.astype(np.intp)
    note_phase = position - note
    semitones = rng.integers(-7, 8, steps) * rng.integers(2)
    octaves = (semitones / 12)[note] + rng.choice([0, rng.uniform(-0.6, 0.6)]) * note_phase
    wave = noise.generate_tone(
        np.exp2(octaves + rng.uniform(5.7, 12)).clip(max=0.45 * SAMPLE_RATE_HZ)
    )
    wave = np.tanh(wave * rng.uniform(0.2, 5) + rng.uniform(0, 1))  # Adds harmonics.
    envelope = np.exp(-note_phase * rng.uniform(0, 4)) * (note_phase < rng.uniform(0.4, 1.5))
    return (wave - wave.mean()) * envelope


def generate_calls(count: int, rng: Generator) -> Floats:
    """Generate mews, howls, squeaks and wind notes: a pulse train through resonators."""
    from scipy.signal import iirpeak, lfilter

    typical_octave, typical_s = rng.uniform(6.5, 10.5), 2 ** rng.uniform(-2.5, 0.5)
    is_tune, vibrato_octaves = rng.random() < 0.5, rng.choice([0, rng.uniform(0, 0.05)])
    breath = 10 ** rng.uniform(-2.5, 0)
    resonances = [
        iirpeak(2 ** rng.uniform(8, 12.3), rng.uniform(1, 8), SAMPLE_RATE_HZ) for _ in range(3)
    ]
    sound, start = np.zeros(count, np.float32), 0
    while start < count:
        length = int(typical_s * rng.uniform(0.5, 1.5) * SAMPLE_RATE_HZ)
        phase = np.linspace(0, 1, length, dtype=np.float32)
        contour = [rng.integers(-6, 7) / 12] if is_tune else rng.normal(0, (0.8, 0.3, 0.1))
        octaves = typical_octave + np.polyval(contour, phase - 0.5)
        octaves += vibrato_octaves * np.sin(phase * (36 * length / SAMPLE_RATE_HZ))
        sharpness = rng.uniform(2, 2 + 2 ** (12 - typical_octave))
        pulses = np.exp((noise.generate_tone(np.exp2(octaves)) - 1) * sharpness)
        pulses += breath * pulses.std() * noise.generate_white_noise(length, rng) - pulses.mean()
        first, last = (lfilter(*resonances[n], pulses) for n in rng.permutation(3)[:2])
        envelope = np.minimum(phase * rng.uniform(2, 30), (1 - phase) * rng.uniform(1, 20))
        call = (first + phase * (last - first)) * envelope.clip(max=1)
        sound[start : start + length] = call[: count - start]
        start += length + int(rng.exponential(0.03 if is_tune else 0.4) * SAMPLE_RATE_HZ)
    return sound
