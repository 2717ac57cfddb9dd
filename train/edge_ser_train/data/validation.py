"""Validation clips, clean and under noise and rooms that training never meets."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.audio.activity import STEP_SAMPLES, compute_step_power, find_active_span, trim_silence
from edge_ser.data import Clip
from edge_ser.evaluation import metrics, noise
from edge_ser.inference.model import MARGIN_S, prepare_network_input
from edge_ser_train.augmentation import noises
from edge_ser_train.augmentation.rooms import get_room_response
from edge_ser_train.data.cache import CachedAudio
from edge_ser_train.data.scales import standardize_ratings
from edge_ser_train.data.splits import Dataset, group_by_corpus
from edge_ser_train.recipe import Recipe

_MAX_CLIPS_PER_CORPUS = 400
_MIN_SPEAKER_LIMIT = 100
_MAX_SAMPLES = 6 * SAMPLE_RATE_HZ
_ORDINARY_SAMPLES = 3 * SAMPLE_RATE_HZ
_MARGIN_SAMPLES = round(MARGIN_S * SAMPLE_RATE_HZ)
_PHRASE_PROBABILITY, _PHRASE_S = 0.4, (0.5, 1.2)
_SNR_ABOVE_MIN_DB = {"noisy": 8, "room": 13}  # So 5 and 10 dB in the built-in recipes.
_ROOMS = range(100_000, 100_012)
UNLABELLED = -1


class Pooled(NamedTuple):
    """A model's pooled outputs for each row. One that it lacks has no columns."""

    logits: np.ndarray
    attributes: np.ndarray


class ValidationRow(NamedTuple):
    features: np.ndarray  # Time comes first.
    corpus: str
    condition: str
    truth: int = UNLABELLED
    ratings: Sequence[float] = ()
    is_ordinary: bool = False


@dataclass(frozen=True)
class Validation:
    """One row per clip and condition. It is kept in the run directory, for `convert`."""

    features: np.ndarray  # All rows, joined along time.
    ends: np.ndarray
    truth: np.ndarray
    corpus: np.ndarray
    condition: np.ndarray
    is_ordinary: np.ndarray  # From a corpus of neutral speech only.
    attributes: np.ndarray = field(default_factory=lambda: np.empty(0, str))
    ratings: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # NaN where unrated.

    @classmethod
    def from_rows(
        cls, rows: Sequence[ValidationRow], attributes: Sequence[str] = ()
    ) -> "Validation":
        """Join rows, whose ratings are standard scores of `attributes`."""
        return cls(
            np.concatenate([row.features for row in rows], dtype=np.float16),
            np.cumsum([len(row.features) for row in rows]),
            attributes=np.array(attributes, str),
            **{
                name: np.array([getattr(row, name) for row in rows])
                for name in ValidationRow._fields[1:]
            },
        )

    @classmethod
    def load(cls, path: Path) -> "Validation":
        return cls(**np.load(path))

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, row: int) -> Floats:
        return self.features[self.ends[row - 1] if row else 0 : self.ends[row]].astype(np.float32)

    @property
    def is_labelled(self) -> np.ndarray:
        return self.truth != UNLABELLED

    @property
    def is_scored(self) -> np.ndarray:
        """The labelled rows of emotional corpora, or all labelled rows if there are no others."""
        emotional: np.ndarray = self.is_labelled & ~self.is_ordinary
        return emotional if emotional.any() else self.is_labelled

    def compute_accuracies(self, logits: np.ndarray) -> dict[str, float]:
        """Return unweighted accuracy by `corpus/condition`."""
        results = {}
        for corpus, condition in sorted(set(zip(self.corpus, self.condition, strict=True))):
            rows = (self.corpus == corpus) & (self.condition == condition)
            rows &= self.is_labelled
            if not rows.any():
                continue
            truth = self.truth[rows]
            predicted = metrics.predict_among_present(logits[rows], truth)
            confusion = metrics.compute_confusion_matrix(truth, predicted, logits.shape[1])
            results[f"{corpus}/{condition}"] = round(
                metrics.compute_unweighted_accuracy(confusion), 2
            )
        return results

    def compute_concordances(self, predicted: np.ndarray) -> dict[str, float]:
        """Return the CCC by `condition/attribute`."""
        results = {}
        for column, name in enumerate(self.attributes):
            is_rated = ~np.isnan(self.ratings[:, column])
            for condition in dict.fromkeys(self.condition[is_rated]):
                rows = is_rated & (self.condition == condition)
                value = metrics.compute_concordance(
                    self.ratings[rows, column], predicted[rows, column]
                )
                results[f"{condition}/{name}"] = round(value, 4)
        return results

    def compute_accuracy(self, logits: np.ndarray) -> float | None:
        """Return the mean of the accuracies on emotional corpora, weighted by clips.

        With equal weights, the sampling noise of one small corpus would dominate.
        """
        names = zip(self.corpus[self.is_scored], self.condition[self.is_scored], strict=True)
        accuracies = self.compute_accuracies(logits)
        return _compute_mean([accuracies[f"{corpus}/{condition}"] for corpus, condition in names])

    def compute_concordance(self, predicted: np.ndarray) -> float | None:
        return _compute_mean(list(self.compute_concordances(predicted).values()))

    def compute_score(self, pooled: Pooled) -> float:
        """Return what selects checkpoints: the accuracy, the CCC in percent, or their mean."""
        concordance = self.compute_concordance(pooled.attributes)
        parts = self.compute_accuracy(pooled.logits), concordance and 100 * concordance
        return float(np.mean([part for part in parts if part is not None]))


