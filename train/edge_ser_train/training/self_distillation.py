"""Training a pretrained network's other outputs, while its emotions stay as they are."""

from dataclasses import dataclass

from edge_ser.inference.pooling import softmax
from edge_ser_train.data.batches import Batch
from edge_ser_train.training.objective import TrainingModel

_LOSS_WEIGHT = 4
_FULL_WEIGHT_STEPS = 25


@dataclass(frozen=True)
class SelfDistillation:
    """Replaces a batch's emotion targets with the scores of a frozen copy of the network."""

    reference: TrainingModel

    def __call__(self, batch: Batch) -> Batch:
        features, targets = batch
        scores = softmax(self.reference.predict_on_batch(features)["logits"])
        # Each crop counts by its duration of speech, since a short one says little of an emotion.
        weights = targets["speech"].sum(axis=1, keepdims=True).clip(max=_FULL_WEIGHT_STEPS)
        targets["emotion"][:] = _LOSS_WEIGHT * weights / _FULL_WEIGHT_STEPS * scores
        targets["prior"][:] = 0
        return features, targets
