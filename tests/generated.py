"""Audio made from the bundled synthetic sentences. It tests the code, and proves no accuracy."""

from pathlib import Path

import numpy as np
import soundfile
import soxr

from edge_ser import audio
from edge_ser.audio import SAMPLE_RATE_HZ

CLIPS = Path(__file__).with_name("clips")
SENTENCES = CLIPS / "kitchen.flac", CLIPS / "train.flac", audio.EXAMPLE
# Fast, high and bright, or slow, low and dull.
SPEED_AND_FILTER = {"angry": (1.3, [1, -0.9]), "sad": (0.8, [0.25] * 4)}


def write_utterance(path, label, speaker, sentence=0):
    """Write speech filtered to imitate `label`. Each `speaker`, from 0 to 5, has its own pitch."""
    speed, taps = SPEED_AND_FILTER[label]
    speed *= 0.95 + 0.02 * speaker
    samples = soxr.resample(
        audio.read_audio(SENTENCES[sentence]), speed * SAMPLE_RATE_HZ, SAMPLE_RATE_HZ
    )
    return _write_normalized(path, np.convolve(samples, taps))


def write_noise(path, seed):
    """Write five seconds of noise, whose colour depends on the seed."""
    rng = np.random.default_rng(seed)
    return _write_normalized(
        path, np.convolve(rng.normal(size=5 * SAMPLE_RATE_HZ), rng.normal(size=8))
    )


def _write_normalized(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, 0.5 * samples / np.abs(samples).max(), SAMPLE_RATE_HZ)
    return path
