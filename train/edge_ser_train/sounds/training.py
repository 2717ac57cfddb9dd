"""The sound head's batches, and its training by the common trainer."""

from dataclasses import dataclass

import numpy as np

from edge_ser.audio import Floats
from edge_ser.inference.sounds import HEAD_CLASSES, SOUNDS_OUTPUT
from edge_ser_train.data.batches import Batch, StemCrops
from edge_ser_train.networks.architectures import build_sound_head
from edge_ser_train.networks.backend import keras
from edge_ser_train.sounds.crops import SoundCropper
from edge_ser_train.training.objective import TrainingModel
from edge_ser_train.training.trainer import Trainer


@dataclass(frozen=True)
class SoundBatches:
    """The `BatchSource` of the sound head, with label smoothing and mixup."""

    crops: StemCrops

    def __call__(self, step: int) -> Batch:
        recipe, crops = self.crops.recipe, self.crops(step)
        classes = np.eye(len(HEAD_CLASSES), dtype=np.float32)[crops["labels"]]
        classes += recipe.fitting.label_smoothing * (1 / len(HEAD_CLASSES) - classes)
        features, targets = crops["features"], {SOUNDS_OUTPUT: classes}
        targets["step_weight"] = crops["step_weight"]
        rng = np.random.default_rng([recipe.seed, step])
        rows = rng.permutation(len(features))
        mixed_rows = rows[: round(recipe.augmentation.mixup_share * len(rows))]
        for row, other in zip(mixed_rows, rows[::-1], strict=False):
            weight = rng.uniform(0, 0.5)
            for values in (features, *targets.values()):
                values[row] += weight * (values[other] - values[row])
        return features, targets


def train_sound_head(cropper: SoundCropper, workers: int = 0) -> list[Floats]:
    """Train on the cropper's recipe and stem, and return the weights of `build_sound_head`."""
    recipe = cropper.recipe
    crops = StemCrops.from_inputs(recipe, cropper, (cropper.augmenter, cropper.sources))
    keras.utils.set_random_seed(recipe.seed)
    model = TrainingModel(build_sound_head(recipe))
    model.prepare(recipe.fitting, recipe.get_input_shape(recipe.min_frames))
    Trainer(model, None, recipe.fitting).fit(SoundBatches(crops), workers)
    return list(model.network.get_weights())
