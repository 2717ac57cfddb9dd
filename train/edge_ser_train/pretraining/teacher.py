"""The teacher: a linear probe on Whisper's middle layers, and principal components of them.

All its targets are linear in Whisper's outputs, so their mean over any crop is that crop's target.
"""

import logging
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edge_ser_train.pretraining.audio_bank import UNSTRETCHED, AudioBank
from edge_ser_train.pretraining.augmentation import BatchAugmenter
from edge_ser_train.pretraining.config import TeacherConfig
from edge_ser_train.pretraining.device import DEVICE, enable_autocast, to_device
from edge_ser_train.pretraining.features import compute_log_mel
from edge_ser_train.pretraining.recording import Content
from edge_ser_train.pretraining.whisper import WhisperEncoder

log = logging.getLogger(__name__)

_AUGMENTED_STRETCHES = 56, 72  # The probe also meets acted speech at these, with noise.
_STEP_PCA_CLIPS = 1500


class TeacherTargets(NamedTuple):
    """Float16 targets for each row of the audio bank."""

    logits: Tensor  # The emotions, and then the log odds of emotional against ordinary speech.
    clip_components: Tensor
    step_components: Tensor


class Teacher:
    """A probe that is fitted to the bank's labels on construction."""

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def __init__(
        self, bank: AudioBank, weights: dict[str, Tensor], label_count: int, config: TeacherConfig
    ) -> None:
        self._encoder = WhisperEncoder(weights, config.layers).to(DEVICE)
        is_augmented = (bank.label >= 0) & np.isin(bank.stretch, _AUGMENTED_STRETCHES)
        indices = np.flatnonzero((bank.stretch == UNSTRETCHED) | is_augmented)
        means = self._compute_clip_means(bank, indices)
        self._mean, self._deviation = means.mean(0), means.std(0) + 1e-4
        means = (means - self._mean) / self._deviation
        probe, bias = _fit_probe(bank, indices, means, label_count, config)
        sample = indices[:: len(indices) // _STEP_PCA_CLIPS + 1]
        clips = (self._encode(bank.read_rows(rows)) for _, rows in bank.iter_batches(sample))
        residuals = [((x - x.mean(1, keepdim=True)) / self._deviation).flatten(0, 1) for x in clips]
        projections = (
            probe,
            _fit_pca(means, config.clip_components),
            _fit_pca(torch.cat(residuals), config.step_components),
        )
        self._sizes = [projection.shape[1] for projection in projections]
        self._projection = torch.cat(projections, 1)
        self._bias = functional.pad(bias, (0, sum(self._sizes[1:])))
        log.info("fitted the teacher's probe on %d clips", len(indices))

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def compute_targets(self, bank: AudioBank) -> TeacherTargets:
        """Return the targets of every clip in `bank`."""
        targets = torch.zeros(len(bank.steps), len(self._bias), dtype=torch.half, device=DEVICE)
        for _, rows in bank.iter_batches(np.flatnonzero(bank.content != Content.BACKGROUND)):
            standardised = (self._encode(bank.read_rows(rows)) - self._mean) / self._deviation
            targets[rows] = (standardised @ self._projection + self._bias).half()
        return TeacherTargets(*targets.split(self._sizes, 1))

    def _encode(self, samples: Tensor) -> Tensor:
        log_mel = compute_log_mel(samples, self._encoder.band_count)
        with enable_autocast():
            return self._encoder(log_mel).float()

    def _compute_clip_means(self, bank: AudioBank, indices: np.ndarray) -> Tensor:
        augmenter = BatchAugmenter(bank)
        means = torch.zeros(len(indices), self._encoder.output_width, device=DEVICE)
        for batch, rows in bank.iter_batches(indices):
            samples, is_augmented = (
                bank.read_rows(rows),
                to_device(bank.stretch[batch] != UNSTRETCHED),
            )
            augmented = augmenter.apply(samples, is_augmented, 0.3, 0.3)
            samples = torch.where(is_augmented[:, None], augmented, samples)
            means[to_device(np.searchsorted(indices, batch))] = self._encode(samples).mean(1)
        return means


def _fit_probe(
    bank: AudioBank, indices: np.ndarray, means: Tensor, label_count: int, config: TeacherConfig
) -> tuple[Tensor, Tensor]:
    """Return the weights, shaped `(features, label_count + 1)`, and the bias. Label 0 is neutral.

    Each corpus gets offsets on the logits, so that its studio and actors stay out of the weights.
    """
    is_labelled, label_mask = bank.label[indices] >= 0, bank.get_label_mask(label_count)
    labels, corpora = bank.label[indices][is_labelled], bank.corpus_index[indices][is_labelled]
    groups = corpora * label_count + labels
    clip_weights = to_device(np.bincount(groups)[groups] ** -0.5).float()
    clip_weights /= clip_weights.sum()
    labels, corpora = to_device(labels), to_device(corpora)
    is_emotional = (labels > 0).float()
    emotional_weight = clip_weights @ is_emotional
    class_weights = torch.where(labels > 0, 1 / emotional_weight, 0.7 / (1 - emotional_weight))
    acted, ordinary = means[to_device(is_labelled)], means[to_device(bank.is_ordinary[indices])]

    scale = means.shape[1] ** -0.5  # It conditions the problem for L-BFGS.
    shapes = (means.shape[1], label_count + 1), (label_count + 1,), label_mask.shape
    parameters = [torch.zeros(shape, device=DEVICE, requires_grad=True) for shape in shapes]
    weights, bias, offsets = parameters
    optimizer = torch.optim.LBFGS(
        parameters, max_iter=120, history_size=15, line_search_fn="strong_wolfe"
    )

    def compute_loss() -> Tensor:
        optimizer.zero_grad()
        logits, ordinary_logits = (x @ (weights * scale) + bias for x in (acted, ordinary))
        shifted = (logits[:, :-1] + offsets[corpora]).masked_fill(~label_mask[corpora], -30)
        loss = clip_weights @ functional.cross_entropy(shifted, labels, reduction="none")
        loss += config.l2_weight * (weights * scale).square().sum() + 0.01 * offsets.square().sum()
        loss += config.invariance_weight * centre_logits(ordinary_logits)[:, :-1].var(0).mean()
        loss += 0.5 * functional.binary_cross_entropy_with_logits(
            logits[:, -1], is_emotional, clip_weights * class_weights, reduction="sum"
        )
        loss += 0.15 * functional.softplus(ordinary_logits[:, -1]).mean()
        loss.backward()
        return loss.detach()

    optimizer.step(compute_loss)
    return weights.detach() * scale, bias.detach()


def centre_logits(logits: Tensor) -> Tensor:
    """Subtract the emotion logits' mean from them, and leave the last column as it is."""
    emotions = logits[:, :-1]
    return torch.cat([emotions - emotions.mean(1, keepdim=True), logits[:, -1:]], 1)


def _fit_pca(rows: Tensor, count: int) -> Tensor:
    """Return a partly whitening projection whose `count` outputs have a mean variance of 1."""
    variances, vectors = torch.linalg.eigh(torch.cov(rows.T))
    variances = variances[-count:].clamp(min=1e-6)
    return vectors[:, -count:] * variances**-0.3 / (variances**0.4).mean().sqrt()
