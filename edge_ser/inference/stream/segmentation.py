"""Segmentation: finding the utterances in a stream's audio, by VAD, level and speaker."""

import numpy as np

from edge_ser.audio import Floats
from edge_ser.errors import EdgeSerError
from edge_ser.inference.frame_buffer import FrameBuffer, find_quietest_frame
from edge_ser.inference.frontend import compute_frame_power
from edge_ser.inference.model import MARGIN_S, Model
from edge_ser.inference.outputs import FrameOutputs
from edge_ser.inference.stream.changes import find_level_change, find_speaker_change
from edge_ser.inference.stream.segment import Segment
from edge_ser.inference.stream.sound_finder import SoundFinder
from edge_ser.inference.voices.identifier import SpeakerIdentifier

PAUSE_S = 0.6  # A pause of this length ends an utterance.
MAX_UTTERANCE_S = 5.5
_SPLIT_RANGE_S = 3.0, 5.0  # Where a longer utterance is split, from its start.
_MIN_CONTEXT_S = 1.6  # The shortest input of the VAD.
_REVISION_S = 0.2  # The VAD's last outputs lack right context, so they are computed again.
# An open utterance of at least `_MIN_PROBED_S` continues if the VAD, run on only its last
# `_PROBE_S`, gives a frame a `speech` above `_PROBE_PROBABILITY`.
_MIN_PROBED_S, _PROBE_S, _PROBE_PROBABILITY = 2.0, 0.7, 0.8
_MAX_SPLIT_SHIFT_S = 0.16  # A split between speakers moves up to this far, to fall between words.
_MAX_PEAK_RATIO = 2  # Of the buffer's peak power to an utterance's, for the VAD to be reused.
_STATIONARY_PEAK_RATIO = 1.6  # Of peak to mean power. Speech exceeds it; hiss and silence do not.


