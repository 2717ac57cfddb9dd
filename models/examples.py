"""The features that the package bundles, for rehearsal and for `convert edge`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edge_ser import Recognizer, audio
from edge_ser.audio import SAMPLE_RATE_HZ, Floats, find_recordings
from edge_ser.audio.activity import trim_silence
from edge_ser.evaluation.noise import draw_random_segment
from edge_ser.inference.model import MARGIN_S
from edge_ser_train.augmentation.augmenter import Augmenter
from edge_ser_train.data.cache import CachedAudio
from edge_ser_train.data.splits import Dataset, group_by_corpus
from edge_ser_train.data.validation import (
    UNLABELLED,
    Validation,
    ValidationRow,
    compute_clip_features,
    cut_phrase,
)
from edge_ser_train.networks.stem import LOG_MEL, STEM
from edge_ser_train.recipe import Recipe

# Rows by corpus. A row for the head is one mean of the stem's outputs, so there can be many more.
_REHEARSED_ROWS = {
    "edge": {"commonvoice": 120, "speechocean": 20, "emodb": 60},
    "full": {"commonvoice": 1100, "speechocean": 200, "emodb": 280},
}
_HELD_OUT_ROWS = {
    "edge": {"commonvoice": 130, "speechocean": 30, "phrases": 30, "dictation": 50},
    "full": {"commonvoice": 380, "speechocean": 100, "phrases": 60, "dictation": 70},
}
_MUSIC_ROWS = {"edge": 24, "full": 0}
_FRAMES = 96
_PRECISION = {"edge": 1 / 4, "full": 1 / 16}  # Coarse values compress well.


def write_examples(recipe: Recipe, model: Path, dataset: Dataset, music: Path, path: Path) -> None:
    """Write the examples for `model`, which `recipe` trained."""
    kind, rows = recipe.network.kind, []
    recognizer = Recognizer(model)
    for samples, corpus, label, is_held_out in _iter_examples(recipe, dataset, music):
        if label and recognizer.predict(samples, SAMPLE_RATE_HZ).label == "no_speech":
            continue
        if recipe.kind.reads_stem:
            features = _pool_stem_outputs(recipe, samples)
        else:
            count = recipe.front_end.count_samples(_FRAMES)
            features = compute_clip_features(
                recipe, samples[:count] if is_held_out else np.resize(samples, count)
            )
        rounded = np.rint(features / _PRECISION[kind]) * _PRECISION[kind] + 0  # Without -0.
        truth = dataset.labels.index(label) if label else UNLABELLED
        rows.append(ValidationRow(rounded, corpus, "clean", truth, is_ordinary=is_held_out))
    np.savez_compressed(path, **vars(Validation.from_rows(rows)))


def _pool_stem_outputs(recipe: Recipe, speech: Floats) -> Floats:
    """Return the mean of the stem's outputs. As in the runtime, its input has margins."""
    assert recipe.stem
    padded = np.pad(speech, round(MARGIN_S * SAMPLE_RATE_HZ))
    steps = recipe.stem(compute_clip_features(recipe, padded))
    margin = round(MARGIN_S / (STEM.stride_frames * LOG_MEL.hop_s))
    return steps[margin:-margin].mean(axis=0, keepdims=True)


def _iter_examples(
    recipe: Recipe, dataset: Dataset, music: Path
) -> Iterator[tuple[Floats, str, str, bool]]:
    """Yield samples, their corpus and label, and whether they are held out from rehearsal."""
    rng = np.random.default_rng(recipe.seed)
    kind = recipe.network.kind
    training, validation = group_by_corpus(dataset.training), group_by_corpus(dataset.validation)
    augmenter = Augmenter(
        recipe.augmentation, {}, [*map(CachedAudio.from_source, training["commonvoice"])]
    )
    for corpora, counts, is_held_out in (
        (training, _REHEARSED_ROWS[kind], False),
        (validation, _HELD_OUT_ROWS[kind], True),
    ):
        for corpus, count in counts.items():
            for index in rng.permutation(len(corpora[corpus]))[:count]:
                clip = corpora[corpus][index]
                speech = trim_silence(CachedAudio.from_source(clip).read())[: 3 * SAMPLE_RATE_HZ]
                if corpus != "emodb" and (is_held_out or recipe.kind.reads_stem):
                    phrase = cut_phrase(speech, rng)
                    speech = phrase if rng.random() < 0.5 else speech
                if not is_held_out and rng.random() < 0.3:
                    speech = augmenter.apply(speech, float(speech.var()), rng)
                yield speech, corpus, clip.label, is_held_out

    for path in rng.permutation(np.array(find_recordings(music)))[: _MUSIC_ROWS[kind]]:
        yield (
            draw_random_segment(audio.read_audio(path), 3 * SAMPLE_RATE_HZ, rng),
            "music",
            "",
            False,
        )
