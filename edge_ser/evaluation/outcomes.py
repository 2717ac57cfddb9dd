"""A recognizer's predictions under one condition, and the metrics computed from them."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edge_ser.data import Clip
from edge_ser.evaluation import bootstrap, metrics
from edge_ser.inference.prediction import NO_SPEECH, UNCERTAIN

CORRELATIONS = {
    "pearson": metrics.compute_pearson_per_row,
    "ccc": metrics.compute_concordance_per_row,
}
LABEL_ACCURACY_NAMES = "label_accuracy", "label_unweighted_accuracy"
_NEUTRAL = "neutral"


@dataclass(frozen=True)
class Outcomes:
    """A recognizer's prediction for each clip, under one condition."""

    noise: str
    snr_db: float | None
    labels: tuple[str, ...]
    clips: list[Clip]
    scores: np.ndarray  # Shaped `(clips, labels)`.
    reported_labels: list[str]  # Each `Prediction.label`, which may be UNCERTAIN or NO_SPEECH.
    latencies_ms: np.ndarray
    attributes: dict[str, np.ndarray] = field(default_factory=dict)

    @functools.cached_property
    def labelled_rows(self) -> list[int]:
        """The indices of the clips in `truth` and `predicted`. The others have only ratings."""
        return [row for row, clip in enumerate(self.clips) if clip.label in self.labels]

    @functools.cached_property
    def truth(self) -> np.ndarray:
        """Each labelled clip's emotion, as an index into `labels`."""
        return np.array([self.labels.index(self.clips[row].label) for row in self.labelled_rows])

    @functools.cached_property
    def predicted(self) -> np.ndarray:
        """Each labelled clip's forced choice: the best-scoring emotion among those of the data."""
        return metrics.predict_among_present(self.scores[self.labelled_rows], self.truth)

    @functools.cached_property
    def reported(self) -> np.ndarray:
        """Each labelled clip's reported label as an index; `len(labels)` if it is no emotion."""
        indices = {label: index for index, label in enumerate(self.labels)}
        labels = (self.reported_labels[row] for row in self.labelled_rows)
        return np.array([indices.get(label, len(indices)) for label in labels], int)

    @property
    def confusion(self) -> np.ndarray:
        """The confusion matrix of `truth` and `predicted`."""
        return metrics.compute_confusion_matrix(self.truth, self.predicted, len(self.labels))

    @property
    def rated_attributes(self) -> list[str]:
        """The recognizer's attributes for which at least two clips are rated."""
        return [name for name in self.attributes if len(self.get_ratings(name)[0]) > 1]

    def get_ratings(self, attribute: str) -> tuple[list[int], np.ndarray]:
        """Return the indices of the clips that are rated for `attribute`, and their ratings."""
        rows = [row for row, clip in enumerate(self.clips) if attribute in clip.attributes]
        return rows, np.array([self.clips[row].attributes[attribute] for row in rows])

    def compute_correlations(self, kind: str) -> dict[str, float]:
        """Return each attribute's "pearson" or "ccc", over the clips that are rated for it."""
        correlations = {}
        for name in self.rated_attributes:
            rows, ratings = self.get_ratings(name)
            correlation = CORRELATIONS[kind](ratings, self.attributes[name][rows])
            correlations[name] = round(float(correlation), 4)
        return correlations

    def compute_metrics(self) -> dict[str, Any]:
        """Return the condition and its metrics, under the keys that docs/evaluation.md lists."""
        row: dict[str, Any] = {
            "noise": self.noise,
            "snr_db": self.snr_db,
            "clips": len(self.clips),
            **dict.fromkeys((*LABEL_ACCURACY_NAMES, "emotions_named", "neutral_left_alone")),
            "uncertain": _to_percent(np.equal(self.reported_labels, UNCERTAIN)),
            "no_speech": _to_percent(np.equal(self.reported_labels, NO_SPEECH)),
            **dict.fromkeys(metrics.ACCURACY_NAMES),
            "latency_ms": round(float(np.median(self.latencies_ms)), 3),
            "latency_p95_ms": round(float(np.percentile(self.latencies_ms, 95)), 3),
            "f1": {},
            **{kind: self.compute_correlations(kind) for kind in CORRELATIONS},
        }
        if self.labelled_rows:
            row |= self._compute_label_metrics() | self._compute_forced_choice_metrics()
        return row

    def compute_speaker_metrics(self) -> dict[str, dict[str, Any]]:
        """Return the metrics of each known speaker's labelled clips, by speaker name."""
        speakers = np.array([self.clips[row].speaker for row in self.labelled_rows])
        is_uncertain = np.equal(self.reported_labels, UNCERTAIN)[self.labelled_rows]
        rows = {}
        for speaker in sorted(set(speakers.tolist()) - {""}):
            mask = speakers == speaker
            rows[speaker] = {
                "clips": int(mask.sum()),
                "label_accuracy": _to_percent(self.reported[mask] == self.truth[mask]),
                "uncertain": _to_percent(is_uncertain[mask]),
                "accuracy": _to_percent(self.predicted[mask] == self.truth[mask]),
            }
        return rows

    def iter_clip_rows(self) -> Iterator[dict[str, Any]]:
        """Yield a row for each clip: its truth, forced choice, label, scores and attributes."""
        has_segments = any(clip.is_segment for clip in self.clips)
        choices = {row: self.labels[self.predicted[n]] for n, row in enumerate(self.labelled_rows)}
        for row, clip in enumerate(self.clips):
            yield {
                "file": str(clip.path),
                **({"start_s": clip.start_s, "end_s": clip.end_s} if has_segments else {}),
                "speaker": clip.speaker,
                "noise": self.noise,
                "snr_db": self.snr_db,
                "truth": clip.label,
                "chosen": choices.get(row),
                "label": self.reported_labels[row],
                "latency_ms": round(float(self.latencies_ms[row]), 3),
                **dict(zip(self.labels, self.scores[row].round(5).tolist(), strict=True)),
                **{name: round(float(values[row]), 5) for name, values in self.attributes.items()},
                **{f"true_{name}": clip.attributes.get(name) for name in self.attributes},
            }

    def _compute_label_metrics(self) -> dict[str, float | None]:
        is_correct = self.reported == self.truth
        recalls = {self.labels[n]: is_correct[self.truth == n].mean() for n in set(self.truth)}
        is_neutral = np.take(self.labels, self.truth) == _NEUTRAL
        has_no_emotion = np.take((*self.labels, _NEUTRAL), self.reported) == _NEUTRAL
        return {
            "label_accuracy": _to_percent(is_correct),
            "label_unweighted_accuracy": _to_percent(list(recalls.values())),
            "emotions_named": _to_percent([r for name, r in recalls.items() if name != _NEUTRAL]),
            "neutral_left_alone": _to_percent(has_no_emotion[is_neutral]),
        }

    def _compute_forced_choice_metrics(self) -> dict[str, Any]:
        accuracies = metrics.compute_accuracies(self.confusion).round(2).tolist()
        f1 = metrics.compute_f1_per_class(self.confusion).round(2).tolist()
        return {
            **dict(zip(metrics.ACCURACY_NAMES, accuracies, strict=True)),
            "f1": {self.labels[index]: f1[index] for index in np.unique(self.truth)},
        }


