"""Augmented crops of the training clips, with their voice-activity targets."""

import dataclasses
import functools
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.audio.activity import STEP_SAMPLES, compute_step_power, find_active_span, trim_silence
from edge_ser.inference.frontend import FrontEnd
from edge_ser_train.augmentation import distortions
from edge_ser_train.augmentation.augmenter import Augmenter
from edge_ser_train.augmentation.noises import change_speed
from edge_ser_train.data.activity import has_low_noise_floor, interpolate_activity
from edge_ser_train.recipe import Augmentation, Recipe

NO_CLIP = -1
_MAX_UNCROPPED_S = 30
_FRAME_COUNT_MULTIPLE = 16  # Few lengths, since backends prepare their kernels for each.
_VOCAL_SOUND_PROBABILITY = 0.3  # Among the crops without speech.

Crops = dict[str, np.ndarray]  # `features`, and the targets by name.


@dataclass(frozen=True)
class Cropper:
    recipe: Recipe
    augmenter: Augmenter
    cumulative_probabilities: np.ndarray  # Of drawing each clip.

    def __call__(self, rng: Generator, settings: Augmentation | None = None) -> Crops:
        """Draw a batch of one random length. `settings` replaces the recipe's augmentation.

        Returns:
            `features`; `clips`, each row's clip index or `NO_CLIP`; `speech` and, if the recipe has
            vocal sounds, `vocal` for each step; and `speech_weight`, which is 0 if they are unsure.
        """
        recipe, front_end, kind = self.recipe, self.recipe.front_end, self.recipe.kind
        settings, size = settings or recipe.augmentation, recipe.fitting.batch_size
        crop_s = recipe.fitting.crop_s and rng.uniform(*recipe.fitting.crop_s)
        clips = np.searchsorted(self.cumulative_probabilities, rng.random(size))
        if crop_s:
            frame_count = get_crop_frame_count(crop_s, front_end.hop_s)
        else:
            frame_count = self._count_trimmed_frames(clips[0])
        step_count = -(-max(frame_count, recipe.min_frames) // kind.stride_frames)
        frame_count = step_count * kind.stride_frames

        names = ("speech", "vocal") if settings.vocal_sounds else ("speech",)
        step_targets = {name: np.zeros((size, step_count), np.float32) for name in names}
        weights = np.ones((size, 1), np.float32)
        features = np.empty((size, *front_end.get_feature_shape(frame_count)), np.float32)
        for row, clip in enumerate(clips):
            if rng.random() >= settings.no_speech_share:
                spectra, targets, weights[row] = self._draw_speech(clip, frame_count, rng)
            else:
                spectra, targets = self._draw_non_speech(frame_count, rng)
                clips[row] = NO_CLIP
            for name in step_targets.keys() & targets:
                step_targets[name][row] = targets[name]
            if settings.voice_change_share and rng.random() < settings.voice_change_share:
                distortions.change_voice(spectra, rng)
            self.augmenter.apply_microphone_response(spectra, rng)
            features[row] = front_end.normalise(spectra)
            if rng.random() < settings.mask_share:
                distortions.mask_bands(features[row], rng)
            if rng.random() < settings.scramble_share:
                order = distortions.shuffle_segments(step_count, rng)
                by_step = features[row].reshape(step_count, -1)
                for values in (by_step, *(target[row] for target in step_targets.values())):
                    values[:] = values[order]
        return {"features": features, "clips": clips, "speech_weight": weights, **step_targets}

    def _draw_speech(
        self, clip: int, frame_count: int, rng: Generator
    ) -> tuple[Floats, Crops, bool]:
        """Return spectra, their targets, and whether those are reliable."""
        probability = self.recipe.augmentation.background_talk_share
        has_second_talker = bool(probability) and rng.random() < probability
        samples = self.augmenter.voices[clip].read()
        power = compute_step_power(samples)
        spectra, centres = self._crop(samples, power, frame_count, rng, has_second_talker)
        targets = dict.fromkeys(("speech", "vocal"), interpolate_activity(power, centres))
        return spectra, targets, has_low_noise_floor(power) and not has_second_talker

    def _draw_non_speech(self, frame_count: int, rng: Generator) -> tuple[Floats, Crops]:
        """Return the spectra and targets of noise or, if the recipe names any, a vocal sound."""
        front_end = self.recipe.front_end
        if self.recipe.augmentation.vocal_sounds and rng.random() < _VOCAL_SOUND_PROBABILITY:
            samples = self.augmenter.draw_vocal_sound(rng)
            power = compute_step_power(samples)
            spectra, centres = self._crop(samples, power, frame_count, rng)
            return spectra, {"vocal": interpolate_activity(power, centres)}
        sound = self.augmenter.draw_non_speech(front_end.count_samples(frame_count), rng)
        return front_end.analyse(sound), {}

    def _count_trimmed_frames(self, clip: int) -> int:
        speech = trim_silence(self.augmenter.voices[clip].read())
        return self.recipe.front_end.count_frames(
            min(len(speech), _MAX_UNCROPPED_S * SAMPLE_RATE_HZ)
        )

    def _crop(
        self,
        samples: Floats,
        power: Floats,
        frame_count: int,
        rng: Generator,
        has_second_talker: bool = False,
    ) -> tuple[Floats, np.ndarray]:
        """Return spectra, and the index in `samples` of each output step's centre."""
        settings, kind = self.recipe.augmentation, self.recipe.kind
        pitch = 1 + rng.uniform(-1, 1) * settings.pitch_change
        tempo = 1 + rng.uniform(-1, 1) * settings.tempo_change
        # Resampling changes pitch and tempo together; another hop then sets the tempo alone.
        hop_samples = round(self.recipe.front_end.hop_samples * tempo / pitch)
        front_end = _replace_hop(self.recipe.front_end, hop_samples)
        output_length = front_end.count_samples(frame_count)
        input_length = int(output_length * pitch) + 1

        span = find_active_span(power)
        first, end = span.start * STEP_SAMPLES, span.stop * STEP_SAMPLES
        # The speech may begin late or end early, so that the other talker is also heard alone.
        margin = min(input_length, end - first) // 3 if has_second_talker else 0
        earliest, latest = sorted((first, end - input_length))
        start = int(rng.integers(earliest - margin, latest + margin + 1))
        if kind.has_vad:
            crop = np.zeros(input_length, np.float32)
            piece = samples[max(0, start) : start + input_length]
            crop[max(0, -start) :][: len(piece)] = piece
        else:
            crop = np.resize(samples[max(first, start) : end], input_length)
        crop, speech_power = change_speed(crop, pitch, output_length), float(power[span].mean())
        if has_second_talker:
            crop = self.augmenter.add_talker(crop, speech_power, rng)
        augmented = self.augmenter.apply(crop, speech_power, rng)

        centre_frames = np.arange((kind.stride_frames - 1) / 2, frame_count, kind.stride_frames)
        centres = centre_frames * front_end.hop_samples + front_end.window_samples / 2
        return front_end.analyse(augmented), start + pitch * centres


def get_crop_frame_count(crop_s: float, hop_s: float) -> int:
    """Return the frames in `crop_s`, rounded to a multiple of 16."""
    return _FRAME_COUNT_MULTIPLE * max(1, round(crop_s / hop_s / _FRAME_COUNT_MULTIPLE))


@functools.cache
def _replace_hop(front_end: FrontEnd, hop_samples: int) -> FrontEnd:
    hop_ms = min(1000 * hop_samples / SAMPLE_RATE_HZ, front_end.window_ms)
    return dataclasses.replace(front_end, hop_ms=max(1, hop_ms))
