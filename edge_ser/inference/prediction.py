"""Predictions, and the rule that derives one from a model's per-frame outputs."""

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from edge_ser.audio import Floats
from edge_ser.inference.metadata import Metadata, Scale
from edge_ser.inference.outputs import FrameOutputs
from edge_ser.inference.pooling import pool, softmax
from edge_ser.inference.sounds import find_sound

UNCERTAIN = "uncertain"
NO_SPEECH = "no_speech"


@dataclass(frozen=True)
class Prediction:
    """The result for one recording or utterance."""

    label: str  # An emotion, "uncertain" or "no_speech".
    confidence: float  # The top score; for "no_speech", the fraction of frames without speech.
    scores: dict[str, float]  # Every emotion's probability. They sum to 1, whatever the label.
    # Arousal, valence and dominance on the scale of the training ratings, if the model has them.
    attributes: dict[str, float] = field(default_factory=dict, kw_only=True)
    # An enrolled person's name, or "other". None if nobody is enrolled, and without speech.
    speaker: str | None = field(default=None, kw_only=True)
    # One of the model's vocal sounds, alone or beside speech; or None.
    sound: str | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Event(Prediction):
    """An utterance or a vocal sound. Its times count from the start of the stream."""

    start_s: float
    end_s: float
    level_dbfs: float | None = field(default=None, kw_only=True)  # RMS, relative to full scale.
    # The fraction of it that has a constant pitch, by which calibration detects singing.
    held_note_share: float = field(default=0.0, kw_only=True, repr=False)


def compute_level_dbfs(samples: Floats) -> float:
    """Return the RMS level of the samples without their DC offset, in dB of full scale."""
    return round(10 * math.log10(float(samples.var()) + 1e-20), 1)


class PredictionAccumulator:
    """Pools a recording's outputs piece by piece, in constant memory."""

    def __init__(self, metadata: Metadata) -> None:
        self._metadata = metadata
        self._means = {
            "logits": np.zeros(len(metadata.labels)),
            "attributes": np.zeros(len(metadata.attributes)),
        }
        self._total_weight = self._speech_frame_count = self._frame_count = 0.0
        self._has_speech = False
        self._piece_counts_by_sound: Counter[str] = Counter()

    @property
    def embedding(self) -> Floats | None:
        """The pooled `FrameOutputs.embedding`; None if it was not computed, or without speech."""
        mean = self._means.get("embedding")
        return mean.astype(np.float32) if self._has_speech and mean is not None else None

    def add(self, outputs: FrameOutputs) -> None:
        """Add the next piece of the recording."""
        weights = outputs.weights
        self._frame_count += len(outputs)
        self._speech_frame_count += float(outputs.speech.sum())
        has_speech = self._metadata.has_speech(outputs.speech)
        self._has_speech |= has_speech
        if sound := find_sound(outputs, self._metadata):
            self._piece_counts_by_sound[sound] += 1
        if outputs.embedding is not None:
            self._means.setdefault("embedding", np.zeros(outputs.embedding.shape[1]))
        # Pieces without speech, however many, count only if no piece has speech.
        weight = float(weights.sum()) * (1 if has_speech else 1e-9)
        self._total_weight += weight
        for name, mean in self._means.items():
            if (values := getattr(outputs, name)) is not None:
                mean += (pool(values, weights) - mean) * (weight / self._total_weight)

    def decide(self, offsets: Floats, speaker: str | None = None) -> Prediction:
        """Return the prediction for the pieces so far.

        Args:
            offsets: A calibration's offsets to the logits, shaped `(labels,)`.
            speaker: The prediction's `speaker`, if it has speech.
        """
        decision, scores = self._metadata.decision, self._compute_scores(offsets)
        label = max(scores, key=scores.__getitem__, default=UNCERTAIN)
        confidence = scores.get(label, 0.0)
        speech_s = self._speech_frame_count * self._metadata.front_end.hop_s
        if not self._has_speech:
            label, speaker = NO_SPEECH, None
            confidence = 1 - self._speech_frame_count / max(self._frame_count, 1)
        elif confidence < decision.get_required_confidence(label, scores, speech_s):
            label = UNCERTAIN
        counts = self._piece_counts_by_sound
        return Prediction(
            label,
            confidence,
            scores,
            attributes=self._compute_attributes(scores),
            speaker=speaker,
            sound=max(counts, key=counts.__getitem__, default=None),
        )

    def _compute_scores(self, offsets: Floats) -> dict[str, float]:
        labels, temperature = self._metadata.labels, self._metadata.decision.temperature
        if not labels:
            return {}
        scores = softmax(self._means["logits"] / temperature + offsets)
        return dict(zip(labels, scores.tolist(), strict=True))

    def _compute_attributes(self, scores: dict[str, float]) -> dict[str, float]:
        metadata, values = self._metadata, self._means["attributes"]
        if metadata.emotion_coordinates:
            values = np.dot(list(scores.values()), metadata.emotion_coordinates)
        ratings = map(Scale.to_rating, metadata.attribute_scales, values.tolist())
        return dict(zip(metadata.attributes, ratings, strict=True))
