"""A calibration: one logit offset per emotion. It holds no audio."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from edge_ser.errors import EdgeSerError
from edge_ser.inference.calibration.neutral_speech import validate_neutral_speech
from edge_ser.inference.model import Model
from edge_ser.inference.prediction import Event

FORMAT_VERSION = 1
# The measured difference is partly sampling noise, so the offsets are shrunk by this factor...
_SHRINKAGE = 0.6
_PRIOR_SPEECH_S = 4.0  # ...and by speech_s / (speech_s + this).
_MAX_OFFSET = 1.0  # So that no calibration suppresses an emotion entirely.
_MAX_ANGER_REDUCTION = 0.3  # In log odds over neutral, since mild anger can pass as neutral.


@dataclass(frozen=True)
class Calibration:
    """How one household's or person's neutral speech differs from typical neutral speech."""

    model_id: str
    offsets: dict[str, float]  # Added to the log of each emotion's score.
    speech_s: float
    format_version: int = FORMAT_VERSION

    @property
    def id(self) -> str:
        """The CRC-32 of `to_json()`, in hexadecimal."""
        return f"{zlib.crc32(self.to_json()):08x}"

    @classmethod
    def from_talk(cls, model: Model, events: Sequence[Event]) -> "Calibration":
        """Calibrate on about a minute of neutral speech.

        Args:
            model: The recognizer's model.
            events: The speech, as the events of an uncalibrated recognizer.

        Raises:
            EdgeSerError: The speech is too short, sung or emotional, or the model has no `neutral`.
        """
        decision, labels = model.metadata.decision, model.metadata.labels
        if not decision.neutral_logits:
            raise EdgeSerError(f"{model.path}: knows no neutral speech, so it can't be calibrated")
        speech_s = validate_neutral_speech(events)
        durations_s = np.array([event.end_s - event.start_s for event in events])
        log_scores = np.log([[event.scores[label] + 1e-12 for label in labels] for event in events])
        difference = (
            np.array(decision.neutral_logits) / decision.temperature
            - durations_s @ log_scores / speech_s
        )
        difference -= difference.mean()
        offsets = difference * _SHRINKAGE * speech_s / (speech_s + _PRIOR_SPEECH_S)
        by_label = dict(zip(labels, offsets.clip(-_MAX_OFFSET, _MAX_OFFSET).tolist(), strict=True))
        if by_label.keys() >= {"angry", "neutral"}:
            by_label["angry"] = max(by_label["angry"], by_label["neutral"] - _MAX_ANGER_REDUCTION)
        return cls(model.id, by_label, round(speech_s, 1))

    def merge(self, later: "Calibration") -> "Calibration":
        """Return the mean of both, weighted by `speech_s`; or `later` if its model differs."""
        if later.model_id != self.model_id:
            return later
        speech_s = self.speech_s + later.speech_s
        offsets = {
            label: (self.speech_s * self.offsets.get(label, 0) + later.speech_s * offset) / speech_s
            for label, offset in later.offsets.items()
        }
        return Calibration(self.model_id, offsets, round(speech_s, 1))

    def to_json(self) -> bytes:
        """Serialize it for `from_json`."""
        return msgspec.json.encode(self)

    @classmethod
    def from_json(cls, content: bytes) -> "Calibration":
        """Parse the output of `to_json`.

        Raises:
            EdgeSerError: It is damaged, or its format is newer than `FORMAT_VERSION`.
        """
        try:
            calibration = msgspec.json.decode(content, type=cls)
        except ValueError as error:
            raise EdgeSerError(f"the calibration is damaged ({error}); calibrate again") from None
        if calibration.format_version > FORMAT_VERSION:
            raise EdgeSerError(
                f"the calibration's format {calibration.format_version} is newer than this "
                f"edge-ser reads ({FORMAT_VERSION}); upgrade edge-ser"
            )
        return calibration
