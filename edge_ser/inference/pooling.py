"""Attention pooling of a network's per-frame outputs.

Training passes Keras tensors and Keras's `ops`, so that it pools with the same code.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

PROBABILITY_OUTPUTS = "speech", "attention", "vocal"  # These have one value per frame.


def compute_frame_weights(tensors: Mapping[str, Any]) -> Any:
    """Return each frame's pooling weight: `speech`, times `attention` if there is any."""
    attention = tensors.get("attention")
    return (tensors["speech"] if attention is None else tensors["speech"] * attention) + 1e-6


def pool(values: Any, weights: Any, ops: Any = np) -> Any:
    """Return the mean of `(..., frames, size)` values, weighted by `(..., frames)` weights."""
    fractions = weights / ops.sum(weights, axis=-1, keepdims=True)
    return ops.matmul(fractions[..., None, :], values)[..., 0, :]


def softmax(logits: np.ndarray) -> NDArray[np.float64]:
    """Convert logits to probabilities along the last axis."""
    exponentials = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=np.float64)
    return exponentials / exponentials.sum(axis=-1, keepdims=True)
