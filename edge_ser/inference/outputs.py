"""A model's outputs for each frame of a recording."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from edge_ser.audio import Floats
from edge_ser.inference.pooling import compute_frame_weights


@dataclass
class FrameOutputs:
    """One row per frame. A field is None if the model lacks that output, or did not compute it."""

    speech: Floats  # (frames,): the probability of the main speaker's speech.
    attention: Floats | None = None  # (frames,)
    vocal: Floats | None = None  # (frames,): the probability of a human voice, speaking or not.
    logits: Floats | None = None  # (frames, labels)
    attributes: Floats | None = None  # (frames, attributes), as standard scores.
    sounds: Floats | None = None  # (frames, HEAD_CLASSES), as probabilities.
    voice: Floats | None = None  # (frames, voice_size): the voice head's output.
    embedding: Floats | None = None  # (frames, width): the stem layer that the emotion head reads.

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Floats]) -> "FrameOutputs":
        """Select the tensors that are named like a field. `speech` is required."""
        return cls(**{name: tensors[name] for name in tensors.keys() & cls.__dataclass_fields__})

    @classmethod
    def concatenate(cls, parts: Iterable["FrameOutputs"]) -> "FrameOutputs":
        """Join consecutive parts that have the same fields."""
        tensors = [part.to_tensors() for part in parts]
        return cls(**{name: np.concatenate([t[name] for t in tensors]) for name in tensors[0]})

    def to_tensors(self) -> dict[str, Floats]:
        """Return the fields that are not None, by name."""
        return {name: values for name, values in vars(self).items() if values is not None}

    @property
    def weights(self) -> Floats:
        """Each frame's pooling weight, shaped `(frames,)`."""
        weights: Floats = compute_frame_weights(vars(self))
        return weights

    def __len__(self) -> int:
        return len(self.speech)

    def __getitem__(self, span: slice) -> "FrameOutputs":
        return FrameOutputs(**{name: values[span] for name, values in self.to_tensors().items()})
