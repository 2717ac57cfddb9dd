"""Speaker cross-validation of the descriptor study, for a corpus too small for one test set."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_ser.data.seen import find_seen
from edge_ser.errors import EdgeSerError
from edge_ser.evaluation import metrics
from edge_ser.evaluation.evaluator import evaluate
from edge_ser.evaluation.noise import NoiseSource
from edge_ser.recognizer import Recognizer
from edge_ser_train.studies.features.plan import NOISY, SELECTION_SNR_DB, Plan, format_condition
from edge_ser_train.studies.features.results import DataSummary
from edge_ser_train.studies.features.selection import ALL, RANDOM, Findings, Scores
from edge_ser_train.studies.features.study_data import StudyData

BEST = "best"  # A pseudo-selection: each fold's own best ranking.


@dataclass(frozen=True)
class Fold:
    """One run of the method, with one fold of the speakers as the test set."""

    data: DataSummary
    test_speakers: list[str]
    descriptors: dict[str, Findings]  # By attribute.


@dataclass(frozen=True)
class Reference:
    """A trained model's CCCs on the same test clips, in the same noise."""

    name: str
    model_id: str
    folds: list[dict[str, Scores]]  # By attribute.


@dataclass(frozen=True)
class CrossValidation:
    """The findings of every fold, as they are saved."""

    plan: Plan
    folds: list[Fold]
    references: list[Reference]

    @property
    def attributes(self) -> list[str]:
        """The attributes that every fold has."""
        names = self.folds[0].descriptors
        return [name for name in names if all(name in fold.descriptors for fold in self.folds)]

    def get_scores(self, attribute: str, selection: str, condition: str) -> list[float]:
        """Return each fold's test CCC, averaged over the seeds."""
        return [
            statistics.mean(
                findings.get_scores(
                    findings.best_ranking if selection == BEST else selection, "test", condition
                )
            )
            for findings in (fold.descriptors[attribute] for fold in self.folds)
        ]

    def compute_gains(self, attribute: str, baseline: str) -> list[float]:
        """Return each fold's CCC gain in noise of the best ranking over `baseline`."""
        best, other = (self.get_scores(attribute, name, NOISY) for name in (BEST, baseline))
        return [score - base for score, base in zip(best, other, strict=True)]

    def find_improved_attributes(self) -> list[str]:
        """Return the attributes whose best ranking beats both baselines in every fold."""
        return [
            name
            for name in self.attributes
            if min(self.compute_gains(name, ALL) + self.compute_gains(name, RANDOM)) > 0
        ]

    @property
    def rows(self) -> list[dict[str, str | float]]:
        """A row for each selection: every attribute's test CCC in noise, over the folds."""
        return [
            {"selection": selection, "condition": NOISY}
            | {
                name: round(statistics.mean(self.get_scores(name, selection, NOISY)), 4)
                for name in self.attributes
            }
            for selection in (BEST, RANDOM, ALL)
        ]


def score_reference(name: str, fold_data: Sequence[StudyData]) -> Reference:
    """Score a model, given by name or path, on each fold's unseen test speakers.

    Its range of each attribute is mapped linearly onto the range of the fold's training ratings.

    Raises:
        EdgeSerError: The model gives no attributes, or was trained on all of a fold's speakers.
    """
    recognizer = Recognizer(name)
    metadata = recognizer.model.metadata
    if not metadata.attributes:
        raise EdgeSerError(f"--compare: {name} gives no arousal, valence or dominance")
    folds = [_score_fold(recognizer, study_data) for study_data in fold_data]
    return Reference(name, recognizer.model.id, folds)


def _score_fold(recognizer: Recognizer, study_data: StudyData) -> dict[str, Scores]:
    metadata = recognizer.model.metadata
    sources: dict[str, NoiseSource] = {"radio": study_data.test_radio}
    scores: dict[str, Scores] = {}
    is_seen = find_seen(study_data.test, metadata.seen_speakers, metadata.seen_clips)
    unseen = [clip for clip, seen in zip(study_data.test, is_seen, strict=True) if not seen]
    if not unseen:
        raise EdgeSerError("--compare: the model was trained on these speakers; use another")
    for outcomes in evaluate(recognizer, unseen, sources, [SELECTION_SNR_DB]):
        condition = format_condition(None if outcomes.snr_db is None else SELECTION_SNR_DB)
        for name, model_scale in zip(metadata.attributes, metadata.attribute_scales, strict=True):
            rows, ratings = outcomes.get_ratings(name)
            if rows and (data_scale := study_data.dataset.scales.get(name)):
                ranges = (
                    (model_scale.lowest, model_scale.highest),
                    (data_scale.lowest, data_scale.highest),
                )
                predicted = np.interp(outcomes.attributes[name][rows], *ranges)
                ccc = metrics.compute_concordance(ratings, predicted)
                scores.setdefault(name, {})[condition] = round(ccc, 4)
    return scores
