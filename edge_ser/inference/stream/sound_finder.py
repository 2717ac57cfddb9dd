"""Finding vocal sounds between a stream's utterances."""

import numpy as np

from edge_ser.audio import Floats
from edge_ser.inference.model import MARGIN_S, Model
from edge_ser.inference.outputs import FrameOutputs
from edge_ser.inference.sounds import MIN_VOCAL_PROBABILITY, SOUNDS_OUTPUT, find_sound
from edge_ser.inference.stream.segment import Segment

_PAUSE_S = 2 * MARGIN_S  # It ends a sound. An utterance with its margins is always longer.
_MAX_SOUND_S = 5.0


class SoundFinder:
    """Reads only the frames that the segmenter has committed, so it changes no utterance.

    Args:
        model: A model with a sound head.
        origin_s: The time of the first frame.
    """

    def __init__(self, model: Model, origin_s: float) -> None:
        self._model, self._origin_s = model, origin_s
        self._hop_s, self._hop_samples = model.front_end.hop_s, model.front_end.hop_samples
        self._samples = np.empty(0, np.float32)
        self._vocal = np.empty(0, np.float32)  # For each buffered frame; 0 once it is processed.
        self._dropped_frame_count = 0
        self._utterance_end_index = 0  # The end of the last utterance's margin, in the buffer.

    @property
    def is_open(self) -> bool:
        """Whether a probable voice has started and not yet ended."""
        return bool((self._vocal > 0.5).any())

    @property
    def committed_s(self) -> float:
        """The time before which no later sound can start."""
        return self._to_time_s(0)

    def process(
        self, samples: Floats, vocal: Floats, utterances: list[Segment], is_final: bool
    ) -> list[Segment]:
        """Take the next committed frames; return the sounds that have ended.

        Args:
            samples: The 16 kHz samples of those frames.
            vocal: The VAD's output of that name, shaped `(frames,)`.
            utterances: Those that end in these frames. No sound overlaps them or their margins.
            is_final: Whether the audio ends here.
        """
        self._samples = np.concatenate([self._samples, samples[: len(vocal) * self._hop_samples]])
        self._vocal = np.concatenate([self._vocal, vocal])
        self._vocal[: self._utterance_end_index] = 0
        for utterance in utterances:
            end = self._utterance_end_index = self._to_index(utterance.end_s + MARGIN_S)
            self._vocal[self._to_index(utterance.start_s - MARGIN_S) : end] = 0
        return self._extract_sounds(is_final)

    def _extract_sounds(self, is_final: bool) -> list[Segment]:
        sounds = []
        pause_frames, margin_frames, max_frames = (
            round(duration_s / self._hop_s) for duration_s in (_PAUSE_S, MARGIN_S, _MAX_SOUND_S)
        )
        while len(indices := np.flatnonzero(self._vocal > MIN_VOCAL_PROBABILITY)):
            start = int(indices[0])
            indices = indices[indices < start + max_frames]
            pauses = np.flatnonzero(np.diff(indices) > pause_frames)
            end = int(indices[pauses[0] if len(pauses) else -1]) + 1
            known_end = max(len(self._vocal), self._utterance_end_index)
            if not is_final and known_end - end < pause_frames:
                break
            span = slice(max(0, start - margin_frames), end + margin_frames)
            if sound := self._detect_sound(start, end, span):
                sounds.append(sound)
            self._vocal[:end] = 0
        next_start = int(indices[0]) if len(indices) else len(self._vocal)
        self._drop_frames(max(0, next_start - margin_frames))
        return sounds

    def _detect_sound(self, start: int, end: int, span: slice) -> Segment | None:
        """Run the stages on `span`, which is the frames from `start` to `end` with margins."""
        metadata = self._model.metadata
        if not metadata.has_voice(self._vocal[start:end]):
            return None
        frame_count = len(self._vocal[span])
        tensors = self._model.stages.run(self._get_samples(span), frame_count)
        outputs = FrameOutputs(np.zeros(frame_count, np.float32), sounds=tensors[SOUNDS_OUTPUT])
        if not find_sound(outputs, metadata):
            return None
        start_s, end_s, first_s = map(self._to_time_s, (start, end, span.start))
        return Segment(start_s, end_s, self._get_samples(slice(start, end)), outputs, first_s)

    def _get_samples(self, span: slice) -> Floats:
        return self._samples[span.start * self._hop_samples : span.stop * self._hop_samples]

    def _to_index(self, time_s: float) -> int:
        return max(0, round((time_s - self._origin_s) / self._hop_s) - self._dropped_frame_count)

    def _to_time_s(self, index: int) -> float:
        return round(self._origin_s + (self._dropped_frame_count + index) * self._hop_s, 3)

    def _drop_frames(self, frame_count: int) -> None:
        self._samples = self._samples[frame_count * self._hop_samples :]
        self._vocal = self._vocal[frame_count:]
        self._dropped_frame_count += frame_count
        self._utterance_end_index = max(0, self._utterance_end_index - frame_count)
