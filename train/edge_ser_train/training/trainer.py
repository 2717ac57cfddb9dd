"""The training loop of every Keras network: emotions, sounds, and the studies' small models."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from edge_ser_train.data.batches import Batch, BatchSource
from edge_ser_train.data.prefetch import prefetch_batches
from edge_ser_train.data.validation import Validation
from edge_ser_train.recipe import TrainingConfig
from edge_ser_train.run_directory import CurvePoint
from edge_ser_train.training.checkpointer import Checkpointer
from edge_ser_train.training.objective import TrainingModel

log = logging.getLogger(__name__)

_MAX_VALIDATIONS = 12
_CHECKPOINT_INTERVAL_S = 10


@dataclass
class Trainer:
    model: TrainingModel
    validation: Validation | None  # Without it, the model is left with the last step's weights.
    config: TrainingConfig
    checkpointer: Checkpointer | None = None  # Without it, nothing is written, plotted or logged.
    on_validated: Callable[[TrainingModel, CurvePoint], object] | None = None
    # The weights that are validated and saved are interpolated with these.
    parent_weights: list[np.ndarray] | None = None
    transform_batch: Callable[[Batch], Batch] | None = None  # Runs in this process, unlike workers.

    def fit(self, batches: BatchSource, workers: int = 0) -> list[CurvePoint]:
        """Train from the last checkpoint, if any, to the last step, and return the curves."""
        steps, checkpointer = self.config.steps, self.checkpointer
        interval = max(self.config.min_steps_per_validation, steps // _MAX_VALIDATIONS)
        unvalidated_steps = max(interval / 2, self.config.unvalidated_share * steps)
        first_step, curves = checkpointer.restore(self.model) if checkpointer else (0, [])
        losses, saved_at_s = [], time.monotonic()
        progress = tqdm(
            prefetch_batches(batches, range(first_step, steps), workers), "training", steps,
            initial=first_step, unit="step", mininterval=2, disable=not checkpointer,
        )  # fmt: skip
        with logging_redirect_tqdm() if checkpointer else contextlib.nullcontext():
            for step, batch in enumerate(progress, first_step + 1):
                features, targets = self.transform_batch(batch) if self.transform_batch else batch
                self.model.reset_metrics()
                losses.append(float(self.model.train_on_batch(features, targets)))
                is_due = step == steps or (
                    step > unvalidated_steps and not (steps - step) % interval
                )
                if is_due:
                    with self._interpolate_with_parent():
                        self._validate(step, float(np.mean(losses[-interval:])), curves)
                is_stale = time.monotonic() - saved_at_s > _CHECKPOINT_INTERVAL_S
                if checkpointer and (is_due or is_stale):
                    checkpointer.save_checkpoint(self.model, step, curves)
                    saved_at_s = time.monotonic()
        return curves

    @contextlib.contextmanager
    def _interpolate_with_parent(self) -> Iterator[None]:
        """Interpolation keeps what fine-tuning gains, and forgets less (Wortsman et al. 2022)."""
        if not self.parent_weights:
            yield
            return
        network, fraction = self.model.network, self.config.parent_share
        trained = network.get_weights()
        pairs = zip(trained, self.parent_weights, strict=True)
        network.set_weights([own + fraction * (parent - own) for own, parent in pairs])
        yield
        network.set_weights(trained)

    def _validate(self, step: int, loss: float, curves: list[CurvePoint]) -> None:
        if self.validation is None:
            return
        pooled = self.model.predict_pooled(self.validation)
        point = {"step": step, "loss": loss, "score": self.validation.compute_score(pooled)}
        point |= self.validation.compute_accuracies(pooled.logits)
        point |= self.validation.compute_concordances(pooled.attributes)
        curves.append(point)
        if self.checkpointer:
            log.info("step %d: loss %.3f, validation score %.1f", step, loss, point["score"])
            self.checkpointer.save_progress(self.model, curves, self.validation, pooled)
        if self.on_validated:
            self.on_validated(self.model, point)
