"""One small convolutional network over frames: trained on clean speech, and scored in noise."""

import functools
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edge_ser_train.data.batches import Batch
from edge_ser_train.data.crops import get_crop_frame_count
from edge_ser_train.data.validation import UNLABELLED, Validation
from edge_ser_train.networks.backend import keras
from edge_ser_train.recipe import Attributes, TrainingConfig, load_recipe
from edge_ser_train.studies.features.feature_sets import HOP_S
from edge_ser_train.studies.features.plan import EMOTION, TARGET_WEIGHTS, SmallModel
from edge_ser_train.studies.features.selection import ModelSpec, Outcome, Scores
from edge_ser_train.studies.features.tables import CORPUS
from edge_ser_train.training.objective import TrainingModel
from edge_ser_train.training.trainer import Trainer

layers = keras.layers

_INPUT_DROPOUT = 0.1
_CROP_FRAMES = get_crop_frame_count(2.0, HOP_S)

_load_table = functools.lru_cache(maxsize=3)(Validation.load)


def train_and_score(
    tables: Path, columns: list[int], spec: ModelSpec, settings: SmallModel
) -> Outcome:
    """Train a model on some columns of the tables in a directory, and return its scores."""

    def load_part(part: str) -> Validation:
        full_table = _load_table(tables / f"{part}.npz")
        selected = replace(full_table, features=full_table.features.take(columns, axis=1))
        if spec.target == EMOTION:
            return replace(selected, attributes=full_table.attributes[:0])
        return replace(selected, truth=np.full(len(full_table), UNLABELLED))

    training, development = load_part("training"), load_part("development")
    classes = int(training.truth.max()) + 1
    architecture = _Architecture(
        len(columns), spec.target, classes, tuple(training.attributes), settings
    )
    model, config = _reset_model(architecture, spec.seed), _create_config(settings)
    batches = _CropSampler(training, spec, settings.batch_size)
    *_, metrics = Trainer(model, development, config).fit(batches)
    outcome = {"development": _convert_metrics(metrics, development, spec.target)}
    if spec.is_final:
        test = load_part("test")
        logits, attributes = model.predict_pooled(test)
        metrics = (
            test.compute_accuracies(logits)
            if logits.size
            else test.compute_concordances(attributes)
        )
        outcome["test"] = _convert_metrics(metrics, test, spec.target)
    return outcome


class _Architecture(NamedTuple):
    columns: int
    target: str
    classes: int
    attributes: tuple[str, ...]
    settings: SmallModel


def _reset_model(architecture: _Architecture, seed: int) -> TrainingModel:
    """Compiling takes longer than training a probe, so reinitialize a cached model."""
    keras.config.set_dtype_policy("float32")
    model = _compile_model(architecture)
    keras.utils.set_random_seed(seed)
    for variable, initial_value in zip(
        model.network.variables, _build_network(architecture).variables, strict=True
    ):
        variable.assign(initial_value)
    for variable in model.optimizer.variables:
        variable.assign(keras.ops.zeros_like(variable))
    return model


@functools.lru_cache(maxsize=16)
def _compile_model(architecture: _Architecture) -> TrainingModel:
    weights: dict[str, float] = {}
    if architecture.target != EMOTION:
        weights = Attributes(1, *TARGET_WEIGHTS[architecture.target]).loss_weights
    ordered_weights = [weights.get(name, 0) for name in architecture.attributes]
    model = TrainingModel(_build_network(architecture), attribute_weights=ordered_weights)
    model.prepare(_create_config(architecture.settings), (_CROP_FRAMES, architecture.columns))
    return model


@functools.cache
def _create_config(settings: SmallModel) -> TrainingConfig:
    return replace(
        load_recipe("edge").fitting,
        steps=settings.steps,
        min_steps_per_validation=settings.steps,
        optimizer="muon",
        learning_rate=settings.learning_rate,
        weight_decay=0.1,
    )


def _build_network(architecture: _Architecture) -> keras.Model:
    width = architecture.settings.width
    output, values = "attributes", len(architecture.attributes)
    if architecture.target == EMOTION:
        output, values = "logits", architecture.classes
    relu: dict[str, Any] = {"activation": "relu", "kernel_initializer": "he_normal"}
    features = layers.Input((None, architecture.columns))
    x = layers.Dropout(_INPUT_DROPOUT)(features)
    x = layers.Conv1D(width, 4, strides=4, **relu)(x)
    x = layers.Conv1D(width, 3, **relu)(x)
    x = layers.Dense(width, **relu)(layers.GlobalAveragePooling1D()(x))
    x = layers.Dense(values, kernel_initializer="zeros", name=f"{output}_head")(x)
    return keras.Model(features, {output: layers.Reshape((1, 1, -1))(x)})


class _CropSampler:
    """Samples batches of random crops, with balanced emotions. Short clips are tiled."""

    def __init__(self, table: Validation, spec: ModelSpec, size: int) -> None:
        self._table, self._spec, self._size = table, spec, size
        self._lengths = np.diff(table.ends, prepend=0)
        weights = np.ones(len(table))
        if spec.target == EMOTION:
            _, classes, counts = np.unique(table.truth, return_inverse=True, return_counts=True)
            weights = table.is_labelled / counts[classes]
        self._cumulative_weights = weights.cumsum() / weights.cumsum()[-1]

    def __call__(self, step: int) -> Batch:
        table, rng = self._table, np.random.default_rng([self._spec.seed, step])
        rows = np.searchsorted(self._cumulative_weights, rng.random(self._size))
        lengths, ends = self._lengths[rows, None], table.ends[rows, None]
        starts = rng.integers(np.maximum(lengths - _CROP_FRAMES, 0) + 1)
        frames = ends - lengths + (starts + np.arange(_CROP_FRAMES)) % lengths
        features = table.features.take(frames, axis=0).astype(np.float32)
        if self._spec.target != EMOTION:
            return features, {"ratings": table.ratings[rows].astype(np.float32)}
        emotion = np.eye(table.truth.max() + 1, dtype=np.float32)[table.truth[rows]]
        return features, {"emotion": emotion, "prior": np.zeros_like(emotion)}


def _convert_metrics(metrics: dict[str, float], table: Validation, target: str) -> Scores:
    """Return the CCC or, for emotions, the unweighted accuracy rescaled so that chance is 0."""
    conditions = list(map(str, dict.fromkeys(table.condition)))
    if target != EMOTION:
        return {condition: metrics[f"{condition}/{target}"] for condition in conditions}
    chance = 100 / len(set(table.truth[table.is_labelled]))
    return {
        condition: round((metrics[f"{CORPUS}/{condition}"] - chance) / (100 - chance), 4)
        for condition in conditions
    }