def compute_intervals(conditions: Sequence[Outcomes]) -> list[dict[str, Any]]:
    """Return the 95% intervals of each condition's accuracies and correlations.

    Args:
        conditions: The outcomes of one evaluation, which share their clips.

    Returns:
        For each condition, `[lower, upper]` under the keys of `Outcomes.compute_metrics`.
    """
    first, names = conditions[0], (*LABEL_ACCURACY_NAMES, *metrics.ACCURACY_NAMES)
    rows: list[dict[str, Any]] = [dict.fromkeys(names) for _ in conditions]
    if first.labelled_rows:
        for row, bounds in zip(rows, _compute_accuracy_intervals(conditions), strict=True):
            row |= zip(names, bounds, strict=True)
    for kind in CORRELATIONS:
        intervals = {
            name: _compute_correlation_intervals(conditions, kind, name)
            for name in first.rated_attributes
        }
        for index, row in enumerate(rows):
            row[kind] = {name: bounds[index] for name, bounds in intervals.items()}
    return rows


def _compute_accuracy_intervals(conditions: Sequence[Outcomes]) -> list[list[list[float]]]:
    first = conditions[0]
    choices = np.array([[c.reported for c in conditions], [c.predicted for c in conditions]])

    def compute_accuracies(rows: np.ndarray) -> np.ndarray:
        confusions = metrics.compute_confusion_matrix(
            first.truth[rows], choices[..., rows], len(first.labels) + 1
        )
        by_label, forced = metrics.compute_accuracies(confusions)
        return np.hstack([by_label[:, : len(LABEL_ACCURACY_NAMES)], forced])

    speakers = [first.clips[row].speaker_id for row in first.labelled_rows]
    return bootstrap.compute_interval(compute_accuracies, speakers).round(2).tolist()


def _compute_correlation_intervals(
    conditions: Sequence[Outcomes], kind: str, attribute: str
) -> list[list[float]]:
    rated_rows, ratings = conditions[0].get_ratings(attribute)
    predicted = np.stack([condition.attributes[attribute][rated_rows] for condition in conditions])
    bounds = bootstrap.compute_interval(
        lambda rows: CORRELATIONS[kind](ratings[rows], predicted[:, rows]),
        [conditions[0].clips[row].speaker_id for row in rated_rows],
    )
    return bounds.round(4).tolist()


def _to_percent(fractions: Sequence[float] | np.ndarray) -> float | None:
    return round(100 * float(np.mean(fractions)), 2) if len(fractions) else None
