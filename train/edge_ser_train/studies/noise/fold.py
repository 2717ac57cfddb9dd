"""One job: train on a fold's clips, convert, and test under every condition."""

import os
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from edge_ser import Recognizer
from edge_ser.data import Clip
from edge_ser.errors import EdgeSerError
from edge_ser.evaluation import metrics
from edge_ser.evaluation.evaluator import evaluate, load_noise_sources
from edge_ser.evaluation.noise import NoiseSource
from edge_ser_train.pipeline import train
from edge_ser_train.recipe import Recipe
from edge_ser_train.run_directory import Run, Summary
from edge_ser_train.studies.noise.attention import Attention, AttentionProbe
from edge_ser_train.studies.noise.chosen_on_test import ChosenOnTest
from edge_ser_train.studies.noise.folds import preprocess_clip
from edge_ser_train.studies.noise.plan import Conditions, Method, apply_choices
from edge_ser_train.studies.noise.pretraining import restore_run
from edge_ser_train.studies.noise.search import Trial, search_architectures

_MAX_ATTEMPTS = 2  # At batch size 1, a small layer's units can all die at the start.
_CHANCE_MARGIN = 1
_PRECISIONS = ("int8", "float32")  # The second, for a network that fails the int8 parity check.


@dataclass(frozen=True)
class TestResult:
    """A checkpoint's results on the test clips."""

    step: int
    precision: str
    confusions: list[list[list[int]]]  # Clean speech, then each kind of noise at each SNR.


@dataclass(frozen=True)
class FoldResult:
    """A job's stored result."""

    chosen_on_validation: TestResult
    chosen_on_test: TestResult | None
    attention: Attention | None
    trials: list[Trial]
    cpu_s: int  # Since the last resume.
    restarts: int = 0


@dataclass(frozen=True)
class Fold:
    """The inputs of one job."""

    recipe: Recipe
    method: Method
    training_clips: list[Clip]  # For training and validation.
    test_clips: list[Clip]
    conditions: Conditions
    noise_directory: Path
    test_noise_directory: Path
    pretrained: Any
    saves_maps: bool

    def run(self, directory: Path) -> FoldResult:
        """Train in a directory, or resume from it, and test the result."""
        started_cpu_s, recipe, method = _measure_cpu_s(), self.recipe, self.method
        start = restore_run(self.pretrained, directory / "start") if method.pretraining else None
        training_clips, test_clips = (
            [preprocess_clip(clip) for clip in clips]
            for clips in (self.training_clips, self.test_clips)
        )

        def fit(recipe: Recipe, name: str, test_selector: ChosenOnTest | None = None) -> Summary:
            options: dict[str, Any] = {"on_validated": test_selector, "with_figures": False}
            return train(
                recipe, training_clips, directory / name, [self.noise_directory], start, **options
            )

        trials = []
        if method.search:
            trials = search_architectures(
                recipe, method.search, lambda r, n: fit(r, f"trial{n}").score
            )
            recipe = apply_choices(recipe, trials[0].choices, "search")
        for restarts in range(_MAX_ATTEMPTS):
            name, test_selector = f"run{restarts or ''}", None
            if method.also_chosen_on_test:
                test_selector = ChosenOnTest(
                    recipe, test_clips, directory / f"{name}-chosen-on-test"
                )
            summary = fit(replace(recipe, seed=recipe.seed + restarts), name, test_selector)
            if summary.score > 100 / len(recipe.emotions) + _CHANCE_MARGIN:
                break

        step, run = summary.step, Run(directory / name)
        available = load_noise_sources(self.test_noise_directory)
        sources = {kind: available[kind] for kind in self.conditions.kinds}
        validation_selected = self._evaluate_run(run, step, test_clips, sources)
        test_selected = validation_selected if test_selector else None
        if test_selector and test_selector.step != step:
            test_selected = self._evaluate_run(
                test_selector.to_run(run), test_selector.step, test_clips, sources
            )
        attention = None
        if method.probes_attention:
            noises = [sources[kind] for kind in self.conditions.noises]
            snr_db = min(self.conditions.snrs_db)
            attention = AttentionProbe(run).measure(test_clips, noises, snr_db, self.saves_maps)
        cpu_s = round(_measure_cpu_s() - started_cpu_s)
        return FoldResult(validation_selected, test_selected, attention, trials, cpu_s, restarts)

    def _evaluate_run(
        self, run: Run, step: int, clips: list[Clip], sources: dict[str, NoiseSource]
    ) -> TestResult:
        model = run.directory / "model.tflite"
        precision = _convert_run(run, model)
        outcomes = evaluate(Recognizer(model), clips, sources, self.conditions.snrs_db)
        # Take the argmax over all emotions, including any that the test speakers lack.
        confusions = [
            metrics.compute_confusion_matrix(
                outcome.truth, outcome.scores.argmax(axis=1), len(outcome.labels)
            ).tolist()
            for outcome in outcomes
        ]
        return TestResult(step, precision, confusions)


def _convert_run(run: Run, model: Path) -> str:
    """Convert a run and return the precision. A subprocess does it, as it needs TensorFlow."""
    command = [sys.executable, "-m", "edge_ser", "convert", str(run.directory), "--out", str(model)]
    for precision in _PRECISIONS:
        process = subprocess.run(
            [*command, "--precision", precision], capture_output=True, text=True
        )
        if not process.returncode:
            return precision
    cause = process.stderr.strip().rpartition("\n")[2]
    raise EdgeSerError(f"conversion ended with status {process.returncode}: {cause}")


def _measure_cpu_s() -> float:
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system
