"""From per-frame outputs to a prediction, with a household's voices and calibrations."""

from collections.abc import Iterable, Sequence

import numpy as np

from edge_ser.audio import Floats
from edge_ser.errors import EdgeSerError
from edge_ser.inference.calibration import Calibration
from edge_ser.inference.model import Model
from edge_ser.inference.outputs import FrameOutputs
from edge_ser.inference.prediction import Prediction, PredictionAccumulator
from edge_ser.inference.voices.embedding import l2_normalize, sum_embeddings
from edge_ser.inference.voices.identifier import SpeakerIdentifier
from edge_ser.inference.voices.voice import Voice


class Postprocessor:
    """Identifies the speaker, and applies their calibration. Each stream has its own.

    Args:
        model: The model whose outputs it gets.
        calibration: The household's, for speakers without a calibration of their own.
        voices: The enrolled people.
        keep_embeddings: Whether `classify_segment` gives events with their voice embeddings.

    Attributes:
        identifier: None if nobody is enrolled.
        needs_voice: Whether the outputs must include the voice head's.

    Raises:
        EdgeSerError: The calibration or a voice was made for another model.
    """

    def __init__(
        self,
        model: Model,
        calibration: Calibration | None = None,
        voices: Sequence[Voice] = (),
        keep_embeddings: bool = False,
    ) -> None:
        if calibration and calibration.model_id != model.id:
            raise EdgeSerError(
                f"the calibration was made for another model ({calibration.model_id}, "
                f"not {model.id}); calibrate again"
            )
        self.model = model
        self.identifier = SpeakerIdentifier(model, voices) if voices else None
        self.keep_embeddings = keep_embeddings
        self.needs_voice = keep_embeddings or bool(voices)
        self._household_offsets = self._build_offsets(calibration)
        self._offsets_by_speaker: dict[str | None, Floats] = {
            voice.name: self._build_offsets(voice.calibration)
            for voice in voices
            if voice.calibration and voice.calibration.model_id == model.id
        }

    def postprocess(self, recording: Iterable[FrameOutputs]) -> tuple[Prediction, Floats | None]:
        """Pool a recording's pieces into one prediction. It changes no state.

        Returns:
            The prediction, and the unit-length voice embedding. That is None without speech, and
            if the voice head did not run.
        """
        metadata = self.model.metadata
        accumulator, embedding_sum = PredictionAccumulator(metadata), None
        for outputs in recording:
            accumulator.add(outputs)
            if outputs.voice is not None and metadata.has_speech(outputs.speech):
                piece_sum = sum_embeddings(outputs)
                embedding_sum = piece_sum if embedding_sum is None else embedding_sum + piece_sum
        embedding = None if embedding_sum is None else l2_normalize(embedding_sum)
        speaker = None
        if embedding is not None and self.identifier:
            speaker = self.identifier.identify(embedding)
        return accumulator.decide(self.get_offsets(speaker), speaker), embedding

    def get_offsets(self, speaker: str | None) -> Floats:
        """Return the logit offsets of the speaker's calibration, or else of the household's."""
        return self._offsets_by_speaker.get(speaker, self._household_offsets)

    def _build_offsets(self, calibration: Calibration | None) -> Floats:
        offsets = calibration.offsets if calibration else {}
        return np.array([offsets.get(label, 0) for label in self.model.metadata.labels], np.float32)
