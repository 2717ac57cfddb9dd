"""Training batches: crops with their targets. Each depends only on its step and the seed."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator

from edge_ser.audio import Floats
from edge_ser_train.augmentation import distortions
from edge_ser_train.augmentation.augmenter import Augmenter
from edge_ser_train.data.cache import compute_cache_key, get_cache_directory
from edge_ser_train.data.crops import NO_CLIP, Cropper, Crops
from edge_ser_train.data.scales import standardize_ratings
from edge_ser_train.data.splits import Dataset
from edge_ser_train.data.targets import build_emotion_targets
from edge_ser_train.networks.stem import from_int8, to_int8
from edge_ser_train.recipe import Recipe
from edge_ser_train.run_directory import save_arrays

Batch = tuple[Floats, dict[str, Floats]]  # The network's input, and the targets by name.
BatchSource = Callable[[int], Batch]  # From the index of a step.


class Batches:
    """The `BatchSource` of an emotion network."""

    def __init__(self, recipe: Recipe, dataset: Dataset, augmenter: Augmenter) -> None:
        self._recipe = recipe
        targets = build_emotion_targets(recipe, dataset)
        self._cropper = Cropper(recipe, augmenter, targets.cumulative_probabilities)
        self._stem_crops = None
        if recipe.stem:
            inputs = augmenter, targets.cumulative_probabilities.round(9).tolist()
            self._stem_crops = StemCrops.from_inputs(recipe, self._cropper, inputs)
        corpora = np.array([clip.corpus for clip in dataset.training])
        self._clip_targets: dict[str, np.ndarray] = {
            "emotion": targets.emotions,
            "prior": targets.priors,
            "is_ordinary": targets.is_ordinary,
            "corpus": np.equal.outer(corpora, np.array(recipe.fitting.corpus_offsets, str)),
            "ratings": standardize_ratings(dataset.training, dataset.scales),
        }

    def __call__(self, step: int) -> Batch:
        recipe, settings = self._recipe, self._recipe.augmentation
        rng = np.random.default_rng([recipe.seed, step])
        if step >= (1 - settings.settling_share) * recipe.fitting.steps:
            settings = dataclasses.replace(settings, voice_change_share=0, mixup_share=0)
        targets = self._stem_crops(step) if self._stem_crops else self._cropper(rng, settings)
        features, clip_indices = targets.pop("features"), targets.pop("clips")
        for name, values in self._clip_targets.items():
            targets[name] = values[clip_indices].astype(np.float32, copy=False)
            targets[name][clip_indices == NO_CLIP] = np.nan if name == "ratings" else 0
        distortions.mix_up(features, targets, settings.mixup_share, rng)
        return features, targets


@dataclass(frozen=True)
class StemCrops:
    """Crops whose `features` have passed the stem, which is slow, and so are cached and reused."""

    recipe: Recipe
    draw_crops: Callable[[Generator], Crops]
    directory: Path

    @classmethod
    def from_inputs(
        cls, recipe: Recipe, draw_crops: Callable[[Generator], Crops], inputs: object
    ) -> "StemCrops":
        """Key the cache by `inputs`: all that `draw_crops` depends on, but for `recipe.fitting`."""
        assert recipe.stem
        config = recipe.fitting
        key = compute_cache_key(
            recipe.stem.id, recipe.seed, config.batch_size, config.crop_s, inputs
        )
        (directory := get_cache_directory("stem-2") / key).mkdir(exist_ok=True)
        return cls(recipe, draw_crops, directory)

    def __call__(self, step: int) -> Crops:
        index, stem = step % self.recipe.fitting.distinct_batches, self.recipe.stem
        assert stem
        if not (path := self.directory / f"{index}.npz").exists():
            crops = self.draw_crops(np.random.default_rng([self.recipe.seed, index, 1]))
            crops["features"] = np.stack([to_int8(stem(row)) for row in crops["features"]])
            save_arrays(path, crops, sync=False)
        with np.load(path) as saved:
            crops = dict(saved)
        return crops | {"features": from_int8(crops["features"])}
