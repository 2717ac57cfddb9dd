"""Checkpoint selection on the test fold, as in the paper. Its scores are biased upwards."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from edge_ser.data import Clip
from edge_ser_train.data.splits import Dataset
from edge_ser_train.data.validation import build_validation
from edge_ser_train.recipe import Recipe
from edge_ser_train.run_directory import CurvePoint, Run, save_arrays, save_json


class ChosenOnTest:
    """A validation callback that saves those weights. The trainer never sees the test clips."""

    def __init__(self, recipe: Recipe, test_clips: list[Clip], directory: Path) -> None:
        directory.mkdir(exist_ok=True)
        self._run, self._best_path = Run(directory), directory / "best.json"
        self._test = build_validation(recipe, Dataset(recipe.emotions, [], test_clips), [])

    def __call__(self, model: Any, point: CurvePoint) -> None:
        from edge_ser_train.networks.weights import get_named_weights

        is_correct = model.predict_pooled(self._test).logits.argmax(axis=1) == self._test.truth
        accuracy = float(np.mean(is_correct[self._test.condition == "clean"]))
        if not self._best_path.exists() or accuracy >= self._load_best()["accuracy"]:
            save_arrays(self._run.weights_path, get_named_weights(model.network))
            save_json(self._best_path, {"step": point["step"], "accuracy": accuracy})

    @property
    def step(self) -> int:
        return int(self._load_best()["step"])

    def to_run(self, trained: Run) -> Run:
        """Return a copy of the trained run, with the weights that were best on the test clips."""
        for path in (trained.recipe_path, trained.summary_path, trained.validation_path):
            shutil.copy(path, self._run.directory)
        return self._run

    def _load_best(self) -> dict[str, float]:
        return json.loads(self._best_path.read_bytes())
