"""The method's models as grid jobs."""

import functools
import zlib
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import msgspec

from edge_ser_train.recipe import Recipe
from edge_ser_train.studies.features.feature_sets import FeatureSet
from edge_ser_train.studies.features.plan import LONGER_FACTOR, Plan, SmallModel
from edge_ser_train.studies.features.selection import (
    ALL,
    RANDOM,
    Findings,
    ModelSpec,
    Outcome,
    Scores,
    select_features,
)
from edge_ser_train.studies.features.study_data import StudyData
from edge_ser_train.studies.features.tables import Tables
from edge_ser_train.studies.features.trials import Trial, create_trial_recipe, run_trial
from edge_ser_train.studies.grid import Grid, Job, omit_defaults


@dataclass(frozen=True)
class Study:
    """A plan, with the data and the grid to run it on."""

    plan: Plan
    study_data: StudyData
    grid: Grid
    tables_directory: Path

    def select_features(self, features: FeatureSet, target: str) -> Findings:
        """Run the method on a feature set, for an attribute or for the emotions."""
        measure = functools.partial(self._run_models, features, self.plan.model)
        return select_features(list(features.columns), target, self.plan, measure)

    def train_longer(
        self, features: FeatureSet, target: str, findings: Findings
    ) -> dict[str, Scores]:
        """Return development scores of the best ranking and of all features, with more steps."""
        settings = replace(self.plan.model, steps=LONGER_FACTOR * self.plan.model.steps)
        selections, unused_seed = (findings.best_ranking, ALL), self.plan.seeds + 1
        specs = {
            name: ModelSpec(target, tuple(findings.chosen[name]), unused_seed)
            for name in selections
        }
        outcomes = self._run_models(features, settings, list(specs.values()))
        return {name: outcomes[spec]["development"] for name, spec in specs.items()}

    def run_band_trials(
        self, chosen: dict[str, list[str]], base: Recipe, noise: list[Path]
    ) -> dict[str, list[Trial]]:
        """Return one trial per seed, by selection. Selections of equal bands share trials."""
        clips = self.study_data.dataset.training + self.study_data.dataset.validation
        noise = [directory.resolve() for directory in noise]
        inputs = self.study_data.fingerprint, [directory.name for directory in noise]
        names: dict[str, list[str]] = {name: [] for name in chosen if name != RANDOM}
        jobs = {}
        for seed in range(1, self.plan.trial_seeds + 1):
            for selection in names:
                recipe = create_trial_recipe(base, chosen[selection], self.plan.trial_steps, seed)
                name = f"trials/{_format_model_name(sorted(chosen[selection]), seed)}"
                function = functools.partial(run_trial, recipe, clips, noise)
                jobs[name] = Job(name, (omit_defaults(recipe), inputs), function)
                names[selection].append(name)
        trials = msgspec.convert(self.grid.run(list(jobs.values())), dict[str, Trial])
        return {
            selection: [trials[name] for name in job_names]
            for selection, job_names in names.items()
        }

    def _run_models(
        self, features: FeatureSet, settings: SmallModel, specs: list[ModelSpec]
    ) -> dict[ModelSpec, Outcome]:
        key = f"{features.name}-{_compute_digest((features.settings, self.study_data.fingerprint))}"
        tables = Tables(self.tables_directory.resolve() / key, features, self.study_data)
        jobs = {spec: _create_job(tables, settings, spec) for spec in specs}
        if not all(map(self.grid.is_finished, jobs.values())):
            tables.prepare(with_test=any(spec.is_final for spec in specs))
        outcomes = self.grid.run(list(jobs.values()))
        return {spec: outcomes[job.name] for spec, job in jobs.items()}


def _create_job(tables: Tables, settings: SmallModel, spec: ModelSpec) -> Job:
    features = tables.features
    columns = [column for name in spec.features for column in features.columns[name]]
    return Job(
        f"{features.name}/{spec.target}/{_format_model_name(list(spec.features), spec.seed)}",
        (tables.directory.name, spec, asdict(settings)),
        functools.partial(_train_small_model, tables.directory, columns, spec, settings),
    )


def _train_small_model(
    tables: Path, columns: list[int], spec: ModelSpec, settings: SmallModel, _directory: Path
) -> Outcome:
    # A lazy import, since Keras takes seconds to load and a finished study does not need it.
    from edge_ser_train.studies.features.small_model import train_and_score

    return train_and_score(tables, columns, spec, settings)


def _format_model_name(features: list[str], seed: int) -> str:
    return f"{len(features)}-features-{_compute_digest(features)}-seed{seed}"


def _compute_digest(content: object) -> str:
    return f"{zlib.crc32(repr(content).encode()):08x}"
