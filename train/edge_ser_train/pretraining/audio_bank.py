"""All recordings as one int16 tensor on the device, with speed-perturbed copies."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from edge_ser_train.pretraining.device import DEVICE, to_device
from edge_ser_train.pretraining.recording import STEP_SAMPLES, Content, Recording

UNSTRETCHED = 64  # A stretch is a duration in 64ths of the original. It also moves the pitch.
_RECORDINGS_PER_FFT = 128
_BATCH_STEPS = 30_000


class AudioBank:
    """Clips in rows of one step. A clip is one recording at one stretch.

    Args:
        recordings: The audio.
        speech_stretches: The stretches of speech.
        other_stretches: Those of all other content.

    Attributes:
        steps: The samples, shaped `(rows, STEP_SAMPLES)`.
        activity: `Recording.activity` for each row.
        start, length, stretch: For each clip, its first row, its row count and its stretch.
        corpus, content, label, is_ordinary, is_clean: For each clip, those of its recording.
    """

    def __init__(
        self,
        recordings: Sequence[Recording],
        speech_stretches: Sequence[int] = (UNSTRETCHED,),
        other_stretches: Sequence[int] = (UNSTRETCHED,),
    ) -> None:
        chunks = [
            (chunk, speech_stretches if is_speech else other_stretches)
            for is_speech, group in itertools.groupby(
                recordings, lambda recording: recording.content == Content.SPEECH
            )
            for chunk in itertools.batched(group, _RECORDINGS_PER_FFT)
        ]
        row_count = sum(
            sum(len(recording.activity) for recording in chunk) * stretch // UNSTRETCHED
            for chunk, stretches in chunks
            for stretch in stretches
        )
        self.steps = torch.empty(row_count, STEP_SAMPLES, dtype=torch.int16, device=DEVICE)
        self.activity = torch.empty(row_count, device=DEVICE)
        self._filled_rows = 0
        clips = [clip for chunk, stretches in chunks for clip in self._add_chunk(chunk, stretches)]
        self.start, self.length, self.stretch, *fields = map(np.array, zip(*clips, strict=True))
        self.corpus, self.content, self.label, self.is_ordinary, self.is_clean = fields
        self.corpus_index = np.unique(self.corpus, return_inverse=True)[1]

    def get_label_mask(self, label_count: int) -> Tensor:
        """Return which labels each corpus has, shaped `(corpora, label_count)`."""
        mask = np.zeros((self.corpus_index.max() + 1, label_count), bool)
        mask[self.corpus_index[self.label >= 0], self.label[self.label >= 0]] = True
        return to_device(mask)

    def read_rows(self, rows: Tensor) -> Tensor:
        """Return the samples of `(batch, steps)` rows, shaped `(batch, samples)`."""
        return self.steps[rows].flatten(1) / 32_768

    def iter_batches(self, indices: np.ndarray) -> Iterator[tuple[np.ndarray, Tensor]]:
        """Yield the indices and the rows of whole clips, in batches of equal length."""
        for length in np.unique(self.length[indices]):
            group = indices[self.length[indices] == length]
            for batch in np.array_split(group, -(-len(group) * length // _BATCH_STEPS)):
                yield batch, to_device(self.start[batch, None] + np.arange(length))

    def _add_chunk(
        self, chunk: Sequence[Recording], stretches: Sequence[int]
    ) -> Iterator[tuple[object, ...]]:
        """Store the recordings at each stretch, and yield each clip's attributes."""
        samples = to_device(np.concatenate([recording.samples for recording in chunk])).float()
        activity = to_device(np.concatenate([recording.activity for recording in chunk]))
        bounds = np.cumsum([0, *(len(recording.activity) for recording in chunk)])
        fft_size = 1 << (len(samples) - 1).bit_length()
        spectrum = torch.fft.rfft(samples, fft_size, norm="forward")
        for stretch in stretches:
            first, count = self._filled_rows, len(activity) * stretch // UNSTRETCHED
            resampled = torch.fft.irfft(spectrum, fft_size * stretch // UNSTRETCHED, norm="forward")
            steps = resampled[: count * STEP_SAMPLES].view(count, STEP_SAMPLES)
            self.steps[first : first + count] = steps.round().clamp(-32_767, 32_767)
            centres = (torch.arange(count, device=DEVICE) + 0.5) * (UNSTRETCHED / stretch)
            self.activity[first : first + count] = activity[centres.long()]
            self._filled_rows += count
            starts, ends = (
                -(-bounds[:-1] * stretch // UNSTRETCHED),
                bounds[1:] * stretch // UNSTRETCHED,
            )
            for start, end, recording in zip(starts, ends, chunk, strict=True):
                yield first + start, end - start, stretch, *recording[2:]
