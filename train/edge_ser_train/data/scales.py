"""Ratings on any scale, to the standard scores that a network learns."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from edge_ser.audio import Floats
from edge_ser.data import Clip
from edge_ser.errors import EdgeSerError
from edge_ser.inference.metadata import Scale
from edge_ser_train.data.splits import Dataset, group_by_corpus


def fit_scales(dataset: Dataset, attributes: Sequence[str]) -> Dataset:
    """Return the dataset with the scale of each of `attributes` that varies in training."""
    if any(clip.attributes and not clip.attributes_are_derived for clip in dataset.training):
        training, validation = map(_remove_derived, (dataset.training, dataset.validation))
        dataset = dataclasses.replace(dataset, training=training, validation=validation)
    scales = {}
    for name in attributes:
        values = _collect_ratings(dataset.training, name)
        if len(set(values)) > 1:
            _check_common_scale(dataset.training + dataset.validation, name)
            scales[name] = Scale(
                float(np.mean(values)), float(np.std(values)), min(values), max(values)
            )
    if not scales:
        raise EdgeSerError(
            f"the training clips have no varying ratings of {' or '.join(attributes)}; give "
            "MSP-Podcast, a CSV with such columns, or CREMA-D with its processedResults directory"
        )
    if not any(clip.attributes.keys() & scales for clip in dataset.validation):
        raise EdgeSerError("no validation clip has ratings; rate the clips of more speakers")
    return dataclasses.replace(dataset, scales=scales)


def standardize_ratings(clips: Sequence[Clip], scales: dict[str, Scale]) -> Floats:
    """Return standard scores shaped `(clips, attributes)`, with NaN where a clip has no rating."""
    scores = [
        [(clip.attributes.get(name, np.nan) - s.mean) / s.deviation for name, s in scales.items()]
        for clip in clips
    ]
    return np.array(scores, np.float32).reshape(len(clips), len(scales))


def _collect_ratings(clips: Sequence[Clip], name: str) -> list[float]:
    return [clip.attributes[name] for clip in clips if name in clip.attributes]


def _remove_derived(clips: list[Clip]) -> list[Clip]:
    """Remove derived values, which are on another scale than real ratings."""
    return [
        dataclasses.replace(clip, attributes={}, attributes_are_derived=False)
        if clip.attributes_are_derived
        else clip
        for clip in clips
    ]


def _check_common_scale(clips: Sequence[Clip], name: str) -> None:
    rated = {
        corpus: v
        for corpus, part in group_by_corpus(clips).items()
        if (v := _collect_ratings(part, name))
    }
    for (one, ones), (other, others) in itertools.combinations(rated.items(), 2):
        if not (_is_within(ones, others) and _is_within(others, ones)):
            raise EdgeSerError(
                f"{name} runs from {min(ones):g} to {max(ones):g} in {one}, and from "
                f"{min(others):g} to {max(others):g} in {other}; put both on one scale"
            )


def _is_within(ratings: list[float], others: list[float]) -> bool:
    return min(others) <= float(np.mean(ratings)) <= max(others)