def _compute_mean(values: list[float]) -> float | None:
    return float(np.mean(values)) if values else None


def compute_clip_features(recipe: Recipe, samples: Floats) -> Floats:
    """Return the features of a whole clip, as the runtime computes them."""
    spectra, trim = recipe.front_end.analyse(samples), not recipe.kind.has_vad
    return recipe.front_end.normalise(prepare_network_input(spectra, recipe.min_frames, trim))


def build_validation(
    recipe: Recipe,
    dataset: Dataset,
    noise_kinds: list[list[CachedAudio]],
    to_input: Callable[[Floats], Floats] | None = None,
) -> Validation:
    """Build rows of `to_input`, by default `compute_clip_features`, from seeded augmentation."""
    to_input = to_input or functools.partial(compute_clip_features, recipe)
    rng = np.random.default_rng(recipe.seed)
    conditions = (
        ["clean", "noisy", "room"] if recipe.augmentation.room_share else ["clean", "noisy"]
    )
    emotional = {c.corpus for c in dataset.training + dataset.validation if c.label != "neutral"}
    label_indices = {label: index for index, label in enumerate(dataset.labels)}
    speaker_count = len({clip.speaker_id for clip in dataset.validation})
    max_per_speaker = max(_MIN_SPEAKER_LIMIT, _MAX_CLIPS_PER_CORPUS // speaker_count)
    min_snr_db, rows = min(recipe.augmentation.snr_db), []
    for corpus, clips in group_by_corpus(dataset.validation).items():
        ratings, is_ordinary = standardize_ratings(clips, dataset.scales), corpus not in emotional
        for index in _sample_clips(clips, max_per_speaker, rng):
            max_samples = _ORDINARY_SAMPLES if is_ordinary else _MAX_SAMPLES
            clean = CachedAudio.from_source(clips[index]).read(0, max_samples)
            if is_ordinary and rng.random() < _PHRASE_PROBABILITY:
                clean = np.pad(cut_phrase(clean, rng), _MARGIN_SAMPLES)
            if recipe.kind.reads_stem:  # The runtime gives the stem the speech alone.
                clean = _trim_with_margins(clean)
            truth = label_indices.get(clips[index].label, UNLABELLED)
            for condition in conditions:
                degraded = _degrade(clean, condition, min_snr_db, noise_kinds, rng)
                features = to_input(degraded).astype(np.float16)
                rows.append(
                    ValidationRow(features, corpus, condition, truth, ratings[index], is_ordinary)
                )
    return Validation.from_rows(rows, list(dataset.scales))


def cut_phrase(samples: Floats, rng: np.random.Generator) -> Floats:
    """Return the first word or two. Much speech at home is that short, and its scores vary more."""
    return trim_silence(samples)[: round(rng.uniform(*_PHRASE_S) * SAMPLE_RATE_HZ)]


def _trim_with_margins(samples: Floats) -> Floats:
    span, margin = find_active_span(compute_step_power(samples)), _MARGIN_SAMPLES
    return samples[max(0, span.start * STEP_SAMPLES - margin) : span.stop * STEP_SAMPLES + margin]


def _sample_clips(clips: list[Clip], max_per_speaker: int, rng: np.random.Generator) -> list[int]:
    """Return the indices of random clips, with at most `max_per_speaker` of each speaker."""
    counts: Counter[str] = Counter()
    indices = []
    for index in rng.permutation(len(clips)).tolist():
        counts[clips[index].speaker_id] += 1
        if counts[clips[index].speaker_id] <= max_per_speaker:
            indices.append(index)
    return indices[:_MAX_CLIPS_PER_CORPUS]


def _degrade(
    speech: Floats,
    condition: str,
    min_snr_db: float,
    noise_kinds: list[list[CachedAudio]],
    rng: np.random.Generator,
) -> Floats:
    if condition == "clean":
        return speech
    if condition == "room":
        speech = noise.reverberate(speech, get_room_response(int(rng.choice(_ROOMS))))
    kind = rng.integers(len(noise_kinds) + 1)
    snr_db = min_snr_db + _SNR_ABOVE_MIN_DB[condition]
    if kind == len(noise_kinds):
        return noise.mix(speech, noise.generate_white_noise(len(speech), rng), snr_db)
    return noise.mix(speech, noises.draw_recorded(noise_kinds[kind], len(speech), rng), snr_db)
