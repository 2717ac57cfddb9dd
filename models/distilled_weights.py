"""From the distillation's weights to those of the Keras networks."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from edge_ser.audio import Floats

Weights = Mapping[str, Floats]

DISTILLED_DIRECTORY = Path(__file__).with_name("distilled")
# The weight, in neutral's logit, of the distilled log odds of ordinary against emotional speech.
_FCNN_ODDS_WEIGHT, _STEM_ODDS_WEIGHT = 0.5, 0.25


def save_distilled(path: Path, weights: Weights) -> None:
    """Write a student's weights, with the matrices in float16."""
    arrays = {
        name: x.astype(np.float16 if x.ndim > 1 else np.float32) for name, x in weights.items()
    }
    np.savez_compressed(path, allow_pickle=False, **arrays)


def load_distilled(path: Path) -> Weights:
    with np.load(path) as saved:
        return {name: saved[name].astype(np.float32) for name in saved}


def map_fcnn_weights(weights: Weights) -> dict[str, Floats]:
    """Return the weights of the recipe `shipped`'s network, by Keras variable path."""
    layers = {
        name.removesuffix(".weight"): (values, weights[name.replace(".weight", ".bias")])
        for name, values in weights.items()
        if values.ndim == 4
    }
    layers["logits_head"] = _mix_neutral_logit(weights, _FCNN_ODDS_WEIGHT)
    layers["attention_head"] = weights["attention.weight"], weights["attention.bias"]
    for row, name in enumerate(("speech_head", "vocal_head")):
        layers[name] = weights["activity.weight"][[row]], weights["activity.bias"][[row]]
    return _to_keras_layout(layers)


def map_classifier_weights(
    weights: Weights, stem_mean: Floats, stem_deviation: Floats, pooled: Floats
) -> dict[str, Floats]:
    """Return the weights of the emotion head's classifier, by Keras variable path.

    Args:
        weights: The distilled stem's.
        stem_mean: With `stem_deviation`, the standardisation in the converted stem.
        stem_deviation: See `stem_mean`.
        pooled: The converted stem's mean output for each of some clips, `(clips, width)`.
    """
    kernel, bias = _mix_neutral_logit(weights, _STEM_ODDS_WEIGHT)
    mean, variance = pooled.mean(axis=0), pooled.var(axis=0)
    bias = bias + kernel @ (stem_mean + stem_deviation * mean)
    kernel = kernel * stem_deviation * np.sqrt(variance + 1e-3)  # Keras's batch norm epsilon.
    statistics = {"standardisation/moving_mean": mean, "standardisation/moving_variance": variance}
    return statistics | _to_keras_layout({"logits_head": (kernel, bias)})


def _mix_neutral_logit(weights: Weights, odds_weight: float) -> tuple[Floats, Floats]:
    """Return the kernel and bias of the emotions, with the last output mixed into neutral's."""
    label_count = len(weights["logits.bias"]) - 1
    mixing = np.eye(label_count, label_count + 1, dtype=np.float32)
    mixing[0] *= 1 - odds_weight
    mixing[0, 1:-1] = odds_weight / (label_count - 1)
    mixing[0, -1] = -odds_weight
    return mixing @ weights["logits.weight"], mixing @ weights["logits.bias"]


def _to_keras_layout(layers: Mapping[str, tuple[Floats, Floats]]) -> dict[str, Floats]:
    weights: dict[str, Floats] = {}
    for name, (kernel, bias) in layers.items():
        four_axes = kernel if kernel.ndim == 4 else kernel[..., np.newaxis, np.newaxis]
        weights |= {f"{name}/kernel": four_axes.transpose(2, 3, 1, 0), f"{name}/bias": bias}
    return weights
