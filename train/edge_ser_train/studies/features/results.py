"""The study's findings, as they are saved."""

import statistics
from dataclasses import dataclass

from edge_ser_train.studies.features.plan import NOISY, TEST_CONDITIONS, Plan
from edge_ser_train.studies.features.selection import ALL, RANDOM, SELECTIONS, Findings, Scores
from edge_ser_train.studies.features.study_data import StudyData
from edge_ser_train.studies.features.trials import Trial

# A selection matches all bands if it loses at most MATCH_POINTS and saves MIN_SAVING.
MATCH_POINTS, MIN_SAVING = 0.5, 0.1
BETTER, CHEAPER = "better", "as good for less"


@dataclass(frozen=True)
class DataSummary:
    """What a run was trained and tested on."""

    corpora: list[str]
    attributes_are_derived: bool
    clips: dict[str, int]
    emotions: tuple[str, ...]
    noise_recordings: dict[str, dict[str, int]]

    @classmethod
    def from_data(cls, study_data: StudyData) -> "DataSummary":
        training, development = study_data.dataset.training, study_data.dataset.validation
        parts = {"training": training, "development": development, "test": study_data.test}
        radios = {"development": study_data.radio, "test": study_data.test_radio}
        return cls(
            sorted({clip.corpus for clip in training}),
            training[0].attributes_are_derived,
            {name: len(clips) for name, clips in parts.items()},
            study_data.dataset.labels,
            {part: {"talk": len(r.speech), "music": len(r.music)} for part, r in radios.items()},
        )


@dataclass(frozen=True)
class Results:
    """The findings of a run with one test set."""

    data: DataSummary
    plan: Plan
    rows: list[dict[str, str | float]]  # The test CCCs of `descriptors`, over the seeds.
    descriptors: dict[str, Findings]  # By attribute.
    trained_longer: dict[str, dict[str, Scores]]  # By attribute and selection.
    bands: Findings | None
    trials: dict[str, list[Trial]]  # By selection of bands.


@dataclass(frozen=True)
class Comparison:
    """A selection of bands against all of them, in the `edge` network."""

    noisy_gains: list[float]  # In points of accuracy, for each seed.
    cost_ratio: float

    @classmethod
    def from_trials(cls, trials: dict[str, list[Trial]], selection: str) -> "Comparison":
        pairs = list(zip(trials[selection], trials[ALL], strict=True))
        return cls(
            [selected.in_noise - baseline_trial.in_noise for selected, baseline_trial in pairs],
            trials[selection][0].multiply_adds_per_s / trials[ALL][0].multiply_adds_per_s,
        )

    @property
    def verdict(self) -> str:
        gain = statistics.mean(self.noisy_gains)
        if min(self.noisy_gains) > 0 and gain > MATCH_POINTS:
            return BETTER
        if gain < -MATCH_POINTS:
            return "worse"
        return CHEAPER if self.cost_ratio <= 1 - MIN_SAVING else "no clear gain"


def find_improved_attributes(descriptors: dict[str, Findings]) -> list[str]:
    """Return the attributes whose best ranking beats both baselines by two standard deviations."""

    def beats(findings: Findings, baseline: str) -> bool:
        selected, other = (
            findings.get_scores(name, "test", NOISY) for name in (findings.best_ranking, baseline)
        )
        margin = 2 * max(compute_deviation(selected), compute_deviation(other))
        return 0 < margin < statistics.mean(selected) - statistics.mean(other)

    return [
        name
        for name, findings in descriptors.items()
        if beats(findings, ALL) and beats(findings, RANDOM)
    ]


def find_winning_selections(trials: dict[str, list[Trial]]) -> list[str]:
    """Return the selections that beat all bands, or match them at less cost."""
    return [
        name for name in trials if Comparison.from_trials(trials, name).verdict in (BETTER, CHEAPER)
    ]


def compute_deviation(values: list[float]) -> float:
    """Return the sample standard deviation; 0 for a single value."""
    return statistics.stdev(values) if len(values) > 1 else 0.0


def build_result_rows(descriptors: dict[str, Findings]) -> list[dict[str, str | float]]:
    """Return a row per selection and condition, with each attribute's mean test CCC."""
    rows = []
    for selection in SELECTIONS if descriptors else ():
        for condition in TEST_CONDITIONS:
            row: dict[str, str | float] = {"selection": selection, "condition": condition}
            for name, findings in descriptors.items():
                values = findings.get_scores(selection, "test", condition)
                row[name] = round(statistics.mean(values), 4)
                row[f"{name}_deviation"] = round(compute_deviation(values), 4)
            rows.append(row)
    return rows