class Segmenter:
    """Finds utterances in consecutive blocks of 16 kHz audio, and runs the stages once on each.

    Args:
        model: A model that detects speech.
        with_voice: Whether to run the voice head, and to split where the speaker changes.
        with_sounds: Whether a vocal sound without speech is a segment too, if the model has any.
        identifier: If given, a speaker change counts only between two different `speaker` values.

    Attributes:
        trailing_silence_s: The time since the last speech of an unfinished utterance, or None if
            there is no such utterance.

    Raises:
        EdgeSerError: The model does not detect speech.
    """

    def __init__(
        self,
        model: Model,
        *,
        with_voice: bool = False,
        with_sounds: bool = False,
        identifier: SpeakerIdentifier | None = None,
    ) -> None:
        if not model.has_vad:
            raise EdgeSerError(
                f"{model.path}: can't find utterances, since it has no `speech` output; "
                "use an `edge` model to stream"
            )
        self._model, self._identifier, self._hop_s = model, identifier, model.front_end.hop_s
        self._with_voice = with_voice
        self._with_sounds = with_sounds and bool(model.metadata.sounds)
        self.reset(0.0)

    @property
    def uncommitted_s(self) -> float:
        """The duration of the buffered audio that may still become part of an utterance."""
        return (len(self._buffer) - self._committed_index) * self._hop_s

    @property
    def committed_s(self) -> float:
        """The time before which no later segment can start."""
        time_s = self._to_time_s(self._committed_index)
        return min(time_s, self._sound_finder.committed_s) if self._sound_finder else time_s

    def reset(self, origin_s: float) -> None:
        """Discard the buffered audio. The next block starts at the time `origin_s`."""
        self._buffer = FrameBuffer(self._model.front_end)
        self._origin_s = origin_s
        self._dropped_frame_count = 0
        self._committed_index = 0  # Earlier frames of the buffer are final, and serve as context.
        self._previous_end_index = 0  # Of the last utterance. No margin extends before it.
        self._sound_finder = SoundFinder(self._model, origin_s) if self._with_sounds else None
        self.trailing_silence_s: float | None = None

    def process(self, samples: Floats, is_final: bool = False) -> list[Segment]:
        """Take the next block; return the segments that have ended, in order.

        Args:
            samples: 16 kHz mono, shaped `(n,)`. They may be kept without a copy.
            is_final: Whether the audio ends here, which also ends an unfinished segment.
        """
        self._buffer.append(samples)
        if self._identifier:
            self._identifier.expire_turns(self._to_time_s(len(self._buffer)))
        if not is_final and (silence_s := self._probe_silence_s()) is not None:
            self.trailing_silence_s = silence_s
            return []
        context_start = len(self._buffer) - self._count_frames(_MIN_CONTEXT_S)
        self._drop_frames(max(0, min(self._committed_index, context_start)))
        power, first_index = compute_frame_power(self._buffer.spectra), self._committed_index
        utterances: list[Segment] = []
        vad_outputs, speech_indices = None, np.empty(0, int)
        if not _is_stationary(power[first_index:]):
            vad_outputs = self._model.infer(self._buffer.spectra)
            is_speech = vad_outputs.speech[first_index : len(power)] > 0.5
            utterances, speech_indices = self._extract_utterances(
                vad_outputs, first_index + np.flatnonzero(is_speech), power, is_final
            )
        if len(speech_indices):
            self._commit(int(speech_indices[0]) - self._count_frames(MARGIN_S))
            self.trailing_silence_s = self._hop_s * int(len(power) - 1 - speech_indices[-1])
        else:
            self._commit(len(power) - self._count_frames(_REVISION_S))
            self.trailing_silence_s = None
        if not self._sound_finder:
            return utterances

        if vad_outputs is None and self._sound_finder.is_open:  # A held scream is stationary too.
            vad_outputs = self._model.infer(self._buffer.spectra)
        vocal = None if vad_outputs is None else vad_outputs.vocal
        if vocal is None:
            vocal = np.zeros(len(power), np.float32)
        committed = slice(first_index, len(power) if is_final else self._committed_index)
        sounds = self._sound_finder.process(
            self._buffer.get_samples(committed), vocal[committed], utterances, is_final
        )
        return sorted(utterances + sounds, key=lambda segment: segment.start_s)

    def _probe_silence_s(self) -> float | None:
        """Return the time since the last speech if an utterance clearly continues, else None.

        Without this, a stream in noise would run the VAD on the whole utterance at every check.
        """
        is_open = self.trailing_silence_s is not None
        if not (is_open and _MIN_PROBED_S < self.uncommitted_s < MAX_UTTERANCE_S):
            return None
        spectra = self._buffer.spectra[self._committed_index :]
        first_frame = len(spectra) - self._count_frames(_PROBE_S)
        speech = self._model.run(self._model.front_end.normalise(spectra, first_frame)).speech
        ages = np.flatnonzero(speech[::-1][: self._count_frames(PAUSE_S)] > _PROBE_PROBABILITY)
        return self._hop_s * int(ages[0]) if len(ages) else None

    def _extract_utterances(
        self, vad_outputs: FrameOutputs, speech_indices: np.ndarray, power: Floats, is_final: bool
    ) -> tuple[list[Segment], np.ndarray]:
        """Return the finished utterances, and the `speech_indices` of the unfinished one."""
        utterances = []
        pause_frames, margin_frames = self._count_frames(PAUSE_S), self._count_frames(MARGIN_S)
        while len(speech_indices):
            pauses = np.flatnonzero(speech_indices[1:] - speech_indices[:-1] > pause_frames)
            start = int(speech_indices[0])
            end = int(speech_indices[pauses[0] if len(pauses) else -1]) + 1
            is_too_long = end - start > self._count_frames(MAX_UTTERANCE_S)
            if not (is_too_long or is_final or len(power) - end >= pause_frames):
                break
            split = self._find_split(vad_outputs, power, start, end)
            first = max(self._previous_end_index, start - margin_frames)
            outputs = self._refine(vad_outputs, power, slice(first, split or end + margin_frames))
            if change := find_speaker_change(outputs, self._hop_s, self._identifier):
                split = self._find_nearest_pause(first + change)
                outputs = self._refine(vad_outputs, power, slice(first, split))
            end = min(split or end, end)
            if self._model.metadata.has_speech(outputs.speech):
                speech_end = int(speech_indices[speech_indices < end][-1]) + 1
                samples = self._buffer.get_samples(slice(start, speech_end))
                start_s, end_s, first_s = map(self._to_time_s, (start, speech_end, first))
                utterances.append(Segment(start_s, end_s, samples, outputs, first_s))
            speech_indices = speech_indices[speech_indices >= end]
            self._committed_index = self._previous_end_index = end
        return utterances, speech_indices

    def _find_split(
        self, vad_outputs: FrameOutputs, power: Floats, start: int, end: int
    ) -> int | None:
        """Return the index of a level change in a run of speech or, if it is too long, a pause."""
        max_frames = self._count_frames(MAX_UTTERANCE_S)
        run = slice(start, min(end, start + max_frames))
        if change := find_level_change(power[run], vad_outputs.speech[run] > 0.5, self._hop_s):
            return self._find_nearest_pause(start + change)
        if end - start <= max_frames:
            return None
        first, last = (start + self._count_frames(time_s) for time_s in _SPLIT_RANGE_S)
        return find_quietest_frame(self._buffer.spectra, first, last)

    def _find_nearest_pause(self, index: int) -> int:
        max_shift = max(3, self._count_frames(_MAX_SPLIT_SHIFT_S))
        return find_quietest_frame(self._buffer.spectra, index - max_shift, index + max_shift)

    def _refine(self, vad_outputs: FrameOutputs, power: Floats, span: slice) -> FrameOutputs:
        if power.max() < _MAX_PEAK_RATIO * power[span].max():
            vad_outputs = vad_outputs[span]
        else:  # A louder sound outside the span set the features' level, so normalise without it.
            vad_outputs = self._model.infer(self._buffer.spectra[span])
        return self._model.refine(vad_outputs, self._buffer.get_samples(span), self._with_voice)

    def _commit(self, index: int) -> None:
        self._committed_index = max(self._committed_index, index)

    def _count_frames(self, duration_s: float) -> int:
        return round(duration_s / self._hop_s)

    def _to_time_s(self, index: int) -> float:
        return round(self._origin_s + (self._dropped_frame_count + index) * self._hop_s, 3)

    def _drop_frames(self, frame_count: int) -> None:
        self._buffer.drop(frame_count)
        self._dropped_frame_count += frame_count
        self._committed_index -= frame_count
        self._previous_end_index = max(0, self._previous_end_index - frame_count)


def _is_stationary(power: Floats) -> bool:
    return bool(power.max(initial=0) * len(power) <= _STATIONARY_PEAK_RATIO * power.sum())
