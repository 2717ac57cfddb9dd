"""Rooms, noise and microphones. They are independent of the label, and so are no cue for it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.data import Clip
from edge_ser.errors import EdgeSerError
from edge_ser.evaluation import noise
from edge_ser.inference.frontend import get_band_power
from edge_ser_train.augmentation import noises
from edge_ser_train.augmentation.rooms import get_room_response
from edge_ser_train.data.cache import CachedAudio
from edge_ser_train.data.splits import NoiseKinds
from edge_ser_train.recipe import Augmentation, Recipe

PAPER_SNR_DB = 40
_TALKER_BELOW_DB = 6, 17


@dataclass(frozen=True)
class Augmenter:
    settings: Augmentation
    noise_kinds: NoiseKinds
    voices: list[CachedAudio]

    @classmethod
    def from_recipe(cls, recipe: Recipe, clips: list[Clip], noise_kinds: NoiseKinds) -> "Augmenter":
        if missing := set(recipe.augmentation.vocal_sounds) - set(noise_kinds):
            raise EdgeSerError(f"augmentation.vocal_sounds: --noise has no kind {min(missing)!r}")
        return cls(
            recipe.augmentation, noise_kinds, [CachedAudio.from_source(clip) for clip in clips]
        )

    def apply(self, speech: Floats, power: float, rng: Generator) -> Floats:
        """Pass speech of a known `power` through a room, noise and clipping."""
        settings, count = self.settings, len(speech)
        if rng.random() < settings.room_share:
            speech = noise.reverberate(speech, get_room_response(int(rng.integers(settings.rooms))))
        if settings.paper_noise and rng.random() < 2 / 3:
            source = (
                noise.generate_white_noise if rng.random() < 0.5 else noises.generate_paper_tones
            )
            speech = noise.mix(speech, source(count, rng), PAPER_SNR_DB, power)
        if rng.random() < settings.noise_share:
            background = self._draw_noise(count, rng, voices_allowed=True)
            speech = noise.mix(speech, background, rng.uniform(*settings.snr_db), power)
        if rng.random() < 0.08 * settings.microphone_share:
            limit = np.abs(speech).max() * rng.uniform(0.1, 0.7)
            speech = speech.clip(-limit, limit)
        if settings.heavy_clipping_share and rng.random() < settings.heavy_clipping_share:
            limit = power**0.5 * 2 ** rng.uniform(-2.5, 1)
            speech = speech.clip(-limit, limit)
        return speech

    def add_talker(self, speech: Floats, power: float, rng: Generator) -> Floats:
        """Add one quieter, continuous talker to speech of a known `power`."""
        talker = noises.draw_single_talker(self.voices, len(speech), rng)
        return noise.mix(speech, talker, rng.uniform(*_TALKER_BELOW_DB), power)

    def draw_vocal_sound(self, rng: Generator) -> Floats:
        """Draw a recording from one of the kinds that are voices without words."""
        kinds = [self.noise_kinds[kind] for kind in self.settings.vocal_sounds]
        weights = np.sqrt([len(recordings) for recordings in kinds])
        recordings = kinds[rng.choice(len(kinds), p=weights / weights.sum())]
        sound = recordings[rng.integers(len(recordings))].read()
        # A faster burst resembles a scream, and a slower baby an adult. The data has few of either.
        speed = 2 ** rng.uniform(-0.8, 0.9) if rng.random() < 1 / 3 else 1
        return noises.change_speed(sound, speed, max(int(len(sound) / speed), SAMPLE_RATE_HZ // 10))

    def draw_non_speech(self, count: int, rng: Generator) -> Floats:
        sound = self._draw_noise(count, rng, voices_allowed=False)
        if rng.random() < 0.3:  # A sound that starts or stops in a quiet room, or in dead silence.
            start, stop = np.sort(rng.integers(-count // 2, count + count // 2, 2)).clip(0, count)
            sound = np.pad(sound[start:stop], (start, count - stop))
        power = float(sound.var())
        if rng.random() < self.settings.room_share:
            sound = noise.reverberate(
                sound, get_room_response(int(rng.integers(self.settings.rooms)))
            )
        if rng.random() < 0.4:
            background = self._draw_noise(count, rng, voices_allowed=False)
            sound = noise.mix(sound, background, rng.uniform(0, 40), power)
        return sound

    def apply_microphone_response(self, spectra: Floats, rng: Generator) -> None:
        """Equalise the band power in place. MGD is whitened, and so is unaffected."""
        bands = spectra.shape[2]
        position = np.linspace(0, 1, bands)
        gain_db = np.zeros(bands)
        if rng.random() < self.settings.microphone_share:
            gain_db += np.interp(position, np.linspace(0, 1, 7), rng.normal(0, 3.5, 7))
            gain_db += position * rng.normal(0, 5)
            if rng.random() < 0.25:  # A telephone, a low sample rate or a codec.
                gain_db -= (position - rng.uniform(0.68, 0.97)).clip(0) * rng.uniform(200, 2500)
            if rng.random() < 0.25:  # A small microphone.
                gain_db -= (rng.uniform(0.02, 0.14) - position).clip(0) * rng.uniform(100, 300)
        get_band_power(spectra)[:] *= (10 ** (gain_db.clip(-100) / 10)).astype(np.float32)

    def _draw_noise(self, count: int, rng: Generator, voices_allowed: bool) -> Floats:
        call_share = self.settings.call_share / (4 if voices_allowed else 1)
        if call_share and rng.random() < call_share:
            return noises.generate_calls(count, rng)
        weights = self._kind_weights[voices_allowed]
        choice = rng.random()
        if choice < 0.1:
            return noises.generate_notes(count, rng)
        if choice < 0.17 and voices_allowed:
            return noises.draw_babble(self.voices, count, rng)
        if 0.17 <= choice < 0.26 or not weights.any():
            return noises.generate_coloured(count, rng)
        kind = rng.choice(len(weights), p=weights / weights.sum())
        return noises.draw_perturbed([*self.noise_kinds.values()][kind], count, rng)

    @cached_property
    def _kind_weights(self) -> dict[bool, np.ndarray]:
        """Each kind's sampling weight, by whether it may hold voices: its duration to the 0.6."""
        kinds, settings = list(self.noise_kinds), self.settings
        background = (
            np.array([sum(f.length for f in self.noise_kinds[kind]) for kind in kinds]) ** 0.6
        )
        background *= ~np.isin(kinds, settings.vocal_sounds)  # They would bring their own emotion.
        foreground = background * np.where(np.isin(kinds, settings.noise_like_voices), 3, 1)
        return {True: background, False: foreground * ~np.isin(kinds, settings.noise_with_voices)}
