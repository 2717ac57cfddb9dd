"""Each training clip's emotion target, and its probability of being drawn."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from edge_ser.audio import Floats
from edge_ser_train.data.splits import Dataset, group_by_corpus
from edge_ser_train.recipe import Recipe

_ABSENT_EMOTION_PRIOR = 2.0  # A corpus without surprise is little evidence against surprise.


@dataclass(frozen=True)
class EmotionTargets:
    """One row for each training clip."""

    cumulative_probabilities: np.ndarray
    emotions: Floats  # The target distribution, times the clip's weight in the loss.
    priors: Floats  # Added to the logits in the loss; negative for a label that the corpus lacks.
    is_ordinary: Floats  # 1 for a clip of a corpus that is all neutral.


def build_emotion_targets(recipe: Recipe, dataset: Dataset) -> EmotionTargets:
    """Return the targets, with the labels balanced within each corpus."""
    config, clips, labels = recipe.fitting, dataset.training, dataset.labels
    corpora = group_by_corpus(clips)
    label_counts = {
        name: Counter(clip.label for clip in members if clip.label in labels)
        for name, members in corpora.items()
    }
    sampling_weights = np.empty(len(clips))
    emotions, priors = np.zeros((2, len(clips), len(labels)), np.float32)
    is_ordinary = np.zeros((len(clips), 1), np.float32)
    for index, clip in enumerate(clips):
        counts, corpus_weight = label_counts[clip.corpus], config.corpus_weights.get(clip.corpus, 1)
        sampling_weights[index] = corpus_weight / len(corpora[clip.corpus]) ** 0.5
        if clip.label not in labels:  # It has ratings only.
            continue
        is_present = np.array([label in counts for label in labels])
        target = np.array([label == clip.label for label in labels], np.float32)
        if set(counts) == {"neutral"}:
            weight, prior = config.ordinary_speech_weight, config.ordinary_speech_prior
            is_ordinary[index] = 1
        else:
            weight = counts.total() / (len(counts) * counts[clip.label])
            prior = _ABSENT_EMOTION_PRIOR
            target += config.label_smoothing * (1 / len(labels) - target)
            # To reach even a small target against the prior, an absent label would have to lead.
            target *= is_present
        emotions[index] = weight * target / target.sum()
        priors[index] = np.where(is_present, 0, -prior)
    cumulative = sampling_weights.cumsum()
    return EmotionTargets(cumulative / cumulative[-1], emotions, priors, is_ordinary)
