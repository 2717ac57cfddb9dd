"""The last step of training: the bias of neutral's logit."""

import dataclasses

import numpy as np

from edge_ser_train.data.validation import Validation
from edge_ser_train.networks.weights import get_named_weights, load_weights
from edge_ser_train.run_directory import Run, save_arrays, save_json
from edge_ser_train.training.objective import TrainingModel


def set_neutral_bias(
    model: TrainingModel, validation: Validation, run: Run, fraction: float
) -> None:
    """Shift neutral's logit in the best weights, until it leads in `fraction` of ordinary speech.

    The corpora of ordinary speech have equal weight.
    """
    summary = run.load_summary()
    labels = summary.metadata.labels
    is_ordinary = validation.is_ordinary & (validation.condition == "clean")
    if labels[:1] != ("neutral",) or not is_ordinary.any():
        return
    load_weights(model.network, run, labels, summary.metadata.attributes)
    pooled = model.predict_pooled(validation)
    margins = pooled.logits[:, 1:].max(axis=1) - pooled.logits[:, 0]
    corpora = set(validation.corpus[is_ordinary])
    shift = np.mean(
        [np.quantile(margins[is_ordinary & (validation.corpus == c)], fraction) for c in corpora]
    )

    weights = get_named_weights(model.network)
    weights.get("neutral_head/bias", weights["logits_head/bias"])[0] += shift
    save_arrays(run.weights_path, weights)
    pooled.logits[:, 0] += shift
    score, accuracies = (
        validation.compute_score(pooled),
        validation.compute_accuracies(pooled.logits),
    )
    save_json(run.summary_path, dataclasses.replace(summary, score=score, accuracies=accuracies))
