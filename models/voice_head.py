"""The voice head of `full`: its training, and its threshold on validation speakers."""

import dataclasses
import logging
from functools import partial
from pathlib import Path

import numpy as np

from edge_ser.data import Clip
from edge_ser.inference.metadata import Stage
from edge_ser.inference.model import Model
from edge_ser.inference.model_file import ModelFile
from edge_ser.inference.stages import FEATURES, VOICE
from edge_ser_convert.assembly import load_model
from edge_ser_train.augmentation.rooms import get_room_response
from edge_ser_train.data.splits import Dataset, NoiseKinds
from edge_ser_train.recipe import load_recipe
from edge_ser_train.voice import trials
from edge_ser_train.voice.crops import TRAINING_ROOMS, VoiceCrops

log = logging.getLogger(__name__)

_VALIDATION_ROOMS, _SPOTS = 6, 4
_RESIDENT_CORPORA = "banglaser", "cremad", "emodb", "emotale", "emovo", "nemo", "ravdess"
_TELEVISION_CORPORA = "aesdd", "banglaser", "commonvoice", "cremad", "emotale", "emovo"
_TELEVISION_REJECTION_RATE = 0.96


def train_voice_head(
    file: ModelFile, dataset: Dataset, noise: NoiseKinds, work_directory: Path
) -> ModelFile:
    """Return a `full` model with a newly trained voice head, which invalidates voice prints.

    The crops (4 GB) and the checkpoint are kept below `work_directory`, keyed by the data.
    """
    from edge_ser_convert.voice_head import export_voice_head
    from edge_ser_train.voice.training import train_voice_network

    crops = VoiceCrops(load_recipe("shipped-full"), dataset.training, noise)
    (directory := work_directory / "voice" / crops.cache_key).mkdir(parents=True, exist_ok=True)
    head = export_voice_head(train_voice_network(crops, directory).export_weights())
    threshold = fit_threshold(load_model(add_voice_head(file, head, 1)), dataset.validation)
    return add_voice_head(file, head, threshold)


def add_voice_head(file: ModelFile, flatbuffer: bytes, threshold: float) -> ModelFile:
    metadata = dataclasses.replace(file.metadata, voice_threshold=threshold)
    return dataclasses.replace(file, metadata=metadata).with_stage(
        VOICE, Stage(FEATURES), flatbuffer
    )


def fit_threshold(model: Model, clips: list[Clip]) -> float:
    """Return the lowest similarity that rejects enough television, in held-out rooms."""
    scores = []
    for index in range(_VALIDATION_ROOMS):
        rng, first = np.random.default_rng(index), TRAINING_ROOMS + index * _SPOTS
        spots = [get_room_response(first + spot) for spot in range(_SPOTS)]
        room = trials.Room.from_simulated_responses(spots, rng)
        residents = room.simulate_residents(
            [c for c in clips if c.corpus in _RESIDENT_CORPORA], rng
        )
        programme = trials.sample_programme(
            [c for c in clips if c.corpus in _TELEVISION_CORPORA], rng
        )
        television = room.simulate_television(programme, rng)
        scores += trials.score_room(partial(trials.embed, model), residents, programme, television)
    threshold = float(
        np.quantile(trials.concatenate_scores(scores, "television"), _TELEVISION_REJECTION_RATE)
    )
    for kind in ("neutral", "emotional"):
        kept = np.mean(trials.concatenate_scores(scores, kind) >= threshold)
        log.info(
            "at a similarity of %.3f, %.1f%% of %s speech is kept", threshold, 100 * kept, kind
        )
    return round(threshold, 3)
