"""Computing the study's metrics, in percent, from the folds' confusion matrices."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from edge_ser.evaluation import metrics
from edge_ser_train.studies.noise.fold import FoldResult, TestResult
from edge_ser_train.studies.noise.plan import Conditions, Experiment, Plan
from edge_ser_train.studies.noise.published import WPCC_LOWEST_SNR_DB
from edge_ser_train.studies.noise.search import Trial

CHOSEN_ON_TEST = (
    "-chosen-on-test"  # The suffix of a row whose checkpoint is chosen on the test fold.
)
CLEAN = "clean"

Metrics = dict[str, float]


@dataclass(frozen=True)
class ResultRow:
    """A variant on a corpus under a protocol, with its folds' test clips taken together."""

    corpus: str
    protocol: str
    variant: str
    clean_accuracy: float
    noisy_accuracy: float
    clean_f1: float
    noisy_f1: float
    spread: Metrics  # The standard deviation over folds, if there are several.
    folds: int
    corpus_folds: int
    clips: int
    steps: int
    batch_size: int
    window_ms: float
    kept_steps: list[int]
    precisions: list[str]
    f1_by_snr: Metrics
    f1_by_noise: Metrics
    f1_by_emotion: Metrics
    white_accuracy_by_snr: Metrics
    by_fold: dict[int, Metrics]
    trials: dict[int, list[Trial]]
    attention_maps_npz: bytes | None


@dataclass(frozen=True)
class Results:
    """The study's metrics, as they are saved."""

    conditions: Conditions
    rows: list[ResultRow]
    not_run: list[str]
    restarted: list[str]  # With another seed, since validation was at chance.
    core_hours: float  # Of the finished folds, without pretraining.

    def find_row(
        self, variant: str, corpus: str = "emodb", protocol: str = "random"
    ) -> ResultRow | None:
        """Return the row of a variant, if any of its folds is finished."""
        rows = (row for row in self.rows if (row.corpus, row.protocol) == (corpus, protocol))
        return next((row for row in rows if row.variant == variant), None)


def select_shared_folds(rows: list[ResultRow], metric: str) -> np.ndarray:
    """Return a metric shaped `(rows, folds)`, for the folds that all rows have."""
    fold_sets = [{fold for fold, values in row.by_fold.items() if metric in values} for row in rows]
    folds = sorted(set.intersection(*fold_sets))
    return np.array([[row.by_fold[fold][metric] for fold in folds] for row in rows])


def collect_results(plan: Plan, finished: dict[str, Any]) -> Results:
    """Pool the finished jobs, given by name, into rows."""
    results = {name: msgspec.convert(result, FoldResult) for name, result in finished.items()}
    groups: dict[tuple[str, ...], list[Experiment]] = defaultdict(list)
    for item in plan.list_experiments():
        if item.name in results:
            groups[item.corpus, item.protocol, item.variant.name].append(item)
    rows = []
    for (*_, name), experiments in groups.items():
        folds = {item.fold: results[item.name] for item in experiments}
        rows.append(_build_row(plan, experiments[0], name, folds))
        test_selected = {
            number: FoldResult(fold.chosen_on_test, None, None, [], 0)
            for number, fold in folds.items()
            if fold.chosen_on_test
        }
        if test_selected:
            rows.append(_build_row(plan, experiments[0], name + CHOSEN_ON_TEST, test_selected))
    not_run = [item.name for item in plan.list_experiments() if item.name not in results]
    core_hours = round(sum(result.cpu_s for result in results.values()) / 3600, 2)
    restarted = [name for name, result in results.items() if result.restarts]
    return Results(plan.conditions, rows, not_run, restarted, core_hours)


