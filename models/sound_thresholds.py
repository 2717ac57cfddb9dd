"""The sound head's thresholds, fitted on recordings that it never trained on."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from edge_ser.audio import SAMPLE_RATE_HZ, Floats, read_audio
from edge_ser.data import Clip
from edge_ser.inference.model import Model
from edge_ser.inference.sounds import SOUNDS, find_most_probable_sound
from edge_ser_train.augmentation.noises import change_speed
from edge_ser_train.data.cache import CachedAudio
from edge_ser_train.data.splits import NoiseKinds
from edge_ser_train.sounds.deeply import read_deeply_clips

log = logging.getLogger(__name__)

# The fraction of each kind of recording that may be classified as laughter, crying and a scream.
# Crying gets the most, since moans and yawns are so like it.
_MAX_FALSE_RATES = {
    "other sounds": (0.008, 0.022, 0.008),
    "emotional speech": (0.004, 0.004, 0.004),
    "noise": (0.002, 0.002, 0.002),
    "animals": (0.003, 0.003, 0.003),
}
_THRESHOLD_RANGE = 0.6, 0.85  # A bleating goat exceeds any threshold that most real laughs do.
# The head finds too few screams to report them. The class keeps them apart from the other two.
_REPORTED_SOUNDS = "laughter", "crying"
_SPEECH_CLIPS = 1000
_NOISE_PIECE_S = 5
_BENCHMARK_ANIMALS = "chimp", "donkey", "frog", "gorilla", "lion"
_ANIMAL_SPEEDS = 0.8, 1, 1.25


def fit_thresholds(
    model: Model, corpora: Path, speech: list[Clip], noise: NoiseKinds
) -> dict[str, float]:
    """Return for each reported sound the lowest threshold within `_MAX_FALSE_RATES`."""
    mouth_sounds = read_deeply_clips(corpora / "deeply", "validation")
    others = [clip for clip in mouth_sounds if clip.label not in SOUNDS]
    emotional = [clip for clip in speech if clip.label != "neutral"]
    emotional = emotional[:: len(emotional) // _SPEECH_CLIPS + 1]
    piece = _NOISE_PIECE_S * SAMPLE_RATE_HZ
    recordings = {
        "other sounds": (CachedAudio.from_source(clip).read() for clip in others),
        "emotional speech": (CachedAudio.from_source(clip).read() for clip in emotional),
        "noise": (
            recording.read(start, piece)
            for kind in noise.values()
            for recording in kind
            for start in range(0, recording.length - SAMPLE_RATE_HZ, piece)
        ),
        "animals": _iter_animal_calls(corpora / "tuxpaint-stamps-default"),
    }
    lower_bounds = []
    for kind, rates in _MAX_FALSE_RATES.items():
        by_sound = zip(_compute_scores(model, recordings[kind]).T, rates, strict=True)
        lower_bounds.append([np.quantile(scores, 1 - rate) for scores, rate in by_sound])
        log.info("sound thresholds for %s: %s", kind, np.round(lower_bounds[-1], 3))
    thresholds = np.max(lower_bounds, axis=0).clip(*_THRESHOLD_RANGE).round(3)
    return {sound: float(thresholds[SOUNDS.index(sound)]) for sound in _REPORTED_SOUNDS}


def _iter_animal_calls(directory: Path) -> Iterator[Floats]:
    """Yield Tux Paint's animals, most of them of kinds that training never met, in loops."""
    for path in sorted(directory.rglob("animals/**/*.ogg")):
        is_spoken_name = "_desc" in path.stem
        if not is_spoken_name and path.stem not in _BENCHMARK_ANIMALS:
            call = np.pad(read_audio(path), (0, SAMPLE_RATE_HZ // 4))
            for speed in _ANIMAL_SPEEDS:
                changed = change_speed(call, speed, int(len(call) / speed))
                yield np.resize(changed, _NOISE_PIECE_S * SAMPLE_RATE_HZ)


def _compute_scores(model: Model, recordings: Iterable[Floats]) -> np.ndarray:
    """Return `(recordings, sounds)`: the most probable sound's score, and 0 for the others."""
    rows = []
    for samples in recordings:
        outputs = model.refine(model.infer(model.front_end.analyse(samples)), samples)
        scores = dict.fromkeys(SOUNDS, 0.0)
        if outputs.sounds is not None:
            scores.update([find_most_probable_sound(outputs.sounds, model.front_end.hop_s)])
        rows.append(list(scores.values()))
    return np.array(rows)
