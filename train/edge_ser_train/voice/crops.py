"""Augmented crops of known speakers, as the stem's log-mel, cached on disk in shards."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edge_ser.audio import Floats
from edge_ser.audio.activity import trim_silence
from edge_ser.data import Clip
from edge_ser.evaluation import noise
from edge_ser_train.augmentation.augmenter import Augmenter
from edge_ser_train.augmentation.noises import change_speed
from edge_ser_train.data.cache import CachedAudio, compute_cache_key
from edge_ser_train.data.splits import NoiseKinds
from edge_ser_train.networks.stem import LOG_MEL
from edge_ser_train.recipe import Recipe
from edge_ser_train.run_directory import save_arrays

CROP_FRAMES = 224
SHARD_CROPS = 4096
TRAINING_ROOMS = 270  # The simulated rooms from this index on are for validation.
# Another speed moves pitch and formants together, and so makes another speaker.
SPEEDS = 1.0, 0.89, 1.12
LOG_MEL_STEP = 1 / 100  # Of the stored int8 values: 0.4 dB.
# Half of the crops are of the few speakers who are heard in many emotions.
_CORPUS_PROBABILITIES = {
    "cremad": 0.24, "ravdess": 0.08, "banglaser": 0.08, "nemo": 0.06, "emodb": 0.035,
    "commonvoice": 0.385, "speechocean": 0.09, "librispeech": 0.03,
}  # fmt: skip
_SECOND_TALKER_PROBABILITY = 0.07


def group_by_speaker(clips: Iterable[Clip]) -> dict[str, list[Clip]]:
    """Return the clips of each known speaker, in the order of the speakers' ids."""
    speakers = defaultdict(list)
    for clip in clips:
        if clip.speaker:
            speakers[clip.speaker_id].append(clip)
    return dict(sorted(speakers.items()))


class VoiceCrops:
    """Draws crops. A crop's identity is the index of its speaker and speed."""

    def __init__(self, recipe: Recipe, clips: list[Clip], noise_kinds: NoiseKinds) -> None:
        speakers = group_by_speaker(clip for clip in clips if clip.corpus in _CORPUS_PROBABILITIES)
        self.speakers = list(speakers)
        self._recordings = [[*map(CachedAudio.from_source, own)] for own in speakers.values()]
        corpora = np.array([own[0].corpus for own in speakers.values()])
        weights = np.sqrt([sum(audio.length for audio in own) for own in self._recordings])
        for corpus in set(corpora):
            weights[corpora == corpus] *= (
                _CORPUS_PROBABILITIES[corpus] / weights[corpora == corpus].sum()
            )
        self._cumulative_probabilities = weights.cumsum() / weights.sum()
        settings = dataclasses.replace(
            recipe.augmentation,
            room_share=0.75,
            rooms=TRAINING_ROOMS,
            noise_share=0.45,
            snr_db=(3, 30),
            microphone_share=0.15,
            call_share=0,
        )
        voices = [audio for own in self._recordings for audio in own]
        self._augmenter = Augmenter(settings, noise_kinds, voices)
        self.cache_key = compute_cache_key(self._recordings, self._augmenter)

    def load_shard(self, directory: Path, index: int) -> tuple[NDArray[np.int8], NDArray[np.int64]]:
        """Return crops as `(crops, frames, bands)`, and their identities. Shards are cached."""
        path = directory / f"crops-{index}.npz"
        if not path.exists():
            rng = np.random.default_rng(index)
            speakers = np.searchsorted(self._cumulative_probabilities, rng.random(SHARD_CROPS))
            speeds = rng.integers(len(SPEEDS), size=SHARD_CROPS)
            features = np.empty((SHARD_CROPS, CROP_FRAMES, LOG_MEL.band_count), np.int8)
            for row, (speaker, speed) in enumerate(zip(speakers, speeds, strict=True)):
                crop = self._draw_crop(self._recordings[speaker], SPEEDS[speed], rng)
                features[row] = np.rint(crop / LOG_MEL_STEP).clip(-128, 127)
            arrays = {"features": features, "identities": speakers * len(SPEEDS) + speeds}
            save_arrays(path, arrays, sync=False)
        with np.load(path) as saved:
            return saved["features"], saved["identities"]

    def _draw_crop(self, recordings: list[CachedAudio], speed: float, rng: Generator) -> Floats:
        count = LOG_MEL.count_samples(CROP_FRAMES)
        input_length = int(count * speed) + 1
        speech = trim_silence(recordings[rng.integers(len(recordings))].read())
        start = int(rng.integers(max(1, len(speech) - input_length)))
        crop = change_speed(np.resize(speech[start:], input_length), speed, count)
        power = float(crop.var()) + 1e-9
        if rng.random() < _SECOND_TALKER_PROBABILITY:
            crop = self._augmenter.add_talker(crop, power, rng)
        crop = self._augmenter.apply(crop, power, rng)
        if rng.random() < 0.3:  # A microphone's hiss, which hides that of the corpus.
            crop = noise.mix(
                crop, noise.generate_white_noise(count, rng), rng.uniform(25, 55), power
            )
        spectra = LOG_MEL.analyse(crop)
        self._augmenter.apply_microphone_response(spectra, rng)
        return LOG_MEL.normalise(spectra)[..., 0]
