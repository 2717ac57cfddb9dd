"""A network with its pooling and its losses."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from edge_ser.inference.pooling import PROBABILITY_OUTPUTS, compute_frame_weights, pool
from edge_ser.inference.sounds import SOUNDS_OUTPUT
from edge_ser_train.data.validation import Pooled, Validation
from edge_ser_train.networks.architectures import CLASSIFIER_LAYERS, build_network
from edge_ser_train.networks.backend import get_training_dtype, keras
from edge_ser_train.networks.weights import NamedWeights, assign_weights, load_weights
from edge_ser_train.recipe import Recipe, TrainingConfig
from edge_ser_train.run_directory import Run
from edge_ser_train.training.optimizers import build_optimizer

ops = keras.ops

_OFFSET_GAIN = 7.0  # The corpus offsets learn this much faster than the weights.
_PREDICTION_BATCH_SIZE = 32


class TrainingModel(keras.Model):
    """Pools a network's steps as the runtime does, and computes the losses of its outputs.

    Args:
        network: Its outputs, such as `logits`, `attributes` or `sounds`, are shaped
            `(batch, steps, 1, values)`.
        attribute_weights: Of each attribute's loss.
    """

    def __init__(self, network: keras.Model, attribute_weights: Sequence[float] = ()) -> None:
        super().__init__(autocast=False)
        self.network = network
        self.attribute_weights = np.array(attribute_weights, np.float32)
        self._is_pooled = any(output.shape[1] == 1 for output in network.outputs)

    def prepare(self, config: TrainingConfig, input_shape: tuple[int, ...]) -> None:
        """Build the model and its optimizer, given the shape of any one input."""
        self.training_config = config
        if config.corpus_offsets:
            shape = len(config.corpus_offsets), self.network.output["logits"].shape[-1]
            self.offsets = self.add_weight(shape, "zeros", name="offsets_head", autocast=False)
        self(np.zeros((1, *input_shape), np.float32))
        self.compile(build_optimizer(config), jit_compile=False, auto_scale_loss=False)
        self.optimizer.build(self.trainable_variables)

    def predict_pooled(self, validation: Validation) -> Pooled:
        """Return each row's outputs. Rows of equal length share a batch, so none is padded."""
        rows_by_length = defaultdict(list)
        for row, length in enumerate(np.diff(validation.ends, prepend=0)):
            rows_by_length[length].append(row)
        batches = [
            batch
            for rows in rows_by_length.values()
            for batch in np.array_split(rows, len(rows) // _PREDICTION_BATCH_SIZE + 1)
        ]
        outputs = [self.predict_on_batch(np.stack([validation[r] for r in b])) for b in batches]
        order = np.concatenate(batches).argsort()
        return Pooled._make(
            np.concatenate([output[name] for output in outputs])[order]
            if name in outputs[0]
            else np.empty((len(order), 0))
            for name in Pooled._fields
        )

    def call(self, features: Any, training: bool = False) -> dict[str, Any]:
        steps = {name: x[:, :, 0] for name, x in self.network(features, training=training).items()}
        if SOUNDS_OUTPUT in steps:
            return steps
        names = [name for name in Pooled._fields if name in steps]
        if "speech" not in steps:
            return {name: ops.mean(steps[name], axis=1) for name in names}
        outputs = {name: steps[name][..., 0] for name in PROBABILITY_OUTPUTS if name in steps}
        if self._is_pooled:
            return outputs | {name: steps[name][:, 0] for name in names}
        weights = compute_frame_weights(outputs | {"speech": ops.stop_gradient(outputs["speech"])})
        return outputs | {name: pool(steps[name], weights, ops) for name in names}

    def compute_loss(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None, training: bool = True
    ) -> Any:
        loss = sum(self.losses)
        if "logits" in y_pred:
            loss += self._compute_emotion_loss(y, y_pred["logits"])
        if self._is_pooled and "attention" in y_pred:  # Here it marks the main talker.
            loss += ops.mean(ops.binary_crossentropy(y["speech"], y_pred["attention"]))
        if "attributes" in y_pred:
            errors = 1 - compute_batch_concordance(y["ratings"], y_pred["attributes"])
            loss += ops.sum(ops.multiply(errors, self.attribute_weights))
        for name in ("speech", "vocal"):
            if name in y_pred:
                loss += self._compute_detection_loss(y[name], y_pred[name], y["speech_weight"])
        if SOUNDS_OUTPUT in y_pred:
            errors = ops.categorical_crossentropy(y[SOUNDS_OUTPUT], y_pred[SOUNDS_OUTPUT])
            loss += ops.mean(errors * y["step_weight"])
        return loss

    def _compute_emotion_loss(self, y: Any, logits: Any) -> Any:
        config, shifted = self.training_config, logits + y["prior"]
        if config.corpus_offsets:
            shifted += _OFFSET_GAIN * ops.matmul(y["corpus"], self.offsets)
        loss = -ops.mean(ops.sum(y["emotion"] * ops.log_softmax(shifted), axis=-1))
        if config.invariance_weight:
            loss += config.invariance_weight * _compute_variance(logits[:, 1:], y["is_ordinary"])
        return loss

    def _compute_detection_loss(self, truth: Any, probabilities: Any, weights: Any) -> Any:
        error = ops.mean(ops.binary_crossentropy(truth, probabilities) * weights)
        # One confident step in a noise makes an event, and would vanish in the mean.
        peak_errors = -ops.log(1.0001 - ops.max(probabilities, axis=1))
        false_alarm = ops.mean(peak_errors * ops.cast(ops.max(truth, axis=1) == 0, "float32"))
        config = self.training_config
        return config.speech_weight * error + config.false_alarm_weight * false_alarm


def _compute_variance(logits: Any, mask: Any) -> Any:
    """Return the mean variance of centred logits, over the rows where `mask` is exactly 1."""
    weights = ops.floor(mask)
    weights /= ops.maximum(ops.sum(weights), 1.0)
    centred = logits - ops.mean(logits, axis=1, keepdims=True)
    deviations = centred - ops.sum(centred * weights, axis=0)
    return ops.mean(ops.sum(ops.square(deviations) * weights, axis=0))


def compute_batch_concordance(ratings: Any, predicted: Any) -> Any:
    """Return each column's concordance, differentiably, over the rows that are not NaN."""
    is_rated = ops.logical_not(ops.isnan(ratings))
    ratings = ops.where(is_rated, ratings, 0.0)
    weights = ops.cast(is_rated, "float32")
    weights /= ops.maximum(ops.sum(weights, axis=0), 1.0)

    def average(values: Any) -> Any:
        return ops.sum(values * weights, axis=0)

    # The squared error is both variances and the squared bias, less twice the covariance.
    covariance = average((ratings - average(ratings)) * (predicted - average(predicted)))
    return 2 * covariance / (average(ops.square(ratings - predicted)) + 2 * covariance + 1e-6)


def build_training_model(
    recipe: Recipe,
    labels: tuple[str, ...],
    start_from: Run | None,
    attributes: tuple[str, ...] = (),
    pretrained_weights: NamedWeights | None = None,
) -> TrainingModel:
    """Return a seeded model that is ready to train. `pipeline.train` explains the arguments."""
    keras.utils.set_random_seed(recipe.seed)
    keras.config.set_dtype_policy(get_training_dtype())
    network = build_network(recipe, labels, attributes=len(attributes))
    if start_from:
        load_weights(network, start_from, labels, attributes)
        for layer in network.layers if recipe.kind.reads_stem else ():
            layer.trainable = layer.name in CLASSIFIER_LAYERS  # It detects speech as its parent.
    assign_weights(network, pretrained_weights or {}, freeze=recipe.kind.reads_stem)
    model = TrainingModel(network, [recipe.attributes.loss_weights[name] for name in attributes])
    model.prepare(recipe.fitting, recipe.get_input_shape(recipe.min_frames))
    return model
