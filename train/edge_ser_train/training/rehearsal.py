"""Fine-tuning without forgetting: part of each batch has the parent model's outputs as its targets.

The package holds features of ordinary speech, of emotional speech and of music for this. Some of
the ordinary speech is never rehearsed, and shows what a fine-tuned model does to it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edge_ser.audio import Floats
from edge_ser.inference.pooling import softmax
from edge_ser_train.data.batches import Batch, BatchSource
from edge_ser_train.data.validation import Validation
from edge_ser_train.recipe import Recipe
from edge_ser_train.training.objective import TrainingModel

_VARIANT_COUNT = 3072  # The bundled rows are few, and would be memorised.
_PREDICTION_BATCH_SIZE = 128
_MAX_MIXUP_WEIGHT = 0.4  # Of another row.
_FEATURE_NOISE = 0.1
_MAX_BAND_SHIFT = 3
_PHRASE_FRAMES = 20, 60


@dataclass(frozen=True)
class Rehearsal:
    """Batches in which the first rows are replaced by rehearsed ones."""

    batches: BatchSource
    recipe: Recipe
    features: NDArray[np.float16]  # Rows of one length.
    scores: Floats  # The parent's; 0 for labels that it didn't know, and in rows without speech.
    speech: Floats

    @classmethod
    def from_parent(
        cls,
        batches: BatchSource,
        recipe: Recipe,
        examples: Validation,
        parent: TrainingModel,
        is_new_label: list[bool],
    ) -> "Rehearsal":
        """Draw variants of the examples, and store the parent's outputs for each."""
        rng = np.random.default_rng([recipe.seed, 2])
        rows = [examples[row] for row in np.flatnonzero(~examples.is_ordinary).tolist()]
        perturb = _perturb_mean if recipe.kind.reads_stem else _perturb_spectrogram
        features = np.array([perturb(rows, rng) for _ in range(_VARIANT_COUNT)], np.float16)
        outputs = parent.predict(features.astype(np.float32), _PREDICTION_BATCH_SIZE, verbose=0)
        is_speech = (outputs["speech"].max(axis=1, keepdims=True) > 0.5) | recipe.kind.reads_stem
        scores = softmax(np.where(is_new_label, -np.inf, outputs["logits"]))
        return cls(batches, recipe, features, scores * is_speech, outputs["speech"] * is_speech)

    def __call__(self, step: int) -> Batch:
        features, targets = self.batches(step)
        rng = np.random.default_rng([self.recipe.seed, step, 2])
        count = round(self.recipe.fitting.rehearsal_share * len(features))
        rows = rng.integers(len(self.features), size=count)
        for name, values in targets.items():
            values[:count] = np.nan if name == "ratings" else 0
        for batch, rehearsed in (features, self.features), (targets["speech"], self.speech):
            batch[:count] = rehearsed[rows].take(np.arange(batch.shape[1]), axis=1, mode="wrap")
        targets["emotion"][:count] = self.scores[rows]
        targets["speech_weight"][:count] = 1
        return features, targets


def _perturb_mean(rows: list[Floats], rng: Generator) -> Floats:
    """Return a mix of two rows, with an offset for each of a frame's values."""
    first, second = (rows[row] for row in rng.integers(len(rows), size=2))
    blend = first + rng.uniform(0, _MAX_MIXUP_WEIGHT) * (second - first)
    return blend + rng.normal(0, _FEATURE_NOISE, first.shape[1:])


def _perturb_spectrogram(rows: list[Floats], rng: Generator) -> Floats:
    """Return a row warped in time and frequency, equalised, and in some cases shortened."""
    row = rows[rng.integers(len(rows))]
    frames, bands, _ = row.shape
    times = (rng.integers(frames) + np.arange(frames) * 2 ** rng.uniform(-0.3, 0.3)).astype(int)
    if rng.random() < 0.5:
        quietest = row[..., 0].mean(axis=1).argsort()[: frames // 10]
        pause = slice(rng.integers(*_PHRASE_FRAMES), None)
        times[pause] = rng.choice(quietest, len(times[pause]))
        times = np.roll(times, rng.integers(frames // 4))
    band_indices = np.linspace(0, bands - 1 + rng.uniform(-1, 1) * _MAX_BAND_SHIFT, bands)
    row = row.take(times, axis=0, mode="wrap").take(
        band_indices.round().astype(int), 1, mode="clip"
    )
    row[..., 0] += np.interp(np.arange(bands), np.linspace(0, bands, 6), rng.normal(0, 0.25, 6))
    return row + rng.normal(0, _FEATURE_NOISE, row.shape).astype(np.float32)
