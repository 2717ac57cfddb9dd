"""What training writes to its run directory: the best weights, and resumable checkpoints."""

import json
import logging
from dataclasses import dataclass

import numpy as np

from edge_ser.inference.metadata import Metadata
from edge_ser_train.data.validation import Pooled, Validation
from edge_ser_train.networks.backend import keras
from edge_ser_train.networks.weights import get_named_weights
from edge_ser_train.run_directory import (
    FORMAT_VERSION,
    CurvePoint,
    Run,
    Summary,
    save_arrays,
    save_json,
)
from edge_ser_train.training.objective import TrainingModel

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpointer:
    run: Run
    metadata: Metadata
    with_figures: bool = True

    def save_checkpoint(self, model: TrainingModel, step: int, curves: list[CurvePoint]) -> None:
        arrays = {str(index): variable.numpy() for index, variable in enumerate(_list_state(model))}
        save_arrays(self.run.checkpoint_path, arrays | {"step": step, "curves": json.dumps(curves)})

    def restore(self, model: TrainingModel) -> tuple[int, list[CurvePoint]]:
        """Load the last checkpoint into `model`, and return its step and curves."""
        if not self.run.checkpoint_path.exists():
            return 0, []
        with np.load(self.run.checkpoint_path) as saved:
            for index, variable in enumerate(_list_state(model)):
                variable.assign(saved[str(index)])
            log.info("resuming after step %d", saved["step"])
            return int(saved["step"]), json.loads(str(saved["curves"]))

    def save_progress(
        self,
        model: TrainingModel,
        curves: list[CurvePoint],
        validation: Validation,
        pooled: Pooled,
    ) -> None:
        """Save the curves, and the weights if their last point is the best."""
        save_json(self.run.curves_path, curves)
        step, score = int(curves[-1]["step"]), curves[-1]["score"]
        is_best = score >= max(point["score"] for point in curves)
        if is_best:
            accuracies = validation.compute_accuracies(pooled.logits)
            concordances = validation.compute_concordances(pooled.attributes)
            summary = Summary(FORMAT_VERSION, step, score, accuracies, self.metadata, concordances)
            save_arrays(self.run.weights_path, get_named_weights(model.network))
            save_json(self.run.summary_path, summary)
        if self.with_figures:
            from edge_ser_train.training import plots

            plots.draw_curves(self.run, curves)
            if is_best and validation.is_labelled.any():
                plots.draw_confusion(self.run, validation, pooled.logits, self.metadata.labels)


def _list_state(model: TrainingModel) -> list[keras.Variable]:
    return [*model.variables, *model.optimizer.variables]
