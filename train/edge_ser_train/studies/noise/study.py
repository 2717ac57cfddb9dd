"""Building the grid's jobs from a plan and the user's recordings."""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge_ser.data import Clip
from edge_ser.errors import EdgeSerError
from edge_ser.evaluation.evaluator import load_noise_sources
from edge_ser.evaluation.noise import find_noise_files
from edge_ser_train.recipe import Recipe
from edge_ser_train.studies.grid import Grid, Job, UnfinishedError, omit_defaults
from edge_ser_train.studies.noise import folds
from edge_ser_train.studies.noise.fold import Fold
from edge_ser_train.studies.noise.plan import Experiment, Plan, Variant, apply_changes
from edge_ser_train.studies.noise.pretraining import pretrain

_METHOD_VERSION = 2  # Increment it when a code change makes stored results incomparable.
_NO_NAMED_SPEAKERS: dict[str, Any] = {"test_speakers": {}, "validation_speakers": {}}


@dataclass(frozen=True)
class Study:
    """A plan, with the recordings to run it on."""

    plan: Plan
    clips: list[Clip]
    noise_directory: Path
    test_noise_directory: Path

    def validate_inputs(self, experiments: Sequence[Experiment]) -> None:
        """Raise `EdgeSerError` if a job would lack a corpus or a kind of noise."""
        for experiment in experiments:
            if missing := self._find_missing_corpora(experiment):
                raise EdgeSerError(
                    f"{experiment.name} needs the corpus {missing[0]}; "
                    "add it with --data, or choose other parts with --only"
                )
        if missing_kinds := set(self.plan.conditions.kinds) - set(
            load_noise_sources(self.test_noise_directory)
        ):
            raise EdgeSerError(
                f"{self.test_noise_directory}: has no noise of the kind {min(missing_kinds)}"
            )
        training_paths, test_paths = (
            {path.resolve() for paths in find_noise_files(directory).values() for path in paths}
            for directory in (self.noise_directory, self.test_noise_directory)
        )
        if shared := training_paths & test_paths:
            raise EdgeSerError(f"{min(shared)}: is in both --noise and --test-noise; separate them")

    def run(self, grid: Grid, experiments: Sequence[Experiment]) -> None:
        """Run the experiments. Pretraining goes first, in parallel with jobs that need none."""
        variants = {
            experiment.variant.name: experiment.variant for experiment in experiments
        }.values()
        pretraining_jobs = [
            self._create_pretraining_job(experiment)
            for experiment in variants
            if experiment.method.pretraining
        ]
        if not all(map(grid.is_finished, pretraining_jobs)):
            leading = itertools.takewhile(lambda e: not e.variant.method.pretraining, experiments)
            with contextlib.suppress(
                UnfinishedError
            ):  # The next `run` reports the unfinished jobs.
                grid.run([*pretraining_jobs, *map(self.create_job, leading)])
        weights = grid.load_results(pretraining_jobs)
        grid.run(
            [
                self.create_job(experiment, weights.get(_get_pretraining_name(experiment.variant)))
                for experiment in experiments
            ]
        )

    def load_results(self, grid: Grid) -> dict[str, Any]:
        """Return the stored results by name, of all experiments whose corpora are present."""
        runnable = [
            experiment
            for experiment in self.plan.list_experiments()
            if not self._find_missing_corpora(experiment)
        ]
        return grid.load_results([self.create_job(experiment) for experiment in runnable])

    def create_job(self, experiment: Experiment, pretrained: Any = None) -> Job:
        """Return an experiment's job. `pretrained` is the result of its pretraining, if any."""
        variant, corpus = experiment.variant, self.plan.corpora[experiment.corpus]
        corpus_clips = self._corpora[experiment.corpus]
        clips = folds.select_clips(experiment.corpus, corpus, corpus_clips)
        count = corpus.count_folds(experiment.protocol)
        fold_numbers = folds.assign_folds(clips, experiment.protocol, count)
        training_clips = [
            clip for clip, n in zip(clips, fold_numbers, strict=True) if n != experiment.fold
        ]
        test_clips = [
            clip for clip, n in zip(clips, fold_numbers, strict=True) if n == experiment.fold
        ]
        is_random = experiment.protocol == "random"
        if variant.trains_on_normal_intensity:
            held_out = set() if is_random else {clip.speaker for clip in test_clips}
            extra_clips = folds.select_untested_clips(experiment.corpus, corpus, corpus_clips)
            training_clips += [clip for clip in extra_clips if clip.speaker not in held_out]
        split = _NO_NAMED_SPEAKERS | {"by": "clip" if is_random else "speaker"}
        recipe = apply_changes(
            experiment.recipe, {"emotions": corpus.emotions, "split": split}, variant.name
        )
        method = dataclasses.replace(
            variant.method, also_chosen_on_test=variant.method.also_chosen_on_test and is_random
        )
        fold = Fold(
            recipe=recipe,
            method=method,
            training_clips=training_clips,
            test_clips=test_clips,
            conditions=self.plan.conditions,
            noise_directory=self.noise_directory,
            test_noise_directory=self.test_noise_directory,
            pretrained=pretrained,
            saves_maps=experiment.fold == 1,
        )
        settings = self._describe_training(recipe, training_clips) | {
            "method": method,
            "start": method.pretraining and self._create_pretraining_job(variant).key,
            "tested": _describe_clips(test_clips),
            "conditions": self.plan.conditions,
            "test_noise": self._noise_names[self.test_noise_directory],
        }
        return Job(experiment.name, settings, fold.run)

    def _create_pretraining_job(self, variant: Variant) -> Job:
        pretraining = variant.method.pretraining
        assert pretraining
        recipe = apply_changes(variant.recipe, pretraining.changes, variant.name)
        clips = [clip for name in pretraining.corpora for clip in self._corpora[name]]
        function = functools.partial(pretrain, recipe, clips, self.noise_directory)
        return Job(_get_pretraining_name(variant), self._describe_training(recipe, clips), function)

    def _describe_training(self, recipe: Recipe, clips: list[Clip]) -> dict[str, Any]:
        return {
            "version": _METHOD_VERSION,
            "recipe": omit_defaults(recipe),
            "clips": _describe_clips(clips),
            "noise": self._noise_names[self.noise_directory],
        }

    def _find_missing_corpora(self, experiment: Experiment) -> list[str]:
        pretraining = experiment.variant.method.pretraining
        needed = experiment.corpus, *(pretraining.corpora if pretraining else ())
        return [name for name in needed if name not in self._corpora]

    @functools.cached_property
    def _corpora(self) -> dict[str, list[Clip]]:
        return {
            name: folds.filter_corpus(name, self.clips) for name in {c.corpus for c in self.clips}
        }

    @functools.cached_property
    def _noise_names(self) -> dict[Path, dict[str, list[str]]]:
        return {
            directory: {
                kind: [p.stem for p in paths] for kind, paths in find_noise_files(directory).items()
            }
            for directory in (self.noise_directory, self.test_noise_directory)
        }


def _get_pretraining_name(variant: Variant) -> str:
    return f"pretraining/{variant.name}"


def _describe_clips(clips: list[Clip]) -> list[tuple[str, str]]:
    """Return stems and labels, since paths and formats differ between copies of a corpus."""
    return [(clip.path.stem, clip.label) for clip in clips]
