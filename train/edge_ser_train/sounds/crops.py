"""Augmented crops for the sound head. Every class gets the same rooms and noise."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import soxr
from numpy.random import Generator

from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.audio.activity import STEP_SAMPLES, compute_step_power, is_active, trim_silence
from edge_ser.inference.sounds import HEAD_CLASSES
from edge_ser_train.augmentation.augmenter import Augmenter
from edge_ser_train.augmentation.noises import change_speed
from edge_ser_train.data.crops import Crops, get_crop_frame_count
from edge_ser_train.networks.stem import LOG_MEL, STEM
from edge_ser_train.recipe import Recipe
from edge_ser_train.sounds.sources import SoundSource

T = TypeVar("T")

_PAUSE_WEIGHT = 0.2  # In the loss: a pause within a laugh is laughter only by its context.
_INTERLEAVED_SPEECH_PROBABILITY = 0.08
_NARROW_BAND_PROBABILITY = 0.2  # The babies were recorded at 8 kHz, which must be no cue.
_END_PROBABILITY = 0.15  # After each recording of a sequence.


@dataclass(frozen=True)
class SoundCropper:
    recipe: Recipe
    augmenter: Augmenter
    sources: dict[str, SoundSource]

    def __call__(self, rng: Generator) -> Crops:
        """Draw a batch of one random length.

        Returns:
            `features`, the log-mel; and for each step of the stem, its index in `HEAD_CLASSES`
            under `labels`, and its `step_weight` in the loss.
        """
        config = self.recipe.fitting
        assert config.crop_s
        frame_count = get_crop_frame_count(rng.uniform(*config.crop_s), LOG_MEL.hop_s)
        cumulative = np.cumsum([source.probability for source in self.sources.values()])
        choices = np.searchsorted(cumulative, rng.random(config.batch_size))
        sources = [*self.sources.values(), None]
        rows = [self._draw_crop(sources[choice], frame_count, rng) for choice in choices]
        features, labels, weights = map(np.stack, zip(*rows, strict=True))
        return {"features": features, "labels": labels, "step_weight": weights}

    def _draw_crop(
        self, source: SoundSource | None, frame_count: int, rng: Generator
    ) -> tuple[np.ndarray, ...]:
        tempo = rng.uniform(*(source.tempos if source else (0.6, 1.2)))
        frame_indices = (np.arange(frame_count) * tempo).astype(int)
        sample_count = LOG_MEL.count_samples(frame_indices[-1] + 1) + STEP_SAMPLES
        if source:
            samples, labels = self._draw_sequence(source, sample_count, rng)
            power = compute_step_power(samples)
            activity = is_active(power)
            samples = self.augmenter.apply(samples, float(power[activity].mean()), rng)
            labels = labels[::STEP_SAMPLES][: len(activity)]
            weights = np.where(activity, 1, _PAUSE_WEIGHT)
        else:
            samples = self.augmenter.draw_non_speech(sample_count, rng)
            labels, weights = np.zeros(sample_count, np.int8), np.ones(sample_count)
        spectra = LOG_MEL.analyse(samples)[frame_indices]
        self.augmenter.apply_microphone_response(spectra, rng)
        centre_frames = frame_indices[STEM.stride_frames // 2 :: STEM.stride_frames]
        steps = centre_frames * LOG_MEL.hop_samples // STEP_SAMPLES
        return LOG_MEL.normalise(spectra), labels[steps], weights[steps].astype(np.float32)

    def _draw_sequence(
        self, source: SoundSource, sample_count: int, rng: Generator
    ) -> tuple[Floats, np.ndarray]:
        """Return recordings of one group with pauses between, and each sample's class."""
        samples, labels = np.zeros(sample_count, np.float32), np.zeros(sample_count, np.int8)
        group, octaves = _choose(source.groups, rng), rng.uniform(*source.octaves)
        end = start = int(rng.uniform(0, min(0.5 * SAMPLE_RATE_HZ, sample_count / 3)))
        while start < sample_count:
            label, recording, speed = (
                source.label,
                _choose(group, rng),
                2 ** rng.normal(octaves, 0.06),
            )
            if rng.random() < _INTERLEAVED_SPEECH_PROBABILITY:
                label, recording, speed = "speech", _choose(self.augmenter.voices, rng), 1
            piece = _draw_excerpt(recording.read(), sample_count - start, speed, rng)
            samples[start : start + len(piece)] = piece * rng.uniform(0.5, 1)
            labels[end : start + len(piece)] = HEAD_CLASSES.index(label)
            end = start + len(piece)
            start = end + int(rng.exponential(0.22) * SAMPLE_RATE_HZ)
            if rng.random() < _END_PROBABILITY:
                break
        if rng.random() < _NARROW_BAND_PROBABILITY:
            rate_hz = rng.choice([4_800, 6_000, 8_000, 8_000])
            narrow = soxr.resample(samples, SAMPLE_RATE_HZ, rate_hz, "LQ")
            samples = np.resize(soxr.resample(narrow, rate_hz, SAMPLE_RATE_HZ, "LQ"), sample_count)
        return samples, labels


def _draw_excerpt(recording: Floats, max_samples: int, speed: float, rng: Generator) -> Floats:
    """Return a recording's active part at `speed`. A long one starts at a random sample."""
    sound, input_length = trim_silence(recording), int(max_samples * speed) + 1
    if len(sound) > 2 * SAMPLE_RATE_HZ:
        sound = sound[rng.integers(max(1, len(sound) - max(input_length, SAMPLE_RATE_HZ))) :]
    return change_speed(sound[:input_length], speed, min(max_samples, int(len(sound) / speed)))


def _choose(items: list[T], rng: Generator) -> T:
    return items[rng.integers(len(items))]
