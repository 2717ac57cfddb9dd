"""Voice embeddings: unit vectors whose dot product is the similarity of two voices."""

from dataclasses import dataclass, field

import numpy as np

from edge_ser.audio import Floats
from edge_ser.inference.outputs import FrameOutputs
from edge_ser.inference.prediction import Event


@dataclass(frozen=True)
class EmbeddedEvent(Event):
    """An utterance with its voice embedding, for enrolment. A plain `Event` never holds one."""

    embedding: Floats = field(kw_only=True, repr=False, compare=False)


def sum_embeddings(outputs: FrameOutputs) -> Floats:
    """Sum `outputs.voice`, which must be set, with the pooling weights: `(voice_size,)`."""
    assert outputs.voice is not None
    return np.einsum("t,tv->v", outputs.weights, outputs.voice)


def l2_normalize(vectors: Floats) -> Floats:
    """Scale each vector along the last axis to unit length."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)
