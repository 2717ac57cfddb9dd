"""From the trainer's clips and kinds of noise to pretraining's recordings."""

from collections.abc import Iterable, Iterator

import numpy as np

from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.audio.activity import compute_step_power
from edge_ser.data import Clip
from edge_ser_train.augmentation import noises
from edge_ser_train.data.activity import has_low_noise_floor, interpolate_activity
from edge_ser_train.data.cache import CachedAudio
from edge_ser_train.data.splits import NoiseKinds, group_by_corpus
from edge_ser_train.pretraining.recording import STEP_SAMPLES, UNLABELLED, Content, Recording
from edge_ser_train.recipe import Augmentation

_MARGIN_STEPS = 3
_MIN_STEPS, _MAX_STEPS = 6, 250
_MAX_NOISE_S = 60  # Of one file, so that a few long pieces of music don't dominate.
_GENERATED_S = 5


def iter_speech(
    clips: Iterable[Clip], labels: tuple[str, ...], unlabelled_corpora: Iterable[str] = ()
) -> Iterator[Recording]:
    """Yield the clips without leading and trailing silence.

    Args:
        clips: Speech. A corpus whose clips are all neutral is ordinary speech.
        labels: The emotions, in the order of the logits.
        unlabelled_corpora: Emotional corpora whose labels are not used.
    """
    for corpus, members in group_by_corpus(clips).items():
        is_ordinary = all(clip.label == "neutral" for clip in members)
        for clip in members:
            is_labelled = not is_ordinary and corpus not in unlabelled_corpora
            label = labels.index(clip.label) if is_labelled else UNLABELLED
            for piece in _iter_pieces(CachedAudio.from_source(clip).read(), corpus, Content.SPEECH):
                yield piece._replace(label=label, is_ordinary=is_ordinary)


def iter_noise(kinds: NoiseKinds, settings: Augmentation) -> Iterator[Recording]:
    """Yield recorded noise and vocal sounds, which `settings` tells apart by kind."""
    contents = dict.fromkeys(settings.noise_with_voices, Content.BACKGROUND)
    contents |= dict.fromkeys(settings.vocal_sounds, Content.VOCAL)
    for kind, recordings in kinds.items():
        for recording in recordings:
            samples = recording.read(0, _MAX_NOISE_S * SAMPLE_RATE_HZ)
            yield from _iter_pieces(samples, kind, contents.get(kind, Content.NOISE))


def iter_generated_noise(count: int) -> Iterator[Recording]:
    """Yield `count` generated animal-like calls, and as many beeps and tunes."""
    rng = np.random.default_rng(0)
    for kind, generate in ("calls", noises.generate_calls), ("notes", noises.generate_notes):
        for _ in range(count):
            samples = generate(_GENERATED_S * SAMPLE_RATE_HZ, rng)
            yield from _iter_pieces(samples, kind, Content.NOISE)


def _iter_pieces(samples: Floats, corpus: str, content: Content) -> Iterator[Recording]:
    step_count = len(samples) // STEP_SAMPLES
    if step_count < _MIN_STEPS or not samples.any():
        return
    power = compute_step_power(samples)
    activity = interpolate_activity(power, (np.arange(step_count) + 0.5) * STEP_SAMPLES) >= 0.5
    indices = np.flatnonzero(
        np.convolve(activity, np.ones(2 * _MARGIN_STEPS + 1))[_MARGIN_STEPS:][:step_count]
    )
    if len(indices) < _MIN_STEPS:
        return
    scaled = np.rint(samples * (32_767 / np.abs(samples).max())).astype(np.int16)
    steps = scaled[: step_count * STEP_SAMPLES].reshape(step_count, STEP_SAMPLES)
    span, is_clean = np.arange(indices[0], indices[-1] + 1), has_low_noise_floor(power)
    for piece in np.array_split(span, -(-len(span) // _MAX_STEPS)):
        if activity[piece].any():
            yield Recording(
                steps[piece].ravel(), activity[piece], corpus, content, is_clean=is_clean
            )
