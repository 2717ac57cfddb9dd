"""The kinds of episode, as linear contrasts of a model's scores."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np


class FixedThreshold(NamedTuple):
    """The test on probabilities that applies while a speaker has no baseline."""

    weights: Mapping[str, float]  # By emotion. The weighted sum is the mood's score.
    score: float  # An event with a higher score is evidence for the mood.
    evidence_s: float  # An episode needs this sum of duration times excess score.


class Mood(NamedTuple):
    label: str
    emotion: str  # A model that lacks this label has no baseline test for the mood.
    sound: str  # The vocal sound that is evidence for it.
    contrast: Mapping[str, float]  # Weights of the centred log scores.
    min_deviation: float  # In standard deviations. A smaller deviation is evidence against it.
    fixed: FixedThreshold


# Chosen on the tuning speakers of benchmarks/episodes.py. Each contrast sets an emotion against
# neutral and against those that move the other way. Fear has no mood, since it was told from the
# others less than half of the time. Equal scores stay below every fixed threshold.
MOODS = (
    Mood(
        label="tense",
        emotion="angry",
        sound="scream",
        contrast={"angry": 1, "neutral": -0.5, "sad": -0.5},
        min_deviation=1.3,
        fixed=FixedThreshold(
            {"angry": 1, "disgusted": 0.5, "fearful": 0.5}
            | {"neutral": -0.5, "happy": -0.5, "sad": -0.5},
            score=0.15,
            evidence_s=4,
        ),
    ),
    Mood(
        label="sad",
        emotion="sad",
        sound="crying",
        contrast={"sad": 1, "disgusted": 0.5, "neutral": -1.25, "fearful": -0.25},
        min_deviation=0.7,
        fixed=FixedThreshold({"sad": 1}, score=0.5, evidence_s=10),
    ),
    Mood(
        label="cheerful",
        emotion="happy",
        sound="laughter",
        contrast={"happy": 1, "neutral": -0.5, "sad": -1},
        min_deviation=1.3,
        fixed=FixedThreshold(
            {"happy": 1, "surprised": 0.5, "neutral": -0.25}, score=0.3, evidence_s=8
        ),
    ),
)
LABELS = tuple(mood.label for mood in MOODS)


@lru_cache
def build_contrast_matrix(emotions: tuple[str, ...]) -> np.ndarray:
    """Return the matrix, shaped `(emotions, moods)`, that projects centred log scores on moods.

    A column has unit length, or is zero if `emotions` lacks the mood's emotion.
    """
    matrix = _stack_weights((mood.contrast for mood in MOODS), emotions)
    matrix = (matrix - matrix.mean(axis=0)) * [mood.emotion in emotions for mood in MOODS]
    return matrix / np.maximum(np.linalg.norm(matrix, axis=0), 1e-9)


@lru_cache
def build_fixed_matrix(emotions: tuple[str, ...]) -> np.ndarray:
    """Return the matrix, shaped `(emotions, moods)`, of the `FixedThreshold.weights`."""
    return _stack_weights((mood.fixed.weights for mood in MOODS), emotions)


def _stack_weights(columns: Iterable[Mapping[str, float]], emotions: Sequence[str]) -> np.ndarray:
    return np.array([[column.get(name, 0) for name in emotions] for column in columns], float).T
