"""The head of `full` that detects vocal sounds."""

import dataclasses
from pathlib import Path

from edge_ser.inference.metadata import Stage
from edge_ser.inference.model_file import ModelFile
from edge_ser.inference.sounds import SOUNDS, SOUNDS_OUTPUT
from edge_ser_convert.assembly import load_model
from edge_ser_train.augmentation.augmenter import Augmenter
from edge_ser_train.data.splits import Dataset, NoiseKinds
from edge_ser_train.networks.stem import Stem
from edge_ser_train.recipe import Recipe
from edge_ser_train.sounds.crops import SoundCropper
from edge_ser_train.sounds.sources import build_sound_sources
from models.sound_thresholds import fit_thresholds

_TRACED_FRAMES = 300
_CORPORA_WITH_VOCAL_SOUNDS = ("emospeech",)


def train_and_export(
    recipe: Recipe, corpora: Path, dataset: Dataset, noise: NoiseKinds, workers: int
) -> bytes:
    """Train the head on the recipe's stem, and return its flatbuffer, with int8 weights."""
    from edge_ser_convert.export import export_network
    from edge_ser_train.networks.architectures import build_sound_head
    from edge_ser_train.sounds.training import train_sound_head

    speech = [c for c in dataset.training if c.corpus not in _CORPORA_WITH_VOCAL_SOUNDS]
    # Children at play laugh and scream, so they are no background for other classes.
    backgrounds = {kind: recordings for kind, recordings in noise.items() if kind != "children"}
    augmenter = Augmenter.from_recipe(recipe, speech, backgrounds)
    cropper = SoundCropper(recipe, augmenter, build_sound_sources(corpora, speech, noise))
    head = build_sound_head(recipe, _TRACED_FRAMES)
    head.set_weights(train_sound_head(cropper, workers))
    return export_network(head, "int8", examples=None)


def add_sound_head(
    file: ModelFile, stem: Stem, head: bytes, corpora: Path, dataset: Dataset, noise: NoiseKinds
) -> ModelFile:
    """Return a `full` model with `head`, and thresholds from the validation speech and `noise`."""

    def set_thresholds(thresholds: dict[str, float]) -> ModelFile:
        metadata = dataclasses.replace(file.metadata, sounds=thresholds)
        stage = Stage(stem.output_name)
        return dataclasses.replace(file, metadata=metadata).with_stage(SOUNDS_OUTPUT, stage, head)

    model = load_model(set_thresholds(dict.fromkeys(SOUNDS, 1.0)))
    speech = [c for c in dataset.validation if c.corpus not in _CORPORA_WITH_VOCAL_SOUNDS]
    return set_thresholds(fit_thresholds(model, corpora, speech, noise))