def _build_row(
    plan: Plan, experiment: Experiment, name: str, folds: dict[int, FoldResult]
) -> ResultRow:
    corpus, recipe = plan.corpora[experiment.corpus], experiment.recipe
    tests = [fold.chosen_on_validation for fold in folds.values()]
    pooled = _Scores(plan.conditions, tests)
    by_fold = {
        number: _Scores(plan.conditions, [fold.chosen_on_validation]).compute_metrics()
        | _round_metrics(fold.attention.figures if fold.attention else {})
        for number, fold in folds.items()
    }
    summary = pooled.compute_summary()
    spread = {
        key: np.std([values[key] for values in by_fold.values()], ddof=1)
        for key in (summary if len(folds) > 1 else ())
    }
    maps = (fold.attention.maps_npz for fold in folds.values() if fold.attention)
    return ResultRow(
        corpus=experiment.corpus,
        protocol=experiment.protocol,
        variant=name,
        **summary,
        spread=_round_metrics(spread),
        folds=len(folds),
        corpus_folds=corpus.count_folds(experiment.protocol),
        clips=pooled.clips,
        steps=recipe.fitting.steps,
        batch_size=recipe.fitting.batch_size,
        window_ms=recipe.front_end.window_ms,
        kept_steps=[test.step for test in tests],
        precisions=[test.precision for test in tests],
        f1_by_snr=pooled.compute_f1_by_snr(),
        f1_by_noise=pooled.compute_f1_by_noise(),
        f1_by_emotion=pooled.compute_f1_by_emotion(corpus.emotions),
        white_accuracy_by_snr=pooled.compute_white_accuracy_by_snr(),
        by_fold=by_fold,
        trials={number: fold.trials for number, fold in folds.items() if fold.trials},
        attention_maps_npz=next(filter(None, maps), None),
    )


class _Scores:
    """Metrics shaped `(noises, levels)`. Level 0 is clean speech, which the paper averages in."""

    def __init__(self, conditions: Conditions, tests: list[TestResult]) -> None:
        self._conditions, self._averaged = conditions, slice(len(conditions.noises))
        self._levels = [CLEAN, *map(str, conditions.snrs_db)]
        confusions = np.sum([test.confusions for test in tests], axis=0)
        noisy = np.arange(1, len(confusions)).reshape(len(conditions.kinds), -1)
        indices = np.insert(noisy, 0, 0, axis=1)
        self.clips = int(confusions[0].sum())
        self._is_present = confusions[0].sum(axis=1) > 0
        self._accuracy = np.array([metrics.compute_accuracy(item) for item in confusions])[indices]
        self._emotion_f1 = np.array([metrics.compute_f1_per_class(item) for item in confusions])[
            indices
        ]
        self._f1 = self._emotion_f1[..., self._is_present].mean(axis=-1)

    def compute_summary(self) -> dict[str, Any]:
        return _round_metrics(
            {
                "clean_accuracy": self._accuracy[0, 0],
                "noisy_accuracy": self._accuracy[self._averaged].mean(),
                "clean_f1": self._f1[0, 0],
                "noisy_f1": self._f1[self._averaged].mean(),
            }
        )

    def compute_metrics(self) -> Metrics:
        """Return the summary, and the other metrics that the paper's claims need."""
        values, by_noise = self.compute_summary(), self.compute_f1_by_noise()
        if white := self.compute_white_accuracy_by_snr():
            levels = (k for k in white if k == CLEAN or int(k) >= WPCC_LOWEST_SNR_DB)
            values["white_accuracy"] = np.mean([white[level] for level in levels])
        whistle_f1 = by_noise.pop("synthetic_whistle", None)
        if whistle_f1 is not None and by_noise:
            values["f1_above_whistle"] = min(by_noise.values()) - whistle_f1
        return _round_metrics(values)

    def compute_f1_by_snr(self) -> Metrics:
        return _round_metrics(
            dict(zip(self._levels, self._f1[self._averaged].mean(axis=0), strict=True))
        )

    def compute_f1_by_noise(self) -> Metrics:
        return _round_metrics(dict(zip(self._conditions.kinds, self._f1.mean(axis=1), strict=True)))

    def compute_f1_by_emotion(self, emotions: tuple[str, ...]) -> Metrics:
        f1 = self._emotion_f1[self._averaged].mean(axis=(0, 1))
        return _round_metrics(
            {emotions[index]: f1[index] for index in np.flatnonzero(self._is_present)}
        )

    def compute_white_accuracy_by_snr(self) -> Metrics:
        if "white" not in self._conditions.kinds:
            return {}
        accuracies = self._accuracy[self._conditions.kinds.index("white")]
        return _round_metrics(dict(zip(self._levels, accuracies, strict=True)))


def _round_metrics(values: dict[str, Any]) -> Metrics:
    return {name: round(float(value), 2) for name, value in values.items()}
