"""Random crops of the audio bank, drawn on the device."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from edge_ser_train.pretraining.audio_bank import AudioBank
from edge_ser_train.pretraining.device import DEVICE, draw_bernoulli, draw_uniform, to_device

_PHRASE_PROBABILITY = 0.15  # Of keeping only a word or two of a crop.
_PHRASE_STEPS = 7, 30


class Crops(NamedTuple):
    clip_indices: Tensor  # `(batch,)`
    rows: Tensor  # `(batch, steps)`, of the bank.
    valid: Tensor  # `(batch, steps)`: 1 within the clip, and 0 in the silence around it.
    samples: Tensor  # `(batch, samples)`


class CropSampler:
    """Draws clips from groups, each a mask of the bank's clips with its probability.

    Within a group, a corpus's probability grows as its clip count to the power of 0.6.
    """

    def __init__(self, bank: AudioBank, groups: list[tuple[np.ndarray, float]]) -> None:
        weights = np.zeros(len(bank.start))
        for mask, probability in groups:
            corpora = bank.corpus_index[mask]
            clip_weights = np.bincount(corpora)[corpora] ** -0.4
            weights[mask] += probability * clip_weights / clip_weights.sum()
        indices = np.flatnonzero(weights)
        self._bank = bank
        self._cumulative = to_device(np.cumsum(weights[indices]) / weights.sum())
        self._clips = to_device(np.stack([indices, bank.start[indices], bank.length[indices]]))

    def draw_crops(self, count: int, step_count: int) -> Crops:
        """Return crops of `step_count` steps. A shorter clip lies anywhere within its crop."""
        indices, start, length = self._draw_clips(count)
        steps = torch.arange(step_count, device=DEVICE)
        positions = ((length - step_count) * draw_uniform(count, 0, 1)).round().long() + steps
        centres = length.clamp(max=step_count) * draw_uniform(count, 0.2, 0.8)
        centres += (-positions[:, :1]).clamp(min=0)
        is_cut = (steps - centres).abs() > draw_uniform(count, *_PHRASE_STEPS) / 2
        valid = (positions >= 0) & (positions < length)
        valid = valid * (1 - is_cut * draw_bernoulli(count, _PHRASE_PROBABILITY))
        rows = start + torch.minimum(positions.clamp(min=0), length - 1)
        samples = self._bank.read_rows(rows).unflatten(1, (step_count, -1)) * valid[..., None]
        return Crops(indices[:, 0], rows, valid, samples.flatten(1))

    def draw_looped(self, count: int, step_count: int) -> Tensor:
        """Return `(count, samples)` of clips that are repeated to fill `step_count` steps."""
        _, start, length = self._draw_clips(count)
        offsets = (length * draw_uniform(count, 0, 1)).long()
        positions = (offsets + torch.arange(step_count, device=DEVICE)) % length
        return self._bank.read_rows(start + positions)

    def _draw_clips(self, count: int) -> Tensor:
        draws = torch.rand(count, device=DEVICE, dtype=torch.double)
        choices = torch.searchsorted(self._cumulative, draws).clamp(max=len(self._cumulative) - 1)
        return self._clips[:, choices, None]
